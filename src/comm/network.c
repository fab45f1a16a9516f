#include "comm/network.h"

#include "bootstrap/bootstrap.h"
#include "comm/config.h"
#include "ib/ib.h"
#include "transport/tcp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

xccl_status xccl_network_choose(xccl_transport wanted, const xccl_network_offer *offers, int size,
                                xccl_network_choice *out)
{
    int lacking = 0;
    while (wanted != XCCL_TRANSPORT_TCP && lacking < size && !offers[lacking].obstacle[0])
        lacking++;
    int length = sizeof offers->obstacle - 1;
    if (wanted == XCCL_TRANSPORT_IB && lacking < size)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "XCCL_NET or the config asks for ib, but rank %d has none: %.*s; leave "
                         "it unset to fall back to tcp",
                         lacking, length, offers[lacking].obstacle);
    if (wanted != XCCL_TRANSPORT_DEFAULT) {
        *out = (xccl_network_choice){wanted, "XCCL_NET or the config asks for it"};
    } else if (lacking == size) {
        *out = (xccl_network_choice){XCCL_TRANSPORT_IB, "every rank has an active RDMA port"};
    } else {
        out->network = XCCL_TRANSPORT_TCP;
        snprintf(out->reason, sizeof out->reason, "rank %d has no ib: %.*s", lacking, length,
                 offers[lacking].obstacle);
    }
    return XCCL_OK;
}

static xccl_status make_offer(xccl_device *device, xccl_transport wanted, xccl_network_offer *out)
{
    *out = (xccl_network_offer){0};
    xccl_status status = wanted == XCCL_TRANSPORT_TCP ? XCCL_OK : xccl_ib_probe(device);
    if (status != XCCL_UNSUPPORTED)
        return status;
    snprintf(out->obstacle, sizeof out->obstacle, "%s", xccl_last_error());
    return XCCL_OK;
}

xccl_status xccl_network_probe(xccl_device *device, xccl_transport *network, char *reason,
                               size_t capacity)
{
    if (!device || !network || !reason)
        return xccl_fail_null(__func__, !device ? "device" : !network ? "network" : "reason");
    xccl_transport wanted = XCCL_TRANSPORT_DEFAULT;
    xccl_network_offer offer;
    xccl_network_choice choice = {0};
    xccl_status status = xccl_comm_config_read_network(&wanted);
    if (status == XCCL_OK)
        status = make_offer(device, wanted, &offer);
    if (status == XCCL_OK)
        status = xccl_network_choose(wanted, &offer, 1, &choice);
    if (status != XCCL_OK)
        return status;
    const char *own = offer.obstacle[0] ? offer.obstacle : "this machine has an active RDMA port";
    snprintf(reason, capacity, "%s", wanted == XCCL_TRANSPORT_DEFAULT ? own : choice.reason);
    *network = choice.network;
    return XCCL_OK;
}

xccl_status xccl_network_open(xccl_comm *comm, const xccl_transport_setup *setup)
{
    xccl_address interface = xccl_bootstrap_interface(comm->bootstrap);
    /* A job of one rank has chosen no interface. */
    if (interface.family != XCCL_FAMILY_IPV4 && interface.family != XCCL_FAMILY_IPV6)
        interface = xccl_address_loopback(XCCL_FAMILY_IPV4);
    xccl_status status = xccl_tcp_open(setup, &interface, &comm->carriers[XCCL_TRANSPORT_TCP]);
    return status == XCCL_OK ? xccl_ib_open(setup, &comm->carriers[XCCL_TRANSPORT_IB]) : status;
}

static xccl_status choose_between_hosts(xccl_comm *comm, xccl_network_choice *out)
{
    xccl_transport wanted = comm->config.network;
    xccl_network_offer mine;
    void *offers = NULL;
    xccl_status status = make_offer(comm->config.device, wanted, &mine);
    status = xccl_comm_gather(comm, status, &mine, sizeof mine, &offers);
    if (status == XCCL_OK)
        status = xccl_network_choose(wanted, offers, comm->topology.size, out);
    free(offers);
    if (status == XCCL_OK)
        xccl_log(XCCL_LOG_INFO, "rank %d reaches other hosts over %s: %s", comm->topology.rank,
                 xccl_transport_name(out->network), out->reason);
    return status;
}

xccl_status xccl_network_agree(xccl_comm *comm)
{
    xccl_transport wanted = comm->config.network;
    xccl_network_choice choice = {wanted == XCCL_TRANSPORT_DEFAULT ? XCCL_TRANSPORT_TCP : wanted,
                                  "all ranks share one machine"};
    xccl_status status =
        comm->topology.machines > 1 ? choose_between_hosts(comm, &choice) : XCCL_OK;
    memcpy(comm->network_reason, choice.reason, sizeof choice.reason);
    comm->topology.network = comm->config.network = choice.network;
    comm->topology.network_reason = comm->network_reason;
    return status;
}
