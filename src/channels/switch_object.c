#include "channels/switch_object.h"

#include "transport/ipc.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How the others get the object from the first rank of their host. */
typedef struct offer {
    uint64_t descriptor_number;
    uint8_t fabric_handle[64];
} offer;

static xccl_status create_object(xccl_comm *comm, xccl_multicast *object, void **offered,
                                 offer *out)
{
    int descriptor = -1;
    xccl_status status = comm->multicast->create(object, &descriptor);
    memcpy(out->fabric_handle, object->fabric_handle, sizeof out->fabric_handle);
    if (status != XCCL_OK || object->by_fabric)
        return status;
    status = xccl_ipc_offer_descriptor(comm->carriers[XCCL_TRANSPORT_IPC].transport, descriptor,
                                       offered, &out->descriptor_number);
    close(descriptor);
    return status;
}

static xccl_status import_object(xccl_comm *comm, const offer *all, xccl_multicast *object)
{
    int first = xccl_comm_local_peer(comm, 0);
    int descriptor = -1;
    memcpy(object->fabric_handle, all[first].fabric_handle, sizeof object->fabric_handle);
    if (object->by_fabric)
        return comm->multicast->import(object, descriptor);
    xccl_status status =
        xccl_ipc_fetch_descriptor(comm->carriers[XCCL_TRANSPORT_IPC].transport, first,
                                  all[first].descriptor_number, &descriptor);
    if (status != XCCL_OK)
        return status;
    status = comm->multicast->import(object, descriptor);
    close(descriptor);
    return status;
}

/* Succeeds only if every rank has joined: until then a bind or a map would block for good. */
static xccl_status join_all(xccl_comm *comm, xccl_multicast *object)
{
    bool is_first = comm->topology.local_rank == 0;
    offer mine = {0};
    void *offered = NULL;
    void *all = NULL;
    xccl_status status = is_first ? create_object(comm, object, &offered, &mine) : XCCL_OK;
    status = xccl_comm_gather(comm, status, &mine, sizeof mine, &all);
    if (status == XCCL_OK) {
        if (!is_first)
            status = import_object(comm, all, object);
        if (status == XCCL_OK)
            status = comm->multicast->join(object);
        status = xccl_comm_agree(comm, status);
    }
    if (offered)
        comm->carriers[XCCL_TRANSPORT_IPC].table->deregister_range(offered);
    free(all);
    return status;
}

xccl_status xccl_switch_object_open(xccl_comm *comm, size_t alignment, size_t bytes,
                                    xccl_multicast *out)
{
    xccl_multicast object = {.device = comm->config.device,
                             .devices = (uint32_t)comm->topology.local_size,
                             .alignment = alignment,
                             .bytes = bytes};
    for (int local = 0; local < comm->topology.local_size; local++)
        object.by_fabric |= !xccl_comm_shares_machine(comm, xccl_comm_local_peer(comm, local));
    xccl_status status = join_all(comm, &object);
    if (status == XCCL_OK)
        status = xccl_comm_agree(comm, comm->multicast->map(&object));
    if (status == XCCL_OK)
        *out = object;
    else
        comm->multicast->close(&object);
    return status;
}
