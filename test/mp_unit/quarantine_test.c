/* A rank that is left behind by a failure cannot spoil a later result. It keeps its mapping of the
 * others' buffers, and stores through it as a kernel would that had been stopped in a call. */
#include "peers.h"

#include <string.h>

enum { BYTES = 1 << 20, LEFT_BEHIND = 2 };

typedef struct scene {
    xccl_comm *failed;
    xccl_comm *survivors; /* NULL on the rank that is left behind */
    xccl_window *window;
    uint8_t *buffer;
} scene;

static xccl_status outcome(const mp_test *test, xccl_comm *comm, xccl_status called)
{
    return called == XCCL_OK ? xccl_comm_synchronize(comm, test->stream) : called;
}

static xccl_status broadcast(const mp_test *test, xccl_comm *comm, const void *send, void *recv)
{
    return outcome(test, comm,
                   xccl_broadcast(comm, send, recv, BYTES, XCCL_UINT8, 0, test->stream));
}

static void check_broadcast(const mp_test *test, xccl_comm *comm, void *buffer, uint64_t round)
{
    mp_fill(buffer, BYTES, mp_seed(test->rank, round));
    mp_ok(broadcast(test, comm, buffer, buffer));
    mp_check_filled(buffer, BYTES, mp_seed(0, round));
}

/* Ranks 0 and 1 time out in a call that rank 2 does not make, and go on without it. */
static void time_out_and_shrink(const mp_test *test, scene *made)
{
    static const int excluded = LEFT_BEHIND;
    peers_shorten_kernel_waits(made->failed, 0.2);
    mp_barrier();
    if (test->rank == LEFT_BEHIND)
        return;
    mp_check(outcome(test, made->failed,
                     xccl_allreduce(made->failed, made->buffer, made->buffer, BYTES, XCCL_UINT8,
                                    XCCL_SUM, test->stream)) != XCCL_OK);
    mp_ok(xccl_comm_shrink(made->failed, &excluded, 1, NULL, &made->survivors));
}

static scene open_scene(void *buffer)
{
    scene made = {.buffer = buffer};
    mp_ok(mp_comm_create(NULL, &made.failed));
    mp_ok(xccl_window_register(made.failed, buffer, BYTES, &made.window));
    return made;
}

static void check_refusals(const mp_test *test, xccl_comm *comm, uint8_t *buffer)
{
    uint8_t *other = mp_buffer(BYTES);
    xccl_memory *memory = NULL;
    mp_fails(broadcast(test, comm, buffer, buffer), XCCL_INVALID_USAGE, "rank 2");
    mp_error_names("quarantine");
    mp_fails(xccl_allreduce(comm, buffer + BYTES - 1, other, 1, XCCL_UINT8, XCCL_SUM, test->stream),
             XCCL_INVALID_USAGE, "quarantine");
    mp_fails(xccl_recv(comm, buffer, 1, XCCL_UINT8, 1 - test->rank, test->stream),
             XCCL_INVALID_USAGE, "quarantine");
    mp_fails(xccl_memory_register(comm, buffer, BYTES, &memory), XCCL_INVALID_USAGE, "quarantine");
    check_broadcast(test, comm, other, 0);
}

enum { KEEP_PARENT, DEREGISTER, DESTROY_PARENT, WAYS };

MP_CASE(a_window_is_refused_until_the_excluded_rank_is_done, .layouts = "3", .parameters = WAYS,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    scene with = open_scene(mp_buffer(BYTES));
    time_out_and_shrink(test, &with);
    if (with.survivors) {
        if (test->parameter == DEREGISTER)
            mp_ok(xccl_window_deregister(with.window));
        if (test->parameter == DESTROY_PARENT)
            mp_release(with.failed);
        check_refusals(test, with.survivors, with.buffer);
    }
    mp_barrier();
    if (!with.survivors) {
        mp_release(with.failed);
        return;
    }
    mp_ok(xccl_quarantine_wait(with.buffer, BYTES, 60));
    check_broadcast(test, with.survivors, with.buffer, 1);
    mp_ok(xccl_comm_destroy(with.survivors));
}

