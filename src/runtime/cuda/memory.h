/* The cuda backend's memory: GPU memory from cuMemCreate, and pinned host memory from a memfd. */
#ifndef XCCL_RUNTIME_CUDA_MEMORY_H
#define XCCL_RUNTIME_CUDA_MEMORY_H

#include "runtime/cuda/gpu.h"

/* These need the GPU's context to be current. */

xccl_pointer_kind xccl_gpu_locate(const xccl_gpu *gpu, const void *pointer);

/* Whether the CPU can load and store there. */
bool xccl_gpu_is_host_memory(const xccl_gpu *gpu, const void *pointer);

/* Lets the GPU load and store mapped chunks. */
xccl_status xccl_gpu_allow(const xccl_gpu *gpu, CUdeviceptr base, size_t bytes);

/* Lets every GPU reach a mapped memfd. Unmaps it on failure. */
xccl_status xccl_gpu_pin(const xccl_mapping *mapping);

/* Entries of the backend's table. */
xccl_status xccl_cuda_allocate(xccl_device *device, size_t bytes, bool on_host, xccl_mapping *out);
xccl_status xccl_cuda_open_to_peers(xccl_device *device, const xccl_mapping *mapping);
void xccl_cuda_unmap(xccl_device *device, const xccl_mapping *mapping);
xccl_pointer_kind xccl_cuda_locate(xccl_device *device, const void *pointer);
uint64_t xccl_cuda_identify(xccl_device *device, const void *pointer);
xccl_status xccl_cuda_copy(xccl_device *device, void *to, const void *from, size_t bytes);
xccl_status xccl_cuda_fill(xccl_device *device, void *to, uint8_t value, size_t bytes);

#endif
