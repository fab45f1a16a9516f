/* A pipe carries data from one rank to another through a ring of slots, with credits that keep the
 * sender from running ahead: see xccl/device/pipe.h. It has lanes, so that blocks work apart.
 *
 * Within a host the slots lie in the receiver's device memory. Between hosts they lie in pinned
 * memory at both ends, and the communicator's proxy carries them without a CUDA call. */
#ifndef XCCL_PIPE_H
#define XCCL_PIPE_H

#include <xccl/comm.h>

/* A pipe to and a pipe from every other rank. One thread at a time may make calls on it. */
typedef struct xccl_pipes xccl_pipes;

/* The same on all ranks. A shape with 0 lanes leaves those pipes out. */
typedef struct xccl_pipes_config {
    size_t struct_size;      /* sizeof(xccl_pipes_config) */
    xccl_pipe_shape local;   /* takes xccl_pipe_bytes of device memory for each peer, at once */
    xccl_pipe_shape network; /* takes twice that in pinned memory for each connected peer */
} xccl_pipes_config;

/* The memory of one pipe's slots. */
XCCL_API uint64_t xccl_pipe_bytes(xccl_pipe_shape shape);

/* Makes the pipes within this host. All ranks call it, and it blocks until all have; if it fails on
 * one it fails on all. */
XCCL_API xccl_status xccl_pipes_create(xccl_comm *comm, const xccl_pipes_config *config,
                                       xccl_pipes **out);

/* Local. This rank's kernels must have finished with them. Gives up a connect that has not
 * finished, whose peers may then wait until their deadline. Takes NULL. */
XCCL_API xccl_status xccl_pipes_destroy(xccl_pipes *pipes);

/* Makes the pipes with those of `peers` that are on other hosts and have none yet, and blocks until
 * each has named this rank. All are posted before any is awaited, so their order does not matter.
 * Allowed during a capture and while kernels run. An error half-way fails the communicator. */
XCCL_API xccl_status xccl_pipes_connect(xccl_pipes *pipes, const int *peers, size_t count);

/* xccl_pipes_connect in two halves, for a kernel that must serve some peers before others have
 * come. The first waits for nobody, and the handles are valid once it returns: a pipe has no room
 * until both ends are connected, which a thread sees to without a CUDA call. The second blocks
 * until that is so for all or the communicator has failed, and must come before the next connect;
 * with none started, it returns XCCL_OK. */
XCCL_API xccl_status xccl_pipes_connect_start(xccl_pipes *pipes, const int *peers, size_t count);
XCCL_API xccl_status xccl_pipes_connect_finish(xccl_pipes *pipes);

/* Whether this rank has its ends of the pipes with `peer`, as it does once a connect has started.
 */
XCCL_API bool xccl_pipes_connected(const xccl_pipes *pipes, int peer);

/* This rank's ends of the pipes to and from `peer`. Either output may be NULL. */
XCCL_API xccl_status xccl_pipes_get_handles(const xccl_pipes *pipes, int peer, xccl_pipe_handle *to,
                                            xccl_pipe_handle *from);

/* The same handles in device memory: entry 2p leads to rank p, and entry 2p + 1 comes from it.
 * Those of pipes that do not exist are zero. NULL for NULL. */
XCCL_API const xccl_pipe_handle *xccl_pipes_table(const xccl_pipes *pipes);

#endif
