#ifndef XCCL_TEST_COMPUTE_KERNELS_H
#define XCCL_TEST_COMPUTE_KERNELS_H

#include <xccl/device/all.h>

/* Stands in for a matrix product: each block holds its SM for a while, and then counts itself. */
typedef struct compute_arguments {
    uint64_t nanoseconds;
    uint64_t *blocks_done; /* a word for each block */
} compute_arguments;
extern const xccl_kernel_code compute_kernel;

#endif
