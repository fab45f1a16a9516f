/* The cuda backend's device: one context on one GPU. */
#ifndef XCCL_RUNTIME_CUDA_GPU_H
#define XCCL_RUNTIME_CUDA_GPU_H

#include "runtime/backend.h"
#include "runtime/cuda/driver.h"

#include <pthread.h>

/* CU_MEM_HANDLE_TYPE_FABRIC, which headers before CUDA 12.3 lack. */
#define XCCL_HANDLE_FABRIC ((CUmemAllocationHandleType)8)

typedef struct xccl_gpu {
    xccl_device device;
    CUdevice handle;
    CUcontext context;
    bool holds_primary;
    CUstream stream; /* for xccl_memcpy and xccl_memset; never waits for a kernel */
    CUmemAllocationProp chunk_properties;
    size_t granularity;
    int most_shared_bytes;
    xccl_kernel preloaded; /* the copiers' kernel; has no state if it could not be loaded */
    xccl_device *_Atomic copy_device; /* see copy_context.h; NULL until a copier needs it */

    pthread_mutex_t modules_lock;
    struct xccl_module *modules;
    pthread_mutex_t retired_lock;
    struct xccl_retiree *retired;
    size_t retired_bytes;
} xccl_gpu;

static inline xccl_gpu *xccl_gpu_of(xccl_device *device)
{
    return (xccl_gpu *)device;
}

/* A stretch of code in which the GPU's context is current. */
typedef struct xccl_visit {
    xccl_status status; /* of entering, and then of the work done meanwhile */
    bool pushed;
    bool relaxed;
    CUstreamCaptureMode callers_mode;
} xccl_visit;

static inline xccl_visit xccl_gpu_enter(const xccl_gpu *gpu)
{
    xccl_visit visit = {.status = XCCL_OK};
    CUcontext current = NULL;
    if (xccl_cu.CtxGetCurrent(&current) != CUDA_SUCCESS || current != gpu->context) {
        visit.status = XCCL_CU(CtxPushCurrent, gpu->context);
        visit.pushed = visit.status == XCCL_OK;
    }
    return visit;
}

/* Also keeps this thread's calls from breaking a capture, its own or another thread's. */
static inline xccl_visit xccl_gpu_enter_relaxed(const xccl_gpu *gpu)
{
    xccl_visit visit = xccl_gpu_enter(gpu);
    visit.callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    visit.relaxed = xccl_cu.ThreadExchangeStreamCaptureMode(&visit.callers_mode) == CUDA_SUCCESS;
    return visit;
}

/* Restores what the caller had, and returns the visit's status. */
static inline xccl_status xccl_gpu_leave(xccl_visit *visit)
{
    CUcontext popped = NULL;
    if (visit->relaxed)
        (void)xccl_cu.ThreadExchangeStreamCaptureMode(&visit->callers_mode);
    if (visit->pushed)
        (void)xccl_cu.CtxPopCurrent(&popped);
    return visit->status;
}

/* The ordinal of the GPU with this UUID, or -1 if this process does not see it. */
int xccl_gpu_find(const uint8_t uuid[16]);

xccl_status xccl_gpu_read_uuid(int ordinal, uint8_t uuid[16]);

/* Entries of the backend's table. */
xccl_status xccl_cuda_count_devices(int *devices, const char **why_none);
int xccl_cuda_current_device(void);
xccl_status xccl_cuda_open_device(int ordinal, xccl_device *opened, xccl_device **out);
void xccl_cuda_close_device(xccl_device *device);
xccl_status xccl_cuda_free_bytes(xccl_device *device, size_t *out);
bool xccl_cuda_reaches(xccl_device *device, int ordinal);

#endif
