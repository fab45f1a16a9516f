/* Every way to make and to end a communicator of NCCL's API. */
#include "nccl_ranks.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

MP_CASE(configs_of_any_size, .layouts = "2", .flags = MP_NO_COMM)
{
    struct {
        ncclConfig_t known;
        int newer[6];
    } config = {NCCL_CONFIG_INITIALIZER, {1, 2, 3, 4, 5, 6}};
    const size_t sizes[] = {offsetof(ncclConfig_t, minCTAs), sizeof config};
    for (size_t row = 0; row < MP_COUNT(sizes); row++) {
        config.known.size = sizes[row];
        config.known.maxCTAs = row == 0 ? -5 : 2; /* past the end of the first */
        ncclComm_t comm = NULL;
        ncclUniqueId id = nccl_shared_id(test);
        nccl_ok(row == 0 ? ncclCommInitRankConfig(&comm, test->size, id, test->rank, &config.known)
                         : ncclCommInitRankScalable(&comm, test->size, test->rank, 1, &id,
                                                    &config.known));
        nccl_exercise(test, comm, test->rank, test->size);
        nccl_ok(ncclCommFinalize(comm));
        nccl_ok(ncclCommDestroy(comm));
    }
}

MP_CASE(one_thread_stands_for_all_ranks, .layouts = "1", .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    enum { RANKS = 3, COUNT = 77 };
    ncclComm_t comms[RANKS];
    int32_t *buffers[RANKS];
    xccl_stream streams[RANKS];
    nccl_ok(ncclCommInitAll(comms, RANKS, (const int[RANKS]){0}));
    nccl_ok(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++) {
        buffers[rank] = nccl_series(COUNT, rank, 1);
        mp_ok(xccl_stream_create(test->device, &streams[rank]));
        nccl_ok(ncclAllReduce(buffers[rank], buffers[rank], COUNT, ncclInt32, ncclSum, comms[rank],
                              streams[rank]));
    }
    nccl_ok(ncclGroupEnd());
    for (int rank = 0; rank < RANKS; rank++) {
        int device = -1;
        nccl_ok(ncclCommCuDevice(comms[rank], &device));
        mp_equal(device, 0);
        nccl_ok(ncclCommDestroy(comms[rank]));
        nccl_check_series(buffers[rank], COUNT, 3, RANKS);
        mp_ok(xccl_stream_destroy(test->device, streams[rank]));
    }
}

MP_CASE(a_refusal_withdraws_the_set_up_of_its_group, .layouts = "1",
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    ncclComm_t comms[2] = {NULL, NULL};
    ncclUniqueId id;
    nccl_ok(ncclGetUniqueId(&id));
    nccl_ok(ncclGroupStart());
    nccl_ok(ncclCommInitRank(&comms[0], 2, id, 0));
    nccl_fails(ncclCommInitRank(&comms[1], 2, id, 2), ncclInvalidArgument, "rank 2");
    nccl_fails(ncclGroupEnd(), ncclInvalidArgument, "rank 2");
    mp_check(!comms[0] && !comms[1]);

    ncclWindow_t window = NULL;
    nccl_ok(ncclCommInitAll(comms, 2, (const int[2]){0}));
    nccl_ok(ncclGroupStart());
    nccl_ok(ncclCommWindowRegister(comms[0], mp_buffer(4096), 4096, &window, NCCL_WIN_DEFAULT));
    nccl_fails(ncclCommWindowRegister(comms[1], NULL, 4096, &window, NCCL_WIN_DEFAULT),
               ncclInvalidArgument, "buffer is NULL");
    nccl_fails(ncclGroupEnd(), ncclInvalidArgument, "buffer is NULL");
    mp_check(!window);
    for (int rank = 0; rank < 2; rank++) {
        nccl_ok(nccl_settle(test, comms[rank]));
        nccl_ok(ncclCommDestroy(comms[rank]));
    }
}

static ncclComm_t begin_joining(const mp_test *test, ncclUniqueId id)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t comm = NULL;
    nccl_fails(ncclCommInitRankConfig(&comm, test->size, id, test->rank, &config), ncclInProgress,
               "");
    return comm;
}

MP_CASE(set_up_need_not_block, .layouts = "2", .flags = MP_NO_COMM)
{
    ncclUniqueId id = nccl_shared_id(test);
    ncclComm_t comm = test->rank == 0 ? begin_joining(test, id) : NULL;
    if (comm)
        nccl_fails(ncclBcast(NULL, 0, ncclInt8, 0, comm, NULL), ncclInvalidArgument, "not ready");
    mp_barrier();
    comm = comm ? comm : begin_joining(test, id);
    nccl_ok(nccl_state_after(comm, ncclInProgress));

    ncclComm_t child = NULL;
    nccl_fails(ncclCommSplit(comm, 0, 0, &child, NULL), ncclInProgress, "");
    nccl_ok(nccl_state_after(comm, ncclInProgress));
    nccl_exercise(test, child, test->rank, test->size);
    nccl_fails(ncclCommFinalize(comm), ncclInProgress, "");
    nccl_ok(ncclCommDestroy(comm));
    nccl_ok(ncclCommDestroy(child));
}

