/* A program that ignores a rule of the manual gets an error or the right data, never wrong data. */
#include "caveat_kernels.h"
#include "cuda_driver.h"
#include "nccl_ranks.h"
#include "peers.h"
#include "signal_kernels.h"
#include "teams.h"

#include <string.h>

enum { COUNT = 1000 };

static xccl_status sum(const mp_test *test, xccl_comm *comm, int32_t *buffer, size_t count)
{
    return xccl_allreduce(comm, buffer, buffer, count, XCCL_INT32, XCCL_SUM, test->stream);
}

/* Of inputs from nccl_series(count, rank, 1). */
static void check_sum(const mp_test *test, const int32_t *buffer, size_t count)
{
    nccl_check_series(buffer, count, test->size * (test->size - 1) / 2, test->size);
}

/* The harness would wait for the peers of a communicator of its own, and destroy it. */
static xccl_comm *join(const mp_test *test)
{
    const xccl_comm_config config = {.struct_size = sizeof config, .device = test->device};
    xccl_unique_id mine = {{0}};
    xccl_unique_id *ids = mp_host_memory((size_t)test->size * sizeof *ids);
    xccl_comm *comm = NULL;
    if (test->rank == 0)
        mp_ok(xccl_unique_id_create(&mine));
    mp_allgather(&mine, ids, sizeof mine);
    mp_ok(xccl_comm_create_from_id(ids, test->rank, test->size, &config, &comm));
    return comm;
}

MP_CASE(a_packet_flag_of_0_fails, .layouts = "1", .parameters = CAVEAT_PACKET_WAITS,
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    caveat_flag_arguments arguments = {xccl_comm_context(test->comm), teams_zeroed(16),
                                       test->parameter, teams_outcome()};
    mp_launch(mp_kernel(&caveat_flag_kernel), 1, 1, &arguments);
    mp_fails(xccl_comm_synchronize(test->comm, test->stream), XCCL_INVALID_ARGUMENT, "the flag 0");
    mp_equal(teams_take(test, arguments.counts).right, 1);
}

/* The parameter says whether the kernel polls, and whether it had its handle before the host's
 * wait. */
MP_CASE(a_kernel_cannot_take_the_signal_that_the_host_took, .layouts = "1", .parameters = 4,
        .environment = PEERS_FIRST_COUNTS, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    xccl_semaphore *semaphore = peers_connect(test->comm, XCCL_SIGNAL_FROM_HOST).semaphores[0];
    signal_arguments arguments = {.action = test->parameter & 1 ? SIGNAL_POLL : SIGNAL_WAIT,
                                  .count = 1,
                                  .counts = teams_outcome()};
    if (test->parameter & 2)
        arguments.semaphore = peers_handle(semaphore);
    mp_ok(xccl_semaphore_signal(semaphore, 1));
    mp_ok(xccl_semaphore_wait(semaphore, 1));
    if (!(test->parameter & 2))
        arguments.semaphore = peers_handle(semaphore);
    mp_launch(mp_kernel(&signal_kernel), 1, 1, &arguments);
    mp_fails(xccl_comm_synchronize(test->comm, test->stream), XCCL_INVALID_USAGE,
             "the host waits for");
    mp_equal(teams_take(test, arguments.counts).right, 0);
}

MP_CASE(the_host_cannot_take_the_signal_that_a_kernel_took, .layouts = "1",
        .environment = PEERS_FIRST_COUNTS, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    xccl_semaphore *semaphore = peers_connect(test->comm, XCCL_SIGNAL_FROM_HOST).semaphores[0];
    signal_arguments arguments = {peers_handle(semaphore), SIGNAL_WAIT, 1, teams_outcome()};
    xccl_kernel *kernel = mp_kernel(&signal_kernel);
    for (int round = 0; round < 2; round++) {
        bool taken = false;
        mp_ok(xccl_semaphore_signal(semaphore, 1));
        mp_launch(kernel, 1, 1, &arguments);
        teams_expect(test, arguments.counts, 1, 0);
        mp_fails(xccl_semaphore_wait(semaphore, 1), XCCL_INVALID_USAGE, "kernels wait");
        mp_fails(xccl_semaphore_poll(semaphore, &taken), XCCL_INVALID_USAGE, "kernels wait");
    }
}

MP_CASE(calls_in_an_open_group_do_not_count_as_done, .layouts = "2")
{
    int32_t *buffer = nccl_series(COUNT, test->rank, 1);
    mp_ok(xccl_group_start());
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_ok(sum(test, test->comm, buffer, COUNT));
    mp_fails(xccl_comm_synchronize(test->comm, test->stream), XCCL_INVALID_USAGE, "xccl_group_end");
    mp_ok(xccl_group_end());
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    check_sum(test, buffer, COUNT);
}

MP_CASE(a_group_tells_of_calls_on_a_destroyed_communicator, .layouts = "2")
{
    xccl_comm *doomed = join(test);
    int32_t *dropped = nccl_series(COUNT, test->rank, 1);
    int32_t *kept = nccl_series(COUNT, test->rank, 1);
    mp_ok(xccl_group_start());
    mp_ok(sum(test, doomed, dropped, COUNT));
    mp_ok(sum(test, test->comm, kept, COUNT));
    mp_barrier();
    mp_ok(xccl_comm_destroy(doomed));
    mp_fails(xccl_group_end(), XCCL_INVALID_USAGE, "destroyed");
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    check_sum(test, kept, COUNT);
    nccl_check_series(dropped, COUNT, test->rank, 1);
    mp_ok(xccl_group_start());
    mp_ok(xccl_group_end());
}

typedef struct rival_call {
    const mp_test *test;
    int32_t *buffer;
    xccl_status status;
} rival_call;

