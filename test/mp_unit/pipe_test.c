/* Pipes, as a user's kernel meets them. */
#include "harness.h"
#include "pipe_kernels.h"

enum { LANES = 2, SLOTS = 4, SLOT_BYTES = 256, WORDS = 16 };

static xccl_pipes_config usual_config(void)
{
    xccl_pipe_shape shape = {LANES, SLOTS, SLOT_BYTES, WORDS};
    return (xccl_pipes_config){sizeof(xccl_pipes_config), shape, shape};
}

/* Rank 0's end of the pipe to rank 1, or rank 1's. The communicator releases the pipes. */
static pipe_arguments open_end(const mp_test *test)
{
    xccl_pipes_config config = usual_config();
    xccl_pipes *pipes = NULL;
    int peer = 1 - test->rank;
    pipe_arguments end = {.notes = mp_buffer((LANES + 1) * sizeof(uint64_t))};
    mp_ok(xccl_pipes_create(test->comm, &config, &pipes));
    mp_equal(xccl_pipes_connected(pipes, peer), xccl_comm_topology(test->comm)->hosts == 1);
    mp_ok(xccl_pipes_connect(pipes, &peer, 1));
    mp_ok(xccl_pipes_get_handles(pipes, peer, test->rank == 0 ? &end.pipe : NULL,
                                 test->rank == 1 ? &end.pipe : NULL));
    mp_same(&xccl_pipes_table(pipes)[2 * peer + test->rank].slots, &end.pipe.slots,
            sizeof end.pipe.slots);
    return end;
}

static void stream_slots(const mp_test *test, pipe_arguments end, uint32_t slots, bool as_words)
{
    end.slots = slots;
    end.bytes = as_words ? 8 * WORDS : SLOT_BYTES;
    end.as_words = as_words;
    size_t bytes = (size_t)LANES * slots * end.bytes;
    end.data = mp_buffer(bytes);
    if (test->rank == 0)
        mp_fill(end.data, bytes, slots);
    else
        mp_sleep(0.02); /* so that the sender runs out of credit */
    mp_launch(mp_kernel(test->rank == 0 ? &pipe_sender : &pipe_receiver), LANES, 3, &end);
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_check_filled(end.data, bytes, slots);
    uint64_t notes[LANES] = {slots - 1, slots - 1};
    if (test->rank == 1)
        mp_same(end.notes, notes, sizeof notes);
}

MP_CASE(slots_arrive_in_order, .layouts = "2 1+1", .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS,
        .environment = "XCCL_FIRST_COUNT=0 | XCCL_FIRST_COUNT=9223372036854775790 | "
                       "XCCL_FIRST_COUNT=9223372036854775790 XCCL_PEER_ATOMICS=0")
{
    pipe_arguments end = open_end(test);
    stream_slots(test, end, 13, false);
    stream_slots(test, end, 14, true);
    stream_slots(test, end, 15, false);
}

MP_CASE(notes_may_be_announced, .layouts = "2 1+1", .environment = "XCCL_TIMEOUT=20",
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    pipe_arguments end = open_end(test);
    end.announces = true;
    stream_slots(test, end, 14, true);
}

MP_CASE(no_packet_outlives_its_lap, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS,
        .environment = "XCCL_FIRST_COUNT=2147483640")
{
    pipe_arguments end = open_end(test);
    stream_slots(test, end, SLOTS + 1, true);
    stream_slots(test, end, SLOTS - 1, false);
    size_t packet_bytes = (size_t)16 * WORDS;
    size_t stride = XCCL_PIPE_HEAD_BYTES + SLOT_BYTES + packet_bytes;
    void *zeros = mp_host_memory(packet_bytes);
    for (size_t slot = 1; test->rank == 1 && slot <= (size_t)LANES * SLOTS; slot++)
        mp_same(end.pipe.slots + slot * stride - packet_bytes, zeros, packet_bytes);
}

