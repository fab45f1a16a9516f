#include "builtin.h"

#include "collective.h"
#include "tuning/rules.h"

#include <xccl/xccl.h>

#include <string.h>

enum { WARP = 32, MOST_THREADS = 1024 };

static xccl_variant variant_of(const xccl_call *call, uint32_t ranks)
{
    if (!xccl_collective_reduces(xccl_collective_row_of(call->collective)))
        return XCCL_VARIANT_COPY;
    if (ranks == 1 && call->op != XCCL_PREMUL_SUM)
        return XCCL_VARIANT_COPY;
    if (call->op != XCCL_SUM)
        return XCCL_VARIANT_ANY;
    switch (call->dtype) {
    case XCCL_FLOAT32:
        return XCCL_VARIANT_SUM_FLOAT32;
    case XCCL_FLOAT16:
        return XCCL_VARIANT_SUM_FLOAT16;
    case XCCL_BFLOAT16:
        return XCCL_VARIANT_SUM_BFLOAT16;
    default:
        return XCCL_VARIANT_ANY;
    }
}

/* Whether the call may take straight code, which is compiled for its number of ranks. Ranks need
 * not agree on it. */
static bool is_regular(xccl_builtin builtin, const xccl_flow *flow, const xccl_geometry *geometry,
                       const xccl_machine *machine)
{
    uint32_t ranks = machine->ranks;
    bool even = flow->bytes == flow->shard * ranks && flow->sources < 0 && flow->sinks < 0;
    if (!even || (ranks != 2 && ranks != 4 && ranks != 8) || geometry->span > 1u << 30)
        return false;
    uintptr_t addresses = (uintptr_t)flow->send | (uintptr_t)flow->recv | flow->shard;
    if (builtin == XCCL_PIPELINE && machine->pcie && flow->sinks == XCCL_EVERY_RANK)
        return false;             /* its sinks pull */
    if (builtin == XCCL_PIPELINE) /* a group for each peer, which holds a piece in registers */
        return addresses % 16 == 0 && geometry->threads >> geometry->group_shift >= ranks &&
               geometry->step <= (uint64_t)64 << geometry->group_shift;
    if (builtin == XCCL_WINDOW) /* a lone CPU thread does better with SIMD code */
        return addresses % 16 == 0 && flow->sources == XCCL_EVERY_RANK &&
               flow->sinks == XCCL_EVERY_RANK && geometry->threads > 1;
    /* Both words of the signature must leave before either is awaited, which takes two threads. */
    if (geometry->threads == 1)
        return false;
    uint32_t rounds = builtin == XCCL_TWO_SHOT && ranks == 4 ? 2 : 1;
    return addresses % 8 == 0 && geometry->step == 8 * (uint64_t)geometry->threads &&
           geometry->span <= rounds * geometry->step;
}

static xccl_kernel *kernel_for(const xccl_builtins *builtins, xccl_builtin builtin,
                               const xccl_call *call, bool is_full)
{
    xccl_variant variant = variant_of(call, builtins->machine.ranks);
    xccl_kernel *regular = (is_full ? builtins->full : builtins->regular)[builtin][variant];
    return regular && builtins->arguments.regular ? regular : builtins->kernels[builtin][variant];
}

/* A buffer that no peer touches need not lie in a window: the other one stands in for it. */
static void locate_buffers(const xccl_builtins *builtins, xccl_arguments *arguments)
{
    const xccl_flow *flow = &arguments->flow;
    int32_t rank = arguments->mailbox.rank;
    bool shares_send = !flow->apart && (flow->sources == XCCL_EVERY_RANK || flow->sources == rank);
    bool shares_recv = flow->apart || flow->sinks == XCCL_EVERY_RANK || flow->sinks == rank;
    bool has_send = flow->sources < 0 || flow->sources == rank;
    const void *own = has_send ? flow->send : flow->recv;
    const void *send = shares_send ? flow->send : flow->recv;
    const void *recv = shares_recv ? flow->recv : flow->send;
    bool shares = shares_send || shares_recv;
    size_t bytes = shares ? flow->bytes : flow->shard;
    arguments->windows = xccl_comm_windows(builtins->comm);
    arguments->places[0] = xccl_window_find(builtins->comm, shares ? send : own, bytes);
    arguments->places[1] = xccl_window_find(builtins->comm, shares ? recv : own, bytes);
    if (flow->apart && flow->send == flow->recv) /* a part would be overwritten before it is sent */
        arguments->places[0].serial = 0;
    arguments->shape = (flow->bytes * 131 + (uint64_t)flow->sources) * 131 + (uint64_t)flow->sinks;
    arguments->shape = arguments->shape * 2 + flow->apart;
}

