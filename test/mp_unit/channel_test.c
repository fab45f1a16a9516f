/* Put, get, typed accesses and packets in kernels. */
#include "channel_kernels.h"
#include "peers.h"
#include "teams.h"

#include <string.h>

/* A send buffer filled for round 0, a poisoned receive buffer, and the channel that a method uses
 * to move from one to the other. */
typedef struct link {
    uint8_t *recv;
    const xccl_memory_channel_handle *channel;
} link;

static link make_link(const mp_test *test, channel_method method, size_t bytes)
{
    void *send = mp_buffer(bytes);
    uint8_t *recv = mp_buffer(bytes);
    mp_fill(send, bytes, mp_seed(test->rank, 0));
    xccl_mesh_handle mesh = peers_mesh(test->comm, send, recv, bytes);
    return (link){recv, method == CHANNEL_GET ? mesh.from + peers_previous(test)
                                              : mesh.to + peers_next(test)};
}

MP_CASE(put_and_get_take_any_alignment, .parameters = 2, .flags = MP_PRIMITIVES_ONLY,
        .needs = MP_NEEDS_PEER_ACCESS)
{
    static const uint64_t lengths[] = {0, 1, 3, 8, 15, 16, 17, 64, 131};
    enum { CELL = 160, CELLS = 256 * MP_COUNT(lengths), LONG = 150001, MOVES = CELLS + 2 };
    enum { TAIL = CELL * CELLS, BYTES = TAIL + 2 * LONG + 64 };
    channel_move *moves = mp_host_memory(MOVES * sizeof *moves);
    for (uint64_t i = 0; i < CELLS; i++)
        moves[i] = (channel_move){i * CELL + i % 16, i * CELL + i / 16 % 16, lengths[i / 256]};
    moves[CELLS] = (channel_move){TAIL + 3, 19, LONG};
    moves[CELLS + 1] = (channel_move){BYTES - LONG, BYTES - LONG - 5, LONG};

    uint8_t *source = mp_host_memory(BYTES);
    uint8_t *expected = memset(mp_host_memory(BYTES), MP_POISON, BYTES);
    mp_fill(source, BYTES, mp_seed(peers_previous(test), 0));
    for (const channel_move *move = moves; move < moves + MOVES; move++)
        memcpy(expected + move->to, source + move->from, move->bytes);

    channel_method method = (channel_method)test->parameter;
    link ends = make_link(test, method, BYTES);
    const channel_move_arguments arguments = {
        ends.channel, teams_upload(moves, MOVES * sizeof *moves), MOVES, method, teams_outcome()};
    xccl_kernel *kernel = mp_kernel(&channel_move_kernel);
    for (int i = 0; i < TEAMS_SHAPES; i++) {
        teams_shape shape = teams_shape_at(test, i);
        mp_note("%u blocks of %u", shape.blocks, shape.threads);
        mp_poison(ends.recv, BYTES);
        mp_barrier();
        mp_launch(kernel, shape.blocks, shape.threads, &arguments);
        teams_expect(test, arguments.counts, MOVES * shape.size, 0);
        mp_barrier();
        mp_same(ends.recv, expected, BYTES);
    }
}

static const struct {
    channel_method method;
    xccl_status status;
    channel_move move;
} bad_moves[] = {
    {CHANNEL_PUT, XCCL_OUT_OF_RANGE, {1, 0, 4096}},
    {CHANNEL_PUT, XCCL_OUT_OF_RANGE, {0, 4090, 7}},
    {CHANNEL_PUT, XCCL_OUT_OF_RANGE, {UINT64_MAX - 7, 0, 16}},
    {CHANNEL_GET, XCCL_OUT_OF_RANGE, {4096, 0, 1}},
    {CHANNEL_GET, XCCL_OUT_OF_RANGE, {0, 8, UINT64_MAX}},
    {CHANNEL_PACKETS8, XCCL_OUT_OF_RANGE, {0, 0, 2049}},
    {CHANNEL_PACKETS16, XCCL_OUT_OF_RANGE, {0, 0, 1ULL << 63}},
    {CHANNEL_PACKETS16, XCCL_INVALID_ARGUMENT, {8, 0, 8}},
};

