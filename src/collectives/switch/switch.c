/* All-reduce through the switch: each owner loads its shard reduced over all ranks, and stores it
 * to all. With multicast a rank's links then carry the message about once each way, and not twice.
 */
#include "../kernels/pipeline.h"

/* In shared memory. */
typedef struct switch_work {
    xccl_window_peers peers;
    xccl_switch_channel_handle channels[2]; /* over the inputs, and over the outputs */
} switch_work;
static_assert(sizeof(switch_work) <= XCCL_KERNEL_SHARED_BYTES, "fits in shared memory");

/* Buffers at different offsets get channels over the mappings. */
XCCL_INLINE void switch_own_shard(const xccl_arguments *call, xccl_reduction reduction,
                                  switch_work *work, xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    for (uint32_t side = team.thread; side < 2; side += team.threads)
        xccl_switch_of_shared(mesh, call->windows, call->places[side], work->peers.buffers[side],
                              call->flow.bytes, &work->channels[side]);
    xccl_block_sync(team);

    uint64_t bytes = in_shard(&call->flow, mesh->rank, team.block * call->span, call->span);
    uint64_t offset = (uint32_t)mesh->rank * call->flow.shard + team.block * call->span;
    if (bytes > 0)
        xccl_switch_reduce_broadcast(&work->channels[1], offset, &work->channels[0], offset,
                                     reduction, bytes, xccl_team_block(team));
}

/* The ranks meet and fence as in kernels/window.c. */
XCCL_INLINE void through_switch(const xccl_arguments *call, xccl_reduction reduction,
                                xccl_team team)
{
    switch_work *work = (switch_work *)xccl_shared_memory(team);
    xccl_round round = xccl_round_open(&call->mailbox, team);
    bool was_healthy = round.ok;
    if (share_buffers(call, &round, &work->peers, team)) {
        xccl_switch_fence_block(team);
        switch_own_shard(call, reduction, work, team);
        xccl_switch_fence_block(team);
        xccl_round_barrier(&round, 0, team); /* every shard has landed */
        xccl_round_meet(&round, 1, team);    /* and no rank has failed and changed its input */
        conclude(call, true, xccl_round_advance(&round, team));
    } else if (round.ok) {
        pipeline(call, reduction, false, team);
    } else {
        conclude(call, was_healthy, false);
    }
}

XCCL_SUM_VARIANTS(xccl_switch, through_switch);
XCCL_VARIANT(xccl_switch_any, through_switch, reduction_of(call));
