#include "capture.h"

#include "graph.h"

/* Never freed, since events remember it. */
typedef struct fake_capture {
    uint64_t id;
    CUgraph graph; /* NULL once it has ended */
    CUstream origin;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool spoiled;
    fake_list streams;
} capture;

static fake_list captures; /* those that have not ended */
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult fake_capture_spoil(capture *spoiled, CUresult result)
{
    spoiled->spoiled = true;
    return result;
}

CUresult fake_capture_forbid(CUstream stream)
{
    return stream->capture
               ? fake_capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
               : CUDA_SUCCESS;
}

CUresult fake_capture_check_implicit(CUstream stream, bool spoils)
{
    const fake_list *streams = &stream->context->streams;
    for (size_t i = 0; stream == stream->context->null_stream && i < streams->count; i++) {
        CUstream other = streams->items[i];
        if (other->blocking && other->capture) {
            other->capture->spoiled |= spoils;
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        }
    }
    return CUDA_SUCCESS;
}

CUresult fake_capture_check_unsafe(void)
{
    for (size_t i = 0; thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED && i < captures.count; i++) {
        capture *open = captures.items[i];
        bool forbids = pthread_equal(open->thread, pthread_self())
                           ? open->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                           : open->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                 thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbids)
            return fake_capture_spoil(open, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

CUresult fake_capture_add(CUstream stream, const fake_task *task)
{
    if (stream->capture->spoiled)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    CUgraphNode node = fake_graph_add(stream->capture->graph, task, &stream->frontier);
    stream->frontier.count = 0;
    fake_list_add(&stream->frontier, node);
    return CUDA_SUCCESS;
}

CUresult fake_capture_record(CUstream stream, CUevent event)
{
    if (stream->capture->spoiled)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    event->capture = stream->capture;
    event->frontier.count = 0;
    fake_list_merge(&event->frontier, stream->frontier.items, stream->frontier.count);
    return CUDA_SUCCESS;
}

static void join(CUstream stream, capture *joined)
{
    stream->capture = joined;
    fake_list_merge(&joined->streams, (void *const *)&stream, 1);
}

CUresult fake_capture_wait(CUstream stream, CUevent event)
{
    if (!event->capture)
        return event->latest
                   ? fake_capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                   : CUDA_SUCCESS;
    if (!event->capture->graph)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream == stream->context->null_stream)
        return fake_capture_spoil(event->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != event->capture) {
        stream->capture->spoiled = true;
        return fake_capture_spoil(event->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    if (event->capture->spoiled)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    join(stream, event->capture);
    fake_list_merge(&stream->frontier, event->frontier.items, event->frontier.count);
    return CUDA_SUCCESS;
}

CUresult fake_StreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    FAKE_ENTER();
    FAKE_TRY(fake_stream_find(&stream));
    if (stream == stream->context->null_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    capture *begun = fake_new(sizeof *begun);
    *begun = (capture){fake_new_id(), fake_graph_create(), stream, mode, .thread = pthread_self()};
    fake_list_add(&captures, begun);
    join(stream, begun);
    return CUDA_SUCCESS;
}

static bool is_joined(const capture *ending)
{
    for (size_t i = 0; i < ending->streams.count; i++) {
        CUstream stream = ending->streams.items[i];
        for (size_t k = 0; k < stream->frontier.count; k++)
            if (!fake_graph_leads_to(stream->frontier.items[k], &ending->origin->frontier))
                return false;
    }
    return true;
}

static CUresult end(capture *ending, CUgraph *out)
{
    CUresult result = ending->spoiled     ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                      : is_joined(ending) ? CUDA_SUCCESS
                                          : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    for (size_t i = 0; i < ending->streams.count; i++) {
        CUstream stream = ending->streams.items[i];
        stream->capture = NULL;
        fake_list_clear(&stream->frontier);
    }
    fake_list_clear(&ending->streams);
    fake_list_remove(&captures, ending);
    *out = result == CUDA_SUCCESS ? ending->graph : NULL;
    if (!*out)
        fake_graph_destroy(ending->graph);
    ending->graph = NULL;
    return result;
}

CUresult fake_StreamEndCapture(CUstream stream, CUgraph *out)
{
    FAKE_ENTER();
    FAKE_TRY(fake_stream_find(&stream));
    capture *ending = stream->capture;
    if (!ending)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (ending->origin != stream)
        return fake_capture_spoil(ending, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (ending->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(ending->thread, pthread_self()))
        return fake_capture_spoil(ending, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    return end(ending, out);
}

void fake_capture_abandon(CUstream stream)
{
    CUgraph none = NULL;
    if (!stream->capture || stream->capture->origin != stream)
        return;
    stream->capture->spoiled = true;
    (void)end(stream->capture, &none);
}

static CUresult read_status(CUstream *stream, CUstreamCaptureStatus *status)
{
    FAKE_TRY(fake_stream_find(stream));
    FAKE_TRY(fake_capture_check_implicit(*stream, false));
    const capture *open = (*stream)->capture;
    *status = !open           ? CU_STREAM_CAPTURE_STATUS_NONE
              : open->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult fake_StreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    FAKE_ENTER();
    return read_status(&stream, status);
}

CUresult fake_StreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **nodes, size_t *count)
{
    FAKE_ENTER();
    FAKE_TRY(read_status(&stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture->graph;
    if (nodes)
        *nodes = (const CUgraphNode *)stream->frontier.items;
    if (count)
        *count = stream->frontier.count;
    return CUDA_SUCCESS;
}

CUresult fake_StreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count,
                                              unsigned flags)
{
    FAKE_ENTER();
    FAKE_TRY(fake_stream_find(&stream));
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    FAKE_TRY(fake_graph_check_nodes(stream->capture->graph, nodes, count));
    fake_list frontier = {0};
    if (flags == CU_STREAM_ADD_CAPTURE_DEPENDENCIES)
        fake_list_merge(&frontier, stream->frontier.items, stream->frontier.count);
    fake_list_merge(&frontier, (void *const *)nodes, count);
    fake_list_clear(&stream->frontier);
    stream->frontier = frontier;
    return CUDA_SUCCESS;
}

CUresult fake_ThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    FAKE_ENTER();
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
