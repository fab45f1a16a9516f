/* A block signals on one list of links and then waits on another, a thread for each. */
#ifndef XCCL_PLAN_KERNELS_LINKS_H
#define XCCL_PLAN_KERNELS_LINKS_H

#include "program.h"

#include <xccl/device/semaphore.h>

/* A block takes a step only while it has seen no failure, so this spares the load with which
 * xccl_signal asks. The release pairs with the acquire of the peer's wait. */
XCCL_INLINE void send_signals(const xccl_semaphore_handle *semaphore, const xccl_plan_step *step)
{
    xccl_jitter(semaphore->context);
    /* ThreadSanitizer does not follow a fence. */
    xccl_signal_unchecked(semaphore, step->signals, !(step->relaxed && XCCL_ON_GPU));
}

/* The last threads wait, so that a wait can begin while the first ones still signal. */
XCCL_INLINE bool signal_and_wait(const xccl_plan_link *links, const xccl_plan_step *step,
                                 xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t i = team.thread; i < step->sends; i += team.threads)
        send_signals(&links[step->first_send + i].semaphore, step);
    XCCL_NO_UNROLL
    for (uint32_t i = team.threads - 1 - team.thread; i < step->count; i += team.threads)
        if (!xccl_wait_count(&links[step->first_link + i].semaphore, step->signals))
            return false;
    return true;
}

#endif
