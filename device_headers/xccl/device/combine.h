/* A team reduces several buffers into several others, or spreads one. Nothing here synchronises.
 *
 * The lists of pointers are best kept in shared memory. Buffers may have any alignment, and are
 * read and written 16 bytes at a time if all allow it. A sink may be one of the sources. */
#ifndef XCCL_DEVICE_COMBINE_H
#define XCCL_DEVICE_COMBINE_H

#include <xccl/device/copy.h>
#include <xccl/device/reduction.h>

typedef struct xccl_ends {
    uint8_t *const *to;
    const uint8_t *const *from;
    int32_t sinks; /* at least 1, as are the sources */
    int32_t sources;
} xccl_ends;

/* Whether all buffers begin at a multiple of 16. */
XCCL_INLINE bool xccl_ends_aligned(xccl_ends ends)
{
    uintptr_t all = 0;
    for (int32_t i = 0; i < ends.sinks; i++)
        all |= (uintptr_t)ends.to[i];
    for (int32_t i = 0; i < ends.sources; i++)
        all |= (uintptr_t)ends.from[i];
    return all % 16 == 0;
}

/* Not API: a hint for xccl_combine_vectors, that the only sink is a multicast address. */
enum { XCCL_TO_MULTICAST = 4 };

XCCL_HELPER void xccl_ends_store(xccl_ends ends, uint64_t at, xccl_vector value, uint32_t hints)
{
    if (hints & XCCL_TO_MULTICAST) {
        xccl_multicast_store(ends.to[0] + at, value);
        return;
    }
    xccl_store_hinted(ends.to[0] + at, value, hints);
    XCCL_NO_UNROLL
    for (int32_t sink = 1; sink < ends.sinks; sink++)
        xccl_store_vector(ends.to[sink] + at, value);
}

/* xccl_combine_hinted for a kernel that is short of registers, where all buffers and `bytes` are
 * multiples of 16. Each thread keeps `depth` vectors of each of `width` sources in flight. Both are
 * constants, with a product of at most XCCL_BATCH; only a depth of 1 takes more sources than
 * `width`. */
XCCL_INLINE void xccl_combine_vectors(xccl_reduction reduction, xccl_ends ends, uint64_t bytes,
                                      int32_t width, int32_t depth, uint32_t hints, xccl_team team)
{
    uint64_t stride = xccl_team_size(team) * 16;
    XCCL_NO_UNROLL
    for (uint64_t at = xccl_team_index(team) * 16; at < bytes; at += (uint64_t)depth * stride) {
        xccl_partial low = {{{0}}, 0};
        xccl_partial high = low;
        int32_t first = 0;
        do {
            xccl_vector held[XCCL_BATCH] = {{0, 0}};
            XCCL_UNROLL
            for (int32_t i = 0; i < width * depth; i++) {
                uint64_t mine = at + (uint64_t)(i / width) * stride;
                if (first + i % width < ends.sources && mine < bytes)
                    held[i] = xccl_load_hinted(ends.from[first + i % width] + mine, hints);
            }
            XCCL_UNROLL
            for (int32_t i = 0; i < width * depth; i++) {
                int32_t source = first + i % width;
                uint64_t mine = at + (uint64_t)(i / width) * stride;
                if (source < ends.sources) {
                    low = xccl_partial_take(reduction, low, source, held[i].low);
                    high = xccl_partial_take(reduction, high, source, held[i].high);
                }
                if (i % width == width - 1 && source + 1 >= ends.sources && mine < bytes) {
                    xccl_vector result = {xccl_partial_end(reduction, low),
                                          xccl_partial_end(reduction, high)};
                    xccl_ends_store(ends, mine, result, hints);
                }
            }
            first += width;
        } while (depth == 1 && first < ends.sources);
    }
}

/* xccl_combine of the bytes from `begin` on, a word at a time and at any alignment. */
XCCL_INLINE void xccl_combine_words(xccl_reduction reduction, xccl_ends ends, uint64_t begin,
                                    uint64_t bytes, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint64_t at = begin + xccl_team_index(team) * 8; at < bytes;
         at += xccl_team_size(team) * 8) {
        uint32_t length = (uint32_t)xccl_min(bytes - at, 8);
        xccl_partial partial = {{{0}}, 0};
        XCCL_NO_UNROLL
        for (int32_t source = 0; source < ends.sources; source++)
            partial = xccl_partial_take(reduction, partial, source,
                                        xccl_load_word(ends.from[source] + at, length));
        uint64_t result = xccl_partial_end(reduction, partial);
        XCCL_NO_UNROLL
        for (int32_t sink = 0; sink < ends.sinks; sink++)
            xccl_store_word(ends.to[sink] + at, result, length);
    }
}

enum { XCCL_RUN_FLOATS = 32, XCCL_PAGE_FLOATS = 1024 }; /* not API */

