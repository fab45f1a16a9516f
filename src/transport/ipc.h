/* The transport within a machine. Memory is mapped where it can be; each rank's service hands out
 * the descriptors for that, and carries out writes and adds on memory that cannot be mapped. */
#ifndef XCCL_TRANSPORT_IPC_H
#define XCCL_TRANSPORT_IPC_H

#include "transport/transport.h"

/* Starts this rank's service. */
xccl_status xccl_ipc_open(const xccl_transport_setup *setup, xccl_carrier *out);

/* Whether the service of `peer`, which must have started, answers on this host as this user. */
xccl_status xccl_ipc_probe(void *transport, int peer, bool *reached);

/* What may be mapped of a peer's. */
typedef enum xccl_ipc_reach {
    XCCL_IPC_ALL_MEMORY = 0,
    XCCL_IPC_NO_ATOMICS,  /* all, but adds to its GPU's memory go through its service */
    XCCL_IPC_HOST_MEMORY, /* its GPU's memory is written through its service */
    XCCL_IPC_FABRIC       /* it is on another machine: GPU memory alone, and only for kernels */
} xccl_ipc_reach;

/* These two are for the communicator's set-up, before other threads use the transport. With
 * `offers`, keys of memory that is registered from now on carry a fabric handle. */
void xccl_ipc_set_reach(void *transport, int peer, xccl_ipc_reach reach);
void xccl_ipc_offer_fabric(void *transport, bool offers);

/* The address at which this rank's kernels reach a target, or why there is none. */
xccl_status xccl_ipc_map(void *target, void **out);

/* Makes the copier of an endpoint that will move GPU memory, so that no write has to. Blocks. */
xccl_status xccl_ipc_prepare_copies(void *endpoint);

/* Lets peers fetch a copy of `descriptor` under `*number`, until `*registration` is deregistered as
 * a range is. */
xccl_status xccl_ipc_offer_descriptor(void *transport, int descriptor, void **registration,
                                      uint64_t *number);

/* Blocks. The caller closes the descriptor. */
xccl_status xccl_ipc_fetch_descriptor(void *transport, int peer, uint64_t number, int *out);

#endif
