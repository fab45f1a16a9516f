#include "links.h"

#include <xccl/xccl.h>

#include <stdlib.h>

static const xccl_tag connection_tag = XCCL_TAG_RESERVED + 0x6e00;
static const xccl_tag memory_tag = XCCL_TAG_RESERVED + 0x6e01;

/* Waits for no peer, so that ranks may take their links in any order. */
static xccl_status post(xccl_comm *comm, const xccl_links *links, int peer, uint32_t blocks,
                        xccl_link_end *end)
{
    xccl_connection_config config = {.struct_size = sizeof config, .end = XCCL_END_HOST_MEMORY};
    xccl_status status =
        xccl_connection_create(comm, peer, connection_tag, &config, &end->connection);
    for (uint32_t block = 0; block < blocks && status == XCCL_OK; block++)
        status =
            xccl_semaphore_create(end->connection, XCCL_SIGNAL_FROM_HOST, &end->semaphores[block]);
    return status == XCCL_OK ? xccl_memory_send(links->memory, peer, memory_tag) : status;
}

/* Stores the handle of each block's channel `links->count` after the one before. */
static xccl_status complete(xccl_comm *comm, const xccl_links *links, int peer, uint32_t blocks,
                            xccl_link_end *end, xccl_port_channel_handle *handles)
{
    xccl_status status = xccl_memory_recv(comm, peer, memory_tag, &end->remote);
    for (size_t block = 0; block < blocks && status == XCCL_OK; block++) {
        status = xccl_port_channel_create(end->semaphores[block], end->remote, links->memory, NULL,
                                          &end->channels[block]);
        if (status == XCCL_OK)
            status =
                xccl_port_channel_get_handle(end->channels[block], &handles[block * links->count]);
    }
    return status;
}

static xccl_status make_channels(xccl_comm *comm, const xccl_routes *routes, uint32_t blocks,
                                 xccl_links *links)
{
    size_t bytes = (size_t)blocks * routes->link_count * sizeof(xccl_port_channel_handle);
    xccl_port_channel_handle *handles = malloc(bytes);
    links->ends = calloc(routes->link_count, sizeof *links->ends);
    if (!handles || !links->ends) {
        free(handles);
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the channels to other hosts");
    }
    links->count = routes->link_count;

    xccl_status status = xccl_alloc(xccl_comm_device(comm), bytes, &links->handles);
    for (uint32_t i = 0; i < links->count && status == XCCL_OK; i++)
        status = post(comm, links, routes->links[i].rank, blocks, &links->ends[i]);
    for (uint32_t i = 0; i < links->count && status == XCCL_OK; i++)
        status = complete(comm, links, routes->links[i].rank, blocks, &links->ends[i], handles + i);
    if (status == XCCL_OK)
        status = xccl_memcpy(xccl_comm_device(comm), links->handles, handles, bytes);
    free(handles);
    return status;
}

xccl_status xccl_links_connect(xccl_comm *comm, const xccl_routes *routes, xccl_links *links,
                               xccl_relay_handle *relay)
{
    relay->signatures = xccl_relay_bytes(&relay->layout, relay->layout.staging_slots);
    size_t bytes = relay->signatures + 4 * (size_t)relay->size * sizeof(xccl_call_signature);
    xccl_status status = xccl_alloc_host(xccl_comm_device(comm), bytes, &links->staging);
    if (status == XCCL_OK)
        status = xccl_memory_register(comm, links->staging, bytes, &links->memory);
    if (status == XCCL_OK)
        status = make_channels(comm, routes, relay->layout.blocks, links);
    if (status != XCCL_OK)
        return status;
    relay->staging = links->staging;
    relay->channels = links->handles;
    return xccl_comm_proxy(comm, &links->proxy);
}

void xccl_links_release(xccl_links *links)
{
    for (uint32_t i = 0; i < links->count; i++) {
        xccl_link_end *end = &links->ends[i];
        for (int block = 0; block < XCCL_RELAY_MOST_BLOCKS; block++) {
            xccl_port_channel_destroy(end->channels[block]);
            xccl_semaphore_destroy(end->semaphores[block]);
        }
        xccl_memory_destroy(end->remote);
        xccl_connection_destroy(end->connection);
    }
    free(links->ends);
    xccl_memory_destroy(links->memory);
    xccl_free(links->handles);
    xccl_free(links->staging);
}
