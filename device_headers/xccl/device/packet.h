/* A packet is data that announces itself: 4 bytes of data and a 4-byte flag in one 8-byte word, so
 * it needs no fence. The 16-byte packet is two such words. A packet orders no other data.
 *
 * Keep packets and plain data in separate memory, start with it zeroed, and never use a flag that
 * a slot may still hold. A wait for the flag 0 fails the communicator, since zeroed memory has it.
 * xccl/device/mailbox.h does all that for you. */
#ifndef XCCL_DEVICE_PACKET_H
#define XCCL_DEVICE_PACKET_H

#include <xccl/device/spin.h>

/* These make and read packets. Send one with xccl_store_relaxed or xccl_store_pair. */
XCCL_INLINE uint64_t xccl_packet8(uint32_t data, uint32_t flag)
{
    return (uint64_t)flag << 32 | data;
}

XCCL_INLINE uint32_t xccl_packet8_flag(uint64_t packet)
{
    return (uint32_t)(packet >> 32);
}

XCCL_INLINE xccl_vector xccl_packet16(uint64_t data, uint32_t flag)
{
    xccl_vector packet = {xccl_packet8((uint32_t)data, flag),
                          xccl_packet8((uint32_t)(data >> 32), flag)};
    return packet;
}

XCCL_INLINE uint64_t xccl_packet16_data(xccl_vector packet)
{
    return packet.high << 32 | (uint32_t)packet.low;
}

/* `flag` if both words carry it, else one that differs. */
XCCL_INLINE uint32_t xccl_packet16_flag(xccl_vector packet, uint32_t flag)
{
    return xccl_packet8_flag(xccl_packet8_flag(packet.low) == flag ? packet.high : packet.low);
}

XCCL_HELPER bool xccl_check_flag(xccl_context *context, uint32_t flag)
{
    if (flag == 0)
        xccl_record_failure(context, XCCL_INVALID_ARGUMENT, XCCL_IN_EMPTY_FLAG, -1, 0, 0);
    return flag != 0;
}

/* One thread waits for the packet of `peer` in an aligned slot. False if the wait failed. */
XCCL_INLINE bool xccl_packet8_wait(xccl_context *context, int32_t peer, const uint64_t *slot,
                                   uint32_t flag, uint32_t *data)
{
    if (!xccl_check_flag(context, flag))
        return false;
    bool failed = xccl_failed(context);
    xccl_spin spin = xccl_spin_begin();
    for (;;) {
        uint64_t packet = xccl_load_relaxed(slot);
        if (xccl_packet8_flag(packet) == flag) {
            *data = (uint32_t)packet;
            xccl_jitter_packet(context);
            return true;
        }
        if (failed)
            return xccl_give_up(context);
        if (!xccl_spin_again(&spin, context, XCCL_IN_PACKET_WAIT, peer, flag,
                             xccl_packet8_flag(packet)))
            return false;
    }
}

/* For mailboxes and pipes, whose flags are never 0. */
XCCL_HELPER bool xccl_packet16_await(xccl_context *context, int32_t peer, const xccl_vector *slot,
                                     uint32_t flag, bool acquire, uint64_t *data)
{
    bool failed = xccl_failed(context);
    xccl_spin spin = xccl_spin_begin();
    for (;;) {
        xccl_vector packet = acquire ? xccl_load_pair_acquire(slot) : xccl_load_pair(slot);
        uint32_t seen = xccl_packet16_flag(packet, flag);
        if (seen == flag) {
            *data = xccl_packet16_data(packet);
            xccl_jitter_packet(context);
            return true;
        }
        if (failed)
            return xccl_give_up(context);
        if (!xccl_spin_again(&spin, context, XCCL_IN_PACKET_WAIT, peer, flag, seen))
            return false;
    }
}

/* xccl_packet8_wait for 16 bytes. With `acquire`, what the sender did before an xccl_fence ahead of
 * the packet is visible afterwards. */
XCCL_INLINE bool xccl_packet16_wait(xccl_context *context, int32_t peer, const xccl_vector *slot,
                                    uint32_t flag, bool acquire, uint64_t *data)
{
    return xccl_check_flag(context, flag) &&
           xccl_packet16_await(context, peer, slot, flag, acquire, data);
}

/* One thread waits for `count` packets, a constant. That of peers[i], a rank or -1, lands in
 * slots[i], and its data in data[i]. Each turn loads them all at once, where single waits would
 * take a trip to memory each. False, with all data 0, if the wait failed. */
XCCL_INLINE bool xccl_packet16_wait_all(xccl_context *context, uint32_t count, const int32_t *peers,
                                        const xccl_vector *const *slots, uint32_t flag,
                                        uint64_t *data)
{
    bool failed = !xccl_check_flag(context, flag) || xccl_failed(context);
    xccl_spin spin = xccl_spin_begin();
    for (;;) {
        int32_t late = -1;
        uint32_t seen = flag;
        XCCL_UNROLL
        for (uint32_t i = 0; i < count; i++) {
            xccl_vector packet = xccl_load_pair(slots[i]);
            data[i] = xccl_packet16_data(packet);
            if (xccl_packet16_flag(packet, flag) != flag) {
                late = peers[i];
                seen = xccl_packet16_flag(packet, flag);
            }
        }
        if (seen == flag && flag != 0) {
            xccl_jitter_packet(context);
            return true;
        }
        XCCL_UNROLL
        for (uint32_t i = 0; i < count; i++)
            data[i] = 0; /* also frees their registers during a check */
        if (failed)
            return xccl_give_up(context);
        if (!xccl_spin_again(&spin, context, XCCL_IN_PACKET_WAIT, late, flag, seen))
            return false;
    }
}

#endif
