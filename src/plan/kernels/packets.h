/* xccl_combine for a transfer whose first sources or last sinks are packets. */
#ifndef XCCL_PLAN_KERNELS_PACKETS_H
#define XCCL_PLAN_KERNELS_PACKETS_H

#include "program.h"

#include <xccl/device/combine.h>
#include <xccl/device/packet.h>

typedef struct packet_transfer {
    xccl_context *context;
    xccl_ends ends;
    int32_t packet_sources;
    int32_t plain_sinks;
    uint64_t bytes;
    uint32_t flag;
} packet_transfer;

enum { MOST_IN_FLIGHT = 4 }; /* packets that a thread polls at once */

/* The words that a thread has in hand: up to `depth` of each end, `stride` bytes apart. */
typedef struct packet_lane {
    uint32_t at;
    uint32_t stride;
    uint32_t bytes;
    int32_t depth; /* a constant */
} packet_lane;

XCCL_INLINE uint32_t word_at(packet_lane lane, int32_t i)
{
    return lane.at + (uint32_t)i * lane.stride;
}

XCCL_INLINE bool has_word(packet_lane lane, int32_t i)
{
    return i == 0 || word_at(lane, i) < lane.bytes;
}

XCCL_INLINE void load_plain(const uint8_t *from, packet_lane lane, uint64_t *words)
{
    XCCL_UNROLL
    for (int32_t i = 0; i < lane.depth; i++)
        if (has_word(lane, i))
            words[i] = *(const uint64_t *)(const void *)(from + word_at(lane, i));
}

/* The proxy forwards packets with plain loads. In C those must follow every earlier write of the
 * slot, so on the host packets are always released and acquired. */
XCCL_INLINE xccl_vector load_packet(const uint8_t *from, uint32_t at)
{
    const xccl_vector *slot = (const xccl_vector *)(const void *)(from + 2 * at);
    return XCCL_ON_GPU ? xccl_load_pair(slot) : xccl_load_pair_acquire(slot);
}

/* Loads the lane's packets from up to `width` sources, from `first` on. Returns the bits in which a
 * flag differs from the call's, so 0 if all have arrived. */
XCCL_INLINE uint32_t load_packets(const packet_transfer *transfer, int32_t first, int32_t width,
                                  packet_lane lane, uint64_t *words)
{
    xccl_vector held[MOST_IN_FLIGHT];
    XCCL_UNROLL
    for (int32_t i = 0; i < width * lane.depth; i++) {
        int32_t source = i / lane.depth;
        held[i] = xccl_packet16(0, transfer->flag);
        if ((source == 0 || first + source < transfer->packet_sources) &&
            has_word(lane, i % lane.depth))
            held[i] =
                load_packet(transfer->ends.from[first + source], word_at(lane, i % lane.depth));
    }
    uint32_t stale = 0;
    XCCL_UNROLL
    for (int32_t i = 0; i < width * lane.depth; i++) {
        words[i] = xccl_packet16_data(held[i]);
        stale |= xccl_packet8_flag(held[i].low) ^ transfer->flag;
        stale |= xccl_packet8_flag(held[i].high) ^ transfer->flag;
    }
    return stale;
}

/* Reduces packets, `width` sources at a time, and then the plain source. Only a depth of 1 takes
 * more sources of packets than `width`. Returns as load_packets does. */
XCCL_INLINE uint32_t reduce_words(xccl_reduction reduction, const packet_transfer *transfer,
                                  int32_t width, packet_lane lane, uint64_t *results)
{
    load_plain(transfer->ends.from[transfer->packet_sources], lane, results);
    xccl_partial partial = {{{0}}, 0};
    int32_t first = 0;
    do {
        uint64_t words[MOST_IN_FLIGHT];
        uint32_t stale = load_packets(transfer, first, width, lane, words);
        if (stale)
            return stale;
        XCCL_UNROLL
        for (int32_t i = 0; i < lane.depth; i++) {
            XCCL_UNROLL
            for (int32_t source = 0; source < width; source++)
                if (source == 0 || first + source < transfer->packet_sources)
                    partial = xccl_partial_take(reduction, partial, first + source,
                                                words[source * lane.depth + i]);
            if (lane.depth > 1 || first + width >= transfer->packet_sources)
                results[i] =
                    xccl_partial_end(reduction, xccl_partial_add(reduction, partial, results[i]));
        }
        first += width;
    } while (lane.depth == 1 && first < transfer->packet_sources);
    return 0;
}

XCCL_INLINE void store_to_sinks(const packet_transfer *transfer, packet_lane lane,
                                const uint64_t *words)
{
    int32_t sink = 0;
    XCCL_NO_UNROLL
    for (; sink < transfer->plain_sinks; sink++) {
        uint8_t *to = transfer->ends.to[sink];
        XCCL_UNROLL
        for (int32_t i = 0; i < lane.depth; i++)
            if (has_word(lane, i))
                *(uint64_t *)(void *)(to + word_at(lane, i)) = words[i];
    }
    XCCL_NO_UNROLL
    for (; sink < transfer->ends.sinks; sink++) {
        uint8_t *to = transfer->ends.to[sink];
        XCCL_UNROLL
        for (int32_t i = 0; i < lane.depth; i++)
            if (has_word(lane, i))
                xccl_store_pair((xccl_vector *)(void *)(to + 2 * word_at(lane, i)),
                                xccl_packet16(words[i], transfer->flag));
    }
}

