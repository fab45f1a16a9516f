/* The set-up of multicast, on a fake of the driver's calls that holds each rank to their rules. */
#include "core/comm.h"
#include "rank_processes.h"
#include "runtime/multicast.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <xccl/xccl.h>

enum { RANKS = 4, GRANULE = 256, BYTES = 4096, MOST_OBJECTS = 4, LARGE = 1 << 20 };

typedef enum step {
    NOTHING,
    DESCRIBE,
    CREATE,
    IMPORT,
    JOIN,
    BIND,
    MAP,
    SAME_GPU,
    SPOIL,
    SHIFT
} step;

/* Object 0 is the known-answer test's, and 1 the first window's. */
static const struct scenario {
    step fault;
    int rank;
    int object;
    const char *reason;
} scenarios[] = {
    {NOTHING, 0, 0, ""},
    {DESCRIBE, 2, 0, "rank 2 refuses"},
    {SAME_GPU, 1, 0, "ranks 0 and 1 share a GPU"},
    {CREATE, 0, 0, "rank 0 refuses"},
    {JOIN, 1, 0, "rank 1 refuses"},
    {SPOIL, 1, 0, "known-answer test"},
    {CREATE, 0, 1, "rank 0 refuses"},
    {IMPORT, 2, 1, "rank 2 refuses"},
    {JOIN, 0, 1, "rank 0 refuses"},
    {BIND, 1, 1, "rank 1 refuses"},
    {MAP, 2, 1, "rank 2 refuses"},
    {SHIFT, 1, 1, "different offsets"},
};

/* How ranks ask for sums in the switch, and whether they get them. The mask has a bit for each
 * rank. */
static const struct request {
    uint32_t flags;
    unsigned switch_sums;
    const char *algorithm;
} requests[] = {
    {XCCL_COMM_SWITCH_SUMS, 0, "switch"},
    {0, 0, "window"},
    {0, 0xf, "switch"},
    {0, 0xb, "window"},
};

static const struct request *request;
static const struct scenario *scenario;
static atomic_int *joined; /* shared by the ranks: a count for each object */
static int own_rank;
static int object;
static int held;

static bool strikes(step now)
{
    return scenario->fault == now && scenario->rank == own_rank && scenario->object == object;
}

static xccl_status outcome_of(step now)
{
    return strikes(now) ? xccl_fail(XCCL_CUDA_ERROR, "rank %d refuses", own_rank) : XCCL_OK;
}

static xccl_status describe(xccl_device *device, uint32_t devices, xccl_multicast_ability *out)
{
    rank_check(device && devices == RANKS);
    *out = (xccl_multicast_ability){GRANULE, {strikes(SAME_GPU) ? 0 : (uint8_t)own_rank}};
    return outcome_of(DESCRIBE);
}

static xccl_status take_handle(xccl_multicast *multicast, step now)
{
    rank_check(multicast->bytes > 0 && multicast->bytes % GRANULE == 0);
    multicast->handle = !strikes(now);
    held += !strikes(now);
    return outcome_of(now);
}

/* The object is a pipe that holds its size, once for each importer. */
static xccl_status create(xccl_multicast *multicast, int *descriptor)
{
    if (!strikes(CREATE)) {
        int ends[2];
        size_t sizes[RANKS - 1] = {multicast->bytes, multicast->bytes, multicast->bytes};
        rank_check(pipe(ends) == 0 && write(ends[1], sizes, sizeof sizes) == sizeof sizes);
        close(ends[1]);
        *descriptor = ends[0];
    }
    return take_handle(multicast, CREATE);
}

static xccl_status import(xccl_multicast *multicast, int descriptor)
{
    size_t bytes = 0;
    rank_check(read(descriptor, &bytes, sizeof bytes) == sizeof bytes && bytes == multicast->bytes);
    return take_handle(multicast, IMPORT);
}

static xccl_status join(xccl_multicast *multicast)
{
    rank_check(multicast->handle);
    joined[object] += !strikes(JOIN);
    return outcome_of(JOIN);
}

/* The host's kernels never use the address, so any will do. */
static uint8_t *bound;

