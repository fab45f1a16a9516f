/* Work that a call starts on a thread and waits for only so long. The thread then carries on alone,
 * and an exit with status 0 waits for it. An exit that does not wait for all of it still lets the
 * thread end its present step, since CUDA must not be taken down under a call. */
#ifndef XCCL_COMM_ERRAND_H
#define XCCL_COMM_ERRAND_H

#include "platform/clock.h"

#include <xccl/types.h>

typedef struct xccl_errand xccl_errand;

typedef struct xccl_errand_steps {
    bool (*run)(void *subject); /* called again after a pause, until it returns true */
    /* These two serve an errand that is left alone, and may be NULL. `holds_exit` is asked while
     * `run` lasts, and must not block. `finish` follows `run`, unless the exit has gone ahead. */
    bool (*holds_exit)(void *subject);
    void (*finish)(void *subject);
} xccl_errand_steps;

/* `exit_seconds` is the most that an exit waits; negative for no limit. Where no thread can be had,
 * it runs the errand itself and returns NULL, which the calls below take for one that has ended. */
xccl_errand *xccl_errand_start(const xccl_errand_steps *steps, void *subject, double exit_seconds);

/* Whether `run` is done within `seconds`. */
bool xccl_errand_await(xccl_errand *errand, double seconds);

/* Gives up the handle. True if `run` is done, and the subject is the caller's again. */
bool xccl_errand_leave(xccl_errand *errand);

#endif
