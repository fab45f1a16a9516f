/* Buffers in windows, without a copy: each owner loads its shard from the sources' buffers and
 * stores it to the sinks'. */
#include "multicast.h"
#include "pipeline.h"
#include "straight.h"

enum { SEND, RECV };

/* In shared memory. */
typedef struct window_work {
    xccl_window_peers peers;
    const uint8_t *from[XCCL_MAX_LOCAL_RANKS];
    uint8_t *to[XCCL_MAX_LOCAL_RANKS];
} window_work;
static_assert(sizeof(window_work) <= XCCL_KERNEL_SHARED_BYTES, "fits in shared memory");

/* All-to-all: stores each part where it belongs. */
XCCL_INLINE void move_parts(const xccl_arguments *call, const window_work *work, xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    xccl_span span = span_of_block(call, team);
    xccl_groups groups = xccl_team_groups(team, call->group_shift);
    uint64_t place = (uint32_t)mesh->rank * call->flow.shard + span.offset;
    XCCL_NO_UNROLL
    for (int32_t i = (int32_t)groups.first; i < mesh->size; i += (int32_t)groups.count) {
        int32_t peer = peer_after(mesh, i);
        xccl_copy(work->peers.buffers[RECV][peer] + place,
                  input_at(&call->flow, peer, (int64_t)span.offset), span.bytes, groups.team);
    }
}

XCCL_INLINE void move_own_shard(const xccl_arguments *call, xccl_reduction reduction,
                                window_work *work, uint8_t *multicast, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    uint64_t offset = team.block * call->span;
    int32_t shard = shard_of(call, mesh->rank);
    uint64_t bytes = in_shard(flow, shard, offset, call->span);
    uint64_t from_offset = (uint32_t)shard * flow->send_stride + offset;
    uint64_t to_offset = (uint32_t)shard * flow->recv_stride + offset;
    XCCL_NO_UNROLL
    for (int32_t i = (int32_t)team.thread; i < mesh->size; i += (int32_t)team.threads) {
        int32_t source = flow->sources < 0 ? i : flow->sources;
        int32_t sink = flow->sinks < 0 ? peer_after(mesh, i) : flow->sinks;
        work->from[i] =
            (flow->sources == XCCL_OWNER ? flow->send : work->peers.buffers[SEND][source]) +
            from_offset;
        work->to[i] =
            (flow->sinks == XCCL_OWNER ? flow->recv : work->peers.buffers[RECV][sink]) + to_offset;
    }
    xccl_block_sync(team);
    bool aligned =
        work->peers.aligned && ((uintptr_t)work->from[0] | (uintptr_t)work->to[0]) % 16 == 0;
    xccl_ends ends = {work->to, work->from, flow->sinks == XCCL_EVERY_RANK ? mesh->size : 1,
                      mesh->size};
    if (multicast && aligned)
        multicast_shard(reduction, ends, multicast + to_offset, bytes, team);
    else if (reduces(reduction))
        xccl_combine_hinted(reduction, ends, bytes, aligned, 0, xccl_team_block(team));
    else
        xccl_spread_hinted(ends, bytes, aligned, 0, xccl_team_block(team));
}

/* move_own_shard for a regular all-reduce. A thread has XCCL_BATCH loads in flight. */
XCCL_INLINE void reduce_straight(const xccl_arguments *call, xccl_reduction reduction,
                                 int32_t ranks, const xccl_window_peers *peers, xccl_team team)
{
    uint32_t rank = (uint32_t)call->scratch.mesh.rank;
    xccl_span span = span_of_block(call, team);
    uint64_t at = rank * call->flow.shard + span.offset + 16 * team.thread;
    int32_t stride = 16 * (int32_t)team.threads;
    int32_t depth = XCCL_BATCH / ranks;
    XCCL_NO_UNROLL
    for (int32_t left = (int32_t)span.bytes - 16 * (int32_t)team.thread; left > 0;
         left -= depth * stride, at += (uint32_t)(depth * stride)) {
        xccl_vector parts[XCCL_BATCH] = {{0, 0}};
        XCCL_UNROLL
        for (int32_t i = 0; i < XCCL_BATCH; i++)
            if (i / ranks * stride < left)
                parts[i] = xccl_load_vector(peers->buffers[SEND][i % ranks] + at +
                                            (uint32_t)(i / ranks * stride));
        XCCL_UNROLL
        for (int32_t i = 0; i < depth; i++) {
            if (i * stride >= left)
                break;
            xccl_vector result = reduce_vectors(reduction, &parts[i * ranks], ranks);
            XCCL_UNROLL
            for (uint32_t sink = 0; sink < (uint32_t)ranks; sink++)
                xccl_store_vector(peers->buffers[RECV][sink ^ rank] + at + (uint32_t)(i * stride),
                                  result);
        }
    }
}

XCCL_INLINE void window(const xccl_arguments *call, xccl_reduction reduction, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    window_work *work = (window_work *)xccl_shared_memory(team);

    /* Every input is ready and every output free. Blocks decide apart from each other, which is
     * safe because the pipeline gives each the same bytes. */
    xccl_round round = xccl_round_open(&call->mailbox, team);
    bool healthy = round.ok;
    if (!share_buffers(call, &round, &work->peers, team)) {
        if (round.ok)
            pipeline(call, reduction, false, team);
        else
            conclude(call, healthy, false);
        return;
    }

    uint8_t *multicast = multicast_of_outputs(call, reduction, work->peers.buffers[RECV], team);
    bool straight =
        reduction.fixed && reduces(reduction) && call->regular && work->peers.aligned && !multicast;
    if (straight && call->mailbox.size == 8)
        reduce_straight(call, reduction, 8, &work->peers, team);
    else if (straight && call->mailbox.size == 4)
        reduce_straight(call, reduction, 4, &work->peers, team);
    else if (straight)
        reduce_straight(call, reduction, 2, &work->peers, team);
    else if (!reduces(reduction) && flow->apart)
        move_parts(call, work, team);
    else
        move_own_shard(call, reduction, work, multicast, team);
    xccl_round_barrier(&round, 0, team); /* every shard has landed */

    /* A rank whose wait failed may have overwritten its input while a late peer still loaded it. So
     * loads from a peer count only once it says that it saw the barrier through. */
    if (!flow->apart && flow->sources != XCCL_OWNER)
        xccl_round_meet(&round, 1, team);
    conclude(call, true, xccl_round_advance(&round, team));
}

XCCL_SUM_VARIANTS(xccl_window, window);
XCCL_VARIANT(xccl_window_any, window, reduction_of(call));
XCCL_VARIANT(xccl_window_copy, window, no_reduction());
