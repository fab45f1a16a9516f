/* What every call of the fake driver does first. One lock guards all of the driver's state. */
#ifndef XCCL_TEST_FAKE_CUDA_ENTRY_H
#define XCCL_TEST_FAKE_CUDA_ENTRY_H

#include "calls.h"
#include "list.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define FAKE_EXPORT __attribute__((visibility("default")))

/* fake_Init is exported as cuInit, and has the type that NVIDIA's header gives it. */
#define FAKE_DECLARE(name, version, ending) \
    FAKE_EXPORT __typeof__(*(PFN_cu##name##_v##version)0) fake_##name __asm__("cu" #name ending);
FAKE_CALLS(FAKE_DECLARE)
#undef FAKE_DECLARE

extern pthread_mutex_t fake_lock;

CUresult fake_enter(void);
void fake_leave(const CUresult *entered);

/* Returns the result of `call` unless it is success. */
#define FAKE_TRY(call)             \
    do {                           \
        CUresult tried = (call);   \
        if (tried != CUDA_SUCCESS) \
            return tried;          \
    } while (0)

/* Holds the lock until the function returns, which it does at once before cuInit. */
#define FAKE_ENTER()                                                      \
    __attribute__((cleanup(fake_leave))) CUresult entered = fake_enter(); \
    FAKE_TRY(entered)

/* Zeroed memory. These end the process where the machine fails the fake. */
void *fake_new(size_t bytes);
_Noreturn void fake_give_up(const char *what);

static inline void fake_require(bool holds, const char *what)
{
    if (!holds)
        fake_give_up(what);
}

/* A number other than 0 that no earlier call gave. Under the lock. */
uint64_t fake_new_id(void);

uint64_t fake_now_ns(void);

#endif
