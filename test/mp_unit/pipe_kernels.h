/* Kernels on the blocking calls of a pipe. */
#ifndef XCCL_TEST_PIPE_KERNELS_H
#define XCCL_TEST_PIPE_KERNELS_H

#include <xccl/handles.h>
#include <xccl/kernel.h>

/* Block b moves `slots` slots of `bytes` through lane b, to or from its run of `data`. A slot's
 * note is its number; the receiver leaves each lane's last in `notes`. */
typedef struct pipe_arguments {
    xccl_pipe_handle pipe;
    uint8_t *data;
    uint64_t *notes;
    uint32_t slots;
    uint32_t bytes;
    bool as_words;
    bool announces; /* the notes of slots of words */
} pipe_arguments;

extern const xccl_kernel_code pipe_sender, pipe_receiver;

#endif
