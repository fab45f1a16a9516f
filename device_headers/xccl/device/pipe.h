/* Pipes in a kernel. The sender fills a lane's next slot and commits it with a note of 64 bits; the
 * receiver finds it arrived, reads it and releases it. The counts live in device memory, so graphs
 * may be replayed and any block may serve a lane, as long as only one does at a time.
 *
 *     xccl_lane lane = xccl_lane_open(to, team.block);
 *     if (!xccl_block_all(team.thread != 0 || xccl_lane_await_room(&lane), team))
 *         return;
 *     xccl_copy(xccl_lane_bytes(&lane), from, bytes, xccl_team_block(team));
 *     xccl_block_sync(team);
 *     if (team.thread == 0)
 *         xccl_lane_commit(&lane, bytes, note);
 *     lane.count++;
 *
 * A slot carries bytes or words, and both ends must know which. Within a host, words go as packets
 * and spare both ends a fence. One thread makes each call. Once the communicator has failed, a
 * commit or a release tells the peer nothing, and the waits for room and arrival return false. */
#ifndef XCCL_DEVICE_PIPE_H
#define XCCL_DEVICE_PIPE_H

#include <xccl/device/packet.h>
#include <xccl/device/port_channel.h>

/* A view of one slot of a lane. Any thread may hold a copy; add 1 to `count` for the next slot. */
typedef struct xccl_lane {
    const xccl_pipe_handle *pipe;
    uint64_t count;
    uint32_t index;
} xccl_lane;

XCCL_HELPER uint64_t xccl_lane_counter(const xccl_lane *lane)
{
    return (uint64_t)lane->index * XCCL_PIPE_LANE_WORDS;
}

/* The lane's next slot. A lane that the pipe lacks fails the communicator: use that one no further
 * than a wait. */
XCCL_INLINE xccl_lane xccl_lane_open(const xccl_pipe_handle *pipe, uint32_t index)
{
    xccl_lane lane = {pipe, 0, 0};
    if (xccl_check_range(pipe->context, pipe->peer, index, 1, pipe->shape.lanes)) {
        lane.index = index;
        lane.count = pipe->counts[xccl_lane_counter(&lane)];
    }
    return lane;
}

XCCL_HELPER uint64_t xccl_lane_offset(const xccl_lane *lane)
{
    const xccl_pipe_shape *shape = &lane->pipe->shape;
    uint32_t slot = lane->index * shape->slots + ((uint32_t)lane->count & (shape->slots - 1));
    return (uint64_t)slot * (XCCL_PIPE_HEAD_BYTES + shape->slot_bytes + 16 * shape->words);
}

XCCL_HELPER xccl_vector *xccl_lane_head(const xccl_lane *lane)
{
    return (xccl_vector *)(void *)(lane->pipe->slots + xccl_lane_offset(lane));
}

/* The slot's `slot_bytes`, aligned to 128. */
XCCL_INLINE uint8_t *xccl_lane_bytes(const xccl_lane *lane)
{
    return (uint8_t *)xccl_lane_head(lane) + XCCL_PIPE_HEAD_BYTES;
}

XCCL_HELPER xccl_vector *xccl_lane_packets(const xccl_lane *lane)
{
    return (xccl_vector *)(void *)(xccl_lane_bytes(lane) + lane->pipe->shape.slot_bytes);
}

/* Never 0, and the same again after 2^31 slots. */
XCCL_HELPER uint32_t xccl_lane_flag(const xccl_lane *lane)
{
    return (uint32_t)lane->count | 0x80000000u;
}

/* Pairs with the other end's xccl_lane_report. */
XCCL_HELPER uint64_t xccl_lane_reported(const xccl_lane *lane)
{
    return xccl_load_acquire(&lane->pipe->reports[xccl_lane_counter(lane)]);
}

/* Whether the sender may fill the slot. A loop around it needs xccl_spin_again. */
XCCL_INLINE bool xccl_lane_has_room(const xccl_lane *lane)
{
    return xccl_reached(xccl_lane_reported(lane), lane->count + 1 - lane->pipe->shape.slots);
}

