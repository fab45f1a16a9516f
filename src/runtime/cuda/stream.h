/* The cuda backend's entries for streams, timers and graphs. */
#ifndef XCCL_RUNTIME_CUDA_STREAM_H
#define XCCL_RUNTIME_CUDA_STREAM_H

#include "runtime/backend.h"

xccl_status xccl_cuda_create_stream(xccl_device *device, xccl_stream *out);
xccl_status xccl_cuda_destroy_stream(xccl_device *device, xccl_stream stream);
xccl_status xccl_cuda_synchronize(xccl_device *device, xccl_stream stream);
xccl_status xccl_cuda_stream_is_idle(xccl_device *device, xccl_stream stream, bool *out);
xccl_status xccl_cuda_synchronize_all(xccl_device *device);
xccl_status xccl_cuda_queue_copy(xccl_device *device, void *to, const void *from, size_t bytes,
                                 xccl_stream stream);

void xccl_cuda_destroy_timer(xccl_timer *timer);
xccl_status xccl_cuda_start_timer(xccl_timer *timer, xccl_stream stream);
xccl_status xccl_cuda_stop_timer(xccl_timer *timer, xccl_stream stream, double *seconds);

xccl_status xccl_cuda_begin_graph(xccl_device *device, xccl_stream stream);
xccl_status xccl_cuda_end_graph(xccl_graph *graph, xccl_stream stream);
xccl_status xccl_cuda_launch_graph(xccl_graph *graph, xccl_stream stream);
void xccl_cuda_destroy_graph(xccl_graph *graph);

#endif
