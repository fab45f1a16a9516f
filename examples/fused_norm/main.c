/* All-reduce fused with residual add and RMSNorm: see norm.h. This checks the fused kernel and the
 * two calls that it replaces, each in a graph. With --time it also times them.
 *
 *     xccl run -n 4 example_fused_norm [--time] */
#include <math.h>

#include "../bfloat16.h"
#include "../timing.h"
#include "clustered.h"

enum { MOST_TOKENS = 128, MOST_WIDTH = 8192, MOST_NUMBERS = MOST_TOKENS * MOST_WIDTH, TAG = 1 };

typedef struct layer {
    xccl_comm *comm;
    xccl_stream stream;
    bool gpu;
    uint32_t processors; /* this rank's share */
    uint32_t threads;    /* in a block of a fused kernel */
    uint32_t blocks;     /* the most in a launch */
    xccl_kernel *fused, *separate;
    fused_arguments scratch;     /* all but its `norm` */
    xccl_mailbox_handle mailbox; /* of the clustered kernel; all zero where that cannot run */
    norm_arguments norm;
    uint64_t *input, *sum, *weight;
    void *allocations[5];
    int allocated;
} layer;

/* A kernel that is placed early holds its SMs while it waits, so it may take only half its room. */
static uint32_t early_if_half(uint32_t blocks, uint32_t room)
{
    return 2 * blocks <= room ? XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY : 0;
}

/* Many tokens take several launches, so that all blocks of each are resident. */
static void queue_fused(void *state)
{
    layer *self = state;
    const norm_arguments *all = &self->norm;
    if (self->mailbox.size && all->tokens <= CLUSTERED_TOKENS &&
        all->tokens * all->words * (uint32_t)self->mailbox.size <= CLUSTERED_WORDS) {
        check(queue_clustered(all, &self->mailbox, self->stream));
        return;
    }
    uint32_t batch = self->blocks >> self->scratch.shift;
    for (uint32_t first = 0; first < all->tokens; first += batch) {
        fused_arguments arguments = self->scratch;
        arguments.norm = *all;
        arguments.norm.input += first * all->words;
        arguments.norm.residual += first * all->words;
        arguments.norm.output += first * all->words;
        uint32_t blocks = (uint32_t)xccl_min(all->tokens - first, batch) << arguments.shift;
        xccl_launch_config grid = {.struct_size = sizeof grid,
                                   .blocks = blocks,
                                   .threads = self->threads,
                                   .stream = self->stream,
                                   .shared_bytes = sizeof(fused_shared),
                                   .flags = early_if_half(blocks, self->blocks)};
        check(xccl_launch(self->fused, &grid, &arguments));
    }
}

static void queue_allreduce(void *state)
{
    layer *self = state;
    size_t count = (size_t)self->norm.tokens * self->norm.words * LANES;
    check(xccl_allreduce(self->comm, self->input, self->sum, count, XCCL_BFLOAT16, XCCL_SUM,
                         self->stream));
}

static void queue_separate(void *state)
{
    layer *self = state;
    norm_arguments norm = self->norm;
    norm.input = self->sum;
    xccl_launch_config grid = {.struct_size = sizeof grid,
                               .blocks = norm.tokens,
                               .threads = norm.words / 2,
                               .stream = self->stream,
                               .shared_bytes = 32 * sizeof(float),
                               .flags = early_if_half(norm.tokens, self->processors)};
    queue_allreduce(self);
    check(xccl_launch(self->separate, &grid, &norm));
}

/* Small integers, whose sums bf16 holds exactly. Their size varies from token to token. */
static float input_at(int rank, uint32_t token, uint32_t i)
{
    return (float)((i * 2654435761u + (uint32_t)rank * 40503u) / 7 % (2 + token % 11)) - 2;
}

static float weight_at(uint32_t i)
{
    return 0.5f + (float)(i % 61) / 32;
}

/* The rows of `rank`. The residual starts as those of rank -1. */
static void upload_rows(const layer *self, void *to, int rank)
{
    static uint16_t numbers[MOST_NUMBERS];
    uint32_t width = self->norm.words * LANES, tokens = self->norm.tokens;
    for (uint32_t i = 0; i < tokens * width; i++)
        numbers[i] = to_bfloat16(input_at(rank, i / width + tokens, i));
    check(xccl_memcpy(xccl_comm_device(self->comm), to, numbers, 2 * (size_t)tokens * width));
}

