/* Dispatch and combine for a mixture of experts: see layer.h. This replays one graph with new
 * tokens and scores each time, and checks the output. With --time it also times the exchange.
 *
 *     xccl run -n 4 [--hosts 2] example_experts [--time] */
#include <math.h>

#include "../bfloat16.h"
#include "../timing.h"
#include "layer.h"

enum { ROUTE, DISPATCH, ANSWER, COMBINE, COPY, KERNELS };
enum { STEPS = 3, LOPSIDED_STEP = 1 };

/* All that a rank keeps in the device's memory, but for its parcels. */
typedef struct tensors {
    row input[TOKENS];
    row output[TOKENS];
    float scores[TOKENS][EXPERTS];
    route routes[TOKENS];
} tensors;

typedef struct model {
    xccl_comm *comm;
    xccl_kernel *kernels[KERNELS];
    xccl_launch_config grid;
    layer layer;
    copy_arguments copy;
} model;

static void queue_step(void *state)
{
    model *self = state;
    for (int kernel = ROUTE; kernel <= COMBINE; kernel++)
        check(xccl_launch(self->kernels[kernel], &self->grid, &self->layer));
}

static void queue_exchange(void *state)
{
    model *self = state;
    check(xccl_launch(self->kernels[DISPATCH], &self->grid, &self->layer));
    check(xccl_launch(self->kernels[COMBINE], &self->grid, &self->layer));
}

static void queue_copies(void *state)
{
    model *self = state;
    copy_arguments back = {(void *)self->copy.from, self->copy.to, self->copy.bytes};
    check(xccl_launch(self->kernels[COPY], &self->grid, &self->copy));
    check(xccl_launch(self->kernels[COPY], &self->grid, &back));
}

static uint32_t draw(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*seed >> 33) % limit;
}

/* Each token's scores are a shuffle of 1 to 256, over 256. A lopsided step gives the best to the
 * first experts, which fills rank 0's inbox and leaves the others' empty. */
static void invent(tensors *host, uint64_t seed, bool lopsided)
{
    for (uint32_t token = 0; token < TOKENS; token++) {
        for (uint32_t i = 0; i < WIDTH; i++)
            host->input[token].numbers[i] = to_bfloat16((float)draw(&seed, 256) - 128);
        float *scores = host->scores[token];
        for (uint32_t expert = 0; expert < EXPERTS; expert++) {
            uint32_t other = lopsided ? expert : draw(&seed, expert + 1);
            scores[expert] = scores[other];
            scores[other] = (float)(EXPERTS - expert) / EXPERTS;
        }
    }
}

/* Also counts the rows that this rank dispatches. */
static int count_wrong(const tensors *host, uint32_t ranks, uint64_t *rows)
{
    int wrong = 0;
    *rows = 0;
    for (uint32_t token = 0; token < TOKENS; token++) {
        float gain = 0;
        uint32_t last = ranks;
        for (uint32_t expert = 0; expert < EXPERTS; expert++)
            if (host->scores[token][expert] * EXPERTS > EXPERTS - TOP) {
                gain += host->scores[token][expert] * gain_of(expert);
                *rows += rank_of(expert, ranks) != last;
                last = rank_of(expert, ranks);
            }
        for (uint32_t i = 0; i < WIDTH; i++) {
            float expected = gain * to_float(host->input[token].numbers[i]);
            float error = fabsf(to_float(host->output[token].numbers[i]) - expected);
            wrong += !(error <= fabsf(expected) / 125); /* two roundings */
        }
    }
    return wrong;
}

static void open_channels(model *self)
{
    const xccl_topology *topology = xccl_comm_topology(self->comm);
    layer *ours = &self->layer;
    ours->rank = (uint32_t)topology->rank;
    ours->ranks = (uint32_t)topology->size;
    for (int peer = 0; peer < topology->size; peer++) {
        bool near = topology->host_of[peer] == topology->host;
        ours->local_rank_of[peer] = (int8_t)(near ? topology->local_rank_of[peer] : -1);
    }

    size_t bytes = 2 * ours->ranks * sizeof(parcel);
    void *parcels;
    check(xccl_alloc(xccl_comm_device(self->comm), bytes, &parcels));
    ours->parcels = parcels;

    xccl_mesh *mesh;
    check(xccl_mesh_create(self->comm, parcels, bytes, parcels, bytes, &mesh));
    check(xccl_mesh_get_handle(mesh, &ours->mesh));
    if (topology->hosts > 1) {
        xccl_port_mesh *ports;
        check(xccl_port_mesh_create(self->comm, parcels, bytes, parcels, bytes, NULL, &ports));
        check(xccl_port_mesh_get_handle(ports, &ours->ports));
    }
}

