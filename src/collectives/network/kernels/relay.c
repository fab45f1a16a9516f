/* Every collective across hosts: memory channels within a host, and port channels between a
 * shard's keepers. stages.h says where a piece goes.
 *
 * In each turn a block does every stage for a different piece. It then meets the same block of the
 * host's other ranks at a barrier, and exchanges one signal with each linked peer, with or without
 * data. A turn writes one half of the scratch and of the staging buffers, and the next one reads
 * it. A peer signals only after it has received the exchange before and read the one before that,
 * so its signal frees the other half at both ends; no root can run ahead. Blocks do not wait for
 * each other, so the network carries some blocks' pieces while the others work.
 *
 * Block 0 compares the call within the host, and only then with its linked peers, in its first
 * exchange. Each rank has a link to every other host, so all learn that all agree. A call without
 * data is that exchange alone. */
#include "stages.h"

#include <xccl/device/port_channel.h>

#include <assert.h>

enum { MOVES_AT_ONCE = 64 };

/* In shared memory. */
typedef struct relay_work {
    xccl_move moves[MOVES_AT_ONCE];
    const uint8_t *from[XCCL_MAX_LOCAL_RANKS];
    uint8_t *to[2];
    int32_t sinks;
} relay_work;
static_assert(sizeof(relay_work) <= XCCL_RELAY_SHARED_BYTES, "fits in shared memory");
static_assert(XCCL_MAX_HOSTS <= XCCL_MAX_LOCAL_RANKS, "`from` also lists the hosts");

XCCL_INLINE bool has_piece(relay_turn turn, relay_stage stage)
{
    return piece_at(turn, stage).bytes > 0;
}

/* Makes the moves of a stage that are numbered from `first` up to `end`. */
XCCL_OUTLINE void move_all(relay_turn turn, relay_stage stage, uint32_t first, uint32_t end,
                           xccl_team team)
{
    relay_work *work = (relay_work *)xccl_shared_memory(team);
    const xccl_arithmetic *arithmetic = &turn.call->arithmetic;
    for (; first < end; first += MOVES_AT_ONCE) {
        uint32_t count = (uint32_t)xccl_min(end - first, MOVES_AT_ONCE);
        for (uint32_t i = team.thread; i < count; i += team.threads)
            work->moves[i] = plan_move(turn, stage, first + i);
        xccl_block_sync(team);
        if (stage == PUSH && is_scaled(turn)) {
            for (uint32_t i = 0; i < count; i++)
                xccl_copy_scaled(work->moves[i].to, work->moves[i].from, work->moves[i].bytes,
                                 arithmetic->dtype, scalar_of(arithmetic), xccl_team_block(team));
        } else {
            xccl_copy_each(work->moves, count, xccl_min(turn.call->step, turn.span.bytes), team);
        }
        xccl_block_sync(team);
    }
}

/* Reduces or spreads between the ends that the block has just listed. A float average divides on
 * each host, so that it cannot overflow; an integer one divides last. */
XCCL_OUTLINE void combine(const xccl_relay_arguments *call, relay_stage stage, int32_t sources,
                          uint64_t bytes, xccl_team team)
{
    const relay_work *work = (const relay_work *)xccl_shared_memory(team);
    xccl_dtype dtype = call->arithmetic.dtype;
    bool sums = call->arithmetic.op == XCCL_SUM;
    uint32_t divisor = xccl_is_integer(dtype) == (stage == FINISH) ? call->arithmetic.divisor : 1;
    xccl_team block = xccl_team_block(team);

    xccl_block_sync(team);
    xccl_ends ends = {work->to, work->from, work->sinks, sources};
    if (!call->reduces)
        xccl_spread(ends, bytes, block);
    else if (sums && dtype == XCCL_FLOAT32)
        xccl_combine(xccl_reduction_fixed(XCCL_FLOAT32, XCCL_SUM), ends, bytes, block);
    else if (sums && dtype == XCCL_FLOAT16)
        xccl_combine(xccl_reduction_fixed(XCCL_FLOAT16, XCCL_SUM), ends, bytes, block);
    else if (sums && dtype == XCCL_BFLOAT16)
        xccl_combine(xccl_reduction_fixed(XCCL_BFLOAT16, XCCL_SUM), ends, bytes, block);
    else
        xccl_combine(xccl_reduction_any(dtype, call->arithmetic.op, divisor), ends, bytes, block);
    xccl_block_sync(team);
}

