/* Destroy waits for nobody, and nobody loses by it. */
#include "peers.h"
#include "signal_kernels.h"
#include "teams.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 3 };

typedef struct queued_launch {
    xccl_kernel *kernel;
    xccl_launch_config config;
    signal_mailbox_arguments arguments;
    atomic_bool is_released;
} queued_launch;

/* The host backend's launch blocks. */
static void *launch_on_thread(void *argument)
{
    queued_launch *queued = argument;
    return xccl_launch(queued->kernel, &queued->config, &queued->arguments) ? NULL : queued;
}

static void note_release(void *argument)
{
    ((queued_launch *)argument)->is_released = true;
}

static xccl_comm *join(const mp_test *test)
{
    const xccl_comm_config config = {
        .struct_size = sizeof config, .device = test->device, .flags = XCCL_COMM_PRIMITIVES_ONLY};
    xccl_unique_id mine = {{0}};
    xccl_unique_id ids[2];
    xccl_comm *comm;
    if (test->rank == 0)
        mp_ok(xccl_unique_id_create(&mine));
    mp_allgather(&mine, ids, sizeof mine);
    mp_ok(xccl_comm_create_from_id(ids, test->rank, 2, &config, &comm));
    return comm;
}

static void destroy_while_queued(const mp_test *test, xccl_comm *comm, queued_launch *queued)
{
    pthread_t thread;
    void *launched = NULL;
    mp_ok(xccl_comm_set_slot(comm, queued, queued, note_release));
    mp_equal(pthread_create(&thread, NULL, launch_on_thread, queued), 0);
    for (bool is_idle = true; is_idle; mp_sleep(0.001))
        mp_ok(xccl_order_is_idle(queued->config.order, &is_idle));
    mp_fails(xccl_comm_destroy_with(comm, 4), XCCL_INVALID_ARGUMENT, "flags");
    mp_ok(test->parameter ? xccl_comm_destroy_with(comm, XCCL_DESTROY_ABORT_IF_BUSY)
                          : xccl_comm_destroy(comm));
    mp_check(test->parameter || !queued->is_released);
    mp_barrier();
    mp_equal(pthread_join(thread, &launched), 0);
    mp_check(launched);
    while (!queued->is_released)
        mp_sleep(0.005);
}

MP_CASE(it_waits_for_no_peer, .layouts = "2", .parameters = 2,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    xccl_comm *comm = join(test);
    queued_launch queued = {
        .kernel = mp_kernel(&signal_mailbox_kernel),
        .config = {sizeof queued.config, 1, 1, test->stream, .order = xccl_comm_order(comm)},
        .arguments = {peers_mailbox(comm, 1, 1), 1, 0, ROUNDS, teams_outcome()}};
    mp_barrier();
    if (test->rank == 0) {
        destroy_while_queued(test, comm, &queued);
    } else {
        mp_barrier();
        mp_check(launch_on_thread(&queued));
        if (test->parameter)
            mp_fails(xccl_comm_synchronize(comm, test->stream), XCCL_PEER_FAILED, "rank 0");
        else
            mp_ok(xccl_comm_synchronize(comm, test->stream));
        mp_ok(xccl_comm_destroy(comm));
    }
    if (!test->parameter)
        mp_equal(teams_take(test, queued.arguments.counts).right, 2 * ROUNDS);
}

static bool is_refused(xccl_status status)
{
    return status == XCCL_INVALID_USAGE && strstr(xccl_last_error(), "forked");
}

static bool are_all_refused(const mp_test *test, int32_t *buffer, xccl_graph *graph)
{
    xccl_comm *comm = test->comm;
    xccl_comm *other = NULL;
    int peer = (test->rank + 1) % test->size;
    return is_refused(
               xccl_allreduce(comm, buffer, buffer, 1, XCCL_INT32, XCCL_SUM, test->stream)) &&
           is_refused(xccl_send(comm, buffer, 1, XCCL_INT32, peer, test->stream)) &&
           is_refused(xccl_graph_launch(graph, test->stream)) &&
           is_refused(xccl_comm_synchronize(comm, test->stream)) &&
           is_refused(xccl_comm_split(comm, 0, 0, NULL, &other)) &&
           is_refused(xccl_comm_shrink(comm, &peer, 1, NULL, &other)) &&
           is_refused(xccl_comm_status(comm));
}

MP_CASE(a_forked_child_is_refused_its_calls, .layouts = "2 1+1", .needs = MP_NEEDS_PROCESSES,
        .flags = MP_LISTED_LAYOUTS)
{
    int32_t value = test->rank + 1;
    int32_t *buffer = mp_buffer(sizeof value);
    mp_copy(buffer, &value, sizeof value);
    xccl_graph *graph = NULL;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    mp_ok(xccl_allreduce(test->comm, buffer, buffer, 1, XCCL_INT32, XCCL_SUM, test->stream));
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    pid_t child = fork();
    mp_check(child >= 0);
    if (child == 0) {
        alarm(20);
        _exit(!are_all_refused(test, buffer, graph));
    }
    int how = -1;
    mp_equal(waitpid(child, &how, 0), child);
    mp_equal(how, 0);
    mp_ok(xccl_graph_launch(graph, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    xccl_graph_destroy(graph);
    value = test->size * (test->size + 1) / 2;
    mp_same(buffer, &value, sizeof value);
}

/* A child that calls exit runs the handlers and destructors that its parent set up. */
MP_CASE(a_forked_child_leaves_the_communicator_alone, .layouts = "2 1+1", .parameters = 2,
        .needs = MP_NEEDS_PROCESSES, .flags = MP_LISTED_LAYOUTS)
{
    pid_t child = fork();
    mp_check(child >= 0);
    if (child == 0) {
        alarm(20);
        if (test->parameter)
            _exit(xccl_comm_abort(test->comm) != XCCL_INVALID_USAGE);
        _exit(xccl_comm_destroy(test->comm) != XCCL_OK);
    }
    int how = -1;
    mp_equal(waitpid(child, &how, 0), child);
    mp_equal(how, 0);
    int32_t sum = 1;
    int32_t *buffer = mp_buffer(sizeof sum);
    mp_copy(buffer, &sum, sizeof sum);
    mp_ok(xccl_allreduce(test->comm, buffer, buffer, 1, XCCL_INT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_same(buffer, &test->size, sizeof sum);
}
