/* Memory channels in a kernel: its own threads load and store the peer's memory. Signal and wait on
 * `&channel->semaphore`.
 *
 * Offsets and sizes are in bytes, at any alignment. An access that would leave the registered
 * memory moves nothing and fails the communicator with XCCL_OUT_OF_RANGE. Nothing here synchronises
 * the team. */
#ifndef XCCL_DEVICE_MEMORY_CHANNEL_H
#define XCCL_DEVICE_MEMORY_CHANNEL_H

#include <xccl/device/copy.h>
#include <xccl/device/packet.h>
#include <xccl/device/semaphore.h>

/* xccl_check_range on the peer's memory, and on this rank's. */
XCCL_INLINE bool xccl_check_remote(const xccl_memory_channel_handle *channel, uint64_t offset,
                                   uint64_t bytes)
{
    return xccl_check_range(channel->semaphore.context, channel->semaphore.peer, offset, bytes,
                            channel->remote_bytes);
}

XCCL_INLINE bool xccl_check_local(const xccl_memory_channel_handle *channel, uint64_t offset,
                                  uint64_t bytes)
{
    return xccl_check_range(channel->semaphore.context, channel->semaphore.peer, offset, bytes,
                            channel->local_bytes);
}

/* Copies to the peer. False if out of range. */
XCCL_INLINE bool xccl_put(const xccl_memory_channel_handle *channel, uint64_t remote_offset,
                          uint64_t local_offset, uint64_t bytes, xccl_team team)
{
    if (!xccl_check_remote(channel, remote_offset, bytes) ||
        !xccl_check_local(channel, local_offset, bytes))
        return false;
    xccl_copy(channel->remote + remote_offset, channel->local + local_offset, bytes, team);
    return true;
}

/* Copies from the peer. False if out of range. */
XCCL_INLINE bool xccl_get(const xccl_memory_channel_handle *channel, uint64_t local_offset,
                          uint64_t remote_offset, uint64_t bytes, xccl_team team)
{
    if (!xccl_check_remote(channel, remote_offset, bytes) ||
        !xccl_check_local(channel, local_offset, bytes))
        return false;
    xccl_copy(channel->local + local_offset, channel->remote + remote_offset, bytes, team);
    return true;
}

/* One thread loads up to 8 bytes of the peer's; 0 if out of range. */
XCCL_INLINE uint64_t xccl_get_word(const xccl_memory_channel_handle *channel, uint64_t offset,
                                   uint32_t bytes)
{
    if (!xccl_check_remote(channel, offset, bytes))
        return 0;
    const void *from = channel->remote + offset;
    return bytes <= 4 ? xccl_load_half_word(from, bytes) : xccl_load_word(from, bytes);
}

/* One thread stores up to 8 bytes at the peer. */
XCCL_INLINE void xccl_put_word(const xccl_memory_channel_handle *channel, uint64_t offset,
                               uint64_t word, uint32_t bytes)
{
    if (!xccl_check_remote(channel, offset, bytes))
        return;
    void *to = channel->remote + offset;
    if (bytes <= 4)
        xccl_store_half_word(to, (uint32_t)word, bytes);
    else
        xccl_store_word(to, word, bytes);
}

/* xccl_get_float(channel, offset), xccl_put_float(channel, offset, value) and so on. */
#define XCCL_TYPED_ACCESS(name, type, bits_type, from_bits, to_bits)                             \
    XCCL_INLINE type xccl_get_##name(const xccl_memory_channel_handle *channel, uint64_t offset) \
    {                                                                                            \
        return from_bits((bits_type)xccl_get_word(channel, offset, sizeof(type)));               \
    }                                                                                            \
    XCCL_INLINE void xccl_put_##name(const xccl_memory_channel_handle *channel, uint64_t offset, \
                                     type value)                                                 \
    {                                                                                            \
        xccl_put_word(channel, offset, to_bits(value), sizeof(type));                            \
    }
XCCL_TYPED_ACCESS(int32, int32_t, uint32_t, (int32_t), (uint32_t))
XCCL_TYPED_ACCESS(uint32, uint32_t, uint32_t, (uint32_t), (uint32_t))
XCCL_TYPED_ACCESS(int64, int64_t, uint64_t, (int64_t), (uint64_t))
XCCL_TYPED_ACCESS(uint64, uint64_t, uint64_t, (uint64_t), (uint64_t))
XCCL_TYPED_ACCESS(float, float, uint32_t, xccl_float_from_bits, xccl_float_to_bits)
XCCL_TYPED_ACCESS(double, double, uint64_t, xccl_double_from_bits, xccl_double_to_bits)
#undef XCCL_TYPED_ACCESS

