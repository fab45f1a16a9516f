/* How windows share a switch's multicast slots, and which collectives go by multicast. */
#include "collective_batch.h"
#include "fake_gpus.h"
#include "switch_kernels.h"

#include <unistd.h>

enum { SHARD = 1024, WINDOW_BYTES = 32 * KIB };

static void need_multicast(const mp_test *test)
{
    const xccl_topology *topology = xccl_comm_topology(test->comm);
    if (!xccl_device_get_info(test->device)->multicast || topology->ranks_per_device > 1 ||
        topology->hosts > 1)
        mp_skip("needs a GPU for each rank, all behind one switch with multicast");
}

/* All ranks call it. */
static int free_slots(void)
{
    fake_gpus_free_slots_call *count = fake_gpus_need("nvswitch").free_slots;
    mp_barrier();
    int slots = count();
    mp_barrier();
    return slots;
}

static xccl_window *open_window(const mp_test *test, void *buffer, size_t bytes)
{
    xccl_window *window = NULL;
    mp_ok(xccl_window_register(test->comm, buffer, bytes, &window));
    return window;
}

/* NULL where the window has none. */
static uint8_t *multicast_address(xccl_window *window)
{
    xccl_switch_channel *channel = NULL;
    xccl_switch_channel_handle handle;
    mp_ok(xccl_switch_channel_create(window, &channel));
    mp_ok(xccl_switch_channel_get_handle(channel, &handle));
    mp_ok(xccl_switch_channel_destroy(channel));
    return handle.multicast;
}

