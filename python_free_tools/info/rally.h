/* The kernel with which two ranks send a word to and fro. It takes one thread. */
#ifndef XCCL_TOOL_INFO_RALLY_H
#define XCCL_TOOL_INFO_RALLY_H

#include <xccl/handles.h>
#include <xccl/kernel.h>

enum { XCCL_RALLY_SETS = 7, XCCL_RALLY_ROUNDS = 16 /* in a set */ };

/* The buffer of the channel, at both ends. */
typedef struct xccl_rally_court {
    uint64_t outgoing;
    uint64_t incoming;
    uint64_t wrong; /* words that did not come as they were sent */
    uint64_t nanoseconds[XCCL_RALLY_SETS];
} xccl_rally_court;

/* One of the two channels is NULL. */
typedef struct xccl_rally_arguments {
    const xccl_memory_channel_handle *memory;
    const xccl_port_channel_handle *port;
    xccl_rally_court *court;
    bool serves;
} xccl_rally_arguments;

extern const xccl_kernel_code xccl_rally;

#endif
