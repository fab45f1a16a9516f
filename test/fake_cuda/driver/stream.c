#include "stream.h"

#include "capture.h"

enum { QUEUE_DEPTH = 1024 };

static CUstream create(CUcontext context, bool blocking)
{
    CUstream stream = fake_new(sizeof *stream);
    *stream = (struct CUstream_st){.context = context, .id = fake_new_id(), .blocking = blocking};
    fake_list_add(&context->streams, stream);
    return stream;
}

static CUstream own_stream(CUcontext context)
{
    static _Thread_local fake_list streams;
    for (size_t i = 0; i < streams.count; i++) {
        CUstream stream = streams.items[i];
        if (stream->context == context && !stream->destroyed)
            return stream;
    }
    CUstream stream = create(context, true);
    fake_list_add(&streams, stream);
    return stream;
}

static bool is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUresult fake_stream_find(CUstream *stream)
{
    if (!is_default(*stream))
        return (*stream)->destroyed ? CUDA_ERROR_INVALID_HANDLE
                                    : fake_context_check((*stream)->context);
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    if (!context->null_stream)
        context->null_stream = create(context, false);
    *stream = *stream == CU_STREAM_PER_THREAD ? own_stream(context) : context->null_stream;
    return CUDA_SUCCESS;
}

CUresult fake_stream_admit(CUstream stream)
{
    CUcontext context = stream->context;
    FAKE_TRY(fake_capture_check_implicit(stream, true));
    while (context->stalls)
        fake_await_change();
    if (stream->queued < QUEUE_DEPTH)
        return CUDA_SUCCESS;
    context->stalls++;
    while (stream->queued >= QUEUE_DEPTH)
        fake_await_change();
    context->stalls--;
    fake_announce_change();
    return context->fault;
}

/* Whether new work on `stream` follows that of `other`, which has the same context. */
static bool follows(CUstream stream, CUstream other)
{
    CUstream null_stream = stream->context->null_stream;
    return other == stream || (stream == null_stream && other->blocking) ||
           (other == null_stream && stream->blocking);
}

void fake_stream_append(CUstream stream, fake_work *first, fake_work *last)
{
    for (size_t i = 0; i < stream->context->streams.count; i++) {
        CUstream other = stream->context->streams.items[i];
        if (follows(stream, other))
            fake_work_follow(first, other->latest);
    }
    last->counted_in = stream;
    stream->queued++;
    fake_work_keep(&stream->latest, last);
}

CUresult fake_stream_submit(CUstream stream, fake_task task)
{
    task.context = stream->context;
    if (stream->capture)
        return fake_capture_add(stream, &task);
    FAKE_TRY(fake_stream_admit(stream));
    fake_work *work = fake_work_create(&task);
    fake_stream_append(stream, work, work);
    fake_work_queue(work);
    return CUDA_SUCCESS;
}

void fake_stream_close(CUstream stream)
{
    fake_capture_abandon(stream);
    fake_list_remove(&stream->context->streams, stream);
    fake_work_keep(&stream->latest, NULL);
    stream->destroyed = true;
}

CUresult fake_StreamCreate(CUstream *out, unsigned flags)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    if (flags & ~(unsigned)CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    *out = create(context, !flags);
    return CUDA_SUCCESS;
}

/* Its work goes on. */
CUresult fake_StreamDestroy(CUstream stream)
{
    FAKE_ENTER();
    if (is_default(stream) || stream->destroyed)
        return CUDA_ERROR_INVALID_HANDLE;
    fake_stream_close(stream);
    return stream->context->fault;
}

CUresult fake_StreamGetId(CUstream stream, unsigned long long *id)
{
    FAKE_ENTER();
    FAKE_TRY(fake_stream_find(&stream));
    *id = stream->id;
    return CUDA_SUCCESS;
}

/* Asking about the null stream is asking about the blocking streams too. */
static CUresult ask(CUstream stream, bool wait)
{
    FAKE_TRY(fake_stream_find(&stream));
    FAKE_TRY(fake_capture_forbid(stream));
    FAKE_TRY(fake_capture_check_implicit(stream, true));
    FAKE_TRY(fake_capture_check_unsafe());
    CUcontext context = stream->context;
    uint64_t now = fake_new_id();
    for (size_t i = 0; i < context->unfinished.count;) {
        fake_work *work = context->unfinished.items[i++];
        CUstream other = work->counted_in;
        if (work->id > now || !other ||
            (other != stream && (stream != context->null_stream || !other->blocking)))
            continue;
        if (!wait)
            return CUDA_ERROR_NOT_READY;
        fake_work_await(work);
        i = 0;
    }
    return context->fault;
}

CUresult fake_StreamQuery(CUstream stream)
{
    FAKE_ENTER();
    return ask(stream, false);
}

CUresult fake_StreamSynchronize(CUstream stream)
{
    FAKE_ENTER();
    return ask(stream, true);
}

CUresult fake_LaunchHostFunc(CUstream stream, CUhostFn function, void *user)
{
    FAKE_ENTER();
    FAKE_TRY(fake_stream_find(&stream));
    return fake_stream_submit(
        stream, (fake_task){.kind = FAKE_HOST_CALL, .host_call = function, .to = user});
}
