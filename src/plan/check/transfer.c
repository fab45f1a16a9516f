/* Operations that move data, by a block's own threads or through a port. */
#include "proof.h"

xccl_range xccl_range_of(const xccl_proof *proof, xccl_plan_operand operand, xccl_plan_cut cut)
{
    xccl_span span = xccl_plan_place(&proof->scale, operand.chunks, cut, proof->call - 1);
    return (xccl_range){operand.rank, operand.chunks.buffer, operand.chunks.packets, span.offset,
                        span.bytes};
}

static xccl_range range_at(const xccl_proof *proof, const xccl_actor *block,
                           const xccl_plan_operation *operation, uint32_t index)
{
    xccl_plan_cut cut = operation->cut;
    cut.pass = block->pass;
    return xccl_range_of(proof, operation->operands[index], cut);
}

/* A channel carries out requests in the order that they were posted. Between two blocks that order
 * is known only if something else fixes it. */
xccl_actor *xccl_proof_post(xccl_proof *proof, xccl_actor *block, uint32_t channel)
{
    const xccl_proof_rank *rank = &proof->ranks[block->rank];
    xccl_actor *lanes = rank->channels[XCCL_PLAN_PORT][channel].lanes;
    xccl_actor *own = lanes;
    while (own->block != block->block)
        own = own->next_lane;
    for (const xccl_actor *lane = lanes; lane; lane = lane->next_lane)
        if (lane != own &&
            block->clock[&rank->blocks[lane->block] - proof->actors] >= lane->posted_at)
            xccl_actor_learn(proof, own, lane->clock, 2);
    own->posted_at = xccl_event_take(proof, block, NULL).time;
    own->pass = block->pass;
    xccl_actor_learn(proof, own, block->clock, 2);
    return own;
}

void xccl_proof_flush(xccl_proof *proof, xccl_actor *block, uint32_t channel)
{
    xccl_actor_learn(proof, block, xccl_proof_post(proof, block, channel)->clock, 2);
}

static bool overlap(xccl_range a, xccl_range b)
{
    return a.rank == b.rank && a.buffer == b.buffer && a.bytes && b.bytes &&
           a.offset < b.offset + (b.bytes << b.packets) &&
           b.offset < a.offset + (a.bytes << a.packets);
}

/* A block's threads make all transfers of an operation at once. */
static void check_overlaps(xccl_proof *proof, const xccl_actor *block,
                           const xccl_plan_operation *operation)
{
    uint32_t count = xccl_plan_operand_count(operation);
    uint32_t each = operation->sources + operation->sinks;
    xccl_range ranges[2 * XCCL_PLAN_MAX_LIST];
    for (uint32_t i = 0; i < count; i++)
        ranges[i] = range_at(proof, block, operation, i);
    xccl_proof_spend(proof, 4 * count * count);
    for (uint32_t sink = 0; sink < count; sink++) {
        for (uint32_t other = 0; other < count && sink % each >= operation->sources; other++) {
            bool in_step = other / each == sink / each &&
                           ranges[other].offset == ranges[sink].offset &&
                           ranges[other].packets == ranges[sink].packets;
            if (in_step || !overlap(ranges[sink], ranges[other]))
                continue;
            xccl_event event = xccl_event_next(proof, block, operation);
            xccl_proof_fault(proof, "race: %s has operands that overlap in the %s of rank %d",
                             xccl_event_name(&event).text,
                             xccl_plan_buffer_name(ranges[sink].buffer), ranges[sink].rank);
        }
    }
}

static bool awaits(const xccl_plan_operation *operation)
{
    return operation->action != XCCL_PLAN_POST || operation->extras & XCCL_PLAN_AWAITS;
}

