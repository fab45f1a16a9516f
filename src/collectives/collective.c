#include "collective.h"

#include <xccl/dtype.h>

static const xccl_collective_row rows[] = {
    [XCCL_ALLREDUCE] = {XCCL_EVERY_RANK, XCCL_EVERY_RANK, false},
    [XCCL_ALLTOALL] = {XCCL_EVERY_RANK, XCCL_OWNER, true},
    [XCCL_ALLGATHER] = {XCCL_OWNER, XCCL_EVERY_RANK, false},
    [XCCL_REDUCE_SCATTER] = {XCCL_EVERY_RANK, XCCL_OWNER, false},
    [XCCL_BROADCAST] = {XCCL_ROOT, XCCL_EVERY_RANK, false},
    [XCCL_REDUCE] = {XCCL_EVERY_RANK, XCCL_ROOT, false},
    [XCCL_GATHER] = {XCCL_OWNER, XCCL_ROOT, false},
    [XCCL_SCATTER] = {XCCL_ROOT, XCCL_OWNER, false},
    [XCCL_BARRIER] = {XCCL_EVERY_RANK, XCCL_EVERY_RANK, false},
    /* These have no flow; the rows say that a peer stands in the root. */
    [XCCL_SEND] = {XCCL_ROOT, XCCL_ROOT, false},
    [XCCL_RECV] = {XCCL_ROOT, XCCL_ROOT, false},
    [XCCL_ALLTOALLV] = {XCCL_EVERY_RANK, XCCL_EVERY_RANK, true},
};

const xccl_collective_row *xccl_collective_row_of(xccl_collective collective)
{
    return (size_t)collective < sizeof rows / sizeof *rows ? &rows[collective] : NULL;
}

bool xccl_collective_reduces(const xccl_collective_row *row)
{
    return row->sources == XCCL_EVERY_RANK && !row->apart;
}

bool xccl_collective_counts_shards(const xccl_collective_row *row)
{
    return row->sources == XCCL_OWNER || row->sinks == XCCL_OWNER;
}

static uint64_t shard_bytes(uint64_t bytes, uint64_t owners)
{
    return ((bytes + owners - 1) / owners + 15) / 16 * 16;
}

xccl_flow xccl_flow_of(const xccl_call *call, int size)
{
    const xccl_collective_row *row = xccl_collective_row_of(call->collective);
    uint64_t ranks = (uint64_t)size;
    xccl_flow flow = {
        .send = call->send,
        .recv = call->recv,
        .bytes = call->count * xccl_dtype_size(call->dtype),
        .sources = row->sources == XCCL_ROOT ? call->root : row->sources,
        .sinks = row->sinks == XCCL_ROOT ? call->root : row->sinks,
        .last_owner = size - 1,
        .apart = row->apart,
    };
    if (xccl_collective_counts_shards(row)) {
        flow.shard = flow.bytes;
        flow.bytes *= ranks;
    } else {
        flow.shard = shard_bytes(flow.bytes, ranks);
    }
    flow.send_stride = row->sources == XCCL_OWNER ? 0 : flow.shard;
    flow.recv_stride = row->sinks == XCCL_OWNER && !row->apart ? 0 : flow.shard;
    return flow;
}

void xccl_flow_pass_whole(xccl_flow *flow, uint32_t ranks)
{
    flow->shard = flow->bytes;
    flow->bytes *= ranks;
    flow->send_stride = 0;
    flow->recv_stride = 0;
}

void xccl_flow_spare_root(xccl_flow *flow, uint32_t ranks)
{
    if (ranks <= 2 || (flow->sources < 0 && flow->sinks < 0))
        return;
    flow->last_owner = flow->sources < 0 ? flow->sinks : flow->sources;
    flow->shard = shard_bytes(flow->bytes, ranks - 1);
    flow->send_stride = flow->shard;
    flow->recv_stride = flow->shard;
}

xccl_arithmetic xccl_arithmetic_of(const xccl_call *call, uint32_t ranks)
{
    return (xccl_arithmetic){call->dtype, call->op, call->op == XCCL_AVG ? ranks : 1, call->scalar,
                             call->device_scalar};
}

xccl_call_note xccl_note_of(const xccl_call *call, uint64_t number)
{
    const xccl_collective_row *row = xccl_collective_row_of(call->collective);
    bool has_data = call->collective != XCCL_BARRIER;
    bool has_root = row->sources == XCCL_ROOT || row->sinks == XCCL_ROOT;
    xccl_call_note note = {
        .struct_size = sizeof note,
        .name = xccl_collective_name(call->collective),
        .number = number,
        .count = call->count,
        .dtype = has_data ? (int32_t)call->dtype : XCCL_NOT_APPLICABLE,
        .op = has_data && xccl_collective_reduces(row) ? (int32_t)call->op : XCCL_NOT_APPLICABLE,
        .root = has_root ? call->root : XCCL_NOT_APPLICABLE,
        .peer = XCCL_NOT_APPLICABLE,
    };
    if (call->collective == XCCL_ALLTOALLV) {
        note.name = "alltoallv in rows";
        note.count = call->layout->row_elements ? call->layout->row_elements : 1;
    }
    return note;
}
