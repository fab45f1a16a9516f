#include "scenario.h"

#include "interpose.h"
#include "process.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 8, STRUCK_ROUND = 3 };

/* This process's rank. */
static struct {
    const scenario *plan;
    board *shared;
    bool is_victim;
    atomic_int calls;
    atomic_bool has_fired;
    int cancel;
    sem_t trigger;
    pthread_mutex_t lock; /* guards `comm`, which must not be destroyed under an abort */
    xccl_comm *comm;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool is_far(const scenario *plan, int rank)
{
    return rank == plan->victim ||
           (plan->victim_has_neighbour && rank == (plan->victim + 1) % plan->size);
}

static void set_comm(xccl_comm *comm)
{
    pthread_mutex_lock(&self.lock);
    self.comm = comm;
    if (comm && self.cancel)
        xccl_comm_abort(comm);
    pthread_mutex_unlock(&self.lock);
}

static void strike(void)
{
    fault kind = self.plan->fault;
    double now = seconds_now();
    if (kind == ABORT) {
        pthread_mutex_lock(&self.lock);
        __atomic_store_n(&self.cancel, 1, __ATOMIC_RELAXED);
        if (self.comm)
            xccl_comm_abort(self.comm);
        pthread_mutex_unlock(&self.lock);
    } else if (kind == CUT && !set_link(self.plan->net.link, false)) {
        give_up("cannot take %s down", self.plan->net.link);
    }
    self.shared->struck = now;
    if (kind == KILL || kind == STOP)
        (void)raise(kind == KILL ? SIGKILL : SIGSTOP);
}

static void *strike_on_trigger(void *unused)
{
    sem_wait(&self.trigger);
    if (self.plan->phase == COLLECTIVE)
        usleep((useconds_t)self.plan->moment);
    strike();
    return unused;
}

/* An abort takes locks that an interrupted call may hold, so it needs the other thread. */
static void fire(bool on_other_thread)
{
    if (atomic_exchange(&self.has_fired, true))
        return;
    if (on_other_thread || self.plan->fault == ABORT)
        sem_post(&self.trigger);
    else
        strike();
}

/* Killing a client of MPS within a kernel harms the others. None runs while the main thread
 * allocates or makes a system call. */
static bool count_call(call_kind kind, __attribute__((unused)) const char *name)
{
    bool counts = kind != CALL_DRIVER && (!self.plan->gpu || gettid() == getpid());
    if (counts && self.calls++ == self.plan->moment)
        fire(false);
    return false;
}

static void enter(phase now)
{
    if (self.is_victim && self.plan->phase == now)
        observe_calls(count_call);
}

static void leave(phase now)
{
    if (!self.is_victim || self.plan->phase != now)
        return;
    observe_calls(NULL);
    self.shared->struck_late = !self.has_fired;
    fire(false);
    while (self.shared->struck == 0)
        usleep(100);
}

/* Between hosts, the first collective is part of the set-up. */
static xccl_status set_up(int rank, work *job)
{
    const scenario *plan = self.plan;
    bool far = is_far(plan, rank);
    if (plan->transport == XCCL_TRANSPORT_IB)
        setenv("XCCL_IB_HCA", far ? "rxe1" : "rxe0", 1);
    bool one_host = plan->transport == XCCL_TRANSPORT_IPC;
    xccl_comm_config config = {.struct_size = sizeof config,
                               .timeout_seconds = plan->timeout,
                               .host_id = far && !one_host ? "far" : "near",
                               .network = one_host ? XCCL_TRANSPORT_TCP : plan->transport,
                               .cancel = &self.cancel};
    xccl_unique_id id;
    xccl_comm *comm = NULL;
    enter(SET_UP);
    xccl_status status = xccl_unique_id_from_address(plan->net.root, &id);
    if (status == XCCL_OK)
        status = xccl_comm_create_from_id(&id, rank, plan->size, &config, &comm);
    set_comm(comm);
    if (status == XCCL_OK)
        status = work_begin(job, comm);
    if (status == XCCL_OK)
        status = work_once(job, 0);
    if (status == XCCL_OK)
        leave(SET_UP);
    return status;
}

/* The last round is an all-reduce, which no rank can finish without the victim. */
static xccl_status run_collectives(const work *job)
{
    const scenario *plan = self.plan;
    uint64_t state = plan->seed;
    xccl_status status = XCCL_OK;
    for (int round = 1; round <= ROUNDS && status == XCCL_OK; round++) {
        if (round == STRUCK_ROUND && self.is_victim && plan->phase == COLLECTIVE)
            fire(true);
        bool must_be_idle = plan->gpu && (plan->fault == KILL || plan->fault == STOP);
        if (round == (must_be_idle ? STRUCK_ROUND : ROUNDS))
            leave(COLLECTIVE);
        status = work_once(job, next_random(&state) * (round == ROUNDS ? 5 : 1));
    }
    return status;
}

void play_rank(const scenario *plan, board *shared, int rank)
{
    self.plan = plan;
    self.shared = shared;
    self.is_victim = rank == plan->victim;
    if (is_far(plan, rank) && plan->net.far_side >= 0 && !network_cross(&plan->net))
        give_up("cannot enter the far namespace");
    pthread_t striker;
    sem_init(&self.trigger, 0, 0);
    if (self.is_victim && pthread_create(&striker, NULL, strike_on_trigger, NULL) != 0)
        give_up("cannot start a thread");
    if (plan->gpu && !hold_gpu_context())
        give_up("cannot make a CUDA context");
    shared->ready++;
    while (shared->ready < plan->size)
        usleep(1000);

    work job = {0};
    outcome *result = &shared->outcomes[rank];
    result->status = set_up(rank, &job);
    if (result->status == XCCL_OK) {
        result->phase = COLLECTIVE;
        result->status = run_collectives(&job);
    }
    if (result->status != XCCL_OK) {
        result->learnt = seconds_now();
        (void)snprintf(result->message, sizeof result->message, "%s", xccl_last_error());
    } else {
        result->phase = TEARDOWN;
        /* An abort must come before the destruction, while the peers finish the last round. */
        if (plan->fault == ABORT)
            leave(TEARDOWN);
        enter(TEARDOWN);
    }
    set_comm(NULL);
    work_end(&job);
    if (result->status == XCCL_OK)
        leave(TEARDOWN);
    result->ended = seconds_now();
}
