/* Semaphores in a kernel. One thread makes each call; any number may share a semaphore. To cover a
 * whole block's accesses, put xccl_block_sync before the signal and after the wait. */
#ifndef XCCL_DEVICE_SEMAPHORE_H
#define XCCL_DEVICE_SEMAPHORE_H

#include <xccl/device/spin.h>

/* Fails the communicator if the semaphore is one that the host signals. */
XCCL_HELPER bool xccl_check_signaller(const xccl_semaphore_handle *semaphore)
{
    if (!semaphore->outbound)
        xccl_record_failure(semaphore->context, XCCL_INVALID_USAGE, XCCL_IN_SIGNAL, semaphore->peer,
                            0, 0);
    return semaphore->outbound != 0;
}

XCCL_HELPER bool xccl_may_signal(const xccl_semaphore_handle *semaphore)
{
    return xccl_check_signaller(semaphore) &&
           (!xccl_failed(semaphore->context) || xccl_give_up(semaphore->context));
}

/* Sends `count` signals. What this thread did before is visible to the peer after its wait. */
XCCL_INLINE void xccl_signal_count(const xccl_semaphore_handle *semaphore, uint64_t count)
{
    xccl_jitter(semaphore->context);
    if (xccl_may_signal(semaphore))
        xccl_add_release(semaphore->outbound, count);
}

XCCL_INLINE void xccl_signal(const xccl_semaphore_handle *semaphore)
{
    xccl_signal_count(semaphore, 1);
}

/* Says "I am here" and orders no data. */
XCCL_INLINE void xccl_signal_relaxed(const xccl_semaphore_handle *semaphore)
{
    xccl_jitter(semaphore->context);
    if (xccl_may_signal(semaphore))
        xccl_add_relaxed(semaphore->outbound, 1);
}

/* Fails the communicator if the host waits at this end. The two count apart, so each would take the
 * other's signals again. */
XCCL_HELPER bool xccl_check_waiter(const xccl_semaphore_handle *semaphore)
{
    bool host_waits = semaphore->host_may_wait &&
                      xccl_local_peek((const uint32_t *)(const void *)(semaphore->expected + 1));
    if (host_waits)
        xccl_record_failure(semaphore->context, XCCL_INVALID_USAGE, XCCL_IN_SEMAPHORE_WAIT,
                            semaphore->peer, 0, 0);
    return !host_waits;
}

XCCL_HELPER bool xccl_claim_and_wait(const xccl_semaphore_handle *semaphore, uint64_t count,
                                     bool acquire)
{
    uint64_t expected = xccl_local_fetch_add(semaphore->expected, count) + count;
    return xccl_check_waiter(semaphore) &&
           xccl_await_count(semaphore->context, XCCL_IN_SEMAPHORE_WAIT, semaphore->peer,
                            semaphore->inbound, expected, acquire);
}

/* Waits for `count` more signals. False if the communicator has failed. */
XCCL_INLINE bool xccl_wait_count(const xccl_semaphore_handle *semaphore, uint64_t count)
{
    return xccl_claim_and_wait(semaphore, count, true);
}

XCCL_INLINE bool xccl_wait(const xccl_semaphore_handle *semaphore)
{
    return xccl_claim_and_wait(semaphore, 1, true);
}

/* Pairs with xccl_signal_relaxed, and orders no data. */
XCCL_INLINE bool xccl_wait_relaxed(const xccl_semaphore_handle *semaphore)
{
    return xccl_claim_and_wait(semaphore, 1, false);
}

/* Takes one signal if one has arrived, as xccl_wait does, and says whether it did. A loop around it
 * needs xccl_spin_again, or it has no deadline. */
XCCL_INLINE bool xccl_poll(const xccl_semaphore_handle *semaphore)
{
    if (!xccl_check_waiter(semaphore))
        return false;
    for (;;) {
        uint64_t claimed = xccl_local_load_acquire(semaphore->expected);
        if (!xccl_reached(xccl_load_acquire(semaphore->inbound), claimed + 1))
            return false;
        if (xccl_local_replace(semaphore->expected, claimed, claimed + 1))
            return true;
    }
}

#endif
