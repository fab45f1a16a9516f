/* Finds the ranks of a job and carries small set-up messages between them, over TCP.
 *
 * Calls that block end at the deadline, on abort, or when a peer dies. Any thread may send and
 * receive; all-gather, barrier and subset are called by one thread at a time. A forked child
 * cannot use its parent's bootstraps, and does not disturb them. A process that exits with status 0
 * leaves its bootstraps in good order; any other end is a death. */
#ifndef XCCL_BOOTSTRAP_H
#define XCCL_BOOTSTRAP_H

#include <xccl/types.h>

typedef struct xccl_bootstrap xccl_bootstrap;

enum { XCCL_BOOTSTRAP_MAX_MESSAGE = 64 << 20 }; /* bytes in a message, or gathered in all */

/* Where the ranks meet, and the job's secret. Copy it to every rank by any means. */
typedef struct xccl_unique_id {
    char bytes[128];
} xccl_unique_id;

/* Zero in a field asks for its default. NULL in place of a config asks for all defaults. */
typedef struct xccl_bootstrap_config {
    size_t struct_size;     /* sizeof(xccl_bootstrap_config) */
    double timeout_seconds; /* default XCCL_TIMEOUT; negative for no deadline */
    const char *interfaces; /* default XCCL_SOCKET_IFNAME */
    const char *token;      /* the secret that goes with an address; default XCCL_JOB_TOKEN */
    const int *cancel;      /* creation ends with XCCL_ABORTED once this word is not 0 */
} xccl_bootstrap_config;

/* Makes an id for one bootstrap. This process answers at it until the ranks have met; it need not
 * be one of them. No two ids are equal. */
XCCL_API xccl_status xccl_unique_id_create(xccl_unique_id *out);

/* An id that stands for xccl_bootstrap_create_from_address with XCCL_JOB_TOKEN. It opens nothing,
 * so every rank may make its own, and it serves any number of bootstraps in turn. */
XCCL_API xccl_status xccl_unique_id_from_address(const char *address, xccl_unique_id *out);

/* The four ways to meet. All ranks call the same one, and it blocks until all have. */
XCCL_API xccl_status xccl_bootstrap_create(const xccl_unique_id *id, int rank, int size,
                                           const xccl_bootstrap_config *config,
                                           xccl_bootstrap **out);

/* Rank 0 listens at `address`: "host:port" or "[ipv6]:port". The others may start before it.
 * Without a token, only processes of rank 0's user on its machine get in. If a rank's end calls the
 * meeting off, a thread stays to tell ranks that come later: until the next meeting at the address,
 * and for one more timeout at most. */
XCCL_API xccl_status xccl_bootstrap_create_from_address(const char *address, int rank, int size,
                                                        const xccl_bootstrap_config *config,
                                                        xccl_bootstrap **out);

/* Gathers `bytes` from each rank into `all`, in rank order. Returns 0 on success. */
typedef int (*xccl_allgather_callback)(void *user, const void *mine, void *all, size_t bytes);

/* Calls `allgather` once, on this thread. */
XCCL_API xccl_status xccl_bootstrap_create_from_callback(xccl_allgather_callback allgather,
                                                         void *user, int rank, int size,
                                                         const xccl_bootstrap_config *config,
                                                         xccl_bootstrap **out);

/* From the variables of `xccl run`, torchrun, Open MPI, MPICH or Slurm. With none of them, a job of
 * one rank. Ranks that the launcher gives another job's name are refused. May be called again and
 * again, in the same order on all ranks. */
XCCL_API xccl_status xccl_bootstrap_create_from_env(const xccl_bootstrap_config *config,
                                                    xccl_bootstrap **out);

/* A new bootstrap of `size` of the parent's ranks: ranks[i] becomes rank i. Only they call it, with
 * the same list and tag. Works after other ranks have died, and outlives the parent. A member
 * whose call timed out may call again, while the others still wait or after they have given up. */
XCCL_API xccl_status xccl_bootstrap_create_subset(xccl_bootstrap *parent, const int *ranks,
                                                  int size, xccl_tag tag, xccl_bootstrap **out);

/* Leaves in good order: what was sent still arrives. Waits for no peer's call; for a stopped
 * peer's sockets under a second, after which a thread carries on while the process lives. Takes
 * NULL. */
XCCL_API xccl_status xccl_bootstrap_destroy(xccl_bootstrap *bootstrap);

/* Ends blocked and later calls with XCCL_ABORTED, and those of the other ranks with
 * XCCL_PEER_FAILED. Any thread may call it. */
XCCL_API xccl_status xccl_bootstrap_abort(xccl_bootstrap *bootstrap);

/* -1 for NULL. */
XCCL_API int xccl_bootstrap_rank(const xccl_bootstrap *bootstrap);
XCCL_API int xccl_bootstrap_size(const xccl_bootstrap *bootstrap);

/* Gathers `bytes` from each rank into `all`, in rank order; `mine` may lie in it. All ranks call
 * it. */
XCCL_API xccl_status xccl_bootstrap_allgather(xccl_bootstrap *bootstrap, const void *mine,
                                              void *all, size_t bytes);

/* Blocks until all ranks have called it. */
XCCL_API xccl_status xccl_bootstrap_barrier(xccl_bootstrap *bootstrap);

/* All ranks pass how a step went for them. If it failed anywhere, all return the status and message
 * of the lowest rank that failed; a rank that failed keeps its own. */
XCCL_API xccl_status xccl_bootstrap_agree(xccl_bootstrap *bootstrap, xccl_status mine);

/* Copies the message and returns without waiting for the receive. Messages with one peer and tag
 * arrive in order. `peer` may be this rank. */
XCCL_API xccl_status xccl_bootstrap_send(xccl_bootstrap *bootstrap, int peer, xccl_tag tag,
                                         const void *data, size_t bytes);

/* Blocks for the next message from `peer` under `tag`. One longer than `capacity` is XCCL_OVERFLOW
 * and stays queued. With `bytes` NULL, the message must fill `capacity` exactly. */
XCCL_API xccl_status xccl_bootstrap_recv(xccl_bootstrap *bootstrap, int peer, xccl_tag tag,
                                         void *data, size_t capacity, size_t *bytes);

/* What a launcher's variables say of this process. */
typedef struct xccl_launcher_info {
    size_t struct_size; /* set by the caller: sizeof(xccl_launcher_info) */
    const char *name;   /* "xccl", "torchrun", "openmpi", "mpich", "slurm"; NULL without one */
    int rank;
    int size;
    int local_rank; /* -1 if the launcher does not say */
} xccl_launcher_info;

/* Reads the environment, and opens nothing. Fails rather than report a job of one rank where any
 * launcher's variables show several. Any thread may call it. */
XCCL_API xccl_status xccl_launcher_detect(xccl_launcher_info *info);

#endif
