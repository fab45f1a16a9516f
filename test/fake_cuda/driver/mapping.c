/* The calls of virtual memory management that take addresses, and questions about an address. */
#include "memory.h"
#include "multicast.h"
#include "pinned.h"
#include "refusal.h"

#include <string.h>
#include <unistd.h>

CUresult fake_MemAddressReserve(CUdeviceptr *out, size_t bytes, size_t alignment, CUdeviceptr hint,
                                unsigned long long flags)
{
    FAKE_ENTER();
    (void)hint;
    if (flags || bytes == 0 || bytes % FAKE_PAGE_BYTES || alignment & (alignment - 1))
        return CUDA_ERROR_INVALID_VALUE;
    uint8_t *start = NULL;
    FAKE_TRY(fake_memory_reserve(bytes, alignment, &start));
    *out = (uintptr_t)start;
    return CUDA_SUCCESS;
}

/* The first page of a range of whole pages within one reservation, or NULL. */
static fake_page *reserved_range(const uint8_t *start, size_t bytes)
{
    fake_page *first = fake_page_at(start);
    if (!first || !first->reservation || bytes == 0 || ((uintptr_t)start | bytes) % FAKE_PAGE_BYTES)
        return NULL;
    return bytes <= first->reserved_bytes - (size_t)(start - first->reservation) ? first : NULL;
}

static bool is_vacant(const uint8_t *start, size_t bytes)
{
    const fake_page *first = reserved_range(start, bytes);
    for (size_t i = 0; first && i < bytes / FAKE_PAGE_BYTES; i++)
        if (first[i].kind != FAKE_UNMAPPED)
            return false;
    return first;
}

/* Whether the range consists of whole mappings that cuMemMap made. */
static bool is_mapped(const uint8_t *start, size_t bytes)
{
    size_t done = 0;
    while (done < bytes) {
        const fake_page *page = fake_page_at(start + done);
        if (!page || page->base != start + done ||
            (page->kind != FAKE_MAPPED && page->kind != FAKE_MULTICAST))
            return false;
        done += page->bytes;
    }
    return bytes && done == bytes;
}

CUresult fake_MemAddressFree(CUdeviceptr address, size_t bytes)
{
    FAKE_ENTER();
    uint8_t *start = fake_pointer(address);
    if (!is_vacant(start, bytes) || fake_page_at(start)->reserved_bytes != bytes)
        return CUDA_ERROR_INVALID_VALUE;
    fake_memory_unreserve(start);
    return CUDA_SUCCESS;
}

CUresult fake_MemMap(CUdeviceptr address, size_t bytes, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    FAKE_ENTER();
    fake_allocation *allocation = NULL;
    FAKE_TRY(fake_allocation_find(handle, &allocation));
    if (allocation->multicast) {
        FAKE_TRY(fake_refusal("cuMemMap"));
        fake_multicast_await_members(allocation->multicast);
    }
    if (flags || !is_vacant(fake_pointer(address), bytes))
        return CUDA_ERROR_INVALID_VALUE;
    if (offset || bytes != allocation->header.bytes)
        return CUDA_ERROR_NOT_SUPPORTED;
    fake_memory_map((fake_page){.kind = allocation->multicast ? FAKE_MULTICAST : FAKE_MAPPED,
                                .base = fake_pointer(address),
                                .bytes = bytes,
                                .allocation = allocation});
    return CUDA_SUCCESS;
}

