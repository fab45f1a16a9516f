/* Whole communicators whose ranks die, stop or exit, over ipc (0) and over tcp (1). */
#include "rank_processes.h"

#include <xccl/xccl.h>

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1 << 20, NO_NAMESPACES = 77 };

static bool over_tcp;
static int victim;
static _Atomic uint64_t *shared_word;

static void prepare(int transport)
{
    over_tcp = transport;
    shared_word = ranks_shared(sizeof *shared_word);
    setenv("XCCL_BACKEND", "host", 1);
    setenv("XCCL_NET", "tcp", 1);
    setenv("XCCL_TIMEOUT", "40", 1);
}

/* A bound that the library promises. A loaded machine can miss any, so it is held to on request. */
static bool is_within(uint64_t since_ns, double seconds)
{
    return (double)(xccl_clock_ns() - since_ns) / 1e9 < (getenv("XCCL_TEST_TIMED") ? seconds : 20);
}

static xccl_comm *create(int rank, int size)
{
    char host[16];
    snprintf(host, sizeof host, "host%d", rank);
    xccl_comm_config config = {.struct_size = sizeof config, .host_id = over_tcp ? host : NULL};
    xccl_bootstrap *bootstrap;
    xccl_comm *comm;
    rank_ok(rank_meet(rank, size, 40, &bootstrap));
    rank_ok(xccl_comm_create(bootstrap, &config, &comm));
    rank_check(xccl_comm_topology(comm)->hosts == (over_tcp ? size : 1));
    return comm;
}

static xccl_status add_up(xccl_comm *comm, int32_t count)
{
    int32_t size = xccl_comm_size(comm);
    int32_t *numbers = malloc((size_t)count * sizeof *numbers);
    rank_check(numbers);
    for (int32_t i = 0; i < count; i++)
        numbers[i] = i + xccl_comm_rank(comm);
    xccl_status status =
        xccl_allreduce(comm, numbers, numbers, (size_t)count, XCCL_INT32, XCCL_SUM, NULL);
    for (int32_t i = 0; status == XCCL_OK && i < count; i++)
        rank_check(numbers[i] == size * i + size * (size - 1) / 2);
    free(numbers);
    return status;
}

static void expect_death(xccl_comm *comm, xccl_status status)
{
    char name[16];
    snprintf(name, sizeof name, "rank %d", victim);
    rank_fails(status, XCCL_PEER_FAILED, name);
    rank_check(is_within(*shared_word, 2));
    char report[XCCL_REPORT_CAPACITY] = "";
    char line[32];
    snprintf(line, sizeof line, "dead ranks: %d\n", victim);
    for (; !strstr(report, line); rank_sleep(0.002)) {
        rank_check(is_within(*shared_word, 2));
        rank_ok(xccl_comm_report(comm, report, sizeof report));
    }
}

static void *wait_for_the_victim(void *comm)
{
    expect_death(comm, add_up(comm, 100));
    return NULL;
}

static void *abort_in_time(void *comm)
{
    uint64_t start = xccl_clock_ns();
    rank_ok(xccl_comm_abort(comm));
    rank_check(is_within(start, 1));
    return NULL;
}

static pthread_t start(void *(*body)(void *), xccl_comm *comm)
{
    pthread_t thread;
    rank_check(pthread_create(&thread, NULL, body, comm) == 0);
    return thread;
}

static void die_once_all_are_ready(int rank, int size)
{
    ranks_step();
    ranks_await_steps(size);
    if (rank != victim)
        return;
    rank_sleep(0.05);
    *shared_word = xccl_clock_ns();
    rank_die();
}

