/* Allocating memory, and registering buffers and windows. */
#include "environment.h"
#include "group.h"

#include <stdlib.h>

static xccl_status allocate_for_peers(xccl_device *device, size_t bytes, void **out)
{
    void *memory = NULL;
    xccl_status status = xccl_alloc(device, bytes, &memory);
    if (memory)
        status = xccl_open_to_peers(memory);
    if (status == XCCL_OK)
        *out = memory;
    else
        (void)xccl_free(memory);
    return status;
}

ncclResult_t ncclMemAlloc(void **pointer, size_t bytes)
{
    xccl_device *device = NULL;
    xccl_status status = xccl_nccl_require(__func__, "the place for the pointer", pointer);
    if (status == XCCL_OK)
        status = xccl_nccl_read_environment();
    if (status == XCCL_OK)
        status = xccl_device_open(XCCL_BACKEND_DEFAULT, -1, &device);
    if (status == XCCL_OK)
        status = allocate_for_peers(device, bytes, pointer);
    xccl_device_close(device);
    return xccl_nccl_result(status);
}

ncclResult_t ncclMemFree(void *pointer)
{
    return xccl_nccl_result(xccl_free(pointer));
}

static xccl_status add_registration(ncclComm_t handle, void *buffer, xccl_window *window,
                                    ncclWindow_t *out)
{
    ncclWindow_t registration = malloc(sizeof *registration);
    if (!registration)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a registration");
    *registration = (struct ncclWindow_vidmem){handle->registrations, buffer, window};
    handle->registrations = registration;
    *out = registration;
    return XCCL_OK;
}

/* The link that leads to the registration, or NULL with a message. */
static ncclWindow_t *find_registration(const char *function, ncclComm_t handle, const void *wanted)
{
    for (ncclWindow_t *link = &handle->registrations; *link; link = &(*link)->next)
        if (*link == wanted)
            return link;
    xccl_fail(XCCL_INVALID_ARGUMENT, "%s: %p is not registered with this communicator", function,
              wanted);
    return NULL;
}

/* Holds the communicator if it succeeds. */
static xccl_status begin_registration(const char *function, ncclComm_t comm, const void *buffer,
                                      const void *out)
{
    xccl_status status = xccl_nccl_require(function, "the buffer", buffer);
    if (status == XCCL_OK)
        status = xccl_nccl_require(function, "the place for the handle", out);
    return status == XCCL_OK ? xccl_nccl_hold_ready(function, comm) : status;
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    xccl_status status = begin_registration(__func__, comm, bytes ? buffer : "", handle);
    if (status != XCCL_OK)
        return xccl_nccl_result(status);
    ncclWindow_t registration = NULL;
    status = add_registration(comm, buffer, NULL, &registration);
    if (status == XCCL_OK)
        *handle = registration;
    xccl_nccl_let_go(comm);
    return xccl_nccl_result(status);
}

typedef struct window_job {
    xccl_nccl_job job;
    void *buffer;
    size_t bytes;
    ncclWindow_t *out;
} window_job;

static xccl_status run_window(xccl_nccl_job *job)
{
    const window_job *request = (window_job *)job;
    xccl_window *window = NULL;
    xccl_status status =
        xccl_window_register(job->subject->comm, request->buffer, request->bytes, &window);
    /* All ranks learn it together, and calls on the buffer are right without the window. */
    if (status == XCCL_UNSUPPORTED) {
        xccl_log(XCCL_LOG_WARN, "calls on %p will copy: %s", request->buffer, xccl_last_error());
        status = XCCL_OK;
    }
    if (status == XCCL_OK)
        status = add_registration(job->subject, request->buffer, window, request->out);
    if (status != XCCL_OK)
        xccl_window_deregister(window);
    return status;
}

/* Never in the background: callers read the window as soon as the call or its group returns. */
ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *buffer, size_t bytes,
                                    ncclWindow_t *window, int flags)
{
    (void)flags; /* they promise a symmetry that xccl does not need */
    xccl_status status = begin_registration(__func__, comm, buffer, window);
    if (status != XCCL_OK)
        return xccl_nccl_group_result(status);
    window_job request = {{.run = run_window, .subject = comm}, buffer, bytes, window};
    return xccl_nccl_schedule(&request.job, sizeof request, XCCL_NCCL_BEFORE_CALLS);
}

static ncclResult_t deregister(const char *function, ncclComm_t comm, const void *handle)
{
    xccl_status status = xccl_nccl_hold(function, comm);
    if (status != XCCL_OK)
        return xccl_nccl_result(status);
    ncclWindow_t *link = handle ? find_registration(function, comm, handle) : NULL;
    if (link) {
        ncclWindow_t registration = *link;
        *link = registration->next;
        status = xccl_window_deregister(registration->window);
        free(registration);
    } else if (handle) {
        status = XCCL_INVALID_ARGUMENT;
    }
    xccl_nccl_let_go(comm);
    return xccl_nccl_result(status);
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    return deregister(__func__, comm, handle);
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window)
{
    return deregister(__func__, comm, window);
}

ncclResult_t ncclWinGetUserPtr(ncclComm_t comm, ncclWindow_t window, void **buffer)
{
    xccl_status status = xccl_nccl_require(__func__, "the place for the pointer", buffer);
    if (status == XCCL_OK)
        status = xccl_nccl_hold(__func__, comm);
    if (status != XCCL_OK)
        return xccl_nccl_result(status);
    if (find_registration(__func__, comm, window))
        *buffer = window->buffer;
    else
        status = XCCL_INVALID_ARGUMENT;
    xccl_nccl_let_go(comm);
    return xccl_nccl_result(status);
}
