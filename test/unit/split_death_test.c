/* A rank is killed while all make one child communicator after another. */
#include "rank_processes.h"

#include <xccl/xccl.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANKS = 4 };
typedef enum child_kind { REVERSED, HALVES, SHRUNK, CHILD_KINDS } child_kind;

static int variant;

static void *die_soon(void *unused)
{
    (void)unused;
    ranks_await_steps(RANKS);
    rank_sleep(0.02 + 0.0013 * variant);
    rank_die();
}

static xccl_status make_child(xccl_comm *parent, int rank, xccl_comm **child)
{
    child_kind kind = (child_kind)(variant / RANKS % CHILD_KINDS);
    if (kind == SHRUNK)
        return xccl_comm_shrink(parent, NULL, 0, NULL, child);
    return xccl_comm_split(parent, kind == HALVES ? rank % 2 : 0, -rank, NULL, child);
}

static void make_children_until_one_fails(int rank, int size)
{
    char host[16], words[32];
    snprintf(host, sizeof host, "host%d", variant / (RANKS * CHILD_KINDS) % 2 ? rank / 2 : 0);
    xccl_comm_config config = {.struct_size = sizeof config, .host_id = host};
    xccl_bootstrap *bootstrap = NULL;
    xccl_comm *parent = NULL, *child = NULL;
    rank_ok(rank_meet(rank, size, 40, &bootstrap));
    rank_ok(xccl_comm_create(bootstrap, &config, &parent));
    int victim = variant % RANKS;
    pthread_t killer;
    if (rank == victim)
        rank_check(pthread_create(&killer, NULL, die_soon, NULL) == 0);
    ranks_step();

    xccl_status status;
    while ((status = make_child(parent, rank, &child)) == XCCL_OK)
        rank_ok(xccl_comm_destroy(child));
    snprintf(words, sizeof words, "rank %d died", victim);
    rank_check(status == XCCL_PEER_FAILED && strstr(xccl_last_error(), words) == xccl_last_error());
    int dead[RANKS], count = 0;
    rank_ok(xccl_comm_lost_ranks(parent, XCCL_LOST_DEAD, dead, RANKS, &count));
    rank_check(count == 1 && dead[0] == victim);
    rank_ok(xccl_comm_destroy(parent));
}

START_TEST(survivors_name_and_list_the_dead_by_the_parents_numbers)
{
    variant = _i;
    setenv("XCCL_BACKEND", "host", 1);
    setenv("XCCL_NET", "tcp", 1);
    setenv("XCCL_TIMEOUT", "40", 1);
    ranks_run(RANKS, make_children_until_one_fails);
}
END_TEST

UNIT_SUITE(split_death)
{
    tcase_add_loop_test(tests, survivors_name_and_list_the_dead_by_the_parents_numbers, 0,
                        2 * RANKS * CHILD_KINDS);
}
