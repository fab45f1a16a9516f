/* Sends, receives and groups. */
#include "../fake_verbs/fake_verbs.h"
#include "harness.h"
#include "peers.h"

#define TEAMS "XCCL_HOST_TEAM=1x1 | XCCL_HOST_TEAM=2x3 XCCL_FIRST_COUNT=4294967290"

/* Words, one slot, and more slots than any pipe of these tests has. */
static const size_t sizes[] = {0, 1, 7, 2049, 4096, 16384, 70001, 1800016};
enum { LARGEST = 1800016 };

static int ahead(const mp_test *test, int distance)
{
    return (test->rank + distance + test->size) % test->size;
}

static void ring(const mp_test *test, xccl_comm *comm, const void *send, void *recv, size_t bytes)
{
    mp_ok(xccl_group_start());
    mp_ok(xccl_send(comm, send, bytes, XCCL_UINT8, ahead(test, 1), test->stream));
    mp_ok(xccl_recv(comm, recv, bytes, XCCL_UINT8, ahead(test, -1), test->stream));
    mp_ok(xccl_group_end());
}

static void *filled(size_t bytes, uint64_t seed)
{
    void *buffer = mp_buffer(bytes);
    mp_fill(buffer, bytes, seed);
    return buffer;
}

static void settle(const mp_test *test)
{
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
}

/* The host backend may report a failure from the call itself. */
static xccl_status outcome(const mp_test *test, xccl_status called)
{
    return called == XCCL_OK ? xccl_comm_synchronize(test->comm, test->stream) : called;
}

MP_CASE(a_ring_of_any_size_and_alignment, .layouts = "1 2 3 2+1", .environment = TEAMS)
{
    uint8_t *send = mp_buffer(LARGEST + 16);
    uint8_t *recv = mp_buffer(LARGEST + 32);
    for (size_t round = 0; round < 2 * MP_COUNT(sizes); round++) {
        size_t bytes = sizes[round / 2];
        size_t offset = round % 2 * (size_t)(test->rank + 1) % 16;
        mp_note("%zu bytes at offset %zu", bytes, offset);
        mp_fill(send + round % 2 * 3, bytes, mp_seed(test->rank, round));
        mp_poison(recv, bytes + 32);
        ring(test, test->comm, send + round % 2 * 3, recv + offset, bytes);
        settle(test);
        mp_check_filled(recv + offset, bytes, mp_seed(ahead(test, -1), round));
        mp_check_poisoned(recv, offset);
        mp_check_poisoned(recv + offset + bytes, 16);
    }
}

typedef struct message {
    int peer;
    bool sends;
    size_t bytes;
    uint64_t seed;
    void *buffer;
} message;

static message message_between(int sender, int receiver, size_t occurrence, size_t kinds)
{
    uint64_t seed = mp_seed(sender, (uint64_t)receiver * 1000 + occurrence);
    uint64_t state = seed;
    return (message){.bytes = sizes[mp_random(&state) % kinds], .seed = seed};
}

/* Each rank interleaves its pipes in an order of its own. */
static void exchange_with_all(const mp_test *test, size_t each, size_t kinds)
{
    size_t ways = 2 * (size_t)test->size;
    message *messages = mp_host_memory(ways * each * sizeof *messages);
    size_t *made = mp_host_memory(ways * sizeof *made);
    uint64_t state = mp_seed(test->rank, 1);
    mp_ok(xccl_group_start());
    for (message *next = messages; next < messages + ways * each; next++) {
        size_t way = mp_random(&state) % ways;
        while (made[way] == each)
            way = (way + 1) % ways;
        int peer = (int)(way / 2);
        *next = way % 2 ? message_between(test->rank, peer, made[way]++, kinds)
                        : message_between(peer, test->rank, made[way]++, kinds);
        next->peer = peer;
        next->sends = way % 2;
        next->buffer = next->sends ? filled(next->bytes, next->seed) : mp_buffer(next->bytes);
        mp_ok(
            next->sends
                ? xccl_send(test->comm, next->buffer, next->bytes, XCCL_INT8, peer, test->stream)
                : xccl_recv(test->comm, next->buffer, next->bytes, XCCL_INT8, peer, test->stream));
    }
    mp_ok(xccl_group_end());
    settle(test);
    for (size_t i = 0; i < ways * each; i++) {
        mp_note("%zu bytes from rank %d", messages[i].bytes, messages[i].peer);
        mp_check_filled(messages[i].buffer, messages[i].bytes, messages[i].seed);
    }
}

