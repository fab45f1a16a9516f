/* Sends, receives and all-to-all-v: what they keep on a communicator, and launching them. */
#ifndef XCCL_EXCHANGE_EXCHANGE_H
#define XCCL_EXCHANGE_EXCHANGE_H

#include "../builtin.h"
#include "kernels/arguments.h"
#include "schedule.h"

#include <xccl/proxy.h>

enum { XCCL_ALLTOALLV_RANKS = 256 }; /* whose strands fit in any GPU's shared memory */

/* Device memory that all launches share, and that grows with the need. Graphs and queued kernels
 * may point to an allocation that has been outgrown. */
typedef struct xccl_growing_memory {
    void *allocations[64]; /* [n] is NULL or holds 2^n bytes */
    uint32_t largest;
    bool is_recorded; /* in a graph of the host backend */
} xccl_growing_memory;

typedef struct xccl_exchange {
    xccl_comm *comm;
    xccl_machine machine;
    xccl_capacity capacity;
    xccl_pipes_config shapes;
    xccl_pipes *pipes;
    const xccl_mailbox *mailbox; /* the collectives', or NULL across hosts */
    xccl_proxy *proxy;           /* NULL until a peer on another host is used */
    bool reaches_all;
    bool flushes;     /* a kernel ends only once its sends to other hosts have left the process */
    uint64_t batches; /* of transfers; counted apart, so that all ranks number collectives alike */
    xccl_growing_memory lists;   /* of groups too long for a kernel's arguments */
    xccl_growing_memory staging; /* see overlap.h */
    void *verdicts;              /* of all-to-all-v */
    xccl_kernel *short_list;
    xccl_kernel *long_list;
    xccl_kernel *store_piece;
    xccl_kernel *unstage;
    xccl_kernel *small_messages;
    xccl_kernel *alltoallv;
} xccl_exchange;

/* All ranks call it, on a zeroed struct. Release that whether or not it succeeds. */
xccl_status xccl_exchange_create(const xccl_builtins *builtins, xccl_exchange *exchange);
void xccl_exchange_release(xccl_exchange *exchange);

/* Makes the pipes that the transfers need, or with `all` those to every rank, by `connect`:
 * xccl_pipes_connect or xccl_pipes_connect_start. */
xccl_status xccl_exchange_reach(xccl_exchange *exchange, const xccl_transfer *transfers,
                                size_t count, bool all,
                                xccl_status (*connect)(xccl_pipes *, const int *, size_t));

/* Finds `bytes` of the exchange's `memory`, which the next request may free unless a launch has
 * used it. */
xccl_status xccl_exchange_memory(xccl_exchange *exchange, xccl_growing_memory *memory, size_t bytes,
                                 void **out);

xccl_call_name xccl_exchange_name(const xccl_exchange *exchange, const char *label,
                                  uint64_t number);

/* A launch in the communicator's order. The host backend keeps its own number of threads. */
xccl_launch_config xccl_exchange_grid(const xccl_exchange *exchange, uint32_t blocks,
                                      uint32_t threads, xccl_stream stream);

/* The logarithm of the threads that each of `crews` gets: on a GPU, at least a warp. */
uint32_t xccl_exchange_crew_shift(const xccl_exchange *exchange, uint32_t threads, uint32_t crews);

static inline bool xccl_is_transfer(xccl_collective collective)
{
    return collective == XCCL_SEND || collective == XCCL_RECV;
}

static inline bool xccl_is_exchange(xccl_collective collective)
{
    return xccl_is_transfer(collective) || collective == XCCL_ALLTOALLV;
}

/* Checks all of a call from xccl_call_read that xccl_is_exchange. */
xccl_status xccl_exchange_check(const xccl_comm *comm, const xccl_call *call);

xccl_transfer xccl_transfer_of(const xccl_call *call);

/* Sorts a group's transfers, and refuses those with this rank that do not pair up. */
xccl_status xccl_transfers_prepare(const xccl_comm *comm, xccl_transfer *transfers, size_t count);

/* These queue checked calls whose pipes exist. `number` names them if they fail. */
xccl_status xccl_transfers_launch(xccl_exchange *exchange, const xccl_transfer *transfers,
                                  size_t count, uint64_t number);
xccl_status xccl_alltoallv_launch(xccl_exchange *exchange, const xccl_call *call,
                                  const xccl_signed_call *compared, uint64_t number);

/* Follows xccl_transfers_launch in a group, and waits for no peer: copies what was staged, and
 * holds the other streams. */
xccl_status xccl_transfers_finish(const xccl_exchange *exchange, const xccl_transfer *transfers,
                                  size_t count);

#endif
