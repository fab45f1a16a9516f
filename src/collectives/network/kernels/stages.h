/* What each stage of the relay reads and writes. Nothing here moves data. */
#ifndef XCCL_COLLECTIVES_NETWORK_KERNELS_STAGES_H
#define XCCL_COLLECTIVES_NETWORK_KERNELS_STAGES_H

#include "../../kernels/flow.h"
#include "arguments.h"

/* A piece takes one turn for each stage, in this order. */
typedef enum relay_stage {
    PUSH,    /* sources put it in the inboxes of their host's keeper */
    COLLECT, /* keepers reduce their inboxes, and delegates send that to the owner */
    FINISH,  /* the owner reduces what the hosts sent, and sends that to its delegates */
    LAND,    /* delegates put it in their outboxes */
    PULL     /* sinks take it from the outbox of their host's keeper */
} relay_stage;

typedef struct relay_turn {
    const xccl_relay_arguments *call;
    xccl_span span;
    uint64_t ahead; /* where in the span the piece at PUSH begins */
    /* The rows that this turn writes. It reads what earlier turns left in `row ^ 1`. */
    uint32_t scratch_row;
    uint32_t staging_row;
} relay_turn;

/* The piece at `stage`, in a shard of full length; empty if there is none. */
XCCL_INLINE xccl_span piece_at(relay_turn turn, relay_stage stage)
{
    uint64_t at = turn.ahead - stage * turn.call->step; /* wraps before the first piece */
    uint64_t bytes = xccl_remaining(turn.span.bytes, at, turn.call->step);
    xccl_span piece = {bytes ? turn.span.offset + at : 0, bytes};
    return piece;
}

XCCL_INLINE int32_t owned_by(relay_turn turn, int32_t owner)
{
    return shard_among(&turn.call->flow, turn.call->relay.size, owner);
}

XCCL_INLINE uint64_t piece_bytes(relay_turn turn, relay_stage stage, int32_t owner)
{
    xccl_span piece = piece_at(turn, stage);
    return in_shard(&turn.call->flow, owned_by(turn, owner), piece.offset, piece.bytes);
}

XCCL_INLINE const uint8_t *input_of(relay_turn turn, relay_stage stage, int32_t owner)
{
    const xccl_flow *flow = &turn.call->flow;
    return flow->send + (uint32_t)owned_by(turn, owner) * flow->send_stride +
           piece_at(turn, stage).offset;
}

XCCL_INLINE uint8_t *output_of(relay_turn turn, relay_stage stage, int32_t part)
{
    const xccl_flow *flow = &turn.call->flow;
    return flow->recv + (uint32_t)owned_by(turn, part) * flow->recv_stride +
           piece_at(turn, stage).offset;
}

/* Whether a flow's sources or sinks include ranks of `host` other than a shard's owner. */
XCCL_INLINE bool on_host(relay_turn turn, int32_t ranks, int32_t host)
{
    return ranks == XCCL_EVERY_RANK || (ranks >= 0 && turn.call->root_host == host);
}

XCCL_INLINE bool is_scaled(relay_turn turn)
{
    return turn.call->arithmetic.op == XCCL_PREMUL_SUM;
}

/* Offsets into a keeper's scratch. */

XCCL_INLINE uint64_t inbox_at(const xccl_relay_handle *relay, uint32_t row, uint32_t position,
                              int32_t local_rank)
{
    uint32_t slot = position * (uint32_t)(relay->mesh.size + 1) + (uint32_t)local_rank;
    return ((uint64_t)row * relay->layout.scratch_slots + slot) * relay->layout.slot;
}

XCCL_INLINE uint64_t outbox_at(const xccl_relay_handle *relay, uint32_t row, uint32_t position)
{
    return inbox_at(relay, row, position, relay->mesh.size);
}

XCCL_INLINE uint64_t home_sum_at(const xccl_relay_handle *relay, uint32_t row)
{
    return inbox_at(relay, row, relay->kept, 0);
}

/* Offsets into any rank's staging buffer. */

XCCL_INLINE uint64_t leaving_at(const xccl_relay_handle *relay, uint32_t row, uint32_t position)
{
    return ((uint64_t)row * relay->layout.staging_slots + position) * relay->layout.slot;
}

XCCL_INLINE uint64_t from_owner_at(const xccl_relay_handle *relay, uint32_t row, uint32_t position)
{
    return leaving_at(relay, row, relay->layout.positions + position);
}

XCCL_INLINE uint64_t from_delegate_at(const xccl_relay_handle *relay, uint32_t row, int32_t host)
{
    return leaving_at(relay, row, 2 * relay->layout.positions + (uint32_t)host);
}

XCCL_INLINE uint64_t signature_at(const xccl_relay_handle *relay, uint32_t row, int32_t peer,
                                  bool arrived)
{
    uint32_t slot = 2 * (row * (uint32_t)relay->size + (uint32_t)peer) + arrived;
    return relay->signatures + slot * sizeof(xccl_vector);
}

