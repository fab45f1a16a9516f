/* All-to-all-v in one round of the mailbox, which needs no credits and no handles from memory. Each
 * rank sends its counts and all of its data, or says that it has too much. All ranks hear the same,
 * so either all are done or all go on to the pipes. */
#ifndef XCCL_EXCHANGE_KERNELS_QUICK_H
#define XCCL_EXCHANGE_KERNELS_QUICK_H

#include "rows.h"

#include <xccl/device/mailbox.h>

/* A message is dealt to the blocks in runs of words, which takes no division. */
XCCL_INLINE uint32_t quick_word(uint32_t index, xccl_team team)
{
    return (index / XCCL_QUICK_RUN * team.blocks + team.block) * XCCL_QUICK_RUN +
           index % XCCL_QUICK_RUN;
}

/* Whether this rank's message to `peer` can go. The pipes report rows that are out of range. */
XCCL_INLINE bool quick_prepare(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                               uint32_t peer)
{
    xccl_strand *out = strand_to(strands, peer);
    uint64_t rows = call->send_counts[peer];
    uint64_t row = call->send_offsets[peer];
    out[1].row = call->recv_offsets ? call->recv_offsets[peer] : 0;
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

/* A note is the count above the size of a row, or 0 from a rank that has too much. */
XCCL_INLINE uint64_t quick_note(const xccl_alltoallv_arguments *call, const xccl_strand *out,
                                bool fits)
{
    return fits ? out->rows << 32 | call->row_bytes : 0;
}

/* A message that waits in a pipe is an error here too, or a program would fail only once its counts
 * grew. Lane 0 has a part in every message, so one thread for each peer compares its two ends. */
XCCL_INLINE bool quick_audits(const xccl_alltoallv_arguments *call, uint32_t peer, crew mine,
                              xccl_team team)
{
    return team.block == 0 && mine.thread == mine.threads - 1 && peer != call->rank;
}

XCCL_INLINE void quick_send_audit(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                                  xccl_round *round, uint32_t peer)
{
    const xccl_pipe_handle *ends = &call->pipes[2 * (uint64_t)peer];
    uint64_t sent = ends[0].counts[0];
    strand_from(strands, peer)->count = ends[1].counts[0];
    xccl_round_send(round, (int32_t)peer, call->quick_words + 1, sent);
}

XCCL_INLINE void quick_check_audit(const xccl_alltoallv_arguments *call, const xccl_strand *in,
                                   xccl_round *round, uint32_t peer)
{
    uint64_t sent = xccl_round_receive(round, (int32_t)peer, call->quick_words + 1);
    if (round->ok && sent != in->count) {
        xccl_record_failure(call->name.context, XCCL_INVALID_USAGE, XCCL_IN_MESSAGE, (int32_t)peer,
                            in->count, sent);
        round->ok = false;
    }
}

XCCL_INLINE void quick_send(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                            xccl_round *round, bool fits, crew mine, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t peer = mine.first; peer < call->size; peer += mine.stride) {
        const xccl_strand *out = strand_to(strands, peer);
        uint32_t bytes = fits ? (uint32_t)out->rows * (uint32_t)call->row_bytes : 0;
        if (peer == call->rank)
            continue;
        if (mine.thread == 0)
            xccl_round_send(round, (int32_t)peer, call->quick_words, quick_note(call, out, fits));
        XCCL_NO_UNROLL
        for (uint32_t i = mine.thread; 8 * quick_word(i, team) < bytes; i += mine.threads)
            xccl_round_send(round, (int32_t)peer, i,
                            quick_read(call, out, bytes, quick_word(i, team)));
        if (quick_audits(call, peer, mine, team))
            quick_send_audit(call, strands, round, peer);
    }
}

/* Whether `peer` has sent all, in rows of this rank's size. */
XCCL_INLINE bool quick_hear(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                            xccl_round *round, uint32_t peer, bool fits)
{
    xccl_strand *in = strand_from(strands, peer);
    uint64_t note = peer == call->rank
                        ? quick_note(call, strand_to(strands, peer), fits)
                        : xccl_round_receive(round, (int32_t)peer, call->quick_words);
    in->rows = note >> 32;
    in->left = (note >> 32) * (uint32_t)note;
    return (uint32_t)note == call->row_bytes;
}

/* The mailbox wants every packet received, also those that are not kept. */
XCCL_INLINE void quick_take(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                            xccl_round *round, bool keep, crew mine, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t peer = mine.first; peer < call->size; peer += mine.stride) {
        const xccl_strand *in = strand_from(strands, peer);
        uint32_t bytes = (uint32_t)in->left;
        if (quick_audits(call, peer, mine, team))
            quick_check_audit(call, in, round, peer);
        XCCL_NO_UNROLL
        for (uint32_t i = mine.thread; 8 * quick_word(i, team) < bytes; i += mine.threads) {
            uint32_t at = quick_word(i, team);
            uint64_t word = peer == call->rank ? quick_read(call, in - 1, bytes, at)
                                               : xccl_round_receive(round, (int32_t)peer, i);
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
    for (uint32_t peer = team.thread; peer < call->size; peer += team.threads)
        fits &= quick_prepare(call, strands, peer);
    /* After the counts, so that the other warps have brought the round into the cache. */
    xccl_round round = xccl_round_open(&call->mailbox, team);
    *healthy = round.ok;
    fits = xccl_block_all(fits, team);
    quick_send(call, strands, &round, fits, mine, team);

    bool all = true;
    XCCL_NO_UNROLL
    for (uint32_t peer = team.thread; peer < call->size; peer += team.threads)
        all &= quick_hear(call, strands, &round, peer, fits);
    *done = xccl_block_all(all, team);

    bool placed = true;
    XCCL_NO_UNROLL
    for (uint32_t peer = team.thread; *done && peer < call->size; peer += team.threads) {
        xccl_strand *in = strand_from(strands, peer);
        uint64_t row = 0;
        placed &= claim_rows(call, strands, peer, &row, team);
        in->at.to = placed && in->left ? call->recv + row * call->row_bytes : 0;
    }
    if (!xccl_block_all(placed, team))
        return false;
    quick_take(call, strands, &round, *done, mine, team);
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
    conclude(&call->name, healthy, ok, team);
    return ok && !done;
}

#endif
