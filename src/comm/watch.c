#include "comm/watch.h"

#include "bootstrap/bootstrap.h"
#include "platform/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

static const double period_seconds = 0.1;
static const double last_halt_seconds = 1;

struct xccl_watch {
    xccl_comm *comm;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    xccl_health *health;
    const int *cancel;
    bool is_stopping;
    bool has_seen_failure;
    xccl_deadline tell_at;
};

/* A halt is a CUDA call, and a peer's failure may ask for one while the exit takes CUDA down. */
static atomic_bool is_exiting;
static atomic_int halts_under_way;

static void halt_unless_exiting(xccl_comm *comm)
{
    /* Sequentially consistent: this sees the exit, or the exit sees this halt. */
    halts_under_way++;
    if (!is_exiting)
        xccl_halt_kernels(comm);
    halts_under_way--;
}

static void end_halts(void)
{
    is_exiting = true;
    xccl_deadline deadline = xccl_deadline_after(last_halt_seconds);
    while (halts_under_way > 0 && !xccl_deadline_passed(deadline))
        xccl_sleep_ns(200000);
}

/* Registered after CUDA's exit handlers, this one runs before them. */
static void prepare_for_exit(void)
{
    (void)atexit(end_halts);
}

static void look_for_cancel(const xccl_watch *watch)
{
    static const char message[] = "the creation of the communicator was cancelled";
    if (!watch->cancel || !__atomic_load_n(watch->cancel, __ATOMIC_RELAXED))
        return;
    if (watch->health)
        xccl_health_fail(watch->health, XCCL_ABORTED, message);
    else
        xccl_bootstrap_announce_failure(watch->comm->bootstrap, XCCL_ABORTED, message);
}

/* A kernel names its call a moment after it has failed, so the peers are told one period late. */
static void look_for_failure(xccl_watch *watch)
{
    const xccl_status_block *block = watch->health->block;
    if (xccl_deadline_passed(watch->tell_at)) {
        watch->tell_at = XCCL_NEVER;
        xccl_health_check(watch->health);
        xccl_report_failure(watch->comm);
    }
    bool on_host = __atomic_load_n(&block->host_status, __ATOMIC_RELAXED);
    if (on_host) {
        xccl_report_cause(watch->comm); /* first, since the halt may stall until the program acts */
        halt_unless_exiting(watch->comm);
    }
    if (!watch->has_seen_failure &&
        (on_host || __atomic_load_n(&block->device.status, __ATOMIC_RELAXED))) {
        watch->has_seen_failure = true;
        watch->tell_at = xccl_deadline_after(period_seconds);
    }
}

static void *run_watch(void *argument)
{
    xccl_watch *watch = argument;
    pthread_mutex_lock(&watch->lock);
    while (!watch->is_stopping) {
        look_for_cancel(watch);
        if (watch->health)
            look_for_failure(watch);
        xccl_deadline_wait(xccl_deadline_after(period_seconds), &watch->changed, &watch->lock);
    }
    pthread_mutex_unlock(&watch->lock);
    return NULL;
}

static void free_watch(xccl_watch *watch)
{
    pthread_cond_destroy(&watch->changed);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

xccl_status xccl_watch_start(xccl_comm *comm, const int *cancel, xccl_watch **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_exit);
    xccl_watch *watch = malloc(sizeof *watch);
    if (!watch)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to watch a communicator");
    *watch = (xccl_watch){.comm = comm, .cancel = cancel, .tell_at = XCCL_NEVER};
    pthread_mutex_init(&watch->lock, NULL);
    pthread_cond_init(&watch->changed, NULL);
    /* Here too, or a quick creation could end before the thread's first look. */
    look_for_cancel(watch);
    xccl_status status = xccl_thread_start("xccl-watch", run_watch, watch, &watch->thread);
    if (status == XCCL_OK)
        *out = watch;
    else
        free_watch(watch);
    return status;
}

void xccl_watch_update(xccl_watch *watch, xccl_health *health, const int *cancel)
{
    pthread_mutex_lock(&watch->lock);
    watch->health = health;
    watch->cancel = cancel;
    pthread_mutex_unlock(&watch->lock);
}

void xccl_watch_wake(xccl_watch *watch)
{
    pthread_cond_signal(&watch->changed);
}

void xccl_watch_stop(xccl_watch *watch)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    watch->is_stopping = true;
    pthread_cond_signal(&watch->changed);
    pthread_mutex_unlock(&watch->lock);
    pthread_join(watch->thread, NULL);
    free_watch(watch);
}
