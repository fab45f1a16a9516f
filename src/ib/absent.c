/* Stands in for the transport in a build without the headers of libibverbs. */
#include "ib/ib.h"

#include <xccl/nic.h>

static xccl_status refuse(void)
{
    return xccl_fail(XCCL_UNSUPPORTED, "this build has no InfiniBand support; install the headers "
                                       "of libibverbs (Debian: libibverbs-dev) and build again");
}

xccl_status xccl_ib_probe(xccl_device *device)
{
    (void)device;
    return refuse();
}

xccl_status xccl_gpu_direct_probe(xccl_device *device)
{
    return xccl_ib_probe(device);
}

xccl_status xccl_ib_open(const xccl_transport_setup *setup, xccl_carrier *out)
{
    (void)setup;
    *out = (xccl_carrier){0};
    return XCCL_OK;
}

void xccl_ib_take_arrivals(void *transport, int peer)
{
    (void)transport;
    (void)peer;
}

xccl_status xccl_nic_list(xccl_device *device, void (*visit)(void *user, const xccl_nic_info *nic),
                          void *user)
{
    (void)device;
    (void)visit;
    (void)user;
    return refuse();
}
