/* Posting to a proxy. The FIFO is a ring in pinned host memory, with any number of producers and
 * one consumer. A producer claims a position in device memory, since a GPU has no atomics on the
 * host's, waits until that slot is free, writes the request, and commits it. */
#ifndef XCCL_DEVICE_FIFO_H
#define XCCL_DEVICE_FIFO_H

#include <xccl/device/spin.h>

/* The slow way to learn that the proxy has taken `needed` requests: across the bus. */
XCCL_OUTLINE_HELPER bool xccl_fifo_await_room(xccl_context *context, const uint64_t *taken,
                                              uint64_t *taken_seen, uint64_t needed)
{
    if (!xccl_await_count(context, XCCL_IN_FIFO_WAIT, -1, taken, needed, true))
        return false;
    /* Hands the proxy's release on to later producers. A late store of an older count is still
     * true. */
    xccl_store_release(taken_seen, xccl_load_acquire(taken));
    return true;
}

/* One thread posts a request. What it did before is visible to the proxy. `number` is one more than
 * the request's position. False, with nothing posted, if the communicator has failed. */
XCCL_INLINE bool xccl_fifo_post_numbered(const xccl_fifo_handle *fifo, const xccl_request *request,
                                         uint64_t *number)
{
    if (xccl_failed(fifo->context))
        return xccl_give_up(fifo->context);
    uint64_t position = xccl_local_fetch_add(fifo->claimed, 1);
    uint64_t needed = position + 1 - fifo->size;
    if (!xccl_reached(xccl_local_load_acquire(fifo->taken_seen), needed) &&
        !xccl_fifo_await_room(fifo->context, fifo->taken, fifo->taken_seen, needed))
        return false;

    xccl_fifo_slot *slot = &fifo->slots[position & (fifo->size - 1)];
    xccl_vector *body = (xccl_vector *)(void *)slot->body;
    xccl_vector head = {(uint64_t)request->channel << 32 | request->kind, request->value};
    xccl_vector offsets = {request->remote_offset, request->local_offset};
    xccl_store_pair(&body[0], head);
    xccl_store_pair(&body[1], offsets);
    xccl_store_relaxed(&slot->body[4], request->bytes);
    xccl_jitter(fifo->context);
    /* Pairs with the proxy's acquiring load. */
    xccl_store_release(&slot->commit, position + 1);
    *number = position + 1;
    return true;
}

/* The same for a caller who needs no number. */
XCCL_INLINE bool xccl_fifo_post(const xccl_fifo_handle *fifo, const xccl_request *request)
{
    uint64_t number;
    return xccl_fifo_post_numbered(fifo, request, &number);
}

#endif
