#include "runtime/cuda/multicast.h"

#include "runtime/cuda/memory.h"

#include <fcntl.h>
#include <string.h>

enum { FIRST_VERSION = 12010 };

static PFN_cuMulticastGetGranularity_v12010 get_granularity;
static PFN_cuMulticastCreate_v12010 create_object;
static PFN_cuMulticastAddDevice_v12010 add_device;
static PFN_cuMulticastBindAddr_v12010 bind_address;
static PFN_cuMulticastUnbind_v12010 unbind_range;
static bool has_calls;

static void find_calls(void)
{
    has_calls =
        xccl_driver_find("cuMulticastGetGranularity", FIRST_VERSION, (void *)&get_granularity) &&
        xccl_driver_find("cuMulticastCreate", FIRST_VERSION, (void *)&create_object) &&
        xccl_driver_find("cuMulticastAddDevice", FIRST_VERSION, (void *)&add_device) &&
        xccl_driver_find("cuMulticastBindAddr", FIRST_VERSION, (void *)&bind_address) &&
        xccl_driver_find("cuMulticastUnbind", FIRST_VERSION, (void *)&unbind_range);
}

static CUmemAllocationHandleType handle_type(bool by_fabric)
{
    return by_fabric ? XCCL_HANDLE_FABRIC : CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
}

static CUmulticastObjectProp properties_of(uint32_t devices, size_t bytes, bool by_fabric)
{
    return (CUmulticastObjectProp){
        .numDevices = devices, .size = bytes, .handleTypes = handle_type(by_fabric)};
}

static xccl_status ask_granularities(const xccl_gpu *gpu, uint32_t devices,
                                     xccl_multicast_ability *out)
{
    int supported = 0;
    xccl_status status = XCCL_CU(DeviceGetAttribute, &supported,
                                 CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, gpu->handle);
    if (status != XCCL_OK)
        return status;
    if (!supported)
        return xccl_fail(XCCL_UNSUPPORTED, "GPU %d has no multicast", gpu->device.info.ordinal);
    CUmulticastObjectProp properties =
        properties_of(devices, gpu->granularity, gpu->device.has_fabric);
    size_t least = 0;
    size_t best = 0;
    CUresult result = get_granularity(&least, &properties, CU_MULTICAST_GRANULARITY_MINIMUM);
    if (result == CUDA_SUCCESS)
        result = get_granularity(&best, &properties, CU_MULTICAST_GRANULARITY_RECOMMENDED);
    out->granularity = least;
    out->recommended = best;
    return xccl_driver_check(result, "cuMulticastGetGranularity");
}

static xccl_status describe(xccl_device *device, uint32_t devices, xccl_multicast_ability *out)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = ask_granularities(xccl_gpu_of(device), devices, out);
    out->memory_bytes = device->info.memory_bytes;
    memcpy(out->uuid, device->info.uuid, sizeof out->uuid);
    return xccl_gpu_leave(&visit);
}

static xccl_status create(xccl_multicast *multicast, int *descriptor)
{
    CUmulticastObjectProp properties =
        properties_of(multicast->devices, multicast->bytes, multicast->by_fabric);
    CUmemGenericAllocationHandle handle = 0;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(multicast->device));
    if (visit.status == XCCL_OK)
        visit.status = xccl_driver_check(create_object(&handle, &properties), "cuMulticastCreate");
    if (visit.status == XCCL_OK) {
        multicast->handle = handle;
        void *shareable = multicast->by_fabric ? (void *)multicast->fabric_handle : descriptor;
        visit.status = XCCL_CU(MemExportToShareableHandle, shareable, handle,
                               handle_type(multicast->by_fabric), 0);
    }
    if (visit.status == XCCL_OK && !multicast->by_fabric)
        (void)fcntl(*descriptor, F_SETFD, FD_CLOEXEC);
    return xccl_gpu_leave(&visit);
}

