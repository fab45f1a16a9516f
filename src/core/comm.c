/* What a live communicator answers: its status and its parts. */
#include "core/comm.h"

#include "bootstrap/bootstrap.h"
#include "runtime/order.h"

#include <stdio.h>

const char *xccl_transport_name(xccl_transport transport)
{
    switch (transport) {
    case XCCL_TRANSPORT_IPC:
        return "ipc";
    case XCCL_TRANSPORT_IB:
        return "ib";
    case XCCL_TRANSPORT_TCP:
        return "tcp";
    default:
        return NULL;
    }
}

/* The thread that a failure wakes may destroy the communicator while its sender is still in here.
 * The count is raised before the failure is published, and its release pairs with the acquire
 * below. */
static void begin_failing(xccl_comm *comm)
{
    __atomic_add_fetch(&comm->failing_threads, 1, __ATOMIC_SEQ_CST);
}

static void end_failing(xccl_comm *comm)
{
    __atomic_sub_fetch(&comm->failing_threads, 1, __ATOMIC_RELEASE);
}

void xccl_comm_await_failing(const xccl_comm *comm)
{
    for (uint32_t turns = 0; __atomic_load_n(&comm->failing_threads, __ATOMIC_ACQUIRE); turns++)
        xccl_host_pause(turns);
}

xccl_status xccl_comm_abort(xccl_comm *comm)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    if (xccl_bootstrap_is_inherited(comm->bootstrap))
        return xccl_fail(XCCL_INVALID_USAGE,
                         "only the process that made a communicator can abort it, not its child");
    char message[64];
    snprintf(message, sizeof message, "rank %d aborted the communicator", comm->topology.rank);
    begin_failing(comm);
    xccl_health_release(comm->health, XCCL_RELEASE_FOR_GOOD);
    xccl_health_fail(comm->health, XCCL_ABORTED, message);
    /* Also after another failure, when the survivors may be making a subset. */
    xccl_bootstrap_interrupt(comm->bootstrap, XCCL_ABORTED, message);
    end_failing(comm);
    return XCCL_OK;
}

xccl_status xccl_comm_status(const xccl_comm *comm)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    xccl_status status = xccl_health_check(comm->health);
    /* The caller may well exit on hearing of it. */
    if (status != XCCL_OK && !xccl_bootstrap_is_inherited(comm->bootstrap))
        xccl_report_failure((xccl_comm *)comm);
    return status;
}

xccl_status xccl_comm_fail(xccl_comm *comm, xccl_status status)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    if (status == XCCL_OK || xccl_bootstrap_is_inherited(comm->bootstrap))
        return status;
    begin_failing(comm);
    xccl_health_fail(comm->health, status, xccl_last_error());
    xccl_report_failure(comm);
    xccl_halt_kernels(comm);
    end_failing(comm);
    return status;
}

bool xccl_comm_is_dead(const xccl_comm *comm, int rank)
{
    return comm && rank >= 0 && rank < comm->topology.size &&
           xccl_bootstrap_has_heard(comm->bootstrap, rank, XCCL_RANK_DIED);
}

uint64_t xccl_comm_traffic(const xccl_comm *comm, xccl_transport transport)
{
    if (!comm || !xccl_transport_name(transport))
        return 0;
    return __atomic_load_n(&comm->traffic[transport], __ATOMIC_RELAXED);
}

int xccl_comm_rank(const xccl_comm *comm)
{
    return comm ? comm->topology.rank : -1;
}

int xccl_comm_size(const xccl_comm *comm)
{
    return comm ? comm->topology.size : -1;
}

xccl_device *xccl_comm_device(const xccl_comm *comm)
{
    return comm ? comm->config.device : NULL;
}

xccl_bootstrap *xccl_comm_bootstrap(const xccl_comm *comm)
{
    return comm ? comm->bootstrap : NULL;
}

xccl_context *xccl_comm_context(const xccl_comm *comm)
{
    return comm ? comm->context : NULL;
}

xccl_order *xccl_comm_order(const xccl_comm *comm)
{
    return comm ? comm->order : NULL;
}

uint64_t xccl_comm_id(const xccl_comm *comm)
{
    return comm ? comm->name : 0;
}

uint32_t xccl_comm_block_limit(const xccl_comm *comm)
{
    if (!comm || comm->config.backend == XCCL_BACKEND_HOST)
        return comm ? UINT32_MAX : 0;
    int share = comm->topology.processors / comm->topology.ranks_per_device;
    int limit = xccl_order_is_alone(comm->order) ? share : share / 2;
    return limit > 1 ? (uint32_t)limit : 1;
}

const xccl_comm_config *xccl_comm_get_config(const xccl_comm *comm)
{
    return comm ? &comm->config : NULL;
}

const xccl_topology *xccl_comm_topology(const xccl_comm *comm)
{
    return comm ? &comm->topology : NULL;
}

xccl_status xccl_comm_get_peer(const xccl_comm *comm, int peer, xccl_peer_info *out)
{
    if (!comm || !out)
        return xccl_fail_null(__func__, comm ? "out" : "comm");
    if (peer < 0 || peer >= comm->topology.size)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "peer %d is not a rank: the ranks are 0 to %d",
                         peer, comm->topology.size - 1);
    xccl_pair pair = comm->pairs[peer];
    *out = (xccl_peer_info){.test = (xccl_pair_test)pair.test,
                            .interconnect = (xccl_interconnect)pair.interconnect,
                            .atomics = pair.atomics,
                            .transport = xccl_comm_default_transport(comm, peer)};
    return XCCL_OK;
}
