/* All-to-all-v, against what each rank works out from a table of all counts. */
#include "collective_batch.h"

#include <string.h>

enum { EXPERTS = 8, TOP = 2, HIDDEN = 7168, MOST_TOKENS = 128, MOST_RANKS = 64 };

typedef struct exchange {
    const mp_test *test;
    size_t row_bytes;
    uint8_t *send;
    uint8_t *recv;
    uint64_t *arrays; /* five, in the layout's order */
    xccl_alltoallv_layout layout;
    uint64_t counts[MOST_RANKS][MOST_RANKS]; /* by sender, then receiver */
    uint64_t offsets[MOST_RANKS];            /* where the layout has recv_offsets */
    uint64_t round;
} exchange;

static exchange *open_exchange(const mp_test *test, size_t row_bytes, size_t send_rows,
                               size_t recv_rows)
{
    size_t size = (size_t)test->size;
    exchange *made = mp_host_memory(sizeof *made);
    uint64_t *arrays = mp_buffer(5 * size * sizeof *arrays);
    made->test = test;
    made->row_bytes = row_bytes;
    made->send = mp_buffer(send_rows * row_bytes);
    made->recv = mp_buffer(recv_rows * row_bytes);
    made->arrays = arrays;
    made->layout = (xccl_alltoallv_layout){.struct_size = sizeof made->layout,
                                           .row_elements = row_bytes,
                                           .send_capacity = send_rows,
                                           .recv_capacity = recv_rows,
                                           .send_counts = arrays,
                                           .send_offsets = arrays + size,
                                           .received_counts = arrays + 3 * size,
                                           .received_offsets = arrays + 4 * size};
    return made;
}

/* Gives each rank `rows` rows of the receive buffer, the last rank first. */
static void fix_offsets(exchange *state, uint64_t rows)
{
    size_t size = (size_t)state->test->size;
    for (size_t peer = 0; peer < size; peer++)
        state->offsets[peer] = (size - 1 - peer) * rows;
    mp_copy(state->arrays + 2 * size, state->offsets, size * sizeof(uint64_t));
    state->layout.recv_offsets = state->arrays + 2 * size;
}

static uint64_t seed_of(const exchange *state, int sender, int receiver)
{
    return mp_seed(sender, state->round * MOST_RANKS + (uint64_t)receiver);
}

/* The last rank's rows lie first, and an empty message has an offset that is no use. */
static void load(exchange *state)
{
    const mp_test *test = state->test;
    const uint64_t *counts = state->counts[test->rank];
    size_t bytes = (size_t)test->size * sizeof *counts;
    uint64_t offsets[MOST_RANKS];
    uint64_t row = 0;
    state->round++;
    for (int peer = test->size - 1; peer >= 0; row += counts[peer--]) {
        offsets[peer] = counts[peer] ? row : UINT64_MAX;
        mp_fill(state->send + row * state->row_bytes, counts[peer] * state->row_bytes,
                seed_of(state, test->rank, peer));
    }
    mp_copy(state->arrays, counts, bytes);
    mp_copy(state->arrays + test->size, offsets, bytes);
    mp_poison(state->layout.received_counts, 2 * bytes);
    mp_poison(state->recv, state->layout.recv_capacity * state->row_bytes);
}

static xccl_status call(const exchange *state)
{
    return xccl_alltoallv(state->test->comm, state->send, state->recv, &state->layout, XCCL_UINT8,
                          state->test->stream);
}

static xccl_status call_and_wait(const exchange *state)
{
    xccl_status status = call(state);
    return status == XCCL_OK ? xccl_comm_synchronize(state->test->comm, state->test->stream)
                             : status;
}

static void check(const exchange *state)
{
    const mp_test *test = state->test;
    uint64_t packed = 0;
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    for (int peer = 0; peer < test->size; peer++) {
        uint64_t rows = state->counts[peer][test->rank];
        uint64_t row = state->layout.recv_offsets ? state->offsets[peer] : packed;
        mp_note("round %d, %d rows from rank %d", (int)state->round, (int)rows, peer);
        mp_same(state->layout.received_counts + peer, &rows, sizeof rows);
        mp_same(state->layout.received_offsets + peer, &row, sizeof row);
        mp_check_filled(state->recv + row * state->row_bytes, rows * state->row_bytes,
                        seed_of(state, peer, test->rank));
        packed += rows;
    }
    if (!state->layout.recv_offsets)
        mp_check_poisoned(state->recv + packed * state->row_bytes,
                          (state->layout.recv_capacity - packed) * state->row_bytes);
}