/* `before` is NULL unless the operation sends packets. */
static void move(xccl_proof *proof, xccl_actor *actor, const xccl_plan_operation *operation,
                 uint32_t transfer, const xccl_event *before)
{
    uint32_t each = operation->sources + operation->sinks;
    xccl_range ranges[2 * XCCL_PLAN_MAX_LIST] = {0};
    for (uint32_t i = 0; i < each; i++)
        ranges[i] = range_at(proof, actor, operation, transfer * each + i);
    const xccl_event *event = xccl_event_keep(proof, xccl_event_take(proof, actor, operation));
    if (!event)
        return;
    for (uint32_t i = 0; i < operation->sources; i++) {
        if (ranges[i].packets && !xccl_memory_has_packets(proof, ranges[i]))
            xccl_proof_fault(proof, "race: %s sends packets that may not have been written yet",
                             xccl_event_name(event).text);
        xccl_memory_read(proof, ranges[i], ranges[i].packets && awaits(operation), event);
    }
    xccl_range pieces[2 * XCCL_PLAN_MAX_LIST] = {0};
    uint64_t bytes = 0;
    for (uint64_t at = 0; at < ranges[0].bytes && proof->status == XCCL_OK; at += bytes) {
        xccl_value values[2 * XCCL_PLAN_MAX_LIST];
        bytes = ranges[0].bytes;
        for (uint32_t i = 0; i < operation->sources; i++) {
            uint64_t alike = 0;
            values[i] = xccl_value_at(proof, ranges[i], at, &alike);
            bytes = xccl_min(bytes, alike);
        }
        xccl_value value = xccl_value_sum(proof, values, operation->sources);
        for (uint32_t i = 0; i < each; i++) {
            pieces[i] = ranges[i];
            pieces[i].offset += at << ranges[i].packets;
            pieces[i].bytes = bytes;
        }
        xccl_origin_follow(proof, event, pieces);
        const xccl_event *write =
            before ? xccl_origin_record(proof, *event, before, pieces) : event;
        for (uint32_t i = operation->sources; i < each && write; i++)
            xccl_memory_write(proof, pieces[i], value, write);
    }
}

static bool is_awaited(const xccl_plan_operation *operation, uint32_t operand)
{
    return awaits(operation) && operation->operands[operand].chunks.packets &&
           operand % (operation->sources + operation->sinks) < operation->sources;
}

/* The actor's clock as it is now, if the operation sends packets, which are its last sinks. */
static const xccl_event *snapshot(xccl_proof *proof, xccl_actor *actor,
                                  const xccl_plan_operation *operation)
{
    uint32_t count = xccl_plan_operand_count(operation);
    if (!count || !operation->operands[count - 1].chunks.packets)
        return NULL;
    xccl_event event = xccl_event_next(proof, actor, operation);
    event.snapshot = xccl_snapshot_hold(proof, actor);
    event.told_time = event.time - 1;
    return xccl_event_keep(proof, event);
}

bool xccl_proof_transfer(xccl_proof *proof, xccl_actor *block, const xccl_plan_operation *operation)
{
    bool posts = operation->action == XCCL_PLAN_POST;
    for (uint32_t i = 0; i < xccl_plan_operand_count(operation); i++)
        if (is_awaited(operation, i) &&
            !xccl_memory_has_packets(proof, range_at(proof, block, operation, i)))
            return false;
    const xccl_event *before = posts ? NULL : snapshot(proof, block, operation);
    for (uint32_t i = 0; i < xccl_plan_operand_count(operation); i++)
        if (is_awaited(operation, i))
            xccl_memory_receive(proof, range_at(proof, block, operation, i), block);
    check_overlaps(proof, block, operation);
    for (uint32_t i = 0; i < operation->transfers && proof->status == XCCL_OK; i++) {
        xccl_actor *actor = posts ? xccl_proof_post(proof, block, operation->ids[i]) : block;
        move(proof, actor, operation, i, posts ? snapshot(proof, actor, operation) : before);
        if (operation->extras & XCCL_PLAN_SIGNALS)
            xccl_counter_signal(proof, xccl_counter_raised(proof, block->rank, operation, i), actor,
                                operation);
    }
    for (uint32_t i = 0; i < operation->transfers && operation->extras & XCCL_PLAN_FLUSHES; i++)
        xccl_proof_flush(proof, block, operation->ids[i]);
    return true;
}
