/* Ranks that die, fail, leave, stop or fall silent. */
#include "rank_processes.h"

#include "bootstrap/node.h"
#include "platform/clock.h"

#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LARGE = 24 << 20 }; /* more than the kernel buffers */

static atomic_int ranks_by_event[XCCL_RANK_LEFT + 1]; /* a bit for each */
static atomic_int announced;
static int victim;

static void note(void *user, int rank, xccl_rank_event event, xccl_status status, const char *text)
{
    rank_check(!user && strstr(text, "rank "));
    if (event == XCCL_RANK_FAILED)
        atomic_store(&announced, (int)status);
    atomic_fetch_or(&ranks_by_event[event], 1 << rank);
}

static void await_event(xccl_bootstrap *bootstrap, xccl_rank_event event, int rank)
{
    xccl_bootstrap_observe(bootstrap, note, NULL);
    while (!(atomic_load(&ranks_by_event[event]) >> rank & 1))
        rank_sleep(0.005);
}

static xccl_status wait_for(xccl_bootstrap *bootstrap, int peer)
{
    return xccl_bootstrap_recv(bootstrap, peer, 99, NULL, 0, NULL);
}

static void shrink(xccl_bootstrap *bootstrap)
{
    int survivors[32];
    int count = 0;
    for (int rank = 0; rank < xccl_bootstrap_size(bootstrap); rank++)
        if (rank != victim)
            survivors[count++] = rank;
    xccl_bootstrap *smaller = NULL;
    rank_ok(xccl_bootstrap_create_subset(bootstrap, survivors, count, 0, &smaller));
    rank_exercise(smaller);
}

static void die_while_idle(xccl_bootstrap **bootstrap, int rank, int size)
{
    (void)size;
    if (rank == victim)
        rank_die();
    await_event(*bootstrap, XCCL_RANK_DIED, victim);
    rank_fails(xccl_bootstrap_barrier(*bootstrap), XCCL_PEER_FAILED,
               victim == 0 ? "rank 0 died" : "rank 1 died");
    xccl_bootstrap *doomed = NULL;
    rank_fails(xccl_bootstrap_create_subset(*bootstrap, (int[]){rank, victim}, 2, 0, &doomed),
               XCCL_PEER_FAILED, "died");
    xccl_bootstrap_interrupt(*bootstrap, XCCL_ABORTED, "the communicator was aborted");
    shrink(*bootstrap);
    rank_check(atomic_load(&ranks_by_event[XCCL_RANK_DIED]) == 1 << victim);
}

START_TEST(all_hear_of_a_death_and_shrink)
{
    victim = _i;
    ranks_run_met(20, die_while_idle);
}
END_TEST

static void die_with_a_child(xccl_bootstrap **bootstrap, int rank, int size)
{
    if (rank != 0) {
        rank_fails(wait_for(*bootstrap, 0), XCCL_PEER_FAILED, "rank 0 died");
        ranks_step();
    } else if (fork() == 0) {
        rank_fails(xccl_bootstrap_barrier(*bootstrap), XCCL_INVALID_USAGE, "forked");
        rank_ok(xccl_bootstrap_destroy(*bootstrap));
        ranks_step();
        ranks_await_steps(2 * size);
        _exit(0);
    } else {
        ranks_await_steps(size + 1);
        rank_die();
    }
}

START_TEST(a_forked_child_hides_no_death)
{
    ranks_run_met(3, die_with_a_child);
}
END_TEST

static void fail_and_rejoin(xccl_bootstrap **bootstrap, int rank, int size)
{
    if (rank == 3) {
        xccl_bootstrap_announce_failure(*bootstrap, XCCL_CUDA_ERROR, "the GPU fell off");
        rank_fails(wait_for(*bootstrap, 0), XCCL_CUDA_ERROR, "the GPU fell off");
    } else {
        rank_fails(wait_for(*bootstrap, (rank + 1) % size), XCCL_PEER_FAILED,
                   "rank 3 failed: the GPU fell off");
        await_event(*bootstrap, XCCL_RANK_FAILED, 3);
        rank_check(atomic_load(&announced) == XCCL_CUDA_ERROR);
    }
    victim = -1;
    shrink(*bootstrap);
}

START_TEST(a_failure_reaches_all_with_its_reason)
{
    ranks_run_met(6, fail_and_rejoin);
}
END_TEST

static void *abort_soon(void *bootstrap)
{
    rank_sleep(0.05);
    rank_ok(xccl_bootstrap_abort(bootstrap));
    return NULL;
}

static void abort_while_blocked(xccl_bootstrap **bootstrap, int rank, int size)
{
    (void)size;
    if (rank != 0) {
        rank_fails(wait_for(*bootstrap, 0), XCCL_PEER_FAILED, "aborted");
        return;
    }
    pthread_t thread;
    rank_check(pthread_create(&thread, NULL, abort_soon, *bootstrap) == 0);
    rank_fails(wait_for(*bootstrap, 1), XCCL_ABORTED, "aborted");
    rank_fails(xccl_bootstrap_barrier(*bootstrap), XCCL_ABORTED, "aborted");
    pthread_join(thread, NULL);
}