/* The new buffer is likely to get the addresses of the old one. */
MP_CASE(a_fresh_allocation_is_out_of_reach, .layouts = "3", .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    enum { OWN_SPAN = 4 << 20 };
    void *memory = NULL, *stale = NULL;
    mp_ok(xccl_alloc(test->device, OWN_SPAN, &memory));
    scene with = open_scene(memory);
    mp_ok(xccl_window_peer(with.window, 1, &stale, NULL));
    time_out_and_shrink(test, &with);
    if (with.survivors) {
        mp_ok(xccl_window_deregister(with.window));
        mp_ok(xccl_free(memory));
        mp_ok(xccl_alloc(test->device, OWN_SPAN, &memory));
        check_broadcast(test, with.survivors, memory, 0);
    }
    mp_barrier();
    if (!with.survivors)
        mp_poison(stale, BYTES);
    mp_barrier();
    if (with.survivors)
        mp_check_filled(memory, BYTES, mp_seed(0, 0));
    mp_ok(xccl_comm_destroy(with.survivors));
    mp_release(with.failed);
    mp_ok(xccl_free(memory));
}

enum { IN_A_WINDOW, IN_A_MESH, IN_A_MEMORY, EXPOSURES };

/* As after an abort and a new start: the communicator that goes on is no child of the failed one.
 */
MP_CASE(any_communicator_refuses_what_a_peer_maps, .layouts = "2", .parameters = EXPOSURES,
        .flags = MP_LISTED_LAYOUTS)
{
    xccl_comm *failed = NULL;
    xccl_window *window = NULL;
    xccl_mesh *mesh = NULL;
    uint8_t *buffer = mp_buffer(BYTES);
    mp_ok(mp_comm_create(NULL, &failed));
    if (test->parameter == IN_A_WINDOW)
        mp_ok(xccl_window_register(failed, buffer, BYTES, &window));
    else if (test->parameter == IN_A_MESH)
        peers_mesh(failed, buffer, buffer, BYTES);
    else
        peers_share(failed, buffer, BYTES);
    check_broadcast(test, test->comm, buffer, 0);
    mp_barrier();
    mp_ok(xccl_comm_abort(failed));
    mp_check(broadcast(test, failed, buffer, buffer) != XCCL_OK &&
             !strstr(xccl_last_error(), "quarantine"));
    mp_fails(broadcast(test, test->comm, buffer, buffer), XCCL_INVALID_USAGE, "quarantine");
    mp_fails(xccl_mesh_create(test->comm, NULL, 0, buffer, BYTES, &mesh), XCCL_INVALID_USAGE,
             "quarantine");
    mp_barrier();
    mp_release(failed);
    mp_barrier();
    check_broadcast(test, test->comm, buffer, 1);
}

MP_CASE(a_window_that_ended_in_good_order_stays_free, .layouts = "2", .flags = MP_LISTED_LAYOUTS)
{
    scene with = open_scene(mp_buffer(BYTES));
    check_broadcast(test, with.failed, with.buffer, 0);
    mp_ok(xccl_window_deregister(with.window));
    mp_barrier();
    mp_ok(xccl_comm_abort(with.failed));
    check_broadcast(test, test->comm, with.buffer, 1);
}

/* Other hosts write through this process, so it can end the quarantine by itself. */
MP_CASE(memory_that_other_hosts_reach_is_refused_while_registered, .layouts = "1+1",
        .flags = MP_LISTED_LAYOUTS)
{
    xccl_comm *failed = NULL;
    xccl_memory *memory = NULL;
    uint8_t *buffer = mp_buffer(BYTES);
    mp_ok(mp_comm_create(NULL, &failed));
    mp_ok(xccl_memory_register(failed, buffer, BYTES, &memory));
    mp_barrier();
    mp_ok(xccl_comm_abort(failed));
    mp_fails(broadcast(test, test->comm, buffer, buffer), XCCL_INVALID_USAGE, "other hosts");
    mp_ok(xccl_memory_destroy(memory));
    check_broadcast(test, test->comm, buffer, 0);
}