MP_CASE(a_group_progresses_in_any_order, .layouts = "1 2 4 2+2", .environment = TEAMS)
{
    exchange_with_all(test, 1, 3);
    exchange_with_all(test, 3, MP_COUNT(sizes));
}

MP_CASE(a_group_may_be_long, .layouts = "3 2+1")
{
    exchange_with_all(test, 41, MP_COUNT(sizes) - 1);
}

MP_CASE(many_ranks_exchange, .layouts = "8 4+4")
{
    exchange_with_all(test, 1, MP_COUNT(sizes) - 1);
}

/* Rank 1 answers only once it has both messages, and its calls are not grouped. */
MP_CASE(a_group_meets_single_calls, .layouts = "2 1+1", .fewest_ranks = 2)
{
    uint8_t *buffers[3] = {filled(LARGEST, 1), filled(LARGEST, 2), mp_buffer(LARGEST)};
    if (test->rank == 0) {
        mp_ok(xccl_group_start());
        mp_ok(xccl_recv(test->comm, buffers[2], LARGEST, XCCL_INT8, 1, test->stream));
        mp_ok(xccl_send(test->comm, buffers[0], LARGEST, XCCL_INT8, 1, test->stream));
        mp_ok(xccl_send(test->comm, buffers[1], LARGEST, XCCL_INT8, 1, test->stream));
        mp_ok(xccl_group_end());
    } else if (test->rank == 1) {
        mp_ok(xccl_recv(test->comm, buffers[2], LARGEST / 4, XCCL_INT32, 0, test->stream));
        mp_ok(xccl_recv(test->comm, buffers[0], LARGEST / 4, XCCL_INT32, 0, test->stream));
        mp_ok(xccl_send(test->comm, buffers[0], LARGEST / 4, XCCL_INT32, 0, test->stream));
    }
    settle(test);
    if (test->rank < 2)
        mp_check_filled(buffers[2], LARGEST, test->rank == 0 ? 2 : 1);
}

/* Rank 1 answers only once it has every piece. The second group makes the library's list grow,
 * which the graph of the first must survive. */
MP_CASE(a_long_group_meets_single_calls, .layouts = "2 1+1", .fewest_ranks = 2)
{
    enum { PIECE = 24, FEW = 200, MANY = 1100 };
    static const size_t rounds[] = {FEW, MANY, FEW};
    uint8_t *pieces = mp_buffer((size_t)MANY * PIECE);
    uint8_t *answer = mp_buffer((size_t)MANY * PIECE);
    xccl_graph *graphs[2] = {NULL, NULL};
    for (size_t round = 0; test->rank < 2 && round < MP_COUNT(rounds); round++) {
        size_t bytes = rounds[round] * PIECE;
        if (test->rank == 1) {
            for (size_t at = 0; at < bytes; at += PIECE)
                mp_ok(xccl_recv(test->comm, answer + at, PIECE, XCCL_INT8, 0, test->stream));
            mp_ok(xccl_send(test->comm, answer, bytes, XCCL_INT8, 0, test->stream));
        } else {
            mp_fill(pieces, bytes, round);
            if (round < MP_COUNT(graphs)) {
                mp_ok(xccl_graph_begin(test->device, test->stream));
                mp_ok(xccl_group_start());
                mp_ok(xccl_recv(test->comm, answer, bytes, XCCL_INT8, 1, test->stream));
                for (size_t at = 0; at < bytes; at += PIECE)
                    mp_ok(xccl_send(test->comm, pieces + at, PIECE, XCCL_INT8, 1, test->stream));
                mp_ok(xccl_group_end());
                mp_ok(xccl_graph_end(test->device, test->stream, &graphs[round]));
            }
            mp_ok(xccl_graph_launch(graphs[round % 2], test->stream));
        }
        settle(test);
        mp_check_filled(answer, bytes, round);
    }
    xccl_graph_destroy(graphs[0]);
    xccl_graph_destroy(graphs[1]);
}

