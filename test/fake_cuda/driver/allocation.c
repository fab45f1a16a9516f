#include "allocation.h"

#include "memory.h"
#include "multicast.h"
#include "refusal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const uint64_t magic = 0x66616b6547505573;
static size_t used_bytes[FAKE_MOST_GPUS]; /* by this process */
static fake_list handed_out;

/* Takes the descriptor. */
static CUresult adopt(int descriptor, bool imported, fake_allocation **out)
{
    fake_header header = {0};
    if (descriptor < 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (pread(descriptor, &header, sizeof header, 0) != sizeof header || header.magic != magic) {
        close(descriptor);
        return CUDA_ERROR_INVALID_VALUE;
    }
    *out = fake_new(sizeof **out);
    **out = (fake_allocation){header, descriptor, .references = 1, .imported = imported};
    if (header.gpu < 0)
        fake_multicast_open(*out);
    else if (!imported)
        used_bytes[header.gpu] += header.bytes;
    return CUDA_SUCCESS;
}

CUresult fake_allocation_create(fake_header header, fake_allocation **out)
{
    if (header.gpu >= 0 && header.bytes > FAKE_GPU_BYTES - used_bytes[header.gpu])
        return CUDA_ERROR_OUT_OF_MEMORY;
    header.magic = magic;
    int descriptor = memfd_create("fake-gpu", MFD_CLOEXEC);
    if (descriptor < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    fake_require(ftruncate(descriptor, (off_t)(FAKE_HEADER_BYTES + header.bytes)) == 0 &&
                     pwrite(descriptor, &header, sizeof header, 0) == sizeof header,
                 "shared memory");
    return adopt(descriptor, false, out);
}

fake_locator fake_allocation_locate(const fake_allocation *allocation)
{
    struct stat file;
    fake_require(fstat(allocation->descriptor, &file) == 0, "its descriptors left open");
    return (fake_locator){getpid(), allocation->descriptor, file.st_ino};
}

CUresult fake_allocation_open(const fake_locator *locator, fake_allocation **out)
{
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", locator->process, locator->descriptor);
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_ino != locator->inode)
        return CUDA_ERROR_INVALID_VALUE;
    return adopt(open(path, O_RDWR | O_CLOEXEC), true, out);
}

void fake_allocation_release(fake_allocation *allocation)
{
    if (--allocation->references > 0)
        return;
    if (allocation->multicast)
        fake_multicast_close(allocation->multicast);
    else if (!allocation->imported)
        used_bytes[allocation->header.gpu] -= allocation->header.bytes;
    close(allocation->descriptor);
    free(allocation);
}

CUmemGenericAllocationHandle fake_allocation_hand_out(fake_allocation *allocation)
{
    if (allocation->handles++ == 0)
        fake_list_add(&handed_out, allocation);
    return (uintptr_t)allocation;
}

CUresult fake_allocation_find(CUmemGenericAllocationHandle handle, fake_allocation **out)
{
    *out = (fake_allocation *)(uintptr_t)handle;
    return fake_list_has(&handed_out, *out) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult fake_check_handle_types(unsigned long long types)
{
    if (types & ~(unsigned)(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | FAKE_HANDLE_TYPE_FABRIC))
        return CUDA_ERROR_NOT_SUPPORTED;
    return types & FAKE_HANDLE_TYPE_FABRIC && !fake_the_machine.fabric ? CUDA_ERROR_NOT_PERMITTED
                                                                       : CUDA_SUCCESS;
}

static CUresult read_properties(const CUmemAllocationProp *properties, int *gpu)
{
    if (properties->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    return fake_gpu_of(properties->location.id, gpu);
}

CUresult fake_MemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                          CUmemAllocationGranularity_flags option)
{
    FAKE_ENTER();
    (void)option;
    int gpu = 0;
    FAKE_TRY(read_properties(properties, &gpu));
    *bytes = FAKE_PAGE_BYTES;
    return CUDA_SUCCESS;
}

CUresult fake_MemCreate(CUmemGenericAllocationHandle *out, size_t bytes,
                        const CUmemAllocationProp *properties, unsigned long long flags)
{
    FAKE_ENTER();
    fake_header header = {.bytes = bytes, .handle_types = properties->requestedHandleTypes};
    FAKE_TRY(read_properties(properties, &header.gpu));
    FAKE_TRY(fake_check_handle_types(header.handle_types));
    if (flags || bytes == 0 || bytes % FAKE_PAGE_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    fake_allocation *allocation = NULL;
    FAKE_TRY(fake_allocation_create(header, &allocation));
    *out = fake_allocation_hand_out(allocation);
    return CUDA_SUCCESS;
}

CUresult fake_MemRelease(CUmemGenericAllocationHandle handle)
{
    FAKE_ENTER();
    fake_allocation *allocation = NULL;
    FAKE_TRY(fake_allocation_find(handle, &allocation));
    if (--allocation->handles == 0)
        fake_list_remove(&handed_out, allocation);
    fake_allocation_release(allocation);
    return CUDA_SUCCESS;
}

CUresult fake_MemGetAllocationPropertiesFromHandle(CUmemAllocationProp *out,
                                                   CUmemGenericAllocationHandle handle)
{
    FAKE_ENTER();
    fake_allocation *allocation = NULL;
    FAKE_TRY(fake_allocation_find(handle, &allocation));
    *out = (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = (CUmemAllocationHandleType)allocation->header.handle_types,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, fake_device_of(allocation->header.gpu)}};
    return CUDA_SUCCESS;
}

CUresult fake_MemExportToShareableHandle(void *out, CUmemGenericAllocationHandle handle,
                                         CUmemAllocationHandleType type, unsigned long long flags)
{
    FAKE_ENTER();
    fake_allocation *allocation = NULL;
    FAKE_TRY(fake_allocation_find(handle, &allocation));
    if (flags || !(allocation->header.handle_types & type))
        return CUDA_ERROR_INVALID_VALUE;
    if ((int)type == FAKE_HANDLE_TYPE_FABRIC) {
        fake_locator locator = fake_allocation_locate(allocation);
        memcpy(memset(out, 0, CU_IPC_HANDLE_SIZE), &locator, sizeof locator);
        return CUDA_SUCCESS;
    }
    int descriptor = dup(allocation->descriptor);
    if (descriptor < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *(int *)out = descriptor;
    return CUDA_SUCCESS;
}

static bool is_within_reach(const fake_allocation *allocation)
{
    for (CUdevice device = 0; device < fake_the_machine.devices; device++)
        if (fake_can_map(fake_the_machine.gpu_of[device], allocation))
            return true;
    return false;
}

CUresult fake_MemImportFromShareableHandle(CUmemGenericAllocationHandle *out, void *shared,
                                           CUmemAllocationHandleType type)
{
    FAKE_ENTER();
    FAKE_TRY(fake_check_handle_types(type));
    fake_allocation *allocation = NULL;
    if ((int)type == FAKE_HANDLE_TYPE_FABRIC) {
        fake_locator locator;
        memcpy(&locator, shared, sizeof locator);
        FAKE_TRY(fake_allocation_open(&locator, &allocation));
        allocation->by_fabric = true;
    } else {
        FAKE_TRY(adopt(fcntl((int)(intptr_t)shared, F_DUPFD_CLOEXEC, 0), true, &allocation));
    }
    CUresult result = allocation->multicast         ? fake_refusal("cuMemImportFromShareableHandle")
                      : is_within_reach(allocation) ? CUDA_SUCCESS
                                                    : CUDA_ERROR_INVALID_DEVICE;
    if (result == CUDA_SUCCESS)
        *out = fake_allocation_hand_out(allocation);
    else
        fake_allocation_release(allocation);
    return result;
}

CUresult fake_MemGetInfo(size_t *available, size_t *total)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    *available = FAKE_GPU_BYTES - used_bytes[context->gpu];
    *total = FAKE_GPU_BYTES;
    return CUDA_SUCCESS;
}