XCCL_INLINE void push(relay_turn turn, xccl_team team)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    int32_t sources = turn.call->flow.sources;
    bool is_source = sources != XCCL_OWNER && among(sources, relay->rank);
    if (is_source && has_piece(turn, PUSH) && (relay->mesh.size > 1 || is_scaled(turn)))
        move_all(turn, PUSH, 0, (uint32_t)relay->size, team);
}

/* Takes the shards at the positions from `first` up to `end`. */
XCCL_INLINE void collect(relay_turn turn, uint32_t first, uint32_t end, xccl_team team)
{
    const xccl_relay_arguments *call = turn.call;
    relay_work *work = (relay_work *)xccl_shared_memory(team);
    int32_t local_size = call->relay.mesh.size;
    if (!has_piece(turn, COLLECT) || !on_host(turn, call->flow.sources, call->relay.host))
        return;
    if (!call->reduces) {
        uint32_t each = call->flow.apart ? (uint32_t)local_size : 1;
        move_all(turn, COLLECT, first * each, end * each, team);
        return;
    }
    for (uint32_t position = first; position < end; position++) {
        for (int32_t rank = (int32_t)team.thread; rank < local_size; rank += (int32_t)team.threads)
            work->from[rank] = collected_from(turn, position, rank);
        if (team.thread == 0) {
            work->to[0] = collected_to(turn, position);
            work->sinks = 1;
        }
        combine(call, COLLECT, local_size, piece_bytes(turn, COLLECT, call->relay.owners[position]),
                team);
    }
}

XCCL_INLINE void finish(relay_turn turn, xccl_team team)
{
    const xccl_relay_arguments *call = turn.call;
    relay_work *work = (relay_work *)xccl_shared_memory(team);
    uint64_t bytes = piece_bytes(turn, FINISH, call->relay.rank);
    if (bytes == 0)
        return;
    if (call->flow.apart) {
        move_all(turn, FINISH, 0, (uint32_t)call->relay.size, team);
        return;
    }
    int32_t sources = call->reduces ? (int32_t)call->relay.layout.hosts : 1;
    for (int32_t host = (int32_t)team.thread; host < sources; host += (int32_t)team.threads)
        work->from[host] = finished_from(turn, call->reduces ? host : call->root_host);
    if (team.thread == 0)
        work->sinks = finished_to(turn, work->to);
    combine(call, FINISH, sources, bytes, team);
}

XCCL_INLINE void land(relay_turn turn, xccl_team team)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    if (has_piece(turn, LAND) && on_host(turn, turn.call->flow.sinks, relay->host))
        move_all(turn, LAND, 1, relay->kept, team);
}

XCCL_INLINE void pull(relay_turn turn, xccl_team team)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    int32_t sinks = turn.call->flow.sinks;
    bool is_sink = sinks != XCCL_OWNER && among(sinks, relay->rank);
    if (is_sink && (has_piece(turn, LAND) || has_piece(turn, PULL)))
        move_all(turn, PULL, 0, (uint32_t)relay->size, team);
}

/* Whether any rank has something to send in this turn. All ranks get the same answer. */
XCCL_INLINE bool has_exchange(relay_turn turn)
{
    return (turn.call->flow.sources != XCCL_OWNER && has_piece(turn, COLLECT)) ||
           (turn.call->flow.sinks != XCCL_OWNER && has_piece(turn, FINISH));
}

/* Sends what this rank collected for the peer, what it finished for it, and one signal. */
XCCL_INLINE void send_over(relay_turn turn, xccl_link link, const xccl_port_channel_handle *channel)
{
    const xccl_flow *flow = &turn.call->flow;
    const xccl_relay_handle *relay = &turn.call->relay;
    uint32_t row = turn.staging_row;
    uint64_t collected = 0;
    uint64_t finished = 0;
    if (link.position && on_host(turn, flow->sources, relay->host))
        collected =
            piece_bytes(turn, COLLECT, link.rank) * (flow->apart ? (uint32_t)relay->mesh.size : 1);
    if (link.position_there && on_host(turn, flow->sinks, link.host))
        finished = piece_bytes(turn, FINISH, relay->rank);

    uint64_t to = from_delegate_at(relay, row, relay->host);
    uint64_t from = leaving_at(relay, row, link.position);
    if (finished == 0) {
        xccl_port_put_signal(channel, to, from, collected);
        return;
    }
    if (collected > 0)
        xccl_port_put(channel, to, from, collected);
    xccl_port_put_signal(channel, from_owner_at(relay, row, link.position_there),
                         leaving_at(relay, row, 0), finished);
}

XCCL_INLINE const xccl_port_channel_handle *channel_of(const xccl_relay_handle *relay,
                                                       uint32_t link, xccl_team team)
{
    return &relay->channels[team.block * relay->link_count + link];
}

