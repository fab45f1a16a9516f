/* What an exit makes of an errand that was left alone. */
#include "rank_processes.h"

#include "comm/errand.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct ending {
    int exit_status;
    bool holds_exit;
    double exit_seconds;
    bool is_awaited;
} ending;

static const ending endings[] = {
    {0, true, -1, true}, {3, true, -1, false}, {0, false, -1, false}, {0, true, 0.1, false}};
static const ending *chosen;
static atomic_bool is_left;

static bool run(void *subject)
{
    (void)subject;
    while (!is_left || !chosen->is_awaited)
        rank_sleep(0.01);
    rank_sleep(0.2);
    return true;
}

static bool holds_exit(void *subject)
{
    (void)subject;
    return chosen->holds_exit;
}

static void finish(void *has_finished)
{
    *(atomic_bool *)has_finished = true;
}

START_TEST(an_exit_waits_only_for_what_can_still_end_well)
{
    static const xccl_errand_steps steps = {run, holds_exit, finish};
    chosen = &endings[_i];
    atomic_bool *has_finished = ranks_shared(sizeof *has_finished);
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        xccl_errand *errand = xccl_errand_start(&steps, has_finished, chosen->exit_seconds);
        rank_check(!xccl_errand_await(errand, 0.01) && !xccl_errand_leave(errand));
        is_left = true;
        exit(chosen->exit_status);
    }
    int how = 0;
    ck_assert_int_eq(waitpid(child, &how, 0), child);
    ck_assert(WIFEXITED(how) && WEXITSTATUS(how) == chosen->exit_status);
    ck_assert(*has_finished == chosen->is_awaited);
}
END_TEST

static atomic_int steps_begun, steps_ended;

static bool poll_slowly(void *subject)
{
    (void)subject;
    steps_begun++;
    rank_sleep(0.2);
    steps_ended++;
    return false;
}

/* Stands for CUDA's exit handler. */
static void take_down(void)
{
    int begun = steps_begun;
    rank_check(steps_ended == begun);
    rank_sleep(0.3);
    rank_check(steps_begun == begun);
}

START_TEST(no_step_runs_into_the_exit_handlers_of_cuda)
{
    static const xccl_errand_steps steps = {.run = poll_slowly, .holds_exit = holds_exit};
    chosen = &endings[_i];
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        rank_check(atexit(take_down) == 0);
        xccl_errand *errand = xccl_errand_start(&steps, NULL, chosen->exit_seconds);
        rank_check(!xccl_errand_await(errand, 0.01) && !xccl_errand_leave(errand));
        exit(chosen->exit_status);
    }
    int how = 0;
    ck_assert_int_eq(waitpid(child, &how, 0), child);
    ck_assert(WIFEXITED(how) && WEXITSTATUS(how) == chosen->exit_status);
}
END_TEST

UNIT_SUITE(errand)
{
    tcase_add_loop_test(tests, no_step_runs_into_the_exit_handlers_of_cuda, 1, UNIT_COUNT(endings));
    tcase_add_loop_test(tests, an_exit_waits_only_for_what_can_still_end_well, 0,
                        UNIT_COUNT(endings));
}
