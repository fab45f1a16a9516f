/* The loop inside every wait. A prompt signal pays for one counter; a late one is checked now and
 * then for abort, a lost peer and the deadline.
 *
 *     xccl_spin spin = xccl_spin_begin();
 *     while ((seen = xccl_load_acquire(word)) != expected)
 *         if (!xccl_spin_again(&spin, context, XCCL_IN_USER_CODE, peer, expected, seen))
 *             return false;
 */
#ifndef XCCL_DEVICE_SPIN_H
#define XCCL_DEVICE_SPIN_H

#include <xccl/device/failure.h>
#include <xccl/device/jitter.h>
#include <xccl/device/trace.h>

/* Not API. How often a wait looks whether it is traced; one that ends sooner leaves no event. */
enum { XCCL_TURNS_PER_LOOK = XCCL_ON_GPU ? 32 : 8 };

typedef struct xccl_spin {
    uint64_t start_ns; /* of the first check, or look if it is traced */
    uint32_t turns;    /* 0 once the wait has failed */
    int32_t departed;  /* the peer that the last check found gone, or -1 */
} xccl_spin;

XCCL_INLINE xccl_spin xccl_spin_begin(void)
{
    xccl_spin spin = {0, 0, -1};
    return spin;
}

/* Why the wait must end, or XCCL_OK. */
XCCL_HELPER xccl_status xccl_spin_verdict(xccl_spin *spin, const xccl_context *context,
                                          int32_t peer)
{
    const xccl_status_block *block = context->status;
    uint32_t host_status = xccl_load_acquire32(&block->host_status);
    if (host_status != XCCL_OK)
        return (xccl_status)host_status;

    /* A peer's last signal may land between a poll and this check, so its leaving counts only at
     * the next check. The acquire pairs with the host's release, and puts that signal before the
     * polls in between. */
    if (peer >= 0 && xccl_load_acquire(&block->departed[peer / 64]) >> peer % 64 & 1) {
        if (spin->departed == peer)
            return XCCL_PEER_FAILED;
        spin->departed = peer;
    }

    uint64_t now = xccl_now_ns();
    if (spin->start_ns == 0 || now < spin->start_ns) /* a GPU's clock can be set back */
        spin->start_ns = now;
    return context->timeout_ns && now - spin->start_ns >= context->timeout_ns ? XCCL_TIMED_OUT
                                                                              : XCCL_OK;
}

/* A wait for packets or in a user's code that names no peer could outlast a death for ever. After a
 * second, it counts as a wait for the dead rank, if there is one. */
XCCL_HELPER int32_t xccl_spin_suspect(const xccl_spin *spin, const xccl_context *context,
                                      xccl_activity activity)
{
    bool is_for_a_peer = activity == XCCL_IN_PACKET_WAIT || activity == XCCL_IN_USER_CODE;
    if (!is_for_a_peer || !spin->start_ns || xccl_now_ns() < spin->start_ns + 1000000000)
        return -1;
    return (int32_t)xccl_load_acquire32(&context->status->last_dead) - 1;
}

/* Takes and returns the state by value, which keeps it in registers. */
XCCL_OUTLINE_HELPER xccl_spin xccl_spin_check(xccl_spin spin, xccl_context *context,
                                              xccl_activity activity, int32_t peer,
                                              uint64_t expected, uint64_t seen)
{
    /* Where the host has raised the flag, the verdict still records this wait, for the report. */
    if (xccl_load_acquire32(&context->failed) &&
        xccl_load_acquire32(&context->status->host_status) == XCCL_OK) {
        xccl_local_raise(&context->failed); /* so that this block's xccl_failed sees it */
        spin.turns = 0;
        return spin;
    }
    if (peer < 0)
        peer = xccl_spin_suspect(&spin, context, activity);
    xccl_status status = xccl_spin_verdict(&spin, context, peer);
    if (status != XCCL_OK) {
        xccl_record_failure(context, status, activity, peer, expected, seen);
        spin.turns = 0;
    } else if (spin.turns >= 1u << 31) {
        spin.turns /= 2;
    }
    return spin;
}

/* Apart from xccl_spin_check, because every register of an outlined function is one that its
 * callers lose. Returns the wait's start. */
XCCL_OUTLINE_HELPER uint64_t xccl_spin_look(const xccl_context *context, uint64_t start_ns,
                                            int32_t peer)
{
    if (!context->trace)
        return start_ns;
    if (start_ns == 0)
        return xccl_now_ns();
    xccl_trace_waiting(context->trace, start_ns, peer);
    return start_ns;
}

/* Call it after each poll that failed. Returns false, with the failure recorded, when the wait must
 * end. `peer` is the rank that is waited for, or -1. */
XCCL_INLINE bool xccl_spin_again(xccl_spin *spin, xccl_context *context, xccl_activity activity,
                                 int32_t peer, uint64_t expected, uint64_t seen)
{
    xccl_pause(spin->turns);
    if (++spin->turns % XCCL_TURNS_PER_LOOK != 0)
        return true;
    spin->start_ns = xccl_spin_look(context, spin->start_ns, peer);
    if (spin->turns % XCCL_TURNS_PER_CHECK != 0)
        return true;
    *spin = xccl_spin_check(*spin, context, activity, peer, expected, seen);
    return spin->turns != 0;
}

/* Whether a counter that wraps has come to `expected`. */
XCCL_INLINE bool xccl_reached(uint64_t seen, uint64_t expected)
{
    return (int64_t)(seen - expected) >= 0;
}

/* Waits until a counter that a peer, a CPU or a NIC raises has come to `expected`. With `acquire`,
 * what the writer did before its release is visible afterwards. */
XCCL_INLINE bool xccl_await_count(xccl_context *context, xccl_activity activity, int32_t peer,
                                  const uint64_t *counter, uint64_t expected, bool acquire)
{
    bool failed = xccl_failed(context);
    xccl_spin spin = xccl_spin_begin();
    for (;;) {
        uint64_t seen = acquire ? xccl_load_acquire(counter) : xccl_load_relaxed(counter);
        if (!failed && xccl_reached(seen, expected)) {
            xccl_jitter(context);
            return true;
        }
        if (failed)
            return xccl_give_up(context);
        if (!xccl_spin_again(&spin, context, activity, peer, expected, seen))
            return false;
    }
}

#endif
