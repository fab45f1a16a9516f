/* Ranks that differ in a call all fail, and are told both calls. */
#include "collective_batch.h"

enum { COUNT = 1024, PLAIN = 0, GROUP, GRAPH, GRAPH_IN_WINDOWS, WAYS };

#define PLAINLY .environment = "XCCL_CHECK=0 XCCL_NET=tcp"
#define AHEAD .environment = "XCCL_CHECK=1 XCCL_NET=tcp"

static const uint64_t no_counts[XCCL_MAX_LOCAL_RANKS];

typedef struct side {
    batch_trial trial;
    const char *words;
} side;

#define SUM_OF(count_, dtype_, name)                                         \
    {                                                                        \
        {.dtype = (dtype_), .count = (count_)}, "allreduce of " name ", sum" \
    }
#define USUAL SUM_OF(COUNT, XCCL_FLOAT32, "1024 float32")

/* The second is what the last rank calls. */
static const side pairs[][2] = {
    {USUAL, SUM_OF(1000, XCCL_FLOAT32, "1000 float32")},
    {SUM_OF(200, XCCL_FLOAT32, "200 float32"), SUM_OF(136, XCCL_FLOAT32, "136 float32")},
    {SUM_OF(200, XCCL_FLOAT32, "200 float32"), SUM_OF(3, XCCL_FLOAT32, "3 float32")},
    {SUM_OF(8, XCCL_FLOAT32, "8 float32"), SUM_OF(8, XCCL_INT32, "8 int32")},
    {SUM_OF(2, XCCL_FLOAT32, "2 float32"), SUM_OF(4, XCCL_FLOAT16, "4 float16")},
    {SUM_OF(2, XCCL_FLOAT32, "2 float32"), USUAL},
    {SUM_OF(0, XCCL_FLOAT32, "0 float32"), SUM_OF(8, XCCL_FLOAT32, "8 float32")},
    {SUM_OF(1 << 20, XCCL_FLOAT32, "1048576 float32"), SUM_OF(8, XCCL_FLOAT32, "8 float32")},
    {SUM_OF(1 << 20, XCCL_FLOAT32, "1048576 float32"),
     SUM_OF(1 << 20, XCCL_INT32, "1048576 int32")},
    {SUM_OF(1 << 20, XCCL_FLOAT32, "1048576 float32"),
     SUM_OF(3 << 19, XCCL_FLOAT32, "1572864 float32")},
    {USUAL, SUM_OF(COUNT, XCCL_BFLOAT16, "1024 bfloat16")},
    {USUAL, SUM_OF(0, XCCL_FLOAT32, "0 float32")},
    {USUAL, {{XCCL_ALLGATHER, XCCL_FLOAT32, .count = COUNT}, "allgather of 1024 float32"}},
    {USUAL, {{XCCL_ALLREDUCE, XCCL_FLOAT32, XCCL_MAX, .count = COUNT}, "1024 float32, max"}},
    {{{XCCL_BROADCAST, XCCL_INT8, .count = 200000}, "broadcast of 200000 int8, root 0"},
     {{XCCL_BROADCAST, XCCL_INT8, .count = 200000, .root = 1}, "int8, root 1"}},
    {{{XCCL_BROADCAST, XCCL_INT8, .count = 16}, "broadcast of 16 int8, root 0"},
     {{XCCL_BROADCAST, XCCL_INT8, .count = 16, .root = 1}, "int8, root 1"}},
};

/* Whoever finds the difference first tells the others, who may hear before they have looked. */
static void expect_both(const mp_test *test, xccl_comm *comm, const char *one, const char *other)
{
    xccl_status status = xccl_comm_synchronize(comm, test->stream);
    if (status != XCCL_MISMATCH && status != XCCL_PEER_FAILED)
        mp_fail("the calls differ, but the status is '%s'", xccl_status_name(status));
    mp_error_names(one);
    mp_error_names(other);
}

static void destroy_graph(void *graph)
{
    xccl_graph_destroy(graph);
}

static xccl_graph *capture(const mp_test *test, xccl_comm *comm, const xccl_call *call)
{
    xccl_graph *graph;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    mp_ok(xccl_submit(comm, call));
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    mp_defer(destroy_graph, graph);
    return graph;
}

