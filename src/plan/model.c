#include "model.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

void xccl_plan_destroy(xccl_plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->references, 1) > 1)
        return;
    xccl_pool_release(&plan->pool);
    free(plan);
}

const xccl_plan_info *xccl_plan_get_info(const xccl_plan *plan)
{
    return plan ? &plan->info : NULL;
}

bool xccl_plan_next(const xccl_plan *plan, xccl_plan_cursor *at)
{
    for (; at->rank < plan->info.ranks; at->rank++, at->block = 0) {
        const xccl_plan_rank *rank = &plan->ranks[at->rank];
        for (; at->block < rank->block_count; at->block++, at->next = 0) {
            if (at->next < rank->blocks[at->block].count) {
                at->operation = &rank->blocks[at->block].operations[at->next++];
                return true;
            }
        }
    }
    return false;
}

static bool spells(const char *label, const char *name)
{
    for (; *label; label++)
        if (*label != '_' && *label != '-' && *label != ' ' &&
            tolower((unsigned char)*label) != *name++)
            return false;
    return !*name;
}

xccl_plan_goal xccl_plan_goal_of(const char *label)
{
    static const char *const names[] = {
        [XCCL_PLAN_ALLREDUCE] = "allreduce",          [XCCL_PLAN_ALLGATHER] = "allgather",
        [XCCL_PLAN_REDUCE_SCATTER] = "reducescatter", [XCCL_PLAN_ALLTOALL] = "alltoall",
        [XCCL_PLAN_BROADCAST] = "broadcast",          [XCCL_PLAN_SENDRECV] = "sendrecv"};
    for (size_t goal = 1; goal < sizeof names / sizeof *names; goal++)
        if (spells(label, names[goal]))
            return (xccl_plan_goal)goal;
    return XCCL_PLAN_CUSTOM;
}

uint8_t xccl_plan_larger_buffer(const xccl_plan *plan)
{
    return plan->info.output_chunks > plan->info.input_chunks ? XCCL_PLAN_OUTPUT : XCCL_PLAN_INPUT;
}

xccl_plan_chunks xccl_plan_whole(const xccl_plan *plan, int32_t rank, uint8_t buffer)
{
    xccl_plan_chunks whole = {.count = plan->ranks[rank].chunks[buffer], .buffer = buffer};
    if (!plan->info.in_place || buffer == XCCL_PLAN_SCRATCH)
        return whole;
    whole.buffer = xccl_plan_larger_buffer(plan);
    bool sliced =
        plan->info.goal == XCCL_PLAN_ALLGATHER || plan->info.goal == XCCL_PLAN_REDUCE_SCATTER;
    if (sliced && whole.buffer != buffer)
        whole.index = (uint32_t)rank * whole.count;
    return whole;
}

xccl_plan_words xccl_plan_locate(int32_t rank, uint32_t block, const xccl_plan_operation *operation)
{
    char inner[16] = "";
    if (operation->inner >= 0)
        snprintf(inner, sizeof inner, ".%d", operation->inner);
    xccl_plan_words words;
    snprintf(words.text, sizeof words.text, "rank %d, block %u, operation %u%s (%s)", rank, block,
             operation->position, inner, operation->name);
    return words;
}

const char *xccl_plan_buffer_name(uint8_t buffer)
{
    static const char *const names[XCCL_PLAN_BUFFERS] = {"input", "output", "scratch"};
    return names[buffer];
}
