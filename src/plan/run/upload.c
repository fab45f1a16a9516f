/* Lays out a rank's counters and programs in device memory. */
#include "binding.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CACHED_BYTES = 32 << 10 };

static uint32_t barrier_count(const xccl_plan *plan)
{
    uint32_t count = 0;
    for (xccl_plan_cursor at = {0}; xccl_plan_next(plan, &at);)
        if (at.operation->action == XCCL_PLAN_BARRIER && at.operation->barrier >= count)
            count = at.operation->barrier + 1;
    return count;
}

xccl_status xccl_binding_copy_to_device(xccl_plan_binding *binding, const void *image, size_t bytes,
                                        void **out)
{
    xccl_device *device = xccl_comm_device(binding->comm);
    xccl_status status = xccl_alloc(device, bytes, out);
    return status == XCCL_OK ? xccl_memcpy(device, *out, image, bytes) : status;
}

/* The grid's barrier, then each copy's semaphores and barriers, `stride` words apart. */
static xccl_status upload_counters(xccl_plan_binding *binding, size_t stride, uint64_t first_count)
{
    const xccl_plan_rank *rank = &binding->plan->ranks[binding->rank];
    size_t words = XCCL_PLAN_COUNTER_WORDS + binding->grid.copies * stride;
    uint64_t *image = xccl_binding_allocate(binding, words, sizeof *image);
    if (!image)
        return XCCL_NO_MEMORY;
    for (size_t copy = 0; copy < binding->grid.copies; copy++) {
        for (size_t i = 0; i < rank->semaphore_count; i++) {
            uint64_t *semaphore = image + copy * stride + (1 + i) * XCCL_PLAN_COUNTER_WORDS;
            semaphore[0] = first_count + rank->semaphores[i];
            semaphore[1] = first_count;
        }
    }
    return xccl_binding_copy_to_device(binding, image, words * sizeof *image,
                                       (void **)&binding->counters);
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* All programs have one layout, so that a block can ask for any part before it has read another. */
static xccl_status lay_out(const xccl_plan_draft *drafts, xccl_plan_arguments *arguments)
{
    uint64_t steps = 0;
    uint64_t links = 0;
    uint64_t ends = 0;
    for (size_t i = 0; i < arguments->program_count; i++) {
        steps = larger(steps, drafts[i].step_count);
        links = larger(links, drafts[i].link_count);
        ends = larger(ends, drafts[i].end_count);
        arguments->first_places = (uint32_t)larger(arguments->first_places, drafts[i].first_places);
        arguments->first_fences = (uint32_t)larger(arguments->first_fences, drafts[i].first_fences);
    }
    uint64_t links_at = sizeof(xccl_plan_program) + steps * sizeof(xccl_plan_step);
    uint64_t ends_at = (links_at + links * sizeof(xccl_plan_link) + 15) / 16 * 16;
    uint64_t bytes = (ends_at + ends * sizeof(xccl_plan_end) + 127) / 128 * 128;
    if (bytes > UINT32_MAX)
        return xccl_fail(XCCL_UNSUPPORTED, "plan %s: a block's program would pass 4 GiB",
                         drafts->binding->plan->info.name);
    arguments->links_at = (uint32_t)links_at;
    arguments->ends_at = (uint32_t)ends_at;
    arguments->program_bytes = (uint32_t)bytes;
    arguments->caches_program = ends_at <= MOST_CACHED_BYTES;
    return XCCL_OK;
}

static void write_program(const xccl_plan_draft *draft, uint64_t first_count, uint8_t *out)
{
    const xccl_plan_arguments *arguments = &draft->binding->arguments;
    xccl_plan_program header = {.calls = first_count, .steps = draft->step_count};
    memcpy(out, &header, sizeof header);
    if (draft->step_count)
        memcpy(out + sizeof header, draft->steps, draft->step_count * sizeof *draft->steps);
    if (draft->link_count)
        memcpy(out + arguments->links_at, draft->links, draft->link_count * sizeof *draft->links);
    if (draft->end_count)
        memcpy(out + arguments->ends_at, draft->ends, draft->end_count * sizeof *draft->ends);
}

static xccl_status link_neighbours(xccl_plan_binding *binding, xccl_plan_link *out)
{
    xccl_status status = XCCL_OK;
    for (int32_t rank = 0; rank < binding->plan->info.ranks && status == XCCL_OK; rank++) {
        xccl_plan_medium medium = xccl_binding_meeting_medium(binding, rank);
        if (binding->peers[rank].neighbour)
            status = xccl_binding_link(binding, medium, rank,
                                       binding->peers[rank].semaphore_count[medium] - 1,
                                       XCCL_PLAN_NO_BUFFER, XCCL_PLAN_NO_BUFFER,
                                       &out[binding->arguments.neighbour_count++]);
    }
    return status;
}

/* The programs, and then the links to the neighbours. */
static xccl_status upload_programs(xccl_plan_binding *binding, const xccl_plan_draft *drafts,
                                   uint64_t first_count)
{
    xccl_plan_arguments *arguments = &binding->arguments;
    size_t each = arguments->program_bytes;
    size_t neighbours_at = each * arguments->program_count;
    size_t bytes = neighbours_at + (size_t)binding->plan->info.ranks * sizeof(xccl_plan_link);
    uint8_t *image = xccl_binding_allocate(binding, bytes, 1);
    if (!image)
        return XCCL_NO_MEMORY;
    for (size_t i = 0; i < arguments->program_count; i++)
        write_program(&drafts[i], first_count, image + i * each);
    xccl_status status = link_neighbours(binding, (void *)(image + neighbours_at));
    if (status == XCCL_OK)
        status = xccl_binding_copy_to_device(binding, image, bytes, (void **)&arguments->programs);
    if (status != XCCL_OK)
        return status;
    arguments->neighbours = (void *)(arguments->programs + neighbours_at);
    return XCCL_OK;
}

/* Where every result depends on every rank's input, a rank that has ended one call knows that all
 * have ended the call before it, and so have left the other half of a double scratch. */
static bool halves_keep_calls_apart(const xccl_plan *plan)
{
    xccl_plan_goal goal = plan->info.goal;
    return plan->two_halves && (goal == XCCL_PLAN_ALLREDUCE || goal == XCCL_PLAN_ALLGATHER ||
                                goal == XCCL_PLAN_REDUCE_SCATTER || goal == XCCL_PLAN_ALLTOALL);
}

static void describe_run(xccl_plan_binding *binding)
{
    const xccl_plan *plan = binding->plan;
    xccl_plan_arguments *arguments = &binding->arguments;
    arguments->context = xccl_comm_context(binding->comm);
    arguments->program_count = binding->grid.copies * binding->grid.blocks;
    arguments->scale = xccl_plan_scale_for(plan, binding->bytes);
    arguments->has_packets = plan->traits.packets;
    arguments->fences_packets = plan->traits.plain_remote;
    arguments->fences_switch = binding->switch_handles != NULL;
    arguments->meets_on_new_size = plan->scratch_chunks && !halves_keep_calls_apart(plan);
    arguments->scrubs_on_new_size = plan->traits.packets && plan->traits.plain_scratch;
    arguments->scratch = binding->buffers[XCCL_PLAN_SCRATCH];
    arguments->scratch_bytes = binding->buffer_bytes[XCCL_PLAN_SCRATCH];
    arguments->grid = binding->counters;
}

xccl_status xccl_binding_upload(xccl_plan_binding *binding)
{
    const xccl_plan_rank *rank = &binding->plan->ranks[binding->rank];
    size_t barriers_at = (size_t)rank->semaphore_count * XCCL_PLAN_COUNTER_WORDS;
    size_t stride = barriers_at + (size_t)barrier_count(binding->plan) * XCCL_PLAN_COUNTER_WORDS;
    int64_t first_count = 0;
    xccl_status status = xccl_setting_integer("XCCL_FIRST_COUNT", &first_count);
    if (status == XCCL_OK)
        status = upload_counters(binding, stride, (uint64_t)first_count);
    describe_run(binding);
    uint32_t count = binding->arguments.program_count;
    xccl_plan_draft *drafts = xccl_binding_allocate(binding, count, sizeof *drafts);
    if (!drafts)
        return XCCL_NO_MEMORY;

    for (uint32_t i = 0; i < count && status == XCCL_OK; i++) {
        uint32_t copy = i / binding->grid.blocks;
        uint64_t *counters = binding->counters + XCCL_PLAN_COUNTER_WORDS + copy * stride;
        drafts[i] = (xccl_plan_draft){binding, copy, counters, .barriers = counters + barriers_at};
        xccl_draft_block(&drafts[i], i % binding->grid.blocks);
        status = drafts[i].status;
    }
    if (status == XCCL_OK)
        status = lay_out(drafts, &binding->arguments);
    if (status == XCCL_OK)
        status = upload_programs(binding, drafts, (uint64_t)first_count);
    for (uint32_t i = 0; i < count; i++) {
        free(drafts[i].steps);
        free(drafts[i].ends);
        free(drafts[i].links);
    }
    return status;
}
