/* Every rank writes its part of ten registered buffers of every other rank. */
#include "channel_kernels.h"
#include "peers.h"
#include "signal_kernels.h"
#include "teams.h"

enum { BUFFERS = 10, BYTES = 1 << 20 };

typedef struct fixture {
    size_t part_bytes;
    uint8_t *send[BUFFERS];
    uint8_t *recv[BUFFERS];
    xccl_memory *local[BUFFERS];
    xccl_memory **remote[BUFFERS];
    peer_set all;
} fixture;

static uint64_t part_seed(int sender, int receiver, int buffer)
{
    return mp_seed(sender, (uint64_t)receiver * BUFFERS + (uint64_t)buffer);
}

static fixture make_fixture(const mp_test *test, xccl_signaller signaller)
{
    fixture mesh = {.part_bytes = BYTES / (size_t)test->size};
    for (int i = 0; i < BUFFERS; i++) {
        mesh.send[i] = mp_buffer(BYTES);
        mesh.recv[i] = mp_buffer(BYTES);
        for (int peer = 0; peer < test->size; peer++)
            mp_fill(mesh.send[i] + (size_t)peer * mesh.part_bytes, mesh.part_bytes,
                    part_seed(test->rank, peer, i));
        mp_ok(xccl_memory_register(test->comm, mesh.send[i], BYTES, &mesh.local[i]));
        mesh.remote[i] = peers_share(test->comm, mesh.recv[i], BYTES);
    }
    mesh.all = peers_connect(test->comm, signaller);
    return mesh;
}

static void write_from_host(const mp_test *test, const fixture *mesh)
{
    for (int peer = 0; peer < test->size; peer++) {
        for (int i = 0; i < BUFFERS; i++) {
            mp_ok(xccl_connection_write(mesh->all.connections[peer], mesh->remote[i][peer],
                                        (size_t)test->rank * mesh->part_bytes, mesh->local[i],
                                        (size_t)peer * mesh->part_bytes, mesh->part_bytes));
            mp_ok(xccl_semaphore_signal(mesh->all.semaphores[peer], 1));
        }
        mp_ok(xccl_connection_flush(mesh->all.connections[peer]));
    }
}

static void write_from_device(const mp_test *test, const fixture *mesh)
{
    uint32_t count = BUFFERS * (uint32_t)test->size;
    xccl_memory_channel_handle *handles = mp_host_memory(count * sizeof *handles);
    for (uint32_t i = 0; i < count; i++) {
        xccl_memory_channel *channel;
        uint32_t peer = i / BUFFERS;
        mp_ok(xccl_memory_channel_create(mesh->all.semaphores[peer],
                                         mesh->remote[i % BUFFERS][peer], mesh->local[i % BUFFERS],
                                         &channel));
        mp_ok(xccl_memory_channel_get_handle(channel, &handles[i]));
    }
    const channel_scatter_arguments arguments = {teams_upload(handles, count * sizeof *handles),
                                                 count, test->rank, mesh->part_bytes};
    teams_shape shape = teams_shape_at(test, TEAMS_SHAPES - 1);
    mp_launch(mp_kernel(&channel_scatter_kernel), shape.blocks, shape.threads, &arguments);
}

static void wait_on_host(const mp_test *test, const fixture *mesh)
{
    for (int peer = 0; peer < test->size; peer++)
        mp_ok(xccl_semaphore_wait(mesh->all.semaphores[peer], BUFFERS));
}

static void wait_on_device(const mp_test *test, const fixture *mesh)
{
    xccl_kernel *kernel = mp_kernel(&signal_kernel);
    signal_arguments arguments = {
        .action = SIGNAL_WAIT, .count = BUFFERS, .counts = teams_outcome()};
    for (int peer = 0; peer < test->size; peer++) {
        arguments.semaphore = peers_handle(mesh->all.semaphores[peer]);
        mp_launch(kernel, 1, 1, &arguments);
        teams_expect(test, arguments.counts, 1, 0);
    }
}

/* Bit 0 of the parameter has the device write and signal, and bit 1 has it wait. */
MP_CASE(ten_buffers_arrive_before_their_signals, .layouts = "2 4", .parameters = 4,
        .flags = MP_PRIMITIVES_ONLY, .needs = MP_NEEDS_PEER_ACCESS)
{
    bool device_writes = test->parameter & 1;
    bool device_waits = test->parameter & 2;
    fixture mesh =
        make_fixture(test, device_writes ? XCCL_SIGNAL_FROM_DEVICE : XCCL_SIGNAL_FROM_HOST);
    (device_writes ? write_from_device : write_from_host)(test, &mesh);
    (device_waits ? wait_on_device : wait_on_host)(test, &mesh);
    for (int i = 0; i < BUFFERS; i++) {
        for (int peer = 0; peer < test->size; peer++) {
            mp_note("buffer %d from rank %d", i, peer);
            mp_check_filled(mesh.recv[i] + (size_t)peer * mesh.part_bytes, mesh.part_bytes,
                            part_seed(peer, test->rank, i));
        }
    }
}
