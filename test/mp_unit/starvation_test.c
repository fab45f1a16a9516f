/* Two communicators whose kernels compete for SMs, with each other and with a program's own. */
#include "compute_kernels.h"
#include "nccl_ranks.h"

enum { ROUNDS = 3, COMPUTE_WAVES = 2, BLOCK_THREADS = 1024, COMPUTE_SHARED_BYTES = 48 << 10 };

/* A communicator with its stream and buffers. Element i of `send` holds i plus the rank. */
typedef struct side {
    const mp_test *test;
    xccl_comm *comm;
    xccl_stream stream;
    size_t part; /* the elements for each rank */
    size_t count;
    int32_t *send;
    int32_t *recv;
    uint64_t *layout; /* counts, offsets, and the counts that were received */
} side;

static void allreduce(const side *self)
{
    mp_ok(xccl_allreduce(self->comm, self->send, self->recv, self->count, XCCL_INT32, XCCL_SUM,
                         self->stream));
}

static void check_allreduce(const side *self)
{
    int size = self->test->size;
    nccl_check_series(self->recv, self->count, size * (size - 1) / 2, size);
}

static void alltoall(const side *self)
{
    mp_ok(xccl_alltoall(self->comm, self->send, self->recv, self->part, XCCL_INT32, self->stream));
}

static void alltoallv(const side *self)
{
    size_t size = (size_t)self->test->size;
    xccl_alltoallv_layout layout = {.struct_size = sizeof layout,
                                    .row_elements = self->part,
                                    .send_capacity = size,
                                    .recv_capacity = size,
                                    .send_counts = self->layout,
                                    .send_offsets = self->layout + size,
                                    .received_counts = self->layout + 2 * size};
    mp_ok(xccl_alltoallv(self->comm, self->send, self->recv, &layout, XCCL_INT32, self->stream));
}

static void send_and_receive(const side *self)
{
    mp_ok(xccl_group_start());
    for (int peer = 0; peer < self->test->size; peer++) {
        size_t at = (size_t)peer * self->part;
        mp_ok(xccl_send(self->comm, self->send + at, self->part, XCCL_INT32, peer, self->stream));
        mp_ok(xccl_recv(self->comm, self->recv + at, self->part, XCCL_INT32, peer, self->stream));
    }
    mp_ok(xccl_group_end());
}

static void check_alltoall(const side *self)
{
    for (int peer = 0; peer < self->test->size; peer++)
        nccl_check_series(self->recv + (size_t)peer * self->part, self->part,
                          peer + self->test->rank * (int32_t)self->part, 1);
}

typedef struct kind {
    void (*call)(const side *self);
    void (*check)(const side *self);
    const char *algorithm;
    size_t bytes_for_each_sm;
    bool in_windows;
} kind;

static const kind kinds[] = {
    {allreduce, check_allreduce, "pipeline", 128 << 10, false},
    {allreduce, check_allreduce, "window", 128 << 10, true},
    {allreduce, check_allreduce, "two_shot", 16 << 10, false},
    {allreduce, check_allreduce, "one_shot", 64, false},
    {alltoall, check_alltoall, "pipeline", 128 << 10, false},
    {alltoallv, check_alltoall, NULL, 128 << 10, false},
    {send_and_receive, check_alltoall, NULL, 128 << 10, false},
};

static side side_on(const mp_test *test, xccl_comm *comm, xccl_stream stream)
{
    const kind *chosen = &kinds[test->parameter];
    size_t size = (size_t)test->size;
    size_t bytes = chosen->bytes_for_each_sm * (size_t)xccl_comm_topology(comm)->processors;
    side self = {test, comm, stream, .part = bytes / sizeof(int32_t) / size};
    self.count = self.part * size;
    self.send = nccl_series(self.count, test->rank, 1);
    self.recv = mp_buffer(bytes);

    uint64_t *layout = mp_host_memory(3 * size * sizeof *layout);
    for (size_t peer = 0; peer < size; peer++) {
        layout[peer] = 1;
        layout[size + peer] = peer;
    }
    self.layout = mp_buffer(3 * size * sizeof *layout);
    mp_copy(self.layout, layout, 3 * size * sizeof *layout);

    xccl_window *window = NULL;
    if (chosen->in_windows) {
        mp_ok(xccl_window_register(comm, self.send, self.count * sizeof(int32_t), &window));
        mp_ok(xccl_window_register(comm, self.recv, self.count * sizeof(int32_t), &window));
    }
    mp_ok(xccl_algorithm_force(comm, chosen->algorithm));
    return self;
}

