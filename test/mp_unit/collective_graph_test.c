/* A captured call is right at every replay, whatever ran in between. */
#include "collective_batch.h"

static void replay(const mp_test *test, xccl_graph *graph, int round)
{
    if (round % 5 == 0 && round / 5 % test->size == test->rank)
        mp_sleep(0.005);
    mp_ok(xccl_graph_launch(graph, test->stream));
}

/* An odd number of calls in a graph defeats a parity that the host keeps. */
MP_CASE(replays_mix_with_plain_calls, .layouts = "1 2 4 2+2")
{
    call_batch *batch = batch_create(test, test->comm, (size_t)test->size * MIB);
    batch_add(batch, (batch_trial){.dtype = XCCL_FLOAT32, .count = 4 * KIB / sizeof(float)});
    xccl_graph *single = batch_capture(batch, 0, 1);
    for (int round = 0; round < 100; round++) {
        batch_load(batch);
        replay(test, single, round);
        batch_check(batch);
    }

    batch_trial longer = {.dtype = XCCL_BFLOAT16, .count = 50001};
    batch_add(batch, longer);
    longer.collective = XCCL_ALLTOALL;
    batch_add(batch, longer);
    longer.collective = XCCL_ALLREDUCE;
    longer.in_place = true;
    batch_add(batch, longer);
    xccl_graph *triple = batch_capture(batch, 1, 3);
    batch_add(batch, (batch_trial){.dtype = XCCL_INT32, .count = 77});

    uint64_t shared = 1;
    for (int round = 0; round < 30; round++) {
        uint64_t first = mp_random(&shared) % 3;
        batch_load(batch);
        for (uint64_t turn = first; turn < first + 3; turn++) {
            if (turn % 3 == 2)
                batch_submit(batch, 4, 1);
            else
                replay(test, turn % 3 ? triple : single, round);
        }
        batch_check(batch);
    }
}

static void check_replays(call_batch *batch, xccl_graph *graph, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        batch_load(batch);
        replay(batch->test, graph, round);
        batch_check(batch);
    }
}

/* Every algorithm and collective in a window, an odd number of calls in all. */
static xccl_graph *capture_window_calls(call_batch *batch)
{
    batch_trial trial = {.dtype = XCCL_FLOAT16, .home = {BATCH_WINDOW, BATCH_WINDOW}};
    batch_open_window(batch);
    trial.count = 10007;
    batch_add_sweep(batch, trial);
    trial.count = 300007;
    batch_add(batch, trial);
    return batch_capture(batch, 0, batch->size);
}

static call_batch *create_for_window_calls(const mp_test *test)
{
    return batch_create(test, test->comm, (size_t)(3 * test->size + 4) * MIB / 2);
}

MP_CASE(replays_outlive_a_window, .layouts = "2 3")
{
    call_batch *batch = create_for_window_calls(test);
    xccl_graph *graph = capture_window_calls(batch);
    check_replays(batch, graph, 3);

    /* Deregistering is local, so for a while only some ranks have done it. */
    if (test->rank == 0)
        mp_ok(xccl_window_deregister(batch->window));
    check_replays(batch, graph, 2);
    if (test->rank != 0)
        mp_ok(xccl_window_deregister(batch->window));
    check_replays(batch, graph, 2);

    /* A new window may take the old one's place in the table, but not its calls. */
    size_t bytes = batch->arenas[BATCH_WINDOW].bytes;
    void *other = mp_buffer(bytes);
    mp_ok(xccl_window_register(test->comm, other, bytes, &batch->window));
    check_replays(batch, graph, 2);
    mp_check_poisoned(other, bytes);
}

MP_CASE(replays_on_odd_teams, .layouts = "2", .needs = MP_NEEDS_HOST_BACKEND,
        .environment = "XCCL_HOST_TEAM=2x3 | XCCL_HOST_TEAM=3x2")
{
    call_batch *batch = create_for_window_calls(test);
    check_replays(batch, capture_window_calls(batch), 3);
}

