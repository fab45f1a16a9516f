/* Every kernel carries a mark of the headers that it was compiled with, so that the library can
 * refuse one whose inline code would misread its handles or its peers. Programs need none of this.
 */
#ifndef XCCL_HEADERS_MARK_H
#define XCCL_HEADERS_MARK_H

#include <xccl/handles.h>

/* The build writes and installs this digest of the text of all headers that kernels depend on. */
#if __has_include(<xccl/headers_digest.h>)
#include <xccl/headers_digest.h>
#else
#define XCCL_HEADERS_DIGEST 0
#endif

/* Headers taken straight from a checkout have no digest, and are told apart by these sizes. */
#define XCCL_HEADERS_SIZES                                                                    \
    (sizeof(xccl_context) + sizeof(xccl_status_block) + sizeof(xccl_trace_state) +            \
     sizeof(xccl_launch_handle) + sizeof(xccl_team) + sizeof(xccl_memory_channel_handle) +    \
     sizeof(xccl_port_channel_handle) + sizeof(xccl_fifo_slot) + sizeof(xccl_mesh_handle) +   \
     sizeof(xccl_port_mesh_handle) + sizeof(xccl_mailbox_handle) + sizeof(xccl_pipe_handle) + \
     sizeof(xccl_switch_channel_handle) + sizeof(xccl_window_table))

#define XCCL_HEADERS_MARK ((uint64_t)XCCL_HEADERS_DIGEST << 32 | XCCL_HEADERS_SIZES)

#endif
