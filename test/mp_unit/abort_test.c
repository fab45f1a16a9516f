/* An abort ends what its communicator is doing, and nothing else. */
#include "abort_kernels.h"
#include "collective_batch.h"
#include "peers.h"

#define OVER_IPC_AND_TCP .layouts = "2 1+1", .environment = "XCCL_NET=tcp"

enum { ALLREDUCE, LARGE_ALLREDUCE, RECEIVE, WINDOW, SPLIT, MEMORY, WAITS };

static xccl_status wait_for_rank_1(const mp_test *test, xccl_comm *comm, void *buffer)
{
    xccl_window *window;
    xccl_comm *child;
    xccl_memory *memory;
    xccl_status status;
    switch (test->parameter) {
    case WINDOW:
        return xccl_window_register(comm, buffer, MIB, &window);
    case SPLIT:
        return xccl_comm_split(comm, 0, 0, NULL, &child);
    case MEMORY:
        return xccl_memory_recv(comm, 1, 5, &memory);
    case RECEIVE:
        status = xccl_recv(comm, buffer, MIB, XCCL_INT8, 1, test->stream);
        break;
    default:
        status = xccl_allreduce(comm, buffer, buffer, test->parameter == ALLREDUCE ? 8 : 4 * MIB,
                                XCCL_INT8, XCCL_SUM, test->stream);
    }
    return status == XCCL_OK ? xccl_comm_synchronize(comm, test->stream) : status;
}

/* Without a deadline, only the abort can end the wait. */
MP_CASE(it_ends_every_call_and_spares_other_communicators, OVER_IPC_AND_TCP, .parameters = WAITS,
        .flags = MP_LISTED_LAYOUTS)
{
    const xccl_comm_config config = {.struct_size = sizeof config, .timeout_seconds = -1};
    xccl_comm *comm;
    void *buffer = mp_buffer((size_t)4 * MIB);
    mp_ok(mp_comm_create(&config, &comm));
    mp_ok(xccl_barrier(comm, test->stream));
    mp_ok(xccl_comm_synchronize(comm, test->stream));
    mp_barrier();
    if (test->rank == 0) {
        pthread_t aborter = peers_abort_soon(comm);
        mp_fails(wait_for_rank_1(test, comm, buffer), XCCL_ABORTED, "aborted");
        mp_release(comm); /* perhaps while the other thread is still inside the abort */
        mp_equal(pthread_join(aborter, NULL), 0);
    } else {
        while (xccl_comm_status(comm) == XCCL_OK)
            mp_sleep(0.005);
        mp_fails(xccl_comm_status(comm), XCCL_PEER_FAILED, "rank 0 aborted");
    }
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_add(batch, (batch_trial){.dtype = XCCL_INT32, .count = 1000});
    batch_finish(batch);
}

static bool kernels_know(xccl_comm *comm)
{
    if (xccl_comm_get_config(comm)->backend == XCCL_BACKEND_HOST)
        return __atomic_load_n(&xccl_comm_context(comm)->failed, __ATOMIC_RELAXED);
    uint32_t failed;
    mp_copy(&failed, &xccl_comm_context(comm)->failed, sizeof failed);
    return failed;
}

/* The kernel sends before it waits, so only the context can stop it. */
MP_CASE(a_replay_after_a_failure_on_the_host_sends_nothing, .layouts = "2", .parameters = 2,
        .flags = MP_LISTED_LAYOUTS | MP_PRIMITIVES_ONLY, .needs = MP_NEEDS_PEER_ACCESS)
{
    xccl_mailbox_handle mailbox = peers_mailbox(test->comm, 1, 8);
    xccl_kernel *kernel = mp_kernel(&abort_greeting_kernel);
    xccl_graph *graph;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    mp_launch(kernel, 1, 1, &mailbox);
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    mp_barrier();
    if (test->rank == 0 && test->parameter == 0)
        mp_ok(xccl_comm_abort(test->comm));
    if (test->rank == 0 && test->parameter == 1) {
        xccl_comm_fail(test->comm, xccl_fail(XCCL_CUDA_ERROR, "a launch failed"));
        mp_check(kernels_know(test->comm));
    }
    /* No call of this thread tells them, also on the rank that only hears of it. */
    for (int turns = 0; turns < 2000 && !kernels_know(test->comm); turns++)
        mp_sleep(0.005);
    mp_ok(xccl_graph_launch(graph, test->stream));
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    xccl_graph_destroy(graph);
    mp_barrier();
    const size_t bytes = (size_t)16 * 2 * 2 * mailbox.words;
    mp_same(mailbox.inboxes[test->rank], mp_host_memory(bytes), bytes);
}

/* A kernel raises the flag to 1, which tells its store from this one. */
MP_CASE(a_wait_that_sees_the_hosts_flag_raises_it_again, .layouts = "1", .parameters = ABORT_WAITS,
        .flags = MP_LISTED_LAYOUTS | MP_PRIMITIVES_ONLY)
{
    const abort_wait_arguments arguments = {peers_mailbox(test->comm, 1, 1), test->parameter};
    uint32_t *flag = &xccl_comm_context(test->comm)->failed;
    mp_copy(flag, &(uint32_t){2}, sizeof *flag);
    mp_launch(mp_kernel(&abort_wait_kernel), 1, 1, &arguments);
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    mp_same(flag, &(uint32_t){1}, sizeof *flag);
}
