#include "runtime/cuda/gpu.h"

#include "platform/numa.h"
#include "runtime/cuda/copy_context.h"
#include "runtime/cuda/counter_kernel.h"
#include "runtime/cuda/kernel.h"
#include "runtime/cuda/retire.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Attributes that the first headers and drivers of CUDA 12 lack. */
enum { ATTRIBUTE_MULTICAST = 132, MULTICAST_SINCE = 12010, ATTRIBUTE_MPS = 133, MPS_SINCE = 12030 };
enum { ATTRIBUTE_FABRIC = 128, FABRIC_SINCE = 12030 };

/* A GPU that is there but cannot be used is an error: falling back to the CPUs would hide it. */
xccl_status xccl_cuda_count_devices(int *devices, const char **why_none)
{
    static const char way_out[] = "XCCL_BACKEND=host runs on CPUs";
    bool installed = false;
    *devices = 0;
    *why_none = xccl_driver_load(&installed);
    if (*why_none)
        return installed ? xccl_fail(XCCL_UNSUPPORTED, "%s; %s", *why_none, way_out) : XCCL_OK;

    *why_none = "the CUDA driver sees no GPU";
    CUresult result = xccl_cu.Init(0);
    if (result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY)
        return XCCL_OK;
    if (result == CUDA_SUCCESS)
        return XCCL_CU(DeviceGetCount, devices);
    xccl_status status = xccl_driver_fail(result, "cuInit");
    return xccl_fail(status, "%s; %s", xccl_last_error(), way_out);
}

/* NULL if there is none. A CUdevice is its ordinal. */
static CUcontext current_context(CUdevice *device)
{
    CUcontext context = NULL;
    if (xccl_cu.CtxGetCurrent(&context) != CUDA_SUCCESS || !context)
        return NULL;
    return xccl_cu.CtxGetDevice(device) == CUDA_SUCCESS ? context : NULL;
}

int xccl_cuda_current_device(void)
{
    bool installed = false;
    CUdevice device = -1;
    return !xccl_driver_load(&installed) && current_context(&device) ? device : -1;
}

/* Holds the primary context where that is the one in use, and never makes it needlessly. */
static xccl_status choose_context(xccl_gpu *gpu)
{
    CUdevice current_device = -1;
    CUcontext current = current_context(&current_device);
    if (current && current_device == gpu->handle) {
        gpu->context = current;
        unsigned flags = 0;
        int active = 0;
        xccl_status status = XCCL_CU(DevicePrimaryCtxGetState, gpu->handle, &flags, &active);
        if (status != XCCL_OK || !active)
            return status;
    }

    CUcontext primary = NULL;
    xccl_status status = XCCL_CU(DevicePrimaryCtxRetain, &primary, gpu->handle);
    if (status != XCCL_OK)
        return status;
    if (gpu->context && gpu->context != primary)
        return XCCL_CU(DevicePrimaryCtxRelease, gpu->handle);
    gpu->context = primary;
    gpu->holds_primary = true;
    return XCCL_OK;
}

/* 0 if the driver does not know it. */
static int attribute(const xccl_gpu *gpu, int which)
{
    int value = 0;
    CUresult result = xccl_cu.DeviceGetAttribute(&value, (CUdevice_attribute)which, gpu->handle);
    return result == CUDA_SUCCESS ? value : 0;
}

xccl_status xccl_gpu_read_uuid(int ordinal, uint8_t uuid[16])
{
    CUdevice handle = 0;
    CUuuid found = {{0}};
    xccl_status status = XCCL_CU(DeviceGet, &handle, ordinal);
    if (status == XCCL_OK)
        status = XCCL_CU(DeviceGetUuid, &found, handle);
    if (status == XCCL_OK)
        memcpy(uuid, found.bytes, sizeof found.bytes);
    return status;
}

int xccl_gpu_find(const uint8_t uuid[16])
{
    int count = 0;
    (void)xccl_cu.DeviceGetCount(&count);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        uint8_t found[16];
        if (xccl_gpu_read_uuid(ordinal, found) == XCCL_OK && memcmp(found, uuid, sizeof found) == 0)
            return ordinal;
    }
    return -1;
}

