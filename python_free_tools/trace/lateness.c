/* Whom a wait counts against. The peer that it names may be waiting for a third rank, and a plan's
 * wait for packets names none. So the rank that was away, and came as the wait ended, is blamed. */
#include "trace/recording.h"

#include <stdlib.h>

#include <xccl/error.h>

/* The ranks' clocks agree too loosely to judge a shorter wait. */
enum { LEAST_WAIT_NS = 100000 };

xccl_status xccl_rank_trace_find_stays(xccl_rank_trace *trace)
{
    trace->stays = calloc(trace->header.events + 1, sizeof *trace->stays);
    if (!trace->stays)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the events of rank %d", trace->header.rank);
    xccl_stay *last = NULL;
    for (uint64_t i = 0; i < trace->header.events; i++) {
        const xccl_trace_event *event = &trace->events[i];
        if (event->kind != XCCL_TRACE_STREAM_SPAN && event->kind != XCCL_TRACE_KERNEL_SPAN &&
            event->kind != XCCL_TRACE_KERNEL_WAIT)
            continue;
        if (!last || event->begin_ns > last->end_ns) {
            last = &trace->stays[trace->stay_count++];
            last->begin_ns = event->begin_ns;
        }
        if (event->end_ns > last->end_ns)
            last->end_ns = event->end_ns;
    }
    return XCCL_OK;
}

/* The stay that holds `time_ns`, else the next one, else NULL. */
static const xccl_stay *stay_from(const xccl_rank_trace *trace, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = trace->stay_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (trace->stays[middle].end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < trace->stay_count ? &trace->stays[low] : NULL;
}

int xccl_rank_trace_blame(const xccl_rank_trace *waiter, const xccl_trace_event *wait,
                          const xccl_rank_trace *first, const xccl_rank_trace *end)
{
    uint64_t length = wait->end_ns - wait->begin_ns;
    int blamed = wait->peer == waiter->header.rank ? -1 : wait->peer;
    if (wait->kind != XCCL_TRACE_KERNEL_WAIT || length < LEAST_WAIT_NS)
        return blamed;
    uint64_t middle = wait->begin_ns + length / 2;
    uint64_t nearest = length / 2;
    for (const xccl_rank_trace *other = first; other < end; other++) {
        const xccl_stay *stay = stay_from(other, middle);
        if (stay && stay->begin_ns <= middle)
            continue;
        if (other->header.rank == wait->peer)
            return wait->peer;
        if (!stay)
            continue;
        uint64_t miss = stay->begin_ns > wait->end_ns ? stay->begin_ns - wait->end_ns
                                                      : wait->end_ns - stay->begin_ns;
        if (miss < nearest) {
            nearest = miss;
            blamed = other->header.rank;
        }
    }
    return blamed;
}
