/* Switch channels for a plan's switch operations.
 *
 * A switch channel reaches all ranks of a host. Smaller groups, packets, and GPUs without multicast
 * go through the members' mappings instead, as any other transfer does. */
#include "binding.h"

static bool spans_host(const xccl_plan_binding *binding, int32_t rank,
                       const xccl_plan_operation *operation, uint32_t members)
{
    const xccl_topology *topology = xccl_comm_topology(binding->comm);
    const int *start = &topology->host_start[topology->host_of[rank]];
    return operation->medium == XCCL_PLAN_SWITCH && !operation->operands->chunks.packets &&
           members > 1 && members == (uint32_t)(start[1] - start[0]);
}

const xccl_switch_channel_handle *xccl_binding_switch(const xccl_plan_binding *binding,
                                                      const xccl_plan_operation *operation,
                                                      uint32_t first, uint32_t members)
{
    if (!binding->switch_handles || !spans_host(binding, binding->rank, operation, members))
        return NULL;
    return &binding->switch_handles[operation->operands[first].chunks.buffer];
}

static bool find_buffers(const xccl_plan_binding *binding, bool *wanted)
{
    for (xccl_plan_cursor at = {0}; xccl_plan_next(binding->plan, &at);) {
        const xccl_plan_operation *operation = at.operation;
        if (spans_host(binding, at.rank, operation, operation->sources))
            wanted[operation->operands[0].chunks.buffer] = true;
        if (spans_host(binding, at.rank, operation, operation->sinks))
            wanted[operation->operands[operation->sources].chunks.buffer] = true;
    }
    return wanted[XCCL_PLAN_INPUT] || wanted[XCCL_PLAN_OUTPUT] || wanted[XCCL_PLAN_SCRATCH];
}

bool xccl_binding_may_switch(const xccl_plan_binding *binding)
{
    const xccl_device_info *info = xccl_device_get_info(xccl_comm_device(binding->comm));
    bool wanted[XCCL_PLAN_BUFFERS] = {0};
    return (info->multicast || info->backend == XCCL_BACKEND_HOST) && find_buffers(binding, wanted);
}

xccl_status xccl_binding_open_switches(xccl_plan_binding *binding)
{
    xccl_comm *comm = binding->comm;
    bool wanted[XCCL_PLAN_BUFFERS] = {0};
    if (!find_buffers(binding, wanted))
        return XCCL_OK;
    uint8_t able = xccl_binding_may_switch(binding);
    uint8_t all[XCCL_MAX_RANKS];
    xccl_status status = xccl_bootstrap_allgather(xccl_comm_bootstrap(comm), &able, all, 1);
    for (int rank = 0; status == XCCL_OK && rank < xccl_comm_size(comm); rank++)
        if (!all[rank])
            return XCCL_OK;

    xccl_switch_channel_handle handles[XCCL_PLAN_BUFFERS] = {0};
    for (int buffer = 0; buffer < XCCL_PLAN_BUFFERS && status == XCCL_OK; buffer++) {
        if (!wanted[buffer])
            continue;
        status = xccl_window_register(comm, binding->buffers[buffer], binding->buffer_bytes[buffer],
                                      &binding->windows[buffer]);
        if (status == XCCL_OK)
            status =
                xccl_switch_channel_create(binding->windows[buffer], &binding->switches[buffer]);
        if (status == XCCL_OK)
            status = xccl_switch_channel_get_handle(binding->switches[buffer], &handles[buffer]);
    }
    if (status != XCCL_OK)
        return status;
    return xccl_bootstrap_agree(xccl_comm_bootstrap(comm),
                                xccl_binding_copy_to_device(binding, handles, sizeof handles,
                                                            (void **)&binding->switch_handles));
}

void xccl_binding_close_switches(xccl_plan_binding *binding)
{
    for (int buffer = 0; buffer < XCCL_PLAN_BUFFERS; buffer++) {
        xccl_switch_channel_destroy(binding->switches[buffer]);
        xccl_window_deregister(binding->windows[buffer]);
    }
    xccl_free(binding->switch_handles);
}
