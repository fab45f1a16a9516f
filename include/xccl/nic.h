/* The network ports of this machine, and which of them a rank would use. Any thread may ask. */
#ifndef XCCL_NIC_H
#define XCCL_NIC_H

#include <xccl/device.h>

/* An InfiniBand or RoCE port. Valid during the visit. */
typedef struct xccl_nic_info {
    char name[64]; /* "mlx5_0" */
    int port;      /* from 1 */
    bool roce;     /* else InfiniBand */
    int mtu;       /* in bytes */
    int gid_index; /* the GID that would be used; -1 if there is none */
    char gid[48];
    const char *unfit; /* static text that says why it cannot be used, or NULL */
    bool chosen;
    bool routable; /* the GID is of RoCE v2 and not link-local, so its packets pass a router */
    int numa_node; /* -1 if unknown */
} xccl_nic_info;

/* Calls `visit` for each port, in the order of their names. `chosen` marks the one for a rank on
 * `device`, which may be NULL. XCCL_UNSUPPORTED, with the reason, where there is no port at all. */
XCCL_API xccl_status xccl_nic_list(xccl_device *device,
                                   void (*visit)(void *user, const xccl_nic_info *nic), void *user);

/* XCCL_OK if the chosen port would read and write the device's memory directly; XCCL_UNSUPPORTED,
 * with the reason, if transfers would be staged. Blocks for the test that a communicator runs. */
XCCL_API xccl_status xccl_gpu_direct_probe(xccl_device *device);

enum { XCCL_INTERFACE_CAPACITY = 96 }; /* holds any interface's description and its terminator */

/* Describes the interface that sockets to other hosts would use, as "eth0 (192.0.2.1)". Reads
 * XCCL_SOCKET_IFNAME. In a job, one that has the root's address goes first. */
XCCL_API xccl_status xccl_interface_probe(char *out, size_t capacity);

#endif
