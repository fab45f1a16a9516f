#include "channels/port_channel.h"

#include "proxy/proxy.h"

struct xccl_port_channel {
    xccl_object object;
    xccl_route route;
    xccl_proxy *proxy; /* NULL until the route is in its table */
    xccl_port_channel_handle handle;
};

static void destroy_channel(xccl_object *object)
{
    xccl_port_channel *channel = (xccl_port_channel *)object;
    if (channel->proxy)
        xccl_dispatcher_remove(&channel->proxy->dispatcher, &channel->route);
    xccl_route_close(&channel->route);
    xccl_object_release(channel->proxy);
}

static uint8_t *address_for_kernels(const xccl_memory *local)
{
    bool is_reached = local && xccl_pointer_locate(local->object.comm->config.device,
                                                   local->pointer) != XCCL_POINTER_HOST;
    return is_reached ? local->pointer : NULL;
}

static xccl_status join(xccl_port_channel *channel, xccl_proxy *proxy)
{
    xccl_route *route = &channel->route;
    xccl_status status = proxy ? XCCL_OK : xccl_comm_proxy(channel->object.comm, &proxy);
    if (status == XCCL_OK)
        status = xccl_dispatcher_add(&proxy->dispatcher, route);
    if (status != XCCL_OK)
        return status;
    channel->proxy = xccl_object_retain(proxy);
    xccl_port_channel_handle *handle = &channel->handle;
    handle->fifo = proxy->dispatcher.fifo.handle;
    handle->flushed = route->flushed->words;
    handle->local = address_for_kernels(route->local);
    handle->local_bytes = xccl_memory_bytes(route->local);
    handle->remote_bytes = xccl_memory_bytes(route->remote);
    handle->inlines = xccl_route_inlines(route);
    handle->number = route->number;
    return XCCL_OK;
}

xccl_status xccl_port_channel_create(xccl_semaphore *semaphore, xccl_memory *remote,
                                     xccl_memory *local, xccl_proxy *proxy, xccl_port_channel **out)
{
    if (!semaphore || !out)
        return xccl_fail_null(__func__, semaphore ? "out" : "semaphore");
    xccl_comm *comm = semaphore->object.comm;
    if (semaphore->signaller != XCCL_SIGNAL_FROM_HOST)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "a port channel needs a semaphore made with XCCL_SIGNAL_FROM_HOST");
    if (proxy && proxy->object.comm != comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the proxy is of another communicator");
    xccl_port_channel *channel = xccl_object_create(comm, sizeof *channel, destroy_channel);
    if (!channel)
        return XCCL_NO_MEMORY;
    xccl_status status = xccl_semaphore_get_handle(semaphore, &channel->handle.semaphore);
    if (status == XCCL_OK)
        status = xccl_route_open(semaphore, local, &channel->route);
    if (status == XCCL_OK)
        status = xccl_route_reach(&channel->route, remote);
    if (status == XCCL_OK)
        status = join(channel, proxy);
    if (xccl_object_publish(channel, status))
        *out = channel;
    return status;
}

xccl_status xccl_port_channel_reserve(xccl_semaphore *semaphore, xccl_memory *local,
                                      xccl_port_channel **out)
{
    xccl_comm *comm = semaphore->object.comm;
    xccl_port_channel *channel = xccl_object_create(comm, sizeof *channel, destroy_channel);
    if (!channel)
        return XCCL_NO_MEMORY;
    *out = channel;
    xccl_status status = xccl_route_open(semaphore, local, &channel->route);
    if (status == XCCL_OK)
        status = join(channel, NULL);
    channel->handle.semaphore.context = comm->context;
    channel->handle.semaphore.peer = semaphore->connection->peer;
    channel->handle.remote_bytes = channel->handle.local_bytes;
    return status;
}

xccl_status xccl_port_channel_bind(xccl_port_channel *channel, xccl_memory *remote)
{
    xccl_status status = xccl_semaphore_complete(channel->route.semaphore);
    if (status == XCCL_OK)
        status = xccl_route_reach(&channel->route, remote);
    xccl_dispatcher_notice_changes(&channel->proxy->dispatcher);
    return status;
}

xccl_status xccl_port_channel_destroy(xccl_port_channel *channel)
{
    xccl_object_withdraw(channel);
    return XCCL_OK;
}

xccl_status xccl_port_channel_get_handle(const xccl_port_channel *channel,
                                         xccl_port_channel_handle *out)
{
    if (!channel || !out)
        return xccl_fail_null(__func__, channel ? "out" : "channel");
    *out = channel->handle;
    return XCCL_OK;
}
