/* Copies by a team, between any memory that it reaches, at any alignment. They do not synchronise.
 * Source and destination are the same range or do not overlap. */
#ifndef XCCL_DEVICE_COPY_H
#define XCCL_DEVICE_COPY_H

#include <xccl/device/bytes.h>
#include <xccl/device/team.h>

enum { XCCL_COPY_DEPTH = 4 }; /* loads that a thread has in flight */

/* Constant flags for data that should leave the cache first, so that a scratch can stay in it. */
enum { XCCL_READ_ONCE = 1, XCCL_WRITTEN_ONCE = 2 };

/* xccl_load_vector and xccl_store_vector, with those flags. */
XCCL_INLINE xccl_vector xccl_load_hinted(const void *from, uint32_t hints)
{
    return hints & XCCL_READ_ONCE ? xccl_load_vector_once(from) : xccl_load_vector(from);
}

XCCL_INLINE void xccl_store_hinted(void *to, xccl_vector value, uint32_t hints)
{
    if (hints & XCCL_WRITTEN_ONCE)
        xccl_store_vector_once(to, value);
    else
        xccl_store_vector(to, value);
}

/* A thread's share of a copy that rests in registers, so that other work can go between its loads
 * and its stores. A team holds up to XCCL_COPY_DEPTH vectors a thread, of aligned whole vectors. */
typedef struct xccl_held {
    xccl_vector vectors[XCCL_COPY_DEPTH];
} xccl_held;

XCCL_INLINE xccl_held xccl_hold(const uint8_t *from, uint32_t bytes, uint32_t hints, xccl_team team)
{
    xccl_held held = {{{0, 0}}};
    XCCL_UNROLL
    for (uint32_t i = 0; i < XCCL_COPY_DEPTH; i++) {
        uint32_t at = 16 * (uint32_t)(xccl_team_index(team) + i * xccl_team_size(team));
        if (at < bytes)
            held.vectors[i] = xccl_load_hinted(from + at, hints);
    }
    return held;
}

XCCL_INLINE void xccl_store_held(uint8_t *to, const xccl_held *held, uint32_t bytes, uint32_t hints,
                                 xccl_team team)
{
    XCCL_UNROLL
    for (uint32_t i = 0; i < XCCL_COPY_DEPTH; i++) {
        uint32_t at = 16 * (uint32_t)(xccl_team_index(team) + i * xccl_team_size(team));
        if (at < bytes)
            xccl_store_hinted(to + at, held->vectors[i], hints);
    }
}

/* xccl_copy_hinted where both ends and `bytes` are known to be multiples of 16. */
XCCL_INLINE void xccl_copy_vectors(uint8_t *to, const uint8_t *from, uint64_t bytes, uint32_t hints,
                                   xccl_team team)
{
    uint64_t stride = xccl_team_size(team) * 16;
    XCCL_NO_UNROLL
    for (uint64_t at = xccl_team_index(team) * 16; at < bytes; at += XCCL_COPY_DEPTH * stride) {
        xccl_vector held[XCCL_COPY_DEPTH] = {{0, 0}};
        XCCL_UNROLL
        for (uint32_t i = 0; i < XCCL_COPY_DEPTH; i++)
            if (i == 0 || at + i * stride < bytes)
                held[i] = xccl_load_hinted(from + at + i * stride, hints);
        XCCL_UNROLL
        for (uint32_t i = 0; i < XCCL_COPY_DEPTH; i++)
            if (i == 0 || at + i * stride < bytes)
                xccl_store_hinted(to + at + i * stride, held[i], hints);
    }
}

/* A copy 8 bytes at a time: the least code, for short ranges. */
XCCL_INLINE void xccl_copy_words(uint8_t *to, const uint8_t *from, uint64_t bytes, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint64_t at = xccl_team_index(team) * 8; at < bytes; at += xccl_team_size(team) * 8) {
        uint32_t length = (uint32_t)xccl_min(bytes - at, 8);
        xccl_store_word(to + at, xccl_load_word(from + at, length), length);
    }
}

/* Aligns the stores. The loads are 16 bytes wide too if both ends are off by the same amount. */
XCCL_OUTLINE_HELPER void xccl_copy_ragged(uint8_t *to, const uint8_t *from, uint64_t bytes,
                                          xccl_team team)
{
    uint64_t head = xccl_min((16 - (uintptr_t)to % 16) % 16, bytes);
    uint64_t body = xccl_aligned(from + head, 16) ? (bytes - head) / 16 * 16 : 0;
    xccl_copy_words(to, from, head, team);
    xccl_copy_vectors(to + head, from + head, body, 0, team);
    xccl_copy_words(to + head + body, from + head + body, bytes - head - body, team);
}

/* xccl_copy with XCCL_READ_ONCE, XCCL_WRITTEN_ONCE or both. */
XCCL_INLINE void xccl_copy_hinted(void *to, const void *from, uint64_t bytes, uint32_t hints,
                                  xccl_team team)
{
    if (to == from || bytes == 0)
        return;
    if (!XCCL_ON_GPU && xccl_team_size(team) == 1)
        xccl_copy_alone(to, from, bytes);
    else if (((uintptr_t)to | (uintptr_t)from | bytes) % 16 == 0)
        xccl_copy_vectors((uint8_t *)to, (const uint8_t *)from, bytes, hints, team);
    else
        xccl_copy_ragged((uint8_t *)to, (const uint8_t *)from, bytes, team);
}

/* Each thread of the team copies its part of the `bytes`. */
XCCL_INLINE void xccl_copy(void *to, const void *from, uint64_t bytes, xccl_team team)
{
    xccl_copy_hinted(to, from, bytes, 0, team);
}

typedef struct xccl_move {
    uint8_t *to;
    const uint8_t *from;
    uint64_t bytes;
} xccl_move;

/* Makes `count` copies of at most `longest` bytes each, with this thread's block. Its warps take
 * pieces of all of them in turn, so that short copies overlap and every peer's link is busy. */
XCCL_INLINE void xccl_copy_each(const xccl_move *moves, uint32_t count, uint64_t longest,
                                xccl_team team)
{
    uint32_t warps = team.threads / XCCL_WARP_THREADS;
    if (warps <= 1) {
        XCCL_NO_UNROLL
        for (uint32_t i = 0; i < count; i++)
            xccl_copy(moves[i].to, moves[i].from, moves[i].bytes, xccl_team_block(team));
        return;
    }
    uint32_t warp = team.thread / XCCL_WARP_THREADS;
    if (warp >= warps || count == 0)
        return;

    const uint64_t piece = (uint64_t)XCCL_WARP_THREADS * XCCL_COPY_DEPTH * 16;
    uint32_t which = warp % count;
    for (uint64_t at = warp / count * piece; at < longest;) {
        xccl_move move = moves[which];
        if (at < move.bytes)
            xccl_copy(move.to + at, move.from + at, xccl_min(move.bytes - at, piece),
                      xccl_team_group(team, XCCL_WARP_THREADS));
        which += warps;
        at += which / count * piece;
        which %= count;
    }
}

#endif
