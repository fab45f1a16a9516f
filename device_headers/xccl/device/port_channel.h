/* Port channels in a kernel. One thread makes each call, unless it takes a team; any number of
 * threads and blocks may share a channel. To send what a whole block wrote, put xccl_block_sync
 * before the call.
 *
 * The proxy carries requests out in the order they were posted, and the peer sees a signal or an
 * add only after the data of earlier puts. A source must stay unchanged until a flush, or until the
 * peer has answered a later signal. Zero bytes are legal. Every call returns false if the
 * communicator has failed, and a range past the end of its memory fails it. */
#ifndef XCCL_DEVICE_PORT_CHANNEL_H
#define XCCL_DEVICE_PORT_CHANNEL_H

#include <xccl/device/fifo.h>
#include <xccl/device/memory_channel.h>

/* Starting a copy engine takes longer than the rest of a request, so a put of one aligned word
 * takes its data along. */
XCCL_HELPER void xccl_port_inline(const xccl_port_channel_handle *channel, xccl_request *request)
{
    uint64_t bytes = request->bytes;
    if (!channel->inlines || (bytes != 4 && bytes != 8) || request->remote_offset & (bytes - 1))
        return;
    const uint8_t *from = channel->local + request->local_offset;
    request->kind |= XCCL_REQUEST_INLINE;
    request->local_offset = bytes == 4 ? xccl_load_half_word(from, 4) : xccl_load_word(from, 8);
}

/* Posts a put, `signals` signals and a flush, as far as `kind` has XCCL_REQUEST_PUT, _SIGNAL and
 * _FLUSH, and waits for the flush. */
XCCL_INLINE bool xccl_port_request(const xccl_port_channel_handle *channel, uint32_t kind,
                                   uint64_t remote_offset, uint64_t local_offset, uint64_t bytes,
                                   uint64_t signals)
{
    xccl_context *context = channel->fifo.context;
    int32_t peer = channel->semaphore.peer;
    if (!xccl_check_range(context, peer, remote_offset, bytes, channel->remote_bytes) ||
        !xccl_check_range(context, peer, local_offset, bytes, channel->local_bytes))
        return false;
    xccl_request request = {kind, channel->number, signals, remote_offset, local_offset, bytes};
    if (!(kind & XCCL_REQUEST_PACKETS))
        xccl_port_inline(channel, &request);
    uint64_t number;
    if (!xccl_fifo_post_numbered(&channel->fifo, &request, &number))
        return false;
    /* The proxy answers, so the peer's leaving is no reason to give up. */
    return !(kind & XCCL_REQUEST_FLUSH) ||
           xccl_await_count(context, XCCL_IN_FLUSH, -1, channel->flushed, number, true);
}

/* Starts a copy from this rank's memory to the peer's. */
XCCL_INLINE bool xccl_port_put(const xccl_port_channel_handle *channel, uint64_t remote_offset,
                               uint64_t local_offset, uint64_t bytes)
{
    return xccl_port_request(channel, XCCL_REQUEST_PUT, remote_offset, local_offset, bytes, 0);
}

/* Sends `count` signals, or one. */
XCCL_INLINE bool xccl_port_signal_count(const xccl_port_channel_handle *channel, uint64_t count)
{
    return xccl_port_request(channel, XCCL_REQUEST_SIGNAL, 0, 0, 0, count);
}

XCCL_INLINE bool xccl_port_signal(const xccl_port_channel_handle *channel)
{
    return xccl_port_signal_count(channel, 1);
}

/* Waits until the sources of the channel's earlier puts may be reused. */
XCCL_INLINE bool xccl_port_flush(const xccl_port_channel_handle *channel)
{
    return xccl_port_request(channel, XCCL_REQUEST_FLUSH, 0, 0, 0, 0);
}

/* These two take one request. */
XCCL_INLINE bool xccl_port_put_signal(const xccl_port_channel_handle *channel,
                                      uint64_t remote_offset, uint64_t local_offset, uint64_t bytes)
{
    return xccl_port_request(channel, XCCL_REQUEST_PUT | XCCL_REQUEST_SIGNAL, remote_offset,
                             local_offset, bytes, 1);
}

XCCL_INLINE bool xccl_port_put_signal_flush(const xccl_port_channel_handle *channel,
                                            uint64_t remote_offset, uint64_t local_offset,
                                            uint64_t bytes)
{
    return xccl_port_request(channel, XCCL_REQUEST_PUT | XCCL_REQUEST_SIGNAL | XCCL_REQUEST_FLUSH,
                             remote_offset, local_offset, bytes, 1);
}

/* Adds to an aligned 64-bit word of the peer's. Atomic against other adds over the same transport,
 * not against kernels or CPU code. */
XCCL_INLINE bool xccl_port_add(const xccl_port_channel_handle *channel, uint64_t remote_offset,
                               uint64_t value)
{
    xccl_request request = {XCCL_REQUEST_ADD, channel->number, value, remote_offset, 0, 0};
    return xccl_check_range(channel->fifo.context, channel->semaphore.peer, remote_offset,
                            sizeof value, channel->remote_bytes) &&
           xccl_fifo_post(&channel->fifo, &request);
}

/* As xccl_wait_count, xccl_wait and xccl_poll, on the channel's semaphore. */
XCCL_INLINE bool xccl_port_wait_count(const xccl_port_channel_handle *channel, uint64_t count)
{
    return xccl_wait_count(&channel->semaphore, count);
}

XCCL_INLINE bool xccl_port_wait(const xccl_port_channel_handle *channel)
{
    return xccl_wait(&channel->semaphore);
}

XCCL_INLINE bool xccl_port_poll(const xccl_port_channel_handle *channel)
{
    return xccl_poll(&channel->semaphore);
}

/* A put of packets that lie ready in this rank's memory: every 8-byte word lands whole, so the peer
 * needs no signal. Both ranges are aligned to 8 bytes, and `packet_bytes` counts the flags too. */
XCCL_INLINE bool xccl_port_put_packets(const xccl_port_channel_handle *channel,
                                       uint64_t remote_offset, uint64_t local_offset,
                                       uint64_t packet_bytes)
{
    return xccl_port_request(channel, XCCL_REQUEST_PUT | XCCL_REQUEST_PACKETS, remote_offset,
                             local_offset, packet_bytes, 0);
}

/* The team writes `bytes` from anywhere as packets of `width` 8 or 16, which take twice the room,
 * into the channel's local memory, for xccl_port_put_packets. Kernels must reach that memory. */
XCCL_INLINE bool xccl_port_pack(const xccl_port_channel_handle *channel, uint64_t local_offset,
                                const void *from, uint64_t bytes, uint32_t flag, uint32_t width,
                                xccl_team team)
{
    xccl_memory_channel_handle view = {channel->semaphore, 0, channel->local, 0,
                                       channel->local ? channel->local_bytes : 0};
    return xccl_put_packets(&view, local_offset, from, bytes, flag, width, team);
}

/* The team waits for the peer's packets, which land at `packets`, and stores their `bytes`
 * anywhere. False for a thread whose wait failed. */
XCCL_INLINE bool xccl_port_take_packets(const xccl_port_channel_handle *channel, void *to,
                                        void *packets, uint64_t bytes, uint32_t flag,
                                        uint32_t width, xccl_team team)
{
    xccl_memory_channel_handle view = {channel->semaphore, (uint8_t *)packets, 0, ~(uint64_t)0, 0};
    return xccl_take_packets(&view, to, 0, bytes, flag, width, team);
}

#endif
