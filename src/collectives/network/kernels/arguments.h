/* What the host tells the kernel that works across hosts.
 *
 * Every shard has one keeper on each host: its owner at home, and a delegate elsewhere. Only a
 * shard's keepers send it over the network. A keeper numbers its shards by position; 0 is its own.
 */
#ifndef XCCL_COLLECTIVES_NETWORK_KERNELS_ARGUMENTS_H
#define XCCL_COLLECTIVES_NETWORK_KERNELS_ARGUMENTS_H

#include "../../kernels/arguments.h"

/* A rank of the communicator, and its shard's place on this host. */
typedef struct xccl_seat {
    uint16_t host;
    uint16_t local_rank;
    uint16_t keeper; /* a local rank */
    uint16_t position;
} xccl_seat;

/* A peer on another host that this rank is a delegate of, or has as a delegate, or both. */
typedef struct xccl_link {
    uint16_t rank;
    uint16_t host;
    uint16_t position;       /* of its shard here; 0 if this rank does not keep it */
    uint16_t position_there; /* of this rank's shard; 0 if the peer does not keep it */
} xccl_link;

/* The same on all ranks. Each block has two halves of the scratch, in device memory:
 *     [positions][an inbox for each local rank, then an outbox], the host's sum of the own shard
 * and two halves of the staging buffer, in pinned memory:
 *     [positions] what leaves, [positions] what owners sent, [hosts] what delegates sent.
 * After those of all blocks come the signatures of calls: [2 halves][ranks][leaving, arrived]. */
typedef struct xccl_relay_layout {
    uint32_t blocks;
    uint32_t hosts;
    uint32_t positions;     /* the most shards that any rank keeps */
    uint32_t widest;        /* the most ranks on any host */
    uint32_t scratch_slots; /* in one half */
    uint32_t staging_slots;
    uint64_t slot; /* bytes */
} xccl_relay_layout;

/* All pointers are the device's. */
typedef struct xccl_relay_handle {
    xccl_relay_layout layout;
    xccl_mailbox_handle mailbox; /* for signatures alone */
    xccl_mesh_handle mesh;       /* over the scratch */
    uint8_t *scratch;
    uint8_t *staging;
    uint64_t signatures;    /* where they begin in it */
    uint32_t *halves;       /* [blocks] of the staging buffer, for the next exchange */
    const xccl_seat *seats; /* [size] */
    const uint16_t *owners; /* [kept] of the shard at each position */
    const xccl_link *links; /* [link_count] */
    const xccl_port_channel_handle *channels; /* [blocks][link_count] */
    uint32_t kept;
    uint32_t link_count;
    int32_t rank;
    int32_t size;
    int32_t host;
} xccl_relay_handle;

typedef struct xccl_relay_arguments {
    xccl_flow flow;
    uint64_t span; /* block b takes bytes [b * span, (b + 1) * span) of every shard */
    uint64_t step; /* of which this many make a piece */
    xccl_arithmetic arithmetic;
    bool reduces;
    int32_t root_host; /* where the flow has a root */
    int32_t root_local_rank;
    xccl_signed_call compared;
    uint64_t call;
    char label[16];
    xccl_relay_handle relay;
} xccl_relay_arguments;

enum { XCCL_RELAY_SHARED_BYTES = 3 << 10 };

#endif
