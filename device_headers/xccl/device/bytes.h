/* One thread's loads and stores at any alignment. They touch no byte outside their range, and are
 * as wide as the address allows. The first byte is the lowest; missing bytes load as 0. */
#ifndef XCCL_DEVICE_BYTES_H
#define XCCL_DEVICE_BYTES_H

#include <xccl/device/target.h>

/* Whether the address is a multiple of `alignment`. */
XCCL_INLINE bool xccl_aligned(const void *pointer, uint32_t alignment)
{
    return (uintptr_t)pointer % alignment == 0;
}

XCCL_OUTLINE_HELPER uint64_t xccl_load_ragged(const uint8_t *from, uint32_t bytes)
{
    if (bytes == 8 && xccl_aligned(from, 4)) {
        const xccl_any32 *halves = (const xccl_any32 *)(const void *)from;
        return halves[0] | (uint64_t)halves[1] << 32;
    }
    uint64_t word = 0;
    XCCL_UNROLL
    for (uint32_t i = 0; i < 8; i++)
        word |= i < bytes ? (uint64_t)from[i] << 8 * i : 0;
    return word;
}

XCCL_OUTLINE_HELPER void xccl_store_ragged(uint8_t *to, uint64_t word, uint32_t bytes)
{
    if (bytes == 8 && xccl_aligned(to, 4)) {
        xccl_any32 *halves = (xccl_any32 *)(void *)to;
        halves[0] = (uint32_t)word;
        halves[1] = (uint32_t)(word >> 32);
        return;
    }
    for (uint32_t i = 0; i < bytes; i++)
        to[i] = (uint8_t)(word >> 8 * i);
}

/* Loads up to 8 bytes. */
XCCL_INLINE uint64_t xccl_load_word(const void *from, uint32_t bytes)
{
    if (bytes == 8 && xccl_aligned(from, 8))
        return *(const xccl_any64 *)from;
    return xccl_load_ragged((const uint8_t *)from, bytes);
}

/* Stores up to 8 bytes. */
XCCL_INLINE void xccl_store_word(void *to, uint64_t word, uint32_t bytes)
{
    if (bytes == 8 && xccl_aligned(to, 8))
        *(xccl_any64 *)to = word;
    else
        xccl_store_ragged((uint8_t *)to, word, bytes);
}

/* The same for up to 4 bytes. */
XCCL_INLINE uint32_t xccl_load_half_word(const void *from, uint32_t bytes)
{
    if (bytes == 4 && xccl_aligned(from, 4))
        return *(const xccl_any32 *)from;
    return (uint32_t)xccl_load_ragged((const uint8_t *)from, bytes);
}

XCCL_INLINE void xccl_store_half_word(void *to, uint32_t half, uint32_t bytes)
{
    if (bytes == 4 && xccl_aligned(to, 4))
        *(xccl_any32 *)to = half;
    else
        xccl_store_ragged((uint8_t *)to, half, bytes);
}

#endif
