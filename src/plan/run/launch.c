/* One call of a bound plan. */
#include "binding.h"

enum { LEAST_BLOCK_BYTES = 4 << 10 }; /* of the message; below it, more blocks only add signals */

/* Bytes of the message, measured on an H100. */
typedef struct pace {
    uint64_t early_block; /* up to it, an early launch gains more than twice the blocks */
    uint64_t
        thread; /* every warp pays for every step, so a block gets no more than this keeps busy */
} pace;

static xccl_status check_call(xccl_plan_binding *binding, size_t bytes, xccl_dtype dtype,
                              xccl_op op)
{
    const xccl_plan *plan = binding->plan;
    size_t element = xccl_dtype_size(dtype);
    if (!element)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "plan %s: no type has number %d", plan->info.name,
                         (int)dtype);
    if ((unsigned)op > XCCL_MIN)
        return xccl_fail(XCCL_UNSUPPORTED, "plan %s: plans reduce with sum, prod, max or min",
                         plan->info.name);
    if (element > plan->traits.grain)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "plan %s cannot reduce %s: buffer_alignment and unit_size must be "
                         "multiples of %zu",
                         plan->info.name, xccl_dtype_name(dtype), element);
    if (bytes > binding->bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "plan %s is bound to %zu bytes, too few for %zu; bind larger buffers",
                         plan->info.name, binding->bytes, bytes);
    if (bytes == 0 || bytes == binding->taken_bytes)
        return xccl_comm_status(binding->comm);
    xccl_status status = xccl_plan_takes(plan, bytes);
    if (status == XCCL_OK)
        status = xccl_binding_prove(binding, bytes);
    if (status == XCCL_OK)
        binding->taken_bytes = bytes;
    return status == XCCL_OK ? xccl_comm_status(binding->comm) : status;
}

static bool is_aligned(const xccl_plan_binding *binding, const xccl_plan_scale *scale)
{
    return (binding->odd_bits | scale->chunk | scale->window) % 16 == 0;
}

/* The same on all ranks. One with ragged buffers or a long program takes the last instead. */
static size_t best_kernel(const xccl_plan *plan, const xccl_plan_arguments *arguments)
{
    static const xccl_dtype sums[XCCL_PLAN_SUMS] = {XCCL_FLOAT32, XCCL_FLOAT16, XCCL_BFLOAT16};
    bool rare_packets = plan->traits.packets &&
                        (arguments->fences_packets ||
                         plan->scratch_chunks * arguments->scale.chunk >= XCCL_PLAN_LONG_BYTES);
    if (rare_packets)
        return XCCL_PLAN_KERNELS - 1;
    size_t index = 0;
    while (
        plan->traits.reduces && index < XCCL_PLAN_SUMS &&
        (arguments->dtype != sums[index] || arguments->op != XCCL_SUM || plan->traits.min_or_max))
        index++;
    return index;
}

/* It sets the number of copies, on which ranks must agree. */
static pace pace_of(const xccl_plan *plan, size_t kernel)
{
    if (kernel >= XCCL_PLAN_SUMS) /* arithmetic bounds it */
        return (pace){4 << 10, 32};
    return plan->traits.packets ? (pace){16 << 10, 64} : (pace){64 << 10, 128};
}

static xccl_launch_config shape_launch(const xccl_plan_binding *binding, size_t bytes, pace rates,
                                       xccl_plan_arguments *arguments)
{
    const xccl_plan_grid *grid = &binding->grid;
    uint64_t blocks = binding->plan->info.blocks ? binding->plan->info.blocks : 1;
    bool early = bytes <= grid->early_copies * blocks * rates.early_block;
    uint64_t copies =
        xccl_min(early ? grid->early_copies : grid->copies, bytes / blocks / LEAST_BLOCK_BYTES + 1);
    if (grid->copies > 1) {
        uint64_t whole =
            grid->unit ? xccl_min(grid->unit, arguments->scale.chunk) : arguments->scale.chunk;
        arguments->slice = ((whole + copies - 1) / copies + 127) / 128 * 128;
        copies = (whole + arguments->slice - 1) / arguments->slice;
    }
    uint64_t threads = ((bytes - 1) / (copies * blocks * rates.thread) / 128 + 1) * 128;
    return (xccl_launch_config){.struct_size = sizeof(xccl_launch_config),
                                .blocks = (uint32_t)copies * grid->blocks,
                                .threads = (uint32_t)xccl_min(threads, grid->threads),
                                .shared_bytes =
                                    (uint32_t)sizeof(xccl_plan_work) +
                                    (arguments->caches_program ? arguments->ends_at : 0),
                                .flags = early ? XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY : 0,
                                .order = xccl_comm_order(binding->comm)};
}

xccl_status xccl_plan_run(xccl_plan_binding *binding, size_t bytes, xccl_dtype dtype, xccl_op op,
                          xccl_stream stream)
{
    if (!binding)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the binding is NULL", __func__);
    bool gpu = xccl_comm_get_config(binding->comm)->backend == XCCL_BACKEND_CUDA;
    xccl_status status = check_call(binding, bytes, dtype, op);
    if (status == XCCL_OK && stream && !gpu)
        status = xccl_fail(XCCL_INVALID_ARGUMENT, "on the host backend the stream must be NULL");
    for (int buffer = 0; status == XCCL_OK && buffer < XCCL_PLAN_BUFFERS; buffer++)
        if (binding->buffers[buffer])
            status = xccl_comm_check_quarantine(binding->comm, binding->buffers[buffer],
                                                binding->buffer_bytes[buffer]);
    if (status != XCCL_OK || bytes == 0)
        return status;

    xccl_plan_arguments arguments = binding->arguments;
    arguments.scale.chunk = xccl_plan_scale_for(binding->plan, bytes).chunk;
    arguments.dtype = dtype;
    arguments.op = op;
    arguments.aligned = is_aligned(binding, &arguments.scale);
    size_t best = best_kernel(binding->plan, &arguments);
    size_t kernel = arguments.aligned && arguments.caches_program ? best : XCCL_PLAN_KERNELS - 1;
    xccl_launch_config config =
        shape_launch(binding, bytes, pace_of(binding->plan, best), &arguments);
    config.stream = stream;
    status = xccl_launch(binding->kernels[kernel], &config, &arguments);
    /* Peers may have begun, and would take this rank's next call for this one. */
    if (status != XCCL_OK)
        return xccl_comm_fail(binding->comm, status);
    return gpu ? XCCL_OK : xccl_comm_status(binding->comm);
}
