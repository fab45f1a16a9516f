/* Which message sizes a plan takes, and the scratch that they need. */
#include "model.h"

#include <inttypes.h>

enum { FIXED_SCRATCH_BYTES = 128 << 20 };

/* Chunk counts times these stay far below 2^64. */
static const uint64_t largest_chunk = (uint64_t)1 << 40;

static uint64_t message_chunks(const xccl_plan *plan)
{
    return plan->info.step_bytes / plan->alignment;
}

uint64_t xccl_plan_scratch_bytes(const xccl_plan *plan, const xccl_plan_scale *scale)
{
    bool wraps = scale->window && scale->chunk > scale->window;
    uint64_t each = wraps ? 2 * scale->window : (plan->doubles_for_packets ? 2 : 1) * scale->chunk;
    return (plan->scratch_chunks * each + 255) / 256 * 256;
}

xccl_plan_scale xccl_plan_scale_for(const xccl_plan *plan, uint64_t bytes)
{
    xccl_plan_scale scale = {.chunk = bytes / message_chunks(plan), .alignment = plan->alignment};
    if (plan->fixed_scratch && plan->scratch_chunks) {
        uint64_t window = FIXED_SCRATCH_BYTES / (plan->two_halves ? 4u : 2u) / plan->scratch_chunks;
        scale.window = (window + plan->alignment - 1) / plan->alignment * plan->alignment;
    }
    if (plan->two_halves)
        scale.half = xccl_plan_scratch_bytes(plan, &scale);
    return scale;
}

/* Where an operand ends at the most, over all passes. */
static uint64_t reach(const xccl_plan_scale *scale, xccl_plan_chunks chunks, xccl_plan_cut cut)
{
    uint64_t unit = cut.unit;
    cut.unit = 0;
    xccl_span span = xccl_plan_place(scale, chunks, cut, 0);
    if (unit)
        span.bytes = xccl_min(span.bytes, scale->window + (scale->window % unit ? unit : 0));
    return span.offset + (chunks.packets ? 2 : 1) * span.bytes;
}

/* Loading has checked all bounds that do not depend on the size. */
static xccl_status check_fixed_scratch(const xccl_plan *plan, uint64_t bytes)
{
    xccl_plan_scale scale = xccl_plan_scale_for(plan, bytes);
    if (!scale.window || scale.chunk <= scale.window)
        return XCCL_OK;
    uint64_t limit = xccl_plan_scratch_bytes(plan, &scale);
    for (xccl_plan_cursor at = {0}; xccl_plan_next(plan, &at);) {
        for (uint32_t i = 0; i < xccl_plan_operand_count(at.operation); i++) {
            xccl_plan_chunks chunks = at.operation->operands[i].chunks;
            if (chunks.buffer == XCCL_PLAN_SCRATCH &&
                reach(&scale, chunks, at.operation->cut) > limit)
                return xccl_fail(XCCL_INVALID_ARGUMENT,
                                 "out of bounds: at %" PRIu64 " bytes, %s runs past the %" PRIu64
                                 " bytes of scratch that reuse_resources gives",
                                 bytes, xccl_plan_locate(at.rank, at.block, at.operation).text,
                                 limit);
        }
    }
    return XCCL_OK;
}

xccl_status xccl_plan_takes(const xccl_plan *plan, size_t bytes)
{
    if (!plan)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the plan is NULL");
    const xccl_plan_info *info = &plan->info;
    if (bytes < info->min_bytes || bytes > info->max_bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "plan %s does not take %zu bytes: its %s is %" PRIu64, info->name, bytes,
                         bytes < info->min_bytes ? "min_message_size" : "max_message_size",
                         bytes < info->min_bytes ? info->min_bytes : info->max_bytes);
    if (bytes % info->step_bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "plan %s cannot divide %zu bytes: the size must be a multiple of %" PRIu64
                         " (%" PRIu64 " chunks times a buffer_alignment of %" PRIu64 ")",
                         info->name, bytes, info->step_bytes, message_chunks(plan),
                         plan->alignment);
    if (bytes / message_chunks(plan) > largest_chunk)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "plan %s does not take %zu bytes: a chunk holds at most 1 TiB", info->name,
                         bytes);
    return check_fixed_scratch(plan, bytes);
}

size_t xccl_plan_fit(const xccl_plan *plan, size_t bytes)
{
    if (!plan)
        return 0;
    uint64_t step = plan->info.step_bytes;
    uint64_t fewest = plan->info.min_bytes ? (plan->info.min_bytes - 1) / step + 1 : 1;
    uint64_t steps = xccl_min(bytes, plan->info.max_bytes) / step;
    /* Only a pipeline's passes can wrap around scratch of a fixed size. */
    uint64_t window = xccl_plan_scale_for(plan, 0).window;
    if (window && plan->traits.whole_scratch)
        steps = xccl_min(steps, window / plan->alignment);
    return xccl_min(steps < fewest ? fewest : steps, UINT64_MAX / step) * step;
}
