/* Pipes between hosts: a port channel between two pinned buffers of the same layout. */
#include "channels/pipe.h"

void xccl_crossing_close(xccl_comm *comm, xccl_crossing *crossing)
{
    xccl_object_release(crossing->port);
    xccl_object_release(crossing->semaphore);
    xccl_object_release(crossing->memory);
    xccl_piece_give_back(comm->slabs, crossing->counts);
    xccl_free(crossing->pinned);
}

static xccl_status allocate(const xccl_pipes *pipes, xccl_crossing *crossing)
{
    xccl_comm *comm = pipes->object.comm;
    size_t counter_bytes = 2 * xccl_pipe_counter_bytes(pipes->config.network);
    size_t bytes = counter_bytes + 2 * xccl_pipe_bytes(pipes->config.network);
    xccl_status status = xccl_alloc_host(comm->config.device, bytes, &crossing->pinned);
    if (status != XCCL_OK)
        return status;
    uint64_t *reports = crossing->pinned;
    for (size_t i = 0; i < counter_bytes / sizeof *reports; i++)
        reports[i] = comm->first_count;
    status = xccl_piece_take(comm->slabs, XCCL_SLAB_DEVICE,
                             counter_bytes + sizeof(xccl_port_channel_handle), &crossing->counts);
    if (status == XCCL_OK)
        status = xccl_memory_open(comm, reports, bytes, XCCL_REACH_ALL_HOSTS, &crossing->memory);
    return status;
}

static xccl_status post(const xccl_pipes *pipes, int peer)
{
    xccl_crossing *crossing = &pipes->crossings[peer];
    xccl_connection_config config = {.struct_size = sizeof config, .end = XCCL_END_HOST_MEMORY};
    xccl_connection *connection = NULL;
    xccl_status status = allocate(pipes, crossing);
    if (status == XCCL_OK)
        status = xccl_connection_create(pipes->object.comm, peer, pipes->tag, &config, &connection);
    if (status == XCCL_OK)
        status = xccl_semaphore_create(connection, XCCL_SIGNAL_FROM_HOST, &crossing->semaphore);
    xccl_object_adopt(crossing->semaphore);
    xccl_object_withdraw(connection);
    return status == XCCL_OK ? xccl_memory_send(crossing->memory, peer, pipes->tag) : status;
}

static xccl_status publish_ends(xccl_pipes *pipes, int peer)
{
    xccl_comm *comm = pipes->object.comm;
    const xccl_crossing *crossing = &pipes->crossings[peer];
    xccl_pipe_shape shape = pipes->config.network;
    size_t counter_bytes = xccl_pipe_counter_bytes(shape);
    size_t counter_words = counter_bytes / sizeof(uint64_t);
    void *port = crossing->counts->words + 2 * counter_words;
    xccl_pipe_handle ends[2];
    for (size_t end = 0; end < 2; end++)
        ends[end] = (xccl_pipe_handle){
            .context = comm->context,
            .shape = shape,
            .slots = (uint8_t *)crossing->pinned + 2 * counter_bytes + end * xccl_pipe_bytes(shape),
            .counts = crossing->counts->words + end * counter_words,
            .reports = (uint64_t *)crossing->pinned + end * counter_words,
            .port = port,
            .remote_slots = 2 * counter_bytes + (1 - end) * xccl_pipe_bytes(shape),
            .remote_reports = (1 - end) * counter_bytes,
            .peer = peer,
        };

    xccl_port_channel_handle handle;
    xccl_pipe_handle *row = (xccl_pipe_handle *)pipes->table + 2 * (size_t)peer;
    xccl_status status = xccl_port_channel_get_handle(crossing->port, &handle);
    if (status == XCCL_OK)
        status = xccl_memcpy(comm->config.device, port, &handle, sizeof handle);
    if (status == XCCL_OK)
        status = xccl_memcpy(comm->config.device, row, ends, sizeof ends);
    for (size_t end = 0; status == XCCL_OK && end < 2; end++)
        pipes->handles[2 * (size_t)peer + end] = ends[end];
    return status;
}

static xccl_status complete(xccl_pipes *pipes, int peer)
{
    xccl_crossing *crossing = &pipes->crossings[peer];
    xccl_memory *remote = NULL;
    xccl_status status = xccl_memory_recv(pipes->object.comm, peer, pipes->tag, &remote);
    if (status == XCCL_OK)
        status = xccl_port_channel_create(crossing->semaphore, remote, crossing->memory, NULL,
                                          &crossing->port);
    xccl_object_adopt(crossing->port);
    xccl_object_withdraw(remote);
    return status == XCCL_OK ? publish_ends(pipes, peer) : status;
}

static xccl_status check_peers(const xccl_pipes *pipes, const int *peers, size_t count)
{
    const xccl_comm *comm = pipes->object.comm;
    xccl_status status = XCCL_OK;
    for (size_t i = 0; status == XCCL_OK && i < count; i++) {
        status = xccl_comm_check_peer(comm, peers[i]);
        if (status == XCCL_OK && !xccl_comm_shares_host(comm, peers[i]) &&
            pipes->config.network.lanes == 0)
            status = xccl_fail(XCCL_INVALID_USAGE,
                               "rank %d is on another host, and these pipes have no network shape",
                               peers[i]);
    }
    return status;
}

xccl_status xccl_pipes_connect(xccl_pipes *pipes, const int *peers, size_t count)
{
    if (!pipes || (count && !peers))
        return xccl_fail_null(__func__, pipes ? "peers" : "pipes");
    xccl_comm *comm = pipes->object.comm;
    xccl_status status = check_peers(pipes, peers, count);
    if (status != XCCL_OK)
        return status;
    for (size_t i = 0; status == XCCL_OK && i < count; i++)
        if (!xccl_comm_shares_host(comm, peers[i]) && !pipes->crossings[peers[i]].pinned)
            status = post(pipes, peers[i]);
    for (size_t i = 0; status == XCCL_OK && i < count; i++)
        if (!xccl_comm_shares_host(comm, peers[i]) && !pipes->crossings[peers[i]].port)
            status = complete(pipes, peers[i]);
    return status == XCCL_OK ? XCCL_OK : xccl_comm_fail(comm, status);
}
