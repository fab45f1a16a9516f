/* The CUDA driver, found at run time so that the library loads where there is none. */
#ifndef XCCL_RUNTIME_CUDA_DRIVER_H
#define XCCL_RUNTIME_CUDA_DRIVER_H

#include <xccl/error.h>

#include <cuda.h>
#include <cudaTypedefs.h>

/* Each call is asked for at the version of its type: newer drivers change some signatures. */
#define XCCL_DRIVER_CALLS(X)                           \
    X(CtxCreate, 3020)                                 \
    X(CtxDestroy, 4000)                                \
    X(CtxEnablePeerAccess, 4000)                       \
    X(CtxGetCurrent, 4000)                             \
    X(CtxGetDevice, 2000)                              \
    X(CtxPopCurrent, 4000)                             \
    X(CtxPushCurrent, 4000)                            \
    X(CtxSynchronize, 2000)                            \
    X(DeviceCanAccessPeer, 4000)                       \
    X(DeviceGet, 2000)                                 \
    X(DeviceGetAttribute, 2000)                        \
    X(DeviceGetCount, 2000)                            \
    X(DeviceGetName, 2000)                             \
    X(DeviceGetP2PAttribute, 8000)                     \
    X(DeviceGetPCIBusId, 4010)                         \
    X(DeviceGetUuid, 11040)                            \
    X(DevicePrimaryCtxGetState, 7000)                  \
    X(DevicePrimaryCtxRelease, 11000)                  \
    X(DevicePrimaryCtxRetain, 7000)                    \
    X(DeviceTotalMem, 3020)                            \
    X(DriverGetVersion, 2020)                          \
    X(EventCreate, 2000)                               \
    X(EventDestroy, 4000)                              \
    X(EventElapsedTime, 2000)                          \
    X(EventQuery, 2000)                                \
    X(EventRecord, 2000)                               \
    X(EventSynchronize, 2000)                          \
    X(FuncGetAttribute, 2020)                          \
    X(FuncSetAttribute, 9000)                          \
    X(GetErrorName, 6000)                              \
    X(GetErrorString, 6000)                            \
    X(GraphAddDependencies, 10000)                     \
    X(GraphAddEventRecordNode, 11010)                  \
    X(GraphDestroy, 10000)                             \
    X(GraphExecDestroy, 10000)                         \
    X(GraphInstantiateWithFlags, 11040)                \
    X(GraphLaunch, 10000)                              \
    X(GraphRemoveDependencies, 10000)                  \
    X(Init, 2000)                                      \
    X(IpcCloseMemHandle, 4010)                         \
    X(IpcGetMemHandle, 4010)                           \
    X(IpcOpenMemHandle, 11000)                         \
    X(LaunchHostFunc, 10000)                           \
    X(LaunchKernelEx, 11060)                           \
    X(LibraryGetModule, 12000)                         \
    X(LibraryLoadData, 12000)                          \
    X(MemAddressFree, 10020)                           \
    X(MemAddressReserve, 10020)                        \
    X(MemCreate, 10020)                                \
    X(MemExportToShareableHandle, 10020)               \
    X(MemGetAddressRange, 3020)                        \
    X(MemGetAllocationGranularity, 10020)              \
    X(MemGetAllocationPropertiesFromHandle, 10020)     \
    X(MemGetHandleForAddressRange, 11070)              \
    X(MemGetInfo, 3020)                                \
    X(MemHostGetDevicePointer, 3020)                   \
    X(MemHostRegister, 6050)                           \
    X(MemHostUnregister, 4000)                         \
    X(MemImportFromShareableHandle, 10020)             \
    X(MemMap, 10020)                                   \
    X(MemRelease, 10020)                               \
    X(MemRetainAllocationHandle, 11000)                \
    X(MemSetAccess, 10020)                             \
    X(MemUnmap, 10020)                                 \
    X(MemcpyAsync, 4000)                               \
    X(MemsetD8Async, 3020)                             \
    X(ModuleGetFunction, 2000)                         \
    X(ModuleLoadData, 2000)                            \
    X(ModuleUnload, 2000)                              \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
    X(PointerGetAttributes, 7000)                      \
    X(StreamBeginCapture, 10010)                       \
    X(StreamCreate, 2000)                              \
    X(StreamDestroy, 4000)                             \
    X(StreamEndCapture, 10000)                         \
    X(StreamGetCaptureInfo, 11030)                     \
    X(StreamGetId, 12000)                              \
    X(StreamIsCapturing, 10000)                        \
    X(StreamQuery, 2000)                               \
    X(StreamSynchronize, 2000)                         \
    X(StreamUpdateCaptureDependencies, 11030)          \
    X(StreamWaitEvent, 3020)                           \
    X(StreamWaitValue64, 11070)                        \
    X(StreamWriteValue32, 11070)                       \
    X(StreamWriteValue64, 11070)                       \
    X(ThreadExchangeStreamCaptureMode, 10010)

typedef struct xccl_driver {
#define XCCL_DRIVER_FIELD(name, version) PFN_cu##name##_v##version name;
    XCCL_DRIVER_CALLS(XCCL_DRIVER_FIELD)
#undef XCCL_DRIVER_FIELD
    int version;
} xccl_driver;

/* Filled in once xccl_driver_load has succeeded. */
extern xccl_driver xccl_cu;

/* Finds the calls without starting the driver. NULL on success, else a static text that says why
 * not; `installed` then tells a driver that is unfit from none. */
const char *xccl_driver_load(bool *installed);

/* Stores in the function pointer at `out` a call that older drivers lack, if this one has it. */
bool xccl_driver_find(const char *name, int version, void *out);

/* Sets this thread's message from a result that is not CUDA_SUCCESS. */
xccl_status xccl_driver_fail(CUresult result, const char *call);

static inline xccl_status xccl_driver_check(CUresult result, const char *call)
{
    return result == CUDA_SUCCESS ? XCCL_OK : xccl_driver_fail(result, call);
}

/* The same for a query, to which "not ready" is an answer. */
static inline xccl_status xccl_driver_poll(CUresult result, const char *call, bool *done)
{
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? XCCL_OK : xccl_driver_check(result, call);
}

/* Makes a call, named without its "cu", and gives an xccl_status. */
#define XCCL_CU(name, ...) xccl_driver_check(xccl_cu.name(__VA_ARGS__), "cu" #name)

static inline CUdeviceptr xccl_cu_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

#endif
