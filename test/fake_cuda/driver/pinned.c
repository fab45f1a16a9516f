#include "pinned.h"

#include "capture.h"
#include "memory.h"

#include <stdlib.h>

enum { REMEMBERED = 16 };

static fake_list registered;
static atomic_uint removals;

static fake_pinned *find(const void *address)
{
    for (size_t i = 0; i < registered.count; i++) {
        fake_pinned *pinned = registered.items[i];
        if ((uintptr_t)address - (uintptr_t)pinned->base < pinned->bytes)
            return pinned;
    }
    return NULL;
}

const fake_pinned *fake_pinned_at(const void *address)
{
    return find(address);
}

static bool holds(const fake_pinned *pinned, const void *address, size_t bytes)
{
    size_t offset = (uintptr_t)address - (uintptr_t)pinned->base;
    return offset < pinned->bytes && bytes <= pinned->bytes - offset;
}

bool fake_pinned_holds(const void *address, size_t bytes)
{
    static struct {
        fake_pinned pinned;
        unsigned removals;
    } remembered[REMEMBERED];
    static size_t next;
    for (size_t i = 0; i < REMEMBERED; i++)
        if (holds(&remembered[i].pinned, address, bytes) && remembered[i].removals == removals)
            return true;

    pthread_mutex_lock(&fake_lock);
    const fake_pinned *pinned = find(address);
    bool found = pinned && holds(pinned, address, bytes);
    if (found) {
        next = (next + 1) % REMEMBERED;
        remembered[next].pinned = *pinned;
        remembered[next].removals = removals;
    }
    pthread_mutex_unlock(&fake_lock);
    return found;
}

static void unregister(fake_pinned *pinned)
{
    fake_list_remove(&registered, pinned);
    free(pinned);
    removals++;
}

void fake_pinned_forget(CUcontext context)
{
    for (size_t i = registered.count; i-- > 0;)
        if (((fake_pinned *)registered.items[i])->context == context)
            unregister(registered.items[i]);
}

CUresult fake_MemHostRegister(void *base, size_t bytes, unsigned flags)
{
    FAKE_ENTER();
    (void)flags; /* with unified addressing, all pinned memory is mapped and portable */
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    FAKE_TRY(fake_capture_check_unsafe());
    if (!base || bytes == 0 || fake_page_at(base))
        return CUDA_ERROR_INVALID_VALUE;
    fake_pinned wanted = {base, bytes, fake_new_id(), context};
    for (size_t i = 0; i < registered.count; i++) {
        const fake_pinned *other = registered.items[i];
        if (holds(other, base, 1) || holds(&wanted, other->base, 1))
            return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    fake_pinned *pinned = fake_new(sizeof *pinned);
    *pinned = wanted;
    fake_list_add(&registered, pinned);
    return CUDA_SUCCESS;
}

CUresult fake_MemHostUnregister(void *base)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    FAKE_TRY(fake_capture_check_unsafe());
    if (find(base))
        FAKE_TRY(fake_context_drain(context));
    fake_pinned *pinned = find(base);
    if (!pinned || pinned->base != base)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    unregister(pinned);
    return CUDA_SUCCESS;
}

CUresult fake_MemHostGetDevicePointer(CUdeviceptr *out, void *address, unsigned flags)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    if (flags || !find(address))
        return CUDA_ERROR_INVALID_VALUE;
    *out = (uintptr_t)address;
    return CUDA_SUCCESS;
}