MP_CASE(any_counts_arrive, .layouts = "1 2 3 4 2+1",
        .environment = "XCCL_HOST_TEAM=1x1 | XCCL_HOST_TEAM=2x3 XCCL_FIRST_COUNT=4294967290")
{
    static const uint64_t limits[] = {1, 3, 100, 2000, 300000, 2, 3000, 40000};
    size_t most = 300000 * (size_t)test->size;
    exchange *state = open_exchange(test, 3, most, most);
    uint64_t random = 1;
    for (size_t round = 0; round < MP_COUNT(limits); round++) {
        for (int sender = 0; sender < test->size; sender++)
            for (int receiver = 0; receiver < test->size; receiver++)
                state->counts[sender][receiver] = mp_random(&random) % limits[round];
        if (round == 2) /* one rank alone has too much for the mailbox */
            state->counts[0][test->size - 1] = 200000;
        if (round == 5)
            fix_offsets(state, 40000);
        load(state);
        mp_ok(call(state));
        check(state);
    }
}

MP_CASE(nothing_stays_queued_where_deaths_are_tolerated, .layouts = "1+1",
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    enum { ROWS = 300000 };
    mp_test tolerant = *test;
    xccl_comm_config config = {.struct_size = sizeof config, .flags = XCCL_COMM_TOLERATE_DEATHS};
    mp_ok(mp_comm_create(&config, &tolerant.comm));
    exchange *state = open_exchange(&tolerant, 3, ROWS, ROWS);
    char *report = mp_host_memory(XCCL_REPORT_CAPACITY);
    state->counts[0][1] = ROWS;
    for (int round = 0; round < 5; round++) {
        load(state);
        mp_ok(call_and_wait(state));
        mp_ok(xccl_comm_report(tolerant.comm, report, XCCL_REPORT_CAPACITY));
        mp_check(strstr(report, "none queued") && strstr(report, " 0 waiting"));
        check(state);
    }
}

MP_CASE(many_ranks_fill_their_buffers, .layouts = "8 4+4")
{
    size_t most = 20 * (size_t)test->size;
    exchange *state = open_exchange(test, 1000, most, most);
    for (int sender = 0; sender < test->size; sender++)
        for (int receiver = 0; receiver < test->size; receiver++)
            state->counts[sender][receiver] = 20;
    load(state);
    /* The group keeps a copy of the layout. */
    mp_ok(xccl_group_start());
    mp_ok(call(state));
    xccl_alltoallv_layout layout = state->layout;
    memset(&state->layout, 0, sizeof layout);
    mp_ok(xccl_group_end());
    state->layout = layout;
    check(state);
}

/* Each rank chooses its grid by its own capacities, which only rank 0 has to spare. */
MP_CASE(ranks_differ_in_capacity, .layouts = "3", .fewest_ranks = 3, .most_ranks = 8,
        .environment = "XCCL_HOST_TEAM=3x2")
{
    enum { FEW = 1000, MANY = 1 << 20 };
    size_t rows = test->rank == 0 ? 2 * MANY : FEW * (size_t)test->size;
    exchange *state = open_exchange(test, 7, rows, rows);
    for (uint64_t round = 0; round < 4; round++) {
        for (int sender = 0; sender < test->size; sender++)
            for (int receiver = 0; receiver < test->size; receiver++)
                state->counts[sender][receiver] = FEW - round - (uint64_t)(sender + 2 * receiver);
        state->counts[0][0] = round % 2 * MANY; /* which sends all ranks to the pipes */
        load(state);
        mp_ok(call(state));
        check(state);
    }
}

static void shift(const mp_test *test, const void *send, void *recv, size_t bytes, int distance)
{
    int to = (test->rank + distance) % test->size;
    int from = (test->rank + test->size - distance) % test->size;
    mp_ok(xccl_group_start());
    mp_ok(xccl_recv(test->comm, recv, bytes, XCCL_UINT8, from, test->stream));
    mp_ok(xccl_send(test->comm, send, bytes, XCCL_UINT8, to, test->stream));
    mp_ok(xccl_group_end());
}

