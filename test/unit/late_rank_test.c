/* A rank comes to a meeting that a death has already ended. */
#include "rank_processes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RANKS = 5, EARLY = 3 }; /* ranks 3 and 4 are late */
typedef enum place { ADDRESS, ADDRESS_WITH_TOKEN, UNIX_SOCKET, PLACES } place;

static int victim;
static place where;
static struct {
    atomic_int started, failed, told, exited;
} * count;

static void prepare(int variant)
{
    where = (place)(variant % PLACES);
    victim = variant / PLACES * 2;
    count = ranks_shared(sizeof *count);
    char token[16];
    snprintf(token, sizeof token, "%d", (int)getpid());
    setenv("XCCL_JOB_TOKEN", where == ADDRESS ? "" : token, 1);
    setenv("XCCL_TIMEOUT", "20", 1);
    setenv("XCCL_SIZE", "5", 1);
}

static xccl_status meet(int rank, xccl_bootstrap **out)
{
    setenv("XCCL_RANK", (char[]){(char)('0' + rank), '\0'}, 1);
    return where == UNIX_SOCKET ? xccl_bootstrap_create_from_env(NULL, out)
                                : rank_meet(rank, RANKS, 20, out);
}

static void await_count(const atomic_int *counter, int least)
{
    while (*counter < least)
        rank_sleep(0.01);
}

static void *die_soon(void *unused)
{
    (void)unused;
    await_count(&count->started, EARLY);
    rank_sleep(1);
    rank_die();
}

static void expect_the_death(int rank)
{
    xccl_bootstrap *bootstrap = NULL;
    rank_fails(meet(rank, &bootstrap), XCCL_PEER_FAILED, victim == 0 ? "rank 0" : "rank 2 ");
}

static void come_early(int rank)
{
    pthread_t killer;
    if (rank == victim)
        rank_check(pthread_create(&killer, NULL, die_soon, NULL) == 0);
    count->started++;
    expect_the_death(rank);
    count->failed++;
}

/* Rank 3 finds two ranks that know. Rank 4 finds only rank 3, which was late itself. */
static void come_one_by_one(int rank, int size)
{
    if (rank < EARLY) {
        come_early(rank);
    } else {
        await_count(rank == EARLY ? &count->failed : &count->exited, EARLY - 1);
        rank_sleep(0.5);
        expect_the_death(rank);
        count->told++;
    }
    await_count(&count->told, rank < EARLY ? 1 : size - EARLY);
    count->exited++;
}

START_TEST(a_late_rank_is_told_while_any_that_knows_lives)
{
    prepare(_i);
    ranks_run(RANKS, come_one_by_one);
}
END_TEST

/* The last process replaces the victim. Rank 0 is the last of those who know to try again. */
static void try_again(int process, int processes)
{
    int rank = process == processes - 1 ? victim : process;
    int descriptors = rank_count_entries("/proc/self/fd");
    if (process < EARLY)
        come_early(rank);
    await_count(&count->failed, EARLY - 1);
    if (rank == 0) {
        rank_sleep(0.5);
        count->told++;
    } else if (process >= EARLY) {
        await_count(&count->told, 1);
        rank_sleep(1.5); /* for rank 0 to take the address back */
    }
    for (int round = 0; round < 3; round++) {
        xccl_bootstrap *bootstrap = NULL;
        rank_ok(meet(rank, &bootstrap));
        rank_exercise(bootstrap);
    }
    while (rank_count_entries("/proc/self/fd") != descriptors)
        rank_sleep(0.01); /* a leak runs into the test's time limit */
}

START_TEST(the_address_serves_the_next_attempt)
{
    prepare(_i);
    ranks_run(RANKS + 1, try_again);
}
END_TEST

UNIT_SUITE(late_rank)
{
    tcase_add_loop_test(tests, a_late_rank_is_told_while_any_that_knows_lives, 0, 2 * PLACES);
    tcase_add_loop_test(tests, the_address_serves_the_next_attempt, 0, 2 * PLACES);
}
