#include "suite.h"

#include "platform/failure_text.h"
#include "platform/status_block.h"

static const struct {
    xccl_device_failure failure;
    const char *message;
} rows[] = {
    {{XCCL_TIMED_OUT, XCCL_IN_PACKET_WAIT, 5, 0, 813, 812, 812, "allreduce"},
     "rank 2 waited 30 s for rank 5 in allreduce (call 812): expected 813, saw 812"},
    {{XCCL_TIMED_OUT, XCCL_IN_GRID_BARRIER, -1, 0, 4, 3, 0, ""},
     "rank 2 waited 30 s in a grid barrier: expected 4, saw 3"},
    {{XCCL_PEER_FAILED, XCCL_IN_SEMAPHORE_WAIT, 0, 0, 1, 0, 0, "mine"},
     "rank 2 waited for rank 0 in mine, but that rank has left: expected 1, saw 0"},
    {{XCCL_OUT_OF_RANGE, XCCL_IN_TRANSFER, 1, 0, 64, 65, 0, ""},
     "rank 2 went out of range for rank 1 in a transfer: it reached 65, and the limit is 64"},
    {{XCCL_TIMED_OUT, 99, -1, 0, 0, 0, 0, ""}, "rank 2 waited 30 s in a kernel: expected 0, saw 0"},
};

START_TEST(failures_are_put_into_words)
{
    char message[XCCL_ERROR_CAPACITY];
    xccl_failure_describe(&rows[_i].failure, 2, 30, message, sizeof message);
    ck_assert_str_eq(message, rows[_i].message);
}
END_TEST

typedef struct rig {
    xccl_status_block block;
    xccl_health health;
    int announcements;
} rig;

static void count_announcement(void *user, xccl_status status, const char *message)
{
    ck_assert(status != XCCL_OK && message[0]);
    ((rig *)user)->announcements++;
}

static void start(rig *test)
{
    memset(test, 0, sizeof *test);
    xccl_health_init(&test->health, &test->block, 2, 30, count_announcement, test);
    unit_ok(xccl_health_check(&test->health));
}

START_TEST(a_host_failure_that_came_first_stays)
{
    rig test;
    start(&test);
    xccl_health_fail(&test.health, XCCL_PEER_FAILED, "rank 5 died");
    ck_assert_uint_eq(test.block.host_status, XCCL_PEER_FAILED);
    test.block.device = rows[0].failure;
    xccl_health_fail(&test.health, XCCL_ABORTED, "aborted");
    unit_fails(xccl_health_check(&test.health), XCCL_PEER_FAILED, "rank 5 died");
    ck_assert_int_eq(test.announcements, 1);
    xccl_health_finish(&test.health);
}
END_TEST

START_TEST(a_device_failure_that_came_first_stays_and_gains_its_label)
{
    rig test;
    start(&test);
    test.block.device = rows[0].failure;
    test.block.device.label[0] = '\0';
    xccl_health_fail(&test.health, XCCL_ABORTED, "aborted");
    unit_fails(xccl_health_check(&test.health), XCCL_TIMED_OUT, "in a packet wait:");
    test.block.device.label[0] = 'a';
    unit_fails(xccl_health_check(&test.health), XCCL_TIMED_OUT, rows[0].message);
    ck_assert_int_eq(test.announcements, 1);
    xccl_health_finish(&test.health);
}
END_TEST

START_TEST(a_departure_is_no_failure)
{
    rig test;
    start(&test);
    xccl_health_depart(&test.health, 100);
    for (int rank = 0; rank < XCCL_MAX_RANKS; rank++)
        ck_assert(xccl_health_has_departed(&test.health, rank) == (rank == 100));
    unit_ok(xccl_health_check(&test.health));
    xccl_health_finish(&test.health);
}
END_TEST

UNIT_SUITE(status_block)
{
    tcase_add_loop_test(tests, failures_are_put_into_words, 0, UNIT_COUNT(rows));
    tcase_add_test(tests, a_host_failure_that_came_first_stays);
    tcase_add_test(tests, a_device_failure_that_came_first_stays_and_gains_its_label);
    tcase_add_test(tests, a_departure_is_no_failure);
}
