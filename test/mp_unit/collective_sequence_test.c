/* What one call leaves in scratch and counters never misleads a later one. */
#include "collective_batch.h"

enum { RANDOM_CALLS = 300, LARGEST_SHIFT = 20 };

/* `shared` is the same sequence on all ranks, and `own` is this rank's. */
typedef struct dice {
    uint64_t shared;
    uint64_t own;
} dice;

static size_t roll(uint64_t *state, size_t sides)
{
    return (size_t)(mp_random(state) % sides);
}

/* Every order of magnitude is as likely, and so is the edge of a power of two. */
static size_t random_bytes(uint64_t *state)
{
    size_t power = (size_t)1 << roll(state, LARGEST_SHIFT + 1);
    return roll(state, 2) ? power + roll(state, power) : power + roll(state, 3) - 1;
}

static batch_trial random_call(const call_batch *batch, uint64_t *shared)
{
    batch_trial trial = {0};
    trial.collective = (xccl_collective)roll(shared, REFERENCE_COLLECTIVES);
    trial.algorithm = batch_algorithms[roll(shared, BATCH_ALGORITHMS)];
    trial.payload = (reference_payload)roll(shared, REFERENCE_PAYLOADS);
    trial.dtype = (xccl_dtype)roll(shared, REFERENCE_DTYPES);
    trial.op = (xccl_op)roll(shared, REFERENCE_OPS);
    size_t kind = roll(shared, 3);
    if (kind == 0) {
        /* These have kernels of their own. */
        static const xccl_dtype usual[] = {XCCL_FLOAT32, XCCL_FLOAT16, XCCL_BFLOAT16};
        trial.dtype = usual[roll(shared, MP_COUNT(usual))];
        trial.op = XCCL_SUM;
    } else if (kind == 1) {
        /* The largest of several flags is a flag still. */
        trial.payload = REFERENCE_FLAGS;
        trial.dtype = XCCL_UINT32;
        trial.op = XCCL_MAX;
    }
    reference_call one = {.collective = trial.collective,
                          .count = 1,
                          .input = {.dtype = trial.dtype},
                          .ranks = batch->test->size};
    trial.count = random_bytes(shared) / reference_larger_bytes(&one);
    trial.root = (int)roll(shared, (size_t)batch->test->size);
    return trial;
}

/* Mostly ranks place their buffers alike, or the paths that need all of them to would seldom run.
 */
static batch_trial random_trial(const call_batch *batch, dice *rolls)
{
    batch_trial trial = random_call(batch, &rolls->shared);
    uint64_t alike = mp_random(&rolls->shared);
    uint64_t *placing = roll(&rolls->shared, 3) ? &alike : &rolls->own;
    trial.in_place = roll(placing, 3) == 0;
    for (int side = 0; side < REFERENCE_SIDES; side++) {
        trial.home[side] = batch->window && roll(placing, 4) ? BATCH_WINDOW : BATCH_PLAIN;
        if (roll(placing, 2))
            trial.offset[side] = roll(placing, 32) * xccl_dtype_size(trial.dtype);
    }
    trial.device_scalar = roll(&rolls->own, 2);
    if (roll(&rolls->own, 8 * (size_t)batch->test->size) == 0)
        trial.late_seconds = 0.001;
    return trial;
}

static void run_random_calls(const mp_test *test, uint64_t seed, xccl_stream other_stream)
{
    call_batch *batch = batch_create(test, test->comm, 8 * MIB);
    dice rolls = {seed, mp_seed(test->rank, seed)};
    for (int call = 0; call < RANDOM_CALLS; call++) {
        if (call == RANDOM_CALLS / 2)
            batch_open_window(batch);
        batch_trial trial = random_trial(batch, &rolls);
        trial.stream = call % 2 ? other_stream : test->stream;
        batch_add(batch, trial);
    }
    batch_finish(batch);
}

MP_CASE(random_calls, .layouts = "2 3 4 8 2+2 1+3 1+1+1")
{
    run_random_calls(test, (uint64_t)test->size, test->stream);
}

MP_CASE(random_calls_when_owners_push, .layouts = "4", .environment = "XCCL_PEER_ATOMICS=0")
{
    run_random_calls(test, 300, test->stream);
}

MP_CASE(random_calls_on_few_blocks, .layouts = "4", .needs = MP_NEEDS_GPU,
        .environment = "XCCL_MAX_BLOCKS=3")
{
    run_random_calls(test, 100, test->stream);
}

