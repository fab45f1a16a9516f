/* Turns a block's operations into the interpreter's steps. */
#include "binding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Doubles the array whenever its count comes to a power of 2. */
static void *append(xccl_plan_draft *draft, void *items, size_t *count, const void *item,
                    size_t size)
{
    uint8_t *grown = *count & (*count - 1) ? items : realloc(items, (2 * *count + 1) * size);
    if (!grown) {
        draft->status = xccl_fail(XCCL_NO_MEMORY, "no memory for a plan's program");
        return items;
    }
    memcpy(grown + (*count)++ * size, item, size);
    return grown;
}

static void add_step(xccl_plan_draft *draft, xccl_plan_step step)
{
    if (step.count == 0 && step.sends == 0)
        return;
    step.reciprocal = step.count ? ((1u << XCCL_PLAN_RECIPROCAL_BITS) - 1) / step.count + 1 : 0;
    draft->steps = append(draft, draft->steps, &draft->step_count, &step, sizeof step);
}

static void add_link(xccl_plan_draft *draft, const xccl_plan_operation *operation, uint32_t element)
{
    xccl_plan_binding *binding = draft->binding;
    uint32_t id = operation->ids[element];
    xccl_plan_link link = {0};
    if (operation->action == XCCL_PLAN_RELEASE || operation->action == XCCL_PLAN_ACQUIRE) {
        uint64_t *words = draft->semaphores + (size_t)id * XCCL_PLAN_COUNTER_WORDS;
        link.semaphore = (xccl_semaphore_handle){.context = xccl_comm_context(binding->comm),
                                                 .inbound = words,
                                                 .expected = words + 1,
                                                 .outbound = words,
                                                 .peer = -1};
    } else if (draft->status == XCCL_OK) {
        xccl_plan_medium medium = operation->medium;
        xccl_plan_channel channel = binding->plan->ranks[binding->rank].channels[medium][id];
        const xccl_plan_operand *pair =
            operation->transfers ? &operation->operands[2 * element] : NULL;
        draft->status = xccl_binding_link(
            binding, medium, channel.peer,
            draft->copy * binding->peers[channel.peer].channels[medium] + channel.ordinal,
            pair ? pair[0].chunks.buffer : XCCL_PLAN_NO_BUFFER,
            pair ? pair[1].chunks.buffer : XCCL_PLAN_NO_BUFFER, &link);
    }
    draft->links = append(draft, draft->links, &draft->link_count, &link, sizeof link);
}

/* Where copies of the plan take slices, each chunk is a transfer of its own. Returns their number.
 */
static uint32_t add_ends(xccl_plan_draft *draft, const xccl_plan_operation *operation,
                         const xccl_plan_operand *operands)
{
    xccl_plan_binding *binding = draft->binding;
    bool sliced = binding->grid.copies > 1;
    uint32_t transfers = sliced ? operands->chunks.count : 1;
    for (uint32_t transfer = 0; transfer < transfers; transfer++) {
        for (uint32_t i = 0; i < operation->sources + operation->sinks; i++) {
            xccl_plan_end end = {NULL, operands[i].chunks, draft->copy, operation->cut};
            end.chunks.index += transfer;
            end.chunks.count = sliced ? 1 : end.chunks.count;
            bool by_port = operation->action == XCCL_PLAN_POST && i >= operation->sources;
            if (!by_port && draft->status == XCCL_OK)
                draft->status =
                    xccl_binding_map(binding, operands[i].rank, end.chunks.buffer, &end.buffer);
            binding->odd_bits |= (uintptr_t)end.buffer | end.cut.unit |
                                 (end.cut.parts > 1 ? binding->plan->alignment : 0);
            draft->ends = append(draft, draft->ends, &draft->end_count, &end, sizeof end);
        }
    }
    return transfers;
}

static void add_transfers(xccl_plan_draft *draft, const xccl_plan_operation *operation,
                          xccl_plan_step *step)
{
    uint32_t each = operation->sources + operation->sinks;
    step->sources = (int32_t)operation->sources;
    step->sinks = (int32_t)operation->sinks;
    step->from_switch = xccl_binding_switch(draft->binding, operation, 0, operation->sources);
    step->to_switch =
        xccl_binding_switch(draft->binding, operation, operation->sources, operation->sinks);
    if ((!step->from_switch && step->sources > 1) || (!step->to_switch && step->sinks > 1))
        step->from_switch = step->to_switch = NULL; /* a switch step has one end on each side */
    step->count = 0;
    for (uint32_t i = 0; i < operation->transfers; i++)
        step->count += add_ends(draft, operation, &operation->operands[i * each]);
    for (uint32_t i = 0; i < each && operation->transfers; i++) {
        bool packets = operation->operands[i].chunks.packets;
        if (i < operation->sources && packets)
            step->packet_sources++;
        if (i >= operation->sources && !packets)
            step->plain_sinks++;
    }
    if (step->kind == XCCL_STEP_MOVE && (step->packet_sources || step->plain_sinks < step->sinks))
        step->kind = XCCL_STEP_PACKETS;
    if (step->kind == XCCL_STEP_MOVE && (step->from_switch || step->to_switch))
        step->kind = XCCL_STEP_SWITCH;
}

