/* Errors, config structs, deadlines, threads, the process's identity and NUMA placement. */
#include "suite.h"

#include "platform/clock.h"
#include "platform/error.h"
#include "platform/numa.h"
#include "platform/random.h"
#include "platform/thread.h"

#include <xccl/struct_size.h>

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

START_TEST(a_message_can_quote_the_one_before)
{
    unit_fails(xccl_fail_errno(ENOMEM, "step %d", 1), XCCL_NO_MEMORY, "step 1: ");
    unit_fails(xccl_fail(XCCL_ABORTED, "outer: %s", xccl_last_error()), XCCL_ABORTED,
               "outer: step 1");
    ck_assert_str_eq(xccl_status_name(XCCL_TIMED_OUT), "timed out");
    ck_assert_str_eq(xccl_status_name((xccl_status)99), "unknown status");
}
END_TEST

START_TEST(a_config_of_another_size_is_refused)
{
    size_t given[3] = {2 * sizeof(size_t), 5, 0};
    size_t ours[2] = {9, 9};
    unit_ok(xccl_struct_read("config", given, ours, sizeof ours));
    ck_assert(ours[0] == sizeof ours && ours[1] == 5);

    static const size_t others[] = {0, sizeof(size_t), sizeof given};
    for (int i = 0; i < UNIT_COUNT(others); i++) {
        given[0] = others[i], given[1] = 6;
        unit_fails(xccl_struct_read("config", given, ours, sizeof ours), XCCL_INVALID_ARGUMENT,
                   "sizeof(config)");
        ck_assert_uint_eq(ours[1], 5);
    }
    unit_ok(xccl_struct_read("config", NULL, ours, sizeof ours));
    ck_assert_uint_eq(ours[1], 0);
}
END_TEST

START_TEST(a_deadline_ends_a_wait)
{
    ck_assert(xccl_deadline_after(0) == XCCL_NEVER && xccl_deadline_after(1e30) == XCCL_NEVER);
    ck_assert_int_eq(xccl_deadline_milliseconds(XCCL_NEVER, 100), 100);

    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never_signalled = PTHREAD_COND_INITIALIZER;
    xccl_deadline deadline = xccl_deadline_after(0.01);
    pthread_mutex_lock(&mutex);
    while (xccl_deadline_wait(deadline, &never_signalled, &mutex))
        continue;
    pthread_mutex_unlock(&mutex);
    ck_assert(xccl_deadline_passed(deadline));
    ck_assert_int_eq(xccl_deadline_milliseconds(deadline, 100), 0);
}
END_TEST

static void *read_mask(void *mask)
{
    pthread_sigmask(SIG_BLOCK, NULL, mask);
    return NULL;
}

START_TEST(threads_leave_signals_to_the_application)
{
    sigset_t mask;
    sigemptyset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_t thread;
    unit_ok(xccl_thread_start("a name of more than 15 bytes", read_mask, &mask, &thread));
    pthread_join(thread, NULL);
    ck_assert(sigismember(&mask, SIGTERM) && !sigismember(&mask, SIGSEGV));
    read_mask(&mask);
    ck_assert(!sigismember(&mask, SIGTERM));
}
END_TEST

START_TEST(a_forked_child_is_another_process)
{
    xccl_process_id parent;
    unit_ok(xccl_process_identify(&parent));
    pid_t child = fork();
    if (child == 0) {
        xccl_process_id own;
        bool good = !xccl_process_is_self(&parent) && xccl_process_identify(&own) == XCCL_OK &&
                    xccl_process_is_self(&own) && !xccl_process_is_self(&parent);
        _exit(!good);
    }
    int ending = -1;
    waitpid(child, &ending, 0);
    ck_assert_int_eq(ending, 0);
    ck_assert(xccl_process_is_self(&parent));
}
END_TEST

START_TEST(an_unknown_numa_node_binds_nothing)
{
    static _Alignas(4096) char page[4096];
    ck_assert_int_eq(xccl_numa_node_of_pci("no such device"), -1);
    for (int node = -1; node < 2000; node += 1000)
        ck_assert(!xccl_numa_prefer_memory(page, sizeof page, node) &&
                  !xccl_numa_bind_thread(node));
}
END_TEST

UNIT_SUITE(platform)
{
    tcase_add_test(tests, a_message_can_quote_the_one_before);
    tcase_add_test(tests, a_config_of_another_size_is_refused);
    tcase_add_test(tests, a_deadline_ends_a_wait);
    tcase_add_test(tests, threads_leave_signals_to_the_application);
    tcase_add_test(tests, a_forked_child_is_another_process);
    tcase_add_test(tests, an_unknown_numa_node_binds_nothing);
}
