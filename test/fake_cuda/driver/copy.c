#include "copy.h"

#include "capture.h"
#include "memory.h"
#include "pinned.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static bool is_open_to_any(const fake_page *page)
{
    static const uint8_t none[FAKE_MOST_GPUS];
    return page->context || memcmp(page->rights, none, sizeof none) != 0;
}

/* Whether a range is host memory, or GPU memory that some GPU may touch. A copy needs no peer
 * access, since the driver can take it through the host. */
static bool is_valid(const uint8_t *start, size_t bytes)
{
    if (!fake_page_at(start))
        return start;
    for (const uint8_t *next = start; next < start + bytes;) {
        const fake_page *page = fake_mapping_at(next);
        if (!page || page->kind == FAKE_MULTICAST || !is_open_to_any(page))
            return false;
        next = page->base + page->bytes;
        if (page->kind != FAKE_MAPPED && next < start + bytes)
            return false;
    }
    return true;
}

static bool is_pageable(const void *address)
{
    return !fake_page_at(address) && !fake_pinned_at(address);
}

/* Whether the task's stores go straight to a peer, over a link that loses them. */
static bool is_lost(const fake_task *task)
{
    const fake_page *page = fake_mapping_at(task->to);
    return page && fake_rights(page, task->context) &&
           fake_link_between(task->context->gpu, page->gpu) == FAKE_BROKEN_LINK;
}

/* Zeroes cost no memory. */
static void fill(uint8_t *to, uint8_t value, size_t bytes)
{
    bool is_whole = fake_page_at(to) && ((uintptr_t)to | bytes) % FAKE_PAGE_BYTES == 0;
    if (value || !is_whole || madvise(to, bytes, MADV_REMOVE) != 0)
        memset(to, value, bytes);
}

bool fake_copy_advance(const fake_task *task)
{
    if (!task->to && !task->from)
        return true;
    if ((task->to && !is_valid(task->to, task->bytes)) ||
        (task->from && !is_valid(task->from, task->bytes))) {
        fprintf(stderr, "fake GPU %d: memory was freed before a stream's work from %p to %p\n",
                task->context->gpu, (const void *)task->from, (void *)task->to);
        task->context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        return true;
    }
    if (!task->to) {
        uint64_t seen = __atomic_load_n((const uint64_t *)task->from, __ATOMIC_ACQUIRE);
        return (int64_t)(seen - task->value) >= 0;
    }
    if (is_lost(task))
        return true;
    if (task->from)
        memmove(task->to, task->data ? task->data : task->from, task->bytes);
    else if (task->kind == FAKE_FILL)
        fill(task->to, (uint8_t)task->value, task->bytes);
    else if (task->bytes == sizeof(uint32_t))
        __atomic_store_n((uint32_t *)task->to, (uint32_t)task->value, __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint64_t *)task->to, task->value, __ATOMIC_RELEASE);
    return true;
}

/* A pageable source is read at once. A copy to pageable memory has ended when the call returns,
 * and until then keeps other threads from queueing work. */
static CUresult copy(void *to, const void *from, size_t bytes, CUstream stream, bool waits)
{
    FAKE_TRY(fake_stream_find(&stream));
    if (bytes == 0)
        return CUDA_SUCCESS;
    if (!is_valid(to, bytes) || !is_valid(from, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    fake_task task = {.kind = FAKE_COPY, .to = to, .from = from, .bytes = bytes};
    if (is_pageable(from) && !stream->capture)
        task.data = (void *)from;
    FAKE_TRY(fake_stream_submit(stream, task));
    if (stream->capture || (!waits && !is_pageable(to)))
        return CUDA_SUCCESS;
    stream->context->stalls += waits;
    fake_work_await(stream->latest);
    stream->context->stalls -= waits;
    fake_announce_change();
    return stream->context->fault;
}

CUresult fake_MemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    FAKE_ENTER();
    return copy(fake_pointer(to), fake_pointer(from), bytes, stream, false);
}

/* Between two places in GPU memory it does not wait. */
CUresult fake_Memcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    FAKE_ENTER();
    bool waits = !fake_page_at(fake_pointer(to)) || !fake_page_at(fake_pointer(from));
    return copy(fake_pointer(to), fake_pointer(from), bytes, NULL, waits);
}

CUresult fake_MemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    FAKE_ENTER();
    return copy(to, fake_pointer(from), bytes, NULL, true);
}

/* Queues a task that the stream's own GPU does on `address`. */
static CUresult submit_direct(CUstream stream, const uint8_t *address, fake_task task)
{
    FAKE_TRY(fake_stream_find(&stream));
    const fake_page *page = fake_mapping_at(address);
    bool is_aligned = task.kind == FAKE_FILL || (uintptr_t)address % task.bytes == 0;
    if (!is_aligned || is_pageable(address) || !is_valid(address, task.bytes) ||
        (page && !fake_rights(page, stream->context)))
        return CUDA_ERROR_INVALID_VALUE;
    return fake_stream_submit(stream, task);
}

static CUresult store(CUstream stream, CUdeviceptr address, uint64_t value, size_t bytes)
{
    uint8_t *to = fake_pointer(address);
    return submit_direct(stream, to,
                         (fake_task){.kind = FAKE_STORE, .to = to, .value = value, .bytes = bytes});
}

CUresult fake_MemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream)
{
    FAKE_ENTER();
    uint8_t *to = fake_pointer(address);
    fake_task task = {.kind = FAKE_FILL, .to = to, .value = value, .bytes = bytes};
    return bytes ? submit_direct(stream, to, task) : CUDA_SUCCESS;
}

CUresult fake_StreamWriteValue32(CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned flags)
{
    FAKE_ENTER();
    return flags ? CUDA_ERROR_NOT_SUPPORTED : store(stream, to, value, sizeof value);
}

CUresult fake_StreamWriteValue64(CUstream stream, CUdeviceptr to, cuuint64_t value, unsigned flags)
{
    FAKE_ENTER();
    return flags ? CUDA_ERROR_NOT_SUPPORTED : store(stream, to, value, sizeof value);
}

CUresult fake_StreamWaitValue64(CUstream stream, CUdeviceptr word, cuuint64_t value, unsigned flags)
{
    FAKE_ENTER();
    const uint8_t *from = fake_pointer(word);
    fake_task task = {.kind = FAKE_AWAIT, .from = from, .value = value, .bytes = sizeof value};
    return flags == CU_STREAM_WAIT_VALUE_GEQ ? submit_direct(stream, from, task)
                                             : CUDA_ERROR_NOT_SUPPORTED;
}
