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

/* Signals with a plain store of the running count. Stores that passed each other would set the
 * count back, so threads take tickets. The one whose turn it is stores for all that wait behind it,
 * and none waits for the peer. */
XCCL_OUTLINE_HELPER void xccl_store_signals(xccl_context *context, uint64_t *outbound,
                                            uint64_t *words, uint64_t count)
{
    uint64_t *signalled = words + XCCL_SEMAPHORE_SIGNALLED;
    uint64_t *stored = words + XCCL_SEMAPHORE_STORED;
    if (count == 0) /* its ticket would be the next thread's too */
        return;
    /* Pairs with the storing thread's acquire of `signalled`. That thread's kernel may run in
     * another memory sync domain, so it takes system scope. */
    xccl_fence_release();
    uint64_t ticket = xccl_local_fetch_add_acquire_release(signalled, count);
    if (!xccl_await_count(context, XCCL_IN_SEMAPHORE_WAIT, -1, stored, ticket, true) ||
        xccl_load_acquire(stored) != ticket)
        return;
    uint64_t total = xccl_load_acquire(signalled);
    xccl_store_release(outbound, total); /* pairs with the acquire of the peer's wait */
    xccl_store_release(stored, total);   /* puts that store before the next turn's */
}

/* xccl_signal_count for a caller who knows that kernels signal this semaphore, and that no failure
 * is ordered before the call. Without `release` it need not order any data. */
XCCL_INLINE void xccl_signal_unchecked(const xccl_semaphore_handle *semaphore, uint64_t count,
                                       bool release)
{
    if (semaphore->stores_counts)
        xccl_store_signals(semaphore->context, semaphore->outbound, semaphore->expected, count);
    else if (release)
        xccl_add_release(semaphore->outbound, count);
    else
        xccl_add_relaxed(semaphore->outbound, count);
}

/* Sends `count` signals. What this thread did before is visible to the peer after its wait. */
XCCL_INLINE void xccl_signal_count(const xccl_semaphore_handle *semaphore, uint64_t count)
{
    xccl_jitter(semaphore->context);
    if (xccl_may_signal(semaphore))
        xccl_signal_unchecked(semaphore, count, true);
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
        xccl_signal_unchecked(semaphore, 1, false);
}

/* Fails the communicator if the host waits at this end. The two count apart, so each would take the
 * other's signals again. */
XCCL_HELPER bool xccl_check_waiter(const xccl_semaphore_handle *semaphore)
{
    const void *flag = semaphore->expected + XCCL_SEMAPHORE_HOST_WAITS;
    bool host_waits = semaphore->host_may_wait && xccl_local_peek((const uint32_t *)flag);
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
