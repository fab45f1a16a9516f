/* The calls that the fake driver has: the name without its "cu", the version of its signature, and
 * how the exported symbol ends. */
#ifndef XCCL_TEST_FAKE_CUDA_CALLS_H
#define XCCL_TEST_FAKE_CUDA_CALLS_H

#include <cuda.h>
#include <cudaTypedefs.h>

#define FAKE_CALLS(X)                                      \
    X(CtxCreate, 3020, "_v2")                              \
    X(CtxDestroy, 4000, "_v2")                             \
    X(CtxEnablePeerAccess, 4000, "")                       \
    X(CtxGetCurrent, 4000, "")                             \
    X(CtxGetDevice, 2000, "")                              \
    X(CtxPopCurrent, 4000, "_v2")                          \
    X(CtxPushCurrent, 4000, "_v2")                         \
    X(CtxSetCurrent, 4000, "")                             \
    X(CtxSynchronize, 2000, "")                            \
    X(DeviceCanAccessPeer, 4000, "")                       \
    X(DeviceGet, 2000, "")                                 \
    X(DeviceGetAttribute, 2000, "")                        \
    X(DeviceGetCount, 2000, "")                            \
    X(DeviceGetName, 2000, "")                             \
    X(DeviceGetP2PAttribute, 8000, "")                     \
    X(DeviceGetPCIBusId, 4010, "")                         \
    X(DeviceGetUuid, 11040, "_v2")                         \
    X(DevicePrimaryCtxGetState, 7000, "")                  \
    X(DevicePrimaryCtxRelease, 11000, "_v2")               \
    X(DevicePrimaryCtxRetain, 7000, "")                    \
    X(DeviceTotalMem, 3020, "_v2")                         \
    X(DriverGetVersion, 2020, "")                          \
    X(EventCreate, 2000, "")                               \
    X(EventDestroy, 4000, "_v2")                           \
    X(EventElapsedTime, 2000, "")                          \
    X(EventQuery, 2000, "")                                \
    X(EventRecord, 2000, "")                               \
    X(EventSynchronize, 2000, "")                          \
    X(FuncGetAttribute, 2020, "")                          \
    X(FuncSetAttribute, 9000, "")                          \
    X(GetErrorName, 6000, "")                              \
    X(GetErrorString, 6000, "")                            \
    X(GetProcAddress, 12000, "_v2")                        \
    X(GraphAddDependencies, 10000, "")                     \
    X(GraphAddEventRecordNode, 11010, "")                  \
    X(GraphDestroy, 10000, "")                             \
    X(GraphExecDestroy, 10000, "")                         \
    X(GraphInstantiateWithFlags, 11040, "")                \
    X(GraphLaunch, 10000, "")                              \
    X(GraphRemoveDependencies, 10000, "")                  \
    X(Init, 2000, "")                                      \
    X(IpcCloseMemHandle, 4010, "")                         \
    X(IpcGetMemHandle, 4010, "")                           \
    X(IpcOpenMemHandle, 11000, "_v2")                      \
    X(LaunchHostFunc, 10000, "")                           \
    X(LaunchKernelEx, 11060, "")                           \
    X(LibraryGetModule, 12000, "")                         \
    X(LibraryLoadData, 12000, "")                          \
    X(MemAddressFree, 10020, "")                           \
    X(MemAddressReserve, 10020, "")                        \
    X(MemAlloc, 3020, "_v2")                               \
    X(MemAllocAsync, 11020, "")                            \
    X(MemCreate, 10020, "")                                \
    X(MemExportToShareableHandle, 10020, "")               \
    X(MemFree, 3020, "_v2")                                \
    X(MemFreeAsync, 11020, "")                             \
    X(MemGetAddressRange, 3020, "_v2")                     \
    X(MemGetAllocationGranularity, 10020, "")              \
    X(MemGetAllocationPropertiesFromHandle, 10020, "")     \
    X(MemGetHandleForAddressRange, 11070, "")              \
    X(MemGetInfo, 3020, "_v2")                             \
    X(MemHostGetDevicePointer, 3020, "_v2")                \
    X(MemHostRegister, 6050, "_v2")                        \
    X(MemHostUnregister, 4000, "")                         \
    X(MemImportFromShareableHandle, 10020, "")             \
    X(MemMap, 10020, "")                                   \
    X(MemRelease, 10020, "")                               \
    X(MemRetainAllocationHandle, 11000, "")                \
    X(MemSetAccess, 10020, "")                             \
    X(MemUnmap, 10020, "")                                 \
    X(Memcpy, 4000, "")                                    \
    X(MemcpyAsync, 4000, "")                               \
    X(MemcpyDtoH, 3020, "_v2")                             \
    X(MemsetD8Async, 3020, "")                             \
    X(ModuleGetFunction, 2000, "")                         \
    X(ModuleLoadData, 2000, "")                            \
    X(ModuleUnload, 2000, "")                              \
    X(MulticastAddDevice, 12010, "")                       \
    X(MulticastBindAddr, 12010, "")                        \
    X(MulticastBindMem, 12010, "")                         \
    X(MulticastCreate, 12010, "")                          \
    X(MulticastGetGranularity, 12010, "")                  \
    X(MulticastUnbind, 12010, "")                          \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050, "") \
    X(PointerGetAttributes, 7000, "")                      \
    X(StreamBeginCapture, 10010, "_v2")                    \
    X(StreamCreate, 2000, "")                              \
    X(StreamDestroy, 4000, "_v2")                          \
    X(StreamEndCapture, 10000, "")                         \
    X(StreamGetCaptureInfo, 11030, "_v2")                  \
    X(StreamGetId, 12000, "")                              \
    X(StreamIsCapturing, 10000, "")                        \
    X(StreamQuery, 2000, "")                               \
    X(StreamSynchronize, 2000, "")                         \
    X(StreamUpdateCaptureDependencies, 11030, "")          \
    X(StreamWaitEvent, 3020, "")                           \
    X(StreamWaitValue64, 11070, "_v2")                     \
    X(StreamWriteValue32, 11070, "_v2")                    \
    X(StreamWriteValue64, 11070, "_v2")                    \
    X(ThreadExchangeStreamCaptureMode, 10010, "")

#endif
