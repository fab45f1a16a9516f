/* Switch channels, on whichever back end the machine gives, and the all-reduce written on them. */
#include "collective_batch.h"
#include "switch_kernels.h"
#include "teams.h"

#include <string.h>

enum { WORDS = 1024, BYTES = 4 * WORDS };

typedef struct rig {
    const mp_test *test;
    uint8_t *buffer;
    xccl_window *window;
    xccl_switch_channel *channel;
    xccl_kernel *kernel;
    switch_arguments call;
} rig;

/* The last rank's buffer is the smallest. */
static rig make_rig(const mp_test *test, size_t misalignment)
{
    size_t bytes = BYTES + 16 * (size_t)(test->size - 1 - test->rank);
    rig made = {.test = test,
                .buffer = mp_buffer_of(MP_DEVICE_MEMORY, bytes, misalignment),
                .kernel = mp_kernel(&switch_kernel),
                .call = {.dtype = XCCL_INT32, .own = mp_buffer(BYTES), .bytes = BYTES}};
    mp_ok(xccl_window_register(test->comm, made.buffer, bytes, &made.window));
    mp_ok(xccl_switch_channel_create(made.window, &made.channel));
    mp_ok(xccl_switch_channel_get_handle(made.channel, &made.call.channel));
    mp_equal(made.call.channel.bytes, BYTES);
    return made;
}

static xccl_status run(const rig *with, int shape_index)
{
    teams_shape shape = teams_shape_at(with->test, shape_index % TEAMS_SHAPES);
    mp_launch(with->kernel, shape.blocks, shape.threads, &with->call);
    return xccl_comm_synchronize(with->test->comm, with->test->stream);
}

/* Small whole numbers, whose sums are exact in any order. */
static int32_t number_of(int rank, int index)
{
    return (rank * 37 + index * 11) % 201 - 100;
}

static const struct {
    xccl_dtype dtype;
    xccl_op op;
} reductions[] = {{XCCL_INT32, XCCL_SUM},
                  {XCCL_INT32, XCCL_MIN},
                  {XCCL_FLOAT32, XCCL_SUM},
                  {XCCL_FLOAT32, XCCL_MAX}};

/* Writes the reduction of the numbers of `count` ranks from `first` on. */
static void write_numbers(void *to, const switch_arguments *call, int first, int count)
{
    int32_t words[WORDS];
    for (int i = 0; i < WORDS; i++) {
        words[i] = number_of(first, i);
        for (int rank = first + 1; rank < first + count; rank++) {
            int32_t next = number_of(rank, i);
            if (call->op == XCCL_SUM)
                words[i] += next;
            else if ((next < words[i]) == (call->op == XCCL_MIN))
                words[i] = next;
        }
        float real = (float)words[i];
        if (call->dtype == XCCL_FLOAT32)
            memcpy(&words[i], &real, sizeof real);
    }
    mp_copy(to, words, sizeof words);
}

MP_CASE(loads_and_updates_reduce_over_all_ranks, .layouts = "1 3", .flags = MP_PRIMITIVES_ONLY,
        .needs = MP_NEEDS_PEER_ACCESS)
{
    static const switch_verb verbs[] = {SWITCH_LOAD_REDUCE, SWITCH_REDUCE, SWITCH_REDUCE_INTO};
    rig with = make_rig(test, 0);
    uint8_t expected[BYTES];
    for (int trial = 0; trial < (int)(MP_COUNT(verbs) * MP_COUNT(reductions)); trial++) {
        mp_note("trial %d", trial);
        with.call.verb = verbs[trial / (int)MP_COUNT(reductions)];
        with.call.dtype = reductions[trial % (int)MP_COUNT(reductions)].dtype;
        with.call.op = reductions[trial % (int)MP_COUNT(reductions)].op;
        bool updates = with.call.verb == SWITCH_REDUCE_INTO;
        if (updates && !xccl_comm_topology(test->comm)->peer_atomics)
            continue; /* the next case has these */
        write_numbers(with.buffer, &with.call, updates ? test->size : test->rank, 1);
        write_numbers(with.call.own, &with.call, test->rank, 1);
        write_numbers(expected, &with.call, 0, test->size + updates);
        mp_ok(run(&with, trial));
        mp_same(updates ? with.buffer : with.call.own, expected, BYTES);
    }
}

MP_CASE(an_update_is_refused_without_atomics, .environment = "XCCL_PEER_ATOMICS=0 XCCL_MULTICAST=0",
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS, .needs = MP_NEEDS_PEER_ACCESS)
{
    rig with = make_rig(test, 0);
    with.call.verb = SWITCH_REDUCE_INTO;
    mp_fill(with.call.own, BYTES, 1);
    /* The slower rank may hear of the other's failure first. */
    xccl_status own = run(&with, 0);
    mp_check(own != XCCL_OK);
    if (own == XCCL_UNSUPPORTED)
        mp_error_names("no atomics");
    xccl_status both[2];
    mp_allgather(&own, both, sizeof own);
    mp_check(both[0] == XCCL_UNSUPPORTED || both[1] == XCCL_UNSUPPORTED);
    mp_check_poisoned(with.buffer, BYTES);
}

