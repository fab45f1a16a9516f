/* What a kernel's code calls in the fake driver. */
#ifndef XCCL_TEST_FAKE_CUDA_DEVICE_CALLS_H
#define XCCL_TEST_FAKE_CUDA_DEVICE_CALLS_H

#include <xccl/device/target.h>

typedef struct fake_kernel {
    const char *name;
    void (*body)(const void *arguments, xccl_team team);
    size_t argument_bytes;
    struct fake_kernel *next;
} fake_kernel;

/* Before the program starts. */
void fake_kernel_register(fake_kernel *kernel);

/* Each waits for the other threads of the block or warp, and gives the sum of what they passed. */
float fake_block_sum(float value);
float fake_warp_sum(float value);

void *fake_shared_memory(void);

/* Lets the other threads of all GPUs run. */
void fake_pause(void);

uint64_t fake_clock_ns(void);

/* What the compiler would not show to access.c, or not with its alignment. */
xccl_vector fake_load_vector(const void *from);
void fake_store_vector(void *to, xccl_vector value);
void *fake_memcpy(void *to, const void *from, size_t bytes);

xccl_vector fake_multimem_load_reduce(xccl_dtype dtype, xccl_op op, const void *from);
void fake_alias_fence(void);
void fake_multimem_store(void *to, xccl_vector value);
void fake_multimem_reduce(xccl_dtype dtype, xccl_op op, void *to, xccl_vector value);

#endif