static xccl_status read_info(const xccl_gpu *gpu, xccl_device_info *info)
{
    xccl_status status =
        XCCL_CU(DeviceGetName, info->name, (int)sizeof info->name - 1, gpu->handle);
    if (status == XCCL_OK)
        status = XCCL_CU(DeviceGetPCIBusId, info->pci_id, (int)sizeof info->pci_id, gpu->handle);
    if (status == XCCL_OK)
        status = XCCL_CU(DeviceTotalMem, &info->memory_bytes, gpu->handle);
    if (status == XCCL_OK)
        status = xccl_gpu_read_uuid(info->ordinal, info->uuid);
    if (status != XCCL_OK)
        return status;

    info->pci_id[sizeof info->pci_id - 1] = '\0';
    for (char *digit = info->pci_id; *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    info->numa_node = xccl_numa_node_of_pci(info->pci_id);
    info->architecture = 10 * attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    info->processors = attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    info->driver_version = xccl_cu.version;
    info->multicast = xccl_cu.version >= MULTICAST_SINCE && attribute(gpu, ATTRIBUTE_MULTICAST);
    info->mps = xccl_cu.version >= MPS_SINCE && attribute(gpu, ATTRIBUTE_MPS);
    return XCCL_OK;
}

/* A first load waits for running kernels, and a copier is often made while one waits for it. A
 * failure is left for that copier to report. */
static void preload_counter_kernel(xccl_gpu *gpu)
{
    gpu->preloaded = (xccl_kernel){.device = &gpu->device, .code = xccl_counter_kernel};
    if (xccl_cuda_load_kernel(&gpu->preloaded) != XCCL_OK)
        gpu->preloaded.state = NULL;
}

/* A GPU may offer fabric handles to a process that has no IMEX channel. Only trying tells. */
static void ask_for_fabric_handles(xccl_gpu *gpu)
{
    CUmemAllocationProp properties = gpu->chunk_properties;
    properties.requestedHandleTypes |= XCCL_HANDLE_FABRIC;
    CUmemGenericAllocationHandle chunk = 0;
    if (xccl_cu.version < FABRIC_SINCE || !attribute(gpu, ATTRIBUTE_FABRIC) ||
        xccl_cu.MemCreate(&chunk, gpu->granularity, &properties, 0) != CUDA_SUCCESS)
        return;
    (void)xccl_cu.MemRelease(chunk);
    gpu->chunk_properties = properties;
    gpu->device.has_fabric = true;
}

static xccl_status prepare(xccl_gpu *gpu)
{
    CUmemAllocationProp *properties = &gpu->chunk_properties;
    properties->type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties->requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties->location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties->location.id = gpu->device.info.ordinal;
    properties->allocFlags.gpuDirectRDMACapable =
        attribute(gpu, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0;
    gpu->most_shared_bytes = attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);

    xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
    if (visit.status == XCCL_OK)
        visit.status = read_info(gpu, &gpu->device.info);
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(MemGetAllocationGranularity, &gpu->granularity, properties,
                               CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    if (visit.status == XCCL_OK)
        ask_for_fabric_handles(gpu);
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(StreamCreate, &gpu->stream, CU_STREAM_NON_BLOCKING);
    if (visit.status == XCCL_OK)
        preload_counter_kernel(gpu);
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_open_device(int ordinal, xccl_device *opened, xccl_device **out)
{
    xccl_gpu *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a device");
    *gpu = (xccl_gpu){.device = {.table = &xccl_cuda_backend,
                                 .info = {.backend = XCCL_BACKEND_CUDA, .ordinal = ordinal}},
                      .modules_lock = PTHREAD_MUTEX_INITIALIZER,
                      .retired_lock = PTHREAD_MUTEX_INITIALIZER};

    xccl_status status = XCCL_CU(DeviceGet, &gpu->handle, ordinal);
    if (status == XCCL_OK)
        status = choose_context(gpu);
    while (opened && xccl_gpu_of(opened)->context != gpu->context)
        opened = opened->next;
    if (status == XCCL_OK && !opened)
        status = prepare(gpu);
    if (status == XCCL_OK)
        *out = opened ? opened : &gpu->device;
    if (status != XCCL_OK || opened)
        xccl_cuda_close_device(&gpu->device);
    return status;
}

void xccl_cuda_close_device(xccl_device *device)
{
    xccl_gpu *gpu = xccl_gpu_of(device);
    xccl_copy_context_release(gpu);
    if (gpu->preloaded.state)
        xccl_cuda_unload_kernel(&gpu->preloaded);
    if (gpu->stream) {
        xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
        xccl_release_retired(gpu);
        if (visit.status == XCCL_OK)
            (void)xccl_cu.StreamDestroy(gpu->stream);
        (void)xccl_gpu_leave(&visit);
    }
    if (gpu->holds_primary)
        (void)xccl_cu.DevicePrimaryCtxRelease(gpu->handle);
    pthread_mutex_destroy(&gpu->modules_lock);
    pthread_mutex_destroy(&gpu->retired_lock);
    free(gpu);
}

xccl_status xccl_cuda_free_bytes(xccl_device *device, size_t *out)
{
    size_t available = 0;
    size_t total = 0;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(MemGetInfo, &available, &total);
    if (visit.status == XCCL_OK)
        *out = available;
    return xccl_gpu_leave(&visit);
}

bool xccl_cuda_reaches(xccl_device *device, int ordinal)
{
    CUdevice peer = 0;
    int reaches = 0;
    return xccl_cu.DeviceGet(&peer, ordinal) == CUDA_SUCCESS &&
           xccl_cu.DeviceCanAccessPeer(&reaches, xccl_gpu_of(device)->handle, peer) ==
               CUDA_SUCCESS &&
           reaches;
}
