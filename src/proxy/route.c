#include "proxy/route.h"

#include "transport/copier_stall.h"
#include "transport/ipc.h"

#include <inttypes.h>

/* Later, a kernel may be waiting for the proxy while the application holds up CUDA. */
static xccl_status prepare_copies(const xccl_connection *connection, const void *pointer)
{
    xccl_comm *comm = connection->object.comm;
    xccl_copier_guard(comm->config.device, pointer, comm->health);
    return connection->transport == XCCL_TRANSPORT_IPC
               ? xccl_ipc_prepare_copies(connection->endpoint)
               : XCCL_OK;
}

static xccl_status prepare_local(const xccl_connection *connection, const xccl_memory *local)
{
    xccl_status status = xccl_memory_check_local(local, connection->object.comm);
    /* A network card may read GPU memory by itself. */
    if (status != XCCL_OK || !local->description.on_gpu ||
        connection->transport == XCCL_TRANSPORT_IB)
        return status;
    return prepare_copies(connection, local->pointer);
}

static xccl_status prepare_remote(xccl_connection *connection, xccl_memory *remote)
{
    void *target = NULL;
    xccl_status status = xccl_connection_check_remote(connection, remote, 0, 0);
    if (status == XCCL_OK && remote->description.bytes)
        status = xccl_memory_attach(remote, connection->transport, &target);
    void *mapped = NULL;
    if (status == XCCL_OK && remote->description.on_gpu &&
        connection->transport == XCCL_TRANSPORT_IPC && xccl_memory_map(remote, &mapped) == XCCL_OK)
        status = prepare_copies(connection, mapped);
    return status;
}

xccl_status xccl_route_open(xccl_semaphore *semaphore, xccl_memory *local, xccl_route *route)
{
    xccl_comm *comm = semaphore->object.comm;
    route->semaphore = xccl_object_retain(semaphore);
    route->local = local ? xccl_object_retain(local) : NULL;
    route->wanted_number = comm->first_count;

    xccl_status status = local ? prepare_local(semaphore->connection, local) : XCCL_OK;
    if (status == XCCL_OK)
        status = xccl_piece_take(comm->slabs, XCCL_SLAB_PINNED, sizeof(uint64_t), &route->flushed);
    return status;
}

xccl_status xccl_route_reach(xccl_route *route, xccl_memory *remote)
{
    xccl_semaphore *semaphore = route->semaphore;
    route->remote = remote ? xccl_object_retain(remote) : NULL;
    xccl_status status = remote ? prepare_remote(semaphore->connection, remote) : XCCL_OK;
    return status == XCCL_OK ? prepare_remote(semaphore->connection, semaphore->their_slab)
                             : status;
}

void xccl_route_close(xccl_route *route)
{
    if (route->flushed) {
        const xccl_comm *comm = route->semaphore->object.comm;
        *route->flushed->words = comm->first_count; /* or the piece would never seem at rest */
        xccl_piece_give_back(comm->slabs, route->flushed);
    }
    xccl_object_release(route->local);
    xccl_object_release(route->remote);
    xccl_object_release(route->semaphore);
}

bool xccl_route_inlines(const xccl_route *route)
{
    const xccl_connection *connection = route->semaphore->connection;
    return connection->transport == XCCL_TRANSPORT_IPC && route->local && route->remote &&
           route->remote->description.phase == 0 &&
           xccl_pointer_locate(connection->object.comm->config.device, route->local->pointer) ==
               XCCL_POINTER_DEVICE;
}

/* Kernels write the FIFO, so a request is checked like any other input. */
static xccl_status check_request(const xccl_route *route, const xccl_request *request)
{
    const uint32_t combined = XCCL_REQUEST_PUT | XCCL_REQUEST_PACKETS | XCCL_REQUEST_INLINE |
                              XCCL_REQUEST_SIGNAL | XCCL_REQUEST_FLUSH;
    bool adds = request->kind == XCCL_REQUEST_ADD;
    bool puts = request->kind & XCCL_REQUEST_PUT && request->bytes;
    if (!adds && (!request->kind || request->kind & ~combined))
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "a kernel posted a request of the unknown kind %" PRIu32
                         "; a user's own kinds start at XCCL_REQUEST_USER",
                         request->kind);
    if (((adds || puts) && !route->remote) || (puts && !route->local))
        return xccl_fail(XCCL_OUT_OF_RANGE,
                         "a kernel posted a transfer on a port channel that has no %s memory",
                         route->remote ? "local" : "remote");
    return XCCL_OK;
}

static xccl_status start_put(const xccl_route *route, const xccl_request *request)
{
    xccl_connection *connection = route->semaphore->connection;
    if (request->kind & XCCL_REQUEST_INLINE)
        return xccl_connection_start_inline(connection, route->remote, request->remote_offset,
                                            request->local_offset, request->bytes);
    if (request->kind & XCCL_REQUEST_PACKETS)
        return xccl_connection_start_packets(connection, route->remote, request->remote_offset,
                                             route->local, request->local_offset, request->bytes);
    return xccl_connection_start_write(connection, route->remote, request->remote_offset,
                                       route->local, request->local_offset, request->bytes);
}

static xccl_status start_signal(xccl_semaphore *semaphore, uint64_t count)
{
    xccl_status status = xccl_connection_start_add(semaphore->connection, semaphore->their_slab,
                                                   semaphore->their_offset, count);
    /* Relaxed: it is read once the semaphore's last holder has let go. */
    if (status == XCCL_OK)
        __atomic_fetch_add(&semaphore->sent, count, __ATOMIC_RELAXED);
    return status;
}

static xccl_status start_wanted_flush(xccl_route *route)
{
    if (!route->wants_flush || route->ticket)
        return XCCL_OK;
    route->wants_flush = false;
    route->is_dirty = false;
    route->running_number = route->wanted_number;
    return xccl_connection_start_flush(route->semaphore->connection, &route->ticket);
}

xccl_status xccl_route_start(xccl_route *route, const xccl_request *request, uint64_t number)
{
    xccl_status status = check_request(route, request);
    route->is_dirty |= request->kind != XCCL_REQUEST_FLUSH;
    if (status == XCCL_OK && request->kind == XCCL_REQUEST_ADD)
        status = xccl_connection_start_add(route->semaphore->connection, route->remote,
                                           request->remote_offset, request->value);
    if (status == XCCL_OK && request->kind & XCCL_REQUEST_PUT && request->bytes)
        status = start_put(route, request);
    if (status == XCCL_OK && request->kind & XCCL_REQUEST_SIGNAL && request->value)
        status = start_signal(route->semaphore, request->value);
    if (status != XCCL_OK || !(request->kind & XCCL_REQUEST_FLUSH))
        return status;
    route->wants_flush = true;
    route->wanted_number = number;
    return start_wanted_flush(route);
}

void xccl_route_want_flush(xccl_route *route)
{
    route->wants_flush |= route->is_dirty;
}

xccl_status xccl_route_poll(xccl_route *route, bool *needs_more)
{
    xccl_progress progress = {0};
    xccl_status status = start_wanted_flush(route);
    if (status == XCCL_OK)
        status = xccl_connection_poll(route->semaphore->connection, &progress);
    if (status == XCCL_OK && route->ticket && progress.flushed >= route->ticket) {
        route->ticket = 0;
        /* Pairs with the kernel's acquire: the sources were read before it writes them again. */
        __atomic_store_n(route->flushed->words, route->running_number, __ATOMIC_RELEASE);
    }
    *needs_more = progress.queued || progress.may_fail || route->ticket || route->wants_flush;
    return status;
}