static xccl_status import(xccl_multicast *multicast, int descriptor)
{
    void *shareable =
        multicast->by_fabric ? (void *)multicast->fabric_handle : (void *)(uintptr_t)descriptor;
    CUmemGenericAllocationHandle handle = 0;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(multicast->device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(MemImportFromShareableHandle, &handle, shareable,
                               handle_type(multicast->by_fabric));
    if (visit.status == XCCL_OK)
        multicast->handle = handle;
    return xccl_gpu_leave(&visit);
}

static xccl_status join(xccl_multicast *multicast)
{
    const xccl_gpu *gpu = xccl_gpu_of(multicast->device);
    xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
    if (visit.status == XCCL_OK)
        visit.status =
            xccl_driver_check(add_device(multicast->handle, gpu->handle), "cuMulticastAddDevice");
    return xccl_gpu_leave(&visit);
}

/* The driver binds one allocation of a GPU that has joined, and only one that can be shared. */
static xccl_status check_memory(const xccl_gpu *gpu, void *memory, size_t wanted)
{
    CUmemGenericAllocationHandle chunk = 0;
    if (xccl_gpu_locate(gpu, memory) != XCCL_POINTER_DEVICE ||
        xccl_cu.MemRetainAllocationHandle(&chunk, memory) != CUDA_SUCCESS)
        return xccl_fail(XCCL_UNSUPPORTED, "multicast takes GPU memory from xccl_alloc");
    (void)xccl_cu.MemRelease(chunk);

    CUdeviceptr base = 0;
    size_t bytes = 0;
    xccl_status status = XCCL_CU(MemGetAddressRange, &base, &bytes, xccl_cu_address(memory));
    if (status == XCCL_OK && xccl_cu_address(memory) - base + wanted > bytes)
        return xccl_fail(XCCL_UNSUPPORTED, "multicast takes a buffer within one allocation");
    return status;
}

static xccl_status check(xccl_device *device, void *memory, size_t bytes)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = check_memory(xccl_gpu_of(device), memory, bytes);
    return xccl_gpu_leave(&visit);
}

static xccl_status bind_memory(xccl_multicast *multicast, size_t offset, void *memory, size_t bytes)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(multicast->device));
    if (visit.status == XCCL_OK)
        visit.status = xccl_driver_check(
            bind_address(multicast->handle, offset, xccl_cu_address(memory), bytes, 0),
            "cuMulticastBindAddr");
    if (visit.status == XCCL_NO_MEMORY)
        (void)xccl_fail(visit.status, "the switch may have no free multicast slot: %s",
                        xccl_last_error());
    return xccl_gpu_leave(&visit);
}

static void unbind(xccl_multicast *multicast, size_t offset, size_t bytes)
{
    const xccl_gpu *gpu = xccl_gpu_of(multicast->device);
    xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
    (void)unbind_range(multicast->handle, gpu->handle, offset, bytes);
    (void)xccl_gpu_leave(&visit);
}

static xccl_status map_object(xccl_multicast *multicast)
{
    CUdeviceptr base = 0;
    xccl_status status =
        XCCL_CU(MemAddressReserve, &base, multicast->bytes, multicast->alignment, 0, 0);
    if (status != XCCL_OK)
        return status;
    status = XCCL_CU(MemMap, base, multicast->bytes, 0, multicast->handle, 0);
    if (status != XCCL_OK) {
        (void)xccl_cu.MemAddressFree(base, multicast->bytes);
        return status;
    }
    multicast->address = (uint8_t *)(uintptr_t)base;
    return xccl_gpu_allow(xccl_gpu_of(multicast->device), base, multicast->bytes);
}

static xccl_status map(xccl_multicast *multicast)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(multicast->device));
    if (visit.status == XCCL_OK)
        visit.status = map_object(multicast);
    return xccl_gpu_leave(&visit);
}

static void close_object(xccl_multicast *multicast)
{
    if (!multicast->handle)
        return;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(multicast->device));
    if (multicast->address) {
        (void)xccl_cu.MemUnmap(xccl_cu_address(multicast->address), multicast->bytes);
        (void)xccl_cu.MemAddressFree(xccl_cu_address(multicast->address), multicast->bytes);
    }
    (void)xccl_cu.MemRelease(multicast->handle);
    (void)xccl_gpu_leave(&visit);
}

const xccl_multicast_calls *xccl_cuda_multicast(void)
{
    static const xccl_multicast_calls calls = {.describe = describe,
                                               .check = check,
                                               .create = create,
                                               .import = import,
                                               .join = join,
                                               .map = map,
                                               .bind = bind_memory,
                                               .unbind = unbind,
                                               .close = close_object};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_calls);
    return has_calls ? &calls : NULL;
}
