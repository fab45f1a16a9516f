/* Memory from cuMemAlloc and cuMemAllocAsync, and the handles that share the first kind. */
#include "capture.h"
#include "memory.h"

#include <string.h>
#include <unistd.h>

typedef struct ipc_handle {
    fake_locator locator;
    size_t bytes;
} ipc_handle;

/* Takes the reference to `mapping.allocation`. */
static CUresult place(fake_page mapping, CUdeviceptr *out)
{
    CUresult result = fake_memory_reserve(mapping.bytes, 0, &mapping.base);
    if (result == CUDA_SUCCESS) {
        fake_memory_map(mapping);
        *out = (uintptr_t)mapping.base;
    }
    fake_allocation_release(mapping.allocation);
    return result;
}

static CUresult allocate(fake_page mapping, int gpu, CUdeviceptr *out)
{
    if (mapping.bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (mapping.bytes > FAKE_GPU_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    size_t bytes = (mapping.bytes + FAKE_PAGE_BYTES - 1) / FAKE_PAGE_BYTES * FAKE_PAGE_BYTES;
    FAKE_TRY(
        fake_allocation_create((fake_header){.bytes = bytes, .gpu = gpu}, &mapping.allocation));
    return place(mapping, out);
}

/* The mapping of this kind that starts at `address`, or NULL. */
static fake_page *find(CUdeviceptr address, fake_page_kind kind)
{
    fake_page *page = fake_mapping_at(fake_pointer(address));
    return page && page->kind == kind && page->base == fake_pointer(address) ? page : NULL;
}

static void release(uint8_t *base)
{
    fake_memory_unmap(base);
    fake_memory_unreserve(base);
}

CUresult fake_MemAlloc(CUdeviceptr *out, size_t bytes)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    FAKE_TRY(fake_capture_check_unsafe());
    return allocate((fake_page){.kind = FAKE_LEGACY, .bytes = bytes, .context = context},
                    context->gpu, out);
}

CUresult fake_MemFree(CUdeviceptr address)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    FAKE_TRY(fake_capture_check_unsafe());
    const fake_page *page = find(address, FAKE_LEGACY);
    if (page)
        FAKE_TRY(fake_context_stall(page->context));
    if (!find(address, FAKE_LEGACY) && !find(address, FAKE_POOLED))
        return CUDA_ERROR_INVALID_VALUE;
    release(fake_pointer(address));
    return CUDA_SUCCESS;
}

CUresult fake_MemAllocAsync(CUdeviceptr *out, size_t bytes, CUstream stream)
{
    FAKE_ENTER();
    FAKE_TRY(fake_stream_find(&stream));
    if (stream->capture)
        return CUDA_ERROR_NOT_SUPPORTED;
    fake_page mapping = {.kind = FAKE_POOLED, .bytes = bytes};
    mapping.rights[stream->context->gpu] = FAKE_READ | FAKE_WRITE;
    return allocate(mapping, stream->context->gpu, out);
}

static void release_pooled(void *base)
{
    pthread_mutex_lock(&fake_lock);
    if (find((uintptr_t)base, FAKE_POOLED))
        release(base);
    pthread_mutex_unlock(&fake_lock);
}

CUresult fake_MemFreeAsync(CUdeviceptr address, CUstream stream)
{
    FAKE_ENTER();
    FAKE_TRY(fake_stream_find(&stream));
    if (stream->capture || !find(address, FAKE_POOLED))
        return CUDA_ERROR_INVALID_VALUE;
    fake_task task = {
        .kind = FAKE_HOST_CALL, .host_call = release_pooled, .to = fake_pointer(address)};
    return fake_stream_submit(stream, task);
}

CUresult fake_IpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    const fake_page *page = fake_mapping_at(fake_pointer(address));
    if (!page || page->kind != FAKE_LEGACY)
        return CUDA_ERROR_INVALID_VALUE;
    ipc_handle handle = {fake_allocation_locate(page->allocation), page->bytes};
    memcpy(memset(out, 0, sizeof *out), &handle, sizeof handle);
    return CUDA_SUCCESS;
}

/* A context that opens a handle again gets the same address, and must close it as often. */
static fake_page *opened_before(CUcontext context, uint64_t inode)
{
    for (size_t i = 0; i < fake_pages_ever_used; i++)
        if (fake_pages[i].kind == FAKE_OPENED && fake_pages[i].context == context &&
            fake_allocation_locate(fake_pages[i].allocation).inode == inode)
            return &fake_pages[i];
    return NULL;
}

CUresult fake_IpcOpenMemHandle(CUdeviceptr *out, CUipcMemHandle given, unsigned flags)
{
    FAKE_ENTER();
    fake_page mapping = {.kind = FAKE_OPENED, .opens = 1};
    FAKE_TRY(fake_context_current(&mapping.context));
    ipc_handle handle;
    memcpy(&handle, &given, sizeof handle);
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return CUDA_ERROR_INVALID_VALUE;
    if (handle.locator.process == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    fake_page *page = opened_before(mapping.context, handle.locator.inode);
    if (page) {
        page->opens++;
        *out = (uintptr_t)page->base;
        return CUDA_SUCCESS;
    }
    FAKE_TRY(fake_allocation_open(&handle.locator, &mapping.allocation));
    if (!fake_can_map(mapping.context->gpu, mapping.allocation)) {
        fake_allocation_release(mapping.allocation);
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    mapping.bytes = handle.bytes;
    return place(mapping, out);
}

CUresult fake_IpcCloseMemHandle(CUdeviceptr address)
{
    FAKE_ENTER();
    fake_page *page = find(address, FAKE_OPENED);
    if (!page)
        return CUDA_ERROR_INVALID_VALUE;
    if (--page->opens == 0)
        release(page->base);
    return CUDA_SUCCESS;
}
