/* What an ncclComm_t points to, and how threads share it.
 *
 * A call holds the handle while it runs. Whoever ends the communicator first claims it, after which
 * nobody gets a hold, and then releases it, which waits for the last holder. So one thread can
 * abort what another is blocked in. */
#ifndef XCCL_NCCL_HANDLE_H
#define XCCL_NCCL_HANDLE_H

#include "config.h"

#include <stdatomic.h>
#include <sys/types.h>

struct ncclComm {
    _Atomic uint64_t first_mark;
    atomic_int holders;
    atomic_int background_jobs;
    _Atomic(xccl_comm *) comm;            /* NULL until it is made */
    _Atomic(xccl_nccl_failure *) failure; /* of a job in the background, or NULL */
    int cancel;                           /* ends its creation, and its children's */
    bool is_aborted;                      /* set by the thread that releases it */
    atomic_bool has_reported;             /* a call has returned the communicator's failure */
    atomic_bool is_settled; /* the program has answered that, by a revoke or a shrink */
    pid_t process;          /* that made it */
    int rank;
    int size;
    int ordinal;
    xccl_nccl_config config;
    uint64_t calls;
    struct xccl_nccl_operation *operations;
    struct ncclWindow_vidmem *registrations;
    uint64_t last_mark;
};

/* A sum made by ncclRedOpCreatePreMulSum. */
typedef struct xccl_nccl_operation {
    struct xccl_nccl_operation *next;
    ncclRedOp_t op;
    xccl_dtype dtype;
    uint64_t scalar;
    const void *device_scalar;
} xccl_nccl_operation;

/* A registered buffer or window. */
struct ncclWindow_vidmem {
    struct ncclWindow_vidmem *next;
    void *buffer;
    xccl_window *window; /* NULL where calls copy as they would without it */
};

/* A handle without a communicator, which the caller holds. */
xccl_status xccl_nccl_handle_create(int rank, int size, int ordinal, xccl_nccl_config config,
                                    ncclComm_t *out);

/* Refuses a handle that is NULL, corrupted or destroyed. `function` is for the message. */
xccl_status xccl_nccl_hold(const char *function, ncclComm_t handle);

/* The same, and refuses one whose set-up has not ended well. */
xccl_status xccl_nccl_hold_ready(const char *function, ncclComm_t handle);

/* Another hold on a handle that is held. */
void xccl_nccl_hold_again(ncclComm_t handle);
void xccl_nccl_let_go(ncclComm_t handle);

/* True for the first caller only, who must let go and release it. */
bool xccl_nccl_claim(ncclComm_t handle);
xccl_status xccl_nccl_release(ncclComm_t handle);

/* Notes that `status`, from a call on the communicator, goes to the program. Returns it. */
xccl_status xccl_nccl_report(ncclComm_t handle, xccl_status status);

/* Whether a kernel or a replay of the communicator is still to end. */
bool xccl_nccl_is_busy(ncclComm_t handle);

/* For loops that wait for another thread or for the device. */
void xccl_nccl_pause(void);

#endif
