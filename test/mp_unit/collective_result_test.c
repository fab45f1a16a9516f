/* Results are exact for any count, type, operation, payload and number of ranks. */
#include "collective_batch.h"

#include <string.h>

/* A communicator may choose other paths once it has a window, so most cases run both ways. */
static void run_plain_then_in_window(const mp_test *test, size_t bytes,
                                     void (*add)(call_batch *batch, batch_trial trial))
{
    call_batch *batch = batch_create(test, test->comm, bytes);
    add(batch, (batch_trial){.home = {BATCH_PLAIN, BATCH_PLAIN}});
    batch_open_window(batch);
    add(batch, (batch_trial){.home = {BATCH_WINDOW, BATCH_WINDOW}});
    batch_finish(batch);
}

static void add_odd_counts(call_batch *batch, batch_trial trial)
{
    static const size_t counts[] = {0, 1, 3, 7, 127, 129, 65537};
    trial.dtype = XCCL_FLOAT32;
    for (size_t row = 0; row < MP_COUNT(counts); row++) {
        trial.count = counts[row];
        batch_add_sweep(batch, trial);
    }
}

MP_CASE(odd_counts, .layouts = "1 2 3 5 7 1+1 3+1")
{
    run_plain_then_in_window(test, (size_t)test->size * MIB, add_odd_counts);
}

MP_CASE(odd_counts_on_odd_teams, .layouts = "3 2+1", .needs = MP_NEEDS_HOST_BACKEND,
        .environment = "XCCL_HOST_TEAM=2x3 | XCCL_HOST_TEAM=3x2")
{
    run_plain_then_in_window(test, (size_t)test->size * MIB, add_odd_counts);
}

/* Without atomics, the algorithms are those for PCIe. */
MP_CASE(odd_counts_when_owners_push, .layouts = "2 3 4",
        .environment = "XCCL_PEER_ATOMICS=0 | XCCL_PEER_ATOMICS=0 XCCL_HOST_TEAM=1x5")
{
    run_plain_then_in_window(test, (size_t)test->size * MIB, add_odd_counts);
}

static void add_even_counts(call_batch *batch, batch_trial trial)
{
    static const xccl_dtype dtypes[] = {XCCL_FLOAT32, XCCL_BFLOAT16, XCCL_FLOAT16, XCCL_INT32};
    static const size_t bytes_per_rank[] = {8, 16, 128, 4 * KIB, 32 * KIB};
    size_t ranks = (size_t)batch->test->size;
    for (size_t row = 0; row < MP_COUNT(dtypes) * MP_COUNT(bytes_per_rank); row++) {
        trial.dtype = dtypes[row % MP_COUNT(dtypes)];
        trial.in_place = row % 3 == 0;
        for (int collective = 0; collective < REFERENCE_COLLECTIVES; collective++) {
            trial.collective = (xccl_collective)collective;
            trial.count = bytes_per_rank[row / MP_COUNT(dtypes)] / xccl_dtype_size(trial.dtype);
            trial.count *= reference_splits(trial.collective) ? 1 : ranks;
            trial.root = (int)(row % ranks);
            batch_add_algorithms(batch, trial);
        }
    }
    /* One word is all that the host backend's single thread takes on the fastest path. */
    trial.dtype = XCCL_BFLOAT16;
    trial.count = 4;
    batch_add_sweep(batch, trial);
}

/* Aligned buffers that divide evenly take the fast paths, which have no code for tails. */
MP_CASE(even_counts, .layouts = "2 3 4 5 8")
{
    run_plain_then_in_window(test, (size_t)test->size * 256 * KIB, add_even_counts);
}

static void add_regular_calls(call_batch *batch, batch_trial trial)
{
    static const xccl_collective collectives[] = {XCCL_ALLREDUCE, XCCL_ALLTOALL, XCCL_ALLGATHER,
                                                  XCCL_REDUCE_SCATTER};
    bool on_gpu = xccl_device_get_info(xccl_comm_device(batch->comm))->backend == XCCL_BACKEND_CUDA;
    size_t shard = on_gpu ? 600 * KIB + 48 : 400; /* several turns, the last of them short */
    for (size_t row = 0; row < 3 * MP_COUNT(collectives); row++) {
        trial.collective = collectives[row % MP_COUNT(collectives)];
        trial.algorithm = trial.home[REFERENCE_SEND] == BATCH_WINDOW ? "window" : "pipeline";
        trial.dtype = row / MP_COUNT(collectives) % 2 ? XCCL_BFLOAT16 : XCCL_FLOAT32;
        trial.count = shard / xccl_dtype_size(trial.dtype);
        trial.count *= reference_splits(trial.collective) ? 1 : (size_t)batch->test->size;
        trial.in_place = row / MP_COUNT(collectives) == 1;
        bool askew = row / MP_COUNT(collectives) == 2 && batch->test->rank == 1;
        trial.offset[REFERENCE_RECV] = askew ? 4 : 0;
        batch_add(batch, trial);
    }
}

/* Straight code needs a thread for each rank. A rank whose buffer is askew runs the general kernel
 * beside it. */
