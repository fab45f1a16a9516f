/* Bulk copies between shared memory and any other, a peer's included. On sm_90 and later the SM's
 * copy unit moves the bytes, so one thread keeps a link busy while the others compute. Elsewhere,
 * and for what is not a multiple of 16, the same calls copy with plain accesses.
 *
 *     void *shared = xccl_shared_memory(team);
 *     xccl_bulk bulk = xccl_bulk_open(context, shared, stage_bytes, stages, team);
 *     bool ok = xccl_bulk_put(&bulk, channel, remote_offset, local_offset, bytes, team);
 *     xccl_bulk_close(&bulk);
 *     ... synchronise the team, then signal ...
 *
 * Thread 0 of the team that opens it, its driver, makes the single loads and stores. */
#ifndef XCCL_DEVICE_BULK_H
#define XCCL_DEVICE_BULK_H

#include <xccl/device/memory_channel.h>

typedef struct xccl_bulk {
    xccl_context *context;
    uint64_t *flags;
    uint8_t *buffer;
    uint32_t stage_bytes;
    uint32_t stages;   /* 0 if the shape was refused */
    uint32_t parities; /* a bit for each stage: that of its flag before the next load lands */
    bool drives;
} xccl_bulk;

/* `shared` is aligned to 128, and holds XCCL_BULK_HEADER_BYTES and then the stages: 2 to
 * XCCL_BULK_MAX_STAGES of them, each a multiple of 16 bytes. Another shape fails the communicator.
 */
XCCL_INLINE xccl_bulk xccl_bulk_open(xccl_context *context, void *shared, uint32_t stage_bytes,
                                     uint32_t stages, xccl_team team)
{
    if (stages < 2 || stages > XCCL_BULK_MAX_STAGES || stage_bytes == 0 || stage_bytes % 16 != 0) {
        xccl_record_failure(context, XCCL_INVALID_ARGUMENT, XCCL_IN_BULK_COPY, -1, stages,
                            stage_bytes);
        stages = 0;
    }
    xccl_bulk bulk = {context,
                      (uint64_t *)shared,
                      (uint8_t *)shared + XCCL_BULK_HEADER_BYTES,
                      stage_bytes,
                      stages,
                      0,
                      team.thread == 0};
    for (uint32_t stage = 0; bulk.drives && stage < stages; stage++)
        xccl_async_flag_open(&bulk.flags[stage]);
    return bulk;
}

/* Gives the shared memory back. Every load must have been awaited. */
XCCL_INLINE void xccl_bulk_close(const xccl_bulk *bulk)
{
    if (!bulk->drives)
        return;
    xccl_async_wait_reads(false);
    for (uint32_t stage = 0; stage < bulk->stages; stage++)
        xccl_async_flag_close(&bulk->flags[stage]);
}

/* Where a stage lies in shared memory. */
XCCL_INLINE uint8_t *xccl_bulk_stage(const xccl_bulk *bulk, uint32_t stage)
{
    return bulk->buffer + (uint64_t)stage * bulk->stage_bytes;
}

XCCL_HELPER bool xccl_bulk_fits(const xccl_bulk *bulk, uint32_t stage, uint32_t bytes)
{
    return xccl_check_range(bulk->context, -1, stage, 1, bulk->stages) &&
           xccl_check_range(bulk->context, -1, 0, bytes, bulk->stage_bytes);
}

/* Starts to fill a stage, once the stores before it have read theirs. Other threads that have
 * touched either end must have called xccl_async_fence, and synchronised with the driver. */
XCCL_INLINE bool xccl_bulk_load(xccl_bulk *bulk, uint32_t stage, const void *from, uint32_t bytes)
{
    if (!xccl_bulk_fits(bulk, stage, bytes))
        return false;
    xccl_async_wait_reads(false);
    xccl_async_fence();
    if (bytes > 0 && ((uintptr_t)from | bytes) % 16 == 0) {
        xccl_async_load(xccl_bulk_stage(bulk, stage), from, bytes, &bulk->flags[stage]);
    } else {
        xccl_copy_alone(xccl_bulk_stage(bulk, stage), from, bytes);
        xccl_async_flag_flip(&bulk->flags[stage]);
    }
    return true;
}

/* Waits for the stage's load. False if the wait failed. */
XCCL_INLINE bool xccl_bulk_await(xccl_bulk *bulk, uint32_t stage)
{
    if (!xccl_bulk_fits(bulk, stage, 0))
        return false;
    xccl_spin spin = xccl_spin_begin();
    while (!xccl_async_flag_left(&bulk->flags[stage], bulk->parities >> stage & 1))
        if (!xccl_spin_again(&spin, bulk->context, XCCL_IN_BULK_COPY, -1, 1, 0))
            return false;
    bulk->parities ^= 1u << stage;
    return true;
}