/* Its buffers have exactly the size of the call, and the harness checks the guards around them. */
static xccl_call call_of(const mp_test *test, const batch_trial *trial, size_t *bytes)
{
    size_t send = trial->count * xccl_dtype_size(trial->dtype);
    *bytes = trial->collective == XCCL_ALLGATHER ? send * (size_t)test->size : send;
    uint8_t *recv = *bytes ? mp_buffer(*bytes) : NULL;
    size_t own = trial->collective == XCCL_ALLGATHER ? send * (size_t)test->rank : 0;
    return (xccl_call){.struct_size = sizeof(xccl_call),
                       .collective = trial->collective,
                       .dtype = trial->dtype,
                       .op = trial->op,
                       .root = trial->root,
                       .send = recv ? recv + own : NULL,
                       .recv = recv,
                       .count = trial->count,
                       .stream = test->stream};
}

static void make_different_calls(const mp_test *test, const side pair[2], int way)
{
    xccl_comm *comm;
    mp_ok(mp_comm_create(NULL, &comm));
    mp_ok(xccl_barrier(comm, test->stream));
    size_t bytes;
    xccl_call call = call_of(test, &pair[test->rank == test->size - 1].trial, &bytes);
    if (way == GRAPH_IN_WINDOWS) {
        xccl_window *window;
        mp_ok(xccl_window_register(comm, bytes ? call.recv : mp_buffer(8), bytes ? bytes : 8,
                                   &window));
        mp_ok(xccl_algorithm_force(comm, "window"));
    }
    xccl_graph *graph = way >= GRAPH ? capture(test, comm, &call) : NULL;
    mp_ok(xccl_comm_synchronize(comm, test->stream));
    mp_barrier();

    if (way == GROUP)
        mp_ok(xccl_group_start());
    if (graph)
        mp_ok(xccl_graph_launch(graph, test->stream));
    else
        xccl_submit(comm, &call);
    if (way == GROUP)
        xccl_group_end();
    expect_both(test, comm, pair[0].words, pair[1].words);
    mp_barrier();
    mp_release(graph);
    mp_release(comm);
}

MP_CASE(calls_that_differ_fail_on_all_ranks, .layouts = "4 2+1 1+1+1+1", .fewest_ranks = 2, PLAINLY,
        .parameters = WAYS, .flags = MP_NO_COMM)
{
    for (size_t i = 0; i < MP_COUNT(pairs); i++) {
        mp_note("%s against %s", pairs[i][0].words, pairs[i][1].words);
        make_different_calls(test, pairs[i], test->parameter);
    }
}

MP_CASE(calls_that_are_compared_ahead_leave_their_buffers_alone, .layouts = "3 2+1",
        .fewest_ranks = 2, AHEAD)
{
    float given[8];
    for (int i = 0; i < 8; i++)
        given[i] = (float)(8 * test->rank + i);
    float *buffer = mp_buffer(sizeof given);
    mp_copy(buffer, given, sizeof given);
    mp_barrier();
    xccl_allreduce(test->comm, buffer, buffer, 8, XCCL_FLOAT32, test->rank ? XCCL_SUM : XCCL_MAX,
                   test->stream);
    expect_both(test, test->comm, "8 float32, sum", "8 float32, max");
    float after[8];
    mp_copy(after, buffer, sizeof after);
    for (int i = 0; i < 8; i++)
        mp_check(after[i] == given[i]);
}

MP_CASE(ranks_that_force_different_algorithms_are_told_so, .layouts = "3 1+1+1", .fewest_ranks = 3,
        PLAINLY)
{
    size_t bytes;
    xccl_call call = call_of(test, &pairs[0][0].trial, &bytes);
    mp_ok(xccl_algorithm_force(test->comm, test->rank ? "one_shot" : "pipeline"));
    mp_barrier();
    xccl_submit(test->comm, &call);
    expect_both(test, test->comm, pairs[0][0].words, "chose different algorithms");
}

static bool accepts_all(void *state, const xccl_call *call)
{
    return state && call;
}

static xccl_status launch_nothing(void *state, const xccl_call *call)
{
    (void)state;
    (void)call;
    return XCCL_OK;
}

MP_CASE(added_algorithms_are_compared_too, .layouts = "3 2+1", .fewest_ranks = 2, PLAINLY)
{
    xccl_algorithm idle = {.struct_size = sizeof idle,
                           .name = "idle",
                           .state = test->comm,
                           .accepts = accepts_all,
                           .launch = launch_nothing};
    mp_ok(xccl_algorithm_add(test->comm, &idle));
    size_t bytes;
    xccl_call call = call_of(test, &pairs[0][test->rank == 0].trial, &bytes);
    mp_barrier();
    xccl_submit(test->comm, &call);
    expect_both(test, test->comm, pairs[0][0].words, pairs[0][1].words);
}

