/* A span costs 2 MiB of GPU memory or a descriptor, and a mapping in every peer, so small
 * allocations share one. No part of a span is given out twice: a peer may still write to a freed
 * allocation, and fresh memory needs no zeroing. */
#include "runtime/span.h"

#include "runtime/identity.h"
#include "runtime/quarantine.h"

#include <xccl/error.h>

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

enum { ALIGNMENT = 4096, LEAST_SPAN = 2 << 20 };

typedef struct allocation {
    uintptr_t start;
    size_t bytes;
    xccl_span *span;
} allocation;

/* Never held during a call to a backend. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static xccl_span *spans;
static void *allocations; /* a tsearch tree */

uint64_t xccl_span_new_id(void)
{
    static _Atomic uint64_t latest;
    return atomic_fetch_add(&latest, 1) + 1;
}

/* Ranges that overlap are equal, so a search for one byte finds its allocation. */
static int compare_ranges(const void *left, const void *right)
{
    const allocation *first = left;
    const allocation *second = right;
    if (first->start < second->start)
        return second->start - first->start < first->bytes ? 0 : -1;
    return first->start - second->start < second->bytes ? 0 : 1;
}

static allocation *find_allocation(const void *pointer)
{
    allocation byte = {.start = (uintptr_t)pointer, .bytes = 1};
    allocation **node = (allocation **)tfind(&byte, &allocations, compare_ranges);
    return node ? *node : NULL;
}

static size_t aligned(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void take_from(xccl_span *span, allocation *taker)
{
    taker->span = span;
    taker->start = (uintptr_t)span->mapping.base + span->used;
    span->used += aligned(taker->bytes);
    span->references++;
}

/* A large span takes no lodgers, which would keep all of it alive. */
static bool take_from_open_span(const xccl_device *device, bool on_host, allocation *taker)
{
    pthread_mutex_lock(&lock);
    xccl_span *span = spans;
    while (span && !(span->device == device && span->on_host == on_host &&
                     span->mapping.bytes == LEAST_SPAN && taker->bytes <= LEAST_SPAN - span->used &&
                     xccl_process_is_self(&span->process)))
        span = span->next;
    if (span)
        take_from(span, taker);
    pthread_mutex_unlock(&lock);
    return span != NULL;
}

static xccl_status take_from_new_span(xccl_device *device, bool on_host, allocation *taker)
{
    xccl_span *span = calloc(1, sizeof *span);
    if (!span)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to keep track of a span");
    size_t bytes = taker->bytes < LEAST_SPAN ? LEAST_SPAN : aligned(taker->bytes);
    xccl_status status = xccl_process_identify(&span->process);
    if (status == XCCL_OK)
        status = device->table->allocate(device, bytes, on_host, &span->mapping);
    if (status != XCCL_OK) {
        free(span);
        return status;
    }
    span->device = xccl_device_retain(device);
    span->id = xccl_span_new_id();
    span->on_host = on_host;
    take_from(span, taker);

    pthread_mutex_lock(&lock);
    span->next = spans;
    spans = span;
    pthread_mutex_unlock(&lock);
    return XCCL_OK;
}

static xccl_status remember(const allocation *taken)
{
    allocation *record = malloc(sizeof *record);
    if (record) {
        *record = *taken;
        pthread_mutex_lock(&lock);
        bool inserted = tsearch(record, &allocations, compare_ranges) != NULL;
        pthread_mutex_unlock(&lock);
        if (inserted)
            return XCCL_OK;
    }
    free(record);
    return xccl_fail(XCCL_NO_MEMORY, "no memory to keep track of an allocation");
}

static xccl_status allocate(const char *call, xccl_device *device, size_t bytes, bool on_host,
                            void **out)
{
    if (!device || !out)
        return xccl_fail_null(call, "device or out");
    if (bytes > SIZE_MAX / 2)
        return xccl_fail(XCCL_NO_MEMORY, "%s: no machine has %zu bytes", call, bytes);
    if (bytes == 0) {
        *out = NULL;
        return XCCL_OK;
    }

    allocation taken = {.bytes = bytes};
    if (!take_from_open_span(device, on_host, &taken)) {
        xccl_status status = take_from_new_span(device, on_host, &taken);
        if (status != XCCL_OK)
            return status;
    }
    xccl_status status = remember(&taken);
    if (status == XCCL_OK)
        *out = (void *)taken.start;
    else
        xccl_span_release(taken.span);
    return status;
}

xccl_status xccl_alloc(xccl_device *device, size_t bytes, void **out)
{
    return allocate(__func__, device, bytes, false, out);
}

xccl_status xccl_alloc_host(xccl_device *device, size_t bytes, void **out)
{
    return allocate(__func__, device, bytes, true, out);
}

xccl_status xccl_open_to_peers(const void *pointer)
{
    size_t bytes = 0;
    xccl_span *span = xccl_span_retain_at(pointer, &bytes);
    if (!span)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: %p lies in no memory from xccl_alloc",
                         __func__, pointer);
    xccl_status status = XCCL_OK;
    if (span->device->table->open_to_peers && !span->on_host)
        status = span->device->table->open_to_peers(span->device, &span->mapping);
    xccl_span_release(span);
    return status;
}

xccl_status xccl_free(void *pointer)
{
    if (!pointer)
        return XCCL_OK;
    pthread_mutex_lock(&lock);
    allocation *found = find_allocation(pointer);
    bool known = found && found->start == (uintptr_t)pointer;
    if (known)
        tdelete(found, &allocations, compare_ranges);
    pthread_mutex_unlock(&lock);
    if (!known)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "xccl_free: %p is not what xccl_alloc or xccl_alloc_host gave, or it has "
                         "been freed already",
                         pointer);
    xccl_quarantine_forget(pointer, found->bytes);
    xccl_span_release(found->span);
    free(found);
    return XCCL_OK;
}

uint64_t xccl_allocation_identity(xccl_device *device, const void *pointer)
{
    pthread_mutex_lock(&lock);
    bool is_ours = find_allocation(pointer) != NULL;
    pthread_mutex_unlock(&lock);
    return is_ours || !device->table->identify ? 0 : device->table->identify(device, pointer);
}

xccl_span *xccl_span_retain_at(const void *pointer, size_t *bytes_left)
{
    pthread_mutex_lock(&lock);
    const allocation *found = find_allocation(pointer);
    xccl_span *span = found ? found->span : NULL;
    if (span) {
        span->references++;
        *bytes_left = found->bytes - ((uintptr_t)pointer - found->start);
    }
    pthread_mutex_unlock(&lock);
    return span;
}

xccl_span *xccl_span_retain_by_id(uint64_t id)
{
    pthread_mutex_lock(&lock);
    xccl_span *span = spans;
    while (span && span->id != id)
        span = span->next;
    if (span)
        span->references++;
    pthread_mutex_unlock(&lock);
    return span;
}

void xccl_span_release(xccl_span *span)
{
    if (!span)
        return;
    pthread_mutex_lock(&lock);
    bool last = --span->references == 0;
    for (xccl_span **link = &spans; last && *link; link = &(*link)->next) {
        if (*link == span) {
            *link = span->next;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    if (!last)
        return;
    span->device->table->unmap(span->device, &span->mapping);
    xccl_device_close(span->device);
    free(span);
}
