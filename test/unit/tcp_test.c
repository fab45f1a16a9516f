/* The tcp transport by its table, on loopback. The tests play the peer themselves where they must
 * choose when bytes arrive, and call host memory a GPU's to take it through the bounce buffers. */
#include "suite.h"

#include "platform/gate.h"
#include "transport/tcp.h"
#include "transport/tcp_frame.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

enum { RANKS = 3, POISON = 0xa5, MIB = 1 << 20 };

typedef struct rank {
    xccl_status_block block;
    xccl_health health;
    xccl_carrier carrier;
} rank;

typedef struct region {
    xccl_range range;
    void *registration;
    xccl_tcp_target target;
} region;

static const xccl_secret secret = {"the job's own"};
static rank ranks[RANKS];
static xccl_device *device;
static const xccl_transport_table *table;
static void *gate_keeper; /* the endpoint for which rank 0 listens */
static xccl_address address;

#define eventually(condition) \
    while (!(condition))      \
    xccl_sleep_ns(200000)

/* Long enough for a wrong receiver to act, unless the machine is loaded; a right one never does. */
static void give_time(void)
{
    xccl_sleep_ns(20000000);
}

static void ignore_failure(void *user, xccl_status status, const char *message)
{
    (void)user;
    (void)status;
    (void)message;
}

static bool tolerates_deaths;

static void open_ranks(void)
{
    unit_ok(xccl_device_open(XCCL_BACKEND_HOST, 0, &device));
    xccl_address loopback = xccl_address_loopback(XCCL_FAMILY_IPV4);
    for (int number = 0; number < RANKS; number++) {
        rank *made = &ranks[number];
        xccl_health_init(&made->health, &made->block, number, 50, ignore_failure, NULL);
        xccl_transport_setup setup = {number,        RANKS,  device,
                                      &made->health, secret, tolerates_deaths};
        unit_ok(xccl_tcp_open(&setup, &loopback, &made->carrier));
    }
    table = ranks->carrier.table;
}

static void close_ranks(void)
{
    if (gate_keeper)
        table->disconnect(gate_keeper);
    for (int number = 0; number < RANKS; number++) {
        table->close(ranks[number].carrier.transport);
        xccl_health_finish(&ranks[number].health);
    }
    xccl_device_close(device);
}

static region share(int owner, void *pointer, size_t bytes, bool on_gpu)
{
    region made = {.range = {pointer, bytes, on_gpu}};
    xccl_blob key;
    unit_ok(table->register_range(ranks[owner].carrier.transport, &made.range, &made.registration,
                                  &key));
    unit_ok(xccl_tcp_key_decode(&key, &made.target));
    return made;
}

static xccl_status call_with(const xccl_secret *job, int number, int *socket)
{
    xccl_blob blob;
    if (!gate_keeper) {
        unit_ok(table->post(ranks->carrier.transport, 1, NULL, &gate_keeper, &blob));
        unit_ok(xccl_tcp_address_decode(&blob, &address));
    }
    xccl_secret proof = xccl_tcp_secret(job, 0);
    return xccl_gate_call(&address, &proof, xccl_tcp_label(1, number), xccl_patience_for(50, NULL),
                          socket);
}

/* A socket from rank 1 to rank 0. */
static int call(int number)
{
    int socket = -1;
    unit_ok(call_with(&secret, number, &socket));
    return socket;
}

static void send_bytes(int socket, const void *data, size_t bytes)
{
    unit_ok(xccl_socket_send(socket, data, bytes, xccl_patience_for(50, NULL)));
}

static void send_header(int socket, xccl_tcp_frame frame)
{
    uint8_t header[XCCL_TCP_HEADER_BYTES];
    xccl_tcp_frame_encode(&frame, header);
    send_bytes(socket, header, 3);
    send_bytes(socket, header + 3, sizeof header - 3);
}

