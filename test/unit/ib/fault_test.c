/* Set-up and faults, on the fake card. */
#include "rig.h"

#include "ib/transport.h"

#include <xccl/nic.h>

#include <stdlib.h>
#include <sys/resource.h>

enum { BYTES = 100000 };

static fake_verbs_control *fake;
static rig link;

static void use_fake(void)
{
    fake = rig_use_fake();
}

static void start(bool on_gpu)
{
    rig_open(&link, BYTES, on_gpu);
    rig_connect(&link, (xccl_connection_config){0});
}

static void finish(void)
{
    rig_close(&link);
    ck_assert_int_eq(fake->registrations, 0);
    ck_assert_int_eq(fake->pairs, 0);
}

static void note_port(void *ports, const xccl_nic_info *port)
{
    ((xccl_nic_info *)ports)[port->name[strlen("fake")] - '0'] = *port;
}

START_TEST(the_first_active_port_and_its_routable_gid_are_used)
{
    xccl_nic_info ports[3];
    unit_ok(xccl_nic_list(NULL, note_port, ports));
    ck_assert_str_eq(ports[0].unfit, "it is down");
    ck_assert(!ports[0].chosen && ports[1].chosen && !ports[2].chosen);
    ck_assert_str_eq(ports[1].gid, "::ffff:192.0.2.1");
    start(false);
    rig_send_all(&link);
    ck_assert_int_eq(fake->gid_index, 3);
    ck_assert_int_eq(fake->path_mtu, 4096);
    finish();
}
END_TEST

START_TEST(settings_override_the_choice)
{
    setenv("XCCL_IB_GID_INDEX", "1", 1);
    setenv("XCCL_IB_MTU", "512", 1);
    setenv("XCCL_IB_TRAFFIC_CLASS", "106", 1);
    setenv("XCCL_IB_SERVICE_LEVEL", "3", 1);
    start(false);
    rig_send_all(&link);
    ck_assert(fake->gid_index == 1 && fake->path_mtu == 512);
    ck_assert(fake->traffic_class == 106 && fake->service_level == 3);
    finish();
}
END_TEST

START_TEST(unequal_ports_agree_on_the_lesser_mtu)
{
    setenv("XCCL_IB_HCA", _i ? "fake2" : "fake1", 1);
    setenv("XCCL_TEST_IB_PEER", _i ? "fake1" : "fake2", 1);
    start(false);
    rig_send_all(&link);
    ck_assert_int_eq(fake->path_mtu, 1024);
    finish();
}
END_TEST

static const struct {
    const char *name, *value;
    xccl_status status;
    const char *words;
} obstacles[] = {
    {"XCCL_IB_HCA", "fake0", XCCL_UNSUPPORTED, "fake0:1: it is down; fake1:1: XCCL_IB_HCA leaves"},
    {"XCCL_IB_HCA", "fake1:x", XCCL_INVALID_ARGUMENT, "XCCL_IB_HCA is 'fake1:x'"},
    {"XCCL_IB_GID_INDEX", "6", XCCL_UNSUPPORTED, "no GID at XCCL_IB_GID_INDEX"},
    {"XCCL_IB_MTU", "1500", XCCL_INVALID_ARGUMENT, "XCCL_IB_MTU"},
    {"XCCL_IB_LIBRARY", "libabsent.so", XCCL_UNSUPPORTED, "install rdma-core"},
    {"XCCL_IB_LIBRARY", "libm.so.6", XCCL_UNSUPPORTED, "lacks"},
};

START_TEST(the_probe_says_why_not)
{
    setenv(obstacles[_i].name, obstacles[_i].value, 1);
    unit_fails(xccl_ib_probe(NULL), obstacles[_i].status, obstacles[_i].words);
}
END_TEST

START_TEST(registering_costs_nothing_without_a_connection)
{
    rig_open(&link, BYTES, true);
    ck_assert_int_eq(fake->opens, 0);
    finish();
}
END_TEST

START_TEST(lost_greetings_are_repeated)
{
    fake->datagrams_to_lose = 4;
    start(false);
    rig_send_all(&link);
    finish();
}
END_TEST