/* `width` is 0 for a copy. A thread whose packets are late begins its words again, so that it holds
 * none in registers while it spins. */
XCCL_INLINE bool move_words(xccl_reduction reduction, const packet_transfer *transfer,
                            int32_t width, int32_t depth, xccl_team team)
{
    packet_lane lane = {8 * team.thread, 8 * team.threads, (uint32_t)transfer->bytes, depth};
    xccl_spin spin = xccl_spin_begin();
    XCCL_NO_UNROLL
    while (lane.at < lane.bytes) {
        uint64_t words[MOST_IN_FLIGHT] = {0};
        uint32_t stale = 0;
        if (width > 0)
            stale = reduce_words(reduction, transfer, width, lane, words);
        else if (transfer->packet_sources)
            stale = load_packets(transfer, 0, 1, lane, words);
        else
            load_plain(transfer->ends.from[0], lane, words);
        if (stale == 0) {
            store_to_sinks(transfer, lane, words);
            lane.at = word_at(lane, depth);
            spin = xccl_spin_begin();
        } else if (!xccl_spin_again(&spin, transfer->context, XCCL_IN_PACKET_WAIT, -1,
                                    transfer->flag, stale ^ transfer->flag)) {
            return false;
        }
    }
    return true;
}

/* For aligned transfers below XCCL_PLAN_LONG_BYTES. False for a thread whose wait failed. */
XCCL_INLINE bool combine_packet_words(xccl_reduction reduction, const packet_transfer *transfer,
                                      xccl_team team)
{
    if (transfer->ends.sources == 1)
        return move_words(reduction, transfer, 0, MOST_IN_FLIGHT, team);
    if (!reduction.fixed) /* its calls take most of the registers */
        return move_words(reduction, transfer, 1, 1, team);
    if (transfer->packet_sources == 1)
        return move_words(reduction, transfer, 1, MOST_IN_FLIGHT, team);
    return move_words(reduction, transfer, MOST_IN_FLIGHT, 1, team);
}

/* One thread takes 4 or 8 bytes of data, at any alignment that plain data may have. */
XCCL_INLINE bool combine_ragged_word(xccl_reduction reduction, const packet_transfer *transfer,
                                     uint64_t at, bool fenced)
{
    uint32_t length = (uint32_t)xccl_min(transfer->bytes - at, 8);
    xccl_partial partial = {{{0}}, 0};
    for (int32_t source = 0; source < transfer->ends.sources; source++) {
        const uint8_t *from = transfer->ends.from[source];
        bool packets = source < transfer->packet_sources;
        uint64_t word = packets ? 0 : xccl_load_word(from + at, length);
        for (uint32_t done = 0; packets && done < length; done += 4) {
            const uint64_t *slot = (const uint64_t *)(const void *)(from + 2 * (at + done));
            uint32_t half = 0;
            if (!xccl_packet8_wait(transfer->context, -1, slot, transfer->flag, &half))
                return false;
            if (fenced || !XCCL_ON_GPU) /* pairs with the writer's release below, or its fence */
                xccl_load_acquire(slot);
            word |= (uint64_t)half << 8 * done;
        }
        partial = xccl_partial_take(reduction, partial, source, word);
    }
    uint64_t word = xccl_partial_end(reduction, partial);
    for (int32_t sink = 0; sink < transfer->ends.sinks; sink++) {
        uint8_t *to = transfer->ends.to[sink];
        if (sink < transfer->plain_sinks)
            xccl_store_word(to + at, word, length);
        for (uint32_t done = 0; sink >= transfer->plain_sinks && done < length; done += 4) {
            uint64_t *slot = (uint64_t *)(void *)(to + 2 * (at + done));
            uint64_t packet = xccl_packet8((uint32_t)(word >> 8 * done), transfer->flag);
            if (fenced || !XCCL_ON_GPU)
                xccl_store_release(slot, packet);
            else
                xccl_store_relaxed(slot, packet);
        }
    }
    return true;
}

/* For any transfer. With `fenced`, packets order plain data as signals do. */
XCCL_INLINE bool combine_packets(xccl_reduction reduction, const packet_transfer *transfer,
                                 bool aligned, bool fenced, xccl_team team)
{
    bool only_sends = transfer->packet_sources == 0 && transfer->plain_sinks == 0;
    if (fenced && only_sends)
        xccl_fence(); /* releases the block's earlier steps to the packets' reader */
    if (aligned && transfer->bytes < XCCL_PLAN_LONG_BYTES && (only_sends || !fenced))
        return combine_packet_words(reduction, transfer, team);

    if (transfer->ends.sources == 1)
        reduction = xccl_reduction_any(XCCL_UINT64, XCCL_SUM, 1); /* which changes no bit */
    XCCL_NO_UNROLL
    for (uint64_t at = 8 * (uint64_t)team.thread; at < transfer->bytes;
         at += 8 * (uint64_t)team.threads)
        if (!combine_ragged_word(reduction, transfer, at, fenced))
            return false;
    return true;
}

#endif