/* Whether the receiver may read the slot; if so, gives its note. */
XCCL_INLINE bool xccl_lane_has_arrived(const xccl_lane *lane, uint64_t *note)
{
    if (lane->pipe->port) {
        if (!xccl_reached(xccl_lane_reported(lane), lane->count + 1))
            return false;
        *note = xccl_lane_head(lane)->low;
        return true;
    }
    /* Pairs with the fence of xccl_lane_commit. */
    xccl_vector head = xccl_load_pair_acquire(xccl_lane_head(lane));
    if (xccl_packet16_flag(head, xccl_lane_flag(lane)) != xccl_lane_flag(lane))
        return false;
    *note = xccl_packet16_data(head);
    return true;
}

/* Spends one turn of a wait for the slot, as xccl_spin_again does. */
XCCL_INLINE bool xccl_lane_spin_again(const xccl_lane *lane, xccl_spin *spin)
{
    return xccl_spin_again(spin, lane->pipe->context, XCCL_IN_PIPE_WAIT, lane->pipe->peer,
                           lane->count + 1, lane->count);
}

/* These two block, and return false if the communicator has failed. */
XCCL_INLINE bool xccl_lane_await_room(const xccl_lane *lane)
{
    bool failed = xccl_failed(lane->pipe->context);
    xccl_spin spin = xccl_spin_begin();
    while (!xccl_lane_has_room(lane) && !failed)
        if (!xccl_lane_spin_again(lane, &spin))
            return false;
    xccl_jitter(lane->pipe->context);
    return !failed || xccl_give_up(lane->pipe->context);
}

XCCL_INLINE bool xccl_lane_await_arrival(const xccl_lane *lane, uint64_t *note)
{
    bool failed = xccl_failed(lane->pipe->context);
    xccl_spin spin = xccl_spin_begin();
    while (!xccl_lane_has_arrived(lane, note) && !failed)
        if (!xccl_lane_spin_again(lane, &spin))
            return false;
    xccl_jitter(lane->pipe->context);
    return !failed || xccl_give_up(lane->pipe->context);
}

/* A short cut for a slot of words: shows its note ahead of the commit, or with a port does nothing.
 * It does not look for a failure, so call it only after xccl_lane_await_room has returned true. The
 * same thread must still call xccl_lane_commit_words, with the same note. */
XCCL_INLINE void xccl_lane_announce_words(const xccl_lane *lane, uint64_t note)
{
    if (lane->pipe->port)
        return;
    xccl_jitter_packet(lane->pipe->context);
    xccl_store_pair(xccl_lane_head(lane), xccl_packet16(note, xccl_lane_flag(lane)));
}

/* xccl_lane_await_arrival for a slot of words, announced or committed. Without a port it waits as
 * xccl_packet16_wait does and acquires nothing, and other threads may take words meanwhile. */
XCCL_INLINE bool xccl_lane_await_words(const xccl_lane *lane, uint64_t *note)
{
    if (lane->pipe->port)
        return xccl_lane_await_arrival(lane, note);
    return xccl_packet16_await(lane->pipe->context, lane->pipe->peer, xccl_lane_head(lane),
                               xccl_lane_flag(lane), false, note);
}

/* Writes word `index`, below the shape's `words`, of a slot that has room. Without a port it goes
 * at once, even after a failure: xccl_lane_await_room or xccl_failed tells of that. */
XCCL_INLINE void xccl_lane_put_word(const xccl_lane *lane, uint32_t index, uint64_t word)
{
    xccl_jitter_packet(lane->pipe->context);
    if (lane->pipe->port)
        ((xccl_any64 *)(void *)xccl_lane_bytes(lane))[index] = word;
    else
        xccl_store_pair(xccl_lane_packets(lane) + index, xccl_packet16(word, xccl_lane_flag(lane)));
}

/* Reads a word of a slot that has arrived; a packet may be a moment behind its head. False if the
 * wait for it failed. */
XCCL_INLINE bool xccl_lane_take_word(const xccl_lane *lane, uint32_t index, uint64_t *word)
{
    const xccl_pipe_handle *pipe = lane->pipe;
    if (pipe->port) {
        *word = ((const xccl_any64 *)(const void *)xccl_lane_bytes(lane))[index];
        return true;
    }
    return xccl_packet16_await(pipe->context, pipe->peer, xccl_lane_packets(lane) + index,
                               xccl_lane_flag(lane), false, word);
}

/* Tells the other host of one more slot, after the data of earlier puts. */
XCCL_OUTLINE_HELPER void xccl_lane_report(xccl_lane lane)
{
    xccl_port_add(lane.pipe->port, lane.pipe->remote_reports + 8 * xccl_lane_counter(&lane), 1);
}

