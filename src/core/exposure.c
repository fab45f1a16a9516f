#include "core/exposure.h"

#include "runtime/order.h"
#include "transport/ipc_service.h"

/* Long enough for a peer that is alive to destroy the failed communicator, and for the kernels of
 * that to end. */
static const double grace_seconds = 1;
static const uint64_t pause_ns = 200000;

/* A rank stops its ipc service only after it has unmapped all memory of its peers. That of another
 * machine cannot be seen from here. */
void xccl_comm_list_writers(xccl_comm *comm, const xccl_secret *secret)
{
    for (int peer = 0; peer < comm->topology.size; peer++) {
        bool is_near = xccl_comm_shares_machine(comm, peer);
        if (peer == comm->topology.rank || !(is_near || xccl_comm_shares_host(comm, peer)))
            continue;
        xccl_address address = xccl_ipc_address(secret, peer);
        xccl_quarantine_add_writer(comm->quarantine, peer, is_near ? &address : NULL);
    }
}

bool xccl_comm_has_failed(const xccl_comm *comm)
{
    char message[XCCL_ERROR_CAPACITY];
    return xccl_health_read(comm->health, message) != XCCL_OK;
}

void xccl_comm_end_exposure(xccl_comm *comm, xccl_exposure *exposure)
{
    if (exposure && xccl_comm_has_failed(comm))
        xccl_quarantine_begin(comm->quarantine);
    xccl_exposure_destroy(exposure);
}

bool xccl_comm_has_stopped_writing(xccl_comm *comm)
{
    if (!xccl_comm_has_failed(comm))
        return false;
    xccl_quarantine_begin(comm->quarantine);
    xccl_halt_kernels(comm);
    xccl_deadline deadline = xccl_deadline_after(grace_seconds);
    bool is_idle = false;
    while (xccl_order_is_idle(comm->order, &is_idle) == XCCL_OK && !is_idle &&
           !xccl_deadline_passed(deadline))
        xccl_sleep_ns(pause_ns);
    return is_idle && !xccl_order_hides_replays(comm->order);
}

xccl_status xccl_comm_check_quarantine(const xccl_comm *comm, const void *pointer, size_t bytes)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    xccl_status status = xccl_quarantine_wait(pointer, bytes, 0);
    if (status == XCCL_OK)
        return XCCL_OK;
    /* The quarantine may be this communicator's own, and then its failure is the news. */
    return xccl_comm_has_failed(comm) ? XCCL_OK
                                      : xccl_quarantine_wait(pointer, bytes, grace_seconds);
}
