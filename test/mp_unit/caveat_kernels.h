/* Kernels that break a rule of the device API. */
#ifndef XCCL_TEST_CAVEAT_KERNELS_H
#define XCCL_TEST_CAVEAT_KERNELS_H

#include "outcome.h"

enum { CAVEAT_PACKET8, CAVEAT_PACKET16, CAVEAT_PACKET_BATCH, CAVEAT_PACKET_WAITS };

/* Waits for a packet with the flag 0 in a zeroed slot, and counts a wait that fails as right. */
typedef struct caveat_flag_arguments {
    xccl_context *context;
    const xccl_vector *slot;
    int wait;
    outcome *counts;
} caveat_flag_arguments;
extern const xccl_kernel_code caveat_flag_kernel;

#endif
