/* Times work as a model would run it: many calls in one graph. */
#ifndef EXAMPLES_TIMING_H
#define EXAMPLES_TIMING_H

#include <string.h>

#include "check.h"

enum { REPLAYS = 9 };

typedef void (*queue_work)(void *state);

static inline bool wants_times(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && strcmp(argv[1], "--time") != 0))
        check(xccl_fail(XCCL_INVALID_ARGUMENT, "usage: %s [--time]", argv[0]));
    return argc == 2;
}

static inline xccl_graph *capture(xccl_comm *comm, xccl_stream stream, queue_work work, void *state,
                                  int calls)
{
    xccl_graph *graph;
    check(xccl_graph_begin(xccl_comm_device(comm), stream));
    for (int call = 0; call < calls; call++)
        work(state);
    check(xccl_graph_end(xccl_comm_device(comm), stream, &graph));
    return graph;
}

static inline int rising(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The slowest rank's median for one call. All ranks call it. */
static inline double microseconds(xccl_comm *comm, xccl_stream stream, queue_work work, void *state,
                                  int calls)
{
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(comm);
    xccl_graph *graph = capture(comm, stream, work, state, calls);
    xccl_timer *timer;
    double seconds[REPLAYS];
    check(xccl_timer_create(xccl_comm_device(comm), &timer));
    for (int replay = 0; replay < REPLAYS; replay++) {
        check(xccl_bootstrap_barrier(bootstrap));
        check(xccl_graph_launch(graph, stream)); /* takes up the ranks' skew */
        check(xccl_timer_start(timer, stream));
        check(xccl_graph_launch(graph, stream));
        check(xccl_timer_stop(timer, stream, &seconds[replay]));
    }
    check(xccl_comm_synchronize(comm, stream));
    xccl_timer_destroy(timer);
    xccl_graph_destroy(graph);

    static double medians[XCCL_MAX_RANKS];
    size_t ranks = (size_t)xccl_comm_size(comm);
    qsort(seconds, REPLAYS, sizeof(double), rising);
    check(xccl_bootstrap_allgather(bootstrap, &seconds[REPLAYS / 2], medians, sizeof(double)));
    qsort(medians, ranks, sizeof(double), rising);
    return 1e6 * medians[ranks - 1] / calls;
}

#endif