static void *sum_on_thread(void *argument)
{
    rival_call *rival = argument;
    rival->status = sum(rival->test, rival->test->comm, rival->buffer, COUNT);
    return NULL;
}

static bool accepts_broadcasts(void *state, const xccl_call *call)
{
    (void)state;
    return call->collective == XCCL_BROADCAST;
}

/* Makes a call within a call: on the same thread, or for parameter 1 on another. */
static xccl_status launch_rival(void *state, const xccl_call *call)
{
    rival_call *rival = state;
    pthread_t thread;
    (void)call;
    if (rival->test->parameter == 0)
        sum_on_thread(rival);
    else if (pthread_create(&thread, NULL, sum_on_thread, rival) == 0)
        pthread_join(thread, NULL);
    return XCCL_OK;
}

MP_CASE(calls_of_two_threads_at_once_fail, .layouts = "1", .parameters = 2,
        .flags = MP_LISTED_LAYOUTS)
{
    rival_call rival = {test, nccl_series(COUNT, test->rank, 1), XCCL_SYSTEM_ERROR};
    xccl_algorithm own = {.struct_size = sizeof own,
                          .name = "own",
                          .state = &rival,
                          .accepts = accepts_broadcasts,
                          .launch = launch_rival};
    void *word = mp_buffer(4);
    mp_ok(xccl_algorithm_add(test->comm, &own));
    xccl_broadcast(test->comm, word, word, 1, XCCL_INT32, 0, test->stream);
    xccl_status expected = test->parameter ? XCCL_INVALID_USAGE : XCCL_OK;
    mp_equal(rival.status, expected);
    mp_fails(xccl_comm_synchronize(test->comm, test->stream), expected,
             test->parameter ? "two threads" : "");
}

MP_CASE(destroy_lets_a_queued_replay_end, .layouts = "2", .fewest_ranks = 2, .needs = MP_NEEDS_GPU,
        .flags = MP_NO_COMM)
{
    xccl_comm *comm = join(test);
    int32_t *buffer = nccl_series(COUNT, test->rank, 1);
    xccl_graph *graph = NULL;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    mp_ok(sum(test, comm, buffer, COUNT));
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    if (test->rank == 0) {
        mp_ok(xccl_graph_launch(graph, test->stream));
        mp_ok(xccl_comm_destroy(comm));
    }
    mp_barrier();
    if (test->rank != 0) {
        mp_ok(xccl_graph_launch(graph, test->stream));
        mp_ok(xccl_comm_synchronize(comm, test->stream));
        mp_ok(xccl_comm_destroy(comm));
    }
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    check_sum(test, buffer, COUNT);
    xccl_graph_destroy(graph);
}

/* The peers still map what was freed, so a call that used the window would sum that. */
MP_CASE(new_memory_at_a_freed_windows_address_is_no_window, .layouts = "2",
        .needs = MP_NEEDS_GPU | MP_NEEDS_PROCESSES, .flags = MP_FRESH)
{
    enum { BYTES = 4 << 20, ELEMENTS = BYTES / sizeof(int32_t) };
    const cuda_driver *driver = cuda_driver_open(test);
    const int32_t *input = nccl_series(ELEMENTS, test->rank, 1);
    void *freed = NULL;
    void *fresh = NULL;
    xccl_window *window = NULL;
    mp_equal(driver->allocate(&freed, BYTES), 0);
    mp_ok(xccl_window_register(test->comm, freed, BYTES, &window));
    mp_check(xccl_window_find(test->comm, freed, BYTES).serial != 0);
    mp_barrier();
    mp_equal(driver->free(freed), 0);
    mp_equal(driver->allocate(&fresh, BYTES), 0);
    mp_equal(xccl_window_find(test->comm, freed, BYTES).serial, 0);
    mp_copy(fresh, input, BYTES);
    mp_ok(sum(test, test->comm, fresh, ELEMENTS));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    check_sum(test, fresh, ELEMENTS);
    mp_ok(xccl_window_deregister(window));
    mp_barrier();
    mp_equal(driver->free(fresh), 0);
}

/* An id that is still open would serve a job of one rank. */
MP_CASE(a_scalable_init_closes_every_id, .layouts = "3", .flags = MP_NO_COMM)
{
    ncclUniqueId mine;
    ncclUniqueId *ids = mp_host_memory((size_t)test->size * sizeof *ids);
    ncclComm_t comm = NULL;
    nccl_ok(ncclGetUniqueId(&mine));
    mp_allgather(&mine, ids, sizeof mine);
    nccl_ok(ncclCommInitRankScalable(&comm, test->size, test->rank, test->size, ids, NULL));
    nccl_exercise(test, comm, test->rank, test->size);
    nccl_ok(ncclCommDestroy(comm));

    const xccl_bootstrap_config config = {.struct_size = sizeof config, .timeout_seconds = 2};
    xccl_unique_id id;
    xccl_bootstrap *bootstrap = NULL;
    memcpy(&id, &mine, sizeof id);
    mp_check(xccl_bootstrap_create(&id, 0, 1, &config, &bootstrap) != XCCL_OK);
}

MP_CASE(a_scalable_init_takes_one_id_many_times, .layouts = "3", .flags = MP_NO_COMM)
{
    ncclUniqueId *ids = mp_host_memory((size_t)test->size * sizeof *ids);
    ncclComm_t comm = NULL;
    ids[0] = nccl_shared_id(test);
    for (int rank = 1; rank < test->size; rank++)
        ids[rank] = ids[0];
    nccl_ok(ncclCommInitRankScalable(&comm, test->size, test->rank, test->size, ids, NULL));
    nccl_exercise(test, comm, test->rank, test->size);
    nccl_ok(ncclCommDestroy(comm));
}
