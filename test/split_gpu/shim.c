/* Shows the driver's first GPU as several, each with its share of the SMs and a UUID of its own.
 *
 * Only names change. The parts' primary contexts are all the one real context, whose handle carries
 * the part's number, and any memory is said to lie on the part that asks. Nothing is enforced: that
 * is the job of the fake driver. */
#include <cuda.h>
#include <cudaTypedefs.h>

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The name without its "cu", the version of the signature, and how the exported symbol ends. */
#define CALLS(X)                              \
    X(CtxCreate, 3020, "_v2")                 \
    X(CtxDestroy, 4000, "_v2")                \
    X(CtxEnablePeerAccess, 4000, "")          \
    X(CtxGetCurrent, 4000, "")                \
    X(CtxGetDevice, 2000, "")                 \
    X(CtxPopCurrent, 4000, "_v2")             \
    X(CtxPushCurrent, 4000, "_v2")            \
    X(CtxSetCurrent, 4000, "")                \
    X(DeviceCanAccessPeer, 4000, "")          \
    X(DeviceGet, 2000, "")                    \
    X(DeviceGetAttribute, 2000, "")           \
    X(DeviceGetCount, 2000, "")               \
    X(DeviceGetName, 2000, "")                \
    X(DeviceGetP2PAttribute, 8000, "")        \
    X(DeviceGetPCIBusId, 4010, "")            \
    X(DeviceGetUuid, 11040, "_v2")            \
    X(DevicePrimaryCtxGetState, 7000, "")     \
    X(DevicePrimaryCtxRelease, 11000, "_v2")  \
    X(DevicePrimaryCtxRetain, 7000, "")       \
    X(DeviceTotalMem, 3020, "_v2")            \
    X(GetProcAddress, 12000, "_v2")           \
    X(MemCreate, 10020, "")                   \
    X(MemGetAllocationGranularity, 10020, "") \
    X(MemSetAccess, 10020, "")                \
    X(PointerGetAttributes, 7000, "")

