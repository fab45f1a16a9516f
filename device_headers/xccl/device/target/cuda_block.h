/* Blocks, time and kernel entries of xccl/device/target.h, on a GPU. */
#ifndef XCCL_DEVICE_TARGET_CUDA_BLOCK_H
#define XCCL_DEVICE_TARGET_CUDA_BLOCK_H

#include <xccl/device/target.h>

enum {
    XCCL_WARP_THREADS = 32,
    XCCL_TURNS_PER_CHECK = 4096 /* about 1 ms: a check reads host memory across the bus */
};

/* The whole grid of a one-dimensional launch. */
XCCL_INLINE xccl_team xccl_this_team(void)
{
    xccl_team team = {threadIdx.x, blockDim.x, blockIdx.x, gridDim.x, 0};
    return team;
}

XCCL_INLINE void xccl_block_sync(xccl_team)
{
    __syncthreads();
}

XCCL_INLINE bool xccl_block_all(bool vote, xccl_team)
{
    return __syncthreads_and(vote) != 0;
}

XCCL_INLINE bool xccl_warp_all(bool vote)
{
    return __all_sync(~0u, vote) != 0;
}

XCCL_INLINE float xccl_warp_sum(float value)
{
    XCCL_UNROLL
    for (int distance = XCCL_WARP_THREADS / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

XCCL_INLINE void *xccl_shared_memory(xccl_team)
{
    extern __shared__ __align__(128) unsigned char xccl_shared_bytes[];
    return xccl_shared_bytes;
}

XCCL_INLINE void xccl_pause(uint32_t)
{
}

XCCL_INLINE uint64_t xccl_now_ns(void)
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* Each line of a kernel's arguments misses the constant cache once, and a short kernel would take
 * those misses one after another. So this reads the first lines together, and before the wait for
 * the kernel ahead. The sleep does nothing but keep the reads. */
XCCL_HELPER void xccl_kernel_prefetch(const void *arguments, uint32_t bytes)
{
    uint32_t seen = 0;
    XCCL_UNROLL
    for (uint32_t at = 0; at + 4 <= bytes && at < 512; at += 64)
        seen ^= *(const uint32_t *)((const uint8_t *)arguments + at);
#if __CUDA_ARCH__ >= 700
    if (seen == 0x9e3779b9u)
        __nanosleep(0);
#endif
}

/* The wait comes first: the other way round, early kernels pile up and starve other ranks. */
XCCL_HELPER void xccl_kernel_begin(xccl_launch_handle launch)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    if (launch.next_early)
        asm volatile("griddepcontrol.launch_dependents;");
#else
    (void)launch;
#endif
}

/* A stream knows no outcome but an end, so a kernel that has failed must not end. */
XCCL_HELPER void xccl_kernel_hold(const xccl_context *context)
{
    while (!xccl_load_acquire32(&context->status->released)) {
#if __CUDA_ARCH__ >= 700
        __nanosleep(100000);
#endif
    }
}

/* A thread that failed, or skipped work, has raised the flag itself, so its peek sees it. The
 * release pairs with the wait of the order's next stream, or with the host's read. */
XCCL_HELPER void xccl_kernel_end(xccl_launch_handle launch)
{
    if (!launch.ended && !launch.holding)
        return;
    bool holds = __syncthreads_or(launch.holding && xccl_local_peek(&launch.holding->failed)) != 0;
    if (threadIdx.x != 0)
        return;
    if (holds)
        xccl_kernel_hold(launch.holding);
    if (launch.ended)
        xccl_add_release(launch.ended, 1);
}

/* Without __grid_constant__, indexing an array in the arguments copies them to local memory. */
#define XCCL_KERNEL(name, arguments_type, body)                                                   \
    extern "C" __global__ void __launch_bounds__(1024)                                            \
        name##_entry(const __grid_constant__ arguments_type arguments, xccl_launch_handle launch) \
    {                                                                                             \
        xccl_kernel_prefetch(&arguments, alignof(arguments_type) >= 4 ? sizeof arguments : 0);    \
        xccl_kernel_begin(launch);                                                                \
        body(&arguments, xccl_this_team());                                                       \
        xccl_kernel_end(launch);                                                                  \
    }                                                                                             \
    extern const struct xccl_kernel_code name

#endif