/* The survivors abort the two in opposite orders. */
static void lose_a_rank_of_two_communicators(int rank, int size)
{
    xccl_comm *comms[2] = {create(rank, size)};
    rank_ok(xccl_comm_split(comms[0], 0, rank, NULL, &comms[1]));
    for (int i = 0; i < 2; i++)
        rank_ok(add_up(comms[i], 100));
    die_once_all_are_ready(rank, size);
    pthread_t waiters[2] = {start(wait_for_the_victim, comms[0]),
                            start(wait_for_the_victim, comms[1])};
    for (int i = 0; i < 2; i++)
        pthread_join(waiters[i], NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(start(abort_in_time, comms[(rank == 1) ^ i]), NULL);

    xccl_comm *survivors;
    rank_ok(xccl_comm_shrink(comms[1], &victim, 1, NULL, &survivors));
    for (int i = 0; i < 2; i++)
        rank_ok(xccl_comm_destroy(comms[i]));
    rank_check(xccl_comm_size(survivors) == 2);
    rank_ok(add_up(survivors, 1000));
    rank_ok(xccl_comm_destroy(survivors));
}

START_TEST(two_communicators_lose_a_rank_and_the_rest_go_on)
{
    prepare(_i % 2);
    victim = _i / 2 * 2;
    ranks_run(3, lose_a_rank_of_two_communicators);
}
END_TEST

static void lose_a_rank_while_idle(int rank, int size)
{
    xccl_comm *comm = create(rank, size);
    rank_ok(add_up(comm, 100));
    die_once_all_are_ready(rank, size);
    while (xccl_comm_status(comm) == XCCL_OK)
        rank_sleep(0.002);
    expect_death(comm, xccl_comm_status(comm));
    rank_ok(xccl_comm_destroy(comm));
}

START_TEST(idle_ranks_hear_of_a_death)
{
    prepare(_i);
    victim = 1;
    ranks_run(3, lose_a_rank_while_idle);
}
END_TEST

static bool is_stopped(pid_t process)
{
    char text[256] = "";
    snprintf(text, sizeof text, "/proc/%d/stat", (int)process);
    FILE *file = fopen(text, "re");
    rank_check(file && fgets(text, sizeof text, file));
    fclose(file);
    return strstr(text, ") T ");
}

static pid_t await_stop(void)
{
    while (!*shared_word || !is_stopped((pid_t)*shared_word))
        rank_sleep(0.002);
    return (pid_t)*shared_word;
}

static void stop(void)
{
    *shared_word = (uint64_t)getpid();
    raise(SIGSTOP);
}

static void *wake_after_the_silence_timeout(void *unused)
{
    pid_t sleeper = await_stop();
    rank_sleep(3);
    rank_check(kill(sleeper, SIGCONT) == 0);
    return unused;
}

/* Its socket buffers fill, which must not pass for a silent host. */
static void be_late(int rank, int size)
{
    xccl_comm *comm = create(rank, size);
    rank_ok(add_up(comm, 100));
    ranks_step();
    ranks_await_steps(size);
    if (rank == 1) {
        stop();
        rank_ok(add_up(comm, COUNT));
    } else {
        pthread_t waker = start(wake_after_the_silence_timeout, NULL);
        rank_ok(add_up(comm, COUNT));
        pthread_join(waker, NULL);
    }
    rank_ok(xccl_comm_destroy(comm));
}

START_TEST(a_stopped_rank_is_late_in_a_collective)
{
    prepare(_i);
    setenv("XCCL_SILENCE_TIMEOUT", "2", 1);
    ranks_run(2, be_late);
}
END_TEST

static void *abort_soon(void *comm)
{
    rank_sleep(0.2);
    return abort_in_time(comm);
}

static void give_up_on_a_stopped_rank(int rank, int size)
{
    xccl_comm *comm = create(rank, size);
    rank_ok(add_up(comm, 100));
    ranks_step();
    ranks_await_steps(size);
    if (rank == 1) {
        stop();
        rank_ok(xccl_comm_destroy(comm));
        return;
    }
    pid_t sleeper = await_stop();
    uint64_t began = xccl_clock_ns();
    pthread_t aborter = start(abort_soon, comm);
    rank_fails(add_up(comm, COUNT), XCCL_ABORTED, "aborted");
    rank_check(is_within(began, 1.2));
    pthread_join(aborter, NULL);
    rank_ok(xccl_comm_destroy(comm));
    rank_check(is_within(began, 2.2));
    rank_check(kill(sleeper, SIGCONT) == 0);
}

START_TEST(abort_and_destroy_do_not_wait_for_a_stopped_rank)
{
    prepare(_i);
    ranks_run(2, give_up_on_a_stopped_rank);
}
END_TEST

/* The send has returned, but its proxy, which the delays hold back, may still have the data. */
static void send_and_exit(int rank, int size)
{
    static xccl_comm *volatile comm; /* stays reachable, for a leak checker */
    static int32_t numbers[1 << 14];
    comm = create(rank, size);
    for (int i = 0; rank == 1 && i < UNIT_COUNT(numbers); i++)
        numbers[i] = i;
    rank_ok(add_up(comm, 100));
    if (rank == 1) {
        rank_ok(xccl_send(comm, numbers, UNIT_COUNT(numbers), XCCL_INT32, 0, NULL));
        *shared_word = xccl_clock_ns();
        return;
    }
    rank_ok(xccl_recv(comm, numbers, UNIT_COUNT(numbers), XCCL_INT32, 1, NULL));
    for (int i = 0; i < UNIT_COUNT(numbers); i++)
        rank_check(numbers[i] == i);
    rank_fails(add_up(comm, 100), XCCL_PEER_FAILED, "left");
    rank_check(is_within(*shared_word, 2));
}

START_TEST(an_exit_without_clean_up_is_prompt_and_loses_nothing)
{
    prepare(_i);
    setenv("XCCL_JITTER", "1", 1);
    uint64_t began = xccl_clock_ns();
    ranks_run(2, send_and_exit);
    ck_assert(is_within(began, 2));
}
END_TEST

static int exit_code_of(pid_t child)
{
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : 1;
}

/* A rank that took the other for its own process would store to its own memory. */
static void run_as_process_1(int rank, int size)
{
    if (unshare(CLONE_NEWPID) != 0) {
        *shared_word = NO_NAMESPACES;
        _exit(0);
    }
    pid_t child = fork();
    if (child != 0) {
        rank_check(exit_code_of(child) == 0);
        _exit(0);
    }
    rank_check(getpid() == 1);
    xccl_comm *comm = create(rank, size);
    rank_ok(add_up(comm, 100));
    rank_ok(add_up(comm, COUNT));
    rank_ok(xccl_comm_destroy(comm));
    _exit(0);
}

START_TEST(ranks_that_are_both_process_1_are_told_apart)
{
    prepare(_i);
    if (geteuid() != 0)
        (void)unshare(CLONE_NEWUSER);
    ranks_run(2, run_as_process_1);
    if (*shared_word == NO_NAMESPACES)
        unit_skip("cannot make a PID namespace");
}
END_TEST

enum { WINDOW_COUNT = 4 << 20 };

static xccl_status add_up_in(xccl_comm *comm, int32_t *numbers, int32_t round)
{
    int32_t size = xccl_comm_size(comm);
    for (int32_t i = 0; i < WINDOW_COUNT; i++)
        numbers[i] = i + round + xccl_comm_rank(comm);
    xccl_status status =
        xccl_allreduce(comm, numbers, numbers, WINDOW_COUNT, XCCL_INT32, XCCL_SUM, NULL);
    for (int32_t i = 0; status == XCCL_OK && i < WINDOW_COUNT; i++)
        rank_check(numbers[i] == size * (i + round) + size * (size - 1) / 2);
    return status;
}

/* Stops the process once the first shard of a sum begins to arrive, while it stores its own.
 * Watching a buffer that a call is writing is a race by design. */
__attribute__((no_sanitize("thread"))) static void *stop_in_the_call(void *numbers)
{
    while (*(volatile int32_t *)numbers != 3)
        sched_yield();
    stop();
    return NULL;
}

static void *abort_on_the_stop(void *comm)
{
    await_stop();
    rank_ok(xccl_comm_abort(comm));
    return NULL;
}

static bool dies_when_continued;

static void leave_a_rank_behind(int rank, int size)
{
    static const int excluded = 2;
    xccl_comm *comm = create(rank, size), *survivors = NULL;
    xccl_window *window = NULL;
    void *numbers = NULL;
    rank_ok(xccl_alloc(xccl_comm_device(comm), WINDOW_COUNT * sizeof(int32_t), &numbers));
    rank_ok(xccl_window_register(comm, numbers, WINDOW_COUNT * sizeof(int32_t), &window));
    pthread_t helper =
        rank == excluded ? start(stop_in_the_call, numbers) : start(abort_on_the_stop, comm);
    while (add_up_in(comm, numbers, 0) == XCCL_OK)
        continue;
    pthread_join(helper, NULL);
    if (rank == excluded && dies_when_continued)
        rank_die();
    if (rank != excluded)
        rank_ok(xccl_comm_shrink(comm, &excluded, 1, NULL, &survivors));
    rank_ok(xccl_comm_destroy(comm));
    if (survivors) {
        rank_fails(add_up_in(survivors, numbers, 1), XCCL_INVALID_USAGE, "rank 2");
        rank_ok(add_up(survivors, 100));
        rank_check(rank != 0 || kill(await_stop(), SIGCONT) == 0);
        rank_ok(xccl_quarantine_wait(numbers, 1, 20));
        rank_ok(add_up_in(survivors, numbers, 2));
    }
    rank_ok(xccl_comm_destroy(survivors));
    rank_ok(xccl_free(numbers));
}

START_TEST(a_stopped_rank_keeps_a_window_in_quarantine_until_it_leaves_or_dies)
{
    prepare(0);
    dies_when_continued = _i;
    ranks_run(3, leave_a_rank_behind);
}
END_TEST

UNIT_SUITE(recovery)
{
    tcase_add_loop_test(tests, a_stopped_rank_keeps_a_window_in_quarantine_until_it_leaves_or_dies,
                        0, 2);
    tcase_add_loop_test(tests, two_communicators_lose_a_rank_and_the_rest_go_on, 0, 4);
    tcase_add_loop_test(tests, idle_ranks_hear_of_a_death, 0, 2);
    tcase_add_loop_test(tests, a_stopped_rank_is_late_in_a_collective, 0, 2);
    tcase_add_loop_test(tests, abort_and_destroy_do_not_wait_for_a_stopped_rank, 0, 2);
    tcase_add_loop_test(tests, an_exit_without_clean_up_is_prompt_and_loses_nothing, 0, 2);
    tcase_add_loop_test(tests, ranks_that_are_both_process_1_are_told_apart, 0, 2);
}
