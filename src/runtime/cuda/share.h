/* The cuda backend's entries that share memory: export.c has the owner's side, import.c the peer's.
 */
#ifndef XCCL_RUNTIME_CUDA_SHARE_H
#define XCCL_RUNTIME_CUDA_SHARE_H

#include "runtime/backend.h"

xccl_status xccl_cuda_describe(xccl_device *device, xccl_share *share);
xccl_status xccl_cuda_export_chunks(xccl_device *device, const xccl_share *share, int *descriptors);

bool xccl_cuda_export_to_fabric(xccl_device *device, const xccl_share *share, uint8_t handle[64]);
bool xccl_cuda_has_atomics_with(xccl_device *device, const uint8_t gpu_uuid[16]);
xccl_status xccl_cuda_check_importable(xccl_device *device, const xccl_share *share);
xccl_status xccl_cuda_map(xccl_device *device, const xccl_share *share, const int *descriptors,
                          xccl_mapping *out);
xccl_status xccl_cuda_grant_access(xccl_device *device, const xccl_share *share);

#endif
