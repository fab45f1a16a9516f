/* Bad input is refused by name before anything is sent, and a missing peer is a timeout. */
#include "collective_batch.h"
#include "peers.h"

enum { COUNT = 16 };

/* Had a refused call sent anything or moved a counter, these would go wrong or wait for ever. */
static void check_still_works(const mp_test *test)
{
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_add_sweep(batch, (batch_trial){.dtype = XCCL_INT32, .count = COUNT});
    batch_finish(batch);
}

static xccl_call good_call(const mp_test *test, xccl_collective collective)
{
    size_t bytes = (size_t)test->size * COUNT * sizeof(float);
    return (xccl_call){.struct_size = sizeof(xccl_call),
                       .collective = collective,
                       .dtype = XCCL_FLOAT32,
                       .send = mp_buffer(bytes),
                       .recv = mp_buffer(bytes),
                       .count = COUNT,
                       .stream = test->stream};
}

/* Submits `good` with one field changed. */
#define refuses(comm, good, field, value, words)                           \
    do {                                                                   \
        xccl_call bad = (good);                                            \
        bad.field = (value);                                               \
        mp_note("with " #field " = " #value);                              \
        mp_fails(xccl_submit((comm), &bad), XCCL_INVALID_ARGUMENT, words); \
    } while (0)

static void refuse_bad_fields(const mp_test *test, xccl_collective collective)
{
    xccl_call good = good_call(test, collective);
    mp_fails(xccl_submit(NULL, &good), XCCL_INVALID_ARGUMENT, "comm");
    refuses(test->comm, good, struct_size, 0, "struct_size");
    refuses(test->comm, good, collective, (xccl_collective)99, "99");
    refuses(test->comm, good, send, NULL, "send");
    refuses(test->comm, good, recv, NULL, "receive");
    refuses(test->comm, good, send, (const float *)good.recv + 1, "overlap");
    refuses(test->comm, good, dtype, (xccl_dtype)REFERENCE_DTYPES, "12");
    refuses(test->comm, good, dtype, (xccl_dtype)-1, "type");
    refuses(test->comm, good, count, SIZE_MAX, "overflow");
    refuses(test->comm, good, count, SIZE_MAX / sizeof(float) + 2, "overflow");
    if (reference_has_root(collective)) {
        refuses(test->comm, good, root, -1, "root -1");
        refuses(test->comm, good, root, test->size, "root");
    }
    if (reference_reduces(collective))
        refuses(test->comm, good, op, (xccl_op)77, "77");
    else if (test->size > 1)
        refuses(test->comm, good, count, SIZE_MAX / sizeof(float) / (size_t)test->size + 1,
                "overflow");
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_check_poisoned(good.recv, (size_t)test->size * COUNT * sizeof(float));
}

MP_CASE(bad_input_is_refused, .layouts = "1 2")
{
    if (test->rank == 0) {
        for (int collective = 0; collective < REFERENCE_COLLECTIVES; collective++)
            refuse_bad_fields(test, (xccl_collective)collective);
        void *buffer = mp_buffer(KIB);
        mp_fails(xccl_submit(test->comm, NULL), XCCL_INVALID_ARGUMENT, "call");
        mp_fails(xccl_allreduce(NULL, buffer, buffer, 1, XCCL_INT32, XCCL_SUM, test->stream),
                 XCCL_INVALID_ARGUMENT, "comm");
        mp_fails(xccl_alltoall(NULL, buffer, buffer, 1, XCCL_INT32, test->stream),
                 XCCL_INVALID_ARGUMENT, "comm");
    }
    check_still_works(test);
}

MP_CASE(count_zero_takes_null_buffers, .layouts = "1 2")
{
    mp_ok(xccl_allreduce(test->comm, NULL, NULL, 0, XCCL_FLOAT32, XCCL_SUM, test->stream));
    mp_ok(xccl_alltoall(test->comm, NULL, NULL, 0, XCCL_FLOAT32, test->stream));
    check_still_works(test);
}

MP_CASE(host_pointers_are_refused, .layouts = "1 2", .needs = MP_NEEDS_GPU)
{
    void *pageable = mp_buffer_of(MP_PAGEABLE_MEMORY, KIB, 0);
    for (int collective = 0; collective < REFERENCE_COLLECTIVES && test->rank == 0; collective++) {
        xccl_call good = good_call(test, (xccl_collective)collective);
        refuses(test->comm, good, send, pageable, "send");
        mp_error_names("host");
        refuses(test->comm, good, recv, pageable, "receive");
        if (reference_reduces(good.collective)) {
            good.op = XCCL_PREMUL_SUM;
            refuses(test->comm, good, device_scalar, pageable, "scalar");
        }
    }
    mp_check_poisoned(pageable, KIB);
    check_still_works(test);
}

MP_CASE(collectives_can_be_attached_later, .flags = MP_PRIMITIVES_ONLY)
{
    xccl_call call = good_call(test, XCCL_ALLREDUCE);
    mp_fails(xccl_submit(test->comm, &call), XCCL_INVALID_USAGE, "xccl_collectives_attach");
    mp_ok(xccl_collectives_attach(test->comm));
    check_still_works(test);
}

/* The host backend may report a failure from the call itself. */
static xccl_status call_and_wait(call_batch *batch)
{
    xccl_status status = batch_try(batch, 0);
    return status == XCCL_OK ? xccl_comm_synchronize(batch->comm, batch->test->stream) : status;
}

static const struct {
    xccl_collective collective;
    const char *algorithm;
} waits[] = {
    {XCCL_ALLREDUCE, "one_shot"}, {XCCL_ALLREDUCE, "two_shot"}, {XCCL_ALLREDUCE, "pipeline"},
    {XCCL_ALLREDUCE, "window"},   {XCCL_ALLTOALL, "one_shot"},  {XCCL_ALLTOALL, "pipeline"},
    {XCCL_ALLTOALL, "window"},
};

/* Rank 1 stays away until rank 0 has given up, and then makes its call after all. */
MP_CASE(a_missing_peer_is_a_timeout, .parameters = MP_COUNT(waits), .layouts = "2",
        .flags = MP_LISTED_LAYOUTS)
{
    call_batch *batch = batch_create(test, test->comm, 4 * MIB);
    batch_open_window(batch);
    batch_add(batch, (batch_trial){.collective = waits[test->parameter].collective,
                                   .dtype = XCCL_FLOAT32,
                                   .count = 100003,
                                   .algorithm = waits[test->parameter].algorithm,
                                   .home = {BATCH_WINDOW, BATCH_WINDOW}});
    batch_load(batch);
    mp_ok(xccl_barrier(test->comm, test->stream)); /* connects hosts, for which no kernel waits */
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    const double seconds = 0.3;
    peers_shorten_kernel_waits(test->comm, seconds);
    mp_barrier();

    if (test->rank == 0) {
        uint64_t start = xccl_clock_ns();
        mp_fails(call_and_wait(batch), XCCL_TIMED_OUT, "for rank 1");
        mp_error_names(xccl_collective_name(waits[test->parameter].collective));
        mp_check((double)(xccl_clock_ns() - start) > 0.9e9 * seconds);
        mp_fails(batch_try(batch, 0), XCCL_TIMED_OUT, "for rank 1");
    }
    mp_barrier();
    /* What rank 0 sent before it gave up may be all that rank 1 needs. It is never garbage. */
    if (test->rank == 1) {
        xccl_status status = call_and_wait(batch);
        if (status == XCCL_OK)
            batch_check(batch);
        else
            mp_check(status == XCCL_TIMED_OUT || status == XCCL_PEER_FAILED);
    }
}
