#include "network.h"

#include <xccl/xccl.h>

#include <stdlib.h>

extern const xccl_kernel_code xccl_relay;

/* One allocation holds the three tables, each as long as the communicator. */
static size_t table_bytes(size_t ranks)
{
    return ranks * (sizeof(xccl_seat) + sizeof(xccl_link) + sizeof(uint16_t));
}

static xccl_routes tables_at(void *memory, size_t ranks)
{
    xccl_routes routes = {.seats = memory};
    routes.links = (xccl_link *)(void *)(routes.seats + ranks);
    routes.owners = (uint16_t *)(void *)(routes.links + ranks);
    return routes;
}

static xccl_status create_routes(xccl_comm *comm, xccl_network *network)
{
    const xccl_topology *topology = xccl_comm_topology(comm);
    size_t ranks = (size_t)topology->size;
    void *tables = calloc(1, table_bytes(ranks));
    if (!tables)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the routes between hosts");
    network->routes = tables_at(tables, ranks);
    xccl_routes_fill(topology, &network->routes);

    xccl_relay_handle *relay = &network->arguments.relay;
    size_t halves_bytes = XCCL_RELAY_MOST_BLOCKS * sizeof *relay->halves;
    xccl_status status =
        xccl_alloc(xccl_comm_device(comm), halves_bytes + table_bytes(ranks), &network->tables);
    if (status != XCCL_OK)
        return status;
    relay->halves = network->tables;
    xccl_routes on_device = tables_at(relay->halves + XCCL_RELAY_MOST_BLOCKS, ranks);
    relay->seats = on_device.seats;
    relay->links = on_device.links;
    relay->owners = on_device.owners;
    relay->kept = network->routes.kept;
    relay->link_count = network->routes.link_count;
    return xccl_memcpy(xccl_comm_device(comm), on_device.seats, tables, table_bytes(ranks));
}

xccl_status xccl_network_create(const xccl_builtins *builtins, xccl_network *network)
{
    xccl_comm *comm = builtins->comm;
    const xccl_topology *topology = xccl_comm_topology(comm);
    xccl_relay_handle *relay = &network->arguments.relay;
    network->builtins = builtins;
    /* Half of the SMs stay free for another communicator. */
    uint32_t half = builtins->capacity.early_blocks;
    relay->layout = xccl_relay_layout_for(topology, half ? half : builtins->capacity.blocks);
    relay->rank = topology->rank;
    relay->size = topology->size;
    relay->host = topology->host;

    size_t bytes = xccl_relay_bytes(&relay->layout, relay->layout.scratch_slots);
    void *scratch = NULL;
    xccl_status status = xccl_alloc(xccl_comm_device(comm), bytes, &scratch);
    relay->scratch = scratch;
    if (status == XCCL_OK)
        status = create_routes(comm, network);
    if (status == XCCL_OK)
        status = xccl_kernel_load(xccl_comm_device(comm), &xccl_relay, &network->kernel);
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), status);
    if (status == XCCL_OK)
        status = xccl_mailbox_create(comm, 1, XCCL_SIGNATURE_ROOM, &network->mailbox);
    if (status == XCCL_OK)
        status = xccl_mailbox_get_handle(network->mailbox, &relay->mailbox);
    if (status == XCCL_OK)
        status = xccl_mesh_create(comm, scratch, bytes, scratch, bytes, &network->mesh);
    return status == XCCL_OK ? xccl_mesh_get_handle(network->mesh, &relay->mesh) : status;
}

void xccl_network_release(xccl_network *network)
{
    xccl_links_release(&network->links);
    xccl_mailbox_destroy(network->mailbox);
    xccl_mesh_destroy(network->mesh);
    xccl_kernel_unload(network->kernel);
    xccl_free(network->arguments.relay.scratch);
    xccl_free(network->tables);
    free(network->routes.seats);
}