MP_CASE(regular_calls_beside_general_ones, .layouts = "2 4 8", .environment = "XCCL_HOST_TEAM=1x9")
{
    run_plain_then_in_window(test, (size_t)test->size * 2 * MIB, add_regular_calls);
}

static void add_short_and_long(call_batch *batch, batch_trial trial)
{
    trial.dtype = XCCL_FLOAT16;
    trial.count = 5;
    batch_add_sweep(batch, trial);
    trial.count = 9001;
    batch_add_sweep(batch, trial);
}

/* Kernels take their peers eight at a time. */
MP_CASE(many_ranks, .layouts = "8 9 16")
{
    run_plain_then_in_window(test, (size_t)test->size * 256 * KIB, add_short_and_long);
}

/* Far more than any scratch holds, and no multiple of anything. */
MP_CASE(huge_count, .layouts = "8", .seconds = 600)
{
    enum { COUNT = 10556587 };
    call_batch *batch = batch_create(test, test->comm, 2 * sizeof(float) * COUNT);
    batch_trial trial = {.dtype = XCCL_FLOAT32};
    for (int algorithm = 1; algorithm < BATCH_ALGORITHMS; algorithm++) {
        trial.algorithm = batch_algorithms[algorithm];
        if (strcmp(trial.algorithm, "window") == 0) {
            batch_open_window(batch);
            trial.home[REFERENCE_SEND] = trial.home[REFERENCE_RECV] = BATCH_WINDOW;
        }
        trial.collective = XCCL_ALLREDUCE;
        trial.count = COUNT;
        trial.in_place = false;
        batch_add(batch, trial);
        trial.in_place = true;
        batch_add(batch, trial);
        trial.collective = XCCL_ALLTOALL;
        trial.count = COUNT / (size_t)test->size;
        trial.in_place = algorithm % 2;
        batch_add(batch, trial);
    }
    batch_finish(batch);
}

static void add_calls_past_32_bits(call_batch *batch, batch_trial trial)
{
    static const xccl_collective collectives[] = {XCCL_ALLREDUCE, XCCL_ALLGATHER};
    trial.dtype = XCCL_UINT8;
    trial.payload = REFERENCE_ANY_BITS;
    trial.in_place = true;
    for (size_t row = 0; row < MP_COUNT(collectives); row++) {
        trial.collective = collectives[row];
        trial.count = ((size_t)1 << 32) + MIB + 3;
        trial.count /= reference_splits(trial.collective) ? (size_t)batch->test->size : 1;
        batch_add(batch, trial);
    }
}

MP_CASE(a_count_above_32_bits, .layouts = "2", .needs = MP_NEEDS_GPU,
        .flags = MP_LISTED_LAYOUTS | MP_FRESH, .seconds = 300)
{
    run_plain_then_in_window(test, ((size_t)1 << 32) + 2 * MIB, add_calls_past_32_bits);
}

static void add_every_type_and_operation(call_batch *batch, batch_trial trial)
{
    for (int pair = 0; pair < REFERENCE_DTYPES * REFERENCE_OPS; pair++) {
        trial.dtype = (xccl_dtype)(pair / REFERENCE_OPS);
        trial.op = (xccl_op)(pair % REFERENCE_OPS);
        trial.collective = XCCL_ALLREDUCE;
        trial.count = 301;
        trial.payload = trial.op == XCCL_PROD ? REFERENCE_NEAR_ONE : REFERENCE_MIXED;
        trial.device_scalar = batch->test->rank % 2 == 0;
        batch_add_algorithms(batch, trial);
        trial.payload = REFERENCE_ANY_BITS;
        trial.device_scalar = !trial.device_scalar;
        batch_add_algorithms(batch, trial);
        trial.payload = REFERENCE_SPECIAL;
        batch_add_algorithms(batch, trial);
        trial.payload = REFERENCE_ANY_BITS;
        trial.count = 37;
        trial.collective = XCCL_REDUCE_SCATTER;
        batch_add_algorithms(batch, trial);
        trial.collective = XCCL_REDUCE;
        trial.root = pair % batch->test->size;
        batch_add_algorithms(batch, trial);
    }
}

/* Only with three ranks does an average show a multiplication by the reciprocal. */
MP_CASE(every_type_and_operation, .layouts = "1 2 3 4 8 2+1")
{
    run_plain_then_in_window(test, MIB, add_every_type_and_operation);
}

static void add_special_values(call_batch *batch, batch_trial trial)
{
    trial.payload = REFERENCE_SPECIAL;
    trial.count = 203;
    for (int dtype = 0; dtype < REFERENCE_DTYPES; dtype++) {
        trial.dtype = (xccl_dtype)dtype;
        batch_add_sweep(batch, trial);
    }
}

MP_CASE(no_value_is_reserved, .layouts = "1 2 3 4 8 1+2")
{
    run_plain_then_in_window(test, MIB, add_special_values);
}