START_TEST(abort_ends_a_blocked_call)
{
    ranks_run_met(2, abort_while_blocked);
}
END_TEST

/* Answers rank 0's call for a subset with an address at which nobody accepts. */
static void join_a_subset_halfway(xccl_bootstrap *bootstrap)
{
    pthread_mutex_lock(&bootstrap->mutex);
    while (!bootstrap->peers[0].inbox)
        pthread_cond_wait(&bootstrap->changed, &bootstrap->mutex);
    uint64_t tag = bootstrap->peers[0].inbox->tag;
    uint8_t table[2][XCCL_WIRE_ADDRESS_BYTES + XCCL_SECRET_BYTES] = {{0}};
    memcpy(table[1], bootstrap->peers[0].inbox->data, sizeof table[1]);
    pthread_mutex_unlock(&bootstrap->mutex);

    xccl_address address = xccl_address_loopback(XCCL_FAMILY_IPV4);
    int listener = -1;
    rank_ok(xccl_socket_listen(&address, &listener));
    xccl_wire_encode_address(&address, table[0]);
    rank_ok(xccl_bootstrap_send_wide(bootstrap, 0, tag, table, sizeof table));
    rank_ok(xccl_socket_wait(listener, POLLIN, xccl_patience_for(50, NULL)));
    ranks_step();
    ranks_await_steps(4);
    xccl_socket_close(listener);
}

static void *interrupt_after_a_step(void *bootstrap)
{
    ranks_await_steps(3); /* meeting took two */
    xccl_bootstrap_interrupt(bootstrap, XCCL_ABORTED, "the communicator was aborted");
    return NULL;
}

static void abort_a_subset(xccl_bootstrap **bootstrap, int rank, int size)
{
    if (rank == 1) {
        join_a_subset_halfway(*bootstrap);
        return;
    }
    pthread_t thread;
    xccl_bootstrap *subset = NULL;
    rank_check(pthread_create(&thread, NULL, interrupt_after_a_step, *bootstrap) == 0);
    rank_check(xccl_bootstrap_create_subset(*bootstrap, (int[]){1, 0}, size, 0, &subset) ==
               XCCL_ABORTED);
    pthread_join(thread, NULL);
    ranks_step();
}

START_TEST(an_abort_ends_a_subset_in_its_last_barrier)
{
    ranks_run_met(2, abort_a_subset);
}
END_TEST

/* While the victim stays away, the others give up once, twice or not at all. */
static void repeat_a_subset(xccl_bootstrap **bootstrap, int rank, int size)
{
    static const int members[] = {0, 1, 2, 3, 4, 5, 6};
    xccl_bootstrap *subset = NULL;
    xccl_bootstrap_set_timeout(*bootstrap, 0.05);
    for (int turn = 0; rank != victim && turn < (rank + victim) % 3; turn++)
        rank_fails(xccl_bootstrap_create_subset(*bootstrap, members, size, 0, &subset),
                   XCCL_TIMED_OUT, "to join a subset");
    xccl_bootstrap_set_timeout(*bootstrap, 50);
    ranks_step();
    if (rank == victim) {
        ranks_await_steps(2 * size);
        xccl_sleep_ns(300000000);
    }
    for (int turn = 0; turn < 2; turn++) {
        rank_ok(xccl_bootstrap_create_subset(*bootstrap, members, size, 0, &subset));
        rank_exercise(subset);
    }
}

START_TEST(a_subset_that_timed_out_is_repeated)
{
    victim = 2 * _i;
    ranks_run_met(7, repeat_a_subset);
}
END_TEST

static void send_large(xccl_bootstrap *bootstrap, int peer)
{
    char *data = calloc(LARGE, 1);
    data[LARGE - 1] = 'z';
    rank_ok(xccl_bootstrap_send(bootstrap, peer, 1, data, LARGE));
    free(data);
}

static void receive_large(xccl_bootstrap *bootstrap, int peer)
{
    char *data = calloc(LARGE, 1);
    rank_ok(xccl_bootstrap_recv(bootstrap, peer, 1, data, LARGE, NULL));
    rank_check(data[LARGE - 1] == 'z');
    free(data);
}

