#include "runtime/cuda/memory.h"

#include "platform/numa.h"
#include "runtime/cuda/retire.h"
#include "runtime/memfd.h"

#include <string.h>

xccl_pointer_kind xccl_gpu_locate(const xccl_gpu *gpu, const void *pointer)
{
    unsigned type = 0;
    unsigned managed = 0;
    int ordinal = -1;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *values[] = {&type, &managed, &ordinal};
    if (!pointer)
        return XCCL_POINTER_HOST;
    CUresult result = xccl_cu.PointerGetAttributes(sizeof values / sizeof *values, attributes,
                                                   values, xccl_cu_address(pointer));
    if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CONTEXT)
        return XCCL_POINTER_HOST;
    /* Where the driver cannot say, the CPU must not touch it. */
    if (result != CUDA_SUCCESS || managed)
        return XCCL_POINTER_DEVICE;
    if (type == CU_MEMORYTYPE_DEVICE)
        return ordinal == gpu->device.info.ordinal ? XCCL_POINTER_DEVICE
                                                   : XCCL_POINTER_OTHER_DEVICE;
    return type == CU_MEMORYTYPE_HOST ? XCCL_POINTER_PINNED : XCCL_POINTER_HOST;
}

bool xccl_gpu_is_host_memory(const xccl_gpu *gpu, const void *pointer)
{
    xccl_pointer_kind kind = xccl_gpu_locate(gpu, pointer);
    return kind == XCCL_POINTER_HOST || kind == XCCL_POINTER_PINNED;
}

xccl_pointer_kind xccl_cuda_locate(xccl_device *device, const void *pointer)
{
    xccl_visit visit = xccl_gpu_enter(xccl_gpu_of(device));
    xccl_pointer_kind kind = xccl_gpu_locate(xccl_gpu_of(device), pointer);
    (void)xccl_gpu_leave(&visit);
    return kind;
}

uint64_t xccl_cuda_identify(xccl_device *device, const void *pointer)
{
    unsigned long long id = 0;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    void *value = &id;
    xccl_visit visit = xccl_gpu_enter(xccl_gpu_of(device));
    CUresult result = xccl_cu.PointerGetAttributes(1, &attribute, &value, xccl_cu_address(pointer));
    (void)xccl_gpu_leave(&visit);
    return result == CUDA_SUCCESS ? id : 0;
}

static xccl_status copy_and_wait(const xccl_gpu *gpu, void *to, const void *from, size_t bytes)
{
    if (xccl_gpu_is_host_memory(gpu, to) && xccl_gpu_is_host_memory(gpu, from)) {
        memmove(to, from, bytes);
        return XCCL_OK;
    }
    xccl_status status =
        XCCL_CU(MemcpyAsync, xccl_cu_address(to), xccl_cu_address(from), bytes, gpu->stream);
    return status == XCCL_OK ? XCCL_CU(StreamSynchronize, gpu->stream) : status;
}

xccl_status xccl_cuda_copy(xccl_device *device, void *to, const void *from, size_t bytes)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = copy_and_wait(xccl_gpu_of(device), to, from, bytes);
    return xccl_gpu_leave(&visit);
}

static xccl_status fill_and_wait(const xccl_gpu *gpu, CUdeviceptr to, uint8_t value, size_t bytes)
{
    xccl_status status = XCCL_CU(MemsetD8Async, to, value, bytes, gpu->stream);
    return status == XCCL_OK ? XCCL_CU(StreamSynchronize, gpu->stream) : status;
}