/* A message goes round the ranks, each of which waits for it before it names the next. So rank 0's
 * group must send while one of its peers has yet to connect. */
MP_CASE(a_group_sends_before_all_peers_have_come, .layouts = "1+1+1 2+1 1+2", .parameters = 2,
        .flags = MP_LISTED_LAYOUTS)
{
    enum { BYTES = 70001 };
    int step = test->parameter ? 1 : -1;
    void *buffer = mp_buffer(BYTES);
    if (test->rank == 0) {
        mp_ok(xccl_group_start());
        mp_ok(xccl_recv(test->comm, buffer, BYTES, XCCL_INT8, ahead(test, -step), test->stream));
        mp_ok(xccl_send(test->comm, filled(BYTES, 3), BYTES, XCCL_INT8, ahead(test, step),
                        test->stream));
        mp_ok(xccl_group_end());
    } else {
        mp_ok(xccl_recv(test->comm, buffer, BYTES, XCCL_INT8, ahead(test, -step), test->stream));
        settle(test);
        mp_ok(xccl_send(test->comm, buffer, BYTES, XCCL_INT8, ahead(test, step), test->stream));
    }
    settle(test);
    mp_check_filled(buffer, BYTES, 3);
}

/* The collective makes its links while the group's pipes are connecting. */
MP_CASE(a_group_connects_over_infiniband, .layouts = "1+1+1",
        .needs = MP_NEEDS_THREADS | MP_NEEDS_HOST_BACKEND,
        .environment = "XCCL_NET=ib XCCL_IB_LIBRARY=" FAKE_VERBS
                       " | XCCL_NET=ib XCCL_IB_ATOMICS=0 XCCL_IB_LIBRARY=" FAKE_VERBS,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS | MP_FRESH)
{
    enum { BYTES = 70001 };
    fake_verbs_control *fake = fake_verbs_find();
    if (!fake)
        mp_skip("this build has no InfiniBand");
    mp_test on_card = *test;
    xccl_comm_config config = {.struct_size = sizeof config, .max_blocks = 2};
    mp_ok(mp_comm_create(&config, &on_card.comm));
    void *send = filled(BYTES, mp_seed(test->rank, 0));
    void *recv = mp_buffer(BYTES);
    mp_ok(xccl_group_start());
    mp_ok(xccl_barrier(on_card.comm, test->stream));
    ring(test, on_card.comm, send, recv, BYTES);
    mp_ok(xccl_group_end());
    settle(&on_card);
    mp_check_filled(recv, BYTES, mp_seed(ahead(test, -1), 0));
    mp_barrier(); /* a send ends before the proxy has carried it */
    mp_check(xccl_comm_traffic(on_card.comm, XCCL_TRANSPORT_IB) >= BYTES);
}

/* The first use of the peers falls in the capture, and the replays lap the flags. */
MP_CASE(a_graph_replays_with_new_data, .layouts = "3 2+1", .environment = TEAMS)
{
    enum { SMALL = 1000, LARGE = 300000 };
    uint8_t *send = mp_buffer(SMALL + LARGE);
    uint8_t *recv = mp_buffer(SMALL + LARGE);
    xccl_graph *graph = NULL;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    ring(test, test->comm, send, recv, SMALL);
    ring(test, test->comm, send + SMALL, recv + SMALL, LARGE);
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    for (uint64_t round = 0; round < 8; round++) {
        mp_fill(send, SMALL + LARGE, mp_seed(test->rank, round));
        mp_ok(xccl_graph_launch(graph, test->stream));
        settle(test);
        mp_check_filled(recv, SMALL + LARGE, mp_seed(ahead(test, -1), round));
    }
    xccl_graph_destroy(graph);
}