/* Ranks 0 and 5 of 16 are no neighbours, so the goodbye takes another way than the message. */
static void send_and_leave(xccl_bootstrap **bootstrap, int rank, int size)
{
    if (rank == 0) {
        send_large(*bootstrap, 5);
        rank_ok(xccl_bootstrap_destroy(*bootstrap));
        *bootstrap = NULL;
        ranks_await_steps(size + 1);
        return;
    }
    if (rank == 5) {
        receive_large(*bootstrap, 0);
        ranks_step();
    }
    await_event(*bootstrap, XCCL_RANK_LEFT, 0);
    rank_ok(xccl_bootstrap_send(*bootstrap, 0, 1, "late", 4));
    rank_fails(wait_for(*bootstrap, 0), XCCL_PEER_FAILED, "but rank 0 has ");
    rank_check(atomic_load(&ranks_by_event[XCCL_RANK_DIED]) == 0);
}

START_TEST(leaving_loses_nothing_and_is_no_failure)
{
    ranks_run_met(16, send_and_leave);
}
END_TEST

static void exit_without_destroy(xccl_bootstrap **bootstrap, int rank, int size)
{
    (void)size;
    if (rank == 0)
        exit(0);
    await_event(*bootstrap, XCCL_RANK_LEFT, 0);
    rank_ok(xccl_bootstrap_send(*bootstrap, 3 - rank, 1, NULL, 0));
    rank_ok(xccl_bootstrap_recv(*bootstrap, 3 - rank, 1, NULL, 0, NULL));
}

START_TEST(a_successful_exit_is_good_order)
{
    ranks_run_met(3, exit_without_destroy);
}
END_TEST

static void stay_apart(xccl_bootstrap **bootstrap, int rank, int size)
{
    if (rank != 0 && rank != 5)
        return;
    for (int other = 1; other < size; other++)
        if (other != 5)
            await_event(*bootstrap, XCCL_RANK_LEFT, other);
    ranks_step();
    ranks_await_steps(size + 2);
    if (rank == 5)
        rank_die();
    rank_fails(wait_for(*bootstrap, 5), XCCL_PEER_FAILED, "rank 5 ");
}

START_TEST(the_last_two_still_watch_each_other)
{
    ranks_run_met(16, stay_apart);
}
END_TEST

static void stop_for_a_while(xccl_bootstrap **bootstrap, int rank, int size)
{
    (void)size;
    pid_t processes[2] = {getpid()};
    rank_ok(xccl_bootstrap_allgather(*bootstrap, processes, processes, sizeof(pid_t)));
    if (rank == 0) {
        kill(processes[1], SIGSTOP);
        send_large(*bootstrap, 1);
        rank_sleep(4);
        kill(processes[1], SIGCONT);
    } else {
        receive_large(*bootstrap, 0);
    }
    rank_ok(xccl_bootstrap_barrier(*bootstrap));
}

START_TEST(a_stopped_rank_is_late_and_not_dead)
{
    setenv("XCCL_SILENCE_TIMEOUT", "2", 1);
    ranks_run_met(2, stop_for_a_while);
}
END_TEST

static bool switch_loopback(bool up)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = up ? IFF_UP : 0};
    int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool done = ioctl(control, SIOCSIFFLAGS, &request) == 0;
    close(control);
    return done;
}

static bool busy;

static void cut_the_network(xccl_bootstrap **bootstrap, int rank, int size)
{
    if (rank == 0) {
        rank_check(switch_loopback(false));
        ranks_step();
    }
    ranks_await_steps(size + 1);
    if (busy)
        rank_ok(xccl_bootstrap_send(*bootstrap, 1 - rank, 1, "lost", 4));
    rank_fails(wait_for(*bootstrap, 1 - rank), XCCL_PEER_FAILED, "cut off");
}

/* The test's own network namespace has nothing but loopback, and no filter names it. */
START_TEST(a_silent_host_counts_as_dead)
{
    if ((unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) ||
        !switch_loopback(true)) {
        unit_skip("cannot make a network namespace");
        return;
    }
    busy = _i;
    unsetenv("XCCL_SOCKET_IFNAME");
    setenv("XCCL_SILENCE_TIMEOUT", "2", 1);
    ranks_run_met(2, cut_the_network);
}
END_TEST

UNIT_SUITE(bootstrap_liveness)
{
    tcase_add_test(tests, an_abort_ends_a_subset_in_its_last_barrier);
    tcase_add_loop_test(tests, all_hear_of_a_death_and_shrink, 0, 2);
    tcase_add_loop_test(tests, a_subset_that_timed_out_is_repeated, 0, 4);
    tcase_add_test(tests, a_forked_child_hides_no_death);
    tcase_add_test(tests, a_failure_reaches_all_with_its_reason);
    tcase_add_test(tests, abort_ends_a_blocked_call);
    tcase_add_test(tests, leaving_loses_nothing_and_is_no_failure);
    tcase_add_test(tests, a_successful_exit_is_good_order);
    tcase_add_test(tests, the_last_two_still_watch_each_other);
    tcase_add_test(tests, a_stopped_rank_is_late_and_not_dead);
    tcase_add_loop_test(tests, a_silent_host_counts_as_dead, 0, 2);
}
