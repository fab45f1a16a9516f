/* What can be told from a share alone. */
#include "runtime/backend.h"

#include <xccl/error.h>

#include <string.h>

_Static_assert(sizeof(xccl_share) == 408, "a share travels as it is, so it has no padding");

static const char *const obstacles[] = {
    [XCCL_OBSTACLE_PAGEABLE] = "it is ordinary host memory, such as malloc gives",
    [XCCL_OBSTACLE_FOREIGN_PINNED] = "it is pinned host memory that xccl did not allocate",
    [XCCL_OBSTACLE_POOL] = "it comes from a pool of cudaMallocAsync",
    [XCCL_OBSTACLE_MANAGED] = "it is managed memory",
    [XCCL_OBSTACLE_NO_DESCRIPTOR] =
        "cuMemCreate made it without CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR",
    [XCCL_OBSTACLE_TOO_MANY_CHUNKS] =
        "it lies in more than 250 chunks from cuMemCreate, or their size changes over 15 times",
    [XCCL_OBSTACLE_NO_LEGACY_IPC] = "the driver gives no CUDA IPC handle for it",
    [XCCL_OBSTACLE_EMPTY] = "it is empty",
};

static bool runs_fill_span(const xccl_share *share)
{
    uint64_t bytes_left = share->span_bytes;
    uint64_t chunks_left = share->descriptors;
    for (size_t i = 0; i < XCCL_SHARE_MAX_RUNS; i++) {
        const xccl_chunk_run *run = &share->runs[i];
        if (run->chunks == 0)
            continue;
        if (run->chunks > chunks_left || run->bytes == 0 || run->bytes > bytes_left / run->chunks)
            return false;
        chunks_left -= run->chunks;
        bytes_left -= run->bytes * run->chunks;
    }
    return bytes_left == 0 && chunks_left == 0;
}

static bool is_sound(const xccl_share *share)
{
    if (share->bytes > UINT64_MAX - share->address)
        return false;
    bool within_span = share->bytes > 0 && share->offset <= share->span_bytes &&
                       share->bytes <= share->span_bytes - share->offset;
    switch (share->kind) {
    case XCCL_SHARE_PRIVATE:
        return share->descriptors == 0 && share->obstacle != XCCL_OBSTACLE_NONE &&
               share->obstacle < sizeof obstacles / sizeof *obstacles;
    case XCCL_SHARE_MEMFD:
        return within_span && !share->on_gpu && share->descriptors == 1;
    case XCCL_SHARE_CHUNKS:
        return within_span && share->on_gpu && share->descriptors <= XCCL_SHARE_MAX_DESCRIPTORS &&
               runs_fill_span(share);
    case XCCL_SHARE_LEGACY:
    case XCCL_SHARE_FABRIC:
        return within_span && share->on_gpu && share->descriptors == 0;
    default:
        return false;
    }
}

xccl_status xccl_share_validate(const xccl_share *share)
{
    if (is_sound(share))
        return XCCL_OK;
    return xccl_fail(
        XCCL_INVALID_ARGUMENT,
        "the description of a peer's memory is damaged: its fields contradict each other");
}

bool xccl_share_is_local(const xccl_share *share)
{
    return xccl_process_is_self(&share->process);
}

xccl_status xccl_share_check_importable(xccl_device *device, const xccl_share *share)
{
    xccl_status status = xccl_share_validate(share);
    if (status != XCCL_OK || share->bytes == 0)
        return status;
    if (share->kind == XCCL_SHARE_PRIVATE && !xccl_share_is_local(share))
        return xccl_fail(
            XCCL_UNSUPPORTED, "another process cannot map this memory: %s; allocate it with %s",
            obstacles[share->obstacle],
            share->on_gpu ? "xccl_alloc or cudaMalloc" : "xccl_alloc or xccl_alloc_host");
    return device->table->check_importable(device, share);
}

size_t xccl_share_chunk_bytes(const xccl_share *share, uint32_t chunk)
{
    uint64_t passed = 0;
    for (size_t i = 0; i < XCCL_SHARE_MAX_RUNS; i++) {
        passed += share->runs[i].chunks;
        if (chunk < passed)
            return share->runs[i].bytes;
    }
    return 0;
}

xccl_share xccl_share_from_fabric(const xccl_fabric_share *fabric, uint64_t bytes)
{
    xccl_share share = {.process = fabric->process,
                        .bytes = bytes,
                        .span_id = fabric->span_id,
                        .span_bytes = fabric->span_bytes,
                        .offset = fabric->offset,
                        .kind = XCCL_SHARE_FABRIC,
                        .on_gpu = 1};
    memcpy(share.gpu_uuid, fabric->gpu_uuid, sizeof share.gpu_uuid);
    memcpy(share.handle, fabric->handle, sizeof share.handle);
    return share;
}
