/* A port channel lets one kernel thread ask for a transfer, which a proxy carries out over any
 * transport: see xccl/device/port_channel.h.
 *
 * A signal or an add lands after all that was posted before it. A put may pass an earlier add.
 *
 * Between host buffers, pinned or not, the proxy needs no CUDA call. GPU memory that it must copy
 * should come from xccl_alloc: a copy of other memory can wait for the application's CUDA calls,
 * while those wait for the kernel. */
#ifndef XCCL_PORT_CHANNEL_H
#define XCCL_PORT_CHANNEL_H

#include <xccl/proxy.h>
#include <xccl/semaphore.h>

typedef struct xccl_port_channel xccl_port_channel;

/* Joins a semaphore made with XCCL_SIGNAL_FROM_HOST, the peer's memory that puts and adds reach,
 * and this rank's that puts read. Channels may share all three, and either memory may be NULL.
 * `proxy` is NULL for the communicator's default one.
 *
 * Blocks until the peer has posted its end of the semaphore, and involves no other rank. Allowed
 * during a capture, and while this rank's kernels run. The peer needs no channel to be written to,
 * and its end of the connection may be XCCL_END_CPU. */
XCCL_API xccl_status xccl_port_channel_create(xccl_semaphore *semaphore, xccl_memory *remote,
                                              xccl_memory *local, xccl_proxy *proxy,
                                              xccl_port_channel **out);

/* This rank's kernels must have finished with it. What they posted is carried out first, even if
 * the proxy is stopped. Takes NULL. */
XCCL_API xccl_status xccl_port_channel_destroy(xccl_port_channel *channel);

XCCL_API xccl_status xccl_port_channel_get_handle(const xccl_port_channel *channel,
                                                  xccl_port_channel_handle *out);

/* A port channel to every rank of the communicator, itself included. */
typedef struct xccl_port_mesh xccl_port_mesh;

/* Zero in a field asks for its default. NULL in place of a config asks for all defaults. */
typedef struct xccl_port_mesh_config {
    size_t struct_size;       /* sizeof(xccl_port_mesh_config) */
    xccl_transport transport; /* to every rank, and the same on all */
    xccl_proxy *proxy;
} xccl_port_mesh_config;

/* Registers and connects two buffers, which may be the same one, or NULL with 0 bytes. They must
 * outlive the mesh, and sizes may differ between ranks. All ranks call it, and it blocks until all
 * have; if it fails on one it fails on all. */
XCCL_API xccl_status xccl_port_mesh_create(xccl_comm *comm, void *send, size_t send_bytes,
                                           void *recv, size_t recv_bytes,
                                           const xccl_port_mesh_config *config,
                                           xccl_port_mesh **out);

/* Local, and as xccl_port_channel_destroy. Peers must have finished writing. Takes NULL. */
XCCL_API xccl_status xccl_port_mesh_destroy(xccl_port_mesh *mesh);

XCCL_API xccl_status xccl_port_mesh_get_handle(const xccl_port_mesh *mesh,
                                               xccl_port_mesh_handle *out);

#endif