START_TEST(an_unreachable_port_is_named)
{
    setenv("XCCL_SILENCE_TIMEOUT", "0.05", 1);
    fake->datagrams_to_lose = 1000000;
    start(false);
    unit_ok(rig_write(&link, 0, 0, BYTES));
    ck_assert_int_eq(rig_flush(&link), XCCL_NETWORK_ERROR);
    ck_assert_ptr_nonnull(strstr(xccl_last_error(), "rank 1 has not answered over fake1:1"));
    ck_assert_ptr_nonnull(strstr(xccl_last_error(), "XCCL_NET=tcp"));
    finish();
}
END_TEST

START_TEST(ends_are_freed_once_both_have_let_go)
{
    start(false);
    rig_send_all(&link);
    rig_disconnect(&link, _i);
    rig_disconnect(&link, 1 - _i);
    /* Each rank keeps the one for greetings. */
    while (fake->pairs > 2)
        xccl_sleep_ns(1000000);
    finish();
}
END_TEST

START_TEST(a_card_without_atomics_signals_all_the_same)
{
    fake->lacks_atomics = true;
    start(false);
    rig_send_all(&link);
    void *endpoint = NULL;
    xccl_blob post;
    xccl_connection_config config = {.ib_mode = XCCL_IB_ATOMICS};
    unit_fails(link.table->post(link.ranks[0].transport, 1, &config, &endpoint, &post),
               XCCL_UNSUPPORTED, "fake1:1 has no atomics");
    finish();
}
END_TEST

START_TEST(bad_configs_and_posts_are_refused)
{
    const xccl_connection_config configs[] = {
        {.ib_mode = XCCL_IB_ATOMICS}, {.ib_mode = XCCL_IB_NO_ATOMICS}, {.ib_queue_pairs = 9}};
    rig_open(&link, BYTES, false);
    rig_rank *ranks = link.ranks;
    unit_fails(link.table->post(ranks->transport, 1, &configs[2], &ranks->endpoint, &ranks->post),
               XCCL_INVALID_ARGUMENT, "1 to 8");
    for (int i = 0; i < 2; i++)
        unit_ok(link.table->post(ranks[i].transport, 1 - i, &configs[i], &ranks[i].endpoint,
                                 &ranks[i].post));
    for (int i = 0; i < 2; i++)
        unit_fails(link.table->complete(ranks[i].endpoint, &ranks[1 - i].post), XCCL_MISMATCH,
                   "XCCL_IB_ATOMICS");
    ranks[1].post.bytes--;
    unit_fails(link.table->complete(ranks[0].endpoint, &ranks[1].post), XCCL_NETWORK_ERROR,
               "damaged");
    finish();
}
END_TEST

/* A write that goes inline locks only its target, so then it is the peer that fails. */
START_TEST(a_memlock_failure_says_what_to_raise)
{
    ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 << 10, 64 << 10}), 0);
    fake->most_locked_bytes = 64 << 10;
    start(false);
    xccl_status status = rig_write(&link, 0, 0, _i ? 8 : BYTES);
    unit_fails(status == XCCL_OK ? rig_flush(&link) : status, XCCL_NO_MEMORY,
               "may lock 64 KiB, so raise memlock: ulimit -l unlimited");
    ck_assert_int_eq(strstr(xccl_last_error(), "rank 1 refused") != NULL, _i);
    finish();
}
END_TEST

START_TEST(gpu_memory_is_staged_unless_it_passes_the_test)
{
    fake->refuses_gpu_memory = _i == 1;
    fake->corrupts_gpu_memory = _i == 2;
    start(true);
    size_t in_test = fake->gpu_bytes;
    rig_send_all(&link);
    ck_assert_uint_eq(fake->gpu_bytes - in_test, _i ? 0 : BYTES);
    finish();
}
END_TEST

START_TEST(the_receiver_checks_what_it_copies)
{
    setenv("XCCL_IB_STAGE", "gpu", 1);
    start(true);
    if (_i)
        rig_deregister(&link, &link.target);
    unit_ok(rig_write(&link, BYTES - 8, 0, 16));
    rig_add(&link, &link.counter, 0, 1);
    unit_fails(rig_flush(&link), XCCL_NETWORK_ERROR, _i ? "no longer registered" : "does not fit");
    ck_assert(!link.target.bytes[BYTES - 1] && !link.counter.bytes[0]);
    finish();
}
END_TEST

