#ifndef XCCL_TEST_SWITCH_KERNELS_H
#define XCCL_TEST_SWITCH_KERNELS_H

#include "outcome.h"

typedef enum switch_verb {
    SWITCH_LOAD_REDUCE, /* these three take a vector a thread */
    SWITCH_STORE,
    SWITCH_REDUCE_INTO,
    SWITCH_REDUCE,
    SWITCH_BROADCAST
} switch_verb;

/* Between two barriers, one call on `bytes` at `offset`, with `own` as its other end. */
typedef struct switch_arguments {
    xccl_switch_channel_handle channel;
    switch_verb verb;
    xccl_dtype dtype;
    xccl_op op;
    uint8_t *own;
    uint64_t offset;
    uint64_t bytes;
} switch_arguments;
extern const xccl_kernel_code switch_kernel;
extern const xccl_kernel_code switch_lone_kernel; /* broadcasts, and meets no peer */

typedef enum bulk_verb { BULK_PUT, BULK_GET, BULK_STEPS, BULK_AWAIT_NOTHING } bulk_verb;

/* One copy. BULK_STEPS makes it by single loads and stores, and inverts the bytes in between. */
typedef struct bulk_arguments {
    xccl_mesh_handle mesh;
    const xccl_memory_channel_handle *channel;
    bulk_verb verb;
    uint32_t stage_bytes;
    uint32_t stages;
    uint64_t to;
    uint64_t from;
    uint64_t bytes;
} bulk_arguments;
extern const xccl_kernel_code bulk_kernel;

#endif
