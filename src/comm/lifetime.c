/* Creating a communicator, waiting for its work, and freeing it. */
#include "comm/lifetime.h"

#include "bootstrap/bootstrap.h"
#include "channels/window.h"
#include "collectives/group.h"
#include "comm/assemble.h"
#include "platform/settings.h"
#include "runtime/headers.h"
#include "runtime/hurry.h"
#include "runtime/order.h"

#include <xccl/struct_size.h>

#include <stdio.h>
#include <stdlib.h>

xccl_device *xccl_comm_free(xccl_comm *comm)
{
    xccl_device *device = comm->config.device;
    if (device)
        xccl_device_begin_hurry(device);
    xccl_comm_dismantle(comm);
    if (device)
        xccl_device_end_hurry(device);
    xccl_reporter_finish(&comm->reporter);
    pthread_mutex_destroy(&comm->halt.lock);
    pthread_mutex_destroy(&comm->lock);
    free(comm);
    return device;
}

xccl_status xccl_comm_create_child(xccl_comm *parent, xccl_bootstrap *bootstrap,
                                   const xccl_comm_config *config, xccl_comm **comm)
{
    xccl_comm *made = calloc(1, sizeof *made);
    if (!made)
        return xccl_bootstrap_agree(bootstrap,
                                    xccl_fail(XCCL_NO_MEMORY, "no memory for a communicator"));
    made->parent_ranks_per_device = parent ? parent->topology.ranks_per_device : 0;
    made->bootstrap = bootstrap;
    made->topology.rank = xccl_bootstrap_rank(bootstrap);
    made->topology.size = xccl_bootstrap_size(bootstrap);
    pthread_mutex_init(&made->lock, NULL);
    pthread_mutex_init(&made->halt.lock, NULL);
    xccl_reporter_init(&made->reporter);

    xccl_status status = xccl_comm_assemble(made, parent, config);
    if (status == XCCL_OK) {
        *comm = made;
        return XCCL_OK;
    }
    char message[XCCL_ERROR_CAPACITY];
    snprintf(message, sizeof message, "%s", xccl_last_error());
    xccl_device_close(xccl_comm_free(made));
    return xccl_fail(status, "%s", message);
}

xccl_status xccl_comm_create(xccl_bootstrap *bootstrap, const xccl_comm_config *config,
                             xccl_comm **comm)
{
    if (!bootstrap)
        return xccl_fail_null(__func__, "bootstrap");
    if (!comm)
        return xccl_bootstrap_agree(bootstrap, xccl_fail_null(__func__, "comm"));
    return xccl_comm_create_child(NULL, bootstrap, config, comm);
}

/* Meets at `id`, or for NULL, as the environment says. */
static xccl_status meet_and_create(const xccl_unique_id *id, int rank, int size,
                                   const xccl_comm_config *config, xccl_comm **comm)
{
    xccl_comm_config given;
    xccl_status status = xccl_struct_read("xccl_comm_config", config, &given, sizeof given);
    if (status != XCCL_OK)
        return status;
    xccl_bootstrap_config meeting = {.struct_size = sizeof meeting,
                                     .timeout_seconds = given.timeout_seconds,
                                     .cancel = given.cancel};
    xccl_bootstrap *bootstrap = NULL;
    status = id ? xccl_bootstrap_create(id, rank, size, &meeting, &bootstrap)
                : xccl_bootstrap_create_from_env(&meeting, &bootstrap);
    if (status == XCCL_OK)
        status = xccl_comm_create(bootstrap, config, comm);
    if (status != XCCL_OK)
        xccl_bootstrap_destroy(bootstrap);
    return xccl_settings_mention_unknown(status);
}

xccl_status xccl_comm_create_from_env(const xccl_comm_config *config, xccl_comm **comm)
{
    return comm ? meet_and_create(NULL, 0, 0, config, comm) : xccl_fail_null(__func__, "comm");
}

xccl_status xccl_comm_create_from_id(const xccl_unique_id *id, int rank, int size,
                                     const xccl_comm_config *config, xccl_comm **comm)
{
    if (!id || !comm)
        return xccl_fail_null(__func__, id ? "comm" : "id");
    return meet_and_create(id, rank, size, config, comm);
}

/* A held stream does not end. */
static xccl_status await_end_or_hold(xccl_comm *comm, xccl_stream stream)
{
    for (uint32_t turns = 0;; turns++) {
        bool is_idle = false;
        xccl_status status = xccl_stream_is_idle(comm->config.device, stream, &is_idle);
        if (status == XCCL_OK && !is_idle && !xccl_health_is_released(comm->health))
            status = xccl_comm_status(comm);
        if (status != XCCL_OK || is_idle)
            return status;
        xccl_host_pause(turns);
    }
}

xccl_status xccl_comm_synchronize(xccl_comm *comm, xccl_stream stream)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    if (xccl_group_holds(comm))
        return xccl_fail(
            XCCL_INVALID_USAGE,
            "%s: this thread's group keeps calls that have not run; call xccl_group_end first",
            __func__);
    if (xccl_bootstrap_is_inherited(comm->bootstrap))
        return xccl_fail_inherited("communicator");
    xccl_status status =
        comm->config.flags & XCCL_COMM_HOLD_ON_FAILURE ? await_end_or_hold(comm, stream) : XCCL_OK;
    if (status == XCCL_OK)
        status = xccl_stream_synchronize(comm->config.device, stream);
    if (status == XCCL_OK)
        status = xccl_headers_check_announced();
    if (status != XCCL_OK)
        return status;
    xccl_windows_reap(comm);
    status = xccl_comm_status(comm);
    if (status != XCCL_OK)
        xccl_halt_kernels(comm);
    return status;
}