/* The sum of aligned fp32 buffers by one CPU thread, in runs that a C compiler makes into SIMD
 * code. Sinks are written a page at a time, which spares a CPU reading their old contents. Returns
 * how many bytes it took. */
XCCL_HELPER uint64_t xccl_sum_floats_alone(xccl_ends ends, uint64_t bytes)
{
    float page[XCCL_PAGE_FLOATS];
    float run[XCCL_RUN_FLOATS];
    bytes -= bytes % sizeof run;
    for (uint64_t at = 0; at < bytes; at += sizeof page) {
        uint64_t length = xccl_min(bytes - at, sizeof page);
        for (uint64_t done = 0; done < length; done += sizeof run) {
            xccl_copy_alone(run, ends.from[0] + at + done, sizeof run);
            for (int32_t source = 1; source < ends.sources; source++) {
                const float *next = (const float *)(const void *)(ends.from[source] + at + done);
                XCCL_UNROLL
                for (uint32_t i = 0; i < XCCL_RUN_FLOATS; i++)
                    run[i] += next[i];
            }
            xccl_copy_alone(page + done / sizeof *page, run, sizeof run);
        }
        for (int32_t sink = 0; sink < ends.sinks; sink++)
            xccl_copy_alone(ends.to[sink] + at, page, length);
    }
    return bytes;
}

/* xccl_combine for a caller who knows xccl_ends_aligned. `hints` are those of xccl_copy_hinted, for
 * all sources and the first sink. */
XCCL_INLINE void xccl_combine_hinted(xccl_reduction reduction, xccl_ends ends, uint64_t bytes,
                                     bool aligned, uint32_t hints, xccl_team team)
{
    uint64_t vector_bytes = aligned ? bytes / 16 * 16 : 0;
    if (!XCCL_ON_GPU && xccl_team_size(team) == 1 && reduction.fixed &&
        reduction.dtype == XCCL_FLOAT32 && reduction.op == XCCL_SUM)
        vector_bytes = xccl_sum_floats_alone(ends, vector_bytes);
    else if (reduction.fixed && ends.sources <= 2)
        xccl_combine_vectors(reduction, ends, vector_bytes, 2, 2, hints, team);
    else if (!reduction.fixed || ends.sources <= 4)
        xccl_combine_vectors(reduction, ends, vector_bytes, 4, 1, hints, team);
    else
        xccl_combine_vectors(reduction, ends, vector_bytes, XCCL_BATCH, 1, hints, team);
    xccl_combine_words(reduction, ends, vector_bytes, bytes, team);
}

/* Stores to every sink the reduction of all sources, in their order. */
XCCL_INLINE void xccl_combine(xccl_reduction reduction, xccl_ends ends, uint64_t bytes,
                              xccl_team team)
{
    xccl_combine_hinted(reduction, ends, bytes, xccl_ends_aligned(ends), 0, team);
}

/* xccl_spread, on the terms of xccl_combine_hinted. */
XCCL_INLINE void xccl_spread_hinted(xccl_ends ends, uint64_t bytes, bool aligned, uint32_t hints,
                                    xccl_team team)
{
    if (!XCCL_ON_GPU && xccl_team_size(team) == 1) {
        for (int32_t sink = 0; sink < ends.sinks; sink++)
            xccl_copy(ends.to[sink], ends.from[0], bytes, team);
        return;
    }
    /* The reduction of one 64-bit integer is that integer. */
    xccl_reduction identity = xccl_reduction_fixed(XCCL_UINT64, XCCL_SUM);
    uint64_t vector_bytes = aligned ? bytes / 16 * 16 : 0;
    ends.sources = 1;
    xccl_combine_vectors(identity, ends, vector_bytes, 1, XCCL_COPY_DEPTH, hints, team);
    xccl_combine_words(identity, ends, vector_bytes, bytes, team);
}

/* Copies the first source to every sink, bit for bit, and reads it once. */
XCCL_INLINE void xccl_spread(xccl_ends ends, uint64_t bytes, xccl_team team)
{
    ends.sources = 1;
    xccl_spread_hinted(ends, bytes, xccl_ends_aligned(ends), 0, team);
}

/* Copies with each element scaled, as xccl_scale does. */
XCCL_INLINE void xccl_copy_scaled(void *to, const void *from, uint64_t bytes, xccl_dtype dtype,
                                  uint64_t scalar, xccl_team team)
{
    for (uint64_t at = xccl_team_index(team) * 8; at < bytes; at += xccl_team_size(team) * 8) {
        uint32_t length = (uint32_t)xccl_min(bytes - at, 8);
        uint64_t word = xccl_load_word((const uint8_t *)from + at, length);
        xccl_store_word((uint8_t *)to + at, xccl_scale(dtype, word, scalar), length);
    }
}

#endif
