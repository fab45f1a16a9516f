/* All-to-all-v in one round of the mailbox, which needs no credits and no handles from memory. Each
 * rank sends its counts and all of its data, or says that it has too much. All ranks hear the same,
 * so either all are done or all go on to the pipes. */
#ifndef XCCL_EXCHANGE_KERNELS_QUICK_H
#define XCCL_EXCHANGE_KERNELS_QUICK_H

#include "../../kernels/signature.h"
#include "rows.h"

#include <xccl/device/mailbox.h>

/* A message is dealt to the blocks in runs of words, which takes no division. */
XCCL_INLINE uint32_t quick_word(uint32_t index, xccl_team team)
{
    return (index / XCCL_QUICK_RUN * team.blocks + team.block) * XCCL_QUICK_RUN +
           index % XCCL_QUICK_RUN;
}

/* The first peer whose counts this thread sees to. Those are the block's last threads, which have
 * the least data to move, so that both kinds of work overlap. */
XCCL_INLINE uint32_t first_charge(xccl_team team)
{
    return team.threads - 1 - team.thread;
}

/* The comparison of the call goes to the warp before the last, beside the counts and not after
 * them. */
XCCL_INLINE uint32_t quick_witness(xccl_team team)
{
    return (from_last_thread(team) + team.threads - XCCL_WARP_THREADS) % team.threads;
}

/* Whether this rank's message to `peer` can go. The pipes report rows that are out of range. */
XCCL_INLINE bool quick_prepare(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                               uint32_t peer, xccl_team team)
{
    xccl_strand *out = strand_to(strands, peer);
    const xccl_pipe_handle *ends = &call->pipes[2 * (uint64_t)peer];
    uint64_t *sent = team.block == 0 ? ends[0].counts : 0;
    uint64_t *received = team.block == 0 ? ends[1].counts : 0;
    uint64_t rows = call->send_counts[peer];
    uint64_t row = call->send_offsets[peer];
    out[1].row = call->recv_offsets ? call->recv_offsets[peer] : 0;
    out[0].pipe.counts = sent;
    out[1].pipe.counts = received;
    out->rows = rows;
    out->row = row;
    bool inside = rows <= call->send_capacity && row <= call->send_capacity - rows;
    return rows == 0 || (rows <= call->quick_rows && inside);
}

XCCL_INLINE uint64_t quick_read(const xccl_alltoallv_arguments *call, const xccl_strand *out,
                                uint32_t bytes, uint32_t word)
{
    return read_word(call->send + out->row * call->row_bytes, bytes, word);
}

/* A note is 0 from a rank that has too much. Else it holds the size of a row in 32 bits, the rows
 * in 24, and the low byte of the slots that have gone through lane 0 of the pipe to the peer. Every
 * message takes one of those, so block 0 sees whether one is left waiting. That is an error here
 * too, or a program would fail only once its counts grew. */
XCCL_INLINE void quick_send_note(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                                 xccl_round *round, uint32_t peer, bool fits)
{
    xccl_strand *out = strand_to(strands, peer);
    uint64_t sent = out[0].pipe.counts ? out[0].pipe.counts[0] : 0;
    out[1].count = out[1].pipe.counts ? out[1].pipe.counts[0] : 0;
    out->note = fits ? sent << 56 | out->rows << 32 | call->row_bytes : 0;
    if (peer != call->rank)
        xccl_round_send(round, (int32_t)peer, call->quick_words, out->note);
}

XCCL_INLINE void quick_send(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                            xccl_round *round, crew mine, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t peer = mine.first; peer < call->size; peer += mine.stride) {
        const xccl_strand *out = strand_to(strands, peer);
        uint32_t bytes = peer == call->rank ? 0 : (uint32_t)out->rows * (uint32_t)call->row_bytes;
        XCCL_NO_UNROLL
        for (uint32_t i = mine.thread; 8 * quick_word(i, team) < bytes; i += mine.threads)
            xccl_round_send(round, (int32_t)peer, i,
                            quick_read(call, out, bytes, quick_word(i, team)));
    }
}

/* Whether `peer` has sent all, in rows of this rank's size. */
XCCL_INLINE bool quick_hear(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                            xccl_round *round, uint32_t peer)
{
    xccl_strand *in = strand_from(strands, peer);
    uint64_t note = peer == call->rank
                        ? strand_to(strands, peer)->note
                        : xccl_round_receive(round, (int32_t)peer, call->quick_words);
    uint32_t rows = (uint32_t)(note >> 32) & 0xffffff;
    in->note = note;
    in->rows = rows;
    in->left = (uint64_t)rows * (uint32_t)note;
    return (uint32_t)note == call->row_bytes;
}

XCCL_INLINE bool quick_place(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                             uint32_t peer, xccl_team team)
{
    xccl_strand *in = strand_from(strands, peer);
    uint64_t row = 0;
    if (in->note >> 56 != (in->count & 0xff)) {
        xccl_record_failure(call->name.context, XCCL_INVALID_USAGE, XCCL_IN_MESSAGE, (int32_t)peer,
                            0, 0);
        return false;
    }
    if (!claim_rows(call, strands, peer, &row, team))
        return false;
    in->at.to = in->left ? call->recv + row * call->row_bytes : 0;
    return true;
}