static void add_mixed_magnitudes(call_batch *batch, batch_trial trial)
{
    static const size_t counts[] = {512, 8 * KIB, 128 * KIB + 8, 600 * KIB};
    trial.dtype = XCCL_BFLOAT16;
    for (size_t row = 0; row < MP_COUNT(counts); row++) {
        trial.collective = XCCL_ALLREDUCE;
        trial.count = counts[row];
        batch_add_algorithms(batch, trial);
        trial.collective = XCCL_REDUCE;
        trial.root = (int)row % batch->test->size;
        batch_add_algorithms(batch, trial);
        trial.collective = XCCL_REDUCE_SCATTER;
        trial.count /= (size_t)batch->test->size;
        batch_add_algorithms(batch, trial);
    }
}

/* Each rank matches one reference that knows neither size nor algorithm. */
MP_CASE(sums_have_the_same_bits_everywhere, .layouts = "4 8 3+2")
{
    run_plain_then_in_window(test, 4 * MIB, add_mixed_magnitudes);
}

static void add_offsets(call_batch *batch, batch_trial trial, const size_t offsets[3])
{
    static const size_t counts[] = {1, 9, 20011};
    for (size_t row = 0; row < MP_COUNT(counts); row++) {
        size_t turn = row + (size_t)batch->test->rank;
        trial.count = counts[row];
        trial.offset[REFERENCE_SEND] = offsets[turn % 3];
        trial.offset[REFERENCE_RECV] = offsets[(turn + 1) % 3];
        batch_add_sweep(batch, trial);
    }
}

static void add_any_offsets(call_batch *batch, batch_trial trial)
{
    trial.dtype = XCCL_BFLOAT16;
    add_offsets(batch, trial, (const size_t[]){2, 6, 14});
    trial.dtype = XCCL_FLOAT32;
    add_offsets(batch, trial, (const size_t[]){0, 0, 4});
    /* Not even an element's own alignment is needed. */
    add_offsets(batch, trial, (const size_t[]){1, 2, 7});
    trial.dtype = XCCL_INT64;
    add_offsets(batch, trial, (const size_t[]){4, 3, 13});
}

MP_CASE(offsets_differ_by_rank, .layouts = "3 2+1")
{
    run_plain_then_in_window(test, (size_t)test->size * MIB, add_any_offsets);
}

/* Stands apart from the reference, and has no period. */
MP_CASE(alltoall_follows_a_pattern, .layouts = "1 2 4 2+2")
{
    enum { COUNT = 50021 };
    size_t total = (size_t)test->size * COUNT;
    size_t bytes = total * sizeof(uint32_t);
    uint32_t *sent = mp_host_memory(bytes);
    uint32_t *expected = mp_host_memory(bytes);
    void *send = mp_buffer(bytes);
    void *recv = mp_buffer(bytes);
    for (size_t round = 0; round < BATCH_ALGORITHMS; round++) {
        size_t base = round * total * (size_t)test->size;
        for (size_t index = 0; index < total; index++) {
            size_t rank = (size_t)test->rank;
            sent[index] = (uint32_t)(base + rank * total + index);
            expected[index] =
                (uint32_t)(base + index / COUNT * total + rank * COUNT + index % COUNT);
        }
        mp_note("round %zu", round);
        mp_copy(send, sent, bytes);
        mp_poison(recv, bytes);
        mp_ok(xccl_algorithm_force(test->comm, batch_algorithms[round]));
        mp_ok(xccl_alltoall(test->comm, send, recv, COUNT, XCCL_INT32, test->stream));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_same(recv, expected, bytes);
    }
}

/* Each rank writes to its neighbour's window, in turn late, and reads its own after the barrier. */
MP_CASE(a_barrier_orders_earlier_writes, .layouts = "1 2 3 8")
{
    enum { BYTES = 4 * KIB, ROUNDS = 6 };
    void *written = mp_buffer(BYTES);
    void *seen = mp_buffer(BYTES);
    void *mine = mp_buffer(BYTES);
    void *neighbours = NULL;
    xccl_window *window = NULL;
    mp_ok(xccl_window_register(test->comm, mine, BYTES, &window));
    if (test->hosts > 1)
        mp_skip("ranks map each other's windows within a host only");
    mp_ok(xccl_window_peer(window, (test->rank + 1) % test->size, &neighbours, NULL));
    for (int round = 0; round < ROUNDS; round++) {
        mp_ok(xccl_algorithm_force(test->comm, batch_algorithms[round % BATCH_ALGORITHMS]));
        mp_fill(written, BYTES, mp_seed(test->rank, (uint64_t)round));
        if (round % test->size == test->rank)
            mp_sleep(0.005);
        mp_ok(xccl_stream_copy(test->device, neighbours, written, BYTES, test->stream));
        mp_ok(xccl_barrier(test->comm, test->stream));
        mp_ok(xccl_stream_copy(test->device, seen, mine, BYTES, test->stream));
        mp_ok(xccl_barrier(test->comm, test->stream));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_check_filled(seen, BYTES,
                        mp_seed((test->rank + test->size - 1) % test->size, (uint64_t)round));
    }
}
