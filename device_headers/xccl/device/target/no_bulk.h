/* The calls of cuda_bulk.h for targets without a copy unit: each copy is done when it returns. */
#ifndef XCCL_DEVICE_TARGET_NO_BULK_H
#define XCCL_DEVICE_TARGET_NO_BULK_H

#include <xccl/device/target.h>

enum { XCCL_HAS_BULK = 0 };

XCCL_INLINE void xccl_async_fence(void)
{
}

XCCL_HELPER void xccl_async_flag_open(uint64_t *flag)
{
    *flag = 0;
}

XCCL_HELPER void xccl_async_flag_close(const uint64_t *flag)
{
    (void)flag;
}

XCCL_HELPER void xccl_async_flag_flip(uint64_t *flag)
{
    *flag ^= 1;
}

XCCL_HELPER bool xccl_async_flag_left(const uint64_t *flag, uint32_t parity)
{
    return *flag != parity;
}

XCCL_HELPER void xccl_async_load(void *shared, const void *from, uint32_t bytes, uint64_t *flag)
{
    xccl_copy_alone(shared, from, bytes);
    xccl_async_flag_flip(flag);
}

XCCL_HELPER void xccl_async_store(void *to, const void *shared, uint32_t bytes)
{
    xccl_copy_alone(to, shared, bytes);
}

XCCL_HELPER void xccl_async_wait_reads(bool but_latest)
{
    (void)but_latest;
}

XCCL_HELPER void xccl_async_wait_writes(void)
{
}

#endif
