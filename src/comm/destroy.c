/* A rank must stay until its queued kernels have ended: they use its memory, and a slower peer
 * needs what they send. They may be waiting for that peer, so it is a thread that stays, not the
 * caller. */
#include "bootstrap/bootstrap.h"
#include "collectives/group.h"
#include "comm/errand.h"
#include "comm/lifetime.h"
#include "runtime/hurry.h"
#include "runtime/order.h"

/* Together under a second. */
static const double busy_seconds = 0.2, ending_seconds = 0.2, closing_seconds = 0.3;

static const double closing_at_exit_seconds = 5;

/* A device that cannot answer runs no more kernels either. */
static bool is_idle(void *comm)
{
    bool answer = true;
    return xccl_order_is_idle(xccl_comm_order(comm), &answer) != XCCL_OK || answer;
}

/* Where the order hides replays, nothing less shows that the last one has ended. */
static bool await_device(void *comm)
{
    (void)xccl_device_synchronize(xccl_comm_device(comm));
    return true;
}

static bool is_healthy(void *comm)
{
    char message[XCCL_ERROR_CAPACITY];
    return xccl_health_read(((xccl_comm *)comm)->health, message) == XCCL_OK;
}

static bool close_device(void *device)
{
    xccl_device_close(device);
    return true;
}

/* The last close of a GPU waits for the application's kernels. */
static void close_soon(xccl_device *device)
{
    static const xccl_errand_steps closing = {.run = close_device};
    if (xccl_device_close_unless_last(device))
        return;
    xccl_errand *errand = xccl_errand_start(&closing, device, closing_at_exit_seconds);
    xccl_errand_await(errand, closing_seconds);
    xccl_errand_leave(errand);
}

static void leave(void *subject)
{
    xccl_comm *comm = subject;
    /* The peers must hear of a kernel's failure, or they would take this for good order. */
    xccl_comm_status(comm);
    xccl_comm_await_failing(comm);
    xccl_bootstrap *bootstrap = comm->bootstrap;
    xccl_device *device = xccl_comm_free(comm);
    xccl_bootstrap_destroy(bootstrap);
    close_soon(device);
}

/* False if a thread has taken the communicator over. */
static bool comes_to_rest(xccl_comm *comm, uint32_t flags)
{
    static const xccl_errand_steps after_launches = {is_idle, is_healthy, leave};
    static const xccl_errand_steps after_replays = {await_device, is_healthy, leave};
    bool may_replay = xccl_order_hides_replays(comm->order);
    /* Asking a GPU takes a copy, which the program's calls can stall until the abort. */
    bool may_stall =
        flags & XCCL_DESTROY_ABORT_IF_BUSY && comm->config.backend == XCCL_BACKEND_CUDA;
    if (!may_replay && !may_stall && is_idle(comm))
        return true;
    xccl_errand *errand = xccl_errand_start(may_replay ? &after_replays : &after_launches, comm,
                                            comm->config.timeout_seconds);
    if (!xccl_errand_await(errand, busy_seconds) && flags & XCCL_DESTROY_ABORT_IF_BUSY)
        xccl_comm_abort(comm);
    xccl_errand_await(errand, ending_seconds);
    return xccl_errand_leave(errand);
}

xccl_status xccl_comm_destroy_with(xccl_comm *comm, uint32_t flags)
{
    if (flags & ~(uint32_t)(XCCL_DESTROY_AFTER_REPLAYS | XCCL_DESTROY_ABORT_IF_BUSY))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: unknown flags in %#x", __func__, flags);
    xccl_group_drop(comm);
    /* A forked child has none of the threads, and shares memory with the rank. */
    if (!comm || xccl_bootstrap_is_inherited(comm->bootstrap))
        return XCCL_OK;
    xccl_health_release(comm->health, XCCL_RELEASE_FOR_GOOD);
    if (comes_to_rest(comm, flags))
        leave(comm);
    return XCCL_OK;
}

xccl_status xccl_comm_destroy(xccl_comm *comm)
{
    return xccl_comm_destroy_with(comm, 0);
}
