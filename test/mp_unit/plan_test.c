/* Bound and registered plans. */
#include "harness.h"
#include "plan_template.h"

#include <pthread.h>

enum { MOST_BYTES = 32 * 1001 };

static void destroy_plan(void *plan)
{
    xccl_plan_destroy(plan);
}

static xccl_plan *load(const plan_template *text)
{
    if (!xccl_built_with("json"))
        mp_skip("needs a build with jansson");
    xccl_plan *plan = NULL;
    mp_ok(plan_make(text, &plan));
    mp_defer(destroy_plan, plan);
    return plan;
}

/* As integers, the inputs equal the flags of the next calls; as floats, they add exactly. */
static uint32_t element(xccl_dtype dtype, int first_rank, int ranks, size_t index, int round)
{
    uint32_t whole = 0;
    for (int rank = first_rank; rank < first_rank + ranks; rank++)
        whole += (uint32_t)(index % 3 ? index * 7 + 1000 * (size_t)rank : 1) + (uint32_t)round +
                 (dtype == XCCL_FLOAT32 ? 0 : 0x80000000u);
    float real = (float)whole;
    if (dtype == XCCL_FLOAT32)
        memcpy(&whole, &real, sizeof whole);
    return whole;
}

static void *values(xccl_dtype dtype, int first_rank, int ranks, size_t bytes, int round)
{
    uint32_t *all = mp_host_memory(bytes);
    for (size_t i = 0; i < bytes / sizeof *all; i++)
        all[i] = element(dtype, first_rank, ranks, i, round);
    return all;
}

static xccl_plan_binding *bind_at(const mp_test *test, const plan_template *text, size_t offset,
                                  uint8_t **buffer)
{
    xccl_plan_binding *binding = NULL;
    *buffer = mp_buffer_of(MP_DEVICE_MEMORY, MOST_BYTES, offset);
    mp_ok(xccl_plan_bind(test->comm, load(text), *buffer, *buffer, MOST_BYTES, &binding));
    return binding;
}

static void run_rounds(const mp_test *test, const plan_template *text, size_t offset)
{
    static const size_t sizes[] = {MOST_BYTES, 32, 32, 4096, 4096, 4096, 96, MOST_BYTES};
    uint8_t *buffer = NULL;
    xccl_plan_binding *binding = bind_at(test, text, offset, &buffer);
    for (int round = 0; round < (int)MP_COUNT(sizes); round++) {
        size_t bytes = sizes[round];
        xccl_dtype dtype = round % 3 == 1 ? XCCL_FLOAT32 : XCCL_UINT32;
        mp_note("round %d, offset %zu", round, offset);
        mp_poison(buffer, MOST_BYTES);
        mp_copy(buffer, values(dtype, test->rank, 1, bytes, round), bytes);
        if (round % 4 == test->rank)
            mp_sleep(0.002);
        mp_ok(xccl_plan_run(binding, bytes, dtype, XCCL_SUM, test->stream));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_same(buffer, values(dtype, 0, 2, bytes, round), bytes);
        mp_check_poisoned(buffer + bytes, MOST_BYTES - bytes);
    }
    mp_barrier();
    mp_ok(xccl_plan_unbind(binding));
}

MP_CASE(every_operation, .most_ranks = 2, .parameters = RIGHT_PLANS,
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS,
        .environment = "XCCL_HOST_TEAM=1x1 | XCCL_HOST_TEAM=4x3 XCCL_FIRST_COUNT=4294967292 | "
                       "XCCL_HOST_TEAM=4x3 XCCL_PEER_ATOMICS=0")
{
    run_rounds(test, &right_plans[test->parameter], 64 * (size_t)test->rank);
    run_rounds(test, &right_plans[test->parameter], 4 + 8 * (size_t)test->rank);
}