static xccl_status bind_memory(xccl_multicast *multicast, void *memory)
{
    rank_check(joined[object] == RANKS && (uintptr_t)memory % multicast->granularity == 0);
    bound = memory;
    if (strikes(SPOIL))
        memset(memory, 1, GRANULE); /* reaches the inputs */
    return outcome_of(BIND);
}

static xccl_status map(xccl_multicast *multicast)
{
    rank_check(joined[object] == RANKS);
    multicast->address = bound;
    return outcome_of(MAP);
}

static void close_object(xccl_multicast *multicast)
{
    held -= multicast->handle != 0;
    object++;
}

static void check_allreduce(xccl_comm *comm, float *buffer, const char *algorithm)
{
    const char *name = NULL;
    xccl_call call = {.struct_size = sizeof call, .dtype = XCCL_FLOAT32, .count = LARGE};
    rank_ok(xccl_algorithm_for(comm, &call, &name));
    rank_check(strcmp(name, algorithm) == 0);
    for (int i = 0; i < BYTES / 4; i++)
        buffer[i] = (float)(i + own_rank);
    rank_ok(xccl_algorithm_force(comm, "switch"));
    rank_ok(xccl_allreduce(comm, buffer, buffer, BYTES / 4, XCCL_FLOAT32, XCCL_SUM, NULL));
    for (int i = 0; i < BYTES / 4; i++)
        rank_check((int)buffer[i] == RANKS * i + RANKS * (RANKS - 1) / 2);
}

static void set_up_and_use(xccl_bootstrap **bootstrap, int rank, int size)
{
    static const xccl_multicast_calls fake = {describe,    create, import,      join,
                                              bind_memory, map,    close_object};
    (void)size;
    own_rank = rank;
    if (request->switch_sums >> rank & 1)
        setenv("XCCL_SWITCH_SUMS", "1", 1);
    xccl_comm_config config = {
        .struct_size = sizeof config, .backend = XCCL_BACKEND_HOST, .flags = request->flags};
    xccl_comm *comm = NULL;
    rank_ok(xccl_comm_create(*bootstrap, &config, &comm));
    *bootstrap = NULL;
    comm->multicast = &fake;

    void *memory = NULL;
    rank_ok(xccl_alloc(xccl_comm_device(comm), BYTES + GRANULE, &memory));
    float *buffer = (float *)memory + (scenario->fault == SHIFT && rank == scenario->rank ? 8 : 4);
    xccl_window *window = NULL;
    xccl_switch_channel *channel = NULL;
    xccl_switch_channel_handle handle;
    xccl_switch_kind kind = XCCL_SWITCH_PEERS;
    const char *reason = "";
    rank_ok(xccl_window_register(comm, buffer, BYTES, &window));
    rank_ok(xccl_switch_channel_create(window, &channel));
    rank_ok(xccl_switch_channel_query(channel, &kind, &reason));
    rank_ok(xccl_switch_channel_get_handle(channel, &handle));

    bool works = scenario->fault == NOTHING;
    rank_check(kind == (works ? XCCL_SWITCH_MULTICAST : XCCL_SWITCH_PEERS));
    rank_check(works ? !reason[0] : strstr(reason, scenario->reason) != NULL);
    rank_check(handle.multicast == (works ? (uint8_t *)buffer : NULL));
    rank_check(held == works);
    check_allreduce(comm, buffer, works ? request->algorithm : "window");
    rank_ok(xccl_comm_destroy(comm));
    rank_ok(xccl_free(memory));
    rank_check(held == 0);
}

START_TEST(all_ranks_multicast_or_none_does)
{
    scenario = &scenarios[_i];
    request = &requests[0];
    joined = ranks_shared(MOST_OBJECTS * sizeof *joined);
    ranks_run_met(RANKS, set_up_and_use);
}
END_TEST

START_TEST(sums_go_to_the_switch_only_on_request)
{
    scenario = &scenarios[0];
    request = &requests[_i];
    joined = ranks_shared(MOST_OBJECTS * sizeof *joined);
    ranks_run_met(RANKS, set_up_and_use);
}
END_TEST

UNIT_SUITE(multicast)
{
    tcase_add_loop_test(tests, sums_go_to_the_switch_only_on_request, 0, UNIT_COUNT(requests));
    tcase_add_loop_test(tests, all_ranks_multicast_or_none_does, 0, UNIT_COUNT(scenarios));
}
