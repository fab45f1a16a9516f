/* The pipes and kernels of the exchanges, and the shape of their launches. */
#include "exchange.h"

#include <xccl/xccl.h>

#include <string.h>

extern const xccl_kernel_code xccl_short_list, xccl_long_list, xccl_store_piece, xccl_unstage,
    xccl_small_messages, xccl_alltoallv_kernel;

enum { FIRST_LIST_SHIFT = 15 }; /* 1,024 messages */

static uint32_t fullest_host(const xccl_topology *topology)
{
    int most = 0;
    for (int host = 0; host < topology->hosts; host++) {
        int ranks = topology->host_start[host + 1] - topology->host_start[host];
        most = ranks > most ? ranks : most;
    }
    return (uint32_t)most;
}

static void free_memory(xccl_growing_memory *memory)
{
    for (uint32_t shift = 0; shift <= memory->largest; shift++)
        xccl_free(memory->allocations[shift]);
    *memory = (xccl_growing_memory){0};
}

static bool is_unused(const xccl_exchange *exchange, const xccl_growing_memory *memory)
{
    xccl_order *order = xccl_comm_order(exchange->comm);
    bool is_idle = false;
    return !memory->is_recorded && !xccl_order_was_captured(order) &&
           xccl_order_is_idle(order, &is_idle) == XCCL_OK && is_idle;
}

xccl_status xccl_exchange_memory(xccl_exchange *exchange, xccl_growing_memory *memory, size_t bytes,
                                 void **out)
{
    uint32_t shift = memory->largest;
    while ((size_t)1 << shift < bytes)
        shift++;
    if (!memory->allocations[shift]) {
        if (memory->allocations[memory->largest] && is_unused(exchange, memory))
            free_memory(memory);
        xccl_status status = xccl_alloc(xccl_comm_device(exchange->comm), (size_t)1 << shift,
                                        &memory->allocations[shift]);
        if (status != XCCL_OK)
            return status;
        memory->largest = shift;
    }
    memory->is_recorded |= xccl_host_is_recording();
    *out = memory->allocations[shift];
    return XCCL_OK;
}

static xccl_status equip(xccl_exchange *exchange, xccl_device *device)
{
    void *list = NULL;
    xccl_status status = xccl_kernel_load(device, &xccl_short_list, &exchange->short_list);
    if (status == XCCL_OK)
        status = xccl_kernel_load(device, &xccl_long_list, &exchange->long_list);
    if (status == XCCL_OK)
        status = xccl_kernel_load(device, &xccl_store_piece, &exchange->store_piece);
    if (status == XCCL_OK)
        status = xccl_kernel_load(device, &xccl_unstage, &exchange->unstage);
    if (status == XCCL_OK)
        status = xccl_kernel_load(device, &xccl_small_messages, &exchange->small_messages);
    if (status == XCCL_OK)
        status = xccl_kernel_load(device, &xccl_alltoallv_kernel, &exchange->alltoallv);
    if (status == XCCL_OK)
        status =
            xccl_alloc(device, exchange->capacity.blocks * sizeof(uint64_t), &exchange->verdicts);
    return status == XCCL_OK
               ? xccl_exchange_memory(exchange, &exchange->lists, 1 << FIRST_LIST_SHIFT, &list)
               : status;
}

xccl_status xccl_exchange_create(const xccl_builtins *builtins, xccl_exchange *exchange)
{
    xccl_comm *comm = builtins->comm;
    const xccl_topology *topology = xccl_comm_topology(comm);
    xccl_device *device = xccl_comm_device(comm);
    exchange->comm = comm;
    exchange->machine = builtins->machine;
    exchange->mailbox = topology->hosts == 1 ? builtins->mailbox : NULL;
    exchange->capacity = xccl_capacity_for(&builtins->machine);
    exchange->reaches_all = topology->hosts == 1;
    exchange->flushes =
        topology->hosts > 1 && xccl_comm_get_config(comm)->flags & XCCL_COMM_TOLERATE_DEATHS;

    xccl_status status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), equip(exchange, device));
    if (status != XCCL_OK)
        return status;
    exchange->shapes = xccl_pipe_shapes_for(exchange->capacity.blocks, fullest_host(topology),
                                            (uint32_t)topology->size, (uint32_t)topology->hosts);
    return xccl_pipes_create(comm, &exchange->shapes, &exchange->pipes);
}

void xccl_exchange_release(xccl_exchange *exchange)
{
    xccl_pipes_destroy(exchange->pipes);
    free_memory(&exchange->lists);
    free_memory(&exchange->staging);
    xccl_kernel_unload(exchange->unstage);
    xccl_free(exchange->verdicts);
    xccl_kernel_unload(exchange->short_list);
    xccl_kernel_unload(exchange->long_list);
    xccl_kernel_unload(exchange->store_piece);
    xccl_kernel_unload(exchange->small_messages);
    xccl_kernel_unload(exchange->alltoallv);
}

static bool reaches(const xccl_exchange *exchange, const xccl_transfer *transfers, size_t count,
                    bool all)
{
    if (exchange->reaches_all || all)
        return exchange->reaches_all;
    int rank = xccl_comm_rank(exchange->comm);
    for (size_t i = 0; i < count; i++)
        if (transfers[i].peer != rank && !xccl_pipes_connected(exchange->pipes, transfers[i].peer))
            return false;
    return true;
}

xccl_status xccl_exchange_reach(xccl_exchange *exchange, const xccl_transfer *transfers,
                                size_t count, bool all,
                                xccl_status (*connect)(xccl_pipes *, const int *, size_t))
{
    if (reaches(exchange, transfers, count, all))
        return XCCL_OK;
    bool needed[XCCL_MAX_RANKS] = {false};
    for (size_t i = 0; i < count; i++)
        needed[transfers[i].peer] = true;
    int peers[XCCL_MAX_RANKS];
    size_t listed = 0;
    for (int peer = 0; peer < xccl_comm_size(exchange->comm); peer++)
        if (all || needed[peer])
            peers[listed++] = peer;
    xccl_status status = connect(exchange->pipes, peers, listed);
    exchange->reaches_all = all && status == XCCL_OK;
    return status == XCCL_OK ? xccl_comm_proxy(exchange->comm, &exchange->proxy) : status;
}

xccl_call_name xccl_exchange_name(const xccl_exchange *exchange, const char *label, uint64_t number)
{
    xccl_call_name name = {.context = xccl_comm_context(exchange->comm), .number = number};
    memcpy(name.label, label, strlen(label));
    return name;
}

xccl_launch_config xccl_exchange_grid(const xccl_exchange *exchange, uint32_t blocks,
                                      uint32_t threads, xccl_stream stream)
{
    return (xccl_launch_config){
        .struct_size = sizeof(xccl_launch_config),
        .blocks = blocks,
        .threads = exchange->machine.gpu ? threads : exchange->machine.host_threads,
        .stream = stream,
        .order = xccl_comm_order(exchange->comm),
    };
}

uint32_t xccl_exchange_crew_shift(const xccl_exchange *exchange, uint32_t threads, uint32_t crews)
{
    if (!exchange->machine.gpu)
        return 0;
    uint32_t shift = 5;
    while (crews << (shift + 1) <= threads)
        shift++;
    return shift;
}