MP_CASE(random_calls_on_odd_teams, .layouts = "2 1+2", .needs = MP_NEEDS_HOST_BACKEND,
        .environment = "XCCL_HOST_TEAM=2x3 | XCCL_HOST_TEAM=3x2")
{
    run_random_calls(test, 200 + (uint64_t)test->variant, test->stream);
}

MP_CASE(random_calls_on_alternating_streams, .layouts = "3")
{
    xccl_stream other = NULL;
    mp_ok(xccl_stream_create(test->device, &other));
    run_random_calls(test, 300, other);
    mp_ok(xccl_stream_destroy(test->device, other));
}

/* Each call reads what the one before it wrote on another stream, which is then destroyed. */
MP_CASE(calls_keep_their_order_across_streams, .layouts = "3 2+1")
{
    enum { COUNT = 30011, CALLS = 10 };
    uint32_t *values = mp_host_memory(COUNT * sizeof *values);
    void *buffer = mp_buffer(COUNT * sizeof *values);
    uint32_t ranks = (uint32_t)test->size;
    for (uint32_t index = 0; index < COUNT; index++)
        values[index] = index * ranks + (uint32_t)test->rank;
    mp_copy(buffer, values, COUNT * sizeof *values);

    /* The others queue all their calls while the first still waits for this rank. */
    if (test->rank == 0)
        mp_sleep(0.02);
    for (int call = 0; call < CALLS; call++) {
        xccl_stream stream = test->stream;
        if (call % 2 == 0)
            mp_ok(xccl_stream_create(test->device, &stream));
        mp_ok(xccl_algorithm_force(test->comm, batch_algorithms[call % BATCH_ALGORITHMS]));
        mp_ok(xccl_allreduce(test->comm, buffer, buffer, COUNT, XCCL_UINT32, XCCL_SUM, stream));
        if (call % 2 == 0)
            mp_ok(xccl_stream_destroy(test->device, stream));
    }
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));

    for (uint32_t index = 0; index < COUNT; index++) {
        values[index] = index * ranks * ranks + ranks * (ranks - 1) / 2;
        for (int call = 1; call < CALLS; call++)
            values[index] *= ranks;
    }
    mp_same(buffer, values, COUNT * sizeof *values);
}

/* Counters start 4 short of 2^31 or 2^32. The first long calls come just as they wrap, so they meet
 * scratch that is still zero, and a late rank makes the others look at it. */
MP_CASE(counters_wrap, .layouts = "3 2+1", .parameters = BATCH_ALGORITHMS,
        .environment = "XCCL_FIRST_COUNT=2147483644 | XCCL_FIRST_COUNT=4294967292")
{
    static const char rounds[] = "...LLL.L..LL.L.L";
    call_batch *batch = batch_create(test, test->comm, (size_t)test->size * 2 * MIB);
    batch_trial trial = {.dtype = XCCL_UINT32, .algorithm = batch_algorithms[test->parameter]};
    if (test->parameter == BATCH_ALGORITHMS - 1) {
        batch_open_window(batch);
        trial.home[REFERENCE_SEND] = trial.home[REFERENCE_RECV] = BATCH_WINDOW;
    }
    for (int round = 0; rounds[round]; round++) {
        /* Rounds up to the wrap stay with the one collective that has every algorithm. */
        trial.collective =
            round < 6 ? XCCL_ALLREDUCE : (xccl_collective)(round % REFERENCE_COLLECTIVES);
        trial.count = (rounds[round] == 'L' ? 64 * KIB : 8) / sizeof(uint32_t);
        trial.payload = round % 3 ? REFERENCE_FLAGS : REFERENCE_ANY_BITS;
        trial.op = XCCL_MAX;
        trial.root = round % test->size;
        trial.late_seconds = round % test->size == test->rank ? 0.002 : 0;
        batch_add(batch, trial);
    }
    batch_finish(batch);
}

MP_CASE(communicators_interleave, .layouts = "3 2+1")
{
    xccl_comm *second = NULL;
    mp_ok(mp_comm_create(NULL, &second));
    call_batch *batches[] = {batch_create(test, test->comm, 4 * MIB),
                             batch_create(test, second, 4 * MIB)};
    batches[1]->round = 1000;
    for (size_t which = 0; which < MP_COUNT(batches); which++) {
        batch_add_sweep(batches[which], (batch_trial){.dtype = XCCL_INT32, .count = 1500});
        batch_load(batches[which]);
    }
    for (int index = 0; index < batches[0]->size; index++)
        for (size_t which = 0; which < MP_COUNT(batches); which++)
            batch_submit(batches[which], index, 1);
    for (size_t which = 0; which < MP_COUNT(batches); which++)
        batch_check(batches[which]);
}
