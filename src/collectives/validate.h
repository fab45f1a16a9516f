/* Checks a call before anything is sent. */
#ifndef XCCL_COLLECTIVES_VALIDATE_H
#define XCCL_COLLECTIVES_VALIDATE_H

#include <xccl/algorithm.h>

/* All but the buffers. Gives a copy in which the fields that the collective lacks are 0. An
 * all-to-all-v's points to `layout`, which gets a copy too. */
xccl_status xccl_call_read(const xccl_comm *comm, const xccl_call *given, xccl_call *out,
                           xccl_alltoallv_layout *layout);

/* Of a call from xccl_call_read with more than 0 elements. */
xccl_status xccl_call_check_buffers(const xccl_comm *comm, const xccl_call *call);

/* `collective` and `role` are for the message. */
xccl_status xccl_call_check_pointer(xccl_device *device, const char *collective, const char *role,
                                    const void *pointer);
xccl_status xccl_call_check_stream(xccl_device *device, const char *collective, xccl_stream stream);

#endif