MP_CASE(a_lane_that_is_missing_is_an_error, .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    pipe_arguments end = open_end(test);
    mp_barrier();
    if (test->rank == 0)
        return;
    end.slots = 1;
    mp_launch(mp_kernel(&pipe_receiver), LANES + 1, 1, &end);
    mp_fails(xccl_comm_synchronize(test->comm, test->stream), XCCL_OUT_OF_RANGE, "the limit is 2");
}

enum { DESTROY_PIPES, DESTROY_COMM, ABORT, ENDINGS };

/* Rank 1 never connects, and stays until rank 0 is done. */
MP_CASE(a_connect_may_be_given_up, .layouts = "1+1", .parameters = ENDINGS,
        .environment = "XCCL_TIMEOUT=600", .seconds = 30,
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    xccl_pipes_config config = usual_config();
    xccl_pipes *pipes = NULL;
    int peer = 1;
    mp_ok(xccl_pipes_create(test->comm, &config, &pipes));
    mp_barrier();
    if (test->rank == 0) {
        mp_ok(xccl_pipes_connect_start(pipes, &peer, 1));
        if (test->parameter == DESTROY_PIPES) {
            mp_ok(xccl_pipes_destroy(pipes));
            mp_ok(xccl_comm_status(test->comm));
        } else if (test->parameter == DESTROY_COMM) {
            mp_release(test->comm);
        } else {
            mp_ok(xccl_comm_abort(test->comm));
            mp_fails(xccl_pipes_connect_finish(pipes), XCCL_ABORTED, "");
            mp_fails(xccl_pipes_connect_start(pipes, &peer, 1), XCCL_ABORTED, "");
        }
    }
    mp_barrier();
}

static void refuse_shape(const mp_test *test, xccl_pipe_shape shape, xccl_status status,
                         const char *words)
{
    xccl_pipes_config config = usual_config();
    xccl_pipes *pipes = NULL;
    if (test->rank == 1)
        config.local = shape;
    mp_fails(xccl_pipes_create(test->comm, &config, &pipes), status, words);
    mp_check(!pipes);
}

MP_CASE(bad_shapes_fail_on_all_ranks, .layouts = "1+1",
        .flags = MP_PRIMITIVES_ONLY | MP_LISTED_LAYOUTS)
{
    refuse_shape(test, (xccl_pipe_shape){1, 3, 128, 0}, XCCL_INVALID_ARGUMENT, "power of 2");
    refuse_shape(test, (xccl_pipe_shape){1, 2, 100, 0}, XCCL_INVALID_ARGUMENT, "multiple of 128");
    refuse_shape(test, (xccl_pipe_shape){1, 2, 128, 24}, XCCL_INVALID_ARGUMENT, "24 words");
    refuse_shape(test, (xccl_pipe_shape){1, 2, 128, 0}, XCCL_MISMATCH, "different shapes");

    xccl_pipes_config config = usual_config();
    xccl_pipes *pipes = NULL;
    int peers[] = {1 - test->rank, 2};
    config.network.lanes = 0;
    mp_ok(xccl_pipes_create(test->comm, &config, &pipes));
    mp_fails(xccl_pipes_connect(pipes, &peers[0], 1), XCCL_INVALID_USAGE, "no network shape");
    mp_fails(xccl_pipes_connect(pipes, &peers[1], 1), XCCL_INVALID_ARGUMENT, "2");
    mp_ok(xccl_pipes_connect_start(pipes, NULL, 0));
    mp_fails(xccl_pipes_connect(pipes, NULL, 0), XCCL_INVALID_USAGE, "xccl_pipes_connect_finish");
    mp_ok(xccl_pipes_connect_finish(pipes));
    mp_fails(xccl_pipes_get_handles(pipes, peers[0], NULL, NULL), XCCL_INVALID_ARGUMENT, "no pipe");
    mp_ok(xccl_pipes_destroy(pipes));
    mp_ok(xccl_comm_status(test->comm));
}
