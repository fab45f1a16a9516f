/* The kernels of the tests of switch channels and bulk copies. */
#include "switch_kernels.h"

XCCL_INLINE void use_vector(const switch_arguments *call, xccl_reduction reduction, uint64_t at)
{
    const xccl_switch_channel_handle *channel = &call->channel;
    uint8_t *own = call->own + at;
    if (call->verb == SWITCH_LOAD_REDUCE)
        xccl_store_vector(own, xccl_switch_load_reduce(channel, reduction, call->offset + at));
    else if (call->verb == SWITCH_STORE)
        xccl_switch_store(channel, call->offset + at, xccl_load_vector(own));
    else
        xccl_switch_reduce_into(channel, reduction, call->offset + at, xccl_load_vector(own));
}

XCCL_INLINE void use_switch(const switch_arguments *call, xccl_team team)
{
    const xccl_switch_channel_handle *channel = &call->channel;
    xccl_reduction reduction = xccl_reduction_any(call->dtype, call->op, 1);
    if (!xccl_switch_barrier(channel, team))
        return;
    if (call->verb == SWITCH_REDUCE)
        xccl_switch_reduce(channel, reduction, call->own, call->offset, call->bytes, team);
    else if (call->verb == SWITCH_BROADCAST)
        xccl_switch_broadcast(channel, call->offset, call->own, call->bytes, team);
    else
        for (uint64_t at = xccl_team_index(team) * 16; at < call->bytes;
             at += xccl_team_size(team) * 16)
            use_vector(call, reduction, at);
    xccl_switch_barrier(channel, team);
}
XCCL_KERNEL(switch_kernel, switch_arguments, use_switch);

XCCL_INLINE void invert_in_steps(const bulk_arguments *call, xccl_bulk *bulk, xccl_team team)
{
    uint32_t stage = 0;
    for (uint64_t at = (uint64_t)team.block * call->stage_bytes; at < call->bytes;
         at += (uint64_t)team.blocks * call->stage_bytes) {
        uint32_t bytes = (uint32_t)xccl_min(call->bytes - at, call->stage_bytes);
        if (bulk->drives &&
            xccl_bulk_load(bulk, stage, call->channel->local + call->from + at, bytes))
            xccl_bulk_await(bulk, stage);
        xccl_block_sync(team);
        for (uint32_t i = team.thread; i < bytes; i += team.threads)
            xccl_bulk_stage(bulk, stage)[i] ^= 0xff;
        xccl_async_fence();
        xccl_block_sync(team);
        if (bulk->drives)
            xccl_bulk_store(bulk, call->channel->remote + call->to + at, stage, bytes);
        stage = (stage + 1) % call->stages;
    }
    if (bulk->drives)
        xccl_bulk_flush();
}

XCCL_INLINE void use_bulk(const bulk_arguments *call, xccl_team team)
{
    xccl_bulk bulk = xccl_bulk_open(call->mesh.context, xccl_shared_memory(team), call->stage_bytes,
                                    call->stages, team);
    if (!xccl_mesh_barrier(&call->mesh, team))
        return;
    if (call->verb == BULK_STEPS)
        invert_in_steps(call, &bulk, team);
    else if (call->verb == BULK_AWAIT_NOTHING)
        xccl_bulk_await(&bulk, 0);
    else if (call->verb == BULK_GET)
        xccl_bulk_get(&bulk, call->channel, call->to, call->from, call->bytes, team);
    else /* twice, so that the second starts on flags that have been used */
        for (uint64_t half = 0, cut = call->bytes / 32 * 16; half < 2; half++)
            xccl_bulk_put(&bulk, call->channel, call->to + half * cut, call->from + half * cut,
                          half ? call->bytes - cut : cut, team);
    xccl_bulk_close(&bulk);
    xccl_mesh_barrier(&call->mesh, team);
}
XCCL_KERNEL(bulk_kernel, bulk_arguments, use_bulk);

XCCL_INLINE void broadcast_alone(const switch_arguments *call, xccl_team team)
{
    xccl_switch_broadcast(&call->channel, call->offset, call->own, call->bytes, team);
}

XCCL_KERNEL(switch_lone_kernel, switch_arguments, broadcast_alone);
