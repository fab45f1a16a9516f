/* Blocks, time and kernel entries of xccl/device/target.h, on CPU threads. */
#ifndef XCCL_DEVICE_TARGET_HOST_BLOCK_H
#define XCCL_DEVICE_TARGET_HOST_BLOCK_H

#include <xccl/device/target.h>
#include <xccl/stream.h>

enum {
    XCCL_WARP_THREADS = 1, /* so that small teams take the paths that a GPU's many warps take */
    XCCL_TURNS_PER_CHECK = 32
};

XCCL_INLINE bool xccl_block_all(bool vote, xccl_team team)
{
    return team.threads == 1 ? vote : xccl_host_block_all(team.host, vote);
}

XCCL_INLINE void xccl_block_sync(xccl_team team)
{
    xccl_block_all(true, team);
}

XCCL_INLINE bool xccl_warp_all(bool vote)
{
    return vote;
}

XCCL_INLINE float xccl_warp_sum(float value)
{
    return value;
}

XCCL_INLINE void *xccl_shared_memory(xccl_team team)
{
    return xccl_host_block_shared(team.host);
}

XCCL_INLINE void xccl_pause(uint32_t turns)
{
    xccl_host_pause(turns);
}

XCCL_INLINE uint64_t xccl_now_ns(void)
{
    return xccl_clock_ns();
}

/* xccl_add_kernels names the array that holds this file's fat binary. */
#ifdef XCCL_KERNEL_IMAGE
extern const unsigned char XCCL_KERNEL_IMAGE[];
#else
#define XCCL_KERNEL_IMAGE NULL
#endif

#define XCCL_KERNEL(name, arguments_type, body)                              \
    static void name##_entry(const void *arguments, xccl_team team)          \
    {                                                                        \
        body((const arguments_type *)arguments, team);                       \
    }                                                                        \
    extern const xccl_kernel_code name;                                      \
    const xccl_kernel_code name = {sizeof(xccl_kernel_code), #name "_entry", \
                                   XCCL_KERNEL_IMAGE,        name##_entry,   \
                                   sizeof(arguments_type),   XCCL_HEADERS_MARK}

#endif
