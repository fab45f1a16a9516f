#include "entry.h"

#include "machine.h"
#include "memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

pthread_mutex_t fake_lock = PTHREAD_MUTEX_INITIALIZER;

static enum { NEW, STARTED, INHERITED } state;

CUresult fake_enter(void)
{
    pthread_mutex_lock(&fake_lock);
    return state == STARTED ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

void fake_leave(const CUresult *entered)
{
    (void)entered;
    pthread_mutex_unlock(&fake_lock);
}

void fake_give_up(const char *what)
{
    fprintf(stderr, "the fake CUDA driver needs %s (%s)\n", what, strerror(errno));
    abort();
}

void *fake_new(size_t bytes)
{
    void *memory = calloc(1, bytes);
    fake_require(memory, "memory");
    return memory;
}

uint64_t fake_new_id(void)
{
    static uint64_t latest;
    return ++latest;
}

uint64_t fake_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static void after_fork(void)
{
    fake_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    state = INHERITED;
}

CUresult fake_Init(unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&fake_lock);
    CUresult result = state == INHERITED ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
    if (state == NEW)
        result = fake_machine_read();
    if (state == NEW && result == CUDA_SUCCESS) {
        fake_memory_start();
        pthread_atfork(NULL, NULL, after_fork);
        state = STARTED;
    }
    pthread_mutex_unlock(&fake_lock);
    return result;
}

CUresult fake_DriverGetVersion(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

/* Stricter than the real driver: another version may mean another signature. */
CUresult fake_GetProcAddress(const char *name, void **out, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *outcome)
{
    static const struct {
        const char *name;
        int version;
        void (*function)(void);
    } calls[] = {
#define ROW(name, version, ending) {"cu" #name, version, (void (*)(void))fake_##name},
        FAKE_CALLS(ROW)
#undef ROW
    };
    if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_NOT_SUPPORTED;
    *out = NULL;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (strcmp(calls[i].name, name) == 0 && calls[i].version == version)
            memcpy((void *)out, (const void *)&calls[i].function, sizeof *out);
    if (!*out)
        fprintf(stderr, "test/fake_cuda/calls.h lacks %s at version %d\n", name, version);
    if (outcome)
        *outcome = *out ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
