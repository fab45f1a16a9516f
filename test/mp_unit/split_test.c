/* Communicators made of some ranks of another. */
#include "peers.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void destroy_child(void *child)
{
    mp_ok(xccl_comm_destroy(child));
}

/* Each member gives the bit of its rank in the case, so the sum says who they are. */
static void check_members(const mp_test *test, xccl_comm *comm, int32_t expected)
{
    int32_t bit = 1 << test->rank;
    int32_t *buffer = mp_buffer(sizeof bit);
    mp_copy(buffer, &bit, sizeof bit);
    mp_ok(xccl_allreduce(comm, buffer, buffer, 1, XCCL_INT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(comm, test->stream));
    mp_same(buffer, &expected, sizeof expected);
}

static int32_t everyone(const mp_test *test)
{
    return (1 << test->size) - 1;
}

MP_CASE(children_follow_color_and_key_and_outlive_the_parent, .layouts = "1 5", .most_ranks = 30,
        .flags = MP_NO_COMM)
{
    xccl_comm *parent;
    xccl_comm *child;
    mp_ok(mp_comm_create(NULL, &parent));
    int sharing = xccl_comm_topology(parent)->ranks_per_device;
    mp_ok(xccl_comm_split(parent, test->rank % 2, -test->rank, NULL, &child));
    mp_defer(destroy_child, child);
    mp_release(parent);
    mp_equal(xccl_comm_rank(child), (test->size - 1 - test->rank) / 2);
    mp_equal(xccl_comm_size(child), (test->size + 1 - test->rank % 2) / 2);
    mp_equal(xccl_comm_topology(child)->ranks_per_device, sharing);
    check_members(test, child, everyone(test) & 0x15555555 << test->rank % 2);
}

MP_CASE(a_rank_may_opt_out_and_the_config_is_inherited, .layouts = "3 2+2", .fewest_ranks = 2,
        .flags = MP_PRIMITIVES_ONLY)
{
    xccl_comm_config config = {
        .struct_size = sizeof config, .flags = XCCL_COMM_PRIMITIVES_ONLY, .max_blocks = 1};
    xccl_comm *child = test->comm;
    mp_ok(xccl_comm_split(test->comm, test->rank ? 7 : XCCL_NO_COLOR, 0, &config, &child));
    if (test->rank == 0) {
        mp_check(!child);
        return;
    }
    mp_defer(destroy_child, child);
    mp_equal(xccl_comm_rank(child), test->rank - 1);
    mp_equal(xccl_comm_get_config(child)->max_blocks, 1);
    mp_check(xccl_comm_device(child) == test->device);
    const int *host_of = xccl_comm_topology(test->comm)->host_of;
    mp_equal(xccl_comm_topology(child)->hosts, test->hosts - (host_of[0] != host_of[1]));
}

MP_CASE(bad_arguments_leave_the_parent_working, .layouts = "3", .fewest_ranks = 2, .most_ranks = 30)
{
    xccl_comm *child = NULL;
    xccl_comm_config unsized = {0};
    mp_fails(xccl_comm_split(test->comm, test->rank ? 0 : -2, 0, NULL, &child),
             XCCL_INVALID_ARGUMENT, "color is -2");
    mp_fails(xccl_comm_split(test->comm, 0, 0, test->rank ? NULL : &unsized, &child),
             XCCL_INVALID_ARGUMENT, "struct_size");
    mp_fails(xccl_comm_shrink(test->comm, &test->size, 1, NULL, &child), XCCL_INVALID_ARGUMENT,
             "cannot exclude");
    mp_fails(xccl_comm_shrink(test->comm, &test->rank, 1, NULL, &child), XCCL_INVALID_ARGUMENT,
             "itself");
    mp_check(!child);
    check_members(test, test->comm, everyone(test));
}

static void await_failure(xccl_comm *comm)
{
    while (xccl_comm_status(comm) == XCCL_OK)
        mp_sleep(0.005);
}

MP_CASE(an_aborted_communicator_shrinks, .layouts = "3", .fewest_ranks = 2, .most_ranks = 30,
        .parameters = 2, .flags = MP_NO_COMM)
{
    int gone = test->parameter ? 0 : test->size - 1;
    xccl_comm *parent;
    xccl_comm *child;
    mp_ok(mp_comm_create(NULL, &parent));
    mp_barrier();
    if (test->rank != gone)
        await_failure(parent);
    mp_ok(xccl_comm_abort(parent));
    if (test->rank == gone)
        return;
    int dead = -1;
    mp_ok(xccl_comm_lost_ranks(parent, XCCL_LOST_DEAD, NULL, 0, &dead));
    mp_equal(dead, 0);
    mp_ok(xccl_comm_shrink(parent, &gone, 1, NULL, &child));
    mp_defer(destroy_child, child);
    mp_release(parent);
    mp_equal(xccl_comm_rank(child), test->rank - (test->rank > gone));
    check_members(test, child, everyone(test) & ~(1 << gone));
}

/* One bit for each rank, once `expected` are lost. */
static int await_lost(xccl_comm *comm, uint32_t ways, int expected)
{
    int ranks[4];
    int count = 0;
    for (; count < expected; mp_sleep(0.005))
        mp_ok(xccl_comm_lost_ranks(comm, ways, ranks, 4, &count));
    int bits = 0;
    for (int i = 0; i < count; i++)
        bits |= 1 << ranks[i];
    return bits;
}

MP_CASE(ranks_that_left_or_failed_are_listed, .layouts = "4",
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    int count = -1;
    mp_fails(xccl_comm_lost_ranks(test->comm, 0, NULL, 0, &count), XCCL_INVALID_ARGUMENT, "ways");
    mp_fails(xccl_comm_lost_ranks(test->comm, 8, NULL, 0, &count), XCCL_INVALID_ARGUMENT, "ways");
    mp_barrier();
    if (test->rank == 0) {
        mp_release(test->comm);
        return;
    }
    mp_equal(await_lost(test->comm, XCCL_LOST_DEAD | XCCL_LOST_LEFT, 1), 1);
    if (test->rank == 2)
        mp_ok(xccl_comm_abort(test->comm));
    mp_equal(await_lost(test->comm, XCCL_LOST_FAILED, 1), 1 << 2);
    mp_equal(await_lost(test->comm, XCCL_LOST_LEFT | XCCL_LOST_FAILED, 2), 1 | 1 << 2);
    mp_ok(xccl_comm_lost_ranks(test->comm, XCCL_LOST_DEAD, NULL, 0, &count));
    mp_equal(count, 0);

    const xccl_comm_config config = {.struct_size = sizeof config};
    xccl_comm *child;
    mp_ok(xccl_comm_shrink(test->comm, (int[]){0}, 1, &config, &child));
    mp_defer(destroy_child, child);
    check_members(test, child, everyone(test) - 1);
}

MP_CASE(a_shrink_that_timed_out_is_repeated, .layouts = "3", .parameters = 2,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    const xccl_comm_config config = {.struct_size = sizeof config, .timeout_seconds = 60};
    xccl_comm *parent = peers_impatient_comm();
    xccl_comm *child = NULL;
    bool is_late = test->rank == test->parameter;
    if (!is_late)
        mp_fails(xccl_comm_shrink(parent, NULL, 0, &config, &child), XCCL_TIMED_OUT, "same list");
    mp_barrier();
    if (is_late)
        mp_sleep(0.3);
    mp_ok(xccl_comm_shrink(parent, NULL, 0, &config, &child));
    mp_defer(destroy_child, child);
    check_members(test, child, everyone(test));
}

/* Rank 0 of the communicator is a further process, which the case's rank 0 starts and kills. */
MP_CASE(survivors_find_the_dead_and_go_on, .layouts = "2",
        .needs = MP_NEEDS_HOST_BACKEND | MP_NEEDS_PROCESSES,
        .flags = MP_NO_COMM | MP_FRESH | MP_LISTED_LAYOUTS)
{
    xccl_unique_id ids[2] = {0};
    int channel[2];
    mp_equal(pipe(channel), 0);
    pid_t victim = test->rank == 0 ? fork() : 1;
    mp_check(victim >= 0);
    xccl_comm *parent;
    if (victim == 0) {
        close(channel[1]);
        if (read(channel[0], ids, sizeof *ids) == sizeof *ids &&
            xccl_comm_create_from_id(ids, 0, 3, NULL, &parent) == XCCL_OK)
            await_failure(parent);
        _exit(1);
    }
    xccl_unique_id mine = {0};
    if (test->rank == 0)
        mp_ok(xccl_unique_id_create(&mine));
    mp_equal(write(channel[1], &mine, sizeof mine), sizeof mine);
    mp_allgather(&mine, ids, sizeof mine);
    mp_ok(xccl_comm_create_from_id(ids, test->rank + 1, 3, NULL, &parent));
    mp_barrier();
    if (test->rank == 0) {
        mp_equal(kill(victim, SIGKILL), 0);
        mp_equal(waitpid(victim, NULL, 0), victim);
    }
    int dead[3] = {-1, -1, -1};
    int count = 0;
    for (; count == 0; mp_sleep(0.005))
        mp_ok(xccl_comm_lost_ranks(parent, XCCL_LOST_DEAD, dead, 3, &count));
    mp_equal(count, 1);
    mp_equal(dead[0], 0);

    xccl_comm *child;
    mp_fails(xccl_comm_shrink(parent, NULL, 0, NULL, &child), XCCL_PEER_FAILED, "rank 0");
    mp_ok(xccl_comm_shrink(parent, dead, count, NULL, &child));
    mp_defer(destroy_child, child);
    mp_ok(xccl_comm_destroy(parent));
    check_members(test, child, everyone(test));
    close(channel[0]);
    close(channel[1]);
}

MP_CASE(a_shrink_is_cancelled, .layouts = "2", .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    const xccl_comm_config config = {.struct_size = sizeof config, .cancel = &(int){1}};
    xccl_comm *child = NULL;
    if (test->rank == 0)
        mp_fails(xccl_comm_shrink(test->comm, NULL, 0, &config, &child), XCCL_ABORTED, "cancel");
    mp_barrier();
    mp_check(!child);
}

/* Rank 1 acts as one whose split fails just after its colour and key have gone out. */
MP_CASE(a_failure_halfway_ends_a_split, .layouts = "2", .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    xccl_comm *parent;
    xccl_comm *child = NULL;
    int32_t wishes[3][2] = {{0}};
    mp_ok(mp_comm_create(NULL, &parent));
    if (test->rank == 0) {
        mp_fails(xccl_comm_split(parent, 0, 0, NULL, &child), XCCL_PEER_FAILED, "rank 1 aborted");
    } else {
        mp_ok(xccl_bootstrap_agree(xccl_comm_bootstrap(parent), XCCL_OK));
        mp_ok(xccl_bootstrap_allgather(xccl_comm_bootstrap(parent), wishes[2], wishes,
                                       sizeof *wishes));
        mp_sleep(0.1);
        mp_ok(xccl_comm_abort(parent));
    }
    mp_barrier();
}
