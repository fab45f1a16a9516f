/* Contexts. Like streams and events they are never freed, so that a stale handle is an error. */
#ifndef XCCL_TEST_FAKE_CUDA_CONTEXT_H
#define XCCL_TEST_FAKE_CUDA_CONTEXT_H

#include "machine.h"

#include <stdatomic.h>

struct CUctx_st {
    int gpu;
    bool destroyed;
    int retained;           /* of a primary context */
    _Atomic CUresult fault; /* a kernel's: it ends all work here, and every later call fails */
    int stalls;             /* threads in a call that keeps the others from queueing work */
    CUcontext _Atomic peers[FAKE_MOST_GPUS]; /* whose cuMemAlloc memory it may reach, by GPU */
    CUstream null_stream;
    fake_list streams;
    fake_list unfinished; /* its work, oldest first */
};

CUresult fake_context_check(CUcontext context);

/* This thread's, which must be fit for use. */
CUresult fake_context_current(CUcontext *out);

/* This thread's, or NULL. */
CUcontext fake_context_peek(void);

/* Waits for all work that the context has been given so far. */
CUresult fake_context_drain(CUcontext context);

/* The same, and meanwhile no other thread can queue work in it. */
CUresult fake_context_stall(CUcontext context);

#endif
