/* The set-up of multicast, on a fake NVSwitch whose driver can be made to fail. */
#include "fake_gpus.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT = 1024, BYTES = COUNT * sizeof(float), LARGE = 1 << 22, SLOTS = 128 };

/* They count the machine's slots, and leave the driver's faults behind. */
enum { FLAGS = MP_NO_COMM | MP_FRESH | MP_ALONE | MP_LISTED_LAYOUTS };

typedef enum fault { NONE, REFUSAL, SHARED_GPU, LOST_STORES, SHIFTED_BUFFER } fault;

/* Object 0 is the known-answer test's, and 1 the first window's. */
static const struct scenario {
    fault fault;
    int rank;
    const char *reason; /* for a refusal, the call that is refused */
    int object;
} scenarios[] = {
    {NONE, 0, "", 0},
    {SHARED_GPU, 1, "ranks 0 and 1 share a GPU", 0},
    {LOST_STORES, 1, "known-answer test", 0},
    {SHIFTED_BUFFER, 1, "different offsets", 1},
    {REFUSAL, 2, "cuMulticastGetGranularity", 0},
    {REFUSAL, 0, "cuMulticastCreate", 0},
    {REFUSAL, 1, "cuMulticastAddDevice", 0},
    {REFUSAL, 0, "cuMulticastCreate", 1},
    {REFUSAL, 2, "cuMemImportFromShareableHandle", 1},
    {REFUSAL, 0, "cuMulticastAddDevice", 1},
    {REFUSAL, 1, "cuMulticastBindAddr", 1},
    {REFUSAL, 2, "cuMemMap", 1},
};

static void close_device(void *device)
{
    xccl_device_close(device);
}

static void free_memory(void *memory)
{
    mp_ok(xccl_free(memory));
}

static xccl_comm *create_comm(int ordinal, uint32_t flags)
{
    xccl_comm_config config = {.struct_size = sizeof config, .flags = flags};
    xccl_comm *comm = NULL;
    mp_ok(xccl_device_open(XCCL_BACKEND_CUDA, ordinal, &config.device));
    mp_defer(close_device, config.device);
    mp_ok(mp_comm_create(&config, &comm));
    return comm;
}

static float *allocate(xccl_comm *comm, size_t bytes)
{
    void *memory = NULL;
    mp_ok(xccl_alloc(xccl_comm_device(comm), bytes, &memory));
    return memory;
}

/* Checks a sum by the switch's algorithm, with multicast or without. */
static void check_allreduce(const mp_test *test, xccl_comm *comm, float *buffer)
{
    float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(i + test->rank);
    mp_ok(xccl_memcpy(xccl_comm_device(comm), buffer, values, BYTES));
    mp_ok(xccl_algorithm_force(comm, "switch"));
    mp_ok(xccl_allreduce(comm, buffer, buffer, COUNT, XCCL_FLOAT32, XCCL_SUM, NULL));
    mp_ok(xccl_comm_synchronize(comm, NULL));
    mp_ok(xccl_memcpy(xccl_comm_device(comm), values, buffer, BYTES));
    for (int i = 0; i < COUNT; i++)
        mp_equal(values[i], test->size * i + test->size * (test->size - 1) / 2);
}

static void check_choice(xccl_comm *comm, const char *expected)
{
    const char *name = NULL;
    xccl_call call = {.struct_size = sizeof call, .dtype = XCCL_FLOAT32, .count = LARGE};
    mp_ok(xccl_algorithm_for(comm, &call, &name));
    if (strcmp(name, expected) != 0)
        mp_fail("the algorithm is %s, not %s", name, expected);
}

static void check_free_slots(fake_gpus fake, int expected)
{
    mp_barrier();
    mp_equal(fake.free_slots(), expected);
    mp_barrier();
}

MP_CASE(all_ranks_multicast_or_none_does, .layouts = "4", .parameters = MP_COUNT(scenarios),
        .flags = FLAGS)
{
    fake_gpus fake = fake_gpus_need("nvswitch");
    const struct scenario *scenario = &scenarios[test->parameter];
    fault own = test->rank == scenario->rank ? scenario->fault : NONE;
    xccl_comm *comm = create_comm(own == SHARED_GPU ? 0 : test->rank, XCCL_COMM_SWITCH_SUMS);
    float *memory = allocate(comm, 2 * BYTES);
    float *buffer = memory + (own == SHIFTED_BUFFER ? 8 : 4);
    if (own == LOST_STORES)
        fake.break_switch();
    if (own == REFUSAL)
        fake.refuse(scenario->reason, scenario->object);

    xccl_window *window = NULL;
    xccl_switch_channel *channel = NULL;
    xccl_switch_channel_handle handle;
    xccl_switch_kind kind = XCCL_SWITCH_PEERS;
    const char *reason = "";
    mp_ok(xccl_window_register(comm, buffer, BYTES, &window));
    mp_ok(xccl_switch_channel_create(window, &channel));
    mp_ok(xccl_switch_channel_query(channel, &kind, &reason));
    mp_ok(xccl_switch_channel_get_handle(channel, &handle));
    mp_note("the reason is '%s'", reason);

    bool works = scenario->fault == NONE;
    mp_equal(kind, works ? XCCL_SWITCH_MULTICAST : XCCL_SWITCH_PEERS);
    mp_check(works ? !reason[0] : strstr(reason, scenario->reason) != NULL);
    mp_equal(handle.multicast != NULL, works);
    check_free_slots(fake, SLOTS - works);
    check_choice(comm, works ? "switch" : "window");
    check_allreduce(test, comm, buffer);
    mp_release(comm);
    free_memory(memory);
    check_free_slots(fake, SLOTS);
}

/* By the flag, not at all, by the setting, and by the setting on all ranks but one. */
MP_CASE(sums_go_to_the_switch_only_on_request, .layouts = "4", .parameters = 4, .flags = FLAGS,
        .needs = MP_NEEDS_PROCESSES)
{
    fake_gpus_need("nvswitch");
    if (test->parameter == 2 || (test->parameter == 3 && test->rank != 2))
        setenv("XCCL_SWITCH_SUMS", "1", 1);
    xccl_comm *comm = create_comm(test->rank, test->parameter == 0 ? XCCL_COMM_SWITCH_SUMS : 0);
    float *buffer = mp_buffer(BYTES);
    xccl_window *window = NULL;
    mp_ok(xccl_window_register(comm, buffer, BYTES, &window));
    check_choice(comm, test->parameter % 2 == 0 ? "switch" : "window");
    check_allreduce(test, comm, buffer);
}