static void finish(const side *self)
{
    mp_ok(xccl_comm_synchronize(self->comm, self->stream));
    kinds[self->test->parameter].check(self);
    mp_poison(self->recv, self->count * sizeof(int32_t));
}

/* The first call across hosts blocks until all have made it, which no order of calls survives. */
static void warm_up(const side *self)
{
    kinds[self->test->parameter].call(self);
    finish(self);
    mp_barrier();
}

/* Asks for more than the whole GPU, and to be placed early, as the kernels of cuBLAS may. */
static void fill_gpu(const mp_test *test, xccl_kernel *kernel, uint64_t *words, xccl_stream stream)
{
    uint32_t processors = (uint32_t)xccl_device_get_info(test->device)->processors;
    compute_arguments arguments = {.nanoseconds = 200000};
    arguments.blocks_done = words;
    xccl_launch_config config = {.struct_size = sizeof config,
                                 .blocks = 2 * COMPUTE_WAVES * processors,
                                 .threads = BLOCK_THREADS,
                                 .stream = stream,
                                 .shared_bytes = COMPUTE_SHARED_BYTES,
                                 .flags = XCCL_LAUNCH_EARLY};
    mp_ok(xccl_launch(kernel, &config, &arguments));
}

/* Neighbours make the calls in opposite orders. In the first round the ranks come one by one, so
 * that the early ones take all the SMs that they will. Each stream needs a hardware queue. */
MP_CASE(two_communicators_finish_beside_compute, .layouts = "4", .parameters = MP_COUNT(kinds),
        .environment = "CUDA_DEVICE_MAX_CONNECTIONS=8", .fewest_ranks = 2, .most_ranks = 4,
        .needs = MP_NEEDS_GPU | MP_NEEDS_PROCESSES, .flags = MP_ALONE | MP_FRESH)
{
    xccl_kernel *kernel = mp_kernel(&compute_kernel);
    size_t processors = (size_t)xccl_device_get_info(test->device)->processors;
    uint64_t *words = mp_buffer(sizeof(uint64_t[2][COMPUTE_WAVES]) * processors);
    xccl_comm *comms[2] = {test->comm};
    mp_ok(mp_comm_create(NULL, &comms[1]));
    side sides[2];
    for (int i = 0; i < 2; i++) {
        xccl_stream stream = NULL;
        mp_ok(xccl_stream_create(test->device, &stream));
        sides[i] = side_on(test, comms[i], stream);
        warm_up(&sides[i]);
    }

    for (int round = 0; round < ROUNDS; round++) {
        mp_note("round %d", round);
        mp_barrier();
        mp_sleep(round == 0 ? 0.05 * test->rank : 0);
        fill_gpu(test, kernel, words, test->stream);
        for (int i = 0; i < 2; i++) {
            const side *next = &sides[(i + test->rank) % 2];
            kinds[test->parameter].call(next);
            fill_gpu(test, kernel, words, next->stream);
        }
        finish(&sides[0]);
        finish(&sides[1]);
    }
    for (int i = 0; i < 2; i++)
        mp_ok(xccl_stream_destroy(test->device, sides[i].stream));
}

/* Rank 0 launches fewer blocks at a time than its peers, which know nothing of that. */
MP_CASE(only_one_rank_has_a_second_communicator, .layouts = "2", .parameters = MP_COUNT(kinds),
        .fewest_ranks = 2, .needs = MP_NEEDS_GPU | MP_NEEDS_PROCESSES)
{
    xccl_comm *second = NULL;
    mp_ok(xccl_comm_split(test->comm, test->rank == 0 ? 0 : XCCL_NO_COLOR, 0, NULL, &second));
    side self = side_on(test, test->comm, test->stream);
    for (int round = 0; round < ROUNDS; round++) {
        kinds[test->parameter].call(&self);
        finish(&self);
    }
    mp_ok(xccl_comm_destroy(second));
}
