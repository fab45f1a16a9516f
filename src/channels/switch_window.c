#include "channels/switch_window.h"

#include "channels/switch_trial.h"

#include <stdio.h>
#include <string.h>

typedef struct device_copy {
    xccl_switch_channel_handle handle;
    uint8_t *buffers[XCCL_MAX_LOCAL_RANKS];
} device_copy;

static void keep_reason(const xccl_comm *comm, char reason[XCCL_SWITCH_REASON_CAPACITY])
{
    snprintf(reason, XCCL_SWITCH_REASON_CAPACITY, "%.199s", xccl_last_error());
    xccl_log(XCCL_LOG_INFO, "rank %d uses no multicast: %s", comm->topology.rank, reason);
}

/* A switch without a free slot may have one for the next window. */
static void run_trial(xccl_comm *comm, xccl_multicast_state *state)
{
    xccl_status status = xccl_multicast_try(&state->pool, &state->keeps_order);
    state->works = state->is_settled = status == XCCL_OK;
    if (state->works)
        return;
    keep_reason(comm, state->reason);
    state->is_settled =
        xccl_comm_agree(comm, status == XCCL_NO_MEMORY ? XCCL_OK : status) != XCCL_OK;
}

/* Every rank comes to the same end. A failure of the communicator shows in the next agreement. */
static void bind_if_possible(xccl_comm *comm, xccl_multicast_state *state, uint8_t *buffer,
                             size_t bytes, xccl_switch_window *window)
{
    if (!state->is_settled)
        run_trial(comm, state);
    if (!state->works)
        memcpy(window->reason, state->reason, sizeof window->reason);
    else if (xccl_binding_open(&state->pool, buffer, bytes, &window->binding) == XCCL_OK)
        state->is_used = true;
    else
        keep_reason(comm, window->reason);
}

xccl_status xccl_switch_window_open(xccl_comm *comm, xccl_multicast_state *state,
                                    const xccl_views *views, xccl_switch_window *window)
{
    const xccl_topology *topology = &comm->topology;
    device_copy copy = {.handle = {.mesh = {.context = comm->context,
                                            .rank = topology->local_rank,
                                            .size = topology->local_size},
                                   .bytes = UINT64_MAX,
                                   .phase = (uint32_t)((uintptr_t)views->of[0].address % 16)}};
    xccl_switch_channel_handle *handle = &copy.handle;
    for (int local = 0; local < topology->local_size; local++) {
        const xccl_view *view = &views->of[local];
        copy.buffers[local] = view->address;
        handle->bytes = view->bytes < handle->bytes ? view->bytes : handle->bytes;
        handle->phase = (uintptr_t)view->address % 16 == handle->phase ? handle->phase : 16;
    }
    bind_if_possible(comm, state, copy.buffers[topology->local_rank], handle->bytes, window);
    handle->multicast = window->binding.address;
    handle->keeps_order = state->keeps_order;

    xccl_status status =
        xccl_piece_take(comm->slabs, XCCL_SLAB_DEVICE, sizeof copy, &window->on_device);
    if (status == XCCL_OK) {
        device_copy *on_device = (device_copy *)window->on_device->words;
        handle->buffers = on_device->buffers;
        status = xccl_memcpy(comm->config.device, on_device, &copy, sizeof copy);
    }
    window->handle = *handle;
    return xccl_comm_agree(comm, status);
}

void xccl_switch_window_close(xccl_comm *comm, xccl_switch_window *window)
{
    /* A collective ends only after the peers' last access. A kernel on a channel need not. */
    xccl_binding_close(&window->binding, window->has_had_channel);
    xccl_piece_give_back(comm->slabs, window->on_device);
}
