/* All-reduce fused with residual add and RMSNorm: see norm.h. This checks the fused kernel and the
 * two calls that it replaces, each in a graph. With --time it also times them.
 *
 *     xccl run -n 4 example_fused_norm [--time] */
#include "../bfloat16.h"
#include "../timing.h"
#include "norm.h"

enum { MOST_TOKENS = 128, MOST_WIDTH = 8192, MOST_NUMBERS = MOST_TOKENS * MOST_WIDTH, TAG = 1 };

typedef struct layer {
    xccl_comm *comm;
    xccl_stream stream;
    xccl_kernel *fused, *norm;
    bool gpu;
    uint32_t processors; /* this rank's share */
    uint32_t columns;    /* threads for each token */
    uint32_t batch;      /* the most tokens in a launch */
    void *allocations[8];
    int allocated;
    uint64_t *input, *sum, *weight;
    fused_arguments arguments;
} layer;

/* A kernel that is placed early holds its SMs while it waits, so it may take only half of them. */
static uint32_t early_flags(const layer *self, uint32_t blocks)
{
    return 2 * blocks <= self->processors ? XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY : 0;
}

/* The smallest blocks that allow an early launch, since one SM can move only so much. */
static xccl_launch_config fused_grid(const layer *self, uint32_t threads)
{
    xccl_launch_config grid = {.struct_size = sizeof grid, .stream = self->stream};
    grid.threads = self->gpu ? 64 : 4;
    while (self->gpu && grid.threads < 1024 && threads > grid.threads * (self->processors / 2))
        grid.threads *= 2;
    grid.blocks = (threads + grid.threads - 1) / grid.threads;
    grid.flags = early_flags(self, grid.blocks);
    return grid;
}

/* Takes as many launches as it needs for all threads of each to be resident. */
static void queue_fused(void *state)
{
    layer *self = state;
    const norm_arguments *all = &self->arguments.norm;
    for (uint32_t first = 0; first < all->tokens; first += self->batch) {
        fused_arguments batch = self->arguments;
        batch.norm.input += first * all->words;
        batch.norm.residual += first * all->words;
        batch.norm.output += first * all->words;
        batch.norm.tokens = (uint32_t)xccl_min(all->tokens - first, self->batch);
        xccl_launch_config grid = fused_grid(self, batch.norm.tokens * self->columns);
        check(xccl_launch(self->fused, &grid, &batch));
    }
}

static void queue_allreduce(void *state)
{
    layer *self = state;
    size_t count = (size_t)self->arguments.norm.tokens * self->arguments.norm.words * LANES;
    check(xccl_allreduce(self->comm, self->input, self->sum, count, XCCL_BFLOAT16, XCCL_SUM,
                         self->stream));
}

static void queue_separate(void *state)
{
    layer *self = state;
    norm_arguments norm = self->arguments.norm;
    norm.input = self->sum;
    xccl_launch_config grid = {.struct_size = sizeof grid,
                               .blocks = norm.tokens,
                               .threads = norm.words / 2,
                               .stream = self->stream,
                               .shared_bytes = 32 * sizeof(float),
                               .flags = early_flags(self, norm.tokens)};
    queue_allreduce(self);
    check(xccl_launch(self->norm, &grid, &norm));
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
    uint32_t width = self->arguments.norm.words * LANES, tokens = self->arguments.norm.tokens;
    for (uint32_t i = 0; i < tokens * width; i++)
        numbers[i] = to_bfloat16(input_at(rank, i / width + tokens, i));
    check(xccl_memcpy(xccl_comm_device(self->comm), to, numbers, 2 * (size_t)tokens * width));
}

/* Replays a graph twice, which adds the sum to the residual twice, and counts the wrong numbers. */
static int count_wrong(layer *self, queue_work work)
{
    const norm_arguments *norm = &self->arguments.norm;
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
               self->arguments.norm.tokens, self->arguments.norm.words * LANES, fused, separate,
               allreduce, separate / fused);
}

static void *allocate(layer *self, size_t bytes)
{
    check(xccl_alloc(xccl_comm_device(self->comm), bytes, &self->allocations[self->allocated]));
    return self->allocations[self->allocated++];
}