/* A keeper reads its own input where it lies, unless that must be scaled on the way. */
XCCL_INLINE xccl_move plan_push(relay_turn turn, int32_t owner)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    xccl_seat seat = relay->seats[owner];
    xccl_move push = {relay->mesh.to[seat.keeper].remote +
                          inbox_at(relay, turn.scratch_row, seat.position, relay->mesh.rank),
                      input_of(turn, PUSH, owner), piece_bytes(turn, PUSH, owner)};
    if (seat.keeper == relay->mesh.rank && !is_scaled(turn))
        push.bytes = 0;
    return push;
}

XCCL_INLINE const uint8_t *collected_from(relay_turn turn, uint32_t position, int32_t local_rank)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    if (local_rank == relay->mesh.rank && !is_scaled(turn))
        return input_of(turn, COLLECT, relay->owners[position]);
    return relay->scratch + inbox_at(relay, turn.scratch_row ^ 1, position, local_rank);
}

XCCL_INLINE uint8_t *collected_to(relay_turn turn, uint32_t position)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    return position == 0 ? relay->scratch + home_sum_at(relay, turn.scratch_row)
                         : relay->staging + leaving_at(relay, turn.staging_row, position);
}

/* What the ranks of `host` gave to this rank's shard. */
XCCL_INLINE const uint8_t *finished_from(relay_turn turn, int32_t host)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    if (turn.call->flow.sources == XCCL_OWNER)
        return input_of(turn, FINISH, relay->rank);
    return host == relay->host
               ? relay->scratch + home_sum_at(relay, turn.scratch_row ^ 1)
               : relay->staging + from_delegate_at(relay, turn.staging_row ^ 1, host);
}

/* Lists where this rank's finished shard goes, and returns how many places those are. */
XCCL_INLINE int32_t finished_to(relay_turn turn, uint8_t **to)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    if (turn.call->flow.sinks == XCCL_OWNER) {
        to[0] = output_of(turn, FINISH, relay->rank);
        return 1;
    }
    to[0] = relay->scratch + outbox_at(relay, turn.scratch_row, 0);
    to[1] = relay->staging + leaving_at(relay, turn.staging_row, 0);
    return turn.call->flow.sinks >= 0 && turn.call->root_host == relay->host ? 1 : 2;
}

/* Sources that are kept apart travel side by side in one slot. */
XCCL_INLINE xccl_move plan_collect(relay_turn turn, uint32_t index)
{
    const xccl_relay_arguments *call = turn.call;
    uint32_t local_size = (uint32_t)call->relay.mesh.size;
    uint32_t position = call->flow.apart ? index / local_size : index;
    int32_t source = call->flow.apart ? (int32_t)(index % local_size) : call->root_local_rank;
    xccl_move collect = {collected_to(turn, position), collected_from(turn, position, source),
                         piece_bytes(turn, COLLECT, call->relay.owners[position])};
    if (call->flow.apart && position == 0)
        collect.to = output_of(turn, COLLECT, call->relay.mesh.to[source].semaphore.peer);
    else if (call->flow.apart)
        collect.to += (uint32_t)source * collect.bytes;
    return collect;
}

/* Only for sources that are kept apart. Those of this host have arrived already. */
XCCL_INLINE xccl_move plan_finish(relay_turn turn, int32_t source)
{
    xccl_seat seat = turn.call->relay.seats[source];
    uint64_t bytes = seat.host == turn.call->relay.host ? 0 : piece_at(turn, FINISH).bytes;
    xccl_move finish = {output_of(turn, FINISH, source),
                        finished_from(turn, seat.host) + seat.local_rank * bytes, bytes};
    return finish;
}

XCCL_INLINE xccl_move plan_land(relay_turn turn, uint32_t position)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    xccl_move land = {relay->scratch + outbox_at(relay, turn.scratch_row, position),
                      relay->staging + from_owner_at(relay, turn.staging_row ^ 1, position),
                      piece_bytes(turn, LAND, relay->owners[position])};
    return land;
}

/* A shard that is owned on this host need not land, and is ready a turn sooner. */
XCCL_INLINE xccl_move plan_pull(relay_turn turn, int32_t owner)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    xccl_seat seat = relay->seats[owner];
    relay_stage stage = seat.host == relay->host ? LAND : PULL;
    xccl_move pull = {output_of(turn, stage, owner),
                      relay->mesh.to[seat.keeper].remote +
                          outbox_at(relay, turn.scratch_row ^ 1, seat.position),
                      piece_bytes(turn, stage, owner)};
    return pull;
}

XCCL_INLINE xccl_move plan_move(relay_turn turn, relay_stage stage, uint32_t index)
{
    switch (stage) {
    case PUSH:
        return plan_push(turn, (int32_t)index);
    case COLLECT:
        return plan_collect(turn, index);
    case FINISH:
        return plan_finish(turn, (int32_t)index);
    case LAND:
        return plan_land(turn, index);
    default:
        return plan_pull(turn, (int32_t)index);
    }
}

#endif
