/* The built-in algorithms across hosts: their buffers, their channels, and launching them. */
#ifndef XCCL_COLLECTIVES_NETWORK_NETWORK_H
#define XCCL_COLLECTIVES_NETWORK_NETWORK_H

#include "../builtin.h"
#include "links.h"

typedef struct xccl_network {
    const xccl_builtins *builtins;
    xccl_kernel *kernel;
    xccl_mailbox *mailbox;
    xccl_mesh *mesh;
    xccl_routes routes;
    void *tables; /* in device memory */
    xccl_links links;
    xccl_relay_arguments arguments; /* the handle stays; each launch fills in the rest */
} xccl_network;

/* Makes what a host needs by itself. All ranks call it, on a zeroed struct. Release that whether or
 * not it succeeds. */
xccl_status xccl_network_create(const xccl_builtins *builtins, xccl_network *network);
void xccl_network_release(xccl_network *network);

/* The algorithm of a valid call: `forced`, unless that is -1 or cannot carry it out. */
xccl_builtin xccl_network_builtin_for(const xccl_topology *topology, const xccl_call *call,
                                      int32_t forced);

/* The first call blocks until the linked peers have made theirs. */
xccl_status xccl_network_connect(xccl_network *network);

/* These connect, then do as xccl_builtins_launch and xccl_builtins_compare. */
xccl_status xccl_network_launch(xccl_network *network, xccl_builtin builtin, const xccl_call *call,
                                const xccl_signed_call *compared, uint64_t number);
xccl_status xccl_network_compare(xccl_network *network, const xccl_call *call,
                                 const xccl_signed_call *compared, uint64_t number);

#endif
