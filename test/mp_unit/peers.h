/* Set-up that the tests of the primitives share. All that it makes belongs to the communicator. */
#ifndef XCCL_TEST_PEERS_H
#define XCCL_TEST_PEERS_H

#include "harness.h"

#include <pthread.h>

/* Variants whose counters start at 0, and just below 2^31 and 2^32. */
#define PEERS_FIRST_COUNTS "| XCCL_FIRST_COUNT=2147483644 | XCCL_FIRST_COUNT=4294967292"

/* Those, and one in which signals go as stores. */
#define PEERS_WAYS_TO_SIGNAL PEERS_FIRST_COUNTS " | XCCL_PEER_ATOMICS=0 XCCL_FIRST_COUNT=4294967292"

/* The ranks as a ring. */
int peers_next(const mp_test *test);
int peers_previous(const mp_test *test);

/* One semaphore for each rank, this one included, each on a connection of its own. */
typedef struct peer_set {
    xccl_connection **connections;
    xccl_semaphore **semaphores;
} peer_set;

peer_set peers_connect(xccl_comm *comm, xccl_signaller signaller);

/* Registers the buffer and returns every rank's. All ranks call it. */
xccl_memory **peers_share(xccl_comm *comm, void *buffer, size_t bytes);

/* These create the object and return its handle. All ranks call them. */
xccl_mesh_handle peers_mesh(xccl_comm *comm, void *send, void *recv, size_t bytes);
xccl_mailbox_handle peers_mailbox(xccl_comm *comm, uint32_t blocks, uint32_t words);

xccl_semaphore_handle peers_handle(xccl_semaphore *semaphore);

/* Gives later kernels a short deadline, which set-up on a loaded machine could not meet. */
void peers_shorten_kernel_waits(xccl_comm *comm, double seconds);

/* A further communicator whose waits end after 2 s. */
xccl_comm *peers_impatient_comm(void);

/* A wait on that communicator for 43 signals from rank 1, which sent 41, has returned `status`. */
void peers_check_timeout(xccl_status status, uint64_t started_ns);

/* Starts a thread that aborts the communicator a little later. The caller joins it. */
pthread_t peers_abort_soon(xccl_comm *comm);

#endif