MP_CASE(stores_reach_all_ranks, .layouts = "3", .parameters = 3, .flags = MP_PRIMITIVES_ONLY,
        .needs = MP_NEEDS_PEER_ACCESS)
{
    bool ragged = test->parameter == 2;
    size_t part = BYTES / (size_t)test->size / 16 * 16 - (ragged ? 3 : 0);
    rig with = make_rig(test, ragged ? (size_t)test->rank : 0);
    /* The channel keeps the peers' buffers mapped. */
    mp_ok(xccl_window_deregister(with.window));
    with.call.verb = test->parameter ? SWITCH_BROADCAST : SWITCH_STORE;
    with.call.offset = part * (size_t)test->rank;
    with.call.bytes = part;
    for (int round = 0; round < TEAMS_SHAPES; round++) {
        mp_fill(with.call.own, part, mp_seed(test->rank, (uint64_t)round));
        mp_ok(run(&with, round));
        for (int rank = 0; rank < test->size; rank++)
            mp_check_filled(with.buffer + part * (size_t)rank, part,
                            mp_seed(rank, (uint64_t)round));
        size_t used = part * (size_t)test->size;
        mp_check_poisoned(with.buffer + used, BYTES - used);
    }
    mp_ok(xccl_switch_channel_destroy(with.channel));
}

MP_CASE(a_bad_offset_fails_the_communicator, .layouts = "1", .parameters = 3,
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    rig with = make_rig(test, 0);
    bool misaligned = test->parameter == 2;
    with.call.verb = test->parameter ? SWITCH_STORE : SWITCH_BROADCAST;
    with.call.offset = misaligned ? 8 : BYTES;
    with.call.bytes = 16;
    mp_fill(with.call.own, BYTES, 1);
    mp_fails(run(&with, 0), misaligned ? XCCL_INVALID_ARGUMENT : XCCL_OUT_OF_RANGE,
             misaligned ? "offset 8 of a switch channel" : "limit is 4096");
    mp_check_poisoned(with.buffer, BYTES);
}

MP_CASE(a_setting_keeps_multicast_out, .environment = "XCCL_MULTICAST=0",
        .needs = MP_NEEDS_PEER_ACCESS)
{
    xccl_switch_kind kind = XCCL_SWITCH_MULTICAST;
    const char *reason = "";
    mp_ok(xccl_switch_channel_query(make_rig(test, 0).channel, &kind, &reason));
    mp_equal(kind, XCCL_SWITCH_PEERS);
    mp_check(strstr(reason, "XCCL_MULTICAST"));
    mp_check(!xccl_comm_has_multicast(test->comm));
}

MP_CASE(ranks_must_pass_the_same_window, .fewest_ranks = 2, .flags = MP_PRIMITIVES_ONLY,
        .needs = MP_NEEDS_PEER_ACCESS)
{
    xccl_window *first = make_rig(test, 0).window;
    xccl_window *second = make_rig(test, 0).window;
    xccl_switch_channel *channel = NULL;
    mp_fails(xccl_switch_channel_create(test->rank ? first : second, &channel), XCCL_MISMATCH,
             "different windows");
    mp_check(!channel);
}

/* The reference adds in rank order, which multicast need not. */
MP_CASE(allreduce_takes_buffers_anywhere, .layouts = "2 3", .fewest_ranks = 2,
        .environment = "XCCL_DETERMINISTIC=1", .needs = MP_NEEDS_PEER_ACCESS)
{
    static const batch_trial trials[] = {
        {.dtype = XCCL_FLOAT32, .count = 70001},
        {.dtype = XCCL_BFLOAT16, .count = 4099},
        {.dtype = XCCL_FLOAT16, .count = 1},
        {.dtype = XCCL_FLOAT16, .op = XCCL_AVG, .count = 1000},
        {.dtype = XCCL_INT64, .op = XCCL_MIN, .count = 777},
    };
    enum { TOGETHER, IN_PLACE, APART, RAGGED, ONE_OUTSIDE, PLACINGS };
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_open_window(batch);
    for (size_t i = 0; i < PLACINGS * MP_COUNT(trials); i++) {
        batch_trial trial = trials[i / PLACINGS];
        size_t placing = i % PLACINGS;
        trial.algorithm = "switch";
        trial.in_place = placing == IN_PLACE;
        trial.home[REFERENCE_SEND] = BATCH_WINDOW;
        trial.home[REFERENCE_RECV] =
            placing == ONE_OUTSIDE && test->rank == 1 ? BATCH_PLAIN : BATCH_WINDOW;
        if (placing == APART || placing == RAGGED)
            trial.offset[i % 2] = (size_t)test->rank * (placing == APART ? 512 : 8);
        batch_add(batch, trial);
    }
    batch_finish(batch);

    const char *name = NULL;
    xccl_call call = {.struct_size = sizeof call, .dtype = XCCL_FLOAT32, .count = MIB};
    mp_ok(xccl_algorithm_force(test->comm, "switch"));
    mp_ok(xccl_algorithm_for(test->comm, &call, &name));
    mp_check(strcmp(name, "switch") == 0);
}
