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

static void run(void *subject)
{
    (void)subject;
    while (!is_left || !chosen->is_awaited)
        rank_sleep(0.01);
    rank_sleep(0.2);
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

UNIT_SUITE(errand)
{
    tcase_add_loop_test(tests, an_exit_waits_only_for_what_can_still_end_well, 0,
                        UNIT_COUNT(endings));
}
