#include "runtime/span.h"

#include "platform/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct xccl_export {
    xccl_device *device;
    xccl_span *span; /* NULL unless xccl_alloc or xccl_alloc_host gave the memory */
    int descriptor;  /* of an export without a device */
    xccl_share share;
};

static void describe_span(const xccl_span *span, xccl_share *share)
{
    share->kind = span->mapping.kind;
    share->descriptors = 1;
    share->span_id = span->id;
    share->span_bytes = span->mapping.bytes;
    share->offset = share->address - (uintptr_t)span->mapping.base;
    if (share->kind == XCCL_SHARE_CHUNKS) {
        share->on_gpu = 1;
        share->runs[0] = (xccl_chunk_run){.bytes = span->mapping.bytes, .chunks = 1};
        memcpy(share->gpu_uuid, span->device->info.uuid, sizeof share->gpu_uuid);
    }
}

static xccl_status describe(xccl_export *exported, const void *pointer, size_t bytes)
{
    xccl_share *share = &exported->share;
    share->address = (uintptr_t)pointer;
    share->bytes = bytes;
    if (bytes == 0) {
        share->obstacle = XCCL_OBSTACLE_EMPTY;
        return XCCL_OK;
    }

    size_t bytes_left = 0;
    exported->span = xccl_span_retain_at(pointer, &bytes_left);
    if (!exported->span)
        return exported->device->table->describe(exported->device, share);
    if (bytes > bytes_left)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%zu bytes at %p leave their allocation, which ends after %zu", bytes,
                         pointer, bytes_left);
    describe_span(exported->span, share);
    return XCCL_OK;
}

xccl_status xccl_export_create(xccl_device *device, void *pointer, size_t bytes, xccl_export **out)
{
    if (!pointer && bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the pointer to %zu bytes is NULL", bytes);
    if (bytes > UINTPTR_MAX - (uintptr_t)pointer)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%zu bytes at %p overflow the address space", bytes,
                         pointer);
    xccl_export *exported = calloc(1, sizeof *exported);
    if (!exported)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to describe a range");
    exported->device = xccl_device_retain(device);

    xccl_status status = xccl_process_identify(&exported->share.process);
    if (status == XCCL_OK)
        status = describe(exported, pointer, bytes);
    if (status == XCCL_OK)
        *out = exported;
    else
        xccl_export_destroy(exported);
    return status;
}

xccl_status xccl_export_descriptor(int descriptor, xccl_export **out)
{
    xccl_export *exported = malloc(sizeof *exported);
    if (!exported)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to pass a descriptor on");
    *exported = (xccl_export){
        .descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0),
        .share = {.kind = XCCL_SHARE_MEMFD, .descriptors = 1, .bytes = 1, .span_bytes = 1}};
    if (exported->descriptor < 0) {
        xccl_status status = xccl_fail_errno(errno, "cannot copy a descriptor");
        free(exported);
        return status;
    }
    *out = exported;
    return XCCL_OK;
}

void xccl_export_destroy(xccl_export *exported)
{
    if (!exported)
        return;
    if (!exported->device)
        close(exported->descriptor);
    xccl_span_release(exported->span);
    xccl_device_close(exported->device);
    free(exported);
}

const xccl_share *xccl_export_share(const xccl_export *exported)
{
    return &exported->share;
}

xccl_status xccl_export_open_descriptors(const xccl_export *exported, int *descriptors)
{
    if (exported->share.kind == XCCL_SHARE_CHUNKS) {
        xccl_device *owner = exported->span ? exported->span->device : exported->device;
        return owner->table->export_chunks(owner, &exported->share, descriptors);
    }
    if (exported->share.kind == XCCL_SHARE_MEMFD) {
        int held = exported->span ? exported->span->mapping.descriptor : exported->descriptor;
        int descriptor = fcntl(held, F_DUPFD_CLOEXEC, 0);
        if (descriptor < 0)
            return xccl_fail_errno(errno, "cannot open a descriptor of shared memory");
        descriptors[0] = descriptor;
    }
    return XCCL_OK;
}

bool xccl_export_to_fabric(const xccl_export *exported, xccl_fabric_share *out)
{
    const xccl_share *share = &exported->share;
    if (share->kind != XCCL_SHARE_CHUNKS || share->descriptors != 1)
        return false;
    *out = (xccl_fabric_share){.process = share->process,
                               .span_id = share->span_id,
                               .span_bytes = share->span_bytes,
                               .offset = share->offset};
    memcpy(out->gpu_uuid, share->gpu_uuid, sizeof out->gpu_uuid);
    xccl_device *owner = exported->span ? exported->span->device : exported->device;
    return owner->table->export_to_fabric(owner, share, out->handle);
}
