/* Collectives take GPU memory from any allocator, use a bounded amount themselves, and go on while
 * the application is in the driver. */
#include "collective_batch.h"
#include "cuda_driver.h"
#include "signal_kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Calls whose send buffer, then whose receive buffer, lies across the middle of BATCH_WINDOW. */
static void check_across_the_middle(call_batch *batch)
{
    static const size_t offsets[] = {2, 6, 14};
    size_t offset = batch->arenas[BATCH_WINDOW].bytes / 2 - 32 * KIB;
    for (int side = 0; side < REFERENCE_SIDES; side++) {
        batch_trial trial = {.dtype = XCCL_BFLOAT16, .count = 32 * KIB + 1};
        trial.home[side] = BATCH_WINDOW;
        trial.offset[side] = offset + offsets[batch->test->rank % 3];
        batch_add_sweep(batch, trial);
    }
    batch_finish(batch);
}

/* Uses the memory as it is, then as a window. Returns false if registering it was refused. */
static bool check_memory(const mp_test *test, void *memory, size_t bytes)
{
    call_batch *batch = batch_create(test, test->comm, bytes);
    batch_set_arena(batch, BATCH_WINDOW, memory, bytes);
    check_across_the_middle(batch);

    xccl_status status = xccl_window_register(test->comm, memory, bytes, &batch->window);
    if (status != XCCL_OK) {
        mp_check(status == XCCL_UNSUPPORTED || status == XCCL_INVALID_ARGUMENT);
        mp_error_names("xccl_alloc");
        mp_check(batch->window == NULL);
    }
    check_across_the_middle(batch);
    mp_ok(xccl_window_deregister(batch->window));
    mp_barrier();
    return status == XCCL_OK;
}

MP_CASE(from_cuda_malloc, .layouts = "3", .needs = MP_NEEDS_GPU)
{
    const cuda_driver *driver = cuda_driver_open(test);
    void *memory = NULL;
    mp_equal(driver->allocate(&memory, 4 * MIB), 0);
    mp_check(check_memory(test, memory, 4 * MIB));
    mp_equal(driver->free(memory), 0);
}

MP_CASE(from_a_stream_ordered_pool, .layouts = "3", .needs = MP_NEEDS_GPU)
{
    const cuda_driver *driver = cuda_driver_open(test);
    void *memory = NULL;
    mp_equal(driver->allocate_async(&memory, 4 * MIB, test->stream), 0);
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    check_memory(test, memory, 4 * MIB);
    mp_equal(driver->free_async(memory, test->stream), 0);
}

MP_CASE(from_two_mapped_chunks, .layouts = "3", .needs = MP_NEEDS_GPU)
{
    const cuda_driver *driver = cuda_driver_open(test);
    allocation_properties properties = {.type = PINNED_ALLOCATION,
                                        .handle_types = POSIX_DESCRIPTOR,
                                        .location_type = ON_DEVICE,
                                        .ordinal = driver->ordinal};
    access_rights rights = {ON_DEVICE, driver->ordinal, READ_AND_WRITE};
    size_t chunk = 0;
    uint8_t *memory = NULL;
    uint64_t handles[2];
    mp_equal(driver->granularity(&chunk, &properties, 0), 0);
    mp_equal(driver->reserve(&memory, 2 * chunk, 0, NULL, 0), 0);
    for (size_t half = 0; half < 2; half++) {
        mp_equal(driver->create(&handles[half], chunk, &properties, 0), 0);
        mp_equal(driver->map(memory + half * chunk, chunk, 0, handles[half], 0), 0);
    }
    mp_equal(driver->set_access(memory, 2 * chunk, &rights, 1), 0);

    check_memory(test, memory, 2 * chunk);

    for (size_t half = 0; half < 2; half++) {
        mp_equal(driver->unmap(memory + half * chunk, chunk), 0);
        mp_equal(driver->release(handles[half]), 0);
    }
    mp_equal(driver->unreserve(memory, 2 * chunk), 0);
}

enum { FREEING, COPYING, LOADING, QUEUEING, STALLS };

/* Does what would hold up a proxy's CUDA calls until the running kernel has ended. */
static void stall_the_driver(const mp_test *test, const cuda_driver *driver, uint8_t *spare)
{
    uint8_t byte = 0;
    if (test->parameter == COPYING)
        mp_equal(driver->copy_to_host(&byte, spare, 1), 0);
    if (test->parameter == LOADING)
        mp_kernel(&signal_kernel);
    for (int copy = 0; copy < 5000 && test->parameter == QUEUEING; copy++)
        mp_ok(xccl_stream_copy(test->device, spare, spare + KIB, KIB, test->stream));
    mp_equal(driver->free(spare), 0);
}

