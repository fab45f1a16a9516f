#include "runtime/backend.h"
#include "runtime/order.h"

#include <xccl/error.h>

#include <stdlib.h>

xccl_status xccl_stream_create(xccl_device *device, xccl_stream *out)
{
    if (!device || !out)
        return xccl_fail_null(__func__, "device or out");
    return device->table->create_stream(device, out);
}

xccl_status xccl_stream_destroy(xccl_device *device, xccl_stream stream)
{
    if (!device)
        return xccl_fail_null(__func__, "device");
    return device->table->destroy_stream(device, stream);
}

xccl_status xccl_stream_synchronize(xccl_device *device, xccl_stream stream)
{
    if (!device)
        return xccl_fail_null(__func__, "device");
    return device->table->synchronize(device, stream);
}

xccl_status xccl_stream_is_idle(xccl_device *device, xccl_stream stream, bool *out)
{
    *out = true;
    return device->table->stream_is_idle ? device->table->stream_is_idle(device, stream, out)
                                         : XCCL_OK;
}

xccl_status xccl_device_synchronize(xccl_device *device)
{
    if (!device)
        return xccl_fail_null(__func__, "device");
    return device->table->synchronize_all ? device->table->synchronize_all(device) : XCCL_OK;
}

xccl_status xccl_stream_copy(xccl_device *device, void *to, const void *from, size_t bytes,
                             xccl_stream stream)
{
    if (!device || (bytes && (!to || !from)))
        return xccl_fail_null(__func__, "device, to or from");
    return bytes ? device->table->queue_copy(device, to, from, bytes, stream) : XCCL_OK;
}

xccl_status xccl_timer_create(xccl_device *device, xccl_timer **out)
{
    if (!device || !out)
        return xccl_fail_null(__func__, "device or out");
    xccl_timer *timer = calloc(1, sizeof *timer);
    if (!timer)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a timer");
    timer->device = xccl_device_retain(device);
    *out = timer;
    return XCCL_OK;
}

void xccl_timer_destroy(xccl_timer *timer)
{
    if (!timer)
        return;
    if (timer->device->table->destroy_timer)
        timer->device->table->destroy_timer(timer);
    xccl_device_close(timer->device);
    free(timer);
}

xccl_status xccl_timer_start(xccl_timer *timer, xccl_stream stream)
{
    if (!timer)
        return xccl_fail_null(__func__, "timer");
    xccl_status status = timer->device->table->start_timer(timer, stream);
    timer->started = status == XCCL_OK;
    return status;
}

xccl_status xccl_timer_stop(xccl_timer *timer, xccl_stream stream, double *seconds)
{
    if (!timer || !seconds)
        return xccl_fail_null(__func__, "timer or seconds");
    if (!timer->started)
        return xccl_fail(XCCL_INVALID_USAGE, "xccl_timer_stop: call xccl_timer_start first");
    return timer->device->table->stop_timer(timer, stream, seconds);
}

xccl_status xccl_graph_begin(xccl_device *device, xccl_stream stream)
{
    if (!device)
        return xccl_fail_null(__func__, "device");
    return device->table->begin_graph(device, stream);
}

xccl_status xccl_graph_end(xccl_device *device, xccl_stream stream, xccl_graph **out)
{
    if (!device || !out)
        return xccl_fail_null(__func__, "device or out");
    xccl_graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a graph");
    graph->device = device;

    xccl_status status = xccl_process_identify(&graph->process);
    if (status == XCCL_OK)
        status = device->table->end_graph(graph, stream);
    if (status != XCCL_OK) {
        free(graph);
        return status;
    }
    xccl_device_retain(device);
    *out = graph;
    return XCCL_OK;
}

xccl_status xccl_graph_launch(xccl_graph *graph, xccl_stream stream)
{
    if (!graph)
        return xccl_fail_null(__func__, "graph");
    if (!xccl_process_is_self(&graph->process))
        return xccl_fail_inherited("graph");
    return graph->device->table->launch_graph(graph, stream);
}

void xccl_graph_destroy(xccl_graph *graph)
{
    if (!graph)
        return;
    graph->device->table->destroy_graph(graph);
    xccl_device_close(graph->device);
    free(graph);
}
