/* Nothing that is queued behind a failed call runs until the program has answered the failure. */
#include "nccl_ranks.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 200, STEP_BYTES = 64 };
enum { ABORT, REVOKE, SHRINK, SHRINK_AND_ABORT, DESTROY, ANSWERS };

/* What a program queues after a call, such as its optimizer's step. */
typedef struct next_step {
    void *from;
    void *to;
} next_step;

static next_step prepare_step(void)
{
    next_step step = {mp_buffer(STEP_BYTES), mp_buffer_of(MP_PINNED_MEMORY, STEP_BYTES, 0)};
    mp_fill(step.from, STEP_BYTES, 5);
    return step;
}

static void queue_step(const mp_test *test, next_step step)
{
    mp_ok(xccl_stream_copy(test->device, step.to, step.from, STEP_BYTES, test->stream));
}

/* Read in place: a copy could queue behind the held stream. */
static void check_not_taken(next_step step)
{
    mp_sleep(0.1);
    mp_equal(*(volatile const uint8_t *)step.to, MP_POISON);
}

static void check_taken_on_a_gpu(const mp_test *test, next_step step)
{
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    if (test->backend == XCCL_BACKEND_CUDA)
        mp_check_filled(step.to, STEP_BYTES, 5);
}

static void destroy_graph(void *graph)
{
    xccl_graph_destroy(graph);
}

static xccl_graph *end_graph(const mp_test *test)
{
    xccl_graph *graph = NULL;
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    mp_defer(destroy_graph, graph);
    return graph;
}

/* The last rank differs in its count, so the call fails on all. */
static size_t own_count(const mp_test *test)
{
    return test->rank == test->size - 1 ? COUNT / 2 : COUNT;
}

/* On the host backend NCCL's API has no graphs, and the call itself says that it has failed. So
 * does a late rank's call on a GPU. Returns whether the step was queued. */
static bool fail_a_call(const mp_test *test, ncclComm_t comm, bool in_graph, next_step step)
{
    bool on_gpu = test->backend == XCCL_BACKEND_CUDA;
    bool replayed = in_graph && on_gpu;
    int32_t *buffer = nccl_series(COUNT, test->rank, 1);
    if (replayed)
        mp_ok(xccl_graph_begin(test->device, test->stream));
    else
        mp_barrier();
    ncclResult_t result =
        ncclAllReduce(buffer, buffer, own_count(test), ncclInt32, ncclSum, comm, test->stream);
    mp_check(result != ncclSuccess || on_gpu);
    if (result == ncclSuccess)
        queue_step(test, step);
    if (replayed) {
        xccl_graph *graph = end_graph(test);
        mp_barrier();
        mp_ok(xccl_graph_launch(graph, test->stream));
    }
    return result == ncclSuccess;
}

static void shrink(const mp_test *test, ncclComm_t comm, int flags)
{
    int last = test->size - 1;
    if (test->rank == last) {
        nccl_ok(ncclCommRevoke(comm, NCCL_REVOKE_DEFAULT));
        return;
    }
    ncclComm_t child = NULL;
    nccl_ok(ncclCommShrink(comm, &last, 1, &child, NULL, flags));
    nccl_exercise(test, child, test->rank, last);
    nccl_ok(ncclCommDestroy(child));
}

MP_CASE(a_failed_call_holds_its_stream_until_it_is_answered, .layouts = "3 2+1", .fewest_ranks = 3,
        .parameters = 2 * ANSWERS, .needs = MP_NEEDS_PROCESSES,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    int answer = test->parameter / 2;
    ncclComm_t comm = nccl_join(test);
    next_step step = prepare_step();
    bool queued = fail_a_call(test, comm, test->parameter % 2, step);
    mp_check(nccl_state_after(comm, ncclSuccess) != ncclInProgress);
    mp_check(strstr(ncclGetLastError(comm), "allreduce of 100 int32"));
    ncclComm_t none = NULL;
    nccl_fails(ncclCommShrink(comm, (int[]){99}, 1, &none, NULL, NCCL_SHRINK_ABORT),
               ncclInvalidArgument, "exclude 99");
    mp_check(nccl_state_after(comm, ncclInProgress) != ncclSuccess);
    check_not_taken(step);
    mp_barrier();

    if (answer == REVOKE)
        nccl_ok(ncclCommRevoke(comm, NCCL_REVOKE_DEFAULT));
    else if (answer == SHRINK || answer == SHRINK_AND_ABORT)
        shrink(test, comm, answer == SHRINK ? NCCL_SHRINK_DEFAULT : NCCL_SHRINK_ABORT);
    else
        nccl_ok(answer == ABORT ? ncclCommAbort(comm) : ncclCommDestroy(comm));
    if (queued)
        check_taken_on_a_gpu(test, step);
    if (answer != ABORT && answer != DESTROY) {
        nccl_ok(nccl_state_after(comm, ncclInProgress));
        nccl_ok(ncclCommDestroy(comm));
    }
}