MP_CASE(abort_ends_a_set_up, .layouts = "2", .flags = MP_NO_COMM | MP_FRESH)
{
    ncclUniqueId id = nccl_shared_id(test);
    if (test->rank != 0)
        return;
    ncclComm_t comm = begin_joining(test, id);
    mp_sleep(0.02);
    nccl_ok(ncclCommAbort(comm));
    nccl_fails(ncclCommAbort(comm), ncclInvalidArgument, "destroyed");
}

static void *abort_soon(void *comm)
{
    mp_sleep(0.1);
    return ncclCommAbort(comm) == ncclSuccess ? comm : NULL;
}

/* On the host backend the call blocks, and on a GPU its stream does. */
MP_CASE(abort_ends_a_call, .layouts = "2", .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    int32_t *buffer = nccl_series(1, 0, 0);
    if (test->rank == 0) {
        pthread_t thread;
        void *aborted = NULL;
        mp_equal(pthread_create(&thread, NULL, abort_soon, comm), 0);
        ncclResult_t result =
            ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, test->stream);
        mp_check(result != ncclSuccess || test->backend == XCCL_BACKEND_CUDA);
        mp_ok(xccl_stream_synchronize(test->device, test->stream));
        mp_equal(pthread_join(thread, &aborted), 0);
        mp_check(aborted == comm);
    }
    mp_barrier();
    if (test->rank != 0) {
        ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, test->stream);
        ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, test->stream);
        nccl_fails(nccl_state_after(comm, ncclSuccess), ncclRemoteError, "rank");
        nccl_ok(ncclCommAbort(comm));
    }
}

static xccl_graph *replay_a_sum(const mp_test *test, ncclComm_t comm)
{
    int32_t *buffer = nccl_series(1, 0, 0);
    xccl_graph *graph = NULL;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    nccl_ok(ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, test->stream));
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    mp_ok(xccl_graph_launch(graph, test->stream));
    return graph;
}

MP_CASE(abort_ends_a_replay, .layouts = "2", .needs = MP_NEEDS_GPU, .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    xccl_graph *graph = NULL;
    if (test->rank == 0)
        graph = replay_a_sum(test, comm);
    else
        nccl_fails(nccl_state_after(comm, ncclSuccess), ncclRemoteError, "abort");
    nccl_ok(ncclCommAbort(comm));
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    xccl_graph_destroy(graph);
}

/* The other communicator's kernel waits for rank 1, which waits for rank 0's call to return. */
MP_CASE(ending_after_a_capture_waits_for_no_other_kernel, .layouts = "2", .parameters = 2,
        .needs = MP_NEEDS_GPU | MP_NEEDS_PROCESSES, .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    ncclComm_t comm = nccl_join(test);
    ncclComm_t other = nccl_join(test);
    int32_t *buffer = nccl_series(1, 3, 0);
    xccl_graph *graph = replay_a_sum(test, comm);
    nccl_ok(nccl_settle(test, comm));
    xccl_graph_destroy(graph);
    mp_barrier();
    for (int turn = 0; turn < 2; turn++) {
        if (test->rank == turn) {
            nccl_ok(ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, other, test->stream));
            uint64_t start_ns = xccl_clock_ns();
            nccl_ok(test->parameter ? ncclCommDestroy(comm) : ncclCommAbort(comm));
            mp_check(xccl_clock_ns() - start_ns < 1000000000 || !getenv("XCCL_TEST_TIMED"));
        }
        mp_barrier();
    }
    nccl_ok(nccl_settle(test, other));
    nccl_check_series(buffer, 1, 6, 0);
    nccl_ok(ncclCommDestroy(other));
}

MP_CASE(destroy_lets_a_replay_end, .layouts = "2", .needs = MP_NEEDS_GPU | MP_NEEDS_PROCESSES,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    ncclComm_t comm = nccl_join(test);
    nccl_exercise(test, comm, test->rank, test->size);
    if (test->rank == 1)
        mp_sleep(0.6); /* longer than xccl_comm_destroy waits */
    xccl_graph *graph = replay_a_sum(test, comm);
    if (test->rank == 1)
        nccl_ok(nccl_settle(test, comm));
    nccl_ok(ncclCommDestroy(comm));
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    xccl_graph_destroy(graph);
}

MP_CASE(an_idle_abort_spares_the_peers, .layouts = "2", .parameters = 2, .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    nccl_exercise(test, comm, test->rank, test->size);
    if (test->parameter) {
        xccl_graph *graph = replay_a_sum(test, comm);
        nccl_ok(nccl_settle(test, comm));
        xccl_graph_destroy(graph);
        mp_barrier();
    }
    if (test->rank == 0)
        nccl_ok(ncclCommAbort(comm));
    mp_barrier();
    if (test->rank != 0) {
        mp_sleep(0.05);
        nccl_ok(nccl_settle(test, comm));
        nccl_ok(ncclCommDestroy(comm));
    }
}

