#include "capture.h"
#include "stream.h"

CUresult fake_event_check(CUevent event)
{
    return !event || event->destroyed ? CUDA_ERROR_INVALID_HANDLE
                                      : fake_context_check(event->context);
}

CUresult fake_EventCreate(CUevent *out, unsigned flags)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    *out = fake_new(sizeof **out);
    **out = (struct CUevent_st){.context = context, .timed = !(flags & CU_EVENT_DISABLE_TIMING)};
    return CUDA_SUCCESS;
}

CUresult fake_EventDestroy(CUevent event)
{
    FAKE_ENTER();
    FAKE_TRY(fake_event_check(event));
    fake_work_keep(&event->latest, NULL);
    fake_list_clear(&event->frontier);
    event->destroyed = true;
    return CUDA_SUCCESS;
}

CUresult fake_EventRecord(CUevent event, CUstream stream)
{
    FAKE_ENTER();
    FAKE_TRY(fake_event_check(event));
    FAKE_TRY(fake_stream_find(&stream));
    if (event->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture)
        return fake_capture_record(stream, event);
    FAKE_TRY(fake_stream_submit(stream, (fake_task){.kind = FAKE_NOTHING}));
    fake_work_keep(&event->latest, stream->latest);
    event->capture = NULL;
    return CUDA_SUCCESS;
}

CUresult fake_StreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    FAKE_ENTER();
    FAKE_TRY(fake_event_check(event));
    FAKE_TRY(fake_stream_find(&stream));
    if (flags == CU_EVENT_WAIT_EXTERNAL)
        return stream->capture
                   ? fake_stream_submit(stream, (fake_task){.kind = FAKE_WAIT, .event = event})
                   : CUDA_ERROR_ILLEGAL_STATE;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream->capture || event->capture)
        return fake_capture_wait(stream, event);
    FAKE_TRY(fake_stream_admit(stream));
    fake_work *work = fake_work_create(&(fake_task){.context = stream->context});
    fake_work_follow(work, event->latest);
    fake_stream_append(stream, work, work);
    fake_work_queue(work);
    return CUDA_SUCCESS;
}

static CUresult ask(CUevent event, bool wait)
{
    FAKE_TRY(fake_event_check(event));
    if (event->capture)
        return fake_capture_spoil(event->capture, CUDA_ERROR_CAPTURED_EVENT);
    FAKE_TRY(fake_capture_check_unsafe());
    if (!wait && event->latest && !event->latest->finished)
        return CUDA_ERROR_NOT_READY;
    fake_work_await(event->latest);
    return event->context->fault;
}

CUresult fake_EventQuery(CUevent event)
{
    FAKE_ENTER();
    return ask(event, false);
}

CUresult fake_EventSynchronize(CUevent event)
{
    FAKE_ENTER();
    return ask(event, true);
}

CUresult fake_EventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    FAKE_ENTER();
    FAKE_TRY(fake_event_check(start));
    FAKE_TRY(fake_event_check(end));
    if (!start->timed || !end->timed || !start->latest || !end->latest)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!start->latest->finished || !end->latest->finished)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(int64_t)(end->latest->finished_ns - start->latest->finished_ns) * 1e-6f;
    return CUDA_SUCCESS;
}
