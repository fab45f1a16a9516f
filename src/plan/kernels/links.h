/* A block signals or waits on a list of links, a thread for each. */
#ifndef XCCL_PLAN_KERNELS_LINKS_H
#define XCCL_PLAN_KERNELS_LINKS_H

#include "program.h"

#include <xccl/device/semaphore.h>

/* A block takes a step only while it has seen no failure, so this spares the load with which
 * xccl_signal asks. The release pairs with the acquire below. */
XCCL_INLINE void signal_links(const xccl_plan_link *links, const xccl_plan_step *step,
                              xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t i = team.thread; i < step->count; i += team.threads) {
        xccl_jitter(links[i].semaphore.context);
        if (step->relaxed && XCCL_ON_GPU) /* ThreadSanitizer does not follow a fence */
            xccl_add_relaxed(links[i].semaphore.outbound, step->signals);
        else
            xccl_add_release(links[i].semaphore.outbound, step->signals);
    }
}

/* The last threads wait, so that a wait can begin while the first ones still signal. */
XCCL_INLINE bool await_links(const xccl_plan_link *links, const xccl_plan_step *step,
                             xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t i = team.threads - 1 - team.thread; i < step->count; i += team.threads)
        if (!xccl_wait_count(&links[i].semaphore, step->signals))
            return false;
    return true;
}

#endif
