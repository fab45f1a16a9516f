#include "graph.h"

#include "capture.h"

#include <stdlib.h>

struct CUgraphNode_st {
    fake_task task;
    fake_list dependencies;
    uint64_t visit;    /* the latest walk that came here */
    CUgraphNode twin;  /* its copy, while the graph is instantiated */
    fake_work *replay; /* its work, while the graph is launched */
};

struct CUgraph_st {
    fake_list nodes;
};

struct CUgraphExec_st {
    CUgraph sorted;    /* each node comes after its dependencies */
    fake_work *latest; /* the end of its latest launch */
};

CUgraph fake_graph_create(void)
{
    return fake_new(sizeof(struct CUgraph_st));
}

void fake_graph_destroy(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.items[i];
        fake_list_clear(&node->dependencies);
        free(node->task.data);
        free(node);
    }
    fake_list_clear(&graph->nodes);
    free(graph);
}

CUgraphNode fake_graph_add(CUgraph graph, const fake_task *task, const fake_list *dependencies)
{
    CUgraphNode node = fake_new(sizeof *node);
    node->task = fake_task_copy(task);
    fake_list_merge(&node->dependencies, dependencies->items, dependencies->count);
    fake_list_add(&graph->nodes, node);
    return node;
}

CUresult fake_graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fake_list_has(&graph->nodes, nodes[i]))
            return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static bool finds(CUgraphNode node, const fake_list *ends, uint64_t visit)
{
    for (size_t i = 0; i < ends->count; i++) {
        CUgraphNode end = ends->items[i];
        if (end->visit == visit)
            continue;
        end->visit = visit;
        if (end == node || finds(node, &end->dependencies, visit))
            return true;
    }
    return false;
}

bool fake_graph_leads_to(CUgraphNode node, const fake_list *ends)
{
    return finds(node, ends, fake_new_id());
}

CUresult fake_GraphAddEventRecordNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *nodes,
                                      size_t count, CUevent event)
{
    FAKE_ENTER();
    FAKE_TRY(fake_event_check(event));
    FAKE_TRY(fake_graph_check_nodes(graph, nodes, count));
    fake_task task = {.kind = FAKE_RECORD, .context = event->context, .event = event};
    *out = fake_graph_add(graph, &task, &(fake_list){(void **)nodes, count});
    return CUDA_SUCCESS;
}

CUresult fake_GraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   size_t count)
{
    FAKE_ENTER();
    FAKE_TRY(fake_graph_check_nodes(graph, from, count));
    FAKE_TRY(fake_graph_check_nodes(graph, to, count));
    for (size_t i = 0; i < count; i++) {
        if (from[i] == to[i] || fake_list_has(&to[i]->dependencies, from[i]))
            return CUDA_ERROR_INVALID_VALUE;
        fake_list_add(&to[i]->dependencies, from[i]);
    }
    return CUDA_SUCCESS;
}

CUresult fake_GraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                      size_t count)
{
    FAKE_ENTER();
    FAKE_TRY(fake_graph_check_nodes(graph, to, count));
    for (size_t i = 0; i < count; i++)
        if (!fake_list_remove(&to[i]->dependencies, from[i]))
            return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult fake_GraphDestroy(CUgraph graph)
{
    FAKE_ENTER();
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    fake_graph_destroy(graph);
    return CUDA_SUCCESS;
}

/* Copies the node after all that it depends on. False if that includes itself. */
static bool copy_in_order(CUgraph to, CUgraphNode node, uint64_t visit)
{
    if (node->visit == visit)
        return node->twin;
    node->visit = visit;
    node->twin = NULL;
    for (size_t i = 0; i < node->dependencies.count; i++)
        if (!copy_in_order(to, node->dependencies.items[i], visit))
            return false;
    node->twin = fake_graph_add(to, &node->task, &node->dependencies);
    for (size_t i = 0; i < node->dependencies.count; i++)
        node->twin->dependencies.items[i] = ((CUgraphNode)node->dependencies.items[i])->twin;
    return true;
}

CUresult fake_GraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    if (!graph || flags)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraph sorted = fake_graph_create();
    uint64_t visit = fake_new_id();
    for (size_t i = 0; i < graph->nodes.count; i++) {
        if (!copy_in_order(sorted, graph->nodes.items[i], visit)) {
            fake_graph_destroy(sorted);
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    *out = fake_new(sizeof **out);
    (*out)->sorted = sorted;
    return CUDA_SUCCESS;
}

/* A launch that has not finished goes on. */
CUresult fake_GraphExecDestroy(CUgraphExec executable)
{
    FAKE_ENTER();
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    fake_graph_destroy(executable->sorted);
    fake_work_keep(&executable->latest, NULL);
    free(executable);
    return CUDA_SUCCESS;
}

/* An event node acts on the event as it is when the graph is launched. */
static void replay(CUgraphNode node, fake_work *start, fake_work *end)
{
    CUevent event = node->task.event;
    node->replay = fake_work_create(&node->task);
    fake_work_follow(node->replay, start);
    for (size_t i = 0; i < node->dependencies.count; i++)
        fake_work_follow(node->replay, ((CUgraphNode)node->dependencies.items[i])->replay);
    if (node->task.kind == FAKE_WAIT)
        fake_work_follow(node->replay, event->latest);
    if (node->task.kind == FAKE_RECORD) {
        fake_work_keep(&event->latest, node->replay);
        event->capture = NULL;
    }
    fake_work_follow(end, node->replay);
    fake_work_queue(node->replay);
}

/* A launch follows the stream's work and the graph's earlier launches. */
CUresult fake_GraphLaunch(CUgraphExec executable, CUstream stream)
{
    FAKE_ENTER();
    FAKE_TRY(fake_stream_find(&stream));
    FAKE_TRY(fake_capture_forbid(stream));
    FAKE_TRY(fake_stream_admit(stream));
    const fake_list *nodes = &executable->sorted->nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        const fake_task *task = &((CUgraphNode)nodes->items[i])->task;
        FAKE_TRY(task->event ? fake_event_check(task->event) : fake_context_check(task->context));
    }
    const fake_task nothing = {.context = stream->context};
    fake_work *start = fake_work_create(&nothing);
    fake_work *end = fake_work_create(&nothing);
    fake_work_follow(start, executable->latest);
    fake_work_follow(end, start);
    fake_stream_append(stream, start, end);
    fake_work_keep(&executable->latest, end);
    for (size_t i = 0; i < nodes->count; i++)
        replay(nodes->items[i], start, end);
    fake_work_queue(end);
    fake_work_queue(start);
    return CUDA_SUCCESS;
}
