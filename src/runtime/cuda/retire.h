/* Unpinning memory and unloading a module wait for every running kernel, and one of those may be
 * waiting for this thread. So both are put off until the device closes, or until 256 MiB have
 * gathered and nobody is in a hurry. */
#ifndef XCCL_RUNTIME_CUDA_RETIRE_H
#define XCCL_RUNTIME_CUDA_RETIRE_H

#include "runtime/cuda/gpu.h"

/* The GPU's context must be current. */
void xccl_retire_pinned(xccl_gpu *gpu, const xccl_mapping *mapping);
void xccl_retire_module(xccl_gpu *gpu, CUmodule module);
void xccl_release_retired(xccl_gpu *gpu);

/* An entry of the backend's table. */
void xccl_cuda_catch_up(xccl_device *device);

#endif