MP_CASE(groups_nest_and_hold_collectives, .layouts = "3 1+1")
{
    int32_t number = test->rank + 1;
    void *sum = mp_buffer(sizeof number);
    void *send = filled(LARGEST, mp_seed(test->rank, 0));
    void *recv = mp_buffer(LARGEST);
    mp_copy(sum, &number, sizeof number);
    mp_ok(xccl_group_start());
    for (int step = 0; step < 2; step++) {
        if (step == test->rank % 2)
            ring(test, test->comm, send, recv, LARGEST);
        else
            mp_ok(xccl_allreduce(test->comm, sum, sum, 1, XCCL_INT32, XCCL_SUM, test->stream));
    }
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    mp_same(sum, &number, sizeof number);
    mp_check_poisoned(recv, LARGEST);
    mp_ok(xccl_group_end());
    settle(test);
    number = test->size * (test->size + 1) / 2;
    mp_same(sum, &number, sizeof number);
    mp_check_filled(recv, LARGEST, mp_seed(ahead(test, -1), 0));
}

/* Neighbours name the communicators in opposite orders. */
MP_CASE(a_group_spans_communicators, .layouts = "2 1+1")
{
    xccl_comm *comms[2];
    xccl_stream streams[2];
    void *recv[2];
    xccl_comm_config config = {.struct_size = sizeof config, .max_blocks = 2};
    for (int i = 0; i < 2; i++) {
        mp_ok(mp_comm_create(&config, &comms[i]));
        mp_ok(xccl_stream_create(test->device, &streams[i]));
        recv[i] = mp_buffer(LARGEST);
    }
    mp_ok(xccl_group_start());
    for (int step = 0; step < 2; step++) {
        int i = (step + test->rank) % 2;
        mp_test on_stream = *test;
        on_stream.stream = streams[i];
        ring(&on_stream, comms[i], filled(LARGEST, mp_seed(test->rank, (uint64_t)i)), recv[i],
             LARGEST);
        mp_ok(xccl_barrier(comms[i], streams[i]));
    }
    mp_ok(xccl_group_end());
    for (int i = 0; i < 2; i++) {
        mp_ok(xccl_comm_synchronize(comms[i], streams[i]));
        mp_check_filled(recv[i], LARGEST, mp_seed(ahead(test, -1), (uint64_t)i));
        mp_ok(xccl_stream_destroy(test->device, streams[i]));
    }
}

MP_CASE(a_group_holds_all_of_its_streams, .needs = MP_NEEDS_GPU)
{
    xccl_stream other = NULL;
    mp_ok(xccl_stream_create(test->device, &other));
    void *source = filled(LARGEST, mp_seed(test->rank, 0));
    void *send = mp_buffer(LARGEST);
    void *recv = mp_buffer(LARGEST);
    void *copy = mp_buffer(LARGEST);
    mp_sleep(0.05 * test->rank);
    mp_ok(xccl_stream_copy(test->device, send, source, LARGEST, other));
    mp_ok(xccl_group_start());
    mp_ok(xccl_send(test->comm, send, LARGEST, XCCL_INT8, ahead(test, 1), other));
    mp_ok(xccl_recv(test->comm, recv, LARGEST, XCCL_INT8, ahead(test, -1), test->stream));
    mp_ok(xccl_group_end());
    mp_ok(xccl_stream_copy(test->device, copy, recv, LARGEST, other));
    mp_ok(xccl_comm_synchronize(test->comm, other));
    mp_check_filled(copy, LARGEST, mp_seed(ahead(test, -1), 0));
    mp_ok(xccl_stream_destroy(test->device, other));
}

/* The receiver's credits go to a rank that has left. */
MP_CASE(a_sender_may_leave_first, .layouts = "2 1+1", .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    enum { BYTES = 100 };
    xccl_comm *comm = NULL;
    void *buffer = test->rank == 0 ? filled(BYTES, 5) : mp_buffer(BYTES);
    mp_ok(mp_comm_create(NULL, &comm));
    if (test->rank == 0) {
        for (size_t bytes = 0; bytes <= BYTES; bytes += BYTES)
            mp_ok(xccl_send(comm, buffer, bytes, XCCL_INT8, 1, test->stream));
        mp_ok(xccl_comm_synchronize(comm, test->stream));
        mp_release(comm);
        mp_barrier();
        return;
    }
    mp_ok(xccl_recv(comm, NULL, 0, XCCL_INT8, 0, test->stream));
    mp_barrier();
    mp_ok(xccl_recv(comm, buffer, BYTES, XCCL_INT8, 0, test->stream));
    mp_sleep(0.1);
    mp_ok(xccl_comm_synchronize(comm, test->stream));
    mp_check_filled(buffer, BYTES, 5);
}

