/* The cuda backend's kernels: kernel.c loads them, launch.c launches them. */
#ifndef XCCL_RUNTIME_CUDA_KERNEL_H
#define XCCL_RUNTIME_CUDA_KERNEL_H

#include "runtime/cuda/gpu.h"

/* The state of an xccl_kernel. */
typedef struct xccl_function {
    CUfunction handle;
    struct xccl_module *module;
    uint32_t launch_flags;            /* those that its code and XCCL_EARLY_LAUNCH allow */
    bool is_remote;                   /* runs in the remote memory sync domain */
    uint32_t most_shared_bytes;       /* that the GPU has for it */
    atomic_uint allowed_shared_bytes; /* that the driver lets a launch ask for so far */
} xccl_function;

enum { XCCL_REMEMBERED_CAPTURES = 16 };

typedef struct xccl_capture_tail {
    cuuint64_t capture;
    CUstream stream;
    CUgraphNode node; /* the order's latest launch in that capture */
    CUgraphNode mark; /* records the order's event after it, or NULL */
} xccl_capture_tail;

/* The state of an xccl_order. */
typedef struct xccl_order_tails {
    unsigned long long stream_id; /* of the latest plain launch; unlike a handle, never reused */
    _Atomic(CUevent) latest;      /* ends with the latest launch or replay; NULL before a capture */
    xccl_capture_tail captures[XCCL_REMEMBERED_CAPTURES]; /* the latest first */
} xccl_order_tails;

/* Lets launches ask for this much shared memory. The GPU's context must be current. */
xccl_status xccl_function_allow_shared(xccl_function *function, uint32_t shared_bytes);

/* Entries of the backend's table. */
xccl_status xccl_cuda_load_kernel(xccl_kernel *kernel);
void xccl_cuda_unload_kernel(xccl_kernel *kernel);
xccl_status xccl_cuda_resident_blocks(xccl_kernel *kernel, uint32_t threads, uint32_t shared_bytes,
                                      uint32_t *out);
xccl_status xccl_cuda_launch(xccl_kernel *kernel, const xccl_launch_config *config,
                             const void *arguments);
void xccl_cuda_finish_order(xccl_order *order);
xccl_status xccl_cuda_order_is_idle(xccl_order *order, bool *out);

#endif
