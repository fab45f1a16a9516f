/* For targets without multimem instructions. XCCL_HAS_MULTICAST guards every call of these. */
#ifndef XCCL_DEVICE_TARGET_NO_MULTICAST_H
#define XCCL_DEVICE_TARGET_NO_MULTICAST_H

#include <xccl/device/target.h>

enum { XCCL_HAS_MULTICAST = 0 };

XCCL_HELPER void xccl_multicast_fence(void)
{
}

XCCL_HELPER xccl_vector xccl_multicast_load_reduce(xccl_dtype dtype, xccl_op op, const void *from)
{
    (void)dtype, (void)op, (void)from;
    xccl_vector none = {0, 0};
    return none;
}

XCCL_HELPER void xccl_multicast_store(void *to, xccl_vector value)
{
    (void)to, (void)value;
}

XCCL_HELPER void xccl_multicast_reduce_into(xccl_dtype dtype, xccl_op op, void *to,
                                            xccl_vector value)
{
    (void)dtype, (void)op, (void)to, (void)value;
}

#endif