static const size_t mismatches[][2] = {{9, 8}, {0, 8}, {8, 0}, {LARGEST, 64}, {64, LARGEST}};

MP_CASE(sizes_that_differ_are_an_error, .layouts = "2 1+1", .parameters = MP_COUNT(mismatches),
        .flags = MP_LISTED_LAYOUTS)
{
    size_t bytes = mismatches[test->parameter][test->rank];
    void *buffer = test->rank == 0 ? filled(bytes, 1) : mp_buffer(bytes);
    mp_barrier();
    if (test->rank == 0) {
        xccl_status status =
            outcome(test, xccl_send(test->comm, buffer, bytes, XCCL_INT8, 1, test->stream));
        mp_check(status == XCCL_OK || status == XCCL_PEER_FAILED);
        return;
    }
    mp_fails(outcome(test, xccl_recv(test->comm, buffer, bytes, XCCL_INT8, 0, test->stream)),
             XCCL_MISMATCH, "from rank 0 in recv");
    mp_check_poisoned(buffer, bytes);
}

MP_CASE(a_missing_peer_is_a_timeout, .parameters = 3, .flags = MP_LISTED_LAYOUTS)
{
    enum { BEYOND_ANY_PIPE = 32 << 20 };
    size_t bytes = test->parameter == 0 ? 8 : BEYOND_ANY_PIPE;
    peers_shorten_kernel_waits(test->comm, 0.2);
    mp_barrier();
    if (test->rank != 0)
        return;
    void *buffer = mp_buffer(bytes);
    xccl_status status = test->parameter < 2
                             ? xccl_recv(test->comm, buffer, bytes, XCCL_INT8, 1, test->stream)
                             : xccl_send(test->comm, buffer, bytes, XCCL_INT8, 1, test->stream);
    mp_fails(outcome(test, status), XCCL_TIMED_OUT,
             test->parameter < 2 ? "for rank 1 in recv" : "for rank 1 in send");
}

static xccl_status to_self(const mp_test *test, uint8_t *buffer, size_t offset, size_t count)
{
    mp_ok(xccl_group_start());
    mp_ok(xccl_send(test->comm, buffer, 8, XCCL_INT8, test->rank, test->stream));
    mp_ok(xccl_recv(test->comm, buffer + offset, count, XCCL_INT8, test->rank, test->stream));
    return xccl_group_end();
}

MP_CASE(bad_input_is_refused, .layouts = "2")
{
    xccl_comm *comm = test->comm;
    uint8_t *buffer = mp_buffer(64);
    mp_fails(xccl_group_end(), XCCL_INVALID_USAGE, "xccl_group_start");
    mp_fails(xccl_send(NULL, buffer, 1, XCCL_INT8, 0, test->stream), XCCL_INVALID_ARGUMENT, "comm");
    mp_fails(xccl_send(comm, buffer, 1, XCCL_INT8, -1, test->stream), XCCL_INVALID_ARGUMENT,
             "peer -1");
    mp_fails(xccl_recv(comm, buffer, SIZE_MAX, XCCL_INT32, 0, test->stream), XCCL_INVALID_ARGUMENT,
             "overflow");
    mp_fails(xccl_send(comm, buffer, 1, XCCL_INT8, test->rank, test->stream), XCCL_INVALID_USAGE,
             "itself");
    mp_fails(to_self(test, buffer, 16, 9), XCCL_MISMATCH, "receives 9");
    mp_fails(to_self(test, buffer, 4, 8), XCCL_INVALID_ARGUMENT, "overlap");
    mp_ok(to_self(test, buffer, 0, 8));

    mp_ok(xccl_group_start());
    mp_fails(xccl_recv(comm, NULL, 1, XCCL_INT8, 0, test->stream), XCCL_INVALID_ARGUMENT, "NULL");
    ring(test, comm, filled(64, mp_seed(test->rank, 0)), buffer, 64);
    mp_ok(xccl_group_end());
    settle(test);
    mp_check_filled(buffer, 64, mp_seed(ahead(test, -1), 0));
}