static void load_kernels(model *self)
{
    const xccl_kernel_code *codes[KERNELS] = {&route_kernel, &dispatch_kernel, &experts_kernel,
                                              &combine_kernel, &copy_kernel};
    xccl_device *device = xccl_comm_device(self->comm);
    for (int kernel = 0; kernel < KERNELS; kernel++)
        check(xccl_kernel_load(device, codes[kernel], &self->kernels[kernel]));

    self->grid = (xccl_launch_config){.struct_size = sizeof self->grid,
                                      .blocks = 3,
                                      .threads = CREW_WARPS,
                                      .shared_bytes = sizeof(manifest)};
    if (xccl_device_get_info(device)->backend == XCCL_BACKEND_CUDA) {
        const xccl_topology *topology = xccl_comm_topology(self->comm);
        self->grid.blocks = (uint32_t)(topology->processors / topology->ranks_per_device);
        self->grid.threads = 1024;
    }
    check(xccl_stream_create(device, &self->grid.stream));
}

/* The floor is each rank copying, in its own memory, as many rows as it dispatches, and back. */
static void report_times(model *self, uint64_t rows)
{
    double exchange = microseconds(self->comm, self->grid.stream, queue_exchange, self, 10);
    parcel *parcels = self->layer.parcels;
    self->copy = (copy_arguments){parcels + self->layer.ranks, parcels, rows * sizeof(row)};
    double copies = microseconds(self->comm, self->grid.stream, queue_copies, self, 10);
    if (self->layer.rank == 0)
        printf("%d rows: dispatch and combine %.1f us, two copies %.1f us: %.2f times the floor\n",
               (int)rows, exchange, copies, exchange / copies);
}

int main(int argc, char **argv)
{
    bool timed = wants_times(argc, argv);
    model self = {0};
    check(xccl_comm_create_from_env(NULL, &self.comm));
    if (xccl_comm_size(self.comm) > MOST_RANKS)
        check(xccl_fail(XCCL_UNSUPPORTED, "this example takes up to %d ranks", MOST_RANKS));
    xccl_device *device = xccl_comm_device(self.comm);

    static tensors host;
    tensors *mine;
    check(xccl_alloc(device, sizeof *mine, (void **)&mine));
    self.layer = (layer){.scores = mine->scores[0],
                         .routes = mine->routes,
                         .input = mine->input,
                         .output = mine->output};
    open_channels(&self);
    load_kernels(&self);

    xccl_stream stream = self.grid.stream;
    xccl_graph *graph = capture(self.comm, stream, queue_step, &self, 1);
    int rank = xccl_comm_rank(self.comm), wrong = 0;
    uint64_t rows = 0;
    for (int step = 0; step < STEPS; step++) {
        invent(&host, (uint64_t)rank * STEPS + (uint64_t)step, step == LOPSIDED_STEP);
        check(xccl_memcpy(device, mine, &host, sizeof host));
        check(xccl_graph_launch(graph, stream));
        check(xccl_comm_synchronize(self.comm, stream));
        check(xccl_memcpy(device, host.output, mine->output, sizeof host.output));
        wrong += count_wrong(&host, self.layer.ranks, &rows);
    }
    if (timed)
        report_times(&self, rows);

    xccl_graph_destroy(graph);
    for (int kernel = 0; kernel < KERNELS; kernel++)
        xccl_kernel_unload(self.kernels[kernel]);
    check(xccl_stream_destroy(device, stream));
    check(xccl_comm_destroy(self.comm));
    check(xccl_free(self.layer.parcels));
    check(xccl_free(mine));
    return verdict(rank, STEPS * TOKENS * WIDTH, wrong);
}