/* Replays a graph twice, which adds the sum to the residual twice, and counts the wrong numbers. */
static int count_wrong(layer *self, queue_work work)
{
    const norm_arguments *norm = &self->norm;
    upload_rows(self, self->input, xccl_comm_rank(self->comm));
    upload_rows(self, norm->residual, -1);
    xccl_device *device = xccl_comm_device(self->comm);
    uint32_t width = norm->words * LANES;
    size_t bytes = 2 * (size_t)norm->tokens * width;
    check(xccl_memset(device, norm->output, 0xff, bytes));

    xccl_graph *graph = capture(self->comm, self->stream, work, self, 1);
    check(xccl_graph_launch(graph, self->stream));
    check(xccl_graph_launch(graph, self->stream));
    check(xccl_comm_synchronize(self->comm, self->stream));
    xccl_graph_destroy(graph);

    static uint16_t residual[MOST_NUMBERS], output[MOST_NUMBERS];
    check(xccl_memcpy(device, residual, norm->residual, bytes));
    check(xccl_memcpy(device, output, norm->output, bytes));
    int wrong = 0, ranks = xccl_comm_size(self->comm);
    for (uint32_t token = 0, start = 0; token < norm->tokens; token++, start += width) {
        double squares = 0;
        for (uint32_t i = start; i < start + width; i++) {
            float expected = input_at(-1, token + norm->tokens, i);
            for (int rank = 0; rank < ranks; rank++)
                expected += 2 * input_at(rank, token + norm->tokens, i);
            wrong += to_float(residual[i]) != expected;
            squares += expected * expected;
        }
        double scale = 1 / sqrt(squares / width + norm->epsilon);
        for (uint32_t i = start; i < start + width; i++) {
            double expected = to_float(residual[i]) * scale * weight_at(i - start);
            wrong +=
                !(fabs(to_float(output[i]) - expected) <= fabs(expected) / 250); /* a rounding */
        }
    }
    return wrong;
}

static void report_times(layer *self)
{
    double fused = microseconds(self->comm, self->stream, queue_fused, self, 50);
    double separate = microseconds(self->comm, self->stream, queue_separate, self, 50);
    double allreduce = microseconds(self->comm, self->stream, queue_allreduce, self, 50);
    if (xccl_comm_rank(self->comm) == 0)
        printf("%3u x %u: fused %5.2f us, separate %5.2f us (all-reduce %5.2f): %.2f times\n",
               self->norm.tokens, self->norm.words * LANES, fused, separate, allreduce,
               separate / fused);
}

static void *allocate(layer *self, size_t bytes)
{
    check(xccl_alloc(xccl_comm_device(self->comm), bytes, &self->allocations[self->allocated]));
    return self->allocations[self->allocated++];
}

/* Makes new scratch for the present width, and maps each rank's. Pointers in the arguments cost the
 * kernel no load and no register. */
static void make_scratch(layer *self)
{
    fused_arguments *arguments = &self->scratch;
    int rank = xccl_comm_rank(self->comm), size = xccl_comm_size(self->comm);
    arguments->context = xccl_comm_context(self->comm);
    arguments->rank = (uint32_t)rank;
    arguments->shift = (uint32_t)__builtin_ctz(self->norm.words / (uint32_t)size / self->threads);
    arguments->rounds = allocate(self, self->blocks * sizeof(uint32_t));

    size_t bytes = sizeof(xccl_vector) * self->blocks * 2 * AREAS * (size_t)size * self->threads;
    xccl_memory *mine, *theirs;
    check(xccl_memory_register(self->comm, allocate(self, bytes), bytes, &mine));
    for (int step = 0; step < size; step++) {
        check(xccl_memory_send(mine, rank ^ step, TAG));
        check(xccl_memory_recv(self->comm, rank ^ step, TAG, &theirs));
        check(xccl_memory_map(theirs, (void **)&arguments->scratch[step]));
    }
}

