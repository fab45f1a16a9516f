/* The set-up messages of a communicator, and the names under which ranks find them. */
#include "core/comm.h"

#include "bootstrap/bootstrap.h"

#include <stdlib.h>

xccl_status xccl_comm_check_peer(const xccl_comm *comm, int peer)
{
    if (peer < 0 || peer >= comm->topology.size)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "peer %d is not a rank: the ranks are 0 to %d",
                         peer, comm->topology.size - 1);
    return xccl_health_check(comm->health);
}

static xccl_status after_message(xccl_comm *comm, xccl_status status)
{
    bool is_fatal = status == XCCL_TIMED_OUT || status == XCCL_PEER_FAILED ||
                    status == XCCL_ABORTED || status == XCCL_NETWORK_ERROR;
    /* The first exchanges of a communicator come before its status block. */
    return is_fatal && comm->health ? xccl_health_escalate(comm->health, status) : status;
}

xccl_status xccl_comm_send(xccl_comm *comm, int peer, uint64_t tag, const void *data, size_t bytes)
{
    return after_message(comm, xccl_bootstrap_send_wide(comm->bootstrap, peer, tag, data, bytes));
}

xccl_status xccl_comm_recv(xccl_comm *comm, int peer, uint64_t tag, void *data, size_t capacity,
                           size_t *bytes)
{
    xccl_status status = xccl_comm_check_peer(comm, peer);
    if (status == XCCL_OK)
        status = xccl_bootstrap_recv_wide(comm->bootstrap, peer, tag, data, capacity, bytes);
    return after_message(comm, status);
}

xccl_status xccl_comm_agree(xccl_comm *comm, xccl_status mine)
{
    xccl_status status = comm->health ? xccl_health_check(comm->health) : XCCL_OK;
    if (status != XCCL_OK)
        return status;
    return after_message(comm, xccl_bootstrap_agree(comm->bootstrap, mine));
}

xccl_status xccl_comm_gather(xccl_comm *comm, xccl_status status, const void *mine, size_t bytes,
                             void **all)
{
    void *gathered = calloc((size_t)comm->topology.size, bytes);
    if (!gathered && status == XCCL_OK)
        status = xccl_fail(XCCL_NO_MEMORY, "no memory to gather from all ranks");
    status = xccl_comm_agree(comm, status);
    if (status == XCCL_OK)
        status =
            after_message(comm, xccl_bootstrap_allgather(comm->bootstrap, mine, gathered, bytes));
    if (status == XCCL_OK)
        *all = gathered;
    else
        free(gathered);
    return status;
}

uint64_t xccl_name_mix(uint64_t name, uint64_t value)
{
    /* Each step can be undone, so no two values collide. */
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = name * odd + value + 1;
    for (int round = 0; round < 3; round++)
        mixed = (mixed ^ mixed >> 31) * odd;
    return mixed ^ mixed >> 29;
}