xccl_status xccl_cuda_fill(xccl_device *device, void *to, uint8_t value, size_t bytes)
{
    const xccl_gpu *gpu = xccl_gpu_of(device);
    xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
    if (visit.status == XCCL_OK && xccl_gpu_is_host_memory(gpu, to))
        memset(to, value, bytes);
    else if (visit.status == XCCL_OK)
        visit.status = fill_and_wait(gpu, xccl_cu_address(to), value, bytes);
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_gpu_allow(const xccl_gpu *gpu, CUdeviceptr base, size_t bytes)
{
    CUmemAccessDesc access = {.location = gpu->chunk_properties.location,
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return XCCL_CU(MemSetAccess, base, bytes, &access, 1);
}

static xccl_status create_chunk(const xccl_gpu *gpu, size_t wanted, xccl_mapping *out)
{
    size_t bytes = (wanted + gpu->granularity - 1) / gpu->granularity * gpu->granularity;
    if (bytes > gpu->device.info.memory_bytes)
        return xccl_fail(XCCL_NO_MEMORY, "the GPU has %zu", gpu->device.info.memory_bytes);

    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr base = 0;
    xccl_status status = XCCL_CU(MemCreate, &handle, bytes, &gpu->chunk_properties, 0);
    if (status != XCCL_OK)
        return status;
    status = XCCL_CU(MemAddressReserve, &base, bytes, gpu->granularity, 0, 0);
    if (status != XCCL_OK)
        goto release;
    status = XCCL_CU(MemMap, base, bytes, 0, handle, 0);
    if (status != XCCL_OK)
        goto free_addresses;
    status = xccl_gpu_allow(gpu, base, bytes);
    if (status == XCCL_OK)
        status = fill_and_wait(gpu, base, 0, bytes);
    if (status != XCCL_OK)
        goto unmap;

    *out = (xccl_mapping){.base = (uint8_t *)(uintptr_t)base,
                          .bytes = bytes,
                          .kind = XCCL_SHARE_CHUNKS,
                          .descriptor = -1,
                          .handle = handle};
    return XCCL_OK;

unmap:
    (void)xccl_cu.MemUnmap(base, bytes);
free_addresses:
    (void)xccl_cu.MemAddressFree(base, bytes);
release:
    (void)xccl_cu.MemRelease(handle);
    return status;
}

xccl_status xccl_gpu_pin(const xccl_mapping *mapping)
{
    xccl_status status = XCCL_CU(MemHostRegister, mapping->base, mapping->bytes,
                                 CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (status != XCCL_OK)
        goto unmap;
    CUdeviceptr seen = 0;
    status = XCCL_CU(MemHostGetDevicePointer, &seen, mapping->base, 0);
    if (status == XCCL_OK && seen == xccl_cu_address(mapping->base))
        return XCCL_OK;
    if (status == XCCL_OK)
        status =
            xccl_fail(XCCL_UNSUPPORTED, "this GPU cannot reach pinned memory at the CPU's address");

    (void)xccl_cu.MemHostUnregister(mapping->base);
unmap:
    xccl_memfd_unmap(mapping);
    return status;
}

static xccl_status create_pinned(const xccl_gpu *gpu, size_t bytes, xccl_mapping *out)
{
    xccl_status status = xccl_memfd_create(bytes, out);
    if (status != XCCL_OK)
        return status;
    (void)xccl_numa_prefer_memory(out->base, bytes, gpu->device.info.numa_node);
    return xccl_gpu_pin(out);
}

xccl_status xccl_cuda_allocate(xccl_device *device, size_t bytes, bool on_host, xccl_mapping *out)
{
    const xccl_gpu *gpu = xccl_gpu_of(device);
    xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
    if (visit.status == XCCL_OK)
        visit.status = on_host ? create_pinned(gpu, bytes, out) : create_chunk(gpu, bytes, out);
    if (visit.status != XCCL_OK && !on_host)
        (void)xccl_fail(visit.status, "cannot allocate %zu bytes on GPU %d: %s", bytes,
                        device->info.ordinal, xccl_last_error());
    return xccl_gpu_leave(&visit);
}

static xccl_status allow_peer(const xccl_gpu *gpu, int peer, const xccl_mapping *mapping)
{
    int reaches = 0;
    xccl_status status = XCCL_CU(DeviceCanAccessPeer, &reaches, peer, gpu->handle);
    if (status != XCCL_OK || !reaches)
        return status;
    CUmemAccessDesc access = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = peer},
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    status = XCCL_CU(MemSetAccess, xccl_cu_address(mapping->base), mapping->bytes, &access, 1);
    return status == XCCL_OK ? XCCL_OK
                             : xccl_fail(status, "cannot open memory of GPU %d to GPU %d: %s",
                                         gpu->handle, peer, xccl_last_error());
}

xccl_status xccl_cuda_open_to_peers(xccl_device *device, const xccl_mapping *mapping)
{
    const xccl_gpu *gpu = xccl_gpu_of(device);
    int devices = 0;
    xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(DeviceGetCount, &devices);
    for (int peer = 0; visit.status == XCCL_OK && peer < devices; peer++)
        if (peer != gpu->handle)
            visit.status = allow_peer(gpu, peer, mapping);
    return xccl_gpu_leave(&visit);
}

void xccl_cuda_unmap(xccl_device *device, const xccl_mapping *mapping)
{
    CUdeviceptr base = xccl_cu_address(mapping->base);
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (mapping->kind == XCCL_SHARE_MEMFD) {
        xccl_retire_pinned(xccl_gpu_of(device), mapping);
    } else if (mapping->kind == XCCL_SHARE_LEGACY) {
        (void)xccl_cu.IpcCloseMemHandle(base);
    } else {
        (void)xccl_cu.MemUnmap(base, mapping->bytes);
        (void)xccl_cu.MemAddressFree(base, mapping->bytes);
        if (mapping->handle)
            (void)xccl_cu.MemRelease(mapping->handle);
    }
    (void)xccl_gpu_leave(&visit);
}