MP_CASE(replays_survive_the_first_window, .layouts = "2")
{
    call_batch *batch = batch_create(test, test->comm, (size_t)test->size * MIB);
    batch_add_sweep(batch, (batch_trial){.dtype = XCCL_INT32, .count = 3001});
    xccl_graph *graph = batch_capture(batch, 0, batch->size);
    check_replays(batch, graph, 1);

    batch_arena *arena = &batch->arenas[BATCH_PLAIN];
    mp_ok(xccl_window_register(test->comm, arena->device, arena->bytes, &batch->window));
    check_replays(batch, graph, 2);
    batch_finish(batch);
}

MP_CASE(replays_read_a_device_scalar_afresh, .layouts = "1 3 2+1")
{
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_trial trial = {.dtype = XCCL_BFLOAT16, .op = XCCL_PREMUL_SUM, .device_scalar = true};
    trial.count = 999;
    batch_add_algorithms(batch, trial);
    check_replays(batch, batch_capture(batch, 0, batch->size), 3);
}

/* One rank captures a call that the others make plainly. */
MP_CASE(ranks_need_not_all_capture, .layouts = "2 1+1")
{
    call_batch *batch = batch_create(test, test->comm, (size_t)test->size * MIB);
    batch_add_sweep(batch, (batch_trial){.dtype = XCCL_FLOAT32, .count = 2001});
    if (test->rank == 0) {
        check_replays(batch, batch_capture(batch, 0, batch->size), 3);
        return;
    }
    for (int round = 0; round < 3; round++) {
        batch_load(batch);
        batch_submit(batch, 0, batch->size);
        batch_check(batch);
    }
}

/* Each call works in place on what the one before left, on a stream that nothing else orders. */
MP_CASE(replays_and_plain_calls_keep_their_order_across_streams, .layouts = "3 2+1")
{
    enum { COUNT = 30011, STREAMS = 3, TURNS = 8 };
    uint32_t ranks = (uint32_t)test->size;
    uint32_t *values = mp_host_memory(COUNT * sizeof *values);
    void *buffer = mp_buffer(COUNT * sizeof *values);
    for (uint32_t index = 0; index < COUNT; index++)
        values[index] = index * ranks + (uint32_t)test->rank;
    mp_copy(buffer, values, COUNT * sizeof *values);
    xccl_stream streams[STREAMS];
    for (int i = 0; i < STREAMS; i++)
        mp_ok(xccl_stream_create(test->device, &streams[i]));
    mp_ok(xccl_barrier(test->comm, streams[0]));
    mp_ok(xccl_comm_synchronize(test->comm, streams[0]));

    /* The others queue all while their first call still waits for this rank. */
    if (test->rank == 0)
        mp_sleep(0.1);
    mp_ok(xccl_allreduce(test->comm, buffer, buffer, COUNT, XCCL_UINT32, XCCL_SUM, streams[0]));
    xccl_graph *graph = NULL;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    for (int call = 0; call < 2; call++)
        mp_ok(
            xccl_allreduce(test->comm, buffer, buffer, COUNT, XCCL_UINT32, XCCL_SUM, test->stream));
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    uint32_t factor = 1;
    for (int turn = 1; turn <= TURNS; turn++) {
        xccl_stream stream = streams[turn % STREAMS];
        bool replays = turn % 4 != 2;
        mp_ok(replays ? xccl_graph_launch(graph, stream)
                      : xccl_allreduce(test->comm, buffer, buffer, COUNT, XCCL_UINT32, XCCL_SUM,
                                       stream));
        factor *= replays ? ranks * ranks : ranks;
    }
    bool is_idle = false;
    while (!is_idle)
        mp_ok(xccl_order_is_idle(xccl_comm_order(test->comm), &is_idle));
    mp_ok(xccl_comm_status(test->comm));

    for (uint32_t index = 0; index < COUNT; index++)
        values[index] = (index * ranks * ranks + ranks * (ranks - 1) / 2) * factor;
    mp_same(buffer, values, COUNT * sizeof *values);
    xccl_graph_destroy(graph);
    for (int i = 0; i < STREAMS; i++)
        mp_ok(xccl_stream_destroy(test->device, streams[i]));
}
