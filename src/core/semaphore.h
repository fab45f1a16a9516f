#ifndef XCCL_CORE_SEMAPHORE_H
#define XCCL_CORE_SEMAPHORE_H

#include <xccl/semaphore.h>

#include "core/connection.h"
#include "core/slabs.h"

struct xccl_semaphore {
    xccl_object object;
    xccl_connection *connection;
    xccl_signaller signaller;
    uint64_t name; /* the same at both ends */
    bool is_posted;
    /* In device memory if kernels signal, else pinned: so a CPU never needs the GPU to signal. */
    xccl_piece *inbound;
    uint64_t claimed; /* by the host's waits */
    uint64_t sent;    /* by the host */

    pthread_mutex_t completing; /* guards the rest */
    bool is_complete;
    bool host_waits;
    xccl_signaller their_signaller;
    xccl_memory *their_slab; /* NULL until their post has come */
    uint64_t their_offset;
    xccl_piece *device_words; /* made for the first handle */
};

/* Blocks until the peer has posted its end. The first use does this too. */
xccl_status xccl_semaphore_complete(xccl_semaphore *semaphore);

#endif
