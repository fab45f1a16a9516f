#include "runtime/cuda/share.h"

#include "runtime/cuda/gpu.h"
#include "runtime/span.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

typedef struct pointer_facts {
    unsigned type;
    unsigned managed;
    unsigned legacy;
    int ordinal;
    unsigned long long buffer_id;
    CUmemoryPool pool;
} pointer_facts;

static xccl_status ask_about(CUdeviceptr address, pointer_facts *facts)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                        CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
    void *values[] = {&facts->type,    &facts->managed,   &facts->legacy,
                      &facts->ordinal, &facts->buffer_id, (void *)&facts->pool};
    *facts = (pointer_facts){0};
    return XCCL_CU(PointerGetAttributes, sizeof values / sizeof *values, attributes, values,
                   address);
}

static xccl_status fail_past_end(const xccl_share *share, CUdeviceptr end)
{
    return xccl_fail(XCCL_INVALID_ARGUMENT,
                     "%" PRIu64 " bytes at %#" PRIx64
                     " leave their allocation, which ends after %llu",
                     share->bytes, share->address, end - share->address);
}

/* Sets the span to the one allocation that holds the range. */
static xccl_status find_allocation(xccl_share *share)
{
    CUdeviceptr base = 0;
    size_t bytes = 0;
    xccl_status status = XCCL_CU(MemGetAddressRange, &base, &bytes, share->address);
    if (status != XCCL_OK)
        return status;
    share->offset = share->address - base;
    share->span_bytes = bytes;
    return share->bytes <= bytes - share->offset ? XCCL_OK : fail_past_end(share, base + bytes);
}

static xccl_status describe_legacy(xccl_share *share, const pointer_facts *facts)
{
    xccl_status status = find_allocation(share);
    if (status != XCCL_OK)
        return status;
    CUipcMemHandle handle;
    _Static_assert(sizeof handle == sizeof share->handle, "the handle fills its field");
    if (!facts->legacy ||
        xccl_cu.IpcGetMemHandle(&handle, share->address - share->offset) != CUDA_SUCCESS) {
        share->obstacle = XCCL_OBSTACLE_NO_LEGACY_IPC;
        return XCCL_OK;
    }
    share->kind = XCCL_SHARE_LEGACY;
    share->span_id = facts->buffer_id;
    memcpy(share->handle, &handle, sizeof handle);
    return XCCL_OK;
}

/* False if cuMemCreate did not make the memory at `address`. */
static bool read_chunk(CUdeviceptr address, CUmemAllocationProp *properties)
{
    CUmemGenericAllocationHandle handle = 0;
    if (xccl_cu.MemRetainAllocationHandle(&handle, (void *)(uintptr_t)address) != CUDA_SUCCESS)
        return false;
    CUresult result = xccl_cu.MemGetAllocationPropertiesFromHandle(properties, handle);
    (void)xccl_cu.MemRelease(handle);
    return result == CUDA_SUCCESS;
}

static bool append_chunk(xccl_share *share, size_t bytes)
{
    size_t used = 0;
    while (used < XCCL_SHARE_MAX_RUNS && share->runs[used].chunks)
        used++;
    size_t run = used > 0 && share->runs[used - 1].bytes == bytes ? used - 1 : used;
    if (run == XCCL_SHARE_MAX_RUNS || share->descriptors == XCCL_SHARE_MAX_DESCRIPTORS)
        return false;
    share->runs[run].bytes = bytes;
    share->runs[run].chunks++;
    share->descriptors++;
    return true;
}

