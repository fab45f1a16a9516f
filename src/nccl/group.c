#include "group.h"

#include <stdlib.h>
#include <string.h>

typedef struct group {
    int depth;
    xccl_nccl_job *jobs[2]; /* by phase */
    ncclComm_t *held;       /* the communicators of its calls */
    size_t held_count;
    xccl_nccl_failure failure;
} group;

static _Thread_local group open_group;

ncclResult_t xccl_nccl_group_result(xccl_status status)
{
    if (status != XCCL_OK && open_group.depth > 0)
        xccl_nccl_keep(&open_group.failure, status);
    return xccl_nccl_result(status);
}

ncclResult_t xccl_nccl_schedule(const xccl_nccl_job *job, size_t bytes, xccl_nccl_phase phase)
{
    xccl_nccl_job *copy = malloc(bytes);
    if (!copy) {
        xccl_nccl_let_go(job->subject);
        return xccl_nccl_group_result(xccl_fail(XCCL_NO_MEMORY, "no memory for a step of set-up"));
    }
    memcpy(copy, job, bytes);
    if (open_group.depth == 0) {
        xccl_nccl_failure failure = {XCCL_OK, ""};
        return xccl_nccl_jobs_run(copy, &failure) ? ncclInProgress
                                                  : xccl_nccl_result(xccl_nccl_raise(&failure));
    }
    xccl_nccl_job **end = &open_group.jobs[phase];
    while (*end)
        end = &(*end)->next;
    *end = copy;
    return ncclSuccess;
}

static xccl_status hold_until_end(group *self, ncclComm_t handle)
{
    for (size_t index = 0; index < self->held_count; index++)
        if (self->held[index] == handle)
            return XCCL_OK;
    ncclComm_t *held = realloc(self->held, (self->held_count + 1) * sizeof *held);
    if (!held)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a group");
    xccl_nccl_hold_again(handle);
    held[self->held_count++] = handle;
    self->held = held;
    return XCCL_OK;
}

xccl_status xccl_nccl_submit(ncclComm_t handle, const xccl_call *call)
{
    xccl_status status = open_group.depth > 0 ? hold_until_end(&open_group, handle) : XCCL_OK;
    if (status == XCCL_OK)
        status = xccl_nccl_report(handle, xccl_submit(handle->comm, call));
    handle->calls += status == XCCL_OK;
    return status;
}

ncclResult_t ncclGroupStart(void)
{
    xccl_status status = open_group.depth == 0 ? xccl_group_start() : XCCL_OK;
    open_group.depth += status == XCCL_OK;
    return xccl_nccl_result(status);
}

/* A send whose receive was refused would wait for ever, so after a failure no call runs. */
static void end_calls(group *self)
{
    xccl_nccl_keep(&self->failure,
                   self->failure.status == XCCL_OK ? xccl_group_end() : xccl_group_discard());
    for (size_t index = 0; index < self->held_count; index++) {
        xccl_nccl_report(self->held[index], self->failure.status);
        xccl_nccl_let_go(self->held[index]);
    }
    free(self->held);
    self->held = NULL;
    self->held_count = 0;
}

static xccl_status do_nothing(xccl_nccl_job *job)
{
    (void)job;
    return XCCL_OK;
}

/* So would the set-up of one rank, if this thread also stands for another whose was refused. */
static void withdraw_set_up(group *self)
{
    for (xccl_nccl_job *job = self->jobs[XCCL_NCCL_BEFORE_CALLS]; job; job = job->next) {
        job->run = job->withdraw ? job->withdraw : do_nothing;
        job->in_background = false;
    }
}

static bool run_phase(group *self, xccl_nccl_phase phase)
{
    xccl_nccl_job *jobs = self->jobs[phase];
    self->jobs[phase] = NULL;
    return jobs && xccl_nccl_jobs_run(jobs, &self->failure);
}

ncclResult_t ncclGroupEnd(void)
{
    group *self = &open_group;
    if (self->depth == 0)
        return xccl_nccl_result(
            xccl_fail(XCCL_INVALID_USAGE, "ncclGroupEnd: this thread has no open group"));
    if (--self->depth > 0)
        return ncclSuccess;

    if (self->failure.status != XCCL_OK)
        withdraw_set_up(self);
    bool running = run_phase(self, XCCL_NCCL_BEFORE_CALLS);
    end_calls(self);
    running |= run_phase(self, XCCL_NCCL_AFTER_CALLS);
    xccl_status status = xccl_nccl_raise(&self->failure);
    self->failure.status = XCCL_OK;
    return status == XCCL_OK && running ? ncclInProgress : xccl_nccl_result(status);
}
