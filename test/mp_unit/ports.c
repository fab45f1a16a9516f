#include "ports.h"

enum { TAG = 2000 };

void ports_run(const mp_test *test, xccl_transport transport, int places,
               void (*run)(const mp_test *test))
{
    const xccl_topology *topology = xccl_comm_topology(test->comm);
    mp_equal(topology->machines > 1 ? topology->network : XCCL_TRANSPORT_IPC, transport);
    mp_test each = *test;
    for (; each.parameter < (test->backend == XCCL_BACKEND_CUDA ? places : 1); each.parameter++) {
        mp_note("place %d", each.parameter);
        run(&each);
    }
}

port ports_buffers(const mp_test *test, size_t bytes)
{
    return (port){
        .peer = test->rank ? 0 : 1,
        .send = mp_buffer_of(test->parameter & 1 ? MP_PINNED_MEMORY : MP_DEVICE_MEMORY, bytes, 0),
        .recv = mp_buffer_of(test->parameter & 2 ? MP_PINNED_MEMORY : MP_DEVICE_MEMORY, bytes, 0),
        .bytes = bytes};
}

void ports_connect(const mp_test *test, port *end)
{
    const xccl_connection_config config = {.struct_size = sizeof config, .end = end->end};
    xccl_memory *landing;
    end->arguments = (port_arguments){.send = (uint64_t *)(void *)end->send,
                                      .recv = (uint64_t *)(void *)end->recv,
                                      .rank = test->rank,
                                      .counts = teams_outcome()};
    end->caller = mp_kernel(&port_call_kernel);
    mp_ok(xccl_connection_create(test->comm, end->peer, TAG, &config, &end->connection));
    mp_ok(xccl_semaphore_create(end->connection, XCCL_SIGNAL_FROM_HOST, &end->semaphore));
    mp_ok(xccl_memory_register(test->comm, end->send, end->bytes, &end->local));
    mp_ok(xccl_memory_register(test->comm, end->recv, end->bytes, &landing));
    mp_ok(xccl_memory_send(landing, end->peer, TAG));
    mp_ok(xccl_memory_recv(test->comm, end->peer, TAG, &end->remote));
    if (end->end == XCCL_END_CPU)
        return;
    mp_ok(xccl_port_channel_create(end->semaphore, end->remote, end->local, end->proxy,
                                   &end->channel));
    mp_ok(xccl_port_channel_get_handle(end->channel, &end->arguments.channel));
}

port ports_open(const mp_test *test, size_t bytes)
{
    port end = ports_buffers(test, bytes);
    ports_connect(test, &end);
    return end;
}

xccl_proxy *ports_proxy(const mp_test *test, uint32_t fifo_size)
{
    const xccl_proxy_config config = {.struct_size = sizeof config, .fifo_size = fifo_size};
    xccl_proxy *proxy;
    mp_ok(xccl_proxy_create(test->comm, &config, &proxy));
    return proxy;
}

void ports_call(const port *end, port_call call, uint64_t remote_offset, uint64_t local_offset,
                uint64_t amount)
{
    port_arguments arguments = end->arguments;
    arguments.call = call;
    arguments.remote_offset = remote_offset;
    arguments.local_offset = local_offset;
    arguments.amount = amount;
    mp_launch(end->caller, 1, 1, &arguments);
}

void ports_await(const mp_test *test, const port *end, uint64_t signals, int calls)
{
    ports_call(end, PORT_WAIT, 0, 0, signals);
    teams_expect(test, end->arguments.counts, calls + 1, 0);
}
