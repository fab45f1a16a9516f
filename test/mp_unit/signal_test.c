/* Semaphores, barriers, mailboxes and windows in kernels. */
#include "peers.h"
#include "signal_kernels.h"
#include "teams.h"

MP_CASE(threads_share_a_semaphore, .layouts = "1 2", .environment = PEERS_WAYS_TO_SIGNAL,
        .flags = MP_PRIMITIVES_ONLY, .needs = MP_NEEDS_PEER_ACCESS)
{
    /* Each of the six threads makes the call. */
    static const struct {
        signal_action action;
        uint64_t count, right, wrong;
    } steps[] = {
        {SIGNAL_POLL, 0, 0, 6},          {SIGNAL_SEND, 3, 0, 0},
        {SIGNAL_WAIT, 2, 6, 0},          {SIGNAL_POLL, 0, 6, 0},
        {SIGNAL_POLL, 0, 0, 6},          {SIGNAL_SEND_RELAXED, 0, 0, 0},
        {SIGNAL_WAIT_RELAXED, 0, 6, 0},  {SIGNAL_SEND, 1ULL << 32, 0, 0},
        {SIGNAL_WAIT, 1ULL << 32, 6, 0}, {SIGNAL_POLL, 0, 0, 6},
    };
    peer_set all = peers_connect(test->comm, XCCL_SIGNAL_FROM_DEVICE);
    xccl_semaphore_handle to = peers_handle(all.semaphores[peers_next(test)]);
    xccl_semaphore_handle from = peers_handle(all.semaphores[peers_previous(test)]);
    xccl_kernel *kernel = mp_kernel(&signal_kernel);
    outcome *counts = teams_outcome();
    for (size_t i = 0; i < MP_COUNT(steps); i++) {
        mp_note("step %zu", i);
        const signal_arguments arguments = {steps[i].action < SIGNAL_WAIT ? to : from,
                                            steps[i].action, steps[i].count, counts};
        mp_launch(kernel, 2, 3, &arguments);
        teams_expect(test, counts, steps[i].right, steps[i].wrong);
        mp_barrier();
    }
}

/* Parameter 0 takes a semaphore of its own, and 1 that of a mesh. */
MP_CASE(a_crowd_of_signallers_loses_nothing, .parameters = 2,
        .environment = "XCCL_TIMEOUT=20 | XCCL_TIMEOUT=20 XCCL_PEER_ATOMICS=0 | XCCL_TIMEOUT=20 "
                       "XCCL_PEER_ATOMICS=0 XCCL_FIRST_COUNT=9223372036854775790",
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS, .needs = MP_NEEDS_PEER_ACCESS)
{
    enum { ROUNDS = 200 };
    bool on_gpu = test->backend == XCCL_BACKEND_CUDA;
    uint32_t blocks = 4;
    uint32_t threads = on_gpu ? 40 : 3;
    int peer = 1 - test->rank;
    size_t bytes = (size_t)blocks * threads * sizeof(uint64_t);
    void *buffer = mp_buffer(bytes);
    mp_ok(xccl_memset(test->device, buffer, 0, bytes));
    signal_crowd_arguments arguments = {.signallers = blocks * threads,
                                        .rounds = ROUNDS,
                                        .sends = test->rank == 0,
                                        .counts = teams_outcome()};
    mp_copy(&arguments.channel, &peers_mesh(test->comm, buffer, buffer, bytes).to[peer],
            sizeof arguments.channel);
    if (test->parameter == 0)
        arguments.channel.semaphore =
            peers_handle(peers_connect(test->comm, XCCL_SIGNAL_FROM_DEVICE).semaphores[peer]);
    mp_launch(mp_kernel(&signal_crowd_kernel), arguments.sends ? blocks : 1,
              arguments.sends ? threads : 1, &arguments);
    teams_expect(test, arguments.counts, arguments.sends ? 0 : arguments.signallers * ROUNDS, 0);
    mp_barrier();
    const signal_arguments poll = {arguments.channel.semaphore, SIGNAL_POLL, 0, arguments.counts};
    mp_launch(mp_kernel(&signal_kernel), 1, 1, &poll);
    teams_expect(test, arguments.counts, 0, 1);
}

MP_CASE(only_the_named_signaller_may_signal, .layouts = "1",
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    peer_set for_device = peers_connect(test->comm, XCCL_SIGNAL_FROM_DEVICE);
    peer_set for_host = peers_connect(test->comm, XCCL_SIGNAL_FROM_HOST);
    mp_fails(xccl_semaphore_signal(for_device.semaphores[0], 1), XCCL_INVALID_USAGE, "XCCL_SIGNAL");
    const signal_arguments arguments = {peers_handle(for_host.semaphores[0]), SIGNAL_SEND, 1, NULL};
    mp_launch(mp_kernel(&signal_kernel), 1, 1, &arguments);
    mp_fails(xccl_comm_synchronize(test->comm, test->stream), XCCL_INVALID_USAGE,
             "XCCL_SIGNAL_FROM_DEVICE");
}

/* One rank starts each kernel late, and the grid changes from kernel to kernel. */
static teams_shape start_turn(const mp_test *test, int turn)
{
    teams_shape shape = teams_shape_at(test, (turn + 1) % TEAMS_SHAPES);
    mp_note("kernel %d, %u blocks of %u", turn, shape.blocks, shape.threads);
    if (turn % test->size == test->rank)
        mp_sleep(0.005);
    return shape;
}

