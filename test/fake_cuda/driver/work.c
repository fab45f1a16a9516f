#include "work.h"

#include "copy.h"
#include "grid.h"
#include "memory.h"
#include "stream.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { YIELDS = 20, SHORT_RESTS = 200, SHORT_REST_NS = 20000, LONG_REST_NS = 500000 };

bool fake_progress;

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static fake_list ready; /* for the engine to take */

void fake_await_change(void)
{
    pthread_cond_wait(&changed, &fake_lock);
}

void fake_announce_change(void)
{
    pthread_cond_broadcast(&changed);
}

fake_task fake_task_copy(const fake_task *task)
{
    fake_task copy = *task;
    if (task->data)
        copy.data = memcpy(fake_new(task->bytes), task->data, task->bytes);
    return copy;
}

fake_work *fake_work_create(const fake_task *task)
{
    fake_work *work = fake_new(sizeof *work);
    *work = (fake_work){
        .task = fake_task_copy(task), .id = fake_new_id(), .references = 1, .obstacles = 1};
    fake_list_add(&task->context->unfinished, work);
    return work;
}

void fake_work_follow(fake_work *work, fake_work *earlier)
{
    if (!earlier || earlier->finished)
        return;
    work->obstacles++;
    fake_list_add(&earlier->followers, work);
}

void fake_work_keep(fake_work **place, fake_work *work)
{
    fake_work *dropped = *place;
    *place = work;
    if (work)
        work->references++;
    if (dropped && --dropped->references == 0)
        free(dropped);
}

void fake_work_await(fake_work *work)
{
    fake_work *kept = NULL;
    fake_work_keep(&kept, work);
    while (kept && !kept->finished)
        fake_await_change();
    fake_work_keep(&kept, NULL);
}

static void start_thread(void *(*run)(void *), void *argument, const char *name)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    fake_require(pthread_create(&thread, NULL, run, argument) == 0, "a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, name);
    pthread_detach(thread);
}

static void finish(fake_work *work)
{
    work->finished = true;
    work->finished_ns = fake_now_ns();
    free(work->task.data);
    fake_list_remove(&work->task.context->unfinished, work);
    if (work->counted_in)
        work->counted_in->queued--;
    for (size_t i = 0; i < work->followers.count; i++)
        fake_work_queue(work->followers.items[i]);
    fake_list_clear(&work->followers);
    fake_work_keep(&work, NULL);
    fake_announce_change();
}

static void *call_host(void *argument)
{
    fake_work *work = argument;
    fake_memory_open(false);
    if (work->task.context->fault == CUDA_SUCCESS)
        work->task.host_call(work->task.to);
    pthread_mutex_lock(&fake_lock);
    finish(work);
    pthread_mutex_unlock(&fake_lock);
    return NULL;
}

/* Whether it has finished. */
static bool advance(fake_work *work)
{
    if (work->task.kind == FAKE_KERNEL)
        return fake_grid_advance(&work->grid, &work->task);
    return work->task.context->fault != CUDA_SUCCESS || fake_copy_advance(&work->task);
}

/* Everything that runs is polling. The CPUs are few, and its peers need them. */
static void rest(uint32_t idle_rounds)
{
    if (idle_rounds < YIELDS) {
        pthread_mutex_unlock(&fake_lock);
        sched_yield();
        pthread_mutex_lock(&fake_lock);
        return;
    }
    uint64_t end =
        fake_now_ns() + (idle_rounds < YIELDS + SHORT_RESTS ? SHORT_REST_NS : LONG_REST_NS);
    struct timespec until = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
    pthread_cond_clockwait(&has_work, &fake_lock, CLOCK_MONOTONIC, &until);
}

static void *run_engine(void *unused)
{
    fake_list running = {0};
    fake_list done = {0};
    fake_memory_open(true);
    pthread_mutex_lock(&fake_lock);
    for (uint32_t idle_rounds = 0;; idle_rounds = fake_progress ? 0 : idle_rounds + 1) {
        if (idle_rounds && !ready.count)
            rest(idle_rounds);
        while (!running.count && !ready.count)
            pthread_cond_wait(&has_work, &fake_lock);
        fake_list_merge(&running, ready.items, ready.count);
        ready.count = 0;
        pthread_mutex_unlock(&fake_lock);

        fake_progress = false;
        for (size_t i = 0; i < running.count; i++)
            if (advance(running.items[i]))
                fake_list_add(&done, running.items[i]);

        pthread_mutex_lock(&fake_lock);
        for (size_t i = 0; i < done.count; i++) {
            fake_list_remove(&running, done.items[i]);
            finish(done.items[i]);
            fake_progress = true;
        }
        done.count = 0;
    }
    return unused;
}

void fake_work_queue(fake_work *work)
{
    static bool has_engine;
    if (--work->obstacles > 0)
        return;
    if (work->task.kind == FAKE_HOST_CALL) {
        start_thread(call_host, work, "fake-host-call");
        return;
    }
    if (!has_engine)
        start_thread(run_engine, NULL, "fake-gpus");
    has_engine = true;
    fake_list_add(&ready, work);
    pthread_cond_signal(&has_work);
}
