#ifndef XCCL_TEST_ABORT_KERNELS_H
#define XCCL_TEST_ABORT_KERNELS_H

#include <xccl/handles.h>
#include <xccl/kernel.h>

/* Takes an xccl_mailbox_handle, and sends one packet to every other rank. */
extern const xccl_kernel_code abort_greeting_kernel;

enum { ABORT_COUNT, ABORT_PACKET8, ABORT_PACKET16, ABORT_GRID, ABORT_ROUND, ABORT_WAITS };

/* Makes one kind of wait, which nothing answers. */
typedef struct abort_wait_arguments {
    xccl_mailbox_handle mailbox;
    int32_t wait;
} abort_wait_arguments;
extern const xccl_kernel_code abort_wait_kernel;

#endif