/* Neither rank maps the other's buffer, so only one sees that it is not aligned. */
MP_CASE(ranks_differ_in_alignment, .most_ranks = 2, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS,
        .environment = "XCCL_HOST_TEAM=8x1")
{
    enum { BYTES = 256 << 10 };
    // clang-format off
    static const plan_template text = {SIMPLE,
        {MOVE(put, OWN(i, "^"), PEER_SCRATCH("0")) MEET
         MOVE(res, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@") "," PEER_SCRATCH("1")) MEET
         MOVE(copy, OWN(s, "1"), OWN(i, "^"))}};
    // clang-format on
    xccl_plan_binding *binding = NULL;
    uint8_t *buffer = mp_buffer_of(MP_DEVICE_MEMORY, BYTES, 4 * (size_t)test->rank);
    mp_ok(xccl_plan_bind(test->comm, load(&text), buffer, buffer, BYTES, &binding));
    mp_copy(buffer, values(XCCL_FLOAT32, test->rank, 1, BYTES, 0), BYTES);
    mp_ok(xccl_plan_run(binding, BYTES, XCCL_FLOAT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_same(buffer, values(XCCL_FLOAT32, 0, 2, BYTES, 0), BYTES);
    mp_barrier();
    mp_ok(xccl_plan_unbind(binding));
}

/* ThreadSanitizer cannot follow the order that packets get from a socket. */
MP_CASE(only_ports_cross_hosts, .layouts = "1+1", .needs = MP_NEEDS_PROCESSES,
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    void *buffer = mp_buffer(64);
    xccl_plan_binding *binding = NULL;
    mp_fails(xccl_plan_bind(test->comm, load(&right_plans[0]), buffer, buffer, 64, &binding),
             XCCL_UNSUPPORTED, "on another host");
    for (int i = RIGHT_PLANS - PORT_PLANS; i < RIGHT_PLANS; i++)
        run_rounds(test, &right_plans[i], 0);
}

/* `gpus` has ' for each double quote. */
static xccl_plan *load_custom(const char *header, const char *gpus)
{
    if (!xccl_built_with("json"))
        mp_skip("needs a build with jansson");
    size_t room = strlen(header) + strlen(gpus) + 100;
    char *text = mp_host_memory(room);
    snprintf(text, room, "{'name':'own','collective':'own','inplace':false,%s,'gpus':[%s]}", header,
             gpus);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    xccl_plan *plan = NULL;
    mp_ok(xccl_plan_parse(text, strlen(text), &plan));
    mp_defer(destroy_plan, plan);
    return plan;
}

/* A rank with one channel of each type, and one buffer of the peer at the end of each. */
// clang-format off
#define RANK(id, peer, buffer, port_peer, blocks) \
    "{'id':" #id ",'input_chunks':1,'output_chunks':1,'scratch_chunks':2," \
    "'channels':[{'channel_type':'memory','connected_to':[" #peer "]}," \
    "{'channel_type':'port','connected_to':[" #port_peer "]}],'semaphores':[{'init_value':0}]," \
    "'remote_buffers':[{'rank':" #peer ",'type':'" #buffer "','access_channel_types':['memory']}," \
    "{'rank':" #port_peer ",'type':'o','access_channel_types':['port']}]," \
    "'threadblocks':[" blocks "]}"
#define BLOCK(id, steps) \
    "{'id':" #id ",'channels':[{'channel_type':'memory','channel_ids':[0]}," \
    "{'channel_type':'port','channel_ids':[0]}]," \
    "'remote_buffer_refs':[{'access_channel_type':'memory','remote_buffer_ids':[0]}," \
    "{'access_channel_type':'port','remote_buffer_ids':[1]}],'ops':[" steps "{'name':'nop'}]}"

/* Rank 0 writes chunk 0 of rank 1's scratch. Rank 1 hands its input to rank 2 through chunk 1.
 * Rank 3 holds rank 2 back. */
static xccl_plan *load_relay(bool two_halves)
{
    return load_custom(two_halves ? SIMPLE ",'use_double_scratch_buffer':true" : SIMPLE,
        RANK(0, 1, s, 1, BLOCK(0, MOVE(put, OWN(i, "0"), PEER(0, "0")))) ","
        RANK(1, 2, s, 2, BLOCK(0, WAIT MOVE(copy, OWN(i, "0"), OWN(s, "1")) SIGNAL)) ","
        RANK(2, 1, s, 3, BLOCK(0, MEET PORT_WAIT MOVE(get, PEER(0, "1"), OWN(o, "0")))) ","
        RANK(3, 2, s, 2, BLOCK(0, PORT_SIGNAL)));
}

/* Rank 1 loads rank 0's input and posts it to rank 2. Rank 0 ends only once rank 3 has begun. */
static xccl_plan *load_handover(void)
{
    return load_custom(SIMPLE,
        RANK(0, 1, i, 3, BLOCK(0, SIGNAL) "," BLOCK(1, WAIT PORT_WAIT)) ","
        RANK(1, 0, i, 2, BLOCK(0, WAIT MOVE(get, PEER(0, "0"), OWN(o, "0")) SIGNAL
                                  PORT_WAIT POST(pwsf, OWN(o, "0"), PEER(0, "0")))) ","
        RANK(2, 1, i, 1, BLOCK(0, PORT_SIGNAL PORT_WAIT)) ","
        RANK(3, 0, i, 0, BLOCK(0, PORT_SIGNAL)));
}

/* Rank 0 sums the inputs of all three ranks into the outputs of ranks 0 and 2. */
static xccl_plan *load_two_groups(void)
{
#define GROUPS(id, peers, more, channels, steps) \
    "{'id':" #id ",'input_chunks':1,'output_chunks':1,'scratch_chunks':0,'channels':[" \
    "{'channel_type':'memory','connected_to':[" peers "]}," \
    "{'channel_type':'switch','buffer_type':'i','rank_groups':[{'ranks':[0,1,2]}]}" more "]," \
    "'threadblocks':[{'id':0,'channels':[" channels "],'ops':[" steps "{'name':'nop'}]}]}"
#define PAIR ",{'channel_type':'switch','buffer_type':'o','rank_groups':[{'ranks':[0,2]}]}"
#define TO_RANK_0 "{'channel_type':'memory','channel_ids':[0]}"
#define WITH_BOTH(name) STEP(name, ",'channel_type':'memory','channel_ids':[0,1]")
    return load_custom(SIMPLE,
        GROUPS(0, "1,2", PAIR,
               "{'channel_type':'memory','channel_ids':[0,1]},{'channel_type':'switch','channel_ids':[0,1]}",
               WITH_BOTH(wait) MOVE(glres, ALL("0"), "{'switch_channel_id':1,'index':0,'size':1}")
               WITH_BOTH(signal)) ","
        GROUPS(1, "0", "", TO_RANK_0, MEET) "," GROUPS(2, "0", PAIR, TO_RANK_0, MEET));
}

/* Each rank takes `count` steps, of which the first and the last bring its input to its output. */
static xccl_plan *load_long(int count)
{
    static const char idle[] = MOVE(copy, OWN(s, "0"), OWN(s, "1"));
    char *steps = mp_host_memory((size_t)count * sizeof idle);
    char *end = steps;
    for (int i = 2; i < count; i++)
        end = stpcpy(end, idle);
    size_t room = 2 * (size_t)(end - steps) + PLAN_TEXT_CAPACITY;
    char *gpus = mp_host_memory(room);
#define LONG(id, peer) \
    RANK(id, peer, i, peer, BLOCK(0, MOVE(copy, OWN(i, "0"), OWN(s, "0")) "%s" \
                                     MOVE(copy, OWN(s, "1"), OWN(o, "0"))))
    snprintf(gpus, room, LONG(0, 1) "," LONG(1, 0), steps, steps);
    return load_custom(SIMPLE, gpus);
}
// clang-format on

/* Shared memory holds neither its steps, nor the addresses of all its operands at once. */
MP_CASE(a_long_program, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    void *send = mp_buffer(256);
    void *recv = mp_buffer(256);
    xccl_plan_binding *binding = NULL;
    mp_fill(send, 256, mp_seed(test->rank, 0));
    mp_ok(xccl_plan_bind(test->comm, load_long(600), send, recv, 256, &binding));
    mp_ok(xccl_plan_run(binding, 256, XCCL_FLOAT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_check_filled(recv, 256, mp_seed(test->rank, 0));
    mp_ok(xccl_plan_unbind(binding));
}

MP_CASE(a_switch_sum_goes_to_a_smaller_group, .layouts = "3",
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    void *send = mp_buffer(256);
    void *recv = mp_buffer(256);
    xccl_plan_binding *binding = NULL;
    mp_copy(send, values(XCCL_UINT32, test->rank, 1, 256, 0), 256);
    mp_poison(recv, 256);
    mp_ok(xccl_plan_bind(test->comm, load_two_groups(), send, recv, 256, &binding));
    mp_ok(xccl_plan_run(binding, 256, XCCL_UINT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_barrier();
    if (test->rank == 1)
        mp_check_poisoned(recv, 256);
    else
        mp_same(recv, values(XCCL_UINT32, 0, 3, 256, 0), 256);
    mp_ok(xccl_plan_unbind(binding));
}

static void *give_up_soon(void *comm)
{
    mp_sleep(0.2);
    xccl_comm_fail(comm, xccl_fail(XCCL_SYSTEM_ERROR, "gave up"));
    return NULL;
}

/* Had rank 1 been slower, the caller on rank 0 could have reused its input before it was loaded. */
MP_CASE(loads_count_only_if_their_owner_succeeds, .layouts = "4 2+2", .parameters = 2,
        .needs = MP_NEEDS_PROCESSES, .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    bool stuck = test->parameter;
    xccl_plan *plan = load_handover();
    xccl_comm_config config = {sizeof config, .flags = XCCL_COMM_PRIMITIVES_ONLY};
    xccl_comm *comm = NULL;
    xccl_plan_binding *binding = NULL;
    void *send = mp_buffer(256);
    void *recv = mp_buffer(256);
    mp_fill(send, 256, mp_seed(test->rank, 0));
    mp_ok(mp_comm_create(&config, &comm));
    mp_ok(xccl_plan_bind(comm, plan, send, recv, 256, &binding));
    mp_barrier();
    pthread_t quitter;
    bool quits = stuck && test->rank == 0;
    if (quits)
        mp_equal(pthread_create(&quitter, NULL, give_up_soon, comm), 0);
    if (!stuck || test->rank != 3) {
        xccl_plan_run(binding, 256, XCCL_INT32, XCCL_SUM, test->stream);
        mp_equal(xccl_comm_synchronize(comm, test->stream) != XCCL_OK, stuck);
    }
    if (quits)
        pthread_join(quitter, NULL);
    if (!stuck && (test->rank == 1 || test->rank == 2))
        mp_check_filled(recv, 256, mp_seed(0, 0));
    mp_barrier();
}

/* In the larger calls, rank 0's chunk covers the one that rank 2 has yet to read. */
MP_CASE(a_new_size_waits_for_a_third_rank, .layouts = "4", .parameters = 2,
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    enum { SMALL = 64, LARGE = 256 };
    void *send = mp_buffer(LARGE);
    void *recv = mp_buffer(LARGE);
    xccl_plan_binding *binding = NULL;
    mp_fill(send, LARGE, mp_seed(test->rank, 0));
    mp_ok(xccl_plan_bind(test->comm, load_relay(test->parameter), send, recv, LARGE, &binding));
    if (test->rank == 0 || test->rank == 3)
        mp_sleep(test->rank ? 0.1 : 0.03);
    for (int call = 0; call < 2 + test->parameter; call++) {
        mp_ok(xccl_plan_run(binding, call ? LARGE : SMALL, XCCL_INT32, XCCL_SUM, test->stream));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        if (test->rank == 2)
            mp_check_filled(recv, call ? LARGE : SMALL, mp_seed(1, 0));
    }
    mp_barrier();
    mp_ok(xccl_plan_unbind(binding));
}

MP_CASE(replays_in_a_graph, .parameters = 2, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    uint8_t *buffer = NULL;
    xccl_plan_binding *binding = bind_at(test, &right_plans[test->parameter], 0, &buffer);
    xccl_graph *graph = NULL;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    mp_ok(xccl_plan_run(binding, 4096, XCCL_FLOAT32, XCCL_SUM, test->stream));
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    for (int round = 0; round < 9; round++) {
        mp_copy(buffer, values(XCCL_FLOAT32, test->rank, 1, 4096, round), 4096);
        mp_ok(xccl_graph_launch(graph, test->stream));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_same(buffer, values(XCCL_FLOAT32, 0, 2, 4096, round), 4096);
    }
    xccl_graph_destroy(graph);
}

MP_CASE(mistakes_fail_on_all_ranks, .flags = MP_LISTED_LAYOUTS)
{
    xccl_comm *comm = test->comm;
    xccl_plan *plan = load(&right_plans[0]);
    xccl_plan *own = load(&right_plans[test->rank]);
    uint8_t *buffer = mp_buffer(256);
    xccl_plan_binding *binding = NULL;
    mp_fails(xccl_plan_bind(comm, own, buffer, buffer, 64, &binding), XCCL_MISMATCH,
             "different plans");
    mp_fails(xccl_plan_register(comm, own, NULL, 0, 64), XCCL_MISMATCH, "different plans");
    mp_fails(xccl_plan_bind(comm, plan, buffer, buffer + 64 * test->rank, 64, &binding),
             XCCL_INVALID_ARGUMENT, "works in place");
    mp_fails(xccl_plan_register(comm, load(&(plan_template){SIMPLE, {SUM_DIRECTLY}}), NULL, 0, 64),
             XCCL_INVALID_ARGUMENT, "race");
    mp_check(!binding);
    mp_ok(xccl_plan_bind(comm, plan, buffer, buffer, 64, &binding));
    mp_fails(xccl_plan_run(binding, 48, XCCL_INT32, XCCL_SUM, test->stream), XCCL_INVALID_ARGUMENT,
             "multiple of 32");
    mp_fails(xccl_plan_run(binding, 96, XCCL_INT32, XCCL_SUM, test->stream), XCCL_INVALID_ARGUMENT,
             "bound to 64");
    mp_ok(xccl_plan_run(binding, 64, XCCL_INT32, XCCL_SUM, test->stream));
}

MP_CASE(a_wrong_plan_is_not_bound, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    static const struct {
        plan_template plan;
        const char *words;
    } rows[] = {
        {{SIMPLE, {SUM_DIRECTLY}}, "plan sample, at 64 bytes: race"},
        {{SIMPLE, {WAIT SIGNAL SUM_DIRECTLY MEET}}, "deadlock"},
        {{SIMPLE, {MEET SUM_DIRECTLY MEET SIGNAL}}, "left-over signal"},
        {{SIMPLE, {MEET SUM_DIRECTLY SUM_DIRECTLY MEET}}, "wrong result"},
    };
    uint8_t *buffer = mp_buffer(64);
    xccl_plan_binding *binding = NULL;
    for (size_t i = 0; i < MP_COUNT(rows); i++)
        mp_fails(xccl_plan_bind(test->comm, load(&rows[i].plan), buffer, buffer, 64, &binding),
                 XCCL_INVALID_ARGUMENT, rows[i].words);
    mp_check(!binding);
    run_rounds(test, &right_plans[0], 0);
}

/* The first half and the last two quarters make a whole, unless a chunk has 4n + 2 units. */
// clang-format off
#define SUM_PART(part, parts) STEP(rres, ON(memory, 0) ",'tbg_info':{'tb_id':" #part ",'tbg_size':" #parts "}" \
    FROM_TO(OWN(i, "@") "," PEER_INPUT("@"), OWN(i, "@") "," PEER_INPUT("@")))
static const plan_template in_parts = {SIMPLE, {MEET SUM_PART(0, 2) SUM_PART(2, 4) SUM_PART(3, 4) MEET}};
// clang-format on

MP_CASE(a_size_at_which_a_plan_is_wrong_is_refused, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    static const size_t units[] = {8, 6, 4, 6, 2, 4, 7};
    uint8_t *buffer = mp_buffer(256);
    xccl_plan_binding *binding = NULL;
    mp_ok(xccl_plan_bind(test->comm, load(&in_parts), buffer, buffer, 256, &binding));
    for (int round = 0; round < (int)MP_COUNT(units); round++) {
        size_t bytes = 32 * units[round];
        mp_copy(buffer, values(XCCL_UINT32, test->rank, 1, bytes, round), bytes);
        if (units[round] % 4 == 2) {
            mp_fails(xccl_plan_run(binding, bytes, XCCL_UINT32, XCCL_SUM, test->stream),
                     XCCL_INVALID_ARGUMENT, "wrong result");
            continue;
        }
        mp_ok(xccl_plan_run(binding, bytes, XCCL_UINT32, XCCL_SUM, test->stream));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_same(buffer, values(XCCL_UINT32, 0, 2, bytes, round), bytes);
    }
    mp_barrier();
    mp_ok(xccl_plan_unbind(binding));
}

MP_CASE(a_registered_plan_leaves_the_sizes_at_which_it_is_wrong,
        .flags = MP_FRESH | MP_LISTED_LAYOUTS)
{
    uint8_t *buffer = mp_buffer(256);
    mp_ok(xccl_plan_register(test->comm, load(&in_parts), NULL, 0, 256));
    for (size_t units = 8; units > 1; units--) {
        size_t bytes = 32 * units;
        xccl_call call = {sizeof call,        XCCL_ALLREDUCE,        XCCL_UINT32,
                          XCCL_SUM,           .send = buffer,        .recv = buffer,
                          .count = bytes / 4, .stream = test->stream};
        const char *name = NULL;
        mp_ok(xccl_algorithm_for(test->comm, &call, &name));
        if (units % 2 == 0)
            mp_equal(strcmp(name, "sample") == 0, units % 4 == 0);
        mp_copy(buffer, values(XCCL_UINT32, test->rank, 1, bytes, (int)units), bytes);
        mp_ok(xccl_submit(test->comm, &call));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_same(buffer, values(XCCL_UINT32, 0, 2, bytes, (int)units), bytes);
    }
}

MP_CASE(a_failed_peer_ends_the_wait, .parameters = 2,
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    xccl_plan *plan = load(&right_plans[test->parameter]);
    xccl_comm_config config = {sizeof config, .flags = XCCL_COMM_PRIMITIVES_ONLY};
    xccl_comm *comm = NULL;
    xccl_plan_binding *binding = NULL;
    void *buffer = mp_buffer(64);
    mp_ok(mp_comm_create(&config, &comm));
    mp_ok(xccl_plan_bind(comm, plan, buffer, buffer, 64, &binding));
    mp_barrier();
    if (test->rank == 1) {
        mp_sleep(0.05);
        xccl_comm_fail(comm, xccl_fail(XCCL_SYSTEM_ERROR, "gave up"));
    } else {
        xccl_plan_run(binding, 64, XCCL_INT32, XCCL_SUM, test->stream);
        mp_fails(xccl_comm_synchronize(comm, test->stream), XCCL_PEER_FAILED, "rank 1");
    }
}

MP_CASE(takes_over_its_calls, .flags = MP_FRESH | MP_LISTED_LAYOUTS,
        .environment = "XCCL_DETERMINISTIC=0 | XCCL_DETERMINISTIC=1")
{
    static const struct {
        size_t bytes;
        bool by_plan;
    } rows[] = {{32, false}, {64, true}, {100, false}, {4096, true}, {4128, false}};
    mp_ok(xccl_plan_register(test->comm, load(&right_plans[0]), NULL, 64, 4096));
    for (int i = 0; i < (int)MP_COUNT(rows); i++) {
        size_t bytes = rows[i].bytes;
        void *send = mp_buffer_of(MP_DEVICE_MEMORY, bytes, 4);
        xccl_call call = {sizeof call,        XCCL_ALLREDUCE,        XCCL_FLOAT32,
                          XCCL_SUM,           .send = send,          .recv = mp_buffer(bytes),
                          .count = bytes / 4, .stream = test->stream};
        const char *name = NULL;
        mp_ok(xccl_algorithm_for(test->comm, &call, &name));
        mp_equal(strcmp(name, "sample") == 0, rows[i].by_plan && test->variant == 0);
        mp_copy(send, values(XCCL_FLOAT32, test->rank, 1, bytes, i), bytes);
        mp_ok(xccl_submit(test->comm, &call));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_same(call.recv, values(XCCL_FLOAT32, 0, 2, bytes, i), bytes);
    }
}
