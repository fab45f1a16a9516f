/* Three processes under NCCL's API, of which the last vanishes: it ends without any clean-up.
 *
 *     xccl_nccl_vanish SCENARIO exit|kill HOSTS
 *
 * The ranks are forked before CUDA starts, so this runs on either backend. */
#include <nccl.h>
#include <xccl/xccl.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS = 3, VICTIM = 2, FEW = 1000, MANY = 4 << 20, LIMIT_SECONDS = 60, FAILED_JOB = 3 };

static struct {
    ncclUniqueId id;
    atomic_bool has_id;
    atomic_bool has_vanished;
    atomic_int arrivals;
} * shared;

static int rank;
static bool is_killed;
static xccl_device *device;
static xccl_stream stream;
static ncclComm_t comm;

#define check(condition) check_at(__LINE__, #condition, (condition))
#define ok(call) check((call) == 0)

static void check_at(int line, const char *what, bool holds)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d, line %d: %s; the last error is '%s'\n", rank, line, what,
            ncclGetLastError(NULL));
    _exit(1);
}

static void await_flag(const atomic_bool *flag)
{
    while (!*flag)
        usleep(1000);
}

static void survivors_meet(void)
{
    int goal = shared->arrivals++ / 2 * 2 + 2;
    while (shared->arrivals < goal)
        usleep(1000);
}

static void vanish(void)
{
    if (is_killed)
        (void)raise(SIGKILL);
    _exit(0);
}

/* Also leaves time for the news, so that a communicator that it would fail has failed. */
static void await_vanishing(void)
{
    await_flag(&shared->has_vanished);
    usleep(300000);
}

static int32_t *host_series(size_t count, int32_t first, int32_t step)
{
    int32_t *values = malloc(count * sizeof *values);
    check(values != NULL);
    for (size_t i = 0; values && i < count; i++)
        values[i] = first + (int32_t)i * step;
    return values;
}

/* Device memory that holds first, first + step, first + 2 step... */
static void *series(size_t count, int32_t first, int32_t step)
{
    void *buffer = NULL;
    int32_t *values = host_series(count, first, step);
    ok(xccl_alloc(device, count * sizeof *values, &buffer));
    ok(xccl_memcpy(device, buffer, values, count * sizeof *values));
    free(values);
    return buffer;
}

static void check_series(const void *buffer, size_t count, int32_t first, int32_t step)
{
    int32_t *expected = host_series(count, first, step);
    int32_t *seen = host_series(count, -1, 0);
    ok(xccl_memcpy(device, seen, buffer, count * sizeof *seen));
    ok(memcmp(seen, expected, count * sizeof *seen));
    free(seen);
    free(expected);
}

static ncclResult_t state(void)
{
    ncclResult_t result = ncclSuccess;
    ok(ncclCommGetAsyncError(comm, &result));
    return result;
}

static void succeeds(ncclResult_t result)
{
    ok(result);
    ok(xccl_stream_synchronize(device, stream));
    ok(state());
}

/* On a GPU a call returns before it has failed. */
static void fails_for(int dead, ncclResult_t result)
{
    char name[32];
    snprintf(name, sizeof name, "rank %d", dead);
    while (result == ncclSuccess) {
        usleep(1000);
        result = state();
    }
    const char *message = ncclGetLastError(NULL);
    check(result == ncclRemoteError && strstr(message, name) && strstr(message, "died"));
}

static void pass(int from, int to, size_t count)
{
    void *buffer = series(count, rank == from ? 7 : 0, rank == from);
    succeeds(rank == from ? ncclSend(buffer, count, ncclInt32, to, comm, stream)
                          : ncclRecv(buffer, count, ncclInt32, from, comm, stream));
    if (rank == to)
        check_series(buffer, count, 7, 1);
}

static ncclResult_t start_sum(void *buffer)
{
    return ncclAllReduce(buffer, buffer, FEW, ncclInt32, ncclSum, comm, stream);
}

static void sum(int size)
{
    void *buffer = series(FEW, rank, 1);
    succeeds(start_sum(buffer));
    check_series(buffer, FEW, size * (size - 1) / 2, size);
}

