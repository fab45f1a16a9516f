/* One thread that drives several GPUs, or several ranks on one, under NCCL's API. */
#include "compute_kernels.h"
#include "nccl_ranks.h"

/* Several times what a stream's queue holds. */
enum { RANKS = 4, CALLS = 5000, BUFFERS = 3 };

/* Element i of buffer 0 holds i plus the rank. */
typedef struct member {
    xccl_device *device;
    xccl_stream stream;
    int32_t *buffers[BUFFERS];
} member;

static void release_member(void *pointer)
{
    member *self = pointer;
    for (int i = 0; i < BUFFERS; i++)
        mp_ok(xccl_free(self->buffers[i]));
    mp_ok(xccl_stream_destroy(self->device, self->stream));
    xccl_device_close(self->device);
}

static member *create_members(int ordinals[RANKS])
{
    int devices = 0;
    mp_ok(xccl_backend_probe(XCCL_BACKEND_CUDA, NULL, &devices));
    member *members = mp_host_memory(RANKS * sizeof *members);
    int32_t *values = mp_host_memory(CALLS * sizeof *values);
    for (int rank = 0; rank < RANKS; rank++) {
        member *self = &members[rank];
        ordinals[rank] = rank % devices;
        mp_ok(xccl_device_open(XCCL_BACKEND_CUDA, ordinals[rank], &self->device));
        mp_ok(xccl_stream_create(self->device, &self->stream));
        for (int i = 0; i < BUFFERS; i++)
            mp_ok(xccl_alloc(self->device, CALLS * sizeof *values, (void **)&self->buffers[i]));
        for (int i = 0; i < CALLS; i++)
            values[i] = rank + i;
        mp_ok(xccl_memcpy(self->device, self->buffers[0], values, CALLS * sizeof *values));
        mp_defer(release_member, self);
    }
    return members;
}

static void check_series(const member *self, int buffer, int count, int32_t first, int32_t step)
{
    int32_t *values = mp_host_memory(CALLS * sizeof *values);
    mp_ok(xccl_stream_synchronize(self->device, self->stream));
    mp_ok(xccl_memcpy(self->device, values, self->buffers[buffer], CALLS * sizeof *values));
    for (int i = 0; i < count; i++)
        mp_equal(values[i], first + i * step);
}

static void destroy_all(ncclComm_t comms[RANKS])
{
    for (int rank = 0; rank < RANKS; rank++)
        nccl_ok(ncclCommDestroy(comms[rank]));
}

static void add_up(const member *self, int from, int element, ncclComm_t comm)
{
    nccl_ok(ncclAllReduce(self->buffers[from] + element, self->buffers[from + 1] + element, 1,
                          ncclInt32, ncclSum, comm, self->stream));
}

#define ONE_THREAD                                                                             \
    .layouts = "1", .needs = MP_NEEDS_GPU, .flags = MP_NO_COMM | MP_LISTED_LAYOUTS | MP_FRESH, \
    .seconds = 300, .environment = "CUDA_DEVICE_MAX_CONNECTIONS=16"

MP_CASE(a_long_group_goes_device_by_device, ONE_THREAD)
{
    int ordinals[RANKS];
    ncclComm_t comms[RANKS];
    const member *members = create_members(ordinals);
    nccl_ok(ncclCommInitAll(comms, RANKS, ordinals));
    nccl_ok(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++)
        for (int i = 0; i < CALLS; i++)
            add_up(&members[rank], 0, i, comms[rank]);
    nccl_ok(ncclGroupEnd());
    for (int rank = 0; rank < RANKS; rank++)
        check_series(&members[rank], 1, CALLS, 6, RANKS);
    destroy_all(comms);
}

/* The second communicator adds up what the first has just written. */
MP_CASE(communicators_on_one_stream_keep_their_order, ONE_THREAD)
{
    int ordinals[RANKS];
    ncclComm_t comms[2][RANKS];
    const member *members = create_members(ordinals);
    nccl_ok(ncclCommInitAll(comms[0], RANKS, ordinals));
    nccl_ok(ncclCommInitAll(comms[1], RANKS, ordinals));
    nccl_ok(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++)
        for (int i = 0; i < CALLS / 2; i++)
            add_up(&members[rank], i % 2, i / 2, comms[i % 2][rank]);
    nccl_ok(ncclGroupEnd());
    for (int rank = 0; rank < RANKS; rank++)
        check_series(&members[rank], 2, CALLS / 4, 6 * RANKS, RANKS * RANKS);
    destroy_all(comms[0]);
    destroy_all(comms[1]);
}

/* Each of these receives takes a launch, behind the kernel that waits for the peers. */
MP_CASE(a_long_group_receives_where_it_sends, ONE_THREAD)
{
    enum { MESSAGES = CALLS / 4 };
    int ordinals[RANKS];
    ncclComm_t comms[RANKS];
    const member *members = create_members(ordinals);
    nccl_ok(ncclCommInitAll(comms, RANKS, ordinals));
    nccl_ok(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++) {
        const member *self = &members[rank];
        for (int32_t *at = self->buffers[0]; at < self->buffers[0] + MESSAGES; at++) {
            nccl_ok(ncclSend(at, 1, ncclInt32, rank ^ 1, comms[rank], self->stream));
            nccl_ok(ncclRecv(at, 1, ncclInt32, rank ^ 1, comms[rank], self->stream));
        }
    }
    nccl_ok(ncclGroupEnd());
    for (int rank = 0; rank < RANKS; rank++)
        check_series(&members[rank], 0, MESSAGES, rank ^ 1, 1);
    destroy_all(comms);
}

static void store_from(int ordinal, uint64_t *word)
{
    xccl_device *device = NULL;
    xccl_kernel *kernel = NULL;
    mp_ok(xccl_device_open(XCCL_BACKEND_CUDA, ordinal, &device));
    mp_ok(xccl_kernel_load(device, &compute_kernel, &kernel));
    compute_arguments arguments = {0};
    arguments.blocks_done = word;
    xccl_launch_config config = {.struct_size = sizeof config, .blocks = 1, .threads = 1};
    mp_ok(xccl_launch(kernel, &config, &arguments));
    mp_ok(xccl_stream_synchronize(device, NULL));
    xccl_kernel_unload(kernel);
    xccl_device_close(device);
}

MP_CASE(memory_of_nccl_is_open_to_peers, ONE_THREAD)
{
    int devices = 0;
    int peers = 0;
    uint64_t *words = NULL;
    mp_ok(xccl_backend_probe(XCCL_BACKEND_CUDA, NULL, &devices));
    nccl_ok(ncclMemAlloc((void **)&words, (size_t)devices * sizeof *words));
    for (int ordinal = 1; ordinal < devices; ordinal++) {
        if (!xccl_device_reaches(test->device, ordinal))
            continue;
        peers++;
        mp_note("GPU %d", ordinal);
        store_from(ordinal, &words[ordinal]);
        mp_same(&words[ordinal], &(uint64_t){1}, sizeof *words);
    }
    nccl_ok(ncclMemFree(words));
    if (peers == 0)
        mp_skip("needs GPUs with peer access");
}
