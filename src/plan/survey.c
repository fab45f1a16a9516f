/* What can only be known once all ranks' programs have been read. */
#include "model.h"

#include <stdlib.h>

static int compare_ends(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* One end of a channel as a number: sorted, the two ends of each channel lie side by side. */
enum { NUMBER_BITS = 18, RANK_BITS = 12, SIDE = 1 << NUMBER_BITS };

static uint64_t end_of(int32_t rank, const xccl_plan_channel *channel, uint32_t number)
{
    bool upper = rank > channel->peer;
    uint64_t pair = (uint64_t)(upper ? channel->peer : rank) << RANK_BITS |
                    (uint64_t)(upper ? rank : channel->peer);
    return (pair << NUMBER_BITS | channel->ordinal) << (NUMBER_BITS + 1) | (upper ? SIDE : 0) |
           number;
}

static xccl_status pair_channels(xccl_plan *plan, xccl_plan_medium medium)
{
    size_t count = 0;
    for (int32_t rank = 0; rank < plan->info.ranks; rank++)
        count += plan->ranks[rank].channel_count[medium];
    uint64_t *ends = calloc(count + 1, sizeof *ends);
    if (!ends)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a plan's %zu channels", count);
    count = 0;
    for (int32_t rank = 0; rank < plan->info.ranks; rank++) {
        for (uint32_t number = 0; number < plan->ranks[rank].channel_count[medium]; number++) {
            xccl_plan_channel *channel = &plan->ranks[rank].channels[medium][number];
            channel->partner = channel->peer == rank ? (int32_t)number : -1;
            ends[count++] = end_of(rank, channel, number);
        }
    }
    qsort(ends, count, sizeof *ends, compare_ends);
    for (size_t i = 1; i < count; i++) {
        if (ends[i - 1] >> (NUMBER_BITS + 1) != ends[i] >> (NUMBER_BITS + 1))
            continue;
        uint64_t pair = ends[i] >> (2 * NUMBER_BITS + 1);
        int32_t lower = (int32_t)(ends[i - 1] % SIDE);
        int32_t upper = (int32_t)(ends[i] % SIDE);
        plan->ranks[pair >> RANK_BITS].channels[medium][lower].partner = upper;
        plan->ranks[pair % (1 << RANK_BITS)].channels[medium][upper].partner = lower;
    }
    free(ends);
    return XCCL_OK;
}

static void note_operation(xccl_plan *plan, int32_t rank, const xccl_plan_operation *operation)
{
    xccl_plan_traits *traits = &plan->traits;
    traits->cuts_chunks |= operation->cut.unit || operation->cut.parts > 1;
    traits->ports |= operation->medium == XCCL_PLAN_PORT;
    for (uint32_t i = 0; i < xccl_plan_operand_count(operation); i++) {
        xccl_plan_operand operand = operation->operands[i];
        traits->packets |= operand.chunks.packets;
        traits->plain_remote |= !operand.chunks.packets && operand.rank != rank;
        traits->loads_callers |= operand.rank != rank &&
                                 operand.chunks.buffer != XCCL_PLAN_SCRATCH &&
                                 i % (operation->sources + operation->sinks) < operation->sources;
        traits->plain_scratch |=
            !operand.chunks.packets && operand.chunks.buffer == XCCL_PLAN_SCRATCH;
        traits->whole_scratch |= !operation->cut.unit && operand.chunks.buffer == XCCL_PLAN_SCRATCH;
    }
    if (operation->sources < 2)
        return;
    traits->reduces = true;
    traits->min_or_max |= operation->op != XCCL_SUM;
    plan->info.op = operation->op;
    while ((plan->alignment | operation->cut.unit) % traits->grain)
        traits->grain /= 2;
}

xccl_status xccl_plan_survey(xccl_plan *plan)
{
    plan->traits.grain = sizeof(uint64_t);
    for (xccl_plan_cursor at = {0}; xccl_plan_next(plan, &at);)
        note_operation(plan, at.rank, at.operation);
    xccl_status status = pair_channels(plan, XCCL_PLAN_MEMORY);
    return status == XCCL_OK ? pair_channels(plan, XCCL_PLAN_PORT) : status;
}