/* Maps each rank's scratch. Pointers in the arguments cost the kernel no load and no register. */
static void share_scratch(layer *self, void *scratch, size_t bytes)
{
    int rank = xccl_comm_rank(self->comm);
    xccl_memory *mine, *theirs;
    check(xccl_memory_register(self->comm, scratch, bytes, &mine));
    for (int step = 0; step < xccl_comm_size(self->comm); step++) {
        check(xccl_memory_send(mine, rank ^ step, TAG));
        check(xccl_memory_recv(self->comm, rank ^ step, TAG, &theirs));
        check(xccl_memory_map(theirs, (void **)&self->arguments.scratch[step]));
    }
}

/* Sets the scratch up for one width, and tries numbers of tokens in turn on it. */
static int try_width(layer *self, uint32_t width, bool timed, int *checked)
{
    fused_arguments *arguments = &self->arguments;
    arguments->norm.words = width / LANES;
    arguments->norm.inverse_width = 1.0f / (float)width;
    self->columns = width / LANES / (uint32_t)xccl_comm_size(self->comm);
    /* An SM holds at least one block of 1,024 threads. */
    self->batch = self->gpu ? self->processors * 1024 / self->columns : 3;

    size_t bytes = sizeof(xccl_vector) * self->batch * 2 * AREAS * arguments->norm.words;
    share_scratch(self, allocate(self, bytes), bytes);
    arguments->rounds = allocate(self, sizeof(uint32_t) * self->batch * self->columns);

    static const uint32_t tokens[] = {1, 2, 3, 4, 8, 16, 32, 64, 101, MOST_TOKENS};
    int wrong = 0;
    for (size_t i = 0; i < sizeof tokens / sizeof *tokens; i++) {
        arguments->norm.tokens = tokens[i];
        if (!self->gpu && tokens[i] > 16)
            break;
        wrong += count_wrong(self, queue_fused) + count_wrong(self, queue_separate);
        *checked += (int)(4 * tokens[i] * width);
        if (timed)
            report_times(self);
    }
    return wrong;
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
    self.gpu = xccl_device_get_info(device)->backend == XCCL_BACKEND_CUDA;
    self.processors = (uint32_t)(topology->processors / topology->ranks_per_device);
    check(xccl_stream_create(device, &self.stream));
    const xccl_kernel_code *fused = size == 2   ? &fused_kernel_2
                                    : size == 4 ? &fused_kernel_4
                                                : &fused_kernel_8;
    check(xccl_kernel_load(device, fused, &self.fused));
    check(xccl_kernel_load(device, &norm_kernel, &self.norm));

    size_t words = MOST_NUMBERS / LANES;
    uint64_t *memory = allocate(&self, 5 * words * sizeof(uint64_t));
    self.input = memory, self.sum = memory + words, self.weight = memory + 2 * words;
    self.arguments.norm = (norm_arguments){.input = self.input,
                                           .residual = memory + 3 * words,
                                           .output = memory + 4 * words,
                                           .weight = self.weight,
                                           .epsilon = 1e-5f};
    self.arguments.context = xccl_comm_context(self.comm);
    self.arguments.rank = (uint32_t)rank;
    uint16_t weights[MOST_WIDTH];
    for (uint32_t i = 0; i < MOST_WIDTH; i++)
        weights[i] = to_bfloat16(weight_at(i));
    check(xccl_memcpy(device, self.weight, weights, sizeof weights));

    /* The kernels take a thread for every few numbers of a row, so CPUs get a few short rows. */
    int checked = 0, wrong = try_width(&self, self.gpu ? 4096 : 32, timed, &checked);
    if (self.gpu)
        wrong += try_width(&self, 8192, timed, &checked);

    xccl_kernel_unload(self.fused);
    xccl_kernel_unload(self.norm);
    check(xccl_stream_destroy(device, self.stream));
    check(xccl_comm_destroy(self.comm));
    while (self.allocated > 0)
        check(xccl_free(self.allocations[--self.allocated]));
    return verdict(rank, checked, wrong);
}