/* It shares the mailbox with the collectives, and the pipes with sends and receives. */
MP_CASE(random_calls_share_its_scratch, .layouts = "2 4 2+1", .fewest_ranks = 2,
        .environment = "XCCL_HOST_TEAM=1x1 | XCCL_HOST_TEAM=2x1 XCCL_FIRST_COUNT=4294967280")
{
    enum { ROUNDS = 40, SHIFTS = 17, MOST = 1 << SHIFTS };
    uint64_t size = (uint64_t)test->size;
    exchange *state = open_exchange(test, 1, MOST * size, MOST * size);
    call_batch *batch = batch_create(test, test->comm, 4 * size * MOST);
    void *send = mp_buffer(MOST);
    void *recv = mp_buffer(MOST);
    uint64_t random = size;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t limit = (uint64_t)2 << mp_random(&random) % SHIFTS;
        for (uint64_t pair = 0; pair < size * size; pair++)
            state->counts[pair / size][pair % size] = mp_random(&random) % limit;
        size_t bytes = mp_random(&random) % MOST >> round % SHIFTS;
        int distance = (int)(mp_random(&random) % size);
        batch_trial trial = {.dtype = XCCL_UINT32, .op = XCCL_MAX, .payload = REFERENCE_FLAGS};
        trial.collective = (xccl_collective)(mp_random(&random) % REFERENCE_COLLECTIVES);
        trial.algorithm = batch_algorithms[round % BATCH_ALGORITHMS];
        trial.count = limit / 8;
        trial.root = distance;
        trial.late_seconds = mp_random(&random) % (2 * size) == (uint64_t)test->rank ? 0.001 : 0;
        batch_add(batch, trial);
        batch_load(batch);
        load(state);
        mp_fill(send, bytes, mp_seed(test->rank, round));

        batch_submit(batch, 0, 1);
        mp_ok(call(state));
        shift(test, send, recv, bytes, distance);
        batch_check(batch);
        check(state);
        mp_check_filled(recv, bytes,
                        mp_seed((test->rank + test->size - distance) % test->size, round));
        batch_run(batch);
    }
}

/* Once every rank has its data, the network has carried `bytes` more from this one, and the heads
 * of their slots. */
static void check_traffic(const mp_test *test, uint64_t *total, uint64_t bytes)
{
    uint64_t before = *total;
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_barrier();
    *total = xccl_comm_traffic(test->comm, xccl_comm_topology(test->comm)->network);
    mp_note("%zu bytes crossed for %zu", (size_t)(*total - before), (size_t)bytes);
    mp_check(*total - before >= bytes && *total - before <= bytes + bytes / 100);
}

MP_CASE(rows_and_messages_cross_the_network_once, .layouts = "1+1 2+2", .flags = MP_LISTED_LAYOUTS)
{
    enum { BYTES = 1800016 };
    int neighbours = test->size / 2;
    exchange *state = open_exchange(test, BYTES, (size_t)test->size, (size_t)test->size);
    uint64_t total = xccl_comm_traffic(test->comm, xccl_comm_topology(test->comm)->network);
    for (int sender = 0; sender < test->size; sender++)
        for (int receiver = 0; receiver < test->size; receiver++)
            state->counts[sender][receiver] = 1;
    load(state);
    mp_ok(call(state));
    check(state);
    check_traffic(test, &total, (uint64_t)neighbours * BYTES);
    shift(test, state->send, state->recv, BYTES, neighbours);
    check_traffic(test, &total, BYTES);
}

/* One rank has no tokens. With `crowded`, every token's first choice is expert 5. */
static void route(exchange *state, size_t tokens, bool crowded, uint64_t *random)
{
    int size = state->test->size;
    int idle = (int)(mp_random(random) % (uint64_t)size);
    memset(state->counts, 0, sizeof state->counts);
    for (int sender = 0; sender < size; sender++) {
        for (size_t token = 0; token < tokens && sender != idle; token++) {
            int first = crowded ? 5 : (int)(mp_random(random) % EXPERTS);
            int second = crowded ? 4 : (first + 1 + (int)(mp_random(random) % 7)) % EXPERTS;
            state->counts[sender][first * size / EXPERTS]++;
            state->counts[sender][second * size / EXPERTS]++;
        }
    }
}

MP_CASE(graphs_dispatch_tokens_to_experts, .layouts = "4 2+2", .most_ranks = EXPERTS)
{
    static const size_t tokens[] = {1, 8, MOST_TOKENS};
    static const size_t order[] = {1, 2, 0, 0, 1, 0, 2, 1};
    exchange *states[MP_COUNT(tokens)];
    xccl_graph *graphs[MP_COUNT(tokens)];
    for (size_t i = 0; i < MP_COUNT(tokens); i++) {
        size_t rows = TOP * tokens[i];
        exchange *state = open_exchange(test, 2 * (size_t)HIDDEN, rows, rows * (size_t)test->size);
        state->layout.row_elements = HIDDEN;
        mp_ok(xccl_graph_begin(test->device, test->stream));
        mp_ok(xccl_alltoallv(test->comm, state->send, state->recv, &state->layout, XCCL_BFLOAT16,
                             test->stream));
        mp_ok(xccl_graph_end(test->device, test->stream, &graphs[i]));
        states[i] = state;
    }
    uint64_t random = 7;
    for (size_t step = 0; step < MP_COUNT(order); step++) {
        size_t i = order[step];
        route(states[i], tokens[i], step >= 5, &random);
        load(states[i]);
        mp_ok(xccl_graph_launch(graphs[i], test->stream));
        check(states[i]);
    }
    for (size_t i = 0; i < MP_COUNT(tokens); i++)
        xccl_graph_destroy(graphs[i]);
}

