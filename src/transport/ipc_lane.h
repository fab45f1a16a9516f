/* All that a rank sends to one peer of its host, in order. An operation takes one of three ways:
 * the calling CPU, between host buffers that are mapped; a copier, where GPU memory is involved; or
 * the relay to the peer's service. Where the way changes, the lane waits for the others to drain.
 * Any thread may call these. */
#ifndef XCCL_TRANSPORT_IPC_LANE_H
#define XCCL_TRANSPORT_IPC_LANE_H

#include "transport/ipc_client.h"

typedef struct xccl_ipc_lane xccl_ipc_lane;

/* A peer's range. */
typedef struct xccl_ipc_target {
    xccl_ipc_lane *lane;
    uint64_t region;
    xccl_import *import; /* NULL where it cannot be mapped */
    uint8_t *address;
    bool on_gpu;
    bool is_relayed;
    bool relays_adds;    /* also where it is mapped, if only its owner's GPU can add atomically */
    xccl_status refusal; /* why it cannot be mapped */
    char *reason;
} xccl_ipc_target;

/* `setup` outlives the lane. */
xccl_status xccl_ipc_lane_create(const xccl_transport_setup *setup, int peer, xccl_ipc_lane **out);

/* Takes NULL. */
void xccl_ipc_lane_destroy(xccl_ipc_lane *lane);

/* Blocks to open the relay, which relayed targets need. */
xccl_status xccl_ipc_lane_open_relay(xccl_ipc_lane *lane);

/* Blocks to make the copier, which the first operation on GPU memory would make otherwise. */
xccl_status xccl_ipc_lane_open_copier(xccl_ipc_lane *lane);

/* Blocks until the copies that have started have ended. */
void xccl_ipc_lane_finish_copies(xccl_ipc_lane *lane);

/* As in xccl_transport_table. Every endpoint to the peer is the lane itself. */
xccl_status xccl_ipc_lane_write(void *endpoint, const xccl_transfer *transfer);
xccl_status xccl_ipc_lane_add(void *endpoint, const xccl_transfer *transfer);
xccl_status xccl_ipc_lane_flush(void *endpoint, uint64_t *ticket);
xccl_status xccl_ipc_lane_poll(void *endpoint, xccl_progress *progress);
void xccl_ipc_lane_disconnect(void *endpoint);

#endif