static xccl_status describe_chunks(xccl_share *share)
{
    CUdeviceptr next = share->address;
    while (next < share->address + share->bytes) {
        CUmemAllocationProp properties = {0};
        CUdeviceptr base = 0;
        size_t bytes = 0;
        if (!read_chunk(next, &properties))
            return fail_past_end(share, next);
        xccl_status status = XCCL_CU(MemGetAddressRange, &base, &bytes, next);
        if (status != XCCL_OK)
            return status;

        if (next == share->address)
            share->offset = next - base;
        share->span_bytes += bytes;
        if (!(properties.requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR))
            share->obstacle = XCCL_OBSTACLE_NO_DESCRIPTOR;
        else if (!append_chunk(share, bytes))
            share->obstacle = XCCL_OBSTACLE_TOO_MANY_CHUNKS;
        next = base + bytes;
    }

    if (share->obstacle != XCCL_OBSTACLE_NONE) {
        share->descriptors = 0;
        return XCCL_OK;
    }
    /* The application may map other chunks here later, so the span lasts only for this export. */
    share->kind = XCCL_SHARE_CHUNKS;
    share->span_id = xccl_span_new_id();
    return XCCL_OK;
}

static xccl_status describe(xccl_share *share)
{
    pointer_facts facts;
    xccl_status status = ask_about(share->address, &facts);
    if (status != XCCL_OK)
        return status;
    if (!facts.managed && facts.type != CU_MEMORYTYPE_DEVICE) {
        share->obstacle = facts.type == CU_MEMORYTYPE_HOST ? XCCL_OBSTACLE_FOREIGN_PINNED
                                                           : XCCL_OBSTACLE_PAGEABLE;
        return XCCL_OK;
    }

    share->on_gpu = 1;
    if (facts.managed) {
        share->obstacle = XCCL_OBSTACLE_MANAGED;
        return find_allocation(share);
    }
    status = xccl_gpu_read_uuid(facts.ordinal, share->gpu_uuid);
    if (status != XCCL_OK)
        return status;
    if (facts.pool) {
        share->obstacle = XCCL_OBSTACLE_POOL;
        return find_allocation(share);
    }
    CUmemAllocationProp properties = {0};
    if (!facts.legacy && read_chunk(share->address, &properties))
        return describe_chunks(share);
    return describe_legacy(share, &facts);
}

xccl_status xccl_cuda_describe(xccl_device *device, xccl_share *share)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = describe(share);
    return xccl_gpu_leave(&visit);
}

static xccl_status export_chunk(CUdeviceptr address, int *descriptor)
{
    CUmemGenericAllocationHandle handle = 0;
    xccl_status status = XCCL_CU(MemRetainAllocationHandle, &handle, (void *)(uintptr_t)address);
    if (status != XCCL_OK)
        return status;
    status = XCCL_CU(MemExportToShareableHandle, descriptor, handle,
                     CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    if (status == XCCL_OK)
        (void)fcntl(*descriptor, F_SETFD, FD_CLOEXEC);
    (void)xccl_cu.MemRelease(handle);
    return status;
}

static xccl_status export_chunks(const xccl_share *share, int *descriptors)
{
    CUdeviceptr address = share->address - share->offset;
    for (uint32_t chunk = 0; chunk < share->descriptors; chunk++) {
        xccl_status status = export_chunk(address, &descriptors[chunk]);
        if (status != XCCL_OK) {
            while (chunk > 0)
                close(descriptors[--chunk]);
            return status;
        }
        address += xccl_share_chunk_bytes(share, chunk);
    }
    return XCCL_OK;
}

xccl_status xccl_cuda_export_chunks(xccl_device *device, const xccl_share *share, int *descriptors)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = export_chunks(share, descriptors);
    return xccl_gpu_leave(&visit);
}

bool xccl_cuda_export_to_fabric(xccl_device *device, const xccl_share *share, uint8_t handle[64])
{
    CUmemGenericAllocationHandle chunk = 0;
    bool is_exported = false;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK && xccl_cu.MemRetainAllocationHandle(
                                       &chunk, (void *)(uintptr_t)share->address) == CUDA_SUCCESS) {
        is_exported = xccl_cu.MemExportToShareableHandle(handle, chunk, XCCL_HANDLE_FABRIC, 0) ==
                      CUDA_SUCCESS;
        (void)xccl_cu.MemRelease(chunk);
    }
    (void)xccl_gpu_leave(&visit);
    return is_exported;
}
