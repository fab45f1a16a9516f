#include "handle.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const uint64_t live_mark = 0x7863636c6c697665;
static const uint64_t dead_mark = 0x7863636c64656164;

/* The latest handles outlast their communicators, so that using one is an error with a message. */
enum { RETIRED_HANDLES = 1024 };
static pthread_mutex_t retired_lock = PTHREAD_MUTEX_INITIALIZER;
static ncclComm_t retired[RETIRED_HANDLES];
static size_t retirements;

xccl_status xccl_nccl_handle_create(int rank, int size, int ordinal, xccl_nccl_config config,
                                    ncclComm_t *out)
{
    ncclComm_t handle = malloc(sizeof *handle);
    if (!handle)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a communicator");
    *handle = (struct ncclComm){.first_mark = live_mark,
                                .holders = 1,
                                .process = getpid(),
                                .rank = rank,
                                .size = size,
                                .ordinal = ordinal,
                                .config = config,
                                .last_mark = live_mark};
    *out = handle;
    return XCCL_OK;
}

xccl_status xccl_nccl_hold(const char *function, ncclComm_t handle)
{
    if (!handle)
        return xccl_nccl_require(function, "the communicator", handle);
    uint64_t mark = handle->first_mark;
    if (mark == live_mark && handle->last_mark == live_mark) {
        /* Sequentially consistent: this sees the claim, or the claimer sees this hold. */
        xccl_nccl_hold_again(handle);
        mark = handle->first_mark;
        if (mark == live_mark)
            return XCCL_OK;
        xccl_nccl_let_go(handle);
    }
    return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the communicator %p %s", function, (void *)handle,
                     mark == dead_mark ? "has been destroyed"
                                       : "is corrupted, or is none of xccl's");
}

static xccl_status check_ready(const char *function, ncclComm_t handle)
{
    if (handle->background_jobs > 0)
        return xccl_fail(
            XCCL_INVALID_ARGUMENT,
            "%s: the communicator is not ready; wait until ncclCommGetAsyncError gives ncclSuccess",
            function);
    if (handle->comm)
        return XCCL_OK;
    if (handle->failure)
        return xccl_nccl_raise(handle->failure);
    return xccl_fail(XCCL_INVALID_ARGUMENT,
                     "%s: the communicator is not ready; end the group that makes it first",
                     function);
}

xccl_status xccl_nccl_hold_ready(const char *function, ncclComm_t handle)
{
    xccl_status status = xccl_nccl_hold(function, handle);
    if (status != XCCL_OK)
        return status;
    status = check_ready(function, handle);
    if (status != XCCL_OK)
        xccl_nccl_let_go(handle);
    return status;
}

void xccl_nccl_hold_again(ncclComm_t handle)
{
    handle->holders++;
}

void xccl_nccl_let_go(ncclComm_t handle)
{
    handle->holders--;
}

bool xccl_nccl_claim(ncclComm_t handle)
{
    return atomic_exchange(&handle->first_mark, dead_mark) == live_mark;
}

xccl_status xccl_nccl_report(ncclComm_t handle, xccl_status status)
{
    /* A refused argument leaves the communicator whole, and has a message of its own. */
    if (status != XCCL_OK && status != XCCL_INVALID_ARGUMENT &&
        xccl_comm_status(handle->comm) == status)
        handle->has_reported = true;
    return status;
}

/* A device that cannot answer runs nothing either. */
bool xccl_nccl_is_busy(ncclComm_t handle)
{
    bool idle = true;
    return xccl_order_is_idle(xccl_comm_order(handle->comm), &idle) == XCCL_OK && !idle;
}

void xccl_nccl_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

static void retire(ncclComm_t handle)
{
    for (xccl_nccl_operation *operation = handle->operations, *next; operation; operation = next) {
        next = operation->next;
        free(operation);
    }
    for (ncclWindow_t registration = handle->registrations, next; registration;
         registration = next) {
        next = registration->next;
        free(registration);
    }
    free(handle->failure);

    pthread_mutex_lock(&retired_lock);
    ncclComm_t *place = &retired[retirements++ % RETIRED_HANDLES];
    free(*place);
    *place = handle;
    pthread_mutex_unlock(&retired_lock);
}

xccl_status xccl_nccl_release(ncclComm_t handle)
{
    while (handle->holders > 0)
        xccl_nccl_pause();
    if (handle->comm)
        xccl_log(XCCL_LOG_INFO, "rank %d of %d carried out %" PRIu64 " NCCL calls", handle->rank,
                 handle->size, handle->calls);
    uint32_t flags = handle->is_aborted ? XCCL_DESTROY_ABORT_IF_BUSY : 0;
    xccl_status status = xccl_comm_destroy_with(handle->comm, flags);
    retire(handle);
    return status;
}
