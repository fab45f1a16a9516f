/* The cuda backend's entries for copiers. */
#ifndef XCCL_RUNTIME_CUDA_COPIER_H
#define XCCL_RUNTIME_CUDA_COPIER_H

#include "runtime/backend.h"

bool xccl_cuda_prepare_copies(xccl_device *device, const void *pointer);
xccl_status xccl_cuda_create_copier(xccl_copier *copier);
void xccl_cuda_destroy_copier(xccl_copier *copier);
xccl_status xccl_cuda_copier_copy(xccl_copier *copier, void *to, const void *from, size_t bytes);
xccl_status xccl_cuda_copier_write_word(xccl_copier *copier, void *to, uint64_t data, size_t bytes);
xccl_status xccl_cuda_copier_add(xccl_copier *copier, uint64_t *word, uint64_t value);
xccl_status xccl_cuda_copier_mark(xccl_copier *copier, xccl_ticket *out);
xccl_status xccl_cuda_copier_poll(xccl_copier *copier, xccl_ticket ticket, bool *done);

#endif
