#include <xccl/switch_channel.h>

#include "channels/switch_window.h"
#include "channels/window.h"

#include <xccl/mesh.h>

struct xccl_switch_channel {
    xccl_object object;
    xccl_window *window;
    const xccl_switch_window *reach;
    xccl_mesh *mesh;
};

static void destroy_channel(xccl_object *object)
{
    xccl_switch_channel *channel = (xccl_switch_channel *)object;
    xccl_object_release(channel->mesh);
    xccl_window_let_go(channel->window);
}

xccl_status xccl_switch_channel_create(xccl_window *window, xccl_switch_channel **out)
{
    if (!window)
        return xccl_fail_null(__func__, "window");
    xccl_comm *comm = xccl_window_comm(window);
    xccl_switch_channel *channel =
        out ? xccl_object_create(comm, sizeof *channel, destroy_channel) : NULL;
    if (!channel)
        return xccl_comm_agree(comm, out ? XCCL_NO_MEMORY : xccl_fail_null(__func__, "out"));
    channel->window = window;
    channel->reach = xccl_window_hold(window);

    void *own = NULL;
    size_t bytes = 0;
    xccl_status status = xccl_window_peer(window, comm->topology.rank, &own, &bytes);
    if (status == XCCL_OK)
        status = xccl_comm_check_quarantine(comm, own, bytes);
    status = xccl_comm_agree(comm, status);
    if (status == XCCL_OK)
        status = xccl_window_check_same(window);
    if (status == XCCL_OK)
        status = xccl_mesh_create(comm, NULL, 0, NULL, 0, &channel->mesh);
    xccl_object_adopt(channel->mesh);
    if (xccl_object_publish(channel, status))
        *out = channel;
    return status;
}

xccl_status xccl_switch_channel_destroy(xccl_switch_channel *channel)
{
    xccl_object_withdraw(channel);
    return XCCL_OK;
}

xccl_status xccl_switch_channel_get_handle(const xccl_switch_channel *channel,
                                           xccl_switch_channel_handle *out)
{
    if (!channel || !out)
        return xccl_fail_null(__func__, channel ? "out" : "channel");
    *out = channel->reach->handle;
    return xccl_mesh_get_handle(channel->mesh, &out->mesh);
}

xccl_status xccl_switch_channel_query(const xccl_switch_channel *channel, xccl_switch_kind *kind,
                                      const char **reason)
{
    if (!channel || !kind)
        return xccl_fail_null(__func__, channel ? "kind" : "channel");
    *kind = channel->reach->handle.multicast ? XCCL_SWITCH_MULTICAST : XCCL_SWITCH_PEERS;
    if (reason)
        *reason = channel->reach->reason;
    return XCCL_OK;
}