/* This block's word `index` from `peer`, which must exist. */
XCCL_INLINE uint64_t quick_fetch(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                                 xccl_round *round, uint32_t peer, uint32_t index, xccl_team team)
{
    const xccl_strand *out = strand_to(strands, peer);
    return peer == call->rank
               ? quick_read(call, out, (uint32_t)out[1].left, quick_word(index, team))
               : xccl_round_receive(round, (int32_t)peer, index);
}

/* The mailbox wants every packet received, also those that are not kept. `first` is this thread's
 * first word, which it has fetched already. */
XCCL_INLINE void quick_take(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                            xccl_round *round, bool keep, uint64_t first, crew mine, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t peer = mine.first; peer < call->size; peer += mine.stride) {
        const xccl_strand *in = strand_from(strands, peer);
        uint32_t bytes = (uint32_t)in->left;
        XCCL_NO_UNROLL
        for (uint32_t i = mine.thread; round->ok && 8 * quick_word(i, team) < bytes;
             i += mine.threads) {
            uint32_t at = quick_word(i, team);
            uint64_t word = peer == mine.first && i == mine.thread
                                ? first
                                : quick_fetch(call, strands, round, peer, i, team);
            if (keep && round->ok)
                xccl_store_word(in->at.to + 8 * (uint64_t)at, word, word_length(bytes, at));
        }
    }
}

/* False if the communicator has failed; `healthy` says that it had not before. The block gets the
 * same result and `done`. */
XCCL_INLINE bool try_quickly(const xccl_alltoallv_arguments *call, bool *healthy, bool *done,
                             xccl_team team)
{
    xccl_strand *strands = (xccl_strand *)xccl_shared_memory(team);
    crew mine = crew_of(call->crew_shift, team);
    bool fits = call->row_bytes >> 32 == 0;
    XCCL_NO_UNROLL
    for (uint32_t peer = first_charge(team); peer < call->size; peer += team.threads)
        fits &= quick_prepare(call, strands, peer, team);
    /* After the counts, so that the other warps have brought the round into the cache. */
    xccl_round round = xccl_round_open(&call->mailbox, team);
    *healthy = round.ok;
    announce_call(&call->compared, &round, quick_witness(team), team);
    fits = xccl_block_all(fits, team);
    XCCL_NO_UNROLL
    for (uint32_t peer = first_charge(team); peer < call->size; peer += team.threads)
        quick_send_note(call, strands, &round, peer, fits);
    if (fits)
        quick_send(call, strands, &round, mine, team);

    verify_call(&call->compared, &round, quick_witness(team), team);
    bool all = round.ok;
    XCCL_NO_UNROLL
    for (uint32_t peer = first_charge(team); peer < call->size; peer += team.threads)
        all &= quick_hear(call, strands, &round, peer);
    *done = xccl_block_all(all, team);

    bool placed = round.ok;
    XCCL_NO_UNROLL
    for (uint32_t peer = first_charge(team); *done && peer < call->size; peer += team.threads)
        placed &= quick_place(call, strands, peer, team);
    uint64_t first = 0;
    if (mine.first < call->size &&
        8 * quick_word(mine.thread, team) < strand_from(strands, mine.first)->left)
        first = quick_fetch(call, strands, &round, mine.first, mine.thread, team);
    if (!xccl_block_all(placed, team))
        return false;
    quick_take(call, strands, &round, *done, first, mine, team);
    return xccl_round_advance(&round, team);
}

enum { VERDICT_STOP = 1, VERDICT_GO_ON = 2 };

/* Ranks choose their grids apart, so only the blocks that every grid has use the mailbox. They tell
 * the others how it went. Relaxed: a verdict guards no other memory. */
XCCL_INLINE void tell_verdict(const xccl_alltoallv_arguments *call, uint64_t verdict,
                              xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t block = team.block + call->quick_blocks; block < team.blocks;
         block += call->quick_blocks)
        xccl_store_relaxed(&call->verdicts[block], verdict);
}

/* The block that tells it always does, and its waits have the deadline and name the peer. */
XCCL_INLINE uint64_t await_verdict(const xccl_alltoallv_arguments *call, xccl_team team)
{
    uint64_t verdict = 0;
    for (uint32_t turns = 0; (verdict = xccl_load_relaxed(&call->verdicts[team.block])) == 0;
         turns++)
        xccl_pause(turns);
    xccl_store_relaxed(&call->verdicts[team.block], 0);
    return verdict;
}

/* Whether the block must go on to the pipes. */
XCCL_INLINE bool needs_pipes(const xccl_alltoallv_arguments *call, xccl_team team)
{
    if (team.block >= call->quick_blocks)
        return xccl_block_all(team.thread != 0 || await_verdict(call, team) == VERDICT_GO_ON, team);
    xccl_team quick = team;
    quick.blocks = call->quick_blocks;
    bool healthy = false;
    bool done = false;
    bool ok = try_quickly(call, &healthy, &done, quick);
    if (team.thread == 0)
        tell_verdict(call, ok && !done ? VERDICT_GO_ON : VERDICT_STOP, team);
    conclude(&call->name, healthy, ok);
    return ok && !done;
}

#endif
