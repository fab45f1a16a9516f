/* Messages between pairs of ranks, groups of calls, and all-to-all-v.
 *
 * Streams, graphs, buffers and results are as in xccl/collectives.h. The first call that needs a
 * rank of another host blocks until that rank has made its own. */
#ifndef XCCL_EXCHANGE_H
#define XCCL_EXCHANGE_H

#include <xccl/comm.h>

/* A rank's n-th send to a peer meets that peer's n-th receive from it. Both name the same number of
 * bytes, which may be 0; else the receiver's communicator fails with XCCL_MISMATCH. A send may hold
 * its stream until the receive runs, so calls that depend on each other belong in one group, as do
 * those of a rank with itself. */
XCCL_API xccl_status xccl_send(xccl_comm *comm, const void *send, size_t count, xccl_dtype dtype,
                               int peer, xccl_stream stream);
XCCL_API xccl_status xccl_recv(xccl_comm *comm, void *recv, size_t count, xccl_dtype dtype,
                               int peer, xccl_stream stream);

/* Until the outermost xccl_group_end, this thread's collectives, sends and receives are checked and
 * kept, on any communicators; one that is refused is not kept. Groups nest. */
XCCL_API xccl_status xccl_group_start(void);

/* The outermost one queues what was kept: the collectives in call order, then each communicator's
 * sends and receives, which progress together and hold all of their streams. Returns the first
 * error; a communicator that has failed stops no other. The group has ended either way.
 *
 * A receive may overlap a send of the same communicator, which then sends what the buffer held
 * before. That takes a copy, through memory that the communicator keeps. Receives that overlap each
 * other, or a send of another communicator, are refused before anything is queued. */
XCCL_API xccl_status xccl_group_end(void);

/* Ends a group as xccl_group_end does, but drops all that this thread has kept so far. */
XCCL_API xccl_status xccl_group_discard(void);

/* Who gets what in an all-to-all-v. Each array has an entry for each rank, lies in the device's
 * memory, and is read or written when the call runs: a graph may be replayed with other counts.
 * Counts, offsets and capacities are in rows. */
typedef struct xccl_alltoallv_layout {
    size_t struct_size;   /* sizeof(xccl_alltoallv_layout) */
    size_t row_elements;  /* the same on all ranks; 0 means 1 */
    size_t send_capacity; /* the size of `send` */
    size_t recv_capacity; /* the size of `recv` */
    const uint64_t *send_counts;
    const uint64_t *send_offsets;
    /* Where each rank's rows go, which must leave room for them; NULL packs them in rank order. */
    const uint64_t *recv_offsets;
    uint64_t *received_counts;  /* written */
    uint64_t *received_offsets; /* written, unless NULL: where each rank's rows went */
} xccl_alltoallv_layout;

/* Every rank sends any number of rows to every rank, and learns how many it got. All ranks call it,
 * after receiving what was sent to them before it. It is refused if a buffer or array that it
 * writes overlaps another.
 *
 * Rows that would pass the end of `recv` fail the communicator with XCCL_OVERFLOW, and rows past
 * the end of `send` with XCCL_OUT_OF_RANGE; nothing outside the buffers is touched. Up to 256
 * ranks. */
XCCL_API xccl_status xccl_alltoallv(xccl_comm *comm, const void *send, void *recv,
                                    const xccl_alltoallv_layout *layout, xccl_dtype dtype,
                                    xccl_stream stream);

#endif
