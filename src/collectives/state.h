/* What the collectives keep on a communicator. */
#ifndef XCCL_COLLECTIVES_STATE_H
#define XCCL_COLLECTIVES_STATE_H

#include "algorithm_table.h"
#include "builtin.h"
#include "comparison.h"
#include "exchange/exchange.h"
#include "network/network.h"

typedef struct xccl_collectives {
    xccl_comm *comm;
    uint64_t calls;
    const void *caller; /* stands for the thread that is launching, or NULL */
    void *barrier_word; /* in device memory */
    xccl_algorithm_table table;
    xccl_builtins builtins;
    xccl_exchange exchange;
    bool compares_first;
    xccl_network network; /* zero on one host */
} xccl_collectives;

/* Fails if `comm` is NULL or has no collectives. `function` is for the message. */
xccl_status xccl_collectives_of(const xccl_comm *comm, const char *function,
                                xccl_collectives **out);

#endif