static uint64_t read_word(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* Rank 0's end of a connection to `peer`, or to whatever listens at `elsewhere`. */
static void *connect_to(int peer, const xccl_address *elsewhere)
{
    void *mine = NULL;
    void *theirs = NULL;
    xccl_blob blob;
    unit_ok(table->post(ranks->carrier.transport, peer, NULL, &mine, &blob));
    unit_ok(table->post(ranks[peer].carrier.transport, 0, NULL, &theirs, &blob));
    if (elsewhere)
        xccl_tcp_address_encode(elsewhere, &blob);
    unit_ok(table->complete(mine, &blob));
    table->disconnect(theirs);
    return mine;
}

static xccl_status flush(void *endpoint)
{
    uint64_t ticket = 0;
    xccl_progress progress = {0};
    xccl_status status = table->flush(endpoint, &ticket);
    for (uint32_t turns = 0; status == XCCL_OK && progress.flushed < ticket; turns++) {
        status = table->poll(endpoint, &progress);
        xccl_host_pause(turns);
    }
    return status;
}

static const struct {
    xccl_tcp_frame frame; /* its region is added to the true one */
    xccl_status status;
    const char *words;
} bad_frames[] = {
    {{XCCL_TCP_WRITE, 0, 0, 9, 8}, XCCL_OUT_OF_RANGE, "8 bytes at offset 9"},
    {{XCCL_TCP_WRITE_PLAIN, 0, 0, 0, 17}, XCCL_OUT_OF_RANGE, "has 16 bytes"},
    {{XCCL_TCP_WRITE, 0, 0, UINT64_MAX - 7, 8}, XCCL_OUT_OF_RANGE, "out of range"},
    {{XCCL_TCP_WRITE, 0, 0, 8, UINT64_MAX}, XCCL_OUT_OF_RANGE, "out of range"},
    {{XCCL_TCP_ADD, 0, 0, 16, 1}, XCCL_OUT_OF_RANGE, "offset 16"},
    {{XCCL_TCP_ADD, 0, 0, 4, 1}, XCCL_INVALID_ARGUMENT, "aligned"},
    {{XCCL_TCP_WRITE, 0, 1, 0, 8}, XCCL_INVALID_USAGE, "no longer registered"},
    {{XCCL_TCP_WRITE, 0, 0 - (UINT64_C(1) << 32), 0, 8}, XCCL_INVALID_USAGE, "no longer"},
    {{(xccl_tcp_verb)0, 0, 0, 0, 8}, XCCL_NETWORK_ERROR, "unknown verb"},
};

START_TEST(a_bad_frame_fails_the_receiver_and_moves_nothing)
{
    open_ranks();
    uint64_t words[4] = {0};
    /* The next range takes the place of this one in the table. */
    table->deregister_range(share(0, words, sizeof words, false).registration);
    xccl_tcp_frame frame = bad_frames[_i].frame;
    frame.region += share(0, words + 1, 16, false).target.region;
    uint8_t bytes[XCCL_TCP_HEADER_BYTES + 32];
    memset(bytes, POISON, sizeof bytes);
    xccl_tcp_frame_encode(&frame, bytes);
    int socket = call(0);
    send_bytes(socket, bytes, sizeof bytes);

    eventually(xccl_health_check(&ranks->health) != XCCL_OK);
    unit_fails(xccl_health_check(&ranks->health), bad_frames[_i].status, bad_frames[_i].words);
    ck_assert(strstr(xccl_last_error(), "rank 1 sent"));
    xccl_socket_close(socket);
    close_ranks();
    ck_assert_uint_eq(words[0] | words[1] | words[2] | words[3], 0);
}
END_TEST

START_TEST(another_secret_is_turned_away)
{
    open_ranks();
    int socket = -1;
    ck_assert_int_eq(call_with(&(xccl_secret){"another"}, 0, &socket), XCCL_MISMATCH);
    xccl_socket_close(call(0));
    unit_ok(xccl_health_check(&ranks->health));
    close_ranks();
}
END_TEST

START_TEST(a_word_lands_only_whole)
{
    open_ranks();
    uint64_t words[3] = {0};
    const uint64_t sent[3] = {0x1111111111111111, 0x2222222222222222, 0x3333333333333333};
    uint64_t number = share(0, words, sizeof words, _i).target.region;
    int socket = call(0);
    send_header(socket, (xccl_tcp_frame){XCCL_TCP_WRITE, 0, number, 0, sizeof sent});
    send_bytes(socket, sent, 5);
    give_time();
    ck_assert_uint_eq(read_word(&words[0]), 0);
    send_bytes(socket, (const uint8_t *)sent + 5, 18);
    xccl_socket_close(socket);
    xccl_tcp_note_departure(ranks->carrier.transport, 1);
    eventually(xccl_health_has_departed(&ranks->health, 1));
    ck_assert(words[0] == sent[0] && words[1] == sent[1] && words[2] == 0);
    close_ranks();
}
END_TEST

/* The peer dies with a write unsent and its signal sent. The news comes before or after that. */
START_TEST(a_frame_that_never_comes_holds_up_no_departure)
{
    open_ranks();
    uint64_t counter = 0;
    uint64_t number = share(0, &counter, sizeof counter, false).target.region;
    const int sockets[] = {call(0), call(1)};
    if (_i)
        xccl_tcp_note_departure(ranks->carrier.transport, 1);
    xccl_socket_close(sockets[1]);
    give_time();
    send_header(sockets[0], (xccl_tcp_frame){XCCL_TCP_ADD, 0, number, 0, 1});
    send_header(sockets[0], (xccl_tcp_frame){XCCL_TCP_ADD, 2, number, 0, 7});
    xccl_socket_close(sockets[0]);
    give_time();
    if (!_i)
        xccl_tcp_note_departure(ranks->carrier.transport, 1);
    eventually(xccl_health_has_departed(&ranks->health, 1));
    ck_assert_uint_eq(counter, 1);
    unit_ok(xccl_health_check(&ranks->health));
    close_ranks();
}
END_TEST

/* The news comes never, before the reset, or after it. */
START_TEST(a_reset_is_a_failure_unless_the_peer_has_gone)
{
    tolerates_deaths = _i == 2;
    open_ranks();
    int socket = call(0);
    if (_i == 1)
        xccl_tcp_note_departure(ranks->carrier.transport, 1);
    struct linger resets = {.l_onoff = 1};
    ck_assert_int_eq(setsockopt(socket, SOL_SOCKET, SO_LINGER, &resets, sizeof resets), 0);
    xccl_socket_close(socket);
    give_time();
    if (_i == 2)
        xccl_tcp_note_departure(ranks->carrier.transport, 1);
    eventually(xccl_health_has_departed(&ranks->health, 1) || xccl_health_check(&ranks->health));
    ck_assert_int_eq(xccl_health_check(&ranks->health) == XCCL_OK, _i != 0);
    close_ranks();
}
END_TEST

START_TEST(an_add_and_a_departure_wait_for_other_sockets)
{
    open_ranks();
    uint64_t data[2] = {0};
    uint64_t counter = 0;
    const uint64_t sent[2] = {5, 6};
    uint64_t number = share(0, data, sizeof data, _i).target.region;
    uint64_t counter_number = share(0, &counter, sizeof counter, false).target.region;
    const int sockets[] = {call(0), call(1), call(2)};
    send_header(sockets[0], (xccl_tcp_frame){XCCL_TCP_ADD, 2, counter_number, 0, 7});
    xccl_socket_close(sockets[0]);
    xccl_tcp_note_departure(ranks->carrier.transport, 1);
    for (uint64_t part = 0; part < 2; part++) {
        send_header(sockets[1 + part],
                    (xccl_tcp_frame){XCCL_TCP_WRITE_PLAIN, 0, number, 8 * part, 8});
        give_time();
        ck_assert_uint_eq(read_word(&counter), 0);
        ck_assert(!xccl_health_has_departed(&ranks->health, 1));
        send_bytes(sockets[1 + part], &sent[part], 8);
        xccl_socket_close(sockets[1 + part]);
    }
    eventually(xccl_health_has_departed(&ranks->health, 1));
    ck_assert(counter == 7 && data[0] == 5 && data[1] == 6);
    close_ranks();
}
END_TEST

/* Two peers at once share the sender's bounce buffers. The bits of _i choose the kinds. */
START_TEST(every_path_delivers_to_two_peers)
{
    enum { BYTES = 9 * MIB + 13 };
    open_ranks();
    uint8_t *memory = calloc(RANKS, BYTES + 8);
    for (size_t i = 0; i < BYTES + 8; i++)
        memory[i] = (uint8_t)(i * 2654435761U >> 19);
    uint64_t counters[RANKS] = {0};
    void *endpoints[RANKS];
    for (int peer = 1; peer < RANKS; peer++) {
        region data = share(peer, memory + (size_t)peer * (BYTES + 8), BYTES + 8, _i & 1);
        region counter = share(peer, &counters[peer], 8, _i == 1);
        endpoints[peer] = connect_to(peer, NULL);
        xccl_transfer write = {.target = &data.target,
                               .target_offset = 3,
                               .amount = BYTES,
                               .source = {memory + peer, BYTES, _i & 2},
                               .is_packets = _i == 0};
        unit_ok(table->write(endpoints[peer], &write));
        unit_ok(
            table->add(endpoints[peer], &(xccl_transfer){.target = &counter.target, .amount = 1}));
    }
    for (int peer = 1; peer < RANKS; peer++) {
        unit_ok(flush(endpoints[peer]));
        eventually(read_word(&counters[peer]));
        const uint8_t *landed = memory + (size_t)peer * (BYTES + 8);
        ck_assert(!memcmp(landed + 3, memory + peer, BYTES) && !landed[2] && !landed[BYTES + 3]);
        table->disconnect(endpoints[peer]);
    }
    close_ranks();
    free(memory);
}
END_TEST

/* Rank 1 stops reading its stripes, since their frames wait for an add that is not yet polled. */
START_TEST(a_full_socket_stalls_no_other_peer_and_ends_on_abort)
{
    enum { BYTES = 64 * MIB };
    open_ranks();
    uint8_t *source = calloc(1, BYTES);
    uint8_t *target = calloc(1, BYTES);
    region stalled = share(1, target, BYTES, false);
    region flowing = share(2, target, BYTES, false);
    void *endpoints[] = {connect_to(1, NULL), connect_to(2, NULL)};
    unit_ok(table->add(endpoints[0], &(xccl_transfer){.target = &stalled.target}));
    xccl_transfer write = {
        .target = &stalled.target, .amount = BYTES, .source = {source, BYTES, _i}};
    unit_ok(table->write(endpoints[0], &write));
    give_time();
    write = (xccl_transfer){.target = &flowing.target, .amount = MIB, .source = {source, MIB, _i}};
    unit_ok(table->write(endpoints[1], &write));
    unit_ok(flush(endpoints[1]));

    xccl_health_fail(&ranks->health, XCCL_ABORTED, "aborted");
    table->disconnect(endpoints[0]);
    table->disconnect(endpoints[1]);
    free(source);
    close_ranks();
    free(target);
}
END_TEST

/* Rank 1's gate lets the first socket in and then answers no more, as a stopped process's does. */
static void *admit_one(void *gate)
{
    static int socket = -1;
    uint64_t label = 0;
    eventually(xccl_gate_admit(gate, &socket, &label) != XCCL_OK || socket >= 0);
    return &socket;
}

START_TEST(a_first_large_write_to_a_stopped_peer_stalls_no_other)
{
    static uint8_t source[MIB];
    static uint8_t target[MIB];
    open_ranks();
    xccl_address stopped = xccl_address_loopback(XCCL_FAMILY_IPV4);
    xccl_secret proof = xccl_tcp_secret(&secret, 1);
    int listener = -1;
    xccl_gate *gate = NULL;
    pthread_t keeper;
    void *admitted = NULL;
    unit_ok(xccl_socket_listen(&stopped, &listener));
    unit_ok(xccl_gate_create(listener, &proof, &gate));
    ck_assert_int_eq(pthread_create(&keeper, NULL, admit_one, gate), 0);
    void *endpoints[] = {connect_to(1, &stopped), connect_to(2, NULL)};
    pthread_join(keeper, &admitted);

    region flowing = share(2, target, MIB, false);
    xccl_transfer write = {
        .target = &flowing.target, .amount = MIB, .source = {source, MIB, false}};
    unit_ok(table->write(endpoints[0], &write));
    give_time();
    unit_ok(table->write(endpoints[1], &write));
    unit_ok(flush(endpoints[1]));
    unit_ok(xccl_health_check(&ranks->health));

    xccl_health_fail(&ranks->health, XCCL_ABORTED, "aborted");
    table->disconnect(endpoints[0]);
    table->disconnect(endpoints[1]);
    xccl_socket_close(*(int *)admitted);
    xccl_gate_destroy(gate);
    close_ranks();
}
END_TEST

/* Nothing listens at rank 1's address, and rank 1 either has left or lives on. */
START_TEST(a_refusal_is_a_failure_unless_the_peer_has_left)
{
    setenv("XCCL_SILENCE_TIMEOUT", "50ms", 1);
    open_ranks();
    xccl_address closed = xccl_address_loopback(XCCL_FAMILY_IPV4);
    /* Bound, so that the port is the test's own, but not listening. */
    struct sockaddr_storage system;
    socklen_t length = xccl_address_to_system(&closed, &system);
    int keeper = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(bind(keeper, (struct sockaddr *)&system, length) == 0 &&
              getsockname(keeper, (struct sockaddr *)&system, &length) == 0 &&
              xccl_address_from_system((struct sockaddr *)&system, &closed));
    void *endpoint = connect_to(1, &closed);
    unit_ok(table->add(endpoint, &(xccl_transfer){.target = &(xccl_tcp_target){0}}));
    if (_i) {
        xccl_tcp_note_departure(ranks->carrier.transport, 1);
        unit_ok(flush(endpoint));
    } else {
        unit_fails(flush(endpoint), XCCL_NETWORK_ERROR, "firewall");
    }
    table->disconnect(endpoint);
    close(keeper);
    close_ranks();
}
END_TEST

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && readdir(folder))
        count++;
    ck_assert(folder && closedir(folder) == 0);
    return count;
}

