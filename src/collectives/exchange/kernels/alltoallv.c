/* All-to-all-v. Block b serves lane b of every pipe, and opens each with a slot whose note is the
 * size of the message. So every block learns all counts without a word to the others, and comes to
 * the same offsets and the same verdict on the capacity. A small message travels in that slot.
 *
 * Within one host, quick.h is tried first. */
#include "quick.h"

/* Of the strand's share, what its opening slot carries. */
XCCL_INLINE uint32_t opening_bytes(const xccl_strand *strand)
{
    return strand->small ? (uint32_t)strand->left : 0;
}

/* Within a host this goes ahead of the words, so that the peer adds up counts while they travel. */
XCCL_INLINE void commit_opening(const xccl_strand *out, xccl_team team)
{
    xccl_lane lane = lane_of(out, team);
    xccl_lane_commit_words(&lane, words_in(opening_bytes(out)), out->note);
}

XCCL_INLINE bool prepare_peer(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                              uint32_t peer, xccl_team team)
{
    xccl_strand *out = strand_to(strands, peer);
    xccl_strand *in = out + 1;
    uint64_t rows = call->send_counts[peer];
    uint64_t row = call->send_offsets[peer];
    in->row = call->recv_offsets ? call->recv_offsets[peer] : 0;
    out->pipe = call->pipes[2 * (uint64_t)peer];
    in->pipe = call->pipes[2 * (uint64_t)peer + 1];
    in->rows = rows; /* stays only for this rank */
    out->sends = true;
    in->sends = false;
    out->next = in->next = XCCL_NO_MESSAGE;
    out->count = in->count = 0;
    out->beyond = in->beyond = 0;
    out->active = in->active = false;
    if (rows &&
        !xccl_check_range(call->name.context, (int32_t)peer, row, rows, call->send_capacity))
        return false;

    bool ok = true;
    if (peer != call->rank) {
        xccl_lane lane = xccl_lane_open(&out->pipe, team.block);
        uint64_t received = xccl_lane_open(&in->pipe, team.block).count;
        ok = xccl_lane_await_room(&lane);
        out->count = lane.count;
        in->count = received;
    }
    uint64_t bytes = rows * call->row_bytes;
    uint64_t offset = take_share(out, bytes, team.blocks, XCCL_ALLTOALLV_GRAIN, team);
    out->note = bytes | XCCL_NOTE_ALLTOALLV;
    out->at.from = out->left ? call->send + row * call->row_bytes + offset : 0;
    if (ok && peer != call->rank && !out->pipe.port)
        commit_opening(out, team);
    return ok;
}

XCCL_INLINE bool send_openings(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                               crew mine, xccl_team team)
{
    bool ok = !xccl_failed(call->name.context);
    for (uint32_t peer = team.thread; peer < call->size; peer += team.threads)
        ok &= prepare_peer(call, strands, peer, team);
    if (!xccl_block_all(ok, team))
        return false;
    for (uint32_t peer = mine.first; peer < call->size; peer += mine.stride) {
        const xccl_strand *out = strand_to(strands, peer);
        xccl_lane lane = lane_of(out, team);
        if (peer != call->rank)
            put_words(&lane, out->at.from, opening_bytes(out), mine.thread, mine.threads);
    }
    xccl_block_sync(team);
    for (uint32_t peer = team.thread; peer < call->size; peer += team.threads) {
        xccl_strand *out = strand_to(strands, peer);
        if (out->pipe.port)
            commit_opening(out, team);
        out->count++;
        out->active = peer != call->rank && !out->small && out->left > 0;
    }
    return true;
}

XCCL_INLINE bool await_count(const xccl_alltoallv_arguments *call, xccl_strand *in, xccl_team team)
{
    xccl_lane lane = lane_of(in, team);
    uint64_t note = 0;
    if (!xccl_lane_await_arrival(&lane, &note))
        return false;
    in->rows = (note & ~XCCL_NOTE_ALLTOALLV) / call->row_bytes;
    in->note = note;
    return check_note(&in->pipe, in->rows * call->row_bytes | XCCL_NOTE_ALLTOALLV, note);
}