/* Starts to copy a stage out, on the terms of xccl_bulk_load. */
XCCL_INLINE bool xccl_bulk_store(const xccl_bulk *bulk, void *to, uint32_t stage, uint32_t bytes)
{
    if (!xccl_bulk_fits(bulk, stage, bytes))
        return false;
    xccl_async_fence();
    if (bytes > 0 && ((uintptr_t)to | bytes) % 16 == 0)
        xccl_async_store(to, xccl_bulk_stage(bulk, stage), bytes);
    else
        xccl_copy_alone(to, xccl_bulk_stage(bulk, stage), bytes);
    return true;
}

/* Waits until the driver's stores have been written, not only read, so that a signal after it
 * covers them. Like a fence, it depends on no peer's progress. */
XCCL_INLINE void xccl_bulk_flush(void)
{
    xccl_async_wait_writes();
    xccl_async_fence();
}

/* The size of a copy's pieces: a stage, or less if that gives more blocks a part. */
XCCL_HELPER uint32_t xccl_bulk_piece(const xccl_bulk *bulk, uint64_t bytes, xccl_team team)
{
    uint32_t piece = bulk->stage_bytes;
    while (piece % 2048 == 0 && (uint64_t)(piece / 2) * team.blocks >= bytes)
        piece /= 2;
    return piece;
}

/* The driver's part of a copy, whose pieces are dealt to the blocks in turn. All stages but one are
 * being filled while that one drains. */
XCCL_HELPER bool xccl_bulk_stream(xccl_bulk *bulk, uint8_t *to, const uint8_t *from, uint64_t bytes,
                                  xccl_team team)
{
    uint32_t piece = xccl_bulk_piece(bulk, bytes, team);
    uint64_t first = (uint64_t)team.block * piece;
    uint64_t stride = (uint64_t)team.blocks * piece;
    uint64_t ahead = first;
    uint32_t filling = 0;
    uint32_t draining = 0;
    bool ok = true;
    xccl_async_wait_reads(false);
    xccl_async_fence();
    for (uint64_t at = first; ok && at < bytes; at += stride) {
        for (; ahead < bytes && ahead + stride < at + bulk->stages * stride; ahead += stride) {
            xccl_async_wait_reads(true); /* the latest store still has the next stage */
            xccl_async_load(xccl_bulk_stage(bulk, filling), from + ahead,
                            (uint32_t)xccl_min(bytes - ahead, piece), &bulk->flags[filling]);
            filling = filling + 1 == bulk->stages ? 0 : filling + 1;
        }
        ok = xccl_bulk_await(bulk, draining);
        if (ok)
            xccl_async_store(to + at, xccl_bulk_stage(bulk, draining),
                             (uint32_t)xccl_min(bytes - at, piece));
        draining = draining + 1 == bulk->stages ? 0 : draining + 1;
    }
    xccl_bulk_flush();
    return ok;
}

/* As xccl_copy, through the stages, between memory that is not shared. Each block of the team has
 * opened its own `bulk`. A thread's part has been written when it returns, or the result is false.
 */
XCCL_INLINE bool xccl_bulk_copy(xccl_bulk *bulk, void *to, const void *from, uint64_t bytes,
                                xccl_team team)
{
    if (bulk->stages == 0)
        return false;
    uint8_t *sink = (uint8_t *)to;
    const uint8_t *source = (const uint8_t *)from;
    /* A CPU goes through the stages too, so that it tests them. */
    bool staged = (XCCL_HAS_BULK || !XCCL_ON_GPU) && ((uintptr_t)to - (uintptr_t)from) % 16 == 0;
    uint64_t head = staged ? xccl_min((16 - (uintptr_t)to % 16) % 16, bytes) : 0;
    uint64_t body = staged ? (bytes - head) / 16 * 16 : 0;
    xccl_copy_words(sink, source, head, team);
    xccl_copy(sink + head + body, source + head + body, bytes - head - body, team);
    return !bulk->drives || xccl_bulk_stream(bulk, sink + head, source + head, body, team);
}

/* As xccl_put. */
XCCL_INLINE bool xccl_bulk_put(xccl_bulk *bulk, const xccl_memory_channel_handle *channel,
                               uint64_t remote_offset, uint64_t local_offset, uint64_t bytes,
                               xccl_team team)
{
    return xccl_check_remote(channel, remote_offset, bytes) &&
           xccl_check_local(channel, local_offset, bytes) &&
           xccl_bulk_copy(bulk, channel->remote + remote_offset, channel->local + local_offset,
                          bytes, team);
}

/* As xccl_get. */
XCCL_INLINE bool xccl_bulk_get(xccl_bulk *bulk, const xccl_memory_channel_handle *channel,
                               uint64_t local_offset, uint64_t remote_offset, uint64_t bytes,
                               xccl_team team)
{
    return xccl_check_remote(channel, remote_offset, bytes) &&
           xccl_check_local(channel, local_offset, bytes) &&
           xccl_bulk_copy(bulk, channel->local + local_offset, channel->remote + remote_offset,
                          bytes, team);
}

#endif
