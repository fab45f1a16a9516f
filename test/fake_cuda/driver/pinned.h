/* Host memory that the GPUs can reach. */
#ifndef XCCL_TEST_FAKE_CUDA_PINNED_H
#define XCCL_TEST_FAKE_CUDA_PINNED_H

#include "context.h"

typedef struct fake_pinned {
    uint8_t *base;
    size_t bytes;
    uint64_t id;
    CUcontext context; /* that registered it */
} fake_pinned;

/* Or NULL. */
const fake_pinned *fake_pinned_at(const void *address);

/* For the engine, which does not hold the lock. */
bool fake_pinned_holds(const void *address, size_t bytes);

void fake_pinned_forget(CUcontext context);

#endif
