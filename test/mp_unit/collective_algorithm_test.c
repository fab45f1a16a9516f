/* The table of algorithms: reading it, forcing a row, and adding one. */
#include "collective_batch.h"

#include <string.h>

static const char *chosen(xccl_comm *comm, xccl_collective collective, size_t count)
{
    xccl_call call = {
        .struct_size = sizeof call, .collective = collective, .dtype = XCCL_INT32, .count = count};
    const char *name = NULL;
    mp_ok(xccl_algorithm_for(comm, &call, &name));
    return name;
}

static bool is_listed(const xccl_comm *comm, const char *name)
{
    for (size_t row = 0; xccl_algorithm_at(comm, row); row++)
        if (strcmp(xccl_algorithm_at(comm, row), name) == 0)
            return true;
    return false;
}

/* The other cases rely on this to reach each algorithm. */
MP_CASE(any_can_be_forced_at_any_size, .layouts = "2", .needs = MP_NEEDS_PEER_ACCESS)
{
    enum { SMALL = 1, LARGE = 64 * MIB };
    batch_open_window(batch_create(test, test->comm, KIB));
    const char *for_small = chosen(test->comm, XCCL_ALLREDUCE, SMALL);
    const char *for_large = chosen(test->comm, XCCL_ALLREDUCE, LARGE);
    const char *for_alltoall = chosen(test->comm, XCCL_ALLTOALL, SMALL);
    mp_check(strcmp(for_small, for_large) != 0);

    for (int algorithm = 1; algorithm < BATCH_ALGORITHMS; algorithm++) {
        const char *name = batch_algorithms[algorithm];
        mp_note("%s", name);
        mp_check(is_listed(test->comm, name));
        mp_ok(xccl_algorithm_force(test->comm, name));
        mp_check(strcmp(chosen(test->comm, XCCL_ALLREDUCE, SMALL), name) == 0);
        mp_check(strcmp(chosen(test->comm, XCCL_ALLREDUCE, LARGE), name) == 0);
        /* All-to-all has nothing to do in a second shot. */
        const char *expected = strcmp(name, "two_shot") == 0 ? for_alltoall : name;
        mp_check(strcmp(chosen(test->comm, XCCL_ALLTOALL, SMALL), expected) == 0);
    }

    mp_ok(xccl_algorithm_force(test->comm, NULL));
    mp_check(strcmp(chosen(test->comm, XCCL_ALLREDUCE, SMALL), for_small) == 0);
    mp_check(strcmp(chosen(test->comm, XCCL_ALLREDUCE, LARGE), for_large) == 0);
}

MP_CASE(a_setting_forces_one, .environment = "XCCL_ALGORITHM=pipeline")
{
    mp_check(strcmp(chosen(test->comm, XCCL_ALLREDUCE, 1), "pipeline") == 0);
}

MP_CASE(an_unknown_name_changes_nothing, .layouts = "2")
{
    mp_ok(xccl_algorithm_force(test->comm, "pipeline"));
    mp_fails(xccl_algorithm_force(test->comm, "carrier_pigeon"), XCCL_INVALID_ARGUMENT,
             "carrier_pigeon");
    mp_error_names("one_shot");
    mp_check(strcmp(chosen(test->comm, XCCL_ALLREDUCE, 1), "pipeline") == 0);
}

MP_CASE(an_unknown_setting_is_refused, .environment = "XCCL_ALGORITHM=carrier_pigeon")
{
    void *buffer = mp_buffer(4);
    mp_fails(xccl_allreduce(test->comm, buffer, buffer, 1, XCCL_INT32, XCCL_SUM, test->stream),
             XCCL_INVALID_ARGUMENT, "carrier_pigeon");
    mp_error_names("XCCL_ALGORITHM");
    mp_error_names("one_shot");
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_check_poisoned(buffer, 4);
    mp_ok(xccl_algorithm_force(test->comm, NULL));
    mp_check(is_listed(test->comm, chosen(test->comm, XCCL_ALLREDUCE, 1)));
}

/* A user's algorithm: small all-to-alls, carried between the CPUs. */
typedef struct courier {
    const mp_test *test;
    int launches;
    int releases;
} courier;

enum { COURIER_MOST_ELEMENTS = 4 };

static bool courier_accepts(void *state, const xccl_call *call)
{
    (void)state;
    return call->collective == XCCL_ALLTOALL && call->count <= COURIER_MOST_ELEMENTS;
}

static xccl_status courier_launch(void *state, const xccl_call *call)
{
    courier *self = state;
    size_t ranks = (size_t)self->test->size;
    size_t part = call->count * xccl_dtype_size(call->dtype);
    uint8_t *mine = mp_host_memory(ranks * part);
    uint8_t *all = mp_host_memory(ranks * ranks * part);
    mp_ok(xccl_stream_synchronize(self->test->device, call->stream));
    mp_copy(mine, call->send, ranks * part);
    mp_allgather(mine, all, ranks * part);
    for (size_t peer = 0; peer < ranks; peer++)
        mp_copy((uint8_t *)call->recv + peer * part,
                all + (peer * ranks + (size_t)self->test->rank) * part, part);
    self->launches++;
    return XCCL_OK;
}

static void courier_release(void *state)
{
    ((courier *)state)->releases++;
}

