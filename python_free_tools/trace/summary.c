#include "trace/recording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <xccl/error.h>

enum { PAIRS_SHOWN = 10 };

typedef struct pair {
    int waiter;
    int peer;
    uint64_t total_ns;
    uint64_t longest_ns;
    uint64_t waits;
    uint64_t until_ns; /* time in which several waits overlap counts once */
} pair;

typedef struct tally {
    pair shown[PAIRS_SHOWN]; /* longest first */
    pair of_waiter[XCCL_MAX_RANKS];
    uint64_t waited_for_ns[XCCL_MAX_RANKS];
    uint64_t events;
    uint64_t dropped;
} tally;

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void offer(tally *sums, pair candidate)
{
    for (pair *place = sums->shown; place < sums->shown + PAIRS_SHOWN; place++) {
        if (candidate.total_ns > place->total_ns) {
            pair displaced = *place;
            *place = candidate;
            candidate = displaced;
        }
    }
}

static void count_rank(tally *sums, const xccl_rank_trace *trace, const xccl_rank_trace *first,
                       const xccl_rank_trace *end)
{
    memset(sums->of_waiter, 0, sizeof sums->of_waiter);
    sums->events += trace->header.events;
    sums->dropped += trace->header.dropped;
    for (uint64_t i = 0; i < trace->header.events; i++) {
        const xccl_trace_event *event = &trace->events[i];
        bool is_wait = event->kind == XCCL_TRACE_KERNEL_WAIT || event->kind == XCCL_TRACE_HOST_WAIT;
        int peer = is_wait ? xccl_rank_trace_blame(trace, event, first, end) : -1;
        if (peer < 0)
            continue;
        pair *sum = &sums->of_waiter[peer];
        uint64_t length = event->end_ns - event->begin_ns;
        uint64_t from = larger(event->begin_ns, sum->until_ns);
        uint64_t until = larger(event->end_ns, sum->until_ns);
        *sum = (pair){trace->header.rank,
                      peer,
                      sum->total_ns + (until - from),
                      larger(length, sum->longest_ns),
                      sum->waits + 1,
                      until};
        sums->waited_for_ns[peer] += until - from;
    }
    for (int peer = 0; peer < trace->header.size; peer++)
        offer(sums, sums->of_waiter[peer]);
}

static void print_waits(const tally *sums, int size, FILE *stream)
{
    if (sums->shown[0].waits == 0) {
        fprintf(stream, "  no rank waited long for another\n");
        return;
    }
    int latest = 0;
    for (int rank = 1; rank < size; rank++)
        latest = sums->waited_for_ns[rank] > sums->waited_for_ns[latest] ? rank : latest;
    fprintf(stream, "  rank %d was waited for longest: %.3f ms over all ranks\n", latest,
            (double)sums->waited_for_ns[latest] / 1e6);
    fprintf(stream, "  %6s %10s %12s %12s %8s\n", "rank", "waited for", "in all (ms)",
            "longest (ms)", "waits");
    for (const pair *row = sums->shown; row < sums->shown + PAIRS_SHOWN && row->waits; row++)
        fprintf(stream, "  %6d %10d %12.3f %12.3f %8" PRIu64 "\n", row->waiter, row->peer,
                (double)row->total_ns / 1e6, (double)row->longest_ns / 1e6, row->waits);
}

xccl_status xccl_recording_summarise(const xccl_recording *recording, FILE *stream)
{
    tally *sums = malloc(sizeof *sums);
    if (!sums)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to add up the waits");
    const xccl_rank_trace *end = recording->ranks + recording->count;
    for (const xccl_rank_trace *first = recording->ranks, *next; first < end; first = next) {
        memset(sums, 0, sizeof *sums);
        for (next = first; next < end && next->communicator == first->communicator;)
            next++;
        for (const xccl_rank_trace *trace = first; trace < next; trace++)
            count_rank(sums, trace, first, next);
        fprintf(stream, "communicator %d: %" PRIu64 " events from %td of %d ranks\n",
                first->communicator, sums->events, next - first, first->header.size);
        if (sums->dropped)
            fprintf(stream, "  %" PRIu64 " events were dropped; raise XCCL_TRACE_EVENTS\n",
                    sums->dropped);
        print_waits(sums, first->header.size, stream);
    }
    free(sums);
    return XCCL_OK;
}