/* Rank 0's kernel waits for a late host, and needs its proxy afterwards. */
MP_CASE(a_busy_driver_does_not_stall_the_network, .layouts = "1+1", .parameters = STALLS,
        .environment = "CUDA_DEVICE_MAX_CONNECTIONS=1", .needs = MP_NEEDS_GPU | MP_NEEDS_PROCESSES,
        .flags = MP_FRESH)
{
    const cuda_driver *driver = cuda_driver_open(test);
    call_batch *batch = batch_create(test, test->comm, 64 * MIB);
    mp_ok(xccl_barrier(test->comm, test->stream));
    for (int collective = 0; collective < REFERENCE_COLLECTIVES; collective++)
        batch_add(batch, (batch_trial){.collective = (xccl_collective)collective,
                                       .dtype = XCCL_INT32,
                                       .count = 400001,
                                       .late_seconds = test->rank ? 0.05 : 0});
    batch_load(batch);
    for (int index = 0; index < batch->size; index++) {
        void *spare = NULL;
        mp_equal(driver->allocate(&spare, 2 * KIB), 0);
        batch_submit(batch, index, 1);
        stall_the_driver(test, driver, spare);
    }
    batch_check(batch);
}

static size_t free_bytes_once_all_are_here(const mp_test *test)
{
    size_t bytes = 0;
    mp_barrier();
    mp_ok(xccl_device_free_bytes(test->device, &bytes));
    mp_barrier();
    return bytes;
}

/* Pinned memory is resident and shared, whoever pins it. Returns -1 if the system does not say. */
static int64_t resident_shared_bytes(void)
{
    static const char key[] = "RssShmem:";
    int64_t bytes = -1;
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            bytes = strtoll(line + strlen(key), NULL, 10) * KIB;
    if (status)
        fclose(status);
    return bytes;
}

/* Reads the whole GPU's free memory, so nothing else may allocate there meanwhile. */
MP_CASE(a_communicator_stays_within_its_limit, .layouts = "2 8 2+2", .most_ranks = 8,
        .needs = MP_NEEDS_GPU, .flags = MP_NO_COMM | MP_ALONE)
{
    enum { GPU_LIMIT = 64 * MIB, PINNED_LIMIT = 32 * MIB, MESSAGE = 128 * MIB };
    if (getenv("SPLIT_GPU_LINK"))
        mp_skip("the parts of a split GPU have one memory");
    void *buffer = mp_buffer(MESSAGE);
    size_t before = free_bytes_once_all_are_here(test);
    int64_t pinned_before = resident_shared_bytes();

    xccl_comm *comm = NULL;
    mp_ok(mp_comm_create(NULL, &comm));
    for (int algorithm = 0; algorithm < BATCH_ALGORITHMS; algorithm++) {
        size_t count = MESSAGE / sizeof(float);
        mp_ok(xccl_algorithm_force(comm, batch_algorithms[algorithm]));
        mp_ok(xccl_allreduce(comm, buffer, buffer, count, XCCL_FLOAT32, XCCL_SUM, test->stream));
        mp_ok(xccl_alltoall(comm, buffer, buffer, count / (size_t)test->size, XCCL_FLOAT32,
                            test->stream));
    }
    /* Pipes to other hosts are made on first use. */
    mp_ok(xccl_group_start());
    for (int peer = 0; peer < test->size; peer++) {
        uint8_t *part = (uint8_t *)buffer + (size_t)peer * 2 * MIB;
        mp_ok(xccl_send(comm, part, MIB, XCCL_UINT8, peer, test->stream));
        mp_ok(xccl_recv(comm, part + MIB, MIB, XCCL_UINT8, peer, test->stream));
    }
    mp_ok(xccl_group_end());
    mp_ok(xccl_comm_synchronize(comm, test->stream));

    int64_t taken = (int64_t)before - (int64_t)free_bytes_once_all_are_here(test);
    int ranks = xccl_comm_topology(comm)->ranks_per_device;
    if (taken > (int64_t)ranks * GPU_LIMIT)
        mp_fail("%d ranks took %.1f MiB of their GPU", ranks, (double)taken / MIB);

    if (pinned_before < 0)
        mp_skip("GPU memory is within its limit, but this system does not count pinned memory");
    int64_t pinned = resident_shared_bytes() - pinned_before;
    if (pinned > (int64_t)(test->threads ? test->size : 1) * PINNED_LIMIT)
        mp_fail("this process pinned %.1f MiB", (double)pinned / MIB);
}