START_TEST(an_unused_transport_has_no_thread_and_no_socket)
{
    int threads = count_entries("/proc/self/task");
    int descriptors = count_entries("/proc/self/fd");
    open_ranks();
    uint64_t word = 0;
    share(0, &word, sizeof word, false);
    ck_assert_int_eq(count_entries("/proc/self/task"), threads);
    ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
    table->disconnect(connect_to(1, NULL));
    ck_assert_int_gt(count_entries("/proc/self/fd"), descriptors);
    close_ranks();
    ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
}
END_TEST

UNIT_SUITE(tcp)
{
    tcase_add_loop_test(tests, a_bad_frame_fails_the_receiver_and_moves_nothing, 0,
                        UNIT_COUNT(bad_frames));
    tcase_add_test(tests, another_secret_is_turned_away);
    tcase_add_loop_test(tests, a_word_lands_only_whole, 0, 2);
    tcase_add_loop_test(tests, an_add_and_a_departure_wait_for_other_sockets, 0, 2);
    tcase_add_loop_test(tests, a_frame_that_never_comes_holds_up_no_departure, 0, 2);
    tcase_add_loop_test(tests, a_reset_is_a_failure_unless_the_peer_has_gone, 0, 3);
    tcase_add_loop_test(tests, every_path_delivers_to_two_peers, 0, 4);
    tcase_add_loop_test(tests, a_full_socket_stalls_no_other_peer_and_ends_on_abort, 0, 2);
    tcase_add_test(tests, a_first_large_write_to_a_stopped_peer_stalls_no_other);
    tcase_add_loop_test(tests, a_refusal_is_a_failure_unless_the_peer_has_left, 0, 2);
    tcase_add_test(tests, an_unused_transport_has_no_thread_and_no_socket);
}
