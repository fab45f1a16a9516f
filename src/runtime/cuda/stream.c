#include "runtime/cuda/stream.h"

#include "runtime/cuda/gpu.h"

enum { START, STOP };

xccl_status xccl_cuda_create_stream(xccl_device *device, xccl_stream *out)
{
    CUstream stream = NULL;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(StreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    if (visit.status == XCCL_OK)
        *out = stream;
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_destroy_stream(xccl_device *device, xccl_stream stream)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK && stream)
        visit.status = XCCL_CU(StreamDestroy, stream);
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_synchronize(xccl_device *device, xccl_stream stream)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(StreamSynchronize, stream);
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_stream_is_idle(xccl_device *device, xccl_stream stream, bool *out)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = xccl_driver_poll(xccl_cu.StreamQuery(stream), "cuStreamQuery", out);
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_synchronize_all(xccl_device *device)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = xccl_driver_check(xccl_cu.CtxSynchronize(), "cuCtxSynchronize");
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_queue_copy(xccl_device *device, void *to, const void *from, size_t bytes,
                                 xccl_stream stream)
{
    xccl_visit visit = xccl_gpu_enter(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status =
            XCCL_CU(MemcpyAsync, xccl_cu_address(to), xccl_cu_address(from), bytes, stream);
    return xccl_gpu_leave(&visit);
}

void xccl_cuda_destroy_timer(xccl_timer *timer)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(timer->device));
    for (int which = START; which <= STOP && visit.status == XCCL_OK; which++) {
        if (timer->events[which])
            (void)xccl_cu.EventDestroy(timer->events[which]);
    }
    (void)xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_start_timer(xccl_timer *timer, xccl_stream stream)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(timer->device));
    for (int which = START; which <= STOP && visit.status == XCCL_OK; which++) {
        CUevent event = timer->events[which];
        if (!event)
            visit.status = XCCL_CU(EventCreate, &event, CU_EVENT_DEFAULT);
        if (visit.status == XCCL_OK)
            timer->events[which] = event;
    }
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(EventRecord, timer->events[START], stream);
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_stop_timer(xccl_timer *timer, xccl_stream stream, double *seconds)
{
    float milliseconds = 0;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(timer->device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(EventRecord, timer->events[STOP], stream);
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(EventSynchronize, timer->events[STOP]);
    if (visit.status == XCCL_OK)
        visit.status =
            XCCL_CU(EventElapsedTime, &milliseconds, timer->events[START], timer->events[STOP]);
    if (visit.status == XCCL_OK)
        *seconds = (double)milliseconds * 1e-3;
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_begin_graph(xccl_device *device, xccl_stream stream)
{
    if (!stream)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the null stream cannot be captured; make one with xccl_stream_create");
    /* Local to this thread, so that ranks that are threads leave each other's captures alone. */
    xccl_visit visit = xccl_gpu_enter(xccl_gpu_of(device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(StreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    return xccl_gpu_leave(&visit);
}

static xccl_status end_capture(xccl_graph *graph, CUstream stream)
{
    CUgraph captured = NULL;
    CUgraphExec executable = NULL;
    xccl_status status = XCCL_CU(StreamEndCapture, stream, &captured);
    if (status != XCCL_OK)
        return status;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(graph->device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(GraphInstantiateWithFlags, &executable, captured, 0);
    (void)xccl_cu.GraphDestroy(captured);
    graph->state = executable;
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_end_graph(xccl_graph *graph, xccl_stream stream)
{
    xccl_visit visit = xccl_gpu_enter(xccl_gpu_of(graph->device));
    if (visit.status == XCCL_OK)
        visit.status = end_capture(graph, stream);
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_launch_graph(xccl_graph *graph, xccl_stream stream)
{
    xccl_visit visit = xccl_gpu_enter(xccl_gpu_of(graph->device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(GraphLaunch, graph->state, stream);
    return xccl_gpu_leave(&visit);
}

void xccl_cuda_destroy_graph(xccl_graph *graph)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(graph->device));
    if (visit.status == XCCL_OK)
        (void)xccl_cu.GraphExecDestroy(graph->state);
    (void)xccl_gpu_leave(&visit);
}
