/* Loads and launches kernels that XCCL_KERNEL defines (xccl/device/target.h), on either backend. */
#ifndef XCCL_KERNEL_H
#define XCCL_KERNEL_H

#include <xccl/device.h>

/* What XCCL_KERNEL defines. The CMake function xccl_add_kernels supplies the image. */
typedef struct xccl_kernel_code {
    size_t struct_size; /* sizeof(xccl_kernel_code) */
    const char *entry;  /* the kernel's name in the image */
    const void *image;  /* a fat binary, cubin or PTX; NULL in a build without CUDA */
    void (*host)(const void *arguments, xccl_team team);
    size_t argument_bytes;
    uint64_t headers_mark; /* XCCL_HEADERS_MARK where `host` was compiled; 0 if filled by hand */
} xccl_kernel_code;

typedef struct xccl_kernel xccl_kernel;

/* Loads the kernel completely, so that no launch has to. The device loads each image once; the
 * driver may make that wait for running kernels. The image must stay until the kernel is
 * unloaded. Any thread may load kernels, and launch them. Code or an image that was not compiled
 * with this library's device headers is XCCL_MISMATCH. */
XCCL_API xccl_status xccl_kernel_load(xccl_device *device, const xccl_kernel_code *code,
                                      xccl_kernel **out);

/* No launch of it may be unfinished. Takes NULL. */
XCCL_API void xccl_kernel_unload(xccl_kernel *kernel);

/* How many blocks of this shape the device holds at one time. Blocks that wait for each other must
 * all be resident: share this number among the ranks on the device. */
XCCL_API xccl_status xccl_kernel_resident_blocks(xccl_kernel *kernel, uint32_t threads,
                                                 uint32_t shared_bytes, uint32_t *out);

/* Launches that share an order run one after another, whatever their streams. A graph that has
 * captured some takes its place in the order each time that it is replayed, by two event nodes;
 * XCCL_ORDER_REPLAYS=0 leaves those out. A stream may be destroyed between launches. One thread
 * launches or replays in an order at a time. */
typedef struct xccl_order xccl_order;

XCCL_API xccl_status xccl_order_create(xccl_device *device, xccl_order **out);

/* No launch in it may be unfinished, or be replayed later. Takes NULL. */
XCCL_API void xccl_order_destroy(xccl_order *order);

/* Whether all in the order so far has ended. Any thread may ask; does not wait for a kernel. */
XCCL_API xccl_status xccl_order_is_idle(xccl_order *order, bool *out);

/* Whether a CUDA graph has captured a launch. */
XCCL_API bool xccl_order_was_captured(const xccl_order *order);

/* Programmatic dependent launch. The body still starts after the kernel before it has ended; only
 * the cost of launching overlaps. Early blocks hold their SMs, so count them as resident. Ignored
 * where the kernel was compiled for less than sm_90, and with XCCL_EARLY_LAUNCH=0. A launch in an
 * order ignores the second flag while the device has another order: the next kernel could take all
 * the SMs that the other's kernels need. */
enum {
    XCCL_LAUNCH_EARLY = 1,     /* this kernel may be placed while the one before it runs */
    XCCL_LAUNCH_NEXT_EARLY = 2 /* the next one may be placed while this one runs */
};

typedef struct xccl_launch_config {
    size_t struct_size; /* sizeof(xccl_launch_config) */
    uint32_t blocks;
    uint32_t threads;
    xccl_stream stream;
    uint32_t shared_bytes; /* for xccl_shared_memory */
    uint32_t flags;
    xccl_order *order; /* or NULL */
} xccl_launch_config;

/* Copies the arguments and queues the kernel. The host backend gives each thread of the team a CPU
 * thread, and returns when all have ended. From sm_90 on the kernel runs in the memory sync domain
 * that XCCL_SYNC_DOMAIN names. While it runs, it needs system scope to synchronise with a kernel of
 * another domain. */
XCCL_API xccl_status xccl_launch(xccl_kernel *kernel, const xccl_launch_config *config,
                                 const void *arguments);

/* What xccl/device/target.h calls. Programs need not. */

/* Each CUDA source calls this as it is loaded. After a mark other than the library's, opening a
 * device and xccl_comm_synchronize fail with XCCL_MISMATCH. */
XCCL_API void xccl_headers_announce(uint64_t mark, const char *source);

/* Waits for all threads of the block, orders their accesses, and says whether all passed true. */
XCCL_API bool xccl_host_block_all(struct xccl_host_block *block, bool vote);

/* The block's shared memory, aligned to 128 bytes. */
XCCL_API void *xccl_host_block_shared(struct xccl_host_block *block);

/* Spends one turn of a wait that has taken `turns` so far: spins, then yields, then sleeps. */
XCCL_API void xccl_host_pause(uint32_t turns);

#endif