/* The survivors still talk to each other, until rank 0 asks the victim for more. */
static void go_on_until_it_is_needed(void)
{
    await_vanishing();
    pass(0, 1, FEW);
    pass(1, 0, MANY);
    survivors_meet();
    if (rank == 0)
        fails_for(VICTIM, ncclRecv(series(1, 0, 0), 1, ncclInt32, VICTIM, comm, stream));
    else
        fails_for(VICTIM, ncclSuccess);
}

/* The first message connects the two, so that the second needs no receive to be sent. */
static void late_receive(void)
{
    if (rank != 1) {
        pass(VICTIM, 0, 1);
        if (rank == 0)
            await_vanishing();
        pass(VICTIM, 0, FEW);
    }
    if (rank == VICTIM)
        vanish();
    go_on_until_it_is_needed();
}

/* The end of it is still on its way when the sender's kernel has nothing left to post. */
static void long_send(void)
{
    if (rank != 1)
        pass(VICTIM, 0, MANY);
    if (rank == VICTIM)
        vanish();
    go_on_until_it_is_needed();
}

static void last_receive(void)
{
    if (rank != 1)
        pass(0, VICTIM, MANY);
    if (rank == VICTIM)
        vanish();
    go_on_until_it_is_needed();
}

static void late_send(void)
{
    if (rank != 1)
        pass(0, VICTIM, 1);
    if (rank == VICTIM)
        vanish();
    await_vanishing();
    fails_for(VICTIM, rank == 0 ? ncclSend(series(1, 0, 0), 1, ncclInt32, VICTIM, comm, stream)
                                : ncclSuccess);
}

/* It may be gone before a slow rank has returned from the creation. */
static void no_call(void)
{
    if (rank == VICTIM)
        vanish();
    go_on_until_it_is_needed();
}

static void last_sum(void)
{
    sum(RANKS);
    if (rank == VICTIM)
        vanish();
    await_vanishing();
    ok(state());
    survivors_meet();
    fails_for(VICTIM, start_sum(series(FEW, 0, 0)));

    ncclComm_t parent = comm;
    ok(ncclCommShrink(parent, (int[]){VICTIM}, 1, &comm, NULL, NCCL_SHRINK_ABORT));
    ok(ncclCommAbort(parent));
    sum(RANKS - 1);
}

/* Of two ranks, as the plans among the examples are. */
static void pair_sum(void)
{
    ncclComm_t parent = comm;
    ok(ncclCommSplit(parent, rank == 0, rank, &comm, NULL));
    if (rank == VICTIM)
        vanish();
    await_vanishing();
    ncclResult_t result = start_sum(series(FEW, 0, 0));
    if (rank == 0)
        succeeds(result);
    else
        fails_for(1, result);
    ok(ncclCommAbort(parent));
}

static void split(void)
{
    if (rank == VICTIM)
        vanish();
    await_vanishing();
    ncclComm_t child = NULL;
    ncclResult_t result = ncclCommSplit(comm, 0, 0, &child, NULL);
    ok(child);
    fails_for(VICTIM, result);
}

static void *vanish_soon(void *unused)
{
    usleep(20000 + (unsigned)getpid() % 64 * 500);
    vanish();
    return unused;
}

/* Not for ranks that share a GPU under MPS, where it may fault the others' kernels. */
static void within_a_send(void)
{
    if (rank != 1)
        pass(VICTIM, 0, 1);
    void *buffer = series(MANY, 0, 0);
    pthread_t thread;
    if (rank == VICTIM)
        ok(pthread_create(&thread, NULL, vanish_soon, NULL));
    while (rank == VICTIM)
        succeeds(ncclSend(buffer, MANY, ncclInt32, 0, comm, stream));
    ncclResult_t result = ncclSuccess;
    while (rank == 0 && result == ncclSuccess)
        result = ncclRecv(buffer, MANY, ncclInt32, VICTIM, comm, stream);
    fails_for(VICTIM, result);
}

/* These end the survivors as a framework does that has caught the error. */