/* Puts the ends of the step that comes next into the open batch, or opens one. */
static void join_batch(xccl_plan_draft *draft, xccl_plan_step *step)
{
    if (draft->batch_closed || draft->end_count - draft->batch_end > XCCL_PLAN_MAX_ENDS) {
        draft->batch_end = step->first_end;
        draft->batch_steps = (uint32_t)draft->step_count + 1;
        draft->batch_closed = false;
    }
    step->first_place = step->first_end - draft->batch_end;
}

static void count_places(xccl_plan_draft *draft)
{
    uint32_t places = (uint32_t)draft->end_count - draft->batch_end;
    if (draft->batch_steps == 0)
        draft->first_places = places;
    else if (draft->status == XCCL_OK)
        draft->steps[draft->batch_steps - 1].places = places;
}

static void finish_post(xccl_plan_draft *draft, const xccl_plan_operation *operation,
                        xccl_plan_step *step)
{
    if (operation->extras & XCCL_PLAN_AWAITS) {
        xccl_plan_step await = *step;
        await.kind = XCCL_STEP_PACKETS;
        await.sinks = 0;
        await.count = 1;
        add_step(draft, await);
    }
    step->request = XCCL_REQUEST_PUT | (step->packet_sources ? XCCL_REQUEST_PACKETS : 0) |
                    (operation->extras & XCCL_PLAN_SIGNALS ? XCCL_REQUEST_SIGNAL : 0) |
                    (operation->extras & XCCL_PLAN_FLUSHES ? XCCL_REQUEST_FLUSH : 0);
    step->signals = (step->request & XCCL_REQUEST_SIGNAL) != 0;
    for (uint32_t i = 0; i < operation->id_count; i++)
        for (uint32_t earlier = 0; earlier < i; earlier++)
            step->in_turn |= operation->ids[earlier] == operation->ids[i];
}

/* A wait takes in the signal before it, as the threads need not meet between the two. */
static void finish_signals(xccl_plan_draft *draft, const xccl_plan_operation *operation,
                           xccl_plan_step *step)
{
    if (operation->action == XCCL_PLAN_SIGNAL && operation->medium == XCCL_PLAN_PORT) {
        step->kind = XCCL_STEP_POST;
        step->request = XCCL_REQUEST_SIGNAL;
    } else if (operation->action == XCCL_PLAN_SIGNAL || operation->action == XCCL_PLAN_RELEASE) {
        step->first_send = step->first_link;
        step->sends = step->count;
        step->count = 0;
    } else if (draft->step_count > draft->joins_from &&
               draft->steps[draft->step_count - 1].count == 0) {
        const xccl_plan_step *signal = &draft->steps[--draft->step_count];
        step->first_send = signal->first_send;
        step->sends = signal->sends;
    }
}

static void add_operation(xccl_plan_draft *draft, const xccl_plan_operation *operation)
{
    static const xccl_step_kind kinds[] = {
        [XCCL_PLAN_BARRIER] = XCCL_STEP_BARRIER, [XCCL_PLAN_SIGNAL] = XCCL_STEP_SIGNALS,
        [XCCL_PLAN_RELEASE] = XCCL_STEP_SIGNALS, [XCCL_PLAN_WAIT] = XCCL_STEP_SIGNALS,
        [XCCL_PLAN_ACQUIRE] = XCCL_STEP_SIGNALS, [XCCL_PLAN_FLUSH] = XCCL_STEP_POST,
        [XCCL_PLAN_MOVE] = XCCL_STEP_MOVE,       [XCCL_PLAN_POST] = XCCL_STEP_POST};
    xccl_plan_step step = {.kind = kinds[operation->action],
                           .position = operation->position,
                           .count = operation->id_count,
                           .first_link = (uint32_t)draft->link_count,
                           .first_end = (uint32_t)draft->end_count,
                           .op = operation->op,
                           .signals = operation->action != XCCL_PLAN_FLUSH};
    snprintf(step.name, sizeof step.name, "%s", operation->name);
    for (uint32_t i = 0; i < operation->id_count; i++)
        add_link(draft, operation, i);
    if (operation->transfers)
        add_transfers(draft, operation, &step);
    if (draft->end_count > step.first_end)
        join_batch(draft, &step);
    if (operation->action == XCCL_PLAN_POST)
        finish_post(draft, operation, &step);
    if (operation->action == XCCL_PLAN_FLUSH)
        step.request = XCCL_REQUEST_FLUSH;
    if (step.kind == XCCL_STEP_SIGNALS)
        finish_signals(draft, operation, &step);
    if (operation->action == XCCL_PLAN_BARRIER) {
        step.count = operation->barrier_blocks;
        step.gate = draft->barriers + (size_t)operation->barrier * XCCL_PLAN_COUNTER_WORDS;
    }
    add_step(draft, step);
    count_places(draft);
}

