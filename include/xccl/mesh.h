/* A mesh is a memory channel to every rank of this host, itself included, and a barrier across
 * them: see xccl/device/mesh.h. */
#ifndef XCCL_MESH_H
#define XCCL_MESH_H

#include <xccl/comm.h>

typedef struct xccl_mesh xccl_mesh;

/* Registers and connects two buffers, which may be the same one, or NULL with 0 bytes for a barrier
 * alone. They must outlive the mesh, and sizes may differ between ranks. All ranks call it, and it
 * blocks until all have; if it fails on one it fails on all. */
XCCL_API xccl_status xccl_mesh_create(xccl_comm *comm, void *send, size_t send_bytes, void *recv,
                                      size_t recv_bytes, xccl_mesh **out);

/* Local. This rank's kernels must have finished with it. Takes NULL. */
XCCL_API xccl_status xccl_mesh_destroy(xccl_mesh *mesh);

XCCL_API xccl_status xccl_mesh_get_handle(const xccl_mesh *mesh, xccl_mesh_handle *out);

#endif