static void expect_failure_on_rank_1(const exchange *state, xccl_status expected, const char *words)
{
    mp_barrier();
    if (state->test->rank == 1) {
        mp_fails(call_and_wait(state), expected, words);
        /* Only the block whose lane holds a stray message sees it; the others store their rows. */
        if (expected != XCCL_INVALID_USAGE)
            mp_check_poisoned(state->recv, state->layout.recv_capacity * state->row_bytes);
        return;
    }
    xccl_status status = call_and_wait(state);
    mp_check(status == XCCL_OK || status == XCCL_PEER_FAILED);
}

/* Few rows or many; past the end of the buffer, or into the rows of another rank. */
MP_CASE(one_row_too_many_is_an_overflow, .layouts = "4 2+1", .fewest_ranks = 2, .parameters = 4)
{
    size_t each = test->parameter % 2 ? 100 : 1;
    size_t rows = each * (size_t)test->size;
    exchange *state = open_exchange(test, test->parameter % 2 ? 2 * HIDDEN : 8, each + 1, rows);
    if (test->parameter >= 2)
        fix_offsets(state, each);
    for (int sender = 0; sender < test->size; sender++)
        state->counts[sender][1] = each;
    load(state);
    mp_ok(call(state));
    check(state);
    state->counts[test->size - 1][1]++;
    load(state);
    expect_failure_on_rank_1(state, XCCL_OVERFLOW, "give it more room");
}

MP_CASE(rows_past_the_send_buffer_are_an_error, .fewest_ranks = 2)
{
    exchange *state = open_exchange(test, 8, 4, 64);
    state->counts[1][0] = 4;
    load(state);
    state->layout.send_capacity = 3;
    expect_failure_on_rank_1(state, XCCL_OUT_OF_RANGE, "alltoallv");
}

MP_CASE(rows_of_another_size_are_an_error, .fewest_ranks = 2)
{
    exchange *state = open_exchange(test, test->rank == 1 ? 8 : 12, 4, 64);
    state->counts[0][1] = 1;
    load(state);
    mp_barrier();
    mp_check(call_and_wait(state) != XCCL_OK);
    mp_error_names("alltoallv in rows of 8 uint8");
    mp_error_names("alltoallv in rows of 12 uint8");
    mp_check_poisoned(state->recv, state->layout.recv_capacity * state->row_bytes);
}

MP_CASE(a_message_left_waiting_is_an_error, .fewest_ranks = 2, .parameters = 2)
{
    /* By the mailbox, or too large for it. */
    exchange *state = open_exchange(test, test->parameter ? 1 << 20 : 8, 1, 1);
    state->counts[0][1] = 1;
    load(state);
    if (test->rank == 0)
        mp_ok(xccl_send(test->comm, state->send, 8, XCCL_INT8, 1, test->stream));
    expect_failure_on_rank_1(state, XCCL_INVALID_USAGE, "another kind of message");
}

/* Calls with one field of the layout changed. */
#define refuses(state, field, value, words)                  \
    do {                                                     \
        xccl_alltoallv_layout good = (state)->layout;        \
        (state)->layout.field = (value);                     \
        mp_fails(call(state), XCCL_INVALID_ARGUMENT, words); \
        (state)->layout = good;                              \
    } while (0)

MP_CASE(bad_layouts_are_refused, .layouts = "2")
{
    exchange *state = open_exchange(test, 8, 4, 64);
    refuses(state, struct_size, 0, "struct_size");
    refuses(state, send_counts, NULL, "send_counts");
    refuses(state, received_counts, NULL, "received_counts");
    refuses(state, received_counts, state->arrays, "overlaps the array send_counts");
    refuses(state, send_counts, (void *)state->recv, "send_counts overlaps the receive buffer");
    refuses(state, received_counts, (void *)state->recv, "overlaps the receive buffer");
    refuses(state, received_offsets, (void *)state->send, "overlaps the send buffer");
    refuses(state, recv_capacity, SIZE_MAX / 4, "overflow");
    refuses(state, row_elements, SIZE_MAX, "overflow");
    mp_fails(xccl_alltoallv(test->comm, state->send, state->recv, NULL, XCCL_INT8, test->stream),
             XCCL_INVALID_ARGUMENT, "layout");
    mp_fails(xccl_alltoallv(test->comm, state->recv, state->recv, &state->layout, XCCL_INT8,
                            test->stream),
             XCCL_INVALID_ARGUMENT, "overlap");
    load(state);
    mp_ok(call(state));
    check(state);
}