static int try_width(layer *self, uint32_t width, bool timed, int *checked)
{
    self->norm.words = width / LANES;
    self->norm.inverse_width = 1.0f / (float)width;
    make_scratch(self);

    static const uint32_t tokens[] = {1, 2, 3, 4, 8, 16, 32, 64, 101, MOST_TOKENS};
    int wrong = 0;
    for (size_t i = 0; i < sizeof tokens / sizeof *tokens; i++) {
        self->norm.tokens = tokens[i];
        if (!self->gpu && tokens[i] > 8)
            break;
        wrong += count_wrong(self, queue_fused) + count_wrong(self, queue_separate);
        *checked += (int)(4 * tokens[i] * width);
        if (timed)
            report_times(self);
    }
    return wrong;
}

static void load_kernels(layer *self)
{
    const xccl_kernel_code *codes[] = {&fused_kernel_2, &fused_kernel_4, &fused_kernel_8};
    const xccl_topology *topology = xccl_comm_topology(self->comm);
    xccl_device *device = xccl_comm_device(self->comm);
    check(xccl_kernel_load(device, codes[topology->size / 4], &self->fused));
    check(xccl_kernel_load(device, &norm_kernel, &self->separate));
    check(xccl_stream_create(device, &self->stream));

    /* An SM holds at least 1,024 threads of any XCCL_KERNEL. These take half. */
    self->gpu = xccl_device_get_info(device)->backend == XCCL_BACKEND_CUDA;
    self->processors = (uint32_t)(topology->processors / topology->ranks_per_device);
    self->threads = self->gpu ? GPU_THREADS : CPU_THREADS;
    self->blocks = self->gpu ? self->processors * 512 / GPU_THREADS : 8;
}

/* All ranks take the clustered kernel, or none does. */
static void make_mailbox(layer *self)
{
    int ordinal = xccl_device_get_info(xccl_comm_device(self->comm))->ordinal;
    xccl_status able = self->gpu && prepare_clusters(ordinal) ? XCCL_OK : XCCL_UNSUPPORTED;
    if (xccl_bootstrap_agree(xccl_comm_bootstrap(self->comm), able) != XCCL_OK)
        return;
    xccl_mailbox *mailbox;
    check(xccl_mailbox_create(self->comm, CLUSTERED_TOKENS * CLUSTER_BLOCKS,
                              MOST_WIDTH / LANES / CLUSTER_BLOCKS, &mailbox));
    check(xccl_mailbox_get_handle(mailbox, &self->mailbox));
}

int main(int argc, char **argv)
{
    bool timed = wants_times(argc, argv);
    layer self = {0};
    check(xccl_comm_create_from_env(NULL, &self.comm));
    const xccl_topology *topology = xccl_comm_topology(self.comm);
    int rank = topology->rank, size = topology->size;
    if (topology->hosts > 1 || (size != 2 && size != 4 && size != 8))
        check(xccl_fail(XCCL_UNSUPPORTED, "this example takes 2, 4 or 8 ranks on one host"));

    xccl_device *device = xccl_comm_device(self.comm);
    load_kernels(&self);
    make_mailbox(&self);

    size_t words = MOST_NUMBERS / LANES;
    uint64_t *memory = allocate(&self, 5 * words * sizeof(uint64_t));
    self.input = memory, self.sum = memory + words, self.weight = memory + 2 * words;
    self.norm = (norm_arguments){.input = self.input,
                                 .residual = memory + 3 * words,
                                 .output = memory + 4 * words,
                                 .weight = self.weight,
                                 .epsilon = 1e-5f};
    uint16_t weights[MOST_WIDTH];
    for (uint32_t i = 0; i < MOST_WIDTH; i++)
        weights[i] = to_bfloat16(weight_at(i));
    check(xccl_memcpy(device, self.weight, weights, sizeof weights));

    /* The kernels take a thread for every few numbers of a row, so CPUs get a few short rows. */
    int checked = 0, wrong = try_width(&self, self.gpu ? 4096 : 256, timed, &checked);
    if (self.gpu)
        wrong += try_width(&self, 8192, timed, &checked);

    xccl_kernel_unload(self.fused);
    xccl_kernel_unload(self.separate);
    check(xccl_stream_destroy(device, self.stream));
    check(xccl_comm_destroy(self.comm));
    while (self.allocated > 0)
        check(xccl_free(self.allocations[--self.allocated]));
    return verdict(rank, checked, wrong);
}
