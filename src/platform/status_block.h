/* A communicator's health: the host's side of the status block, which keeps the first failure,
 * whether a kernel or the CPU met it. Any thread may call these. */
#ifndef XCCL_PLATFORM_STATUS_BLOCK_H
#define XCCL_PLATFORM_STATUS_BLOCK_H

#include <xccl/handles.h>

#include "platform/clock.h"
#include "platform/error.h"
#include "platform/random.h"

/* Told once of the first failure, on the thread that noticed it. Must not block. */
typedef void (*xccl_failure_listener)(void *user, xccl_status status, const char *message);

typedef struct xccl_health {
    xccl_status_block *block;
    xccl_process_id process;
    int rank;
    double timeout_seconds; /* negative for no deadline */
    xccl_failure_listener listener;
    void *user;
    uint64_t dead[XCCL_MAX_RANKS / 64]; /* atomic */
    pthread_mutex_t lock;               /* guards the rest */
    xccl_status first;
    bool on_device;
    const char *hint;
    char message[XCCL_ERROR_CAPACITY];
} xccl_health;

/* `block` is zeroed, and stays the caller's. */
void xccl_health_init(xccl_health *health, xccl_status_block *block, int rank,
                      double timeout_seconds, xccl_failure_listener listener, void *user);
void xccl_health_finish(xccl_health *health);

/* The first failure, with its message in xccl_last_error(), or XCCL_OK after a few loads. A forked
 * child is refused. */
xccl_status xccl_health_check(xccl_health *health);

/* The first failure, with the message in `message` and xccl_last_error() kept. */
xccl_status xccl_health_read(xccl_health *health, char message[XCCL_ERROR_CAPACITY]);

/* Puts into words the wait that a kernel was in when the communicator failed, if there was one. */
bool xccl_health_describe_wait(const xccl_health *health, char *out, size_t capacity);

/* Ends every wait with `status`, unless something failed before. Keeps xccl_last_error(). */
void xccl_health_fail(xccl_health *health, xccl_status status, const char *message);

/* Fails with `status` and this thread's message, then returns the first failure. Passes XCCL_OK. */
xccl_status xccl_health_escalate(xccl_health *health, xccl_status status);

/* Names a likely cause, which ends the message of a kernel's timeout. `hint` is static. */
void xccl_health_hint(xccl_health *health, const char *hint);

/* Notes a death that fails nothing yet. Call it before that rank departs. */
void xccl_health_note_death(xccl_health *health, int rank);

/* Puts a failed wait or transfer into words. */
void xccl_health_describe(const xccl_health *health, const xccl_device_failure *failure, char *out,
                          size_t capacity);

/* Notes that `rank` has gone, and that all its data has arrived. */
void xccl_health_depart(xccl_health *health, int rank);
bool xccl_health_has_departed(const xccl_health *health, int rank);

typedef enum xccl_release { XCCL_RELEASE_FOR_GOOD = 1, XCCL_RELEASE_TO_SHRINK = 2 } xccl_release;

/* Lets kernels that hold their streams end, for as long as any cause stands. */
void xccl_health_release(xccl_health *health, xccl_release cause);
void xccl_health_end_release(xccl_health *health, xccl_release cause);
bool xccl_health_is_released(const xccl_health *health);

#endif
