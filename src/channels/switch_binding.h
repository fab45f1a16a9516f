/* Binds one buffer of each rank of a host to a multicast address.
 *
 * Each multicast object takes one of a switch's few slots. So a communicator keeps a pool of large
 * objects, most often one, and a binding is a range of one of them. Ranks close a binding each in
 * their own time, and learn at the next xccl_binding_open which ranges all of them have left. */
#ifndef XCCL_CHANNELS_SWITCH_BINDING_H
#define XCCL_CHANNELS_SWITCH_BINDING_H

#include "channels/switch_object.h"

/* Ranks may differ in which windows they still hold, so there are more ranges than windows. */
enum { XCCL_POOL_OBJECTS = 8, XCCL_POOL_RANGES = 2 * XCCL_MAX_WINDOWS };

typedef struct xccl_pool_range {
    /* The same on all ranks. */
    uint32_t object;
    size_t offset;
    size_t bytes; /* 0 in a free entry */
    /* This rank's. */
    bool is_held;
    size_t bound_bytes;
} xccl_pool_range;

/* The same on all ranks. */
typedef struct xccl_pool_sizes {
    size_t granularity;
    size_t recommended;
    size_t object_bytes;
} xccl_pool_sizes;

typedef struct xccl_multicast_pool {
    xccl_comm *comm;
    xccl_pool_sizes sizes;
    pthread_mutex_t lock; /* guards the rest, since any thread may close a binding */
    bool is_opening;      /* the other ranks count on the objects that are open */
    xccl_multicast objects[XCCL_POOL_OBJECTS];
    xccl_pool_range ranges[XCCL_POOL_RANGES];
} xccl_multicast_pool;

typedef struct xccl_binding {
    xccl_multicast_pool *pool;
    xccl_pool_range *range;
    uint8_t *address; /* that stands for the buffers; NULL if there is none */
} xccl_binding;

/* Takes a zeroed pool. */
void xccl_multicast_pool_init(xccl_multicast_pool *pool, xccl_comm *comm);

/* All its bindings must be closed. */
void xccl_multicast_pool_finish(xccl_multicast_pool *pool);

/* All ranks call it, those of a host with the same `bytes`. If it fails on one it fails on all, and
 * leaves nothing behind. */
xccl_status xccl_binding_open(xccl_multicast_pool *pool, uint8_t *buffer, size_t bytes,
                              xccl_binding *out);

/* Local. Takes a zeroed binding. A kernel faults where a GPU has bound nothing. So if a peer's
 * kernel `may_be_running` on the address, or the communicator has failed, the buffer stays bound
 * until all ranks are known to have closed the binding, or have closed its object. */
void xccl_binding_close(xccl_binding *binding, bool may_be_running);

#endif