/* Standard error, while it goes to a pipe. */
typedef struct tap {
    int saved;
    int reading_end;
} tap;

static tap open_tap(void)
{
    int ends[2];
    mp_equal(pipe(ends), 0);
    tap opened = {dup(STDERR_FILENO), ends[0]};
    mp_equal(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    close(ends[1]);
    return opened;
}

/* Gives what was printed. */
static const char *close_tap(tap opened)
{
    enum { CAPACITY = 2048 };
    mp_equal(dup2(opened.saved, STDERR_FILENO), STDERR_FILENO);
    close(opened.saved);
    char *printed = mp_host_memory(CAPACITY);
    mp_check(read(opened.reading_end, printed, CAPACITY - 1) >= 0);
    close(opened.reading_end);
    return printed;
}

MP_CASE(destroy_returns_a_failure_that_no_call_has_returned, .layouts = "2", .fewest_ranks = 2,
        .environment = "XCCL_LOG=off XCCL_REPORT=0", .needs = MP_NEEDS_PROCESSES,
        .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    tap errors = open_tap();
    mp_barrier();
    if (test->rank == 0)
        nccl_ok(ncclCommRevoke(comm, NCCL_REVOKE_DEFAULT));
    else
        poll(&(struct pollfd){.fd = errors.reading_end, .events = POLLIN}, 1, 60000);
    mp_equal(strstr(close_tap(errors), "rank 0 aborted") != NULL, test->rank != 0);
    if (test->rank == 0)
        nccl_ok(ncclCommDestroy(comm));
    else
        nccl_fails(ncclCommDestroy(comm), ncclRemoteError, "rank 0 aborted");
    nccl_fails(ncclCommDestroy(comm), ncclInvalidArgument, "destroyed");
}

MP_CASE(destroy_waits_for_a_replay_and_returns_its_failure, .layouts = "2", .fewest_ranks = 2,
        .needs = MP_NEEDS_GPU | MP_NEEDS_PROCESSES, .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    fail_a_call(test, comm, true, prepare_step());
    mp_check(ncclCommDestroy(comm) != ncclSuccess);
    mp_check(strstr(ncclGetLastError(NULL), "allreduce of 100 int32"));
}

/* As torch.distributed.shrink_group does. */
MP_CASE(the_parent_of_a_shrink_reports_success, .layouts = "3", .fewest_ranks = 3, .parameters = 2,
        .flags = MP_NO_COMM)
{
    ncclComm_t comm = nccl_join(test);
    nccl_exercise(test, comm, test->rank, test->size);
    mp_barrier();
    if (test->rank != test->size - 1)
        shrink(test, comm, test->parameter ? NCCL_SHRINK_ABORT : NCCL_SHRINK_DEFAULT);
    mp_barrier();
    nccl_exercise(test, comm, test->rank, test->size);
    mp_barrier();

    /* That shrink does not excuse a failure after it. */
    next_step step = prepare_step();
    fail_a_call(test, comm, true, step);
    mp_check(nccl_state_after(comm, ncclSuccess) != ncclInProgress);
    check_not_taken(step);
    nccl_ok(ncclCommAbort(comm));
}

static size_t count_lines(const char *text)
{
    size_t lines = 0;
    for (; *text; text++)
        lines += *text == '\n';
    return lines;
}

MP_CASE(xccl_holds_only_where_the_config_asks, .layouts = "2 1+1", .fewest_ranks = 2,
        .parameters = 2, .environment = "XCCL_LOG=off XCCL_REPORT=0", .needs = MP_NEEDS_PROCESSES,
        .flags = MP_NO_COMM)
{
    bool holds = test->parameter;
    xccl_comm_config config = {.struct_size = sizeof config,
                               .flags = holds ? XCCL_COMM_HOLD_ON_FAILURE : 0};
    xccl_comm *comm = NULL;
    mp_ok(mp_comm_create(&config, &comm));
    next_step step = prepare_step();
    int32_t *buffer = nccl_series(COUNT, test->rank, 1);
    mp_ok(xccl_graph_begin(test->device, test->stream));
    mp_ok(
        xccl_allreduce(comm, buffer, buffer, own_count(test), XCCL_INT32, XCCL_SUM, test->stream));
    queue_step(test, step);
    xccl_graph *graph = end_graph(test);

    tap errors = open_tap();
    mp_barrier();
    xccl_graph_launch(graph, test->stream);
    xccl_status status = xccl_comm_synchronize(comm, test->stream);
    mp_sleep(0.3); /* in which a second line would come */
    const char *printed = close_tap(errors);

    mp_check(status == XCCL_MISMATCH || status == XCCL_PEER_FAILED);
    mp_equal(count_lines(printed), holds);
    if (holds) {
        mp_check(strstr(printed, "allreduce of 100 int32"));
        check_not_taken(step);
        mp_ok(xccl_comm_abort(comm));
        check_taken_on_a_gpu(test, step);
    } else {
        mp_check_filled(step.to, STEP_BYTES, 5);
    }
}
