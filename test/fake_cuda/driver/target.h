/* A third target for xccl/device/target.h, which the build puts before each source of kernels. It
 * is the host's, but with a GPU's warps and multicast, and it takes the paths that a GPU takes.
 *
 * The sources are compiled with -fsanitize=thread and linked with access.c in place of the
 * sanitizer, so that the driver sees every load, store and atomic. */
#ifndef XCCL_TEST_FAKE_CUDA_TARGET_H
#define XCCL_TEST_FAKE_CUDA_TARGET_H

#include <string.h>

void *memcpy(void *to, const void *from, size_t bytes) __asm__("fake_memcpy");

/* This file takes the place of these two headers. */
#define XCCL_DEVICE_TARGET_HOST_BLOCK_H
#define XCCL_DEVICE_TARGET_NO_MULTICAST_H
#include <xccl/device/target.h>

#include "device_calls.h"

#undef XCCL_ON_GPU
#define XCCL_ON_GPU 1
#define XCCL_HAS_BULK 1 /* each such copy is done when its call returns */
#undef XCCL_UNROLL
#define XCCL_UNROLL

enum { XCCL_WARP_THREADS = 32, XCCL_TURNS_PER_CHECK = 32, XCCL_HAS_MULTICAST = 1 };

#define xccl_load_vector fake_load_vector
#define xccl_store_vector fake_store_vector
#define xccl_load_vector_once fake_load_vector
#define xccl_store_vector_once fake_store_vector
#define xccl_multicast_load_reduce fake_multimem_load_reduce
#define xccl_multicast_store fake_multimem_store
#define xccl_multicast_reduce_into fake_multimem_reduce
#define xccl_multicast_fence fake_alias_fence

XCCL_INLINE bool xccl_block_all(bool vote, xccl_team team)
{
    (void)team;
    return fake_block_sum(!vote) == 0;
}

XCCL_INLINE void xccl_block_sync(xccl_team team)
{
    xccl_block_all(true, team);
}

XCCL_INLINE bool xccl_warp_all(bool vote)
{
    return fake_warp_sum(!vote) == 0;
}

XCCL_INLINE float xccl_warp_sum(float value)
{
    return fake_warp_sum(value);
}

XCCL_INLINE void *xccl_shared_memory(xccl_team team)
{
    (void)team;
    return fake_shared_memory();
}

XCCL_INLINE void xccl_pause(uint32_t turns)
{
    (void)turns;
    fake_pause();
}

XCCL_INLINE uint64_t xccl_now_ns(void)
{
    return fake_clock_ns();
}

#define XCCL_KERNEL(name, arguments_type, body)                                                   \
    static void name##_entry(const void *arguments, xccl_team team)                               \
    {                                                                                             \
        body((const arguments_type *)arguments, team);                                            \
    }                                                                                             \
    __attribute__((constructor)) static void name##_register(void)                                \
    {                                                                                             \
        static fake_kernel kernel = {#name "_entry", name##_entry, sizeof(arguments_type), NULL}; \
        fake_kernel_register(&kernel);                                                            \
    }                                                                                             \
    extern const xccl_kernel_code name

#endif
