/* Where the pipeline's pieces lie in each turn: see pipeline.h. */
#ifndef XCCL_COLLECTIVES_KERNELS_PIPELINE_TURN_H
#define XCCL_COLLECTIVES_KERNELS_PIPELINE_TURN_H

#include "flow.h"

#include <assert.h>

/* In shared memory. */
typedef struct pipeline_lists {
    uint8_t *scratch[XCCL_MAX_LOCAL_RANKS];    /* each rank's */
    const uint8_t *from[XCCL_MAX_LOCAL_RANKS]; /* the ends of this turn's piece of the own shard */
    uint8_t *to[XCCL_MAX_LOCAL_RANKS];
} pipeline_lists;
static_assert(sizeof(pipeline_lists) <= XCCL_KERNEL_SHARED_BYTES, "fits in shared memory");

typedef struct pipeline_turn {
    int64_t begin; /* of the block's span */
    int64_t end;
    int64_t newest;   /* where the piece begins that this turn pushes */
    uint32_t written; /* where this turn's half lies in a scratch */
    uint32_t read;
} pipeline_turn;

/* Ranks begin at different peers, so that no link is asked by all at once. */
XCCL_INLINE int32_t peer_after(const xccl_mesh_handle *mesh, int32_t distance)
{
    return mesh->rank + distance - (mesh->rank + distance < mesh->size ? 0 : mesh->size);
}

/* Where the piece begins that was newest `age` turns ago. */
XCCL_INLINE int64_t piece_offset(const xccl_arguments *call, pipeline_turn turn, int32_t age)
{
    return turn.newest - age * (int64_t)call->step;
}

XCCL_INLINE bool in_span(pipeline_turn turn, int64_t offset)
{
    return offset >= turn.begin && offset < turn.end;
}

XCCL_INLINE uint32_t piece_bytes(const xccl_arguments *call, pipeline_turn turn, int32_t owner,
                                 int64_t offset)
{
    int64_t rest = (int64_t)(call->flow.bytes - (uint32_t)shard_of(call, owner) * call->flow.shard);
    int64_t bytes = (rest < turn.end ? rest : turn.end) - offset;
    return bytes <= 0 ? 0 : (uint32_t)xccl_min((uint64_t)bytes, call->step);
}

/* The inbox for `rank`; the outbox follows the last. */
XCCL_INLINE uint8_t *slot_of(const xccl_arguments *call, uint8_t *scratch, uint32_t half,
                             int32_t rank)
{
    return scratch + (half + (uint32_t)rank * (uint32_t)call->scratch.slot);
}

/* Where `owner` pushes its result: the second half of its inbox. */
XCCL_INLINE uint8_t *result_slot_of(const xccl_arguments *call, uint8_t *scratch, uint32_t half,
                                    int32_t owner)
{
    return slot_of(call, scratch, half + (uint32_t)call->scratch.slot / 2, owner);
}

XCCL_INLINE const uint8_t *input_at(const xccl_flow *flow, int32_t shard, int64_t offset)
{
    return flow->send + ((uint32_t)shard * flow->send_stride + (uint64_t)offset);
}

XCCL_INLINE uint8_t *output_at(const xccl_flow *flow, int32_t shard, int64_t offset)
{
    return flow->recv + ((uint32_t)shard * flow->recv_stride + (uint64_t)offset);
}

/* The age at which a piece reaches its owner. */
XCCL_INLINE int32_t owner_age(const xccl_flow *flow)
{
    return flow->sources == XCCL_OWNER ? 0 : 1;
}

/* The age at which it is done. What is kept apart has no owner's stage. */
XCCL_INLINE int32_t last_age(const xccl_flow *flow)
{
    return owner_age(flow) + (flow->sinks == XCCL_OWNER ? 0 : 1);
}

XCCL_INLINE pipeline_turn first_turn(const xccl_arguments *call, xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    xccl_span span = span_of_block(call, team);
    uint32_t half_bytes = (uint32_t)(mesh->size + 1) * (uint32_t)call->scratch.slot;
    uint32_t half = 2 * team.block + (uint32_t)xccl_mesh_barrier_count(mesh, team) % 2;
    pipeline_turn turn = {(int64_t)span.offset, (int64_t)(span.offset + span.bytes),
                          (int64_t)span.offset, half * half_bytes, (half ^ 1) * half_bytes};
    return turn;
}

XCCL_INLINE pipeline_turn next_turn(const xccl_arguments *call, pipeline_turn turn)
{
    pipeline_turn next = {turn.begin, turn.end, turn.newest + (int64_t)call->step, turn.read,
                          turn.written};
    return next;
}

XCCL_INLINE bool is_past_last(const xccl_arguments *call, pipeline_turn turn)
{
    return piece_offset(call, turn, last_age(&call->flow)) >= turn.end;
}

/* A CPU pays for each cache line that changes hands. So where a block is one CPU thread, an
 * all-reduce's owner writes its result over the inboxes that it has just read, and a source pulls
 * it from there before it pushes to the same place again. */
XCCL_INLINE bool answers_in_inboxes(const xccl_arguments *call, xccl_team team)
{
    return !XCCL_ON_GPU && team.threads == 1 && !call->pushes &&
           call->flow.sources == XCCL_EVERY_RANK && call->flow.sinks == XCCL_EVERY_RANK;
}

/* This turn's push to `owner`, which may be empty. A rank's own shard needs none, unless it is
 * scaled on the way or kept apart. */
XCCL_INLINE xccl_move push_to(const xccl_arguments *call, xccl_reduction reduction,
                              pipeline_turn turn, const pipeline_lists *lists, int32_t owner)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    bool apart = !reduces(reduction) && flow->apart;
    xccl_move move = {0, 0, 0};
    if (owner >= mesh->size || turn.newest >= turn.end || flow->sources == XCCL_OWNER ||
        !among(flow->sources, mesh->rank) || (owner == mesh->rank && !apart && !scales(reduction)))
        return move;
    move.to = owner == mesh->rank && apart
                  ? output_at(flow, owner, turn.newest)
                  : slot_of(call, lists->scratch[owner], turn.written, mesh->rank);
    move.from = input_at(flow, shard_of(call, owner), turn.newest);
    move.bytes = piece_bytes(call, turn, owner, turn.newest);
    return move;
}

/* This turn's pull of the shard of `peer`. What is kept apart or was pushed lies in this rank's own
 * inboxes, and the root of a broadcast has it all in its input. */
XCCL_INLINE xccl_move pull_from(const xccl_arguments *call, pipeline_turn turn,
                                const pipeline_lists *lists, int32_t peer, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    int64_t offset = piece_offset(call, turn, last_age(flow));
    bool pulls = flow->sinks == XCCL_OWNER ? flow->apart : among(flow->sinks, mesh->rank);
    xccl_move move = {0, 0, 0};
    if (peer >= mesh->size || peer == mesh->rank || !pulls || !in_span(turn, offset))
        return move;
    move.to = output_at(flow, shard_of(call, peer), offset);
    if (flow->sources == mesh->rank)
        move.from = input_at(flow, shard_of(call, peer), offset);
    else if (answers_in_inboxes(call, team))
        move.from = slot_of(call, lists->scratch[peer], turn.written, mesh->rank);
    else if (flow->apart)
        move.from = slot_of(call, call->scratch.mine, turn.read, peer);
    else if (call->pushes)
        move.from = result_slot_of(call, call->scratch.mine, turn.read, peer);
    else
        move.from = slot_of(call, lists->scratch[peer], turn.read, mesh->size);
    move.bytes = piece_bytes(call, turn, peer, offset);
    return move;
}

#endif