/* The second rank is a child process, which is killed once both have joined. */
MP_CASE(a_dead_peer_is_reported, .layouts = "1",
        .needs = MP_NEEDS_HOST_BACKEND | MP_NEEDS_PROCESSES, .environment = "XCCL_TIMEOUT=0",
        .flags = MP_NO_COMM | MP_FRESH | MP_LISTED_LAYOUTS)
{
    ncclUniqueId id;
    ncclComm_t comm = NULL;
    int channel[2];
    mp_equal(pipe(channel), 0);
    pid_t peer = fork();
    mp_check(peer >= 0);
    if (peer == 0) {
        close(channel[1]);
        if (read(channel[0], &id, sizeof id) == sizeof id &&
            ncclCommInitRank(&comm, 2, id, 1) == ncclSuccess)
            _exit(read(channel[0], &id, 1) == 0);
        _exit(1);
    }
    nccl_ok(ncclGetUniqueId(&id));
    mp_equal(write(channel[1], &id, sizeof id), sizeof id);
    nccl_ok(ncclCommInitRank(&comm, 2, id, 0));
    mp_equal(kill(peer, SIGKILL), 0);
    mp_equal(waitpid(peer, NULL, 0), peer);
    int32_t value = 0;
    nccl_fails(ncclBcast(&value, 1, ncclInt32, 1, comm, NULL), ncclRemoteError, "rank 1");
    nccl_fails(nccl_settle(test, comm), ncclRemoteError, "rank 1");
    nccl_ok(ncclCommAbort(comm));
    close(channel[0]);
    close(channel[1]);
}

MP_CASE(a_child_outlives_its_parent, .layouts = "3", .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    ncclComm_t child = comm;
    int color = test->rank == 0 ? NCCL_SPLIT_NOCOLOR : 7;
    nccl_ok(ncclCommSplit(comm, color, -test->rank, &child, NULL));
    nccl_ok(ncclCommDestroy(comm));
    if (test->rank == 0)
        mp_check(child == NULL);
    else
        nccl_exercise(test, child, test->size - 1 - test->rank, test->size - 1);
    nccl_ok(ncclCommDestroy(child));
}

MP_CASE(the_others_shrink_after_a_failure, .layouts = "3", .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    mp_barrier();
    if (test->rank == 0) {
        nccl_ok(ncclCommRevoke(comm, NCCL_REVOKE_DEFAULT));
    } else {
        ncclComm_t child = NULL;
        mp_check(nccl_state_after(comm, ncclSuccess) == ncclRemoteError);
        nccl_ok(ncclCommShrink(comm, (int[]){0}, 1, &child, NULL, NCCL_SHRINK_ABORT));
        nccl_exercise(test, child, test->rank - 1, test->size - 1);
        nccl_ok(ncclCommDestroy(child));
    }
    nccl_ok(ncclCommDestroy(comm));
}

/* The group makes sure that the abort comes before the shrink has begun. */
MP_CASE(abort_ends_a_shrink_that_is_due, .layouts = "3", .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    ncclComm_t comm = nccl_join(test);
    ncclComm_t child = NULL;
    mp_barrier();
    if (test->rank == 0) {
        nccl_ok(ncclGroupStart());
        nccl_ok(ncclCommShrink(comm, (int[]){2}, 1, &child, NULL, NCCL_SHRINK_DEFAULT));
        nccl_ok(ncclCommAbort(comm));
        nccl_fails(ncclGroupEnd(), ncclInvalidUsage, "cancel");
        mp_check(!child);
    }
    mp_barrier();
    if (test->rank != 0)
        nccl_ok(ncclCommAbort(comm));
}

MP_CASE(other_communicators_keep_their_deadline, .layouts = "1",
        .environment = "XCCL_TIMEOUT=", .flags = MP_NO_COMM | MP_FRESH | MP_LISTED_LAYOUTS)
{
    ncclComm_t comm = nccl_join(test);
    xccl_comm *native;
    mp_ok(mp_comm_create(NULL, &native));
    mp_check(xccl_comm_get_config(native)->timeout_seconds == 600);
    nccl_ok(ncclCommDestroy(comm));
}

MP_CASE(a_forked_child_may_only_destroy, .layouts = "2",
        .needs = MP_NEEDS_HOST_BACKEND | MP_NEEDS_PROCESSES, .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    int32_t *buffer = nccl_series(1, 0, 0);
    pid_t child = fork();
    mp_check(child >= 0);
    if (child == 0)
        _exit(ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, NULL) !=
                  ncclInvalidUsage ||
              ncclCommDestroy(comm) != ncclSuccess);
    int how = -1;
    mp_equal(waitpid(child, &how, 0), child);
    mp_equal(how, 0);
    nccl_exercise(test, comm, test->rank, test->size);
    nccl_ok(ncclCommDestroy(comm));
}
