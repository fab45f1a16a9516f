/* The InfiniBand and RoCE ports of this machine, and which of them a rank would use. */
#ifndef XCCL_NIC_H
#define XCCL_NIC_H

#include <xccl/device.h>

/* Valid while `visit` runs. May gain fields at the end. */
typedef struct xccl_nic_info {
    char name[64]; /* "mlx5_0" */
    int port;      /* from 1 */
    bool roce;     /* else InfiniBand */
    int mtu;       /* in bytes */
    int gid_index; /* the GID that would be used; -1 if there is none */
    char gid[48];
    const char *unfit; /* static text that says why it cannot be used, or NULL */
    bool chosen;
} xccl_nic_info;

/* Calls `visit` for each port, in the order of their names. `chosen` marks the one for a rank on
 * `device`, which may be NULL. XCCL_UNSUPPORTED, with the reason, where there is no port at all. */
XCCL_API xccl_status xccl_nic_list(xccl_device *device,
                                   void (*visit)(void *user, const xccl_nic_info *nic), void *user);

#endif
