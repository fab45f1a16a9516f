/* Switch channels in a kernel: each call acts on one offset of the window on all ranks of the host.
 *
 * With multicast, the switch carries out sums of floats of 16 bits and more, and sums, minima and
 * maxima of 32- and 64-bit integers, in an order of its own. All else goes to each rank's mapping
 * in rank order, so every type and operation works on both back ends. With
 * XCCL_DETERMINISTIC=1, multicast carries only the stores.
 *
 * An access that would leave the window moves nothing and fails the communicator. Only the barrier
 * synchronises; put one between these calls and other accesses of the same bytes. */
#ifndef XCCL_DEVICE_SWITCH_CHANNEL_H
#define XCCL_DEVICE_SWITCH_CHANNEL_H

#include <xccl/device/mesh.h>
#include <xccl/device/reduction.h>

/* Whether the channel has multicast, and this kernel was compiled with its instructions. */
XCCL_INLINE bool xccl_switch_multicasts(const xccl_switch_channel_handle *channel)
{
    return XCCL_HAS_MULTICAST && channel->multicast;
}

/* The switch has minima and maxima of 16-bit floats too, but there a NaN does not win. */
XCCL_HELPER bool xccl_switch_computes(xccl_reduction reduction)
{
    uint32_t bytes = xccl_element_bytes(reduction.dtype);
    if (reduction.divisor > 1)
        return false;
    if (!xccl_is_integer(reduction.dtype))
        return bytes >= 2 && reduction.op == XCCL_SUM;
    return bytes >= 4 &&
           (reduction.op == XCCL_SUM || reduction.op == XCCL_MIN || reduction.op == XCCL_MAX);
}

XCCL_HELPER bool xccl_switch_offloads(const xccl_switch_channel_handle *channel,
                                      xccl_reduction reduction)
{
    return xccl_switch_multicasts(channel) && !channel->keeps_order &&
           xccl_switch_computes(reduction);
}

/* Orders accesses through a multicast address with those through ordinary pointers: all that are
 * ordered before this thread's call, with all that are ordered after it. */
XCCL_INLINE void xccl_switch_fence(void)
{
    xccl_multicast_fence();
}

/* That fence for all threads of the block, at the price of one: it costs as much as xccl_fence. To
 * synchronise by other means than xccl_switch_barrier, the block calls this before the signal and
 * after the wait. It is no xccl_block_sync on a target without multicast. */
XCCL_INLINE void xccl_switch_fence_block(xccl_team team)
{
    if (!XCCL_HAS_MULTICAST)
        return;
    xccl_block_sync(team);
    if (team.thread == 0)
        xccl_switch_fence();
    xccl_block_sync(team);
}

/* As xccl_mesh_barrier, for accesses through the channel and through ordinary pointers alike. */
XCCL_INLINE bool xccl_switch_barrier(const xccl_switch_channel_handle *channel, xccl_team team)
{
    xccl_switch_fence_block(team);
    bool ok = xccl_mesh_barrier(&channel->mesh, team);
    xccl_switch_fence_block(team);
    return ok;
}

XCCL_HELPER bool xccl_switch_holds(const xccl_switch_channel_handle *channel, uint64_t offset,
                                   uint64_t bytes)
{
    return xccl_check_range(channel->mesh.context, -1, offset, bytes, channel->bytes);
}

/* Whether `offset` is the start of an aligned vector on every rank. */
XCCL_INLINE bool xccl_switch_aligned(const xccl_switch_channel_handle *channel, uint64_t offset)
{
    return channel->phase < 16 && (channel->phase + offset) % 16 == 0;
}

XCCL_HELPER bool xccl_switch_admits(const xccl_switch_channel_handle *channel, uint64_t offset)
{
    if (xccl_switch_aligned(channel, offset))
        return xccl_switch_holds(channel, offset, 16);
    xccl_record_failure(channel->mesh.context, XCCL_INVALID_ARGUMENT, XCCL_IN_SWITCH_ACCESS, -1, 16,
                        offset);
    return false;
}

XCCL_HELPER xccl_vector xccl_switch_load_unchecked(const xccl_switch_channel_handle *channel,
                                                   xccl_reduction reduction, uint64_t offset)
{
    if (xccl_switch_offloads(channel, reduction))
        return xccl_multicast_load_reduce(reduction.dtype, reduction.op,
                                          channel->multicast + offset);
    xccl_vector value = xccl_load_vector(channel->buffers[0] + offset);
    xccl_partial low = xccl_partial_begin(reduction, value.low);
    xccl_partial high = xccl_partial_begin(reduction, value.high);
    for (int32_t rank = 1; rank < channel->mesh.size; rank++) {
        value = xccl_load_vector(channel->buffers[rank] + offset);
        low = xccl_partial_add(reduction, low, value.low);
        high = xccl_partial_add(reduction, high, value.high);
    }
    value.low = xccl_partial_end(reduction, low);
    value.high = xccl_partial_end(reduction, high);
    return value;
}

