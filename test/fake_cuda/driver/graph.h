/* Graphs, as a capture builds them. */
#ifndef XCCL_TEST_FAKE_CUDA_GRAPH_H
#define XCCL_TEST_FAKE_CUDA_GRAPH_H

#include "work.h"

CUgraph fake_graph_create(void);
void fake_graph_destroy(CUgraph graph);

CUgraphNode fake_graph_add(CUgraph graph, const fake_task *task, const fake_list *dependencies);

CUresult fake_graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count);

/* Whether `node` is one of `ends`, or one of them depends on it. */
bool fake_graph_leads_to(CUgraphNode node, const fake_list *ends);

#endif