static void gather_in_place(const mp_test *test, uint8_t *buffer, int round)
{
    uint8_t *own = buffer + (size_t)test->rank * SHARD;
    mp_fill(own, SHARD, mp_seed(test->rank, (uint64_t)round));
    mp_ok(xccl_algorithm_force(test->comm, "window"));
    mp_ok(xccl_allgather(test->comm, own, buffer, SHARD, XCCL_UINT8, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    for (int rank = 0; rank < test->size; rank++)
        mp_check_filled(buffer + (size_t)rank * SHARD, SHARD, mp_seed(rank, (uint64_t)round));
}

MP_CASE(two_hundred_windows_share_one_slot, .layouts = "4", .fewest_ranks = 2, .most_ranks = 8,
        .flags = MP_ALONE, .seconds = 600)
{
    enum { WINDOWS = 200 };
    need_multicast(test);
    int slots = free_slots();
    uint8_t *buffer = mp_buffer((size_t)WINDOWS * WINDOW_BYTES);
    xccl_window *windows[WINDOWS];
    for (int i = 0; i < WINDOWS; i++) {
        mp_note("window %d", i);
        windows[i] = open_window(test, buffer + (size_t)i * WINDOW_BYTES, WINDOW_BYTES);
        mp_check(multicast_address(windows[i]));
    }
    mp_equal(free_slots(), slots - 1);
    for (int i = 0; i < WINDOWS; i++) {
        mp_note("window %d", i);
        gather_in_place(test, buffer + (size_t)i * WINDOW_BYTES, i);
    }
    for (int i = 0; i < WINDOWS; i++)
        mp_ok(xccl_window_deregister(windows[i]));
    mp_equal(free_slots(), slots);
}

/* With parameter 1, one window stays throughout. One rank in turn drops its window only after the
 * next is registered. */
MP_CASE(a_thousand_windows_give_their_slots_back, .layouts = "4", .fewest_ranks = 2,
        .most_ranks = 8, .parameters = 2, .flags = MP_ALONE, .seconds = 900)
{
    enum { BUFFERS = 3 };
    need_multicast(test);
    int slots = free_slots();
    uint8_t *buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = mp_buffer(WINDOW_BYTES);
    xccl_window *lasting = test->parameter ? open_window(test, mp_buffer(SHARD), SHARD) : NULL;
    xccl_window *overdue = NULL;
    for (int round = 0; round < 1000; round++) {
        mp_note("round %d", round);
        uint8_t *buffer = buffers[round % BUFFERS];
        xccl_window *window = open_window(test, buffer, WINDOW_BYTES);
        mp_ok(xccl_window_deregister(overdue));
        if (round % 7 == 0) {
            mp_check(multicast_address(window));
            mp_equal(free_slots(), slots - 1);
            gather_in_place(test, buffer, round);
        }
        overdue = round % (test->size + 1) == test->rank ? window : NULL;
        if (!overdue)
            mp_ok(xccl_window_deregister(window));
    }
    mp_ok(xccl_window_deregister(overdue));
    mp_ok(xccl_window_deregister(lasting));
    mp_equal(free_slots(), slots);
}

/* A peer's kernel may still be running with parameter 1, a channel, and with 2, a failure. */
MP_CASE(a_dropped_window_is_unbound, .layouts = "2", .fewest_ranks = 2, .parameters = 3)
{
    need_multicast(test);
    fake_gpus_bindings_call *bindings = fake_gpus_need("nvswitch").bindings;
    open_window(test, mp_buffer(SHARD), SHARD);
    int before = bindings();
    uint8_t *buffer = mp_buffer(SHARD);
    xccl_window *window = open_window(test, buffer, SHARD);
    mp_equal(bindings(), before + 1);
    uint8_t *address = test->parameter == 1 ? multicast_address(window) : NULL;
    mp_barrier();
    if (test->parameter == 2)
        mp_ok(xccl_comm_abort(test->comm));
    mp_ok(xccl_window_deregister(window));
    mp_equal(bindings(), before + (test->parameter != 0));
    if (test->parameter == 2)
        return;
    window = open_window(test, buffer, SHARD);
    mp_equal(bindings(), before + 1);
    mp_check(!address || multicast_address(window) == address);
}

MP_CASE(one_thread_of_a_block_fences, .layouts = "4", .fewest_ranks = 4, .most_ranks = 8,
        .needs = MP_NEEDS_PROCESSES)
{
    need_multicast(test);
    fake_gpus_alias_fences_call *fences = fake_gpus_need("nvswitch").alias_fences;
    uint8_t *buffer = mp_buffer(WINDOW_BYTES);
    xccl_switch_channel *channel = NULL;
    switch_arguments call = {.verb = SWITCH_BROADCAST, .own = buffer};
    mp_ok(xccl_switch_channel_create(open_window(test, buffer, WINDOW_BYTES), &channel));
    mp_ok(xccl_switch_channel_get_handle(channel, &call.channel));
    int before = fences();
    mp_launch(mp_kernel(&switch_kernel), 1, 64, &call);
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_equal(fences() - before, 4); /* on each side of two barriers */
    gather_in_place(test, buffer, 0);
    int in_gather = fences() - before - 4;
    mp_check(in_gather == 2 || in_gather == 4); /* it takes one block or two */
}

MP_CASE(a_channel_outlasts_a_peers_end_of_it, .layouts = "2", .fewest_ranks = 2)
{
    need_multicast(test);
    xccl_kernel *kernel = mp_kernel(&switch_lone_kernel);
    open_window(test, mp_buffer(SHARD), SHARD);
    uint8_t *buffer = mp_buffer(SHARD);
    xccl_window *window = open_window(test, buffer, SHARD);
    xccl_switch_channel *channel = NULL;
    switch_arguments call = {.own = mp_buffer(SHARD), .bytes = SHARD};
    mp_ok(xccl_switch_channel_create(window, &channel));
    mp_ok(xccl_switch_channel_get_handle(channel, &call.channel));
    if (test->rank != 0) {
        mp_ok(xccl_switch_channel_destroy(channel));
        mp_ok(xccl_window_deregister(window));
    }
    /* It must not take the place of the first. */
    uint8_t *later = mp_buffer(SHARD);
    open_window(test, later, SHARD);
    if (test->rank == 0) {
        mp_fill(call.own, SHARD, 1);
        mp_launch(kernel, 1, 32, &call);
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    }
    mp_barrier();
    mp_check_filled(buffer, SHARD, 1);
    mp_check_poisoned(later, SHARD);
}

MP_CASE(a_full_switch_is_asked_again, .layouts = "4", .fewest_ranks = 2, .most_ranks = 8,
        .flags = MP_ALONE)
{
    need_multicast(test);
    fake_gpus_take_slots_call *take_slots = fake_gpus_need("nvswitch").take_slots;
    for (int round = 0; round < 2; round++) { /* before the known-answer test, and after */
        mp_barrier();
        int holder = test->rank == 0 ? take_slots() : -1;
        mp_equal(free_slots(), 0);
        uint8_t *buffer = mp_buffer(WINDOW_BYTES);
        xccl_window *window = open_window(test, buffer, WINDOW_BYTES);
        mp_check(!multicast_address(window));
        gather_in_place(test, buffer, round);
        mp_ok(xccl_window_deregister(window));
        if (test->rank == 0)
            close(holder);
        window = open_window(test, buffer, WINDOW_BYTES);
        mp_check(multicast_address(window));
        gather_in_place(test, buffer, round + 2);
        mp_ok(xccl_window_deregister(window));
    }
}

/* The reference adds in rank order. */
MP_CASE(collectives_keep_their_bits, .layouts = "4 5", .fewest_ranks = 2,
        .environment = "XCCL_DETERMINISTIC=0 | XCCL_DETERMINISTIC=1")
{
    static const batch_trial trials[] = {
        {.collective = XCCL_ALLREDUCE, .dtype = XCCL_FLOAT32, .count = 8192},
        {.collective = XCCL_ALLREDUCE, .dtype = XCCL_BFLOAT16, .count = 4099},
        {.collective = XCCL_ALLREDUCE, .dtype = XCCL_FLOAT16, .count = 3},
        {.collective = XCCL_ALLREDUCE, .dtype = XCCL_FLOAT16, .op = XCCL_AVG, .count = 1001},
        {.collective = XCCL_ALLGATHER, .dtype = XCCL_FLOAT32, .count = 2048},
        {.collective = XCCL_ALLGATHER, .dtype = XCCL_UINT8, .count = 1003},
        {.collective = XCCL_BROADCAST, .dtype = XCCL_UINT8, .count = 20011, .root = 1},
    };
    enum { TOGETHER, IN_PLACE, PLAIN_INPUT, APART, RAGGED, PLACINGS };
    need_multicast(test);
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_open_window(batch);
    mp_check(xccl_comm_has_multicast(test->comm));
    for (size_t i = 0; i < PLACINGS * MP_COUNT(trials); i++) {
        batch_trial trial = trials[i % MP_COUNT(trials)];
        size_t placing = i / MP_COUNT(trials);
        trial.algorithm = "window";
        trial.in_place = placing == IN_PLACE;
        trial.home[REFERENCE_SEND] = placing == PLAIN_INPUT ? BATCH_PLAIN : BATCH_WINDOW;
        trial.home[REFERENCE_RECV] = BATCH_WINDOW;
        if (placing >= APART)
            trial.offset[REFERENCE_RECV] = (size_t)test->rank * (placing == APART ? 512 : 8);
        batch_add(batch, trial);
    }
    batch_finish(batch);
}

/* Behind a switch that drops every store, only the rank's own shard arrives. */
MP_CASE(large_calls_multicast_by_default, .layouts = "4", .fewest_ranks = 4, .most_ranks = 8,
        .flags = MP_FRESH)
{
    static const xccl_collective collectives[] = {XCCL_ALLREDUCE, XCCL_ALLGATHER, XCCL_BROADCAST};
    need_multicast(test);
    fake_gpus_break_switch_call *break_switch = fake_gpus_need("nvswitch").break_switch;
    size_t shard = 384 * (size_t)KIB;
    size_t bytes = shard * (size_t)test->size;
    uint8_t *input = mp_buffer(2 * bytes);
    uint8_t *output = input + bytes;
    open_window(test, input, 2 * bytes);
    mp_ok(xccl_memset(test->device, input, 0, bytes));
    break_switch();
    for (size_t i = 0; i < MP_COUNT(collectives); i++) {
        mp_note("%s", xccl_collective_name(collectives[i]));
        xccl_call call = {.struct_size = sizeof call,
                          .collective = collectives[i],
                          .dtype = XCCL_FLOAT32,
                          .send = input,
                          .recv = output,
                          .count = (collectives[i] == XCCL_ALLGATHER ? shard : bytes) / 4,
                          .stream = test->stream};
        mp_ok(xccl_submit(test->comm, &call));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        uint8_t *seen = mp_host_memory(bytes);
        mp_copy(seen, output, bytes);
        size_t arrived = 0;
        for (size_t at = 0; at < bytes; at++)
            arrived += seen[at] == 0;
        bool owns_nothing = collectives[i] == XCCL_BROADCAST && test->rank == call.root;
        mp_check(owns_nothing ? arrived == 0 : arrived >= shard / 2 && arrived < 2 * shard);
        mp_poison(output, bytes);
    }
}

/* Under test/fake_cuda/rack.sh, which makes the machines. */
MP_CASE(multicast_spans_a_rack, .layouts = "4", .fewest_ranks = 4, .needs = MP_NEEDS_PROCESSES)
{
    fake_gpus fake = fake_gpus_need("rack");
    mp_equal(xccl_comm_topology(test->comm)->hosts, 1);
    uint8_t *buffer = mp_buffer(WINDOW_BYTES);
    mp_check(multicast_address(open_window(test, buffer, WINDOW_BYTES)));
    int before = fake.alias_fences();
    gather_in_place(test, buffer, 0);
    mp_check(fake.alias_fences() > before);
}

/* Each host has an object of its own, and windows of another size. */
MP_CASE(hosts_bind_apart, .layouts = "2+2", .flags = MP_ALONE | MP_LISTED_LAYOUTS)
{
    int slots = free_slots();
    for (int i = 0; i < 3; i++) {
        size_t bytes = test->host == i % 2 ? 3 * MIB : SHARD;
        mp_check(multicast_address(open_window(test, mp_buffer(bytes), bytes)));
    }
    mp_equal(free_slots(), slots - 2);
}
