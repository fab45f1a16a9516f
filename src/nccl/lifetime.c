/* Asking about a communicator, and ending it. */
#include "group.h"

#include <unistd.h>

static ncclResult_t answer(const char *function, ncclComm_t comm, size_t field, int *out)
{
    xccl_status status = xccl_nccl_require(function, "the place for the answer", out);
    if (status == XCCL_OK)
        status = xccl_nccl_hold(function, comm);
    if (status == XCCL_OK) {
        *out = *(const int *)((const char *)comm + field);
        xccl_nccl_let_go(comm);
    }
    return xccl_nccl_result(status);
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *size)
{
    return answer(__func__, comm, offsetof(struct ncclComm, size), size);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    return answer(__func__, comm, offsetof(struct ncclComm, rank), rank);
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    return answer(__func__, comm, offsetof(struct ncclComm, ordinal), device);
}

static ncclResult_t state_of(ncclComm_t handle)
{
    if (handle->background_jobs > 0)
        return ncclInProgress;
    if (handle->failure)
        return xccl_nccl_result(xccl_nccl_raise(handle->failure));
    if (!handle->comm)
        return ncclInProgress;
    /* In this order: a revoke or a shrink settles before it aborts. */
    xccl_status status = xccl_comm_status(handle->comm);
    return handle->is_settled ? ncclSuccess : xccl_nccl_result(xccl_nccl_report(handle, status));
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    xccl_status status = xccl_nccl_require(__func__, "the place for the state", state);
    if (status == XCCL_OK)
        status = xccl_nccl_hold(__func__, comm);
    if (status == XCCL_OK) {
        *state = state_of(comm);
        xccl_nccl_let_go(comm);
    }
    return xccl_nccl_result(status);
}

static xccl_status await_work(ncclComm_t handle)
{
    while (xccl_comm_status(handle->comm) == XCCL_OK && xccl_nccl_is_busy(handle))
        xccl_nccl_pause();
    return handle->is_settled ? XCCL_OK : xccl_comm_status(handle->comm);
}

static xccl_status run_finalize(xccl_nccl_job *job)
{
    return xccl_nccl_report(job->subject, await_work(job->subject));
}

/* It claims only after the wait, so that another thread can still abort. The stream goes on after
 * it, so this is the program's last chance to hear of a failure. */
static xccl_status run_destroy(xccl_nccl_job *job)
{
    ncclComm_t handle = job->subject;
    bool is_own = handle->process == getpid(); /* a forked child only drops its handle */
    while (is_own && handle->background_jobs > 0)
        xccl_nccl_pause();
    xccl_status status = is_own && handle->comm ? await_work(handle) : XCCL_OK;
    job->claimed = xccl_nccl_claim(handle);
    return job->claimed && !handle->has_reported ? status : XCCL_OK;
}

static xccl_status run_abort(xccl_nccl_job *job)
{
    if (job->claimed)
        job->subject->is_aborted = true;
    return XCCL_OK;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    xccl_status status = comm ? xccl_nccl_hold_ready(__func__, comm) : XCCL_OK;
    if (!comm || status != XCCL_OK)
        return xccl_nccl_group_result(status);
    xccl_nccl_job job = {
        .run = run_finalize, .subject = comm, .in_background = comm->config.nonblocking};
    return xccl_nccl_schedule(&job, sizeof job, XCCL_NCCL_AFTER_CALLS);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    xccl_status status = comm ? xccl_nccl_hold(__func__, comm) : XCCL_OK;
    if (!comm || status != XCCL_OK)
        return xccl_nccl_group_result(status);
    xccl_nccl_job job = {.run = run_destroy, .subject = comm};
    return xccl_nccl_schedule(&job, sizeof job, XCCL_NCCL_AFTER_CALLS);
}

/* Programs also abort as their way to exit. With nothing to end, the rank leaves in good order, so
 * that only a peer that waits for it fails, and not one that is finishing its last call. Whether
 * kernels are queued is left to the release, which does not wait long for the device's answer. */
ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    xccl_status status = comm ? xccl_nccl_hold(__func__, comm) : XCCL_OK;
    if (!comm || status != XCCL_OK)
        return xccl_nccl_group_result(status);
    xccl_nccl_job job = {.run = run_abort, .subject = comm, .claimed = xccl_nccl_claim(comm)};
    __atomic_store_n(&comm->cancel, 1, __ATOMIC_RELAXED);
    if (comm->comm && (comm->holders > 1 || xccl_comm_status(comm->comm) != XCCL_OK))
        xccl_comm_abort(comm->comm);
    return xccl_nccl_schedule(&job, sizeof job, XCCL_NCCL_AFTER_CALLS);
}

ncclResult_t ncclCommRevoke(ncclComm_t comm, int flags)
{
    if (flags != NCCL_REVOKE_DEFAULT)
        return xccl_nccl_result(
            xccl_fail(XCCL_INVALID_ARGUMENT, "%s: unknown flags %d", __func__, flags));
    xccl_status status = xccl_nccl_hold_ready(__func__, comm);
    if (status == XCCL_OK) {
        comm->is_settled = true;
        status = xccl_comm_abort(comm->comm);
        xccl_nccl_let_go(comm);
    }
    return xccl_nccl_result(status);
}