XCCL_INLINE bool place_rows(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                            uint32_t peer, xccl_team team)
{
    xccl_strand *in = strand_from(strands, peer);
    uint64_t row = 0;
    if (!claim_rows(call, strands, peer, &row, team))
        return false;
    uint64_t offset =
        take_share(in, in->rows * call->row_bytes, team.blocks, XCCL_ALLTOALLV_GRAIN, team);
    in->at.to = in->left ? call->recv + row * call->row_bytes + offset : 0;
    return true;
}

/* This rank's own share is copied beside the others' words, unless it is worth the whole block. */
XCCL_INLINE bool take_openings(const xccl_alltoallv_arguments *call, xccl_strand *strands,
                               crew mine, xccl_team team)
{
    const xccl_strand *own = strand_to(strands, call->rank);
    bool few = own->left <= 16 * (uint64_t)mine.threads;
    bool ok = true;
    for (uint32_t peer = mine.first; peer < call->size; peer += mine.stride) {
        const xccl_strand *in = strand_from(strands, peer);
        xccl_lane lane = lane_of(in, team);
        xccl_team part = {mine.thread, mine.threads, 0, 1, 0};
        if (peer != call->rank)
            ok &= take_words(&lane, in->at.to, opening_bytes(in), mine.thread, mine.threads);
        else if (few)
            xccl_copy_words(in->at.to, own->at.from, own->left, part);
    }
    if (!xccl_block_all(ok, team))
        return false;
    for (uint32_t peer = team.thread; peer < call->size; peer += team.threads) {
        xccl_strand *in = strand_from(strands, peer);
        xccl_lane lane = lane_of(in, team);
        if (peer == call->rank)
            continue;
        xccl_lane_release_words(&lane);
        in->count++;
        in->active = !in->small && in->left > 0;
    }
    if (!few)
        xccl_copy_hinted(own[1].at.to, own->at.from, own->left, XCCL_READ_ONCE | XCCL_WRITTEN_ONCE,
                         xccl_team_block(team));
    return true;
}

XCCL_INLINE bool exchange(const xccl_alltoallv_arguments *call, xccl_team team)
{
    xccl_strand *strands = (xccl_strand *)xccl_shared_memory(team);
    crew mine = crew_of(call->crew_shift, team);
    if (!send_openings(call, strands, mine, team))
        return false;

    bool ok = true;
    for (uint32_t peer = team.thread; peer < call->size; peer += team.threads)
        ok &= peer == call->rank || await_count(call, strand_from(strands, peer), team);
    if (!xccl_block_all(ok, team))
        return false;
    for (uint32_t peer = team.thread; peer < call->size; peer += team.threads)
        ok &= place_rows(call, strands, peer, team);
    if (!xccl_block_all(ok, team) || !take_openings(call, strands, mine, team))
        return false;

    bool done = true;
    for (uint32_t peer = team.thread; peer < call->size; peer += team.threads)
        done &= !strand_to(strands, peer)->active && !strand_from(strands, peer)->active;
    if (!xccl_block_all(done, team) && !drive_strands(strands, 2 * call->size, 0, mine, team))
        return false;
    return !call->flushes || flush_strands(strands, 2 * call->size, team);
}

/* A grid with fewer blocks than lanes takes them in turn. Every rank takes the lowest first, so
 * ranks with different grids cannot wait for each other. */
XCCL_INLINE void alltoallv(const xccl_alltoallv_arguments *call, xccl_team team)
{
    if (call->quick_blocks && !needs_pipes(call, team))
        return;
    bool healthy = !xccl_failed(call->name.context);
    bool ok = true;
    if (!call->quick_blocks)
        ok = end_comparison(&call->compared,
                            begin_comparison(&call->compared, &call->mailbox, team), true, team);
    xccl_team lane = team;
    XCCL_NO_UNROLL
    for (lane.blocks = call->lanes; ok && lane.block < call->lanes; lane.block += team.blocks)
        ok = exchange(call, lane);
    conclude(&call->name, healthy, ok);
}

XCCL_KERNEL(xccl_alltoallv_kernel, xccl_alltoallv_arguments, alltoallv);
