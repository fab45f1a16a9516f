/* A semaphore joins two ranks: each signals the other, and its n-th wait ends once n signals have
 * arrived. Kernels use it through xccl/device/semaphore.h. At each end either the host waits or the
 * device does: once one has waited or polled, the other fails with XCCL_INVALID_USAGE. */
#ifndef XCCL_SEMAPHORE_H
#define XCCL_SEMAPHORE_H

#include <xccl/connection.h>

typedef struct xccl_semaphore xccl_semaphore;

/* A counter has one kind of writer, because GPU, CPU and NIC atomics do not exclude each other. */
typedef enum xccl_signaller {
    XCCL_SIGNAL_FROM_DEVICE = 0, /* kernels, as in a memory channel; needs an ipc connection */
    XCCL_SIGNAL_FROM_HOST = 1    /* xccl_semaphore_signal or the proxy, through the connection */
} xccl_signaller;

/* Posts this end and returns at once; the first use blocks until the peer has posted its own. The
 * n-th semaphore on a connection pairs with the peer's n-th, and both name the same signaller. */
XCCL_API xccl_status xccl_semaphore_create(xccl_connection *connection, xccl_signaller signaller,
                                           xccl_semaphore **out);

/* This rank's kernels must have finished with it. Channels made on it keep it until they go. Takes
 * NULL. */
XCCL_API xccl_status xccl_semaphore_destroy(xccl_semaphore *semaphore);

/* Sends `count` signals, which the peer sees after the data of the connection's earlier writes. */
XCCL_API xccl_status xccl_semaphore_signal(xccl_semaphore *semaphore, uint64_t count);

/* Blocks until `count` more signals have arrived. */
XCCL_API xccl_status xccl_semaphore_wait(xccl_semaphore *semaphore, uint64_t count);

/* Takes one signal if one has arrived, and says whether it did. */
XCCL_API xccl_status xccl_semaphore_poll(xccl_semaphore *semaphore, bool *taken);

/* Counts as a use, so it may block until the peer has posted its end. */
XCCL_API xccl_status xccl_semaphore_get_handle(xccl_semaphore *semaphore,
                                               xccl_semaphore_handle *out);

#endif