CUresult fake_MemUnmap(CUdeviceptr address, size_t bytes)
{
    FAKE_ENTER();
    uint8_t *start = fake_pointer(address);
    if (!is_mapped(start, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    for (uint8_t *next = start; next < start + bytes; next += FAKE_PAGE_BYTES)
        if (fake_page_at(next)->kind != FAKE_UNMAPPED)
            fake_memory_unmap(next);
    return CUDA_SUCCESS;
}

CUresult fake_MemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                           size_t count)
{
    FAKE_ENTER();
    if (!is_mapped(fake_pointer(address), bytes))
        return CUDA_ERROR_INVALID_VALUE;
    fake_page *first = fake_page_at(fake_pointer(address));
    for (size_t k = 0; k < count; k++) {
        int gpu = 0;
        if (access[k].location.type != CU_MEM_LOCATION_TYPE_DEVICE)
            return CUDA_ERROR_INVALID_VALUE;
        FAKE_TRY(fake_gpu_of(access[k].location.id, &gpu));
        for (size_t i = 0; i < bytes / FAKE_PAGE_BYTES; i++) {
            if (!fake_can_map(gpu, first[i].allocation))
                return CUDA_ERROR_INVALID_DEVICE;
            first[i].rights[gpu] = (uint8_t)access[k].flags;
        }
    }
    return CUDA_SUCCESS;
}

CUresult fake_MemRetainAllocationHandle(CUmemGenericAllocationHandle *out, void *address)
{
    FAKE_ENTER();
    const fake_page *page = fake_mapping_at(address);
    if (!page || (page->kind != FAKE_MAPPED && page->kind != FAKE_MULTICAST))
        return CUDA_ERROR_INVALID_VALUE;
    page->allocation->references++;
    *out = fake_allocation_hand_out(page->allocation);
    return CUDA_SUCCESS;
}

CUresult fake_MemGetAddressRange(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    const fake_page *page = fake_mapping_at(fake_pointer(address));
    const fake_pinned *pinned = fake_pinned_at(fake_pointer(address));
    if (!page && !pinned)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = (uintptr_t)(page ? page->base : pinned->base);
    if (bytes)
        *bytes = page ? page->bytes : pinned->bytes;
    return CUDA_SUCCESS;
}

/* The descriptor is good only for the fake RDMA card, which moves the data by cuMemcpy. */
CUresult fake_MemGetHandleForAddressRange(void *out, CUdeviceptr address, size_t bytes,
                                          CUmemRangeHandleType type, unsigned long long flags)
{
    FAKE_ENTER();
    const fake_page *page = fake_mapping_at(fake_pointer(address));
    if (flags || type != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || !page || bytes == 0 ||
        (address | bytes) % (unsigned)getpagesize())
        return CUDA_ERROR_INVALID_VALUE;
    *(int *)out = dup(page->allocation->descriptor);
    return *(int *)out < 0 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

typedef struct facts {
    unsigned type;
    int device;
    bool is_legacy;
    unsigned long long id;
    CUcontext context;
    const void *pool;
} facts;

static facts facts_of(const void *address)
{
    static const char pool;
    const fake_page *page = fake_mapping_at(address);
    const fake_pinned *pinned = page ? NULL : fake_pinned_at(address);
    if (pinned)
        return (facts){CU_MEMORYTYPE_HOST, fake_device_of(pinned->context->gpu), .id = pinned->id,
                       .context = pinned->context};
    if (!page)
        return (facts){.device = CU_DEVICE_INVALID};
    /* Memory of a GPU that the process does not see counts as that of one that maps it. */
    int device = fake_device_of(page->context ? page->context->gpu : page->gpu);
    for (int gpu = 0; device < 0 && gpu < FAKE_MOST_GPUS; gpu++)
        device = page->rights[gpu] ? fake_device_of(gpu) : -1;
    return (facts){.type = CU_MEMORYTYPE_DEVICE,
                   .device = device,
                   .is_legacy = page->kind == FAKE_LEGACY,
                   .id = page->id,
                   .context = page->context,
                   .pool = page->kind == FAKE_POOLED ? &pool : NULL};
}

/* An address that CUDA does not know is no error here. */
CUresult fake_PointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                   CUdeviceptr address)
{
    FAKE_ENTER();
    facts known = facts_of(fake_pointer(address));
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)values[i] = known.type;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(unsigned *)values[i] = 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)values[i] = known.device;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
            *(unsigned *)values[i] = known.is_legacy;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID)
            *(unsigned long long *)values[i] = known.id;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_CONTEXT)
            *(CUcontext *)values[i] = known.context;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
            memcpy(values[i], (const void *)&known.pool, sizeof known.pool);
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}
