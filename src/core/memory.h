/* Registered memory, for the library's own use: the caller holds what these make, and releases it
 * with xccl_object_release. */
#ifndef XCCL_CORE_MEMORY_H
#define XCCL_CORE_MEMORY_H

#include "core/comm.h"
#include "core/memory_wire.h"

struct xccl_memory {
    xccl_object object;
    xccl_memory_description description;
    bool is_registered;             /* here, and not deserialised */
    uint8_t *pointer;               /* if it is */
    struct xccl_exposure *exposure; /* or NULL */
    void *registrations[XCCL_TRANSPORT_SLOTS];
    pthread_mutex_t lock; /* held while attaching */
    void *targets[XCCL_TRANSPORT_SLOTS];
};

/* Holds a serialised memory that has only an ipc key. */
enum { XCCL_HOST_RECORD_BYTES = 192 };

typedef enum xccl_reach { XCCL_REACH_THIS_HOST, XCCL_REACH_ALL_HOSTS } xccl_reach;

xccl_status xccl_memory_open(xccl_comm *comm, void *pointer, size_t bytes, xccl_reach reach,
                             xccl_memory **out);

/* The same with reach to all hosts, for a buffer that outlives the communicator: it must be free of
 * quarantine, and goes into quarantine if the communicator fails. */
xccl_status xccl_memory_open_for_program(xccl_comm *comm, void *pointer, size_t bytes,
                                         xccl_memory **out);

/* From the serialised form. */
xccl_status xccl_memory_open_remote(xccl_comm *comm, const void *data, size_t bytes,
                                    xccl_memory **out);

/* The memory, which is not empty, as a target of `transport`. Only the first call blocks. */
xccl_status xccl_memory_attach(xccl_memory *memory, xccl_transport transport, void **target);

/* Checks of the arguments that the public API calls `local` and `remote`. */
xccl_status xccl_memory_check_local(const xccl_memory *local, const xccl_comm *comm);
xccl_status xccl_memory_check_remote(const xccl_memory *remote, const xccl_comm *comm, int peer);

#endif
