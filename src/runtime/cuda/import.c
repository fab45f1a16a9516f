#include "runtime/cuda/share.h"

#include "runtime/cuda/memory.h"
#include "runtime/memfd.h"

#include <string.h>

static bool is_on(const xccl_device *device, const xccl_share *share)
{
    return memcmp(device->info.uuid, share->gpu_uuid, sizeof share->gpu_uuid) == 0;
}

xccl_status xccl_cuda_check_importable(xccl_device *device, const xccl_share *share)
{
    if (share->obstacle == XCCL_OBSTACLE_PAGEABLE)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "a GPU cannot reach ordinary host memory, such as malloc "
                         "gives; allocate it with xccl_alloc_host");
    if (!share->on_gpu || share->obstacle == XCCL_OBSTACLE_MANAGED || is_on(device, share))
        return XCCL_OK;
    if (share->obstacle == XCCL_OBSTACLE_POOL)
        return xccl_fail(XCCL_UNSUPPORTED, "another GPU cannot map memory from a pool of "
                                           "cudaMallocAsync; allocate it with xccl_alloc");

    /* A GPU that this process does not see, or one on a fabric, may still be mapped; only trying
     * tells. */
    int owner = share->kind == XCCL_SHARE_FABRIC ? -1 : xccl_gpu_find(share->gpu_uuid);
    if (owner < 0 || xccl_cuda_reaches(device, owner))
        return XCCL_OK;
    return xccl_fail(XCCL_UNSUPPORTED, "GPU %d has no peer access to GPU %d", device->info.ordinal,
                     owner);
}

bool xccl_cuda_has_atomics_with(xccl_device *device, const uint8_t gpu_uuid[16])
{
    int owner = xccl_gpu_find(gpu_uuid);
    int is_native = 0;
    return owner >= 0 &&
           xccl_cu.DeviceGetP2PAttribute(&is_native,
                                         CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                         xccl_gpu_of(device)->handle, owner) == CUDA_SUCCESS &&
           is_native;
}

static xccl_status map_chunk(CUdeviceptr address, size_t bytes, void *shareable,
                             CUmemAllocationHandleType type)
{
    CUmemGenericAllocationHandle handle = 0;
    xccl_status status = XCCL_CU(MemImportFromShareableHandle, &handle, shareable, type);
    if (status != XCCL_OK)
        return status;
    status = XCCL_CU(MemMap, address, bytes, 0, handle, 0);
    (void)xccl_cu.MemRelease(handle); /* the mapping keeps the chunk alive */
    return status;
}

static xccl_status map_chunks(const xccl_gpu *gpu, const xccl_share *share, const int *descriptors,
                              CUdeviceptr *base)
{
    xccl_status status =
        XCCL_CU(MemAddressReserve, base, share->span_bytes, gpu->granularity, 0, 0);
    if (status != XCCL_OK)
        return status;

    size_t mapped = 0;
    if (share->kind == XCCL_SHARE_FABRIC) {
        status = map_chunk(*base, share->span_bytes, (void *)share->handle, XCCL_HANDLE_FABRIC);
        mapped = status == XCCL_OK ? share->span_bytes : 0;
    }
    for (uint32_t chunk = 0; chunk < share->descriptors && status == XCCL_OK; chunk++) {
        size_t bytes = xccl_share_chunk_bytes(share, chunk);
        status = map_chunk(*base + mapped, bytes, (void *)(uintptr_t)descriptors[chunk],
                           CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
        if (status == XCCL_OK)
            mapped += bytes;
    }
    if (status == XCCL_OK)
        status = xccl_gpu_allow(gpu, *base, mapped);
    if (status == XCCL_OK)
        return XCCL_OK;

    if (mapped)
        (void)xccl_cu.MemUnmap(*base, mapped);
    (void)xccl_cu.MemAddressFree(*base, share->span_bytes);
    return status;
}

static xccl_status open_legacy(const xccl_share *share, CUdeviceptr *base)
{
    CUipcMemHandle handle;
    memcpy(&handle, share->handle, sizeof handle);
    return XCCL_CU(IpcOpenMemHandle, base, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

static xccl_status map(const xccl_gpu *gpu, const xccl_share *share, const int *descriptors,
                       xccl_mapping *out)
{
    if (share->kind == XCCL_SHARE_MEMFD) {
        xccl_status status = xccl_memfd_map(descriptors[0], share->span_bytes, out);
        return status == XCCL_OK ? xccl_gpu_pin(out) : status;
    }

    CUdeviceptr base = 0;
    xccl_status status = share->kind == XCCL_SHARE_LEGACY
                             ? open_legacy(share, &base)
                             : map_chunks(gpu, share, descriptors, &base);
    if (status == XCCL_OK)
        *out = (xccl_mapping){.base = (uint8_t *)(uintptr_t)base,
                              .bytes = share->span_bytes,
                              .kind = (xccl_share_kind)share->kind,
                              .descriptor = -1};
    else if (share->kind != XCCL_SHARE_FABRIC && xccl_gpu_find(share->gpu_uuid) < 0)
        (void)xccl_fail(status,
                        "cannot map memory of a GPU that this process does not see: %s; list all "
                        "GPUs of the job in CUDA_VISIBLE_DEVICES",
                        xccl_last_error());
    return status;
}

xccl_status xccl_cuda_map(xccl_device *device, const xccl_share *share, const int *descriptors,
                          xccl_mapping *out)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = map(xccl_gpu_of(device), share, descriptors, out);
    return xccl_gpu_leave(&visit);
}

/* Memory from cudaMalloc belongs to a context. */
static xccl_status reach_context_of(const xccl_gpu *gpu, const xccl_share *share)
{
    CUcontext owner = NULL;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_CONTEXT;
    void *value = (void *)&owner;
    xccl_status status = XCCL_CU(PointerGetAttributes, 1, &attribute, &value, share->address);
    if (status != XCCL_OK || owner == gpu->context)
        return status;
    if (!owner)
        return xccl_fail(XCCL_INVALID_USAGE, "cannot map memory that its owner has freed");
    if (is_on(&gpu->device, share))
        return xccl_fail(XCCL_UNSUPPORTED,
                         "memory from cudaMalloc cannot be mapped by another "
                         "context of its process and GPU; allocate it with xccl_alloc");
    CUresult result = xccl_cu.CtxEnablePeerAccess(owner, 0);
    if (result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
        return XCCL_OK;
    return xccl_driver_check(result, "cuCtxEnablePeerAccess");
}

static xccl_status grant_access(const xccl_gpu *gpu, const xccl_share *share)
{
    if (share->kind == XCCL_SHARE_LEGACY || share->obstacle == XCCL_OBSTACLE_NO_LEGACY_IPC)
        return reach_context_of(gpu, share);
    if (share->obstacle == XCCL_OBSTACLE_MANAGED || is_on(&gpu->device, share))
        return XCCL_OK;
    return xccl_gpu_allow(gpu, share->address - share->offset, share->span_bytes);
}

xccl_status xccl_cuda_grant_access(xccl_device *device, const xccl_share *share)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = grant_access(xccl_gpu_of(device), share);
    return xccl_gpu_leave(&visit);
}
