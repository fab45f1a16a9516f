#include "runtime/cuda/retire.h"

#include "runtime/memfd.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_RETIRED_BYTES = 256 << 20, BYTES_OF_A_MODULE = 2 << 20 /* an estimate */ };

typedef struct xccl_retiree {
    struct xccl_retiree *next;
    CUmodule module; /* or NULL for pinned memory */
    xccl_mapping pinned;
} retiree;

static void release(const retiree *item)
{
    if (item->module) {
        (void)xccl_cu.ModuleUnload(item->module);
        return;
    }
    (void)xccl_cu.MemHostUnregister(item->pinned.base);
    xccl_memfd_unmap(&item->pinned);
}

void xccl_release_retired(xccl_gpu *gpu)
{
    pthread_mutex_lock(&gpu->retired_lock);
    retiree *next = gpu->retired;
    gpu->retired = NULL;
    gpu->retired_bytes = 0;
    pthread_mutex_unlock(&gpu->retired_lock);

    while (next) {
        retiree *item = next;
        next = item->next;
        release(item);
        free(item);
    }
}

static bool is_due(xccl_gpu *gpu)
{
    pthread_mutex_lock(&gpu->retired_lock);
    bool too_much = gpu->retired_bytes > MOST_RETIRED_BYTES;
    pthread_mutex_unlock(&gpu->retired_lock);
    return too_much && atomic_load(&gpu->device.hurried) == 0;
}

void xccl_cuda_catch_up(xccl_device *device)
{
    xccl_gpu *gpu = xccl_gpu_of(device);
    if (!is_due(gpu))
        return;
    xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
    xccl_release_retired(gpu);
    (void)xccl_gpu_leave(&visit);
}

static void retire(xccl_gpu *gpu, const retiree *item, size_t bytes)
{
    retiree *kept = malloc(sizeof *kept);
    if (!kept) {
        release(item);
        return;
    }
    *kept = *item;
    pthread_mutex_lock(&gpu->retired_lock);
    kept->next = gpu->retired;
    gpu->retired = kept;
    gpu->retired_bytes += bytes;
    pthread_mutex_unlock(&gpu->retired_lock);
    if (is_due(gpu))
        xccl_release_retired(gpu);
}

void xccl_retire_pinned(xccl_gpu *gpu, const xccl_mapping *mapping)
{
    retiree item = {.pinned = *mapping};
    if (mapping->descriptor >= 0)
        close(mapping->descriptor);
    item.pinned.descriptor = -1;
    retire(gpu, &item, mapping->bytes);
}

void xccl_retire_module(xccl_gpu *gpu, CUmodule module)
{
    retire(gpu, &(retiree){.module = module}, BYTES_OF_A_MODULE);
}