#define DECLARE(name, version, ending)             \
    static PFN_cu##name##_v##version whole_##name; \
    __typeof__(*whole_##name) split_##name __asm__("cu" #name ending);
CALLS(DECLARE)

static const struct {
    const char *name;
    int version;
    void *whole;
    void (*split)(void);
} calls[] = {
#define ROW(name, version, ending) \
    {"cu" #name, version, (void *)&whole_##name, (void (*)(void))split_##name},
    CALLS(ROW)};

enum { DEEPEST_STACK = 64, PART_SHIFT = 56, ATTRIBUTE_MULTICAST = 132 };

static void *driver;
static int parts;
static bool have_access;
static bool have_atomics;

/* The part of each context on this thread's stack; [0] stands for none. */
static _Thread_local CUdevice stack[DEEPEST_STACK];
static _Thread_local int depth;

_Noreturn static void give_up(const char *need)
{
    fprintf(stderr, "the split GPU needs %s\n", need);
    abort();
}

__attribute__((constructor)) static void start(void)
{
    const char *count = getenv("SPLIT_GPU_PARTS");
    const char *link = getenv("SPLIT_GPU_LINK");
    const char *path = getenv("SPLIT_GPU_DRIVER");
    driver = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    void *find = driver ? dlsym(driver, "cuGetProcAddress_v2") : NULL;
    if (!count || !link || !find)
        give_up("scripts/with-split-gpu, and a driver for CUDA 12 or later");
    parts = (int)strtol(count, NULL, 10);
    have_access = strcmp(link, "isolated") != 0;
    have_atomics = strcmp(link, "nvlink") == 0;

    memcpy((void *)&whole_GetProcAddress, (const void *)&find, sizeof find);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        void *call = NULL;
        CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SUCCESS;
        if (calls[i].whole == (void *)&whole_GetProcAddress)
            continue;
        (void)whole_GetProcAddress(calls[i].name, &call, calls[i].version,
                                   CU_GET_PROC_ADDRESS_LEGACY_STREAM, &outcome);
        if (!call)
            give_up(calls[i].name);
        memcpy(calls[i].whole, (const void *)&call, sizeof call);
    }
}

CUresult split_GetProcAddress(const char *name, void **out, int version, cuuint64_t flags,
                              CUdriverProcAddressQueryResult *outcome)
{
    CUresult result = whole_GetProcAddress(name, out, version, flags, outcome);
    for (size_t i = 0; result == CUDA_SUCCESS && i < sizeof calls / sizeof *calls; i++) {
        if (strcmp(calls[i].name, name) != 0)
            continue;
        if (calls[i].version != version) /* it may have another signature */
            return CUDA_ERROR_NOT_SUPPORTED;
        memcpy((void *)out, (const void *)&calls[i].split, sizeof *out);
    }
    return result;
}

/* Tests ask dlsym for these, and get the driver's own. */
#define PASS_ON(name)                                                   \
    __attribute__((used)) static void (*find_##name(void))(void)        \
    {                                                                   \
        return __extension__(void (*)(void)) dlsym(driver, "cu" #name); \
    }                                                                   \
    void passed_##name(void) __asm__("cu" #name) __attribute__((ifunc("find_" #name)))
PASS_ON(CtxSynchronize);
PASS_ON(Init);
PASS_ON(MemAddressFree);
PASS_ON(MemAddressReserve);
PASS_ON(MemAllocAsync);
PASS_ON(MemAlloc_v2);
PASS_ON(MemFreeAsync);
PASS_ON(MemFree_v2);
PASS_ON(MemMap);
PASS_ON(MemRelease);
PASS_ON(MemUnmap);
PASS_ON(Memcpy);
PASS_ON(MemcpyDtoH_v2);

/* Devices. */

/* The real device behind a part, or one that the driver refuses. */
static CUdevice real(CUdevice part)
{
    return part >= 0 && part < parts ? 0 : CU_DEVICE_INVALID;
}

CUresult split_DeviceGetCount(int *count)
{
    CUresult result = whole_DeviceGetCount(count);
    if (result == CUDA_SUCCESS && *count > 0)
        *count = parts;
    return result;
}

CUresult split_DeviceGet(CUdevice *part, int ordinal)
{
    CUresult result = whole_DeviceGet(part, real(ordinal));
    if (result == CUDA_SUCCESS)
        *part = ordinal;
    return result;
}

CUresult split_DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice part)
{
    CUresult result = whole_DeviceGetAttribute(value, attribute, real(part));
    if (result == CUDA_SUCCESS && attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *value /= parts;
    if (result == CUDA_SUCCESS && (int)attribute == ATTRIBUTE_MULTICAST)
        *value = 0; /* a GPU can join a multicast object only once */
    return result;
}

CUresult split_DeviceGetName(char *name, int capacity, CUdevice part)
{
    return whole_DeviceGetName(name, capacity, real(part));
}

CUresult split_DeviceGetPCIBusId(char *id, int capacity, CUdevice part)
{
    return whole_DeviceGetPCIBusId(id, capacity, real(part));
}

CUresult split_DeviceGetUuid(CUuuid *uuid, CUdevice part)
{
    CUresult result = whole_DeviceGetUuid(uuid, real(part));
    if (result == CUDA_SUCCESS)
        uuid->bytes[15] = (char)(uuid->bytes[15] ^ part);
    return result;
}

CUresult split_DeviceTotalMem(size_t *bytes, CUdevice part)
{
    return whole_DeviceTotalMem(bytes, real(part));
}

CUresult split_DeviceCanAccessPeer(int *can, CUdevice part, CUdevice peer)
{
    if (real(part) != 0 || real(peer) != 0)
        return CUDA_ERROR_INVALID_DEVICE;
    *can = have_access && part != peer;
    return CUDA_SUCCESS;
}

CUresult split_DeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice part,
                                     CUdevice peer)
{
    if (real(part) != 0 || real(peer) != 0 || part == peer)
        return CUDA_ERROR_INVALID_DEVICE;
    *value = (attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED && have_access) ||
             (attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED && have_atomics);
    return CUDA_SUCCESS;
}

/* Contexts. */

static CUcontext marked(CUcontext context, CUdevice part)
{
    return context ? (CUcontext)((uintptr_t)context | (uintptr_t)part << PART_SHIFT) : NULL;
}

static CUcontext unmarked(CUcontext context)
{
    return (CUcontext)((uintptr_t)context & (((uintptr_t)1 << PART_SHIFT) - 1));
}

static CUdevice part_of(CUcontext context)
{
    return (CUdevice)((uintptr_t)context >> PART_SHIFT);
}

static void push(CUdevice part)
{
    if (++depth == DEEPEST_STACK)
        give_up("contexts to be popped");
    stack[depth] = part;
}

static CUdevice pop(void)
{
    return depth > 0 ? stack[depth--] : 0;
}

CUresult split_DevicePrimaryCtxRetain(CUcontext *context, CUdevice part)
{
    CUresult result = whole_DevicePrimaryCtxRetain(context, real(part));
    if (result == CUDA_SUCCESS)
        *context = marked(*context, part);
    return result;
}

CUresult split_DevicePrimaryCtxRelease(CUdevice part)
{
    return whole_DevicePrimaryCtxRelease(real(part));
}

CUresult split_DevicePrimaryCtxGetState(CUdevice part, unsigned *flags, int *active)
{
    return whole_DevicePrimaryCtxGetState(real(part), flags, active);
}

CUresult split_CtxCreate(CUcontext *context, unsigned flags, CUdevice part)
{
    CUresult result = whole_CtxCreate(context, flags, real(part));
    if (result == CUDA_SUCCESS) {
        *context = marked(*context, part);
        push(part);
    }
    return result;
}

CUresult split_CtxDestroy(CUcontext context)
{
    CUcontext current = NULL;
    bool is_current = split_CtxGetCurrent(&current) == CUDA_SUCCESS && current == context;
    CUresult result = whole_CtxDestroy(unmarked(context));
    if (result == CUDA_SUCCESS && is_current)
        (void)pop();
    return result;
}

CUresult split_CtxPushCurrent(CUcontext context)
{
    CUresult result = whole_CtxPushCurrent(unmarked(context));
    if (result == CUDA_SUCCESS)
        push(part_of(context));
    return result;
}

CUresult split_CtxPopCurrent(CUcontext *context)
{
    CUcontext popped = NULL;
    CUresult result = whole_CtxPopCurrent(&popped);
    if (result != CUDA_SUCCESS)
        return result;
    popped = marked(popped, pop());
    if (context)
        *context = popped;
    return CUDA_SUCCESS;
}

CUresult split_CtxSetCurrent(CUcontext context)
{
    CUresult result = whole_CtxSetCurrent(unmarked(context));
    if (result == CUDA_SUCCESS)
        (void)pop();
    if (result == CUDA_SUCCESS && context)
        push(part_of(context));
    return result;
}

CUresult split_CtxGetCurrent(CUcontext *context)
{
    CUresult result = whole_CtxGetCurrent(context);
    if (result == CUDA_SUCCESS)
        *context = marked(*context, stack[depth]);
    return result;
}

CUresult split_CtxGetDevice(CUdevice *part)
{
    CUresult result = whole_CtxGetDevice(part);
    if (result == CUDA_SUCCESS)
        *part = stack[depth];
    return result;
}

CUresult split_CtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    (void)peer, (void)flags;
    return have_access ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
}

/* Memory. */

static CUmemLocation real_location(CUmemLocation location)
{
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        location.id = real(location.id);
    return location;
}

CUresult split_MemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                         const CUmemAllocationProp *given, unsigned long long flags)
{
    CUmemAllocationProp properties = *given;
    properties.location = real_location(given->location);
    return whole_MemCreate(handle, bytes, &properties, flags);
}

CUresult split_MemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *given,
                                           CUmemAllocationGranularity_flags option)
{
    CUmemAllocationProp properties = *given;
    properties.location = real_location(given->location);
    return whole_MemGetAllocationGranularity(bytes, &properties, option);
}

CUresult split_MemSetAccess(CUdeviceptr base, size_t bytes, const CUmemAccessDesc *given,
                            size_t count)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; result == CUDA_SUCCESS && i < count; i++) {
        CUmemAccessDesc access = {real_location(given[i].location), given[i].flags};
        result = whole_MemSetAccess(base, bytes, &access, 1);
    }
    return result;
}

CUresult split_PointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                    CUdeviceptr address)
{
    CUresult result = whole_PointerGetAttributes(count, attributes, values, address);
    for (unsigned i = 0; result == CUDA_SUCCESS && i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && *(int *)values[i] == 0)
            *(int *)values[i] = stack[depth];
        if (attributes[i] == CU_POINTER_ATTRIBUTE_CONTEXT)
            *(CUcontext *)values[i] = marked(*(CUcontext *)values[i], stack[depth]);
    }
    return result;
}
