/* Windows, as the host sees them. */
#include "peers.h"

enum { BYTES = 8195 };

static xccl_window *register_window(const mp_test *test, void *buffer, size_t bytes)
{
    xccl_window *window;
    mp_ok(xccl_window_register(test->comm, buffer, bytes, &window));
    return window;
}

MP_CASE(ranks_reach_the_buffers_of_their_host, .layouts = "1 3 2+1", .flags = MP_PRIMITIVES_ONLY,
        .needs = MP_NEEDS_PEER_ACCESS)
{
    size_t bytes = BYTES + (size_t)test->rank;
    void *buffer = mp_buffer_of(MP_DEVICE_MEMORY, bytes, (size_t)test->rank);
    mp_fill(buffer, bytes, mp_seed(test->rank, 0));
    mp_check(!xccl_comm_windows(test->comm));
    xccl_window *window = register_window(test, buffer, bytes);
    mp_check(xccl_comm_windows(test->comm));

    for (int peer = 0; peer < test->size; peer++) {
        void *view = NULL;
        xccl_status status = xccl_window_peer(window, peer, &view, &bytes);
        if (xccl_comm_topology(test->comm)->host_of[peer] != test->host) {
            mp_check(status != XCCL_OK && !view);
            mp_error_names("host");
            continue;
        }
        mp_ok(status);
        mp_equal(bytes, BYTES + peer);
        mp_check_filled(view, bytes, mp_seed(peer, 0));
    }
    mp_barrier();
    mp_ok(xccl_window_deregister(window));
    mp_check(xccl_comm_windows(test->comm));
}

MP_CASE(only_a_range_wholly_inside_is_found, .flags = MP_PRIMITIVES_ONLY)
{
    uint8_t *buffer = mp_buffer(BYTES);
    xccl_window *window = register_window(test, buffer, BYTES);
    xccl_window_place place = xccl_window_find(test->comm, buffer + 512, BYTES - 512);
    mp_check(place.serial != 0);
    mp_equal(place.offset, 512);
    mp_equal(xccl_window_find(test->comm, buffer + 512, BYTES - 511).serial, 0);
    mp_equal(xccl_window_find(test->comm, buffer - 1, 2).serial, 0);
    mp_equal(xccl_window_find(test->comm, buffer + 1, SIZE_MAX).serial, 0);

    mp_ok(xccl_window_deregister(window));
    mp_equal(xccl_window_find(test->comm, buffer, 1).serial, 0);
    register_window(test, buffer, BYTES);
    uint32_t serial = xccl_window_find(test->comm, buffer, 1).serial;
    mp_check(serial != 0 && serial != place.serial);
}

MP_CASE(a_bad_buffer_on_one_rank_fails_on_all, .layouts = "3", .flags = MP_PRIMITIVES_ONLY)
{
    void *buffer = mp_buffer(BYTES);
    void *given = test->rank == test->size - 1 ? NULL : buffer;
    xccl_window *window = NULL;
    xccl_mesh *mesh = NULL;
    mp_fails(xccl_window_register(test->comm, given, BYTES, &window), XCCL_INVALID_ARGUMENT,
             "NULL");
    mp_fails(xccl_mesh_create(test->comm, given, BYTES, buffer, BYTES, &mesh),
             XCCL_INVALID_ARGUMENT, "NULL");
    mp_check(!window && !mesh);
    mp_equal(xccl_window_find(test->comm, buffer, 1).serial, 0);
    register_window(test, buffer, BYTES);
}

MP_CASE(the_table_fills_and_empties, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    uint8_t *buffer = mp_buffer(XCCL_MAX_WINDOWS + 1);
    xccl_window *last = NULL;
    for (int i = 0; i < XCCL_MAX_WINDOWS; i++)
        last = register_window(test, buffer + i, 1);
    xccl_window *extra = NULL;
    mp_fails(xccl_window_register(test->comm, buffer + XCCL_MAX_WINDOWS, 1, &extra),
             XCCL_UNSUPPORTED, "256");
    mp_ok(xccl_window_deregister(last));
    register_window(test, buffer + XCCL_MAX_WINDOWS, 1);
}

MP_CASE(deregistering_works_after_an_abort, .flags = MP_PRIMITIVES_ONLY)
{
    void *buffer = mp_buffer(BYTES);
    xccl_window *window = register_window(test, buffer, BYTES);
    mp_barrier();
    mp_ok(xccl_comm_abort(test->comm));
    mp_ok(xccl_window_deregister(window));
    mp_equal(xccl_window_find(test->comm, buffer, 1).serial, 0);
}
