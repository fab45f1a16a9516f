#include "../collective.h"
#include "network.h"

#include <xccl/xccl.h>

#include <string.h>

enum {
    ONE_SHOT_BYTES = 32 << 10, /* the most that a rank sends to spare a hop */
    LEAST_SPAN = 64 << 10,     /* a block is worth the messages that it costs */
    GPU_THREADS = 512
};

xccl_builtin xccl_network_builtin_for(const xccl_topology *topology, const xccl_call *call,
                                      int32_t forced)
{
    const xccl_collective_row *row = xccl_collective_row_of(call->collective);
    if (forced == XCCL_PIPELINE || row->sinks != XCCL_EVERY_RANK || row->sources == XCCL_OWNER)
        return XCCL_PIPELINE;
    uint64_t bytes = call->count * xccl_dtype_size(call->dtype);
    /* Between two ranks, one hop sends no more than two would. */
    bool pays = topology->size == 2 || bytes <= ONE_SHOT_BYTES / (uint64_t)(topology->hosts - 1);
    return pays || forced == XCCL_ONE_SHOT ? XCCL_ONE_SHOT : XCCL_PIPELINE;
}

/* In one hop every rank owns the whole message, so nothing has to come back. */
static void own_whole_message(xccl_flow *flow, int ranks)
{
    xccl_flow_pass_whole(flow, (uint32_t)ranks);
    flow->sinks = XCCL_OWNER;
}

static void describe(xccl_relay_arguments *arguments, const xccl_topology *topology,
                     xccl_builtin builtin, const xccl_call *call)
{
    const xccl_collective_row *row = xccl_collective_row_of(call->collective);
    arguments->flow = xccl_flow_of(call, topology->size);
    if (builtin == XCCL_ONE_SHOT)
        own_whole_message(&arguments->flow, topology->size);
    else if (!xccl_collective_counts_shards(row))
        xccl_flow_spare_root(&arguments->flow, (uint32_t)topology->size);
    arguments->arithmetic = xccl_arithmetic_of(call, (uint32_t)topology->size);
    arguments->reduces = xccl_collective_reduces(row);
    arguments->root_host = topology->host_of[call->root];
    arguments->root_local_rank = topology->local_rank_of[call->root];

    const xccl_relay_layout *layout = &arguments->relay.layout;
    uint64_t parts = row->apart ? layout->widest : 1; /* that share a slot */
    uint64_t share = (arguments->flow.shard + layout->blocks - 1) / layout->blocks;
    share = share > LEAST_SPAN / parts ? share : LEAST_SPAN / parts;
    arguments->span = (share + 511) / 512 * 512;
    arguments->step = layout->slot / parts / 16 * 16;
}

xccl_status xccl_network_connect(xccl_network *network)
{
    if (network->links.proxy)
        return XCCL_OK;
    return xccl_links_connect(network->builtins->comm, &network->routes, &network->links,
                              &network->arguments.relay);
}

/* Of the flow that the arguments hold. */
static xccl_status launch(xccl_network *network, const xccl_call *call,
                          const xccl_signed_call *compared, uint64_t number)
{
    const xccl_builtins *builtins = network->builtins;
    xccl_relay_arguments *arguments = &network->arguments;
    xccl_status status = xccl_network_connect(network);
    if (status != XCCL_OK)
        return status;
    xccl_proxy_wake(network->links.proxy);

    arguments->compared = *compared;
    arguments->call = number;
    strncpy(arguments->label, xccl_collective_name(call->collective), sizeof arguments->label - 1);
    uint64_t shard = arguments->flow.shard;
    uint32_t blocks = shard ? (uint32_t)((shard + arguments->span - 1) / arguments->span) : 1;
    bool early = blocks <= builtins->capacity.early_blocks;
    xccl_launch_config config = {
        .struct_size = sizeof config,
        .blocks = blocks,
        .threads = builtins->machine.gpu ? GPU_THREADS : builtins->machine.host_threads,
        .stream = call->stream,
        .shared_bytes = XCCL_RELAY_SHARED_BYTES,
        .flags = early ? XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY : 0,
        .order = xccl_comm_order(builtins->comm),
    };
    return xccl_launch(network->kernel, &config, arguments);
}

xccl_status xccl_network_launch(xccl_network *network, xccl_builtin builtin, const xccl_call *call,
                                const xccl_signed_call *compared, uint64_t number)
{
    describe(&network->arguments, xccl_comm_topology(network->builtins->comm), builtin, call);
    return launch(network, call, compared, number);
}

xccl_status xccl_network_compare(xccl_network *network, const xccl_call *call,
                                 const xccl_signed_call *compared, uint64_t number)
{
    xccl_relay_arguments *arguments = &network->arguments;
    arguments->flow = (xccl_flow){.sources = XCCL_OWNER, .sinks = XCCL_OWNER};
    arguments->span = arguments->step = 16;
    return launch(network, call, compared, number);
}