/* The source needs no flush: it is written again only after the receiver's report. */
XCCL_OUTLINE_HELPER void xccl_lane_ship(xccl_lane lane, uint32_t bytes, uint64_t note)
{
    const xccl_pipe_handle *pipe = lane.pipe;
    xccl_vector *head = xccl_lane_head(&lane);
    head->low = note;
    if (xccl_port_put(pipe->port, pipe->remote_slots + xccl_lane_offset(&lane),
                      (uint64_t)((uint8_t *)head - pipe->port->local),
                      XCCL_PIPE_HEAD_BYTES + (uint64_t)bytes))
        xccl_lane_report(lane);
}

/* xccl_lane_commit or, with `packets`, xccl_lane_commit_words, for `bytes` that are known to fit.
 */
XCCL_INLINE void xccl_lane_hand_over(const xccl_lane *lane, uint32_t bytes, bool packets,
                                     uint64_t note)
{
    const xccl_pipe_handle *pipe = lane->pipe;
    xccl_jitter(pipe->context);
    if (xccl_failed(pipe->context)) {
        xccl_give_up(pipe->context);
        return;
    }
    pipe->counts[xccl_lane_counter(lane)] = lane->count + 1;
    if (pipe->port) {
        xccl_lane_ship(*lane, bytes, note);
        return;
    }
    if (!packets)
        xccl_fence(); /* pairs with the receiver's acquiring load of the head */
    xccl_store_pair(xccl_lane_head(lane), xccl_packet16(note, xccl_lane_flag(lane)));
}

/* Sends the slot's first `bytes`. To cover a block's writes, put xccl_block_sync before it. */
XCCL_INLINE void xccl_lane_commit(const xccl_lane *lane, uint32_t bytes, uint64_t note)
{
    const xccl_pipe_handle *pipe = lane->pipe;
    if (xccl_check_range(pipe->context, pipe->peer, 0, bytes, pipe->shape.slot_bytes))
        xccl_lane_hand_over(lane, bytes, false, note);
}

/* The same for its first `words`. Where the handle has no port, they may be put afterwards. */
XCCL_INLINE void xccl_lane_commit_words(const xccl_lane *lane, uint32_t words, uint64_t note)
{
    const xccl_pipe_handle *pipe = lane->pipe;
    if (xccl_check_range(pipe->context, pipe->peer, 0, words, pipe->shape.words))
        xccl_lane_hand_over(lane, 8 * words, true, note);
}

/* A packet that rested for a whole lap of the flag would pass for fresh, so a slot's last use in a
 * lap zeroes them. The report releases the zeros. */
XCCL_OUTLINE_HELPER void xccl_lane_scrub(xccl_lane lane)
{
    for (uint32_t i = 0; i < lane.pipe->shape.words; i++)
        xccl_store_pair(xccl_lane_packets(&lane) + i, xccl_packet16(0, 0));
}

/* xccl_lane_release or, with `packets`, xccl_lane_release_words. */
XCCL_INLINE void xccl_lane_hand_back(const xccl_lane *lane, bool packets)
{
    const xccl_pipe_handle *pipe = lane->pipe;
    xccl_jitter(pipe->context);
    if (xccl_failed(pipe->context)) {
        xccl_give_up(pipe->context);
        return;
    }
    pipe->counts[xccl_lane_counter(lane)] = lane->count + 1;
    if (pipe->port) {
        xccl_lane_report(*lane);
        return;
    }
    bool ends_lap = (xccl_lane_flag(lane) | (pipe->shape.slots - 1)) == 0xffffffffu;
    if (ends_lap)
        xccl_lane_scrub(*lane);
    uint64_t *report = &pipe->reports[xccl_lane_counter(lane)];
    /* Packets were read by atomic loads that have returned, so an add reports them with no fence. A
     * store always needs one, or it would hide the release of the slots before. */
    if (pipe->context->lacks_peer_atomics)
        xccl_store_release(report, lane->count + 1);
    else if (packets && !ends_lap)
        xccl_add_relaxed(report, 1);
    else
        xccl_add_release(report, 1);
}

/* Gives the slot back to the sender. To cover a block's reads, put xccl_block_sync before it. */
XCCL_INLINE void xccl_lane_release(const xccl_lane *lane)
{
    xccl_lane_hand_back(lane, false);
}

/* The same for a slot of words, all of which must have been taken. */
XCCL_INLINE void xccl_lane_release_words(const xccl_lane *lane)
{
    xccl_lane_hand_back(lane, true);
}

#endif
