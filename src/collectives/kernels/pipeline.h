/* Large messages in any buffer, through a scratch small enough to stay in the cache.
 *
 * A piece takes three stages: sources push it to its owner's inboxes, the owner reduces it into its
 * outbox, and sinks pull it from there. In a turn, between two barriers, a block does each stage
 * for a different piece, so a piece costs one barrier. All that a turn writes goes to one half of
 * the scratch and is read in the next turn. That holds across calls as well, because the half
 * follows the mesh's count of barriers. */
#ifndef XCCL_COLLECTIVES_KERNELS_PIPELINE_H
#define XCCL_COLLECTIVES_KERNELS_PIPELINE_H

#include "pipeline_turn.h"

XCCL_INLINE bool fills_outbox(const xccl_arguments *call)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    return call->flow.sinks != XCCL_OWNER && call->flow.sinks != mesh->rank && mesh->size > 1;
}

/* Lists the ends of the own shard's piece: its sources, then this rank's output and its outbox. */
XCCL_INLINE void list_ends(const xccl_arguments *call, xccl_reduction reduction, pipeline_turn turn,
                           pipeline_lists *lists, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    int64_t offset = piece_offset(call, turn, owner_age(flow));
    if (!in_span(turn, offset) || flow->apart)
        return;
    XCCL_NO_UNROLL
    for (int32_t i = (int32_t)team.thread; i < mesh->size; i += (int32_t)team.threads) {
        int32_t source = flow->sources < 0 ? i : flow->sources;
        bool own = flow->sources == XCCL_OWNER || (source == mesh->rank && !scales(reduction));
        lists->from[i] = own ? input_at(flow, mesh->rank, offset)
                             : slot_of(call, call->scratch.mine, turn.read, source);
    }
    if (team.thread == team.threads - 1) {
        uint8_t *outbox = slot_of(call, call->scratch.mine, turn.written, mesh->size);
        lists->to[0] =
            among(flow->sinks, mesh->rank) ? output_at(flow, mesh->rank, offset) : outbox;
        lists->to[1] = outbox;
    }
    if (answers_in_inboxes(flow, team))
        for (int32_t i = 1; i < mesh->size; i++)
            lists->to[i] = slot_of(call, call->scratch.mine, turn.read, i - (i <= mesh->rank));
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
                      among(flow->sinks, mesh->rank) && fills_outbox(call) ? 2 : 1, mesh->size};
    if (answers_in_inboxes(flow, team))
        ends.sinks = mesh->size;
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