XCCL_HELPER void xccl_switch_store_unchecked(const xccl_switch_channel_handle *channel,
                                             uint64_t offset, xccl_vector value)
{
    if (xccl_switch_multicasts(channel)) {
        xccl_multicast_store(channel->multicast + offset, value);
        return;
    }
    for (int32_t rank = 0; rank < channel->mesh.size; rank++)
        xccl_store_vector(channel->buffers[rank] + offset, value);
}

/* One thread makes the next three calls, on a vector that is aligned on every rank. */

/* The reduction of all ranks' vectors; 0 if the access is refused. */
XCCL_INLINE xccl_vector xccl_switch_load_reduce(const xccl_switch_channel_handle *channel,
                                                xccl_reduction reduction, uint64_t offset)
{
    xccl_vector none = {0, 0};
    return xccl_switch_admits(channel, offset)
               ? xccl_switch_load_unchecked(channel, reduction, offset)
               : none;
}

/* Stores to all ranks, this one included. */
XCCL_INLINE void xccl_switch_store(const xccl_switch_channel_handle *channel, uint64_t offset,
                                   xccl_vector value)
{
    if (xccl_switch_admits(channel, offset))
        xccl_switch_store_unchecked(channel, offset, value);
}

/* Never waits: a try fails only because another has succeeded. */
XCCL_HELPER void xccl_reduce_into_word(xccl_reduction reduction, uint64_t *word, uint64_t value)
{
    uint64_t before;
    xccl_partial partial;
    do {
        before = xccl_load_relaxed(word);
        partial = xccl_partial_add(reduction, xccl_partial_begin(reduction, before), value);
    } while (!xccl_replace_relaxed(word, before, xccl_partial_end(reduction, partial)));
}

/* Combines `value` with what each rank holds, atomically for each element, and rounds. Ranks see
 * concurrent calls in any order, so their floats may end up different.
 *
 * It needs multicast or the topology's `peer_atomics`. Without them it changes nothing, and fails
 * the communicator with XCCL_UNSUPPORTED. */
XCCL_INLINE void xccl_switch_reduce_into(const xccl_switch_channel_handle *channel,
                                         xccl_reduction reduction, uint64_t offset,
                                         xccl_vector value)
{
    if (!xccl_switch_admits(channel, offset))
        return;
    if (xccl_switch_offloads(channel, reduction)) {
        xccl_multicast_reduce_into(reduction.dtype, reduction.op, channel->multicast + offset,
                                   value);
        return;
    }
    if (channel->mesh.context->lacks_peer_atomics) {
        xccl_record_failure(channel->mesh.context, XCCL_UNSUPPORTED, XCCL_IN_SWITCH_ACCESS, -1, 0,
                            offset);
        return;
    }
    for (int32_t rank = 0; rank < channel->mesh.size; rank++) {
        uint64_t *words = (uint64_t *)(void *)(channel->buffers[rank] + offset);
        xccl_reduce_into_word(reduction, &words[0], value.low);
        xccl_reduce_into_word(reduction, &words[1], value.high);
    }
}

/* Up to 8 bytes at any alignment, which only the mappings can do. */
XCCL_HELPER uint64_t xccl_switch_load_word(const xccl_switch_channel_handle *channel,
                                           xccl_reduction reduction, uint64_t offset,
                                           uint32_t bytes)
{
    xccl_partial partial =
        xccl_partial_begin(reduction, xccl_load_word(channel->buffers[0] + offset, bytes));
    XCCL_NO_UNROLL
    for (int32_t rank = 1; rank < channel->mesh.size; rank++)
        partial = xccl_partial_add(reduction, partial,
                                   xccl_load_word(channel->buffers[rank] + offset, bytes));
    return xccl_partial_end(reduction, partial);
}

XCCL_HELPER void xccl_switch_store_word(const xccl_switch_channel_handle *channel, uint64_t offset,
                                        uint64_t word, uint32_t bytes)
{
    XCCL_NO_UNROLL
    for (int32_t rank = 0; rank < channel->mesh.size; rank++)
        xccl_store_word(channel->buffers[rank] + offset, word, bytes);
}

/* An end of a team's transfer: an offset in a channel or, without one, an ordinary address. */
typedef struct xccl_switch_end {
    const xccl_switch_channel_handle *channel;
    uint64_t at;
} xccl_switch_end;

XCCL_HELPER bool xccl_switch_end_aligned(xccl_switch_end end)
{
    return end.channel ? xccl_switch_aligned(end.channel, end.at) : end.at % 16 == 0;
}

