/* The driver does not give back the GPU memory of the functions of a module that is unloaded, so a
 * process that makes communicators again and again would run out. Fat binaries are therefore loaded
 * once, as libraries, which serve every context and stay until the process ends. */
#ifndef XCCL_RUNTIME_CUDA_LIBRARY_H
#define XCCL_RUNTIME_CUDA_LIBRARY_H

#include "runtime/cuda/driver.h"

/* The module of `image` in the current context, which must not be unloaded. Leaves `*out` alone if
 * the image is no fat binary, or if too many are kept already. */
xccl_status xccl_library_module(const void *image, CUmodule *out);

#endif
