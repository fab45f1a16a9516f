#include "context.h"

#include "capture.h"
#include "memory.h"
#include "work.h"

enum { DEEPEST_STACK = 64 };

static CUcontext primaries[FAKE_MOST_GPUS];
static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local int depth;

CUresult fake_context_check(CUcontext context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->destroyed ? CUDA_ERROR_CONTEXT_IS_DESTROYED : context->fault;
}

CUcontext fake_context_peek(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult fake_context_current(CUcontext *out)
{
    *out = fake_context_peek();
    return fake_context_check(*out);
}

CUresult fake_context_drain(CUcontext context)
{
    uint64_t now = fake_new_id();
    while (context->unfinished.count && ((fake_work *)context->unfinished.items[0])->id < now)
        fake_await_change();
    return context->fault;
}

CUresult fake_context_stall(CUcontext context)
{
    context->stalls++;
    CUresult result = fake_context_drain(context);
    context->stalls--;
    fake_announce_change();
    return result;
}

static void push(CUcontext context)
{
    fake_require(depth < DEEPEST_STACK, "contexts to be popped");
    stack[depth++] = context;
}

static void destroy(CUcontext context)
{
    (void)fake_context_drain(context);
    while (context->streams.count)
        fake_stream_close(context->streams.items[0]);
    fake_memory_forget(context);
    *context = (struct CUctx_st){.gpu = context->gpu, .destroyed = true};
}

CUresult fake_CtxCreate(CUcontext *out, unsigned flags, CUdevice device)
{
    FAKE_ENTER();
    (void)flags;
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    *out = fake_new(sizeof **out);
    (*out)->gpu = gpu;
    push(*out);
    return CUDA_SUCCESS;
}

CUresult fake_CtxDestroy(CUcontext context)
{
    FAKE_ENTER();
    if (!context || context->destroyed || context == primaries[context->gpu])
        return CUDA_ERROR_INVALID_CONTEXT;
    destroy(context);
    depth -= fake_context_peek() == context;
    return CUDA_SUCCESS;
}

CUresult fake_DevicePrimaryCtxRetain(CUcontext *out, CUdevice device)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    if (!primaries[gpu])
        primaries[gpu] = fake_new(sizeof **out);
    *out = primaries[gpu];
    (*out)->gpu = gpu;
    (*out)->destroyed = false;
    (*out)->retained++;
    return CUDA_SUCCESS;
}

CUresult fake_DevicePrimaryCtxRelease(CUdevice device)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    CUcontext context = primaries[gpu];
    if (!context || !context->retained)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context->retained == 1)
        (void)fake_context_drain(context); /* meanwhile another thread may retain it */
    if (--context->retained == 0)
        destroy(context);
    return CUDA_SUCCESS;
}

CUresult fake_DevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    FAKE_ENTER();
    int gpu = 0;
    FAKE_TRY(fake_gpu_of(device, &gpu));
    *flags = 0;
    *active = primaries[gpu] && primaries[gpu]->retained;
    return CUDA_SUCCESS;
}

CUresult fake_CtxPushCurrent(CUcontext context)
{
    FAKE_ENTER();
    if (!context)
        return CUDA_ERROR_INVALID_VALUE;
    push(context);
    return CUDA_SUCCESS;
}

CUresult fake_CtxPopCurrent(CUcontext *out)
{
    FAKE_ENTER();
    if (depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    depth--;
    if (out)
        *out = stack[depth];
    return CUDA_SUCCESS;
}

CUresult fake_CtxSetCurrent(CUcontext context)
{
    FAKE_ENTER();
    depth -= depth > 0;
    if (context)
        push(context);
    return CUDA_SUCCESS;
}

CUresult fake_CtxGetCurrent(CUcontext *out)
{
    FAKE_ENTER();
    *out = fake_context_peek();
    return CUDA_SUCCESS;
}

CUresult fake_CtxGetDevice(CUdevice *out)
{
    FAKE_ENTER();
    CUcontext context = fake_context_peek();
    if (!context || context->destroyed)
        return fake_context_check(context);
    *out = fake_device_of(context->gpu);
    return CUDA_SUCCESS;
}

CUresult fake_CtxSynchronize(void)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    for (size_t i = 0; i < context->streams.count; i++)
        FAKE_TRY(fake_capture_forbid(context->streams.items[i]));
    return fake_context_drain(context);
}

CUresult fake_CtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    FAKE_TRY(fake_context_check(peer));
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (peer == context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!fake_are_peers(context->gpu, peer->gpu))
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (context->peers[peer->gpu] == peer)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    context->peers[peer->gpu] = peer;
    return CUDA_SUCCESS;
}
