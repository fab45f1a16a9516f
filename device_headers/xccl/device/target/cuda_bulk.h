/* The bulk copies of sm_90, for xccl/device/bulk.h. Both ends and the size are multiples of 16. A
 * `flag` is an mbarrier in shared memory, whose parity flips each time a load has landed. */
#ifndef XCCL_DEVICE_TARGET_CUDA_BULK_H
#define XCCL_DEVICE_TARGET_CUDA_BULK_H

#include <xccl/device/target.h>

enum { XCCL_HAS_BULK = 1 };

XCCL_HELPER uint32_t xccl_shared_address(const void *pointer)
{
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/* Orders ordinary accesses with those of the copy unit, both ways. */
XCCL_INLINE void xccl_async_fence(void)
{
    asm volatile("fence.proxy.async;" ::: "memory");
}

XCCL_HELPER void xccl_async_flag_open(uint64_t *flag)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(xccl_shared_address(flag))
                 : "memory");
}

XCCL_HELPER void xccl_async_flag_close(uint64_t *flag)
{
    asm volatile("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(xccl_shared_address(flag))
                 : "memory");
}

/* For a load that was made without the copy unit. */
XCCL_HELPER void xccl_async_flag_flip(uint64_t *flag)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(xccl_shared_address(flag))
                 : "memory");
}

XCCL_HELPER bool xccl_async_flag_left(uint64_t *flag, uint32_t parity)
{
    uint32_t left;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                 " selp.u32 %0, 1, 0, p; }"
                 : "=r"(left)
                 : "r"(xccl_shared_address(flag)), "r"(parity)
                 : "memory");
    return left != 0;
}

XCCL_HELPER void xccl_async_load(void *shared, const void *from, uint32_t bytes, uint64_t *flag)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
                 " cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(xccl_shared_address(shared)),
                 "l"(xccl_global_address(from)), "r"(bytes), "r"(xccl_shared_address(flag))
                 : "memory");
}

XCCL_HELPER void xccl_async_store(void *to, const void *shared, uint32_t bytes)
{
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                 " cp.async.bulk.commit_group;" ::"l"(xccl_global_address(to)),
                 "r"(xccl_shared_address(shared)), "r"(bytes)
                 : "memory");
}

/* Waits until this thread's stores, or all but the latest, have read their sources. */
XCCL_HELPER void xccl_async_wait_reads(bool but_latest)
{
    if (but_latest)
        asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
    else
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

XCCL_HELPER void xccl_async_wait_writes(void)
{
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

#endif
