/* Two ranks create, use and destroy communicators, and compare what they hold with what they held
 * after the first. In the suite "refusals", one call of one rank fails in each round. */
#include "holdings.h"
#include "interpose.h"
#include "network.h"
#include "process.h"
#include "suites.h"
#include "work.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RANKS = 2, TIMEOUT_SECONDS = 15 };

typedef struct pair {
    const options *given;
    network net;
    xccl_transport transport;
    int victim; /* -1 for none */
    long first_call;
    atomic_long last_round;
    double started;
    pthread_barrier_t barrier;
    int cancel;
    atomic_bool has_refused;
    char refused[64];
} pair;

static pair *shared;
static atomic_long calls_to_go;
static bool refuses_driver;

static bool refuse_one(call_kind kind, const char *name)
{
    if ((kind == CALL_DRIVER) != refuses_driver || calls_to_go-- != 0)
        return false;
    (void)snprintf(shared->refused, sizeof shared->refused, "%s", name);
    shared->has_refused = true;
    return true;
}

static xccl_status set_up(int rank, work *job)
{
    bool far = rank == 1 && shared->transport == XCCL_TRANSPORT_TCP;
    xccl_bootstrap_config meeting = {.struct_size = sizeof meeting,
                                     .timeout_seconds = TIMEOUT_SECONDS,
                                     .cancel = &shared->cancel};
    xccl_comm_config config = {.struct_size = sizeof config,
                               .timeout_seconds = TIMEOUT_SECONDS,
                               .host_id = far ? "far" : "near",
                               .network = XCCL_TRANSPORT_TCP};
    xccl_bootstrap *bootstrap = NULL;
    xccl_comm *comm = NULL;
    xccl_status status =
        xccl_bootstrap_create_from_address(shared->net.root, rank, RANKS, &meeting, &bootstrap);
    if (status != XCCL_OK) {
        /* The peer cannot know of a rank that never came. From here on, it must be told. */
        __atomic_store_n(&shared->cancel, 1, __ATOMIC_RELAXED);
        return status;
    }
    status = xccl_comm_create(bootstrap, &config, &comm);
    if (status != XCCL_OK) {
        if (comm)
            give_up("a failed creation gave a communicator");
        xccl_bootstrap_destroy(bootstrap);
        return status;
    }
    status = work_begin(job, comm);
    return status == XCCL_OK ? work_once(job, 0) : status;
}

/* Returns whether it went well. */
static bool play_round(int rank, long call, uint64_t seed)
{
    pthread_barrier_wait(&shared->barrier);
    if (rank == 0) {
        shared->cancel = 0;
        shared->has_refused = false;
    }
    pthread_barrier_wait(&shared->barrier);

    alarm(4 * TIMEOUT_SECONDS); /* ends a rank that hangs */
    work job = {0};
    calls_to_go = call;
    observe_calls(rank == shared->victim && call >= 0 ? refuse_one : NULL);
    xccl_status status = set_up(rank, &job);
    observe_calls(NULL);
    if (status == XCCL_OK && seed)
        status = work_once(&job, seed);
    if (status != XCCL_OK && (shared->given->verbose || !shared->has_refused))
        say("call %ld, %s: rank %d: %s", call, shared->refused, rank, xccl_last_error());
    if (status != XCCL_OK && (!shared->has_refused || !*xccl_last_error()))
        give_up("rank %d failed without a cause or a message", rank);
    if (status == XCCL_TIMED_OUT)
        give_up("call %ld, %s: rank %d waited until its deadline: %s", call, shared->refused, rank,
                xccl_last_error());
    work_end(&job);
    pthread_barrier_wait(&shared->barrier);
    return status == XCCL_OK;
}

static bool is_late(void)
{
    long seconds = shared->given->seconds;
    return seconds && seconds_now() > shared->started + (double)seconds;
}

static void refuse_in_turn(int rank, const holdings *before)
{
    long refusals = 0;
    long errors = 0;
    for (long call = shared->first_call;; call += shared->given->stride) {
        bool was_late = is_late();
        errors += !play_round(rank, was_late ? -1 : call, 0);
        const char *growth = await_holdings(before);
        if (growth)
            give_up("call %ld, %s: rank %d leaked %s", call, shared->refused, rank, growth);
        if (shared->has_refused) {
            refusals++;
            continue;
        }
        if (rank == shared->victim && refusals == 0)
            give_up("no call was refused");
        if (rank == shared->victim)
            say("%ld calls refused%s: %ld gave an error, the rest a right result", refusals,
                was_late ? " until time ran out" : "", errors);
        return;
    }
}

/* The driver counts the memory of all processes, so a case must have the GPU to itself. */
static void judge_gpu_memory(long growth, long rounds)
{
    if (shared->given->jobs > 1)
        give_up("rounds on a GPU run one at a time; leave out --jobs");
    if (growth > 0)
        give_up("the GPU's used memory grew by %ld bytes in %ld rounds", growth, rounds);
    say("after %ld rounds the GPU's used memory has changed by %ld bytes", rounds, growth);
}

static void repeat(int rank, const holdings *before)
{
    long rounds = 0;
    /* Rank 0 sets the last round one ahead, and a round's barriers tell the peer in time. */
    while (rounds < shared->last_round) {
        if (rank == 0 && is_late() && rounds + 2 < shared->last_round)
            shared->last_round = rounds + 2;
        play_round(rank, -1, (uint64_t)++rounds * 7);
    }
    const char *growth = await_holdings(before);
    if (growth)
        give_up("rank %d leaked %s in %ld rounds", rank, growth, rounds);
    pthread_barrier_wait(&shared->barrier);
    if (shared->given->gpu && rank == 0)
        judge_gpu_memory(count_used_gpu_bytes() - before->gpu_bytes, rounds);
    pthread_barrier_wait(&shared->barrier);
}

static void play(int rank)
{
    mallopt(M_ARENA_MAX, 1); /* each further arena would reserve 64 MiB */
    if (shared->given->gpu && !hold_gpu_context())
        give_up("cannot make a CUDA context");
    play_round(rank, -1, 15);
    holdings before = count_holdings();
    (shared->victim < 0 ? repeat : refuse_in_turn)(rank, &before);
}

static void run_pair(pair plan)
{
    shared = shared_memory(sizeof *shared);
    *shared = plan;
    shared->last_round = plan.given->rounds;
    shared->started = seconds_now();
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &across_processes, RANKS);
    network_open(&shared->net, !plan.given->gpu);
    start_ranks(RANKS, play);
    await_children(shared->refused);
}

static xccl_transport transport_of(long number)
{
    return number % 2 ? XCCL_TRANSPORT_TCP : XCCL_TRANSPORT_IPC;
}

/* Each four cases start one call later, so 4 N cases with a stride of N fail every call. */
void run_refusal_case(const options *given, long number)
{
    pair plan = {.given = given,
                 .transport = transport_of(number),
                 .victim = (int)(number / 2 % RANKS),
                 .first_call = number / 4};
    refuses_driver = given->gpu;
    set_title("refusals %ld, rank %d over %s", number, plan.victim,
              xccl_transport_name(plan.transport));
    run_pair(plan);
}

void run_rounds_case(const options *given, long number)
{
    set_title("rounds over %s", xccl_transport_name(transport_of(number)));
    run_pair((pair){.given = given, .transport = transport_of(number), .victim = -1});
}