MP_CASE(a_bad_move_fails_and_moves_nothing, .parameters = MP_COUNT(bad_moves),
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS, .needs = MP_NEEDS_PEER_ACCESS)
{
    channel_method method = bad_moves[test->parameter].method;
    link ends = make_link(test, method, 4096);
    const channel_move_arguments arguments = {
        ends.channel, teams_upload(&bad_moves[test->parameter].move, sizeof(channel_move)), 1,
        method, teams_outcome()};
    mp_barrier();
    if (test->rank == 0) {
        mp_launch(mp_kernel(&channel_move_kernel), 2, 3, &arguments);
        mp_fails(xccl_comm_synchronize(test->comm, test->stream), bad_moves[test->parameter].status,
                 "rank 1");
        mp_equal(teams_take(test, arguments.counts).wrong, 6);
    }
    mp_barrier();
    mp_check_poisoned(ends.recv, 4096);
}

MP_CASE(typed_accesses_take_any_alignment, .flags = MP_PRIMITIVES_ONLY,
        .needs = MP_NEEDS_PEER_ACCESS)
{
    const channel_values before = {-7, 0xfffffffe, -(1LL << 40), 0xffffffff, 0.5F, -2.25, {1, 2}};
    const channel_values after = {-6, 0xffffffff, 1 - (1LL << 40), 1ULL << 32, 1.5F, -1.25, {2, 3}};
    link ends = make_link(test, CHANNEL_PUT, 256);
    xccl_kernel *kernel = mp_kernel(&channel_typed_kernel);
    for (uint64_t offset = 0; offset < 16; offset++) {
        mp_note("offset %d", (int)offset);
        const channel_typed_arguments arguments = {ends.channel, 128 + offset, offset};
        mp_poison(ends.recv, 256);
        mp_copy(ends.recv + offset, &before, sizeof before);
        mp_barrier();
        mp_launch(kernel, 1, 1, &arguments);
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_barrier();
        mp_same(ends.recv + arguments.to, &after, sizeof after);
        mp_check_poisoned(ends.recv + arguments.to - 16, 16);
        mp_check_poisoned(ends.recv + arguments.to + sizeof after, 16);
    }
}

static void ping_pong(const mp_test *test, teams_shape shape, size_t bytes, uint32_t rounds)
{
    mp_note("%zu bytes, %u blocks of %u", bytes, shape.blocks, shape.threads);
    size_t room = (2 * bytes + 15) / 16 * 16;
    void *send = mp_buffer(room);
    const channel_ring_arguments arguments = {
        .mesh = peers_mesh(test->comm, send, teams_zeroed(room), room),
        .method = (channel_method)test->parameter,
        .rounds = rounds,
        .bytes = bytes,
        .unpacked = mp_buffer_of(MP_DEVICE_MEMORY, bytes, bytes % 2),
        .counts = teams_outcome(),
    };
    mp_launch(mp_kernel(&channel_ring_kernel), shape.blocks, shape.threads, &arguments);
    teams_expect(test, arguments.counts, rounds * bytes, 0);
}

/* The parameter is the method: put, get, and packets of 8 and of 16 bytes. */
MP_CASE(ping_pong_delivers_every_round, .layouts = "1 2 3", .parameters = CHANNEL_METHODS,
        .flags = MP_PRIMITIVES_ONLY)
{
    ping_pong(test, teams_shape_at(test, 0), 4, 100);
    ping_pong(test, teams_shape_at(test, 1), 1021, 10);
    ping_pong(test, teams_shape_at(test, 2), 65536, 4);
}

MP_CASE(small_ping_pong, .parameters = CHANNEL_METHODS, .flags = MP_PRIMITIVES_ONLY)
{
    ping_pong(test, teams_shape_at(test, 1), 37, 2);
}