/* Its ends move with every pass, so they have batches of their own. */
static void add_pipeline(xccl_plan_draft *draft, const xccl_plan_operation *pipeline)
{
    size_t first = draft->step_count;
    draft->batch_closed = true;
    draft->joins_from = first;
    for (uint32_t i = 1; i <= pipeline->body && pipeline->body_chunks; i++)
        add_operation(draft, pipeline + i);
    draft->batch_closed = true;
    draft->joins_from = draft->step_count;
    if (draft->step_count == first)
        return;
    xccl_plan_step *last = &draft->steps[draft->step_count - 1];
    last->repeats = (uint32_t)(draft->step_count - first);
    last->chunks = pipeline->body_chunks;
    last->unit = pipeline->cut.unit;
}

/* Many plans never flush, but the caller may reuse its buffers when the kernel ends. A flush covers
 * the peer's whole connection, so only the last request to each peer counts. */
static void add_last_flush(xccl_plan_draft *draft)
{
    xccl_plan_step flush = {.kind = XCCL_STEP_POST,
                            .request = XCCL_REQUEST_FLUSH,
                            .first_link = (uint32_t)draft->link_count,
                            .name = "flush"};
    bool covered[XCCL_MAX_RANKS] = {0};
    for (size_t left = draft->step_count; left > 0; left--) {
        xccl_plan_step step = draft->steps[left - 1];
        bool flushes = step.request & XCCL_REQUEST_FLUSH;
        for (uint32_t i = 0; i < step.count && (flushes || step.request & XCCL_REQUEST_PUT); i++) {
            xccl_plan_link link = draft->links[step.first_link + i];
            if (!flushes && !covered[link.semaphore.peer]) {
                draft->links = append(draft, draft->links, &draft->link_count, &link, sizeof link);
                flush.position = step.position;
                flush.count++;
            }
            covered[link.semaphore.peer] = true;
        }
    }
    add_step(draft, flush);
}

/* Returns how many it added. */
static uint32_t add_confirming_links(xccl_plan_draft *draft, xccl_plan_medium medium)
{
    xccl_plan_binding *binding = draft->binding;
    size_t before = draft->link_count;
    for (int32_t rank = 0; rank < binding->plan->info.ranks && draft->status == XCCL_OK; rank++) {
        if (!binding->peers[rank].confirms || xccl_binding_meeting_medium(binding, rank) != medium)
            continue;
        xccl_plan_link link = {0};
        draft->status = xccl_binding_link(
            binding, medium, rank, (draft->copy + 1) * binding->peers[rank].channels[medium] - 1,
            XCCL_PLAN_NO_BUFFER, XCCL_PLAN_NO_BUFFER, &link);
        draft->links = append(draft, draft->links, &draft->link_count, &link, sizeof link);
    }
    return (uint32_t)(draft->link_count - before);
}

/* A rank whose wait failed gives its buffers back to the caller, perhaps while a late peer still
 * loads them. So such loads, and what others made of them, count only once every block of the owner
 * says that it saw the plan through. Ranks may differ in their blocks, so each shares out as many
 * signals as the largest has. */
static void add_confirmation(xccl_plan_draft *draft, uint32_t number, uint32_t position)
{
    uint32_t blocks = draft->binding->grid.blocks;
    xccl_plan_step post = {.kind = XCCL_STEP_POST,
                           .first_link = (uint32_t)draft->link_count,
                           .signals =
                               (draft->binding->plan->info.blocks + blocks - 1 - number) / blocks,
                           .request = XCCL_REQUEST_SIGNAL,
                           .relaxed = true,
                           .position = position,
                           .name = "confirm"};
    post.count = add_confirming_links(draft, XCCL_PLAN_PORT);
    add_step(draft, post);

    xccl_plan_step rest = post;
    rest.kind = XCCL_STEP_SIGNALS;
    rest.first_send = (uint32_t)draft->link_count;
    rest.sends = add_confirming_links(draft, XCCL_PLAN_MEMORY);
    rest.count += rest.sends;
    add_step(draft, rest);
}

/* The fence for signals that open a block overlaps the loading of its program. In a pipeline they
 * need one in every pass, and with a switch it must follow the step's alias fence. */
static void fence_early(xccl_plan_draft *draft)
{
    bool can = draft->step_count > 0 && !draft->binding->switch_handles;
    for (size_t at = 0; at < draft->step_count; at++)
        can = can && draft->steps[at].repeats <= at;
    if (can) {
        draft->steps[0].relaxed = true;
        draft->first_fences = draft->steps[0].sends;
    }
}

void xccl_draft_block(xccl_plan_draft *draft, uint32_t number)
{
    const xccl_plan_rank *rank = &draft->binding->plan->ranks[draft->binding->rank];
    xccl_plan_block block = rank->block_count ? rank->blocks[number] : (xccl_plan_block){0};
    uint32_t positions = 0;
    for (uint32_t i = 0; i < block.count; i += 1 + block.operations[i].body, positions++) {
        if (block.operations[i].action == XCCL_PLAN_PIPELINE)
            add_pipeline(draft, &block.operations[i]);
        else
            add_operation(draft, &block.operations[i]);
    }
    if (draft->status == XCCL_OK)
        add_last_flush(draft);
    add_confirmation(draft, number, positions);
    fence_early(draft);
}