MP_CASE(an_empty_call_takes_its_number, .layouts = "2 1+1", .fewest_ranks = 2, PLAINLY)
{
    size_t bytes;
    xccl_call call = call_of(test, &pairs[0][test->rank == 0].trial, &bytes);
    mp_ok(xccl_allreduce(test->comm, NULL, NULL, 0, XCCL_FLOAT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_barrier();
    xccl_submit(test->comm, &call);
    expect_both(test, test->comm, "allreduce (call 2)", pairs[0][1].words);
}

MP_CASE(an_alltoallv_differs_from_any_other_call, .layouts = "3 2+1", .fewest_ranks = 2, PLAINLY)
{
    uint64_t *zeros = mp_buffer(sizeof no_counts);
    mp_copy(zeros, no_counts, sizeof no_counts);
    xccl_alltoallv_layout layout = {.struct_size = sizeof layout,
                                    .send_counts = zeros,
                                    .send_offsets = zeros,
                                    .received_counts = mp_buffer(sizeof no_counts)};
    size_t bytes;
    xccl_call call = call_of(test, &pairs[0][0].trial, &bytes);
    mp_barrier();
    if (test->rank == 0)
        xccl_alltoallv(test->comm, NULL, NULL, &layout, XCCL_INT32, test->stream);
    else
        xccl_submit(test->comm, &call);
    expect_both(test, test->comm, "alltoallv in rows of 1 int32", pairs[0][0].words);
}

MP_CASE(graphs_are_compared_as_they_are_replayed, .layouts = "2 1+1", .fewest_ranks = 2, PLAINLY)
{
    xccl_graph *graphs[2];
    for (int i = 0; i < 2; i++) {
        size_t bytes;
        xccl_call call = call_of(test, &pairs[0][i].trial, &bytes);
        graphs[i] = capture(test, test->comm, &call);
    }
    for (int round = 0; round < 6; round++)
        mp_ok(xccl_graph_launch(graphs[round % 2], test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_barrier();
    mp_ok(xccl_graph_launch(graphs[test->rank == 0], test->stream));
    expect_both(test, test->comm, pairs[0][0].words, pairs[0][1].words);
}

MP_CASE(an_alltoallv_is_compared_by_its_rows, .layouts = "2 1+1", .fewest_ranks = 2, PLAINLY)
{
    uint64_t *zeros = mp_buffer(sizeof no_counts);
    mp_copy(zeros, no_counts, sizeof no_counts);
    xccl_alltoallv_layout layout = {.struct_size = sizeof layout,
                                    .row_elements = test->rank ? 7 : 9,
                                    .send_counts = zeros,
                                    .send_offsets = zeros,
                                    .received_counts = mp_buffer(sizeof no_counts)};
    mp_barrier();
    xccl_alltoallv(test->comm, NULL, NULL, &layout, XCCL_INT32, test->stream);
    expect_both(test, test->comm, "alltoallv in rows of 7 int32", "alltoallv in rows of 9 int32");
}

MP_CASE(comparisons_outlast_their_counter, .layouts = "3",
        .environment = "XCCL_FIRST_COUNT=4294967293")
{
    call_batch *batch = batch_create(test, test->comm, MIB);
    for (size_t count = 0; count < 8; count++)
        batch_add(batch, (batch_trial){.dtype = XCCL_INT32, .count = count});
    batch_finish(batch);
}

MP_CASE(equal_calls_pass_when_compared_ahead, .layouts = "1 3 2+1", AHEAD)
{
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_add_sweep(batch, (batch_trial){.dtype = XCCL_BFLOAT16, .count = 129});
    batch_add(batch, (batch_trial){.dtype = XCCL_INT32, .count = 0});
    batch_finish(batch);
}

MP_CASE(the_ranks_must_agree_on_the_setting, .layouts = "3", .fewest_ranks = 2,
        .environment = "XCCL_CHECK=", .needs = MP_NEEDS_PROCESSES, .flags = MP_NO_COMM | MP_FRESH)
{
    xccl_comm *comm = NULL;
    mp_ok(xccl_setting_suggest("XCCL_CHECK", test->rank == 1 ? "yes" : "0"));
    mp_fails(mp_comm_create(NULL, &comm), XCCL_MISMATCH,
             "XCCL_CHECK is 0 on rank 0 and 1 on rank 1");
    mp_check(!comm);
}
