/* What the driver says of its GPUs. */
#include "machine.h"

#include <stdio.h>
#include <stdlib.h>

/* The headers of CUDA 12.1 lack these. */
enum { ATTRIBUTE_FABRIC = 128, ATTRIBUTE_MPS = 133 };

CUresult fake_DeviceGetCount(int *count)
{
    FAKE_ENTER();
    *count = fake_the_machine.devices;
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGet(CUdevice *device, int ordinal)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(ordinal, &gpu));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGetName(char *name, int capacity, CUdevice device)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    snprintf(name, (size_t)capacity, "Fake GPU (%s)", fake_the_machine.name);
    return CUDA_SUCCESS;
}

/* In a PCI domain that no real machine has. */
CUresult fake_DeviceGetPCIBusId(char *id, int capacity, CUdevice device)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    snprintf(id, (size_t)capacity, "FA4E:%02X:00.0", 0x10 + gpu % fake_the_machine.per_node);
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    *uuid = (CUuuid){"a fake GPU"};
    uuid->bytes[15] = (char)gpu;
    return CUDA_SUCCESS;
}

CUresult fake_DeviceTotalMem(size_t *bytes, CUdevice device)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    *bytes = FAKE_GPU_BYTES;
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    const int values[][2] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, fake_the_machine.sms},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, FAKE_SM_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, FAKE_MOST_SHARED_BYTES},
        {CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT, 4},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0},
        {CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED, 0},
        {CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING,
         CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER},
        {CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, fake_the_machine.multicast},
        {ATTRIBUTE_FABRIC, fake_the_machine.fabric},
        /* The kernels of several processes run side by side either way. */
        {ATTRIBUTE_MPS, !getenv("FAKE_GPUS_NO_MPS")},
    };
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        if (values[i][0] == (int)attribute) {
            *value = values[i][1];
            return CUDA_SUCCESS;
        }
    }
    fprintf(stderr, "the fake CUDA driver lacks device attribute %d\n", (int)attribute);
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult fake_DeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    FAKE_ENTER();
    int gpu = 0;
    int other = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    FAKE_TRY(fake_gpu_of(peer, &other));
    *can = fake_are_peers(gpu, other);
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice from,
                                    CUdevice to)
{
    FAKE_ENTER();
    int gpu = 0;
    int other = 0;
    FAKE_TRY(fake_gpu_of(from, &gpu));
    FAKE_TRY(fake_gpu_of(to, &other));
    if (gpu == other)
        return CUDA_ERROR_INVALID_DEVICE;
    bool peers = fake_are_peers(gpu, other);
    bool nvlink = peers && fake_link_between(gpu, other) == FAKE_NVLINK;
    if (attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED)
        *value = peers;
    else if (attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)
        *value = nvlink;
    else if (attribute == CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK)
        *value = 0;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}