MP_CASE(barriers_order_what_they_cover, .layouts = "1 3", .environment = PEERS_FIRST_COUNTS,
        .flags = MP_PRIMITIVES_ONLY, .needs = MP_NEEDS_PEER_ACCESS)
{
    size_t bytes = TEAMS_MOST_THREADS * sizeof(uint64_t);
    void *buffer = mp_buffer(bytes);
    signal_barrier_arguments arguments = {.mesh = peers_mesh(test->comm, buffer, buffer, bytes),
                                          .rounds = 4,
                                          .counts = teams_outcome()};
    xccl_kernel *kernel = mp_kernel(&signal_barrier_kernel);
    for (int turn = 0; turn < 3 * TEAMS_SHAPES; turn++) {
        mp_barrier(); /* the last kernel's words may belong to other blocks in this one */
        teams_shape shape = start_turn(test, turn);
        arguments.barrier = (signal_barrier)(turn / TEAMS_SHAPES);
        arguments.first_round += arguments.rounds;
        mp_launch(kernel, shape.blocks, shape.threads, &arguments);
        uint64_t blocks = arguments.barrier == SIGNAL_MESH ? 1 : shape.blocks;
        uint64_t ranks = arguments.barrier == SIGNAL_GRID ? 1 : (uint64_t)test->size;
        teams_expect(test, arguments.counts, arguments.rounds * shape.size * blocks * ranks, 0);
    }
}

MP_CASE(a_mailbox_serves_changing_grids, .layouts = "1 3 9 2+2", .environment = PEERS_FIRST_COUNTS,
        .flags = MP_PRIMITIVES_ONLY)
{
    enum { WORDS = 400 };
    signal_mailbox_arguments arguments = {
        .mailbox = peers_mailbox(test->comm, TEAMS_MOST_BLOCKS, WORDS),
        .rounds = 3,
        .counts = teams_outcome(),
    };
    mp_equal(arguments.mailbox.size, xccl_comm_topology(test->comm)->local_size);
    xccl_kernel *kernel = mp_kernel(&signal_mailbox_kernel);
    for (int turn = 0; turn < 2 * TEAMS_SHAPES; turn++) {
        teams_shape shape = start_turn(test, turn);
        arguments.words = turn % 2 ? 1 : WORDS;
        arguments.first_round += arguments.rounds;
        mp_launch(kernel, shape.blocks, shape.threads, &arguments);
        uint32_t words = arguments.rounds * arguments.words * shape.blocks;
        teams_expect(test, arguments.counts, words * (uint32_t)arguments.mailbox.size, 0);
    }
}

/* Parameter 0 asks for a word too many, and 1 for a block too many. */
MP_CASE(a_mailbox_refuses_what_it_has_no_room_for, .layouts = "1", .parameters = 2,
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    const signal_mailbox_arguments arguments = {.mailbox = peers_mailbox(test->comm, 1, 4),
                                                .words = test->parameter ? 4 : 5,
                                                .rounds = 1,
                                                .counts = teams_outcome()};
    mp_launch(mp_kernel(&signal_mailbox_kernel), test->parameter ? 2 : 1, 1, &arguments);
    mp_fails(xccl_comm_synchronize(test->comm, test->stream), XCCL_OUT_OF_RANGE, "");
}

MP_CASE(ranks_tell_each_other_of_their_windows, .layouts = "3", .fewest_ranks = 2,
        .flags = MP_PRIMITIVES_ONLY, .needs = MP_NEEDS_PEER_ACCESS)
{
    enum { VIEW = 100, STEP = 513 };
    size_t bytes = (size_t)test->size * STEP + VIEW;
    uint8_t *buffer = mp_buffer(bytes);
    uint8_t *view = buffer + (size_t)test->rank * STEP;
    mp_fill(view, VIEW, mp_seed(test->rank, 0));
    xccl_window *window;
    mp_ok(xccl_window_register(test->comm, buffer, bytes, &window));
    const signal_window_arguments agreed = {
        .mailbox = peers_mailbox(test->comm, 2, XCCL_WINDOW_SHARE_WORDS),
        .table = xccl_comm_windows(test->comm),
        .places = {xccl_window_find(test->comm, buffer, 1),
                   xccl_window_find(test->comm, view, VIEW)},
        .peers = mp_buffer(2 * sizeof(xccl_window_peers)),
        .counts = teams_outcome(),
    };
    xccl_kernel *kernel = mp_kernel(&signal_window_kernel);
    mp_launch(kernel, 2, 3, &agreed);
    teams_expect(test, agreed.counts, 6, 0);
    xccl_window_peers told;
    mp_copy(&told, agreed.peers + 1, sizeof told);
    for (int peer = 0; peer < test->size; peer++) {
        mp_equal(told.buffers[1][peer] - told.buffers[0][peer], peer * STEP);
        mp_check_filled(told.buffers[1][peer], VIEW, mp_seed(peer, 0));
    }

    static const char *const dissents[] = {"another shape", "no window", "a deregistered window"};
    for (size_t i = 0; i < MP_COUNT(dissents); i++) {
        mp_note("rank 1 has %s", dissents[i]);
        signal_window_arguments arguments = agreed;
        if (test->rank == 1 && i == 0)
            arguments.shape = 1;
        if (test->rank == 1 && i == 1)
            arguments.places[1].serial = 0;
        if (test->rank == 1 && i == 2)
            mp_ok(xccl_window_deregister(window));
        mp_launch(kernel, 2, 3, &arguments);
        teams_expect(test, arguments.counts, 0, 6);
    }
}