XCCL_HELPER void xccl_switch_move_vectors(xccl_switch_end to, xccl_switch_end from,
                                          xccl_reduction reduction, uint64_t bytes, xccl_team team)
{
    uint64_t stride = xccl_team_size(team) * 16;
    for (uint64_t first = xccl_team_index(team) * 16; first < bytes;
         first += XCCL_COPY_DEPTH * stride) {
        xccl_vector held[XCCL_COPY_DEPTH] = {{0, 0}};
        XCCL_UNROLL
        for (uint32_t i = 0; i < XCCL_COPY_DEPTH; i++) {
            uint64_t at = from.at + first + i * stride;
            if (first + i * stride < bytes)
                held[i] = from.channel ? xccl_switch_load_unchecked(from.channel, reduction, at)
                                       : xccl_load_vector((const void *)(uintptr_t)at);
        }
        XCCL_UNROLL
        for (uint32_t i = 0; i < XCCL_COPY_DEPTH; i++) {
            uint64_t at = to.at + first + i * stride;
            if (first + i * stride < bytes && to.channel)
                xccl_switch_store_unchecked(to.channel, at, held[i]);
            else if (first + i * stride < bytes)
                xccl_store_vector((void *)(uintptr_t)at, held[i]);
        }
    }
}

/* What the next three calls share, for a caller who learns only at run time which ends are
 * channels.
 */
XCCL_INLINE bool xccl_switch_move(xccl_switch_end to, xccl_switch_end from,
                                  xccl_reduction reduction, uint64_t bytes, xccl_team team)
{
    if ((to.channel && !xccl_switch_holds(to.channel, to.at, bytes)) ||
        (from.channel && !xccl_switch_holds(from.channel, from.at, bytes)))
        return false;
    bool aligned = xccl_switch_end_aligned(to) && xccl_switch_end_aligned(from);
    uint64_t body = aligned ? bytes / 16 * 16 : 0;
    xccl_switch_move_vectors(to, from, reduction, body, team);
    XCCL_NO_UNROLL
    for (uint64_t at = body + xccl_team_index(team) * 8; at < bytes;
         at += xccl_team_size(team) * 8) {
        uint32_t length = (uint32_t)xccl_min(bytes - at, 8);
        uint64_t word = from.channel
                            ? xccl_switch_load_word(from.channel, reduction, from.at + at, length)
                            : xccl_load_word((const void *)(uintptr_t)(from.at + at), length);
        if (to.channel)
            xccl_switch_store_word(to.channel, to.at + at, word, length);
        else
            xccl_store_word((void *)(uintptr_t)(to.at + at), word, length);
    }
    return true;
}

/* A team makes the next three calls, on whole elements at any alignment. They are fastest where
 * both ends are aligned to 16, and return false if out of range. */

/* Stores at `to` the reduction of all ranks' bytes. */
XCCL_INLINE bool xccl_switch_reduce(const xccl_switch_channel_handle *channel,
                                    xccl_reduction reduction, void *to, uint64_t offset,
                                    uint64_t bytes, xccl_team team)
{
    xccl_switch_end sink = {0, (uintptr_t)to};
    xccl_switch_end source = {channel, offset};
    return xccl_switch_move(sink, source, reduction, bytes, team);
}

/* Copies from anywhere to all ranks. */
XCCL_INLINE bool xccl_switch_broadcast(const xccl_switch_channel_handle *channel, uint64_t offset,
                                       const void *from, uint64_t bytes, xccl_team team)
{
    xccl_switch_end sink = {channel, offset};
    xccl_switch_end source = {0, (uintptr_t)from};
    return xccl_switch_move(sink, source, xccl_reduction_fixed(XCCL_UINT8, XCCL_SUM), bytes, team);
}

/* Both in one pass. The two ranges are the same or do not overlap. */
XCCL_INLINE bool xccl_switch_reduce_broadcast(const xccl_switch_channel_handle *to,
                                              uint64_t to_offset,
                                              const xccl_switch_channel_handle *from,
                                              uint64_t from_offset, xccl_reduction reduction,
                                              uint64_t bytes, xccl_team team)
{
    xccl_switch_end sink = {to, to_offset};
    xccl_switch_end source = {from, from_offset};
    return xccl_switch_move(sink, source, reduction, bytes, team);
}

/* One thread makes a channel, without a barrier, of the `bytes` at `place` and at the `buffers`
 * that xccl_window_share has found. It multicasts only if they lie at one offset of one window. */
XCCL_INLINE void xccl_switch_of_shared(const xccl_mesh_handle *mesh, const xccl_window_table *table,
                                       xccl_window_place place, uint8_t *const *buffers,
                                       uint64_t bytes, xccl_switch_channel_handle *out)
{
    const xccl_switch_channel_handle *window = table->switches[place.slot];
    bool together =
        window->multicast && bytes <= window->bytes && place.offset <= window->bytes - bytes;
    uint32_t phase = (uint32_t)((uintptr_t)buffers[0] % 16);
    for (int32_t rank = 0; rank < mesh->size; rank++) {
        together = together && buffers[rank] == window->buffers[rank] + place.offset;
        phase = (uintptr_t)buffers[rank] % 16 == phase ? phase : 16;
    }
    out->mesh.context = mesh->context;
    out->mesh.rank = mesh->rank;
    out->mesh.size = mesh->size;
    out->buffers = buffers;
    out->multicast = together ? window->multicast + place.offset : (uint8_t *)0;
    out->bytes = bytes;
    out->phase = phase;
    out->keeps_order = window->keeps_order;
}

#endif