MP_CASE(a_user_adds_one, .layouts = "3", .flags = MP_NO_COMM, .needs = MP_NEEDS_PEER_ACCESS)
{
    courier state = {.test = test};
    xccl_comm *comm = NULL;
    mp_ok(mp_comm_create(NULL, &comm));
    xccl_algorithm algorithm = {sizeof algorithm, "courier", &state, courier_accepts, NULL,
                                courier_release,  0};
    mp_fails(xccl_algorithm_add(comm, &algorithm), XCCL_INVALID_ARGUMENT, "launch");
    mp_check(!is_listed(comm, "courier"));
    algorithm.launch = courier_launch;
    mp_ok(xccl_algorithm_add(comm, &algorithm));
    memset(&algorithm, 0, sizeof algorithm);
    mp_check(strcmp(xccl_algorithm_at(comm, 0), "courier") == 0);
    mp_check(strcmp(chosen(comm, XCCL_ALLTOALL, 1), "courier") == 0);

    static const struct {
        xccl_collective collective;
        size_t count;
        const char *forced;
        int launches;
    } rows[] = {
        {XCCL_ALLTOALL, 3, NULL, 1},       {XCCL_ALLTOALL, 0, NULL, 0},
        {XCCL_ALLTOALL, 5, NULL, 0},       {XCCL_ALLREDUCE, 3, NULL, 0},
        {XCCL_ALLTOALL, 4, "courier", 1},  {XCCL_ALLREDUCE, 3, "courier", 0},
        {XCCL_ALLTOALL, 3, "one_shot", 0},
    };
    call_batch *batch = batch_create(test, comm, MIB);
    for (size_t row = 0; row < MP_COUNT(rows); row++) {
        state.launches = 0;
        batch_add(batch, (batch_trial){.collective = rows[row].collective,
                                       .dtype = XCCL_INT32,
                                       .count = rows[row].count,
                                       .algorithm = rows[row].forced});
        batch_run(batch);
        mp_equal(state.launches, rows[row].launches);
    }

    mp_barrier();
    mp_equal(state.releases, 0);
    mp_release(comm);
    mp_equal(state.releases, 1);
}

static void add_courier(const mp_test *test, courier *state, const char *name, uint64_t traits)
{
    *state = (courier){.test = test};
    xccl_algorithm algorithm = {.struct_size = sizeof algorithm,
                                .name = name,
                                .state = state,
                                .accepts = courier_accepts,
                                .launch = courier_launch,
                                .traits = traits};
    mp_ok(xccl_algorithm_add(test->comm, &algorithm));
}

/* Makes and checks an all-to-all that a courier accepts. Returns how often `state` launched. */
static int launches_for(const mp_test *test, courier *state, uint64_t flags)
{
    enum { PART = COURIER_MOST_ELEMENTS };
    size_t bytes = (size_t)test->size * PART;
    uint8_t *send = mp_buffer(bytes), *recv = mp_buffer(bytes);
    for (int peer = 0; peer < test->size; peer++)
        mp_fill(send + (size_t)peer * PART, PART, mp_seed(test->rank, (uint64_t)peer));
    state->launches = 0;
    xccl_call call = {.struct_size = sizeof call,
                      .collective = XCCL_ALLTOALL,
                      .dtype = XCCL_UINT8,
                      .send = send,
                      .recv = recv,
                      .count = PART,
                      .stream = test->stream,
                      .flags = flags};
    mp_ok(xccl_submit(test->comm, &call));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    for (int peer = 0; peer < test->size; peer++)
        mp_check_filled(recv + (size_t)peer * PART, PART, mp_seed(peer, (uint64_t)test->rank));
    return state->launches;
}

MP_CASE(a_setting_names_one_that_is_added_later, .environment = "XCCL_ALGORITHM=Courier")
{
    courier named, later;
    mp_ok(xccl_barrier(test->comm, test->stream));
    add_courier(test, &named, "courier", 0);
    add_courier(test, &later, "later", 0); /* which would be asked first */
    mp_equal(launches_for(test, &named, 0), 1);
    mp_equal(later.launches, 0);
}

MP_CASE(traits_limit_the_calls_that_one_takes, .parameters = 4,
        .environment = "XCCL_DETERMINISTIC=0 | XCCL_DETERMINISTIC=1")
{
    /* By XCCL_DETERMINISTIC, then by traits: none, own order, lossy, both. */
    static const int plain[2][4] = {{1, 1, 0, 0}, {1, 0, 0, 0}};
    static const int asking[2][4] = {{1, 1, 1, 1}, {1, 0, 0, 0}};
    courier state;
    add_courier(test, &state, "courier", (uint64_t)test->parameter);
    for (int forced = 0; forced < 2; forced++) {
        mp_ok(xccl_algorithm_force(test->comm, forced ? "courier" : NULL));
        mp_equal(launches_for(test, &state, 0), plain[test->variant][test->parameter]);
        mp_equal(launches_for(test, &state, XCCL_CALL_ALLOW_LOSSY),
                 asking[test->variant][test->parameter]);
    }
}

MP_CASE(unknown_traits_and_flags_are_refused, .layouts = "1")
{
    xccl_algorithm algorithm = {.struct_size = sizeof algorithm,
                                .name = "courier",
                                .accepts = courier_accepts,
                                .launch = courier_launch,
                                .traits = 8};
    mp_fails(xccl_algorithm_add(test->comm, &algorithm), XCCL_INVALID_ARGUMENT, "traits");
    xccl_call call = {.struct_size = sizeof call, .dtype = XCCL_INT32, .flags = 1 << 20};
    mp_fails(xccl_submit(test->comm, &call), XCCL_INVALID_ARGUMENT, "flags");
}
