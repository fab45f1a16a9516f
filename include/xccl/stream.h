/* Streams, timers and graphs, for programs that run on both backends. CUDA programs can bring their
 * own. On the host backend the stream is NULL and work is done when its call returns. */
#ifndef XCCL_STREAM_H
#define XCCL_STREAM_H

#include <xccl/device.h>

/* A stream that does not wait for the null stream. */
XCCL_API xccl_status xccl_stream_create(xccl_device *device, xccl_stream *out);
XCCL_API xccl_status xccl_stream_destroy(xccl_device *device, xccl_stream stream);

/* Blocks until the stream's work has ended. That proves nothing of a collective: see
 * xccl_comm_synchronize. */
XCCL_API xccl_status xccl_stream_synchronize(xccl_device *device, xccl_stream stream);

/* Blocks until the work of every stream of the device has ended, the application's too. */
XCCL_API xccl_status xccl_device_synchronize(xccl_device *device);

/* Queues a copy between any two kinds of memory. */
XCCL_API xccl_status xccl_stream_copy(xccl_device *device, void *to, const void *from, size_t bytes,
                                      xccl_stream stream);

/* Measures the time between two points of a stream. One thread uses it at a time. Destroying
 * takes NULL. */
typedef struct xccl_timer xccl_timer;

XCCL_API xccl_status xccl_timer_create(xccl_device *device, xccl_timer **out);
XCCL_API void xccl_timer_destroy(xccl_timer *timer);
XCCL_API xccl_status xccl_timer_start(xccl_timer *timer, xccl_stream stream);

/* Blocks until the stream has come this far. */
XCCL_API xccl_status xccl_timer_stop(xccl_timer *timer, xccl_stream stream, double *seconds);

/* Launches and copies, recorded once and replayed. */
typedef struct xccl_graph xccl_graph;

/* Until xccl_graph_end, what is queued on `stream` is recorded and not run. The host backend
 * records what this thread launches. */
XCCL_API xccl_status xccl_graph_begin(xccl_device *device, xccl_stream stream);
XCCL_API xccl_status xccl_graph_end(xccl_device *device, xccl_stream stream, xccl_graph **out);

/* Queues a replay. */
XCCL_API xccl_status xccl_graph_launch(xccl_graph *graph, xccl_stream stream);

/* Whether this thread records a graph of the host backend, so that its launches do not block. */
XCCL_API bool xccl_host_is_recording(void);

/* No replay may be unfinished. Takes NULL. */
XCCL_API void xccl_graph_destroy(xccl_graph *graph);

/* Nanoseconds of a clock that never goes back. */
XCCL_API uint64_t xccl_clock_ns(void);

#endif
