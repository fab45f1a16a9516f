/* Marks GPU code with the headers that it was compiled with, so that the library can refuse it. */
#ifndef XCCL_DEVICE_TARGET_CUDA_MARK_H
#define XCCL_DEVICE_TARGET_CUDA_MARK_H

#include <xccl/device/target.h>

/* For images that xccl_kernel_load is given. The mark is part of this empty kernel's mangled name,
 * so the library finds it without a launch or a copy from the GPU. */
extern "C++" {
template <unsigned long long mark> __global__ void xccl_headers()
{
}
template __global__ void xccl_headers<XCCL_HEADERS_MARK>();
}

/* For kernels that a program launches itself, which the library never sees. The reference is weak,
 * because a source that holds only kernels need not be linked with the library. */
#ifndef __CUDACC_RTC__
XCCL_API void xccl_headers_announce(uint64_t mark, const char *source) __attribute__((weak));

__attribute__((constructor)) static void xccl_announce_this_source(void)
{
    if (xccl_headers_announce)
        xccl_headers_announce(XCCL_HEADERS_MARK, __BASE_FILE__);
}
#endif

#endif
