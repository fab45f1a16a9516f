/* Streams and events. */
#ifndef XCCL_TEST_FAKE_CUDA_STREAM_H
#define XCCL_TEST_FAKE_CUDA_STREAM_H

#include "work.h"

struct CUstream_st {
    CUcontext context;
    uint64_t id;
    bool destroyed;
    bool blocking; /* takes turns with the null stream */
    int queued;
    fake_work *latest;
    struct fake_capture *capture; /* or NULL */
    fake_list frontier;           /* the nodes that the next captured one will follow */
};

struct CUevent_st {
    CUcontext context;
    bool destroyed;
    bool timed;
    fake_work *latest;
    struct fake_capture *capture; /* in which it was last recorded, or NULL */
    fake_list frontier;
};

/* Replaces a name such as the null stream by the stream itself, which must be fit for use. */
CUresult fake_stream_find(CUstream *stream);

/* Waits until the stream can take more work. */
CUresult fake_stream_admit(CUstream stream);

/* After that, makes `first` follow the stream's work, and `last` its latest. */
void fake_stream_append(CUstream stream, fake_work *first, fake_work *last);

/* Queues or captures the task, in the stream's context. */
CUresult fake_stream_submit(CUstream stream, fake_task task);

void fake_stream_close(CUstream stream);

CUresult fake_event_check(CUevent event);

#endif
