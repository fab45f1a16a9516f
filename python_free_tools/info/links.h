/* The table of links: how each two GPUs of the machine, or ranks of the job, are joined. */
#ifndef XCCL_TOOL_INFO_LINKS_H
#define XCCL_TOOL_INFO_LINKS_H

#include "../json.h"
#include "survey.h"

typedef struct xccl_link_cell {
    xccl_peer_info peer;
    bool is_mapped; /* the two share a host */
} xccl_link_cell;

typedef struct xccl_link_table {
    const char *ends; /* "GPUs" or "ranks" */
    int size;         /* 0 where there is no table */
    xccl_link_cell *cells;
} xccl_link_table;

/* Of the ranks of `comm`, which all call it. */
xccl_status xccl_link_table_of_job(xccl_comm *comm, xccl_link_table *out);

/* Of this process's GPUs, by a communicator with a thread for each. */
xccl_status xccl_link_table_of_machine(int gpus, xccl_link_table *out);

/* Notes a fault for a link that the driver offers, but that does not work. */
void xccl_link_table_judge(const xccl_link_table *table, xccl_survey *survey);

void xccl_link_table_print(const xccl_link_table *table);
void xccl_link_table_write(const xccl_link_table *table, xccl_json *json);

#endif
