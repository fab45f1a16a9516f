/* Pipes between hosts: a port channel between two pinned buffers of the same layout.
 *
 * All that needs CUDA is done when a rank posts its end, and kernels may run from then on. A sender
 * has no credit until both ends are bound, so neither end's kernel posts a request before that. */
#include "channels/pipe.h"

#include "bootstrap/bootstrap.h"
#include "channels/port_channel.h"
#include "platform/thread.h"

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
    size_t words = counter_bytes / sizeof *reports;
    for (size_t i = 0; i < words; i++)
        reports[i] = comm->first_count - (i < words / 2 ? pipes->config.network.slots : 0);
    status = xccl_piece_take(comm->slabs, XCCL_SLAB_DEVICE,
                             counter_bytes + sizeof(xccl_port_channel_handle), &crossing->counts);
    if (status == XCCL_OK)
        status = xccl_memory_open(comm, reports, bytes, XCCL_REACH_ALL_HOSTS, &crossing->memory);
    return status;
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

static xccl_status post(xccl_pipes *pipes, int peer)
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
    if (status == XCCL_OK)
        status = xccl_port_channel_reserve(crossing->semaphore, crossing->memory, &crossing->port);
    if (status == XCCL_OK)
        status = publish_ends(pipes, peer);
    crossing->stage = XCCL_AWAITS_MEMORY;
    return status == XCCL_OK ? xccl_memory_send(crossing->memory, peer, pipes->tag) : status;
}

static xccl_status bind_port(xccl_comm *comm, xccl_crossing *crossing, const void *encoded,
                             size_t length)
{
    xccl_memory *remote = NULL;
    xccl_status status = xccl_memory_open_remote(comm, encoded, length, &remote);
    if (status == XCCL_OK)
        status = xccl_port_channel_bind(crossing->port, remote);
    xccl_object_release(remote);
    return status;
}

/* The peer adds to these words only after a slot has reached it, so never at the same time. The
 * release pairs with xccl_lane_reported. */
static void grant_credit(const xccl_pipes *pipes, const xccl_crossing *crossing)
{
    uint64_t *reports = crossing->pinned;
    for (size_t lane = 0; lane < pipes->config.network.lanes; lane++)
        __atomic_store_n(&reports[lane * XCCL_PIPE_LANE_WORDS], pipes->object.comm->first_count,
                         __ATOMIC_RELEASE);
}

/* Takes the peer's next message, if it has come. Its memory is the last thing that it posts. */
static xccl_status advance(xccl_pipes *pipes, int peer, bool *has_advanced)
{
    xccl_comm *comm = pipes->object.comm;
    xccl_crossing *crossing = &pipes->crossings[peer];
    uint64_t tag = xccl_message_tag(XCCL_MESSAGE_MEMORY, pipes->tag);
    uint8_t encoded[XCCL_MEMORY_SERIALIZED_MAX];
    size_t length = 0;
    bool arrived = false;
    xccl_status status = xccl_bootstrap_try_recv_wide(comm->bootstrap, peer, tag, encoded,
                                                      sizeof encoded, &length, &arrived);
    if (status != XCCL_OK || !arrived)
        return status;
    *has_advanced = true;
    if (crossing->stage == XCCL_AWAITS_READINESS) {
        grant_credit(pipes, crossing);
        crossing->stage = XCCL_AWAITS_NOTHING;
        return XCCL_OK;
    }
    crossing->stage = XCCL_AWAITS_READINESS;
    status = bind_port(comm, crossing, encoded, length);
    return status == XCCL_OK ? xccl_comm_send(comm, peer, tag, NULL, 0) : status;
}

/* Serves the peers in the order in which they come. */
static xccl_status await_peers(xccl_pipes *pipes)
{
    xccl_comm *comm = pipes->object.comm;
    double seconds = comm->health->timeout_seconds;
    xccl_deadline deadline = xccl_deadline_after(seconds);
    xccl_status status = XCCL_OK;
    for (uint32_t turns = 0; status == XCCL_OK && !pipes->is_closing; turns++) {
        int late = -1;
        bool has_advanced = false;
        status = xccl_health_check(comm->health);
        for (int peer = comm->topology.size - 1; status == XCCL_OK && peer >= 0; peer--) {
            if (pipes->crossings[peer].stage != XCCL_AWAITS_NOTHING)
                status = advance(pipes, peer, &has_advanced);
            late = pipes->crossings[peer].stage != XCCL_AWAITS_NOTHING ? peer : late;
        }
        if (status != XCCL_OK || late < 0)
            break;
        if (has_advanced)
            turns = 0;
        else if (xccl_deadline_passed(deadline))
            status = xccl_fail(XCCL_TIMED_OUT, "rank %d waited %g s for rank %d to connect",
                               comm->topology.rank, seconds, late);
        xccl_host_pause(turns);
    }
    return status == XCCL_OK ? XCCL_OK : xccl_comm_fail(comm, status);
}

static void *run_connector(void *pipes)
{
    (void)await_peers(pipes); /* the communicator keeps a failure */
    return NULL;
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

static xccl_status post_all(const char *function, xccl_pipes *pipes, const int *peers, size_t count)
{
    if (!pipes || (count && !peers))
        return xccl_fail_null(function, pipes ? "peers" : "pipes");
    if (pipes->has_connector)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "%s: the pipes are connecting; call xccl_pipes_connect_finish first",
                         function);
    xccl_comm *comm = pipes->object.comm;
    xccl_status status = check_peers(pipes, peers, count);
    if (status != XCCL_OK)
        return status;
    for (size_t i = 0; status == XCCL_OK && i < count; i++)
        if (!xccl_comm_shares_host(comm, peers[i]) && !pipes->crossings[peers[i]].pinned)
            status = post(pipes, peers[i]);
    return status == XCCL_OK ? XCCL_OK : xccl_comm_fail(comm, status);
}

xccl_status xccl_pipes_connect(xccl_pipes *pipes, const int *peers, size_t count)
{
    xccl_status status = post_all(__func__, pipes, peers, count);
    return status == XCCL_OK ? await_peers(pipes) : status;
}

xccl_status xccl_pipes_connect_start(xccl_pipes *pipes, const int *peers, size_t count)
{
    xccl_status status = post_all(__func__, pipes, peers, count);
    if (status != XCCL_OK)
        return status;
    status = xccl_thread_start("xccl-connect", run_connector, pipes, &pipes->connector);
    pipes->has_connector = status == XCCL_OK;
    return status == XCCL_OK ? XCCL_OK : xccl_comm_fail(pipes->object.comm, status);
}

xccl_status xccl_pipes_connect_finish(xccl_pipes *pipes)
{
    if (!pipes)
        return xccl_fail_null(__func__, "pipes");
    if (!pipes->has_connector)
        return XCCL_OK;
    pthread_join(pipes->connector, NULL);
    pipes->has_connector = false;
    return xccl_health_check(pipes->object.comm->health);
}