/* The exchange's signal follows, and vouches for it. */
XCCL_INLINE void send_signature(relay_turn turn, int32_t peer,
                                const xccl_port_channel_handle *channel)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    const uint64_t *words = turn.call->compared.signature.words;
    xccl_vector signature = {words[0], words[1]};
    uint64_t from = signature_at(relay, turn.staging_row, peer, false);
    xccl_store_vector(relay->staging + from, signature);
    xccl_port_put(channel, signature_at(relay, turn.staging_row, relay->rank, true), from,
                  sizeof signature);
}

XCCL_INLINE bool check_signature(relay_turn turn, int32_t peer)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    xccl_vector theirs =
        xccl_load_vector(relay->staging + signature_at(relay, turn.staging_row, peer, true));
    return is_same_call(&turn.call->compared, relay->mesh.context, peer, theirs.low, theirs.high);
}

/* A failed post shows in the wait that follows. */
XCCL_INLINE void begin_exchange(relay_turn turn, bool signs, xccl_team team)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    for (uint32_t link = team.thread; link < relay->link_count; link += team.threads) {
        if (signs)
            send_signature(turn, relay->links[link].rank, channel_of(relay, link, team));
        send_over(turn, relay->links[link], channel_of(relay, link, team));
    }
}

/* No later signal answers the call's last puts, so they are flushed: the process may end next. */
XCCL_INLINE bool end_exchange(relay_turn turn, bool signs, xccl_team team)
{
    const xccl_relay_handle *relay = &turn.call->relay;
    turn.ahead += turn.call->step;
    bool ok = true;
    if (!has_exchange(turn))
        for (uint32_t link = team.thread; link < relay->link_count && ok; link += team.threads)
            ok = xccl_port_flush(channel_of(relay, link, team));
    for (uint32_t link = team.thread; link < relay->link_count && ok; link += team.threads)
        ok = xccl_port_wait(channel_of(relay, link, team)) &&
             (!signs || check_signature(turn, relay->links[link].rank));
    return xccl_block_all(ok, team);
}

/* Each stage ends with the block in step. Those that touch the staging buffer come before the
 * signals, and the others run while those travel. */
XCCL_INLINE bool take_turn(relay_turn *turn, bool last, bool *signs, xccl_team team)
{
    const xccl_relay_handle *relay = &turn->call->relay;
    bool exchanges = has_exchange(*turn) || turn->span.bytes == 0;
    collect(*turn, 1, relay->kept, team);
    finish(*turn, team);
    land(*turn, team);
    if (exchanges)
        begin_exchange(*turn, *signs, team);
    push(*turn, team);
    collect(*turn, 0, 1, team);
    pull(*turn, team);

    bool ok = last || relay->mesh.size == 1 || xccl_mesh_barrier(&relay->mesh, team);
    if (ok && exchanges) {
        ok = end_exchange(*turn, *signs, team);
        *signs = false;
        turn->staging_row ^= 1;
    }
    turn->scratch_row ^= 1;
    turn->ahead += turn->call->step;
    return ok;
}

XCCL_INLINE void relay_body(const xccl_relay_arguments *call, xccl_team team)
{
    const xccl_relay_handle *relay = &call->relay;
    relay_stage first = call->flow.sources == XCCL_OWNER ? FINISH : PUSH;
    relay_stage last = call->flow.sinks == XCCL_OWNER ? FINISH : PULL;
    uint64_t offset = team.block * call->span;
    relay_turn turn = {call,
                       {offset, xccl_remaining(call->flow.shard, offset, call->span)},
                       first * call->step,
                       2 * team.block + (uint32_t)xccl_mesh_barrier_count(&relay->mesh, team) % 2,
                       2 * team.block + relay->halves[team.block]};
    uint64_t end = (turn.span.bytes ? turn.span.bytes : 1) + last * call->step;

    /* After a failed wait a late peer may still be reading the half that would be written. */
    if (!xccl_block_all(!xccl_failed(relay->mesh.context), team)) {
        xccl_give_up(relay->mesh.context);
        return;
    }
    xccl_round round = begin_comparison(&call->compared, &relay->mailbox, team);
    bool ok = end_comparison(&call->compared, round, true, team);
    bool signs = team.block == 0;
    while (ok && turn.ahead < end)
        ok = take_turn(&turn, turn.ahead + call->step >= end, &signs, team);
    if (team.thread == 0)
        relay->halves[team.block] = turn.staging_row % 2;
    if (!ok)
        xccl_blame(relay->mesh.context, call->label, call->call);
}

XCCL_KERNEL(xccl_relay, xccl_relay_arguments, relay_body);
