/* A plan's top level, its ranks and their blocks. */
#include "read.h"

#include "scope.h"

#include <inttypes.h>

static const char *const chunk_keys[] = {"input_chunks", "output_chunks", "scratch_chunks"};

static uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static void read_header(const xccl_field *top, xccl_plan *plan)
{
    xccl_plan_info *info = &plan->info;
    info->name = xccl_field_text(top, "name");
    info->collective = xccl_field_text(top, "collective");
    info->goal = xccl_plan_goal_of(info->collective);
    plan->doubles_for_packets = xccl_field_choice(top, "protocol", "Simple, LL") == 1;
    info->in_place = xccl_field_switch(top, "inplace", true);
    plan->fixed_scratch = xccl_field_switch(top, "reuse_resources", false);
    plan->two_halves = xccl_field_switch(top, "use_double_scratch_buffer", false);
    plan->alignment = xccl_field_number_or(top, "buffer_alignment", 1, 1 << 30, 16);
    info->threads = (uint32_t)xccl_field_number_or(top, "num_threads_per_block", 1, 1024, 1024);
    info->min_bytes = xccl_field_number_or(top, "min_message_size", 0, UINT64_MAX, 0);
    info->max_bytes =
        xccl_field_number_or(top, "max_message_size", info->min_bytes, UINT64_MAX, UINT64_MAX);
}

static void expect_id(const xccl_field *entry)
{
    xccl_field id = xccl_field_member(entry, "id");
    uint64_t value = xccl_field_number(&id, NULL, 0, UINT32_MAX);
    if (value != entry->index)
        xccl_field_refuse(&id, "is %" PRIu64 "; it must equal the entry's position, %zu", value,
                          entry->index);
}

static void read_chunks(const xccl_field *gpu, xccl_plan *plan, uint32_t *chunks)
{
    for (int buffer = 0; buffer < XCCL_PLAN_BUFFERS; buffer++)
        chunks[buffer] =
            (uint32_t)xccl_field_number(gpu, chunk_keys[buffer], 0, XCCL_PLAN_MAX_CHUNKS);
    xccl_plan_info *info = &plan->info;
    uint64_t inputs = info->goal == XCCL_PLAN_REDUCE_SCATTER ? (uint64_t)info->ranks : 1;
    uint64_t outputs = info->goal == XCCL_PLAN_ALLGATHER ? (uint64_t)info->ranks : 1;
    uint32_t *input = &chunks[XCCL_PLAN_INPUT];
    uint32_t *output = &chunks[XCCL_PLAN_OUTPUT];
    /* Older plans write 0 for a count that follows from the other. */
    if (!*input)
        *input = (uint32_t)xccl_min(*output * inputs / outputs, XCCL_PLAN_MAX_CHUNKS);
    if (!*output)
        *output = (uint32_t)xccl_min(*input * outputs / inputs, XCCL_PLAN_MAX_CHUNKS);

    xccl_field blamed = xccl_field_member(gpu, chunk_keys[XCCL_PLAN_INPUT]);
    bool known = info->goal != XCCL_PLAN_CUSTOM;
    if (!*input)
        xccl_field_refuse(&blamed, "must be above 0");
    if (known && (*input * outputs != *output * inputs ||
                  (info->goal == XCCL_PLAN_ALLTOALL && *input % (uint32_t)info->ranks)))
        xccl_field_refuse(&blamed, "%u, with %u output_chunks, does not suit %s on %d ranks",
                          *input, *output, info->collective, info->ranks);
    if (known && gpu->index > 0 && *input != info->input_chunks)
        xccl_field_refuse(&blamed, "is %u, but rank 0 has %u", *input, info->input_chunks);
    info->input_chunks = larger(info->input_chunks, *input);
    info->output_chunks = larger(info->output_chunks, *output);
    plan->scratch_chunks = larger(plan->scratch_chunks, chunks[XCCL_PLAN_SCRATCH]);
}

static void read_program(const xccl_field *gpu, xccl_plan *plan)
{
    xccl_plan_scope scope = {.plan = plan, .rank = (int32_t)gpu->index};
    xccl_plan_scope_enter_rank(&scope, gpu);
    xccl_plan_rank *rank = &plan->ranks[scope.rank];
    xccl_field list = xccl_field_member(gpu, "threadblocks");
    rank->block_count = xccl_field_length(&list, 0, XCCL_PLAN_MAX_BLOCKS);
    rank->blocks = xccl_field_allocate(gpu, rank->block_count, sizeof *rank->blocks);
    plan->info.blocks = larger(plan->info.blocks, rank->block_count);
    for (; scope.block < rank->block_count && xccl_field_ok(gpu); scope.block++) {
        xccl_field block = xccl_field_item(&list, scope.block);
        expect_id(&block);
        xccl_plan_scope_enter_block(&scope, &block);
        xccl_field operations = xccl_field_member(&block, "ops");
        xccl_plan_read_operations(&scope, &operations, &rank->blocks[scope.block]);
    }
}

static void read_ranks(const xccl_field *top, xccl_plan *plan)
{
    xccl_plan_info *info = &plan->info;
    xccl_field list = xccl_field_member(top, "gpus");
    uint32_t count = xccl_field_length(&list, 1, XCCL_MAX_RANKS);
    info->ranks = (int)count;
    plan->ranks = xccl_field_allocate(top, count, sizeof *plan->ranks);
    /* A program names other ranks' chunks, so all counts come first. */
    for (uint32_t rank = 0; rank < count && xccl_field_ok(top); rank++) {
        xccl_field gpu = xccl_field_item(&list, rank);
        expect_id(&gpu);
        read_chunks(&gpu, plan, plan->ranks[rank].chunks);
    }
    info->step_bytes = plan->alignment * (info->goal == XCCL_PLAN_ALLGATHER ? info->output_chunks
                                                                            : info->input_chunks);
    for (uint32_t rank = 0; rank < count && xccl_field_ok(top); rank++) {
        xccl_field gpu = xccl_field_item(&list, rank);
        read_program(&gpu, plan);
    }
}

static void read_document(const xccl_field *top, void *plan)
{
    read_header(top, plan);
    read_ranks(top, plan);
}

xccl_status xccl_plan_read(xccl_plan *plan, const char *text, size_t bytes)
{
    xccl_json_reading reading = {read_document, plan, &plan->pool, &plan->digest};
    return xccl_json_parse(text, bytes, &reading);
}
