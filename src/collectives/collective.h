/* What each collective is: one row of a table. */
#ifndef XCCL_COLLECTIVES_COLLECTIVE_H
#define XCCL_COLLECTIVES_COLLECTIVE_H

#include "kernels/arguments.h"

#include <xccl/algorithm.h>
#include <xccl/report.h>

enum { XCCL_ROOT = -3 }; /* beside XCCL_EVERY_RANK and XCCL_OWNER */

typedef struct xccl_collective_row {
    int32_t sources;
    int32_t sinks;
    bool apart;
} xccl_collective_row;

/* NULL for an unknown collective. */
const xccl_collective_row *xccl_collective_row_of(xccl_collective collective);

bool xccl_collective_reduces(const xccl_collective_row *row);

/* Whether a call's count is that of one shard, and not of the whole message. */
bool xccl_collective_counts_shards(const xccl_collective_row *row);

/* The flow of a valid call among `size` ranks. */
xccl_flow xccl_flow_of(const xccl_call *call, int size);

/* Makes each shard the whole message, for algorithms in which every sink takes it in one hop. */
void xccl_flow_pass_whole(xccl_flow *flow, uint32_t ranks);

/* Leaves the root of a broadcast or a reduce an empty shard. Its link carries the other shards
 * already, and would carry one of its own once for every peer. Changes nothing in an all-reduce, or
 * between two ranks. Not for collectives that count shards. */
void xccl_flow_spare_root(xccl_flow *flow, uint32_t ranks);

xccl_arithmetic xccl_arithmetic_of(const xccl_call *call, uint32_t ranks);

/* What ranks must agree on in a valid call. That of an alltoallv counts the elements of a row. */
xccl_call_note xccl_note_of(const xccl_call *call, uint64_t number);

#endif