START_TEST(a_held_flush_stalls_no_other_connection)
{
    start(false);
    rig_send_all(&link);
    unit_ok(rig_flush(&link));
    fake->held_pair = fake->last_pair;
    rig_rank held[2] = {link.ranks[0], link.ranks[1]};
    uint64_t ticket = 0;
    xccl_progress progress;
    unit_ok(rig_write(&link, 0, 0, BYTES));
    unit_ok(link.table->flush(held[0].endpoint, &ticket));

    rig_connect(&link, (xccl_connection_config){0});
    for (int round = 0; round < 3; round++) {
        unit_ok(link.table->poll(held[0].endpoint, &progress));
        ck_assert_uint_lt(progress.flushed, ticket);
        rig_send_all(&link);
    }
    fake->held_pair = 0;
    unit_ok(link.table->poll(held[0].endpoint, &progress));
    ck_assert_uint_ge(progress.flushed, ticket);
    link.table->disconnect(held[0].endpoint);
    link.table->disconnect(held[1].endpoint);
    finish();
}
END_TEST

/* The sender may die as soon as its flush is done, while the receiver's thread still sleeps. */
START_TEST(a_flushed_signal_can_be_landed_at_once)
{
    fake->lacks_atomics = true;
    start(false);
    for (uint64_t sent = 1; sent <= 20; sent++) {
        xccl_sleep_ns(2000000);
        rig_add(&link, &link.counter, 0, 1);
        unit_ok(rig_flush(&link));
        xccl_ib_take_arrivals(link.ranks[1].transport, 0);
        ck_assert_uint_eq(__atomic_load_n((uint64_t *)link.counter.bytes, __ATOMIC_ACQUIRE), sent);
    }
    finish();
}
END_TEST

/* A dying process may lose its memory before its peers hear of it. */
START_TEST(a_fault_waits_for_the_news_of_a_tolerated_death)
{
    start(false);
    ((xccl_ib_transport *)link.ranks[0].transport)->setup.tolerates_deaths = true;
    rig_send_all(&link);
    rig_deregister(&link, &link.target);
    unit_ok(rig_write(&link, 0, 0, BYTES));
    xccl_progress progress;
    for (int poll = 0; poll < 10; poll++)
        unit_ok(link.table->poll(link.ranks[0].endpoint, &progress));
    xccl_health_depart(&link.ranks[0].health, 1);
    unit_ok(rig_flush(&link));
    finish();
}
END_TEST

UNIT_SUITE(ib_fault)
{
    tcase_add_checked_fixture(tests, use_fake, NULL);
    tcase_add_test(tests, the_first_active_port_and_its_routable_gid_are_used);
    tcase_add_test(tests, settings_override_the_choice);
    tcase_add_loop_test(tests, unequal_ports_agree_on_the_lesser_mtu, 0, 2);
    tcase_add_loop_test(tests, the_probe_says_why_not, 0, UNIT_COUNT(obstacles));
    tcase_add_test(tests, registering_costs_nothing_without_a_connection);
    tcase_add_test(tests, lost_greetings_are_repeated);
    tcase_add_test(tests, an_unreachable_port_is_named);
    tcase_add_loop_test(tests, ends_are_freed_once_both_have_let_go, 0, 2);
    tcase_add_test(tests, a_card_without_atomics_signals_all_the_same);
    tcase_add_test(tests, bad_configs_and_posts_are_refused);
    tcase_add_loop_test(tests, a_memlock_failure_says_what_to_raise, 0, 2);
    tcase_add_loop_test(tests, gpu_memory_is_staged_unless_it_passes_the_test, 0, 3);
    tcase_add_loop_test(tests, the_receiver_checks_what_it_copies, 0, 2);
    tcase_add_test(tests, a_held_flush_stalls_no_other_connection);
    tcase_add_test(tests, a_flushed_signal_can_be_landed_at_once);
    tcase_add_test(tests, a_fault_waits_for_the_news_of_a_tolerated_death);
}
