/* Large messages in any buffer, through a scratch small enough to stay in the cache.
 *
 * A piece takes three stages: sources push it to its owner's inboxes, the owner reduces it into its
 * outbox, and sinks pull it from there. In a turn, between two barriers, a block does each stage
 * for a different piece, so a piece costs one barrier. All that a turn writes goes to one half of
 * the scratch and is read in the next turn. That holds across calls as well, because the half
 * follows the mesh's count of barriers.
 *
 * Over PCIe a load from a peer is far slower than a store. There the owner pushes its result to the
 * sinks' inboxes, and they pull it from their own memory. */
#ifndef XCCL_COLLECTIVES_KERNELS_PIPELINE_H
#define XCCL_COLLECTIVES_KERNELS_PIPELINE_H

#include "pipeline_turn.h"

/* How many peers the owner writes its result for, or 1 where they share its outbox. */
XCCL_INLINE int32_t result_copies(const xccl_arguments *call, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    if (flow->sinks != XCCL_EVERY_RANK)
        return flow->sinks != XCCL_OWNER && flow->sinks != mesh->rank;
    int32_t peers = mesh->size - 1 - (flow->sources >= 0 && flow->sources != mesh->rank);
    return call->pushes || answers_in_inboxes(call, team) ? peers : peers > 0;
}

/* Where one of those copies goes. The last peer takes the place of the root of a broadcast. */
XCCL_INLINE uint8_t *result_place(const xccl_arguments *call, pipeline_turn turn, int32_t copy,
                                  xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    int32_t peer = peer_after(mesh, 1 + copy);
    if (answers_in_inboxes(call, team))
        return slot_of(call, call->scratch.mine, turn.read, peer);
    if (!call->pushes)
        return slot_of(call, call->scratch.mine, turn.written, mesh->size);
    if (flow->sinks >= 0)
        peer = flow->sinks;
    else if (peer == flow->sources)
        peer = peer_after(mesh, mesh->size - 1);
    return result_slot_of(call, mesh->to[peer].remote, turn.written, mesh->rank);
}

/* Lists the ends of the own shard's piece: its sources, then this rank's output and the copies for
 * peers. */
XCCL_INLINE void list_ends(const xccl_arguments *call, xccl_reduction reduction, pipeline_turn turn,
                           pipeline_lists *lists, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    int64_t offset = piece_offset(call, turn, owner_age(flow));
    if (!in_span(turn, offset) || flow->apart)
        return;
    int32_t shard = shard_of(call, mesh->rank);
    int32_t outputs = among(flow->sinks, mesh->rank);
    XCCL_NO_UNROLL
    for (int32_t i = (int32_t)team.thread; i < mesh->size; i += (int32_t)team.threads) {
        int32_t source = flow->sources < 0 ? i : flow->sources;
        bool own = flow->sources == XCCL_OWNER || (source == mesh->rank && !scales(reduction));
        lists->from[i] = own ? input_at(flow, shard, offset)
                             : slot_of(call, call->scratch.mine, turn.read, source);
        lists->to[i] = i < outputs ? output_at(flow, shard, offset)
                                   : result_place(call, turn, i - outputs, team);
    }
}

XCCL_INLINE void finish_own_piece(const xccl_arguments *call, xccl_reduction reduction,
                                  pipeline_turn turn, const pipeline_lists *lists, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    int64_t offset = piece_offset(call, turn, owner_age(flow));
    if (!in_span(turn, offset) || flow->apart)
        return;
    uint32_t bytes = piece_bytes(call, turn, mesh->rank, offset);
    bool aligned = ((uintptr_t)lists->from[mesh->rank] | (uintptr_t)lists->to[0]) % 16 == 0;
    xccl_ends ends = {lists->to, lists->from,
                      among(flow->sinks, mesh->rank) + result_copies(call, team), mesh->size};
    if (reduces(reduction))
        xccl_combine_hinted(reduction, ends, bytes, aligned, XCCL_WRITTEN_ONCE,
                            xccl_team_block(team));
    else
        xccl_spread_hinted(ends, bytes, aligned, XCCL_WRITTEN_ONCE, xccl_team_block(team));
}

XCCL_INLINE bool take_turns(const xccl_arguments *call, xccl_reduction reduction,
                            pipeline_turn turn, pipeline_lists *lists, xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    xccl_groups groups = xccl_team_groups(team, call->group_shift);
    do {
        XCCL_NO_UNROLL
        for (int32_t peer = (int32_t)groups.first; peer < mesh->size;
             peer += (int32_t)groups.count) {
            xccl_move pull = pull_from(call, turn, lists, peer, team);
            xccl_copy_hinted(pull.to, pull.from, pull.bytes, XCCL_WRITTEN_ONCE, groups.team);
            xccl_move push = push_to(call, reduction, turn, lists, peer);
            if (scales(reduction))
                xccl_copy_scaled(push.to, push.from, push.bytes, reduction.dtype,
                                 scalar_of(&call->arithmetic), groups.team);
            else
                xccl_copy_hinted(push.to, push.from, push.bytes, XCCL_READ_ONCE, groups.team);
        }
        finish_own_piece(call, reduction, turn, lists, team);
        turn = next_turn(call, turn);
        if (is_past_last(call, turn))
            return true;
        xccl_mesh_arrive(mesh, team);
        list_ends(call, reduction, turn, lists, team);
    } while (xccl_mesh_await(mesh, team));
    return false;
}

/* `compares`, a constant, is false where the caller has compared the call. */
XCCL_INLINE void pipeline(const xccl_arguments *call, xccl_reduction reduction, bool compares,
                          xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    pipeline_lists *lists = (pipeline_lists *)xccl_shared_memory(team);
    /* After a failed barrier a late peer may still be reading the half that would be written. */
    bool failed = xccl_failed(mesh->context);
    xccl_round round = {&call->mailbox, 0, 0, true};
    if (compares)
        round = begin_comparison(&call->compared, &call->mailbox, team);
    pipeline_turn turn = first_turn(call, team);
    XCCL_NO_UNROLL
    for (int32_t peer = (int32_t)team.thread; peer < mesh->size; peer += (int32_t)team.threads)
        lists->scratch[peer] = mesh->to[peer].remote;
    list_ends(call, reduction, turn, lists, team);
    bool healthy = xccl_block_all(!failed, team);
    bool ok = healthy && take_turns(call, reduction, turn, lists, team);
    conclude(call, healthy, compares ? end_comparison(&call->compared, round, ok, team) : ok);
}

#endif