static void catch_error(void)
{
    sum(RANKS);
    if (rank == VICTIM)
        vanish();
    await_vanishing();
    fails_for(VICTIM, start_sum(series(FEW, 0, 0)));
}

static void *watch_for_ever(void *unused)
{
    for (ncclResult_t result;; usleep(50))
        (void)ncclCommGetAsyncError(comm, &result);
    return unused;
}

static void start_watchdog(void)
{
    pthread_t thread;
    ok(pthread_create(&thread, NULL, watch_for_ever, NULL));
    ok(pthread_detach(thread));
}

static void abort_comm(void)
{
    ok(ncclCommAbort(comm));
}

static void exit_at_once(void)
{
    catch_error();
    start_watchdog();
    exit(FAILED_JOB);
}

static void abort_and_exit(void)
{
    catch_error();
    start_watchdog();
    abort_comm();
    exit(FAILED_JOB);
}

static void abort_within_exit(void)
{
    ok(atexit(abort_comm));
    exit_at_once();
}

static const struct {
    const char *name;
    void (*run)(void);
    int exit_status; /* of the survivors */
} scenarios[] = {
    {"late_receive", late_receive, 0},
    {"long_send", long_send, 0},
    {"last_receive", last_receive, 0},
    {"late_send", late_send, 0},
    {"no_call", no_call, 0},
    {"last_sum", last_sum, 0},
    {"pair_sum", pair_sum, 0},
    {"split", split, 0},
    {"within_a_send", within_a_send, 0},
    {"exit_at_once", exit_at_once, FAILED_JOB},
    {"abort_and_exit", abort_and_exit, FAILED_JOB},
    {"abort_within_exit", abort_within_exit, FAILED_JOB},
};

static _Noreturn void run_rank(void (*scenario)(void), int hosts)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(LIMIT_SECONDS);
    char host[32];
    snprintf(host, sizeof host, "host%d", rank * hosts / RANKS);
    ok(setenv("NCCL_HOSTID", host, 1));
    if (rank == 0) {
        ok(ncclGetUniqueId(&shared->id));
        shared->has_id = true;
    }
    await_flag(&shared->has_id);
    ok(xccl_device_open(XCCL_BACKEND_DEFAULT, 0, &device));
    ok(xccl_stream_create(device, &stream));
    ok(ncclCommInitRank(&comm, RANKS, shared->id, rank));
    scenario();
    survivors_meet();
    abort_comm();
    exit(0);
}

static bool ends_with(pid_t process, int number, int expected)
{
    int how = 0;
    if (waitpid(process, &how, 0) == process && how == expected)
        return true;
    if (WIFSIGNALED(how))
        fprintf(stderr, "rank %d ended by a signal: %s\n", number, strsignal(WTERMSIG(how)));
    else
        fprintf(stderr, "rank %d ended with status %d\n", number, WEXITSTATUS(how));
    return false;
}

int main(int argc, char **argv)
{
    size_t chosen = 0;
    const size_t count = sizeof scenarios / sizeof *scenarios;
    while (argc == 4 && chosen < count && strcmp(argv[1], scenarios[chosen].name) != 0)
        chosen++;
    if (argc != 4 || chosen == count) {
        fputs("usage: xccl_nccl_vanish SCENARIO exit|kill HOSTS\n", stderr);
        return 2;
    }
    is_killed = strcmp(argv[2], "kill") == 0;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(shared != MAP_FAILED);
    pid_t processes[RANKS];
    for (rank = 0; rank < RANKS; rank++) {
        processes[rank] = fork();
        check(processes[rank] >= 0);
        if (processes[rank] == 0)
            run_rank(scenarios[chosen].run, (int)strtol(argv[3], NULL, 10));
    }
    bool passed = ends_with(processes[VICTIM], VICTIM, W_EXITCODE(0, is_killed ? SIGKILL : 0));
    shared->has_vanished = true;
    for (int number = 0; passed && number < VICTIM; number++)
        passed = ends_with(processes[number], number, W_EXITCODE(scenarios[chosen].exit_status, 0));
    return !passed;
}