/* As xccl_get_word and xccl_put_word, for 16 bytes. */
XCCL_INLINE xccl_vector xccl_get_vector(const xccl_memory_channel_handle *channel, uint64_t offset)
{
    xccl_vector value = {0, 0};
    if (!xccl_check_remote(channel, offset, 16))
        return value;
    const uint8_t *from = channel->remote + offset;
    if (xccl_aligned(from, 16))
        return xccl_load_vector(from);
    value.low = xccl_load_word(from, 8);
    value.high = xccl_load_word(from + 8, 8);
    return value;
}

XCCL_INLINE void xccl_put_vector(const xccl_memory_channel_handle *channel, uint64_t offset,
                                 xccl_vector value)
{
    if (!xccl_check_remote(channel, offset, 16))
        return;
    uint8_t *to = channel->remote + offset;
    if (xccl_aligned(to, 16)) {
        xccl_store_vector(to, value);
        return;
    }
    xccl_store_word(to, value.low, 8);
    xccl_store_word(to + 8, value.high, 8);
}

XCCL_HELPER bool xccl_check_packets(const xccl_memory_channel_handle *channel,
                                    const uint8_t *memory, uint64_t limit, uint64_t offset,
                                    uint64_t bytes, uint32_t width)
{
    xccl_context *context = channel->semaphore.context;
    int32_t peer = channel->semaphore.peer;
    if ((width != 8 && width != 16) || ((uintptr_t)memory + offset) % width != 0) {
        xccl_record_failure(context, XCCL_INVALID_ARGUMENT, XCCL_IN_PACKET_WAIT, peer, width,
                            offset);
        return false;
    }
    return xccl_check_range(context, peer, offset, bytes, limit) &&
           xccl_check_range(context, peer, offset, (2 * bytes + width - 1) / width * width, limit);
}

/* Sends `bytes` from anywhere as packets, which take twice the room at the peer. They are `width`
 * bytes wide, 8 or 16, and lie at a multiple of it. False, with nothing sent, if the communicator
 * has failed. */
XCCL_INLINE bool xccl_put_packets(const xccl_memory_channel_handle *channel, uint64_t remote_offset,
                                  const void *from, uint64_t bytes, uint32_t flag, uint32_t width,
                                  xccl_team team)
{
    if (!xccl_check_packets(channel, channel->remote, channel->remote_bytes, remote_offset, bytes,
                            width))
        return false;
    if (xccl_failed(channel->semaphore.context))
        return xccl_give_up(channel->semaphore.context);
    uint32_t payload = width / 2;
    for (uint64_t at = xccl_team_index(team) * payload; at < bytes;
         at += xccl_team_size(team) * payload) {
        const uint8_t *source = (const uint8_t *)from + at;
        uint32_t length = (uint32_t)xccl_min(bytes - at, payload);
        void *slot = channel->remote + remote_offset + 2 * at;
        xccl_jitter_packet(channel->semaphore.context);
        if (width == 16)
            xccl_store_pair((xccl_vector *)slot,
                            xccl_packet16(xccl_load_word(source, length), flag));
        else
            xccl_store_relaxed((uint64_t *)slot,
                               xccl_packet8(xccl_load_half_word(source, length), flag));
    }
    return true;
}

/* Waits for the peer's packets in this rank's memory, and stores their `bytes` anywhere. False for
 * a thread whose wait failed. */
XCCL_INLINE bool xccl_take_packets(const xccl_memory_channel_handle *channel, void *to,
                                   uint64_t local_offset, uint64_t bytes, uint32_t flag,
                                   uint32_t width, xccl_team team)
{
    if (!xccl_check_packets(channel, channel->local, channel->local_bytes, local_offset, bytes,
                            width))
        return false;
    xccl_context *context = channel->semaphore.context;
    int32_t peer = channel->semaphore.peer;
    uint32_t payload = width / 2;
    for (uint64_t at = xccl_team_index(team) * payload; at < bytes;
         at += xccl_team_size(team) * payload) {
        uint32_t length = (uint32_t)xccl_min(bytes - at, payload);
        const void *slot = channel->local + local_offset + 2 * at;
        uint64_t word = 0;
        uint32_t half = 0;
        if (width == 16 &&
            xccl_packet16_wait(context, peer, (const xccl_vector *)slot, flag, false, &word))
            xccl_store_word((uint8_t *)to + at, word, length);
        else if (width == 8 &&
                 xccl_packet8_wait(context, peer, (const uint64_t *)slot, flag, &half))
            xccl_store_half_word((uint8_t *)to + at, half, length);
        else
            return false;
    }
    return true;
}

#endif
