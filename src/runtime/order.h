/* What a communicator asks of its order, and of the streams that it is used on. */
#ifndef XCCL_RUNTIME_ORDER_H
#define XCCL_RUNTIME_ORDER_H

#include <xccl/handles.h>
#include <xccl/kernel.h>

/* From now on, a launch that finds `context` failed holds its stream until the status block says
 * that it is released. On the host backend, it ends a graph's replay. */
void xccl_order_hold_on_failure(xccl_order *order, const xccl_context *context);

/* Whether its device has no other order. */
bool xccl_order_is_alone(const xccl_order *order);

/* Whether there may be replays that xccl_order_is_idle does not see. */
bool xccl_order_hides_replays(const xccl_order *order);

/* Whether all that was queued on the stream has ended. Does not block. */
xccl_status xccl_stream_is_idle(xccl_device *device, xccl_stream stream, bool *out);

#endif
