/* How a block drives many lanes at once. In each round one thread polls each strand, the block
 * moves a slot for all that are ready, and the pollers end those slots side by side, so that their
 * fences overlap. No strand ever waits for another, so messages progress in whatever order peers
 * allow. */
#ifndef XCCL_EXCHANGE_KERNELS_STRANDS_H
#define XCCL_EXCHANGE_KERNELS_STRANDS_H

#include "arguments.h"

#include <xccl/device/pipe.h>

/* A slot's note is the size of its whole message; all-to-all-v adds this bit. */
#define XCCL_NOTE_ALLTOALLV ((uint64_t)1 << 63)

/* One thread names the call, if the communicator has failed since the kernel began. */
/* Any thread may be the only one that began before the failure. */
XCCL_INLINE void conclude(const xccl_call_name *name, bool healthy, bool ok)
{
    if (!ok)
        xccl_give_up(name->context);
    if (healthy && !ok)
        xccl_blame(name->context, name->label, name->number);
}

XCCL_INLINE bool check_note(const xccl_pipe_handle *pipe, uint64_t expected, uint64_t seen)
{
    if (seen == expected)
        return true;
    bool same_kind = !((expected ^ seen) & XCCL_NOTE_ALLTOALLV);
    xccl_record_failure(pipe->context, same_kind ? XCCL_MISMATCH : XCCL_INVALID_USAGE,
                        XCCL_IN_MESSAGE, pipe->peer, expected & ~XCCL_NOTE_ALLTOALLV,
                        seen & ~XCCL_NOTE_ALLTOALLV);
    return false;
}

XCCL_INLINE uint32_t words_in(uint64_t bytes)
{
    return (uint32_t)(bytes + 7) / 8;
}

XCCL_INLINE uint32_t word_length(uint32_t bytes, uint32_t index)
{
    return bytes - 8 * index < 8 ? bytes - 8 * index : 8;
}

XCCL_INLINE uint64_t read_word(const uint8_t *from, uint32_t bytes, uint32_t index)
{
    return xccl_load_word(from + 8 * (uint64_t)index, word_length(bytes, index));
}

XCCL_INLINE void put_words(const xccl_lane *lane, const uint8_t *from, uint32_t bytes,
                           uint32_t first, uint32_t stride)
{
    XCCL_NO_UNROLL
    for (uint32_t i = first; i < words_in(bytes); i += stride) {
        bool failed = xccl_failed(lane->pipe->context);
        uint64_t word = read_word(from, bytes, i);
        /* A port's words go only with the commit, which may miss a failure that was seen here. */
        if (!failed || lane->pipe->port)
            xccl_lane_put_word(lane, i, word);
    }
}

XCCL_INLINE bool take_words(const xccl_lane *lane, uint8_t *to, uint32_t bytes, uint32_t first,
                            uint32_t stride)
{
    XCCL_NO_UNROLL
    for (uint32_t i = first; i < words_in(bytes); i += stride) {
        uint64_t word = 0;
        if (!xccl_lane_take_word(lane, i, &word))
            return false;
        xccl_store_word(to + 8 * (uint64_t)i, word, word_length(bytes, i));
    }
    return true;
}

/* The threads that move one strand's words, which take strands `first`, `first + stride`... */
typedef struct crew {
    uint32_t first;
    uint32_t stride;
    uint32_t thread;
    uint32_t threads;
} crew;

XCCL_INLINE crew crew_of(uint32_t shift, xccl_team team)
{
    crew mine = {team.thread >> shift, team.threads >> shift, team.thread & ((1u << shift) - 1),
                 1u << shift};
    return mine;
}

XCCL_INLINE xccl_lane lane_of(const xccl_strand *strand, xccl_team team)
{
    xccl_lane lane = {&strand->pipe, strand->count, team.block + strand->beyond};
    return lane;
}

/* Gives the strand its share of a message, and returns where that starts. */
XCCL_INLINE uint64_t take_share(xccl_strand *strand, uint64_t bytes, uint32_t lanes, uint32_t grain,
                                xccl_team team)
{
    uint64_t share = xccl_lane_share(bytes, lanes, grain);
    strand->small = xccl_share_is_small(share, &strand->pipe.shape);
    uint64_t offset = (team.block + strand->beyond) * share;
    strand->left = xccl_remaining(bytes, offset, share);
    return offset;
}

/* Lane 0 has a part in every message. */
XCCL_INLINE void begin_message(xccl_strand *strand, const xccl_message *message, xccl_team team)
{
    uint64_t offset =
        take_share(strand, message->bytes, strand->pipe.shape.lanes, XCCL_MESSAGE_GRAIN, team);
    strand->next = message->next;
    strand->note = message->bytes;
    strand->active = strand->left > 0 || team.block + strand->beyond == 0;
    if (strand->left > 0)
        strand->at.from = (strand->sends ? message->from : message->to) + offset;
}

/* Moves on to the first message from `index` on in which this lane has a part. */
XCCL_INLINE void seek_message(xccl_strand *strand, const xccl_message *messages, uint32_t index,
                              xccl_team team)
{
    do {
        begin_message(strand, &messages[index], team);
        index = strand->next;
    } while (!strand->active && index != XCCL_NO_MESSAGE);
}

