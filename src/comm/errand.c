#include "comm/errand.h"

#include "platform/thread.h"

#include <stdlib.h>
#include <sys/queue.h>

static const double look_seconds = 0.05;
static const double last_step_seconds = 2; /* a step may be waiting for a kernel that never ends */
static const uint64_t pause_ns = 200000;

struct xccl_errand {
    const xccl_errand_steps *steps;
    void *subject;
    double exit_seconds;
    pthread_t thread;
    bool has_run;
    bool is_alone;
    bool is_forsaken; /* by the exit, which may be taking CUDA down */
    LIST_ENTRY(xccl_errand) link;
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards all errands, and all below */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, xccl_errand) alone;
static bool holds_exit;

static void lock_errands(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock_errands(void)
{
    pthread_mutex_unlock(&mutex);
}

static void forget_errands(void)
{
    LIST_INIT(&alone);
    pthread_cond_init(&changed, NULL);
    unlock_errands();
}

static void prepare_for_forks(void)
{
    pthread_atfork(lock_errands, unlock_errands, forget_errands);
}

static bool any_holds_exit(int exit_status, double waited_seconds)
{
    bool any = false;
    for (xccl_errand *errand = LIST_FIRST(&alone); errand; errand = LIST_NEXT(errand, link)) {
        const xccl_errand_steps *steps = errand->steps;
        bool is_overdue = errand->exit_seconds >= 0 && waited_seconds > errand->exit_seconds;
        errand->is_forsaken |= exit_status != 0 || is_overdue;
        if (!errand->is_forsaken && !errand->has_run && steps->holds_exit)
            errand->is_forsaken = !steps->holds_exit(errand->subject);
        any |= !errand->is_forsaken;
    }
    return any;
}

static void hold_exit(int exit_status, void *unused)
{
    (void)unused;
    uint64_t start_ns = xccl_clock_ns();
    xccl_deadline last_step_ends = xccl_deadline_after(last_step_seconds);
    lock_errands();
    while (!LIST_EMPTY(&alone)) {
        if (any_holds_exit(exit_status, 1e-9 * (double)(xccl_clock_ns() - start_ns)))
            last_step_ends = xccl_deadline_after(last_step_seconds);
        else if (xccl_deadline_passed(last_step_ends))
            break;
        xccl_deadline_wait(xccl_deadline_after(look_seconds), &changed, &mutex);
    }
    holds_exit = false; /* a later exit handler may leave another errand */
    unlock_errands();
}

static bool is_forsaken(const xccl_errand *errand)
{
    lock_errands();
    bool answer = errand->is_forsaken;
    unlock_errands();
    return answer;
}

static void *run_errand(void *argument)
{
    xccl_errand *errand = argument;
    while (!errand->steps->run(errand->subject) && !is_forsaken(errand))
        xccl_sleep_ns(pause_ns);
    lock_errands();
    errand->has_run = true;
    bool is_alone = errand->is_alone;
    bool finishes = is_alone && !errand->is_forsaken && errand->steps->finish;
    pthread_cond_broadcast(&changed);
    unlock_errands();
    if (!is_alone)
        return NULL;
    if (finishes)
        errand->steps->finish(errand->subject);
    lock_errands();
    LIST_REMOVE(errand, link);
    free(errand);
    pthread_cond_broadcast(&changed);
    unlock_errands();
    return NULL;
}

xccl_errand *xccl_errand_start(const xccl_errand_steps *steps, void *subject, double exit_seconds)
{
    pthread_once(&once, prepare_for_forks);
    xccl_errand *errand = malloc(sizeof *errand);
    if (errand) {
        *errand = (xccl_errand){.steps = steps, .subject = subject, .exit_seconds = exit_seconds};
        if (xccl_thread_start("xccl-errand", run_errand, errand, &errand->thread) == XCCL_OK)
            return errand;
    }
    free(errand);
    while (!steps->run(subject))
        xccl_sleep_ns(pause_ns);
    return NULL;
}

bool xccl_errand_await(xccl_errand *errand, double seconds)
{
    if (!errand)
        return true;
    xccl_deadline deadline = xccl_deadline_after(seconds);
    lock_errands();
    while (!errand->has_run && !xccl_deadline_passed(deadline))
        xccl_deadline_wait(deadline, &changed, &mutex);
    bool has_run = errand->has_run;
    unlock_errands();
    return has_run;
}

bool xccl_errand_leave(xccl_errand *errand)
{
    if (!errand)
        return true;
    lock_errands();
    bool has_run = errand->has_run;
    if (!has_run) {
        errand->is_alone = true;
        LIST_INSERT_HEAD(&alone, errand, link);
        pthread_detach(errand->thread);
        /* Registered after CUDA's exit handlers, this one runs before them. */
        holds_exit = holds_exit || on_exit(hold_exit, NULL) == 0;
    }
    unlock_errands();
    if (has_run) {
        pthread_join(errand->thread, NULL);
        free(errand);
    }
    return has_run;
}