static void name_call(xccl_arguments *arguments, const xccl_call *call,
                      const xccl_signed_call *compared, uint64_t number)
{
    arguments->compared = *compared;
    arguments->call = number;
    strncpy(arguments->label, xccl_collective_name(call->collective), sizeof arguments->label - 1);
}

xccl_status xccl_builtins_compare(xccl_builtins *builtins, const xccl_call *call,
                                  const xccl_signed_call *compared, uint64_t number)
{
    name_call(&builtins->arguments, call, compared, number);
    xccl_launch_config config = {
        .struct_size = sizeof config,
        .blocks = 1,
        .threads = builtins->machine.gpu ? WARP : builtins->machine.host_threads,
        .stream = call->stream,
        .flags = builtins->capacity.early_blocks ? XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY : 0,
        .order = xccl_comm_order(builtins->comm),
    };
    return xccl_launch(builtins->compare, &config, &builtins->arguments);
}

/* Threads without data, which compare the call. */
static uint32_t spare_threads(const xccl_builtins *builtins, uint32_t threads)
{
    if (!builtins->machine.gpu)
        return builtins->arguments.regular ? 2 : 0;
    return threads + WARP < MOST_THREADS ? WARP : MOST_THREADS - threads;
}

/* Launches no more blocks at a time than the communicator may hold. Ranks need not agree on that:
 * a block waits only for those of its own number, and every rank runs the lowest numbers first. */
static xccl_status launch_in_waves(xccl_builtins *builtins, xccl_kernel *kernel,
                                   xccl_launch_config config)
{
    xccl_arguments *arguments = &builtins->arguments;
    uint32_t blocks = config.blocks;
    uint32_t wave = xccl_blocks_at_once(blocks, xccl_comm_block_limit(builtins->comm));
    xccl_status status = XCCL_OK;
    for (uint32_t first = 0; status == XCCL_OK && first < blocks; first += wave) {
        arguments->first_block = first;
        config.blocks = blocks - first < wave ? blocks - first : wave;
        status = xccl_launch(kernel, &config, arguments);
    }
    return status;
}

xccl_status xccl_builtins_launch(xccl_builtins *builtins, xccl_builtin builtin, uint32_t blocks,
                                 const xccl_call *call, const xccl_signed_call *compared,
                                 uint64_t number)
{
    const xccl_collective_row *row = xccl_collective_row_of(call->collective);
    uint32_t ranks = builtins->machine.ranks;
    xccl_arguments *arguments = &builtins->arguments;
    arguments->flow = xccl_flow_of(call, (int)ranks);
    if (builtin == XCCL_ONE_SHOT && !xccl_collective_counts_shards(row))
        xccl_flow_pass_whole(&arguments->flow, ranks);
    /* Ranks that all share one GPU have no link to spare. */
    bool has_links = !builtins->machine.gpu || builtins->machine.pcie ||
                     xccl_comm_topology(builtins->comm)->interconnect != XCCL_INTERCONNECT_SHARED;
    if ((builtin == XCCL_PIPELINE || builtin == XCCL_WINDOW) && has_links &&
        !xccl_collective_counts_shards(row))
        xccl_flow_spare_root(&arguments->flow, ranks);
    if (builtin == XCCL_WINDOW || builtin == XCCL_SWITCH)
        locate_buffers(builtins, arguments);
    arguments->arithmetic = xccl_arithmetic_of(call, ranks);
    name_call(arguments, call, compared, number);

    xccl_capacity capacity = xccl_capacity_within(builtins->capacity, blocks);
    xccl_geometry geometry =
        xccl_geometry_for(&builtins->machine, &capacity, builtin, arguments->flow.shard);
    arguments->span = geometry.span;
    arguments->step = geometry.step;
    arguments->group_shift = geometry.group_shift;
    arguments->multicasts = builtin == XCCL_WINDOW &&
                            xccl_multicast_pays(&arguments->flow, ranks) &&
                            xccl_comm_has_multicast(builtins->comm);
    arguments->pushes = builtins->machine.pcie;
    arguments->regular = is_regular(builtin, &arguments->flow, &geometry, &builtins->machine);
    bool packets = builtin == XCCL_ONE_SHOT || builtin == XCCL_TWO_SHOT;
    if (packets)
        geometry.threads += spare_threads(builtins, geometry.threads);
    bool is_full =
        packets && (geometry.span > geometry.step || geometry.step / 8 + 2 > geometry.threads);
    xccl_launch_config config = {
        .struct_size = sizeof config,
        .blocks = geometry.blocks,
        .threads = geometry.threads,
        .stream = call->stream,
        .shared_bytes = builtin >= XCCL_PIPELINE ? XCCL_KERNEL_SHARED_BYTES : 0,
        .flags = geometry.flags,
        .order = xccl_comm_order(builtins->comm),
    };
    return launch_in_waves(builtins, kernel_for(builtins, builtin, call, is_full), config);
}