/* Sets `ready` and the move. False if the peer's message is not the one expected. */
XCCL_INLINE bool poll_strand(xccl_strand *strand, xccl_move *move, xccl_team team)
{
    xccl_lane lane = lane_of(strand, team);
    uint64_t note = strand->note;
    bool ready = strand->active &&
                 (strand->sends ? xccl_lane_has_room(&lane) : xccl_lane_has_arrived(&lane, &note));
    bool ok = !ready || check_note(&strand->pipe, strand->note, note);
    strand->ready = ready && ok;
    move->bytes = 0;
    if (strand->ready && !strand->small) {
        move->to = strand->sends ? xccl_lane_bytes(&lane) : strand->at.to;
        move->from = strand->sends ? strand->at.from : xccl_lane_bytes(&lane);
        move->bytes = xccl_min(strand->left, strand->pipe.shape.slot_bytes);
    }
    return ok;
}

XCCL_INLINE bool move_words(const xccl_strand *strands, uint32_t count, crew mine, xccl_team team)
{
    bool ok = true;
    for (uint32_t i = mine.first; i < count; i += mine.stride) {
        const xccl_strand *strand = &strands[i];
        if (!strand->ready || !strand->small)
            continue;
        xccl_lane lane = lane_of(strand, team);
        if (strand->sends)
            put_words(&lane, strand->at.from, (uint32_t)strand->left, mine.thread, mine.threads);
        else
            ok &=
                take_words(&lane, strand->at.to, (uint32_t)strand->left, mine.thread, mine.threads);
    }
    return ok;
}

/* Slots that can occupy the block get all of it in turn; warps share out the smaller ones. */
XCCL_INLINE void move_bytes(const xccl_strand *strands, const xccl_move *moves, uint32_t count,
                            xccl_team team)
{
    uint64_t longest = 0;
    XCCL_NO_UNROLL
    for (uint32_t i = 0; i < count; i++)
        longest = moves[i].bytes > longest ? moves[i].bytes : longest;
    if (longest < 32 * (uint64_t)team.threads) {
        xccl_copy_each(moves, count, longest, team);
        return;
    }
    XCCL_NO_UNROLL
    for (uint32_t i = 0; i < count; i++) {
        xccl_move move = moves[i];
        if (move.bytes > 0 && strands[i].sends)
            xccl_copy_hinted(move.to, move.from, move.bytes, XCCL_READ_ONCE, xccl_team_block(team));
        else if (move.bytes > 0)
            xccl_copy_hinted(move.to, move.from, move.bytes, XCCL_WRITTEN_ONCE,
                             xccl_team_block(team));
    }
}

XCCL_INLINE void end_slot(xccl_strand *strand, const xccl_message *messages, xccl_team team)
{
    xccl_lane lane = lane_of(strand, team);
    uint32_t bytes = (uint32_t)xccl_min(strand->left, strand->pipe.shape.slot_bytes);
    if (!strand->sends)
        xccl_lane_hand_back(&lane, strand->small);
    else
        xccl_lane_hand_over(&lane, strand->small ? 8 * words_in(bytes) : bytes, strand->small,
                            strand->note);
    strand->count++;
    strand->left -= bytes;
    if (strand->left > 0)
        strand->at.from += bytes;
    else if (messages && strand->next != XCCL_NO_MESSAGE)
        seek_message(strand, messages, strand->next, team);
    else
        strand->active = false;
}

/* Runs until no strand is active; strand i is thread i's, modulo the block. `messages` is NULL
 * where each has only one, which is not small. All threads get the same answer. */
XCCL_INLINE bool drive_strands(xccl_strand *strands, uint32_t count, const xccl_message *messages,
                               crew mine, xccl_team team)
{
    xccl_move *moves = (xccl_move *)(void *)(strands + count);
    xccl_spin spin = xccl_spin_begin();
    bool ok = true;
    for (;;) {
        const xccl_strand *waiting = 0;
        bool idle = true;
        for (uint32_t i = team.thread; i < count; i += team.threads) {
            ok &= poll_strand(&strands[i], &moves[i], team);
            idle &= !strands[i].ready;
            waiting = strands[i].active ? &strands[i] : waiting;
        }
        if (xccl_block_all(idle, team)) {
            if (xccl_block_all(!waiting, team))
                return true;
            if (ok && waiting) {
                xccl_lane lane = lane_of(waiting, team);
                ok = xccl_lane_spin_again(&lane, &spin);
            }
            if (!xccl_block_all(ok, team))
                return false;
            continue;
        }

        if (messages)
            ok &= move_words(strands, count, mine, team);
        move_bytes(strands, moves, count, team);
        if (!xccl_block_all(ok, team))
            return false;
        for (uint32_t i = team.thread; i < count; i += team.threads)
            if (strands[i].ready)
                end_slot(&strands[i], messages, team);
        spin = xccl_spin_begin();
    }
}

/* Waits until what the block has sent to other hosts has left this process, which may then end
 * without a word. All threads get the same answer. */
XCCL_INLINE bool flush_strands(const xccl_strand *strands, uint32_t count, xccl_team team)
{
    bool ok = true;
    XCCL_NO_UNROLL
    for (uint32_t i = team.thread; ok && i < count; i += team.threads)
        if (strands[i].sends && strands[i].pipe.port)
            ok = xccl_port_flush(strands[i].pipe.port);
    return xccl_block_all(ok, team);
}

#endif
