/* The shipped collectives.
 *
 * All ranks make the same calls in the same order, with the same count, type and operation. A call
 * queues its work on `stream`, and may be captured in a graph; on the host backend it returns when
 * done. Buffers are the device's memory, at any alignment, and may be NULL when the count is 0.
 * Results count once xccl_comm_synchronize has returned XCCL_OK. A call that is refused for its
 * arguments has not happened: the peers wait for this rank to make it again.
 *
 * Reductions go in rank order within a host, then in host order, with one rounding at each level.
 * So all ranks hold the same bits, whatever the size and the algorithm. Only what a program asks
 * for departs from that: sums in the switch, plans, and algorithms that it adds. */
#ifndef XCCL_COLLECTIVES_H
#define XCCL_COLLECTIVES_H

#include <xccl/comm.h>

/* Every rank gets the reduction of all ranks' `count` elements. In place if send == recv. */
XCCL_API xccl_status xccl_allreduce(xccl_comm *comm, const void *send, void *recv, size_t count,
                                    xccl_dtype dtype, xccl_op op, xccl_stream stream);

/* Part p of this rank's `send` becomes part `rank` of p's `recv`. In place if send == recv. */
XCCL_API xccl_status xccl_alltoall(xccl_comm *comm, const void *send, void *recv,
                                   size_t count_per_rank, xccl_dtype dtype, xccl_stream stream);

/* Every rank's `send` becomes part `rank` of every `recv`. In place if `send` is that part. */
XCCL_API xccl_status xccl_allgather(xccl_comm *comm, const void *send, void *recv,
                                    size_t count_per_rank, xccl_dtype dtype, xccl_stream stream);

/* Each rank gets the reduction of part `rank` of all ranks' `send`. In place if `recv` is that
 * part. */
XCCL_API xccl_status xccl_reduce_scatter(xccl_comm *comm, const void *send, void *recv,
                                         size_t count_per_rank, xccl_dtype dtype, xccl_op op,
                                         xccl_stream stream);

/* Every rank gets the root's `send`, which the others need not have. In place if send == recv. */
XCCL_API xccl_status xccl_broadcast(xccl_comm *comm, const void *send, void *recv, size_t count,
                                    xccl_dtype dtype, int root, xccl_stream stream);

/* xccl_allreduce to the root alone; the others need no `recv`. */
XCCL_API xccl_status xccl_reduce(xccl_comm *comm, const void *send, void *recv, size_t count,
                                 xccl_dtype dtype, xccl_op op, int root, xccl_stream stream);

/* xccl_allgather to the root alone; the others need no `recv`. */
XCCL_API xccl_status xccl_gather(xccl_comm *comm, const void *send, void *recv,
                                 size_t count_per_rank, xccl_dtype dtype, int root,
                                 xccl_stream stream);

/* Each rank gets part `rank` of the root's `send`, which the others need not have. In place if the
 * root's `recv` is its part. */
XCCL_API xccl_status xccl_scatter(xccl_comm *comm, const void *send, void *recv,
                                  size_t count_per_rank, xccl_dtype dtype, int root,
                                  xccl_stream stream);

/* Holds `stream` until every rank's stream has reached its barrier. What a rank of this host wrote
 * before its barrier, to any memory, is visible after this one. */
XCCL_API xccl_status xccl_barrier(xccl_comm *comm, xccl_stream stream);

/* Gives a communicator made with XCCL_COMM_PRIMITIVES_ONLY its collectives. All ranks call it. */
XCCL_API xccl_status xccl_collectives_attach(xccl_comm *comm);

#endif
