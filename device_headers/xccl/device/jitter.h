/* Random delays, which bring out a missing wait or fence. With XCCL_JITTER set, the primitives make
 * them before signals, packets and barrier arrivals, and after waits; a kernel may add its own.
 * Where XCCL_CAN_JITTER is 0 these calls compile to nothing. */
#ifndef XCCL_DEVICE_JITTER_H
#define XCCL_DEVICE_JITTER_H

#include <xccl/device/target.h>

/* Not API. */
enum {
    XCCL_JITTER_ODDS = 4,          /* one signal or wait in this many is delayed */
    XCCL_JITTER_PACKET_ODDS = 128, /* packets come in thousands, so theirs are short too */
    /* A short delay reorders neighbours; a long one lets a peer run whole calls ahead. */
    XCCL_JITTER_SHORT_NS = XCCL_ON_GPU ? 2000 : 20000,
    XCCL_JITTER_LONG_NS = 25 * XCCL_JITTER_SHORT_NS,
    XCCL_JITTER_LONG_ODDS = 16
};

/* The delay of the draw with this number, in nanoseconds. Pure. */
XCCL_HELPER uint32_t xccl_jitter_ns(uint64_t seed, uint64_t draw, uint32_t odds)
{
    const uint64_t odd = 0x9e3779b97f4a7c15u;
    uint64_t bits = seed * odd + draw;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 31) * odd;
    if ((uint32_t)(bits >> 48) % odds != 0)
        return 0;
    bool is_long = odds <= XCCL_JITTER_ODDS && (bits >> 40) % XCCL_JITTER_LONG_ODDS == 0;
    return (uint32_t)(bits >> 8) % (uint32_t)(is_long ? XCCL_JITTER_LONG_NS : XCCL_JITTER_SHORT_NS);
}

/* It orders no access, or it would hide what it is meant to find. */
XCCL_OUTLINE_HELPER void xccl_jitter_delay(xccl_jitter_state *state, uint32_t odds)
{
    uint32_t delay = xccl_jitter_ns(state->seed, xccl_local_fetch_add(&state->draws, 1), odds);
    if (delay == 0)
        return;
    uint64_t start = xccl_now_ns();
    /* On a busy machine, giving up the CPU would make every short delay a long one. */
    for (uint32_t turns = 0; xccl_now_ns() - start < delay; turns++)
        xccl_pause(delay < XCCL_JITTER_SHORT_NS ? 0 : turns);
}

XCCL_HELPER void xccl_jitter_at_odds(xccl_jitter_state *state, uint32_t odds)
{
    if (XCCL_CAN_JITTER && state->seed)
        xccl_jitter_delay(state, odds);
}

/* May delay this thread. */
XCCL_INLINE void xccl_jitter(xccl_context *context)
{
    xccl_jitter_at_odds(&context->jitter, XCCL_JITTER_ODDS);
}

/* The same, but rarely and briefly, for what comes in thousands. */
XCCL_INLINE void xccl_jitter_packet(xccl_context *context)
{
    xccl_jitter_at_odds(&context->jitter, XCCL_JITTER_PACKET_ODDS);
}

#endif
