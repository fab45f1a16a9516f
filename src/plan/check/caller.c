/* What the caller does around a call, and what it must find. Its buffers are its own again as soon
 * as its rank's kernel has ended. */
#include "proof.h"

#include <inttypes.h>

static xccl_range whole_range(const xccl_proof *proof, int32_t rank, uint8_t buffer)
{
    xccl_plan_operand operand = {rank, xccl_plan_whole(proof->plan, rank, buffer)};
    return xccl_range_of(proof, operand, (xccl_plan_cut){0});
}

/* The sum over `count` ranks from `first` on of their inputs at `offset`. */
static xccl_value inputs(xccl_proof *proof, int32_t first, int32_t count, uint64_t offset)
{
    xccl_term *terms = xccl_proof_allocate(proof, (size_t)count, sizeof *terms);
    for (int32_t i = 0; terms && i < count; i++)
        terms[i] = (xccl_term){first + i, proof->call, (int64_t)offset};
    return (xccl_value){.terms = terms, .count = terms ? (uint32_t)count : 0};
}

void xccl_caller_begin(xccl_proof *proof, int32_t number)
{
    xccl_proof_rank *rank = &proof->ranks[number];
    const xccl_event *event = xccl_event_keep(proof, xccl_event_take(proof, rank->caller, NULL));
    xccl_memory_write(proof, whole_range(proof, number, XCCL_PLAN_OUTPUT), (xccl_value){0}, event);
    xccl_memory_write(proof, whole_range(proof, number, XCCL_PLAN_INPUT),
                      inputs(proof, number, 1, 0), event);
    for (uint32_t i = 0; i < proof->plan->ranks[number].block_count; i++) {
        rank->blocks[i].next = 0;
        xccl_actor_learn(proof, &rank->blocks[i], rank->caller->clock, 2);
    }
}

/* No field names a broadcast's root or a sendrecv's peer: the first result does. */
static int32_t find_source(xccl_proof *proof, int32_t number, xccl_range output)
{
    xccl_proof_rank *rank = &proof->ranks[number];
    int32_t ranks = proof->plan->info.ranks;
    bool broadcast = proof->plan->info.goal == XCCL_PLAN_BROADCAST;
    if (rank->source >= 0)
        return rank->source;
    if (broadcast && number > 0)
        return rank->source = proof->ranks[0].source;
    uint64_t bytes = 0;
    xccl_value found = xccl_value_at(proof, output, 0, &bytes);
    bool plausible = found.count == 1 && (broadcast || found.terms->rank != number);
    for (int32_t other = 0; other < number && plausible; other++)
        plausible = proof->ranks[other].source != found.terms->rank;
    int32_t usual = broadcast ? 0 : (number + ranks - 1) % ranks;
    return rank->source = plausible ? found.terms->rank : usual;
}

static xccl_value expected_in(xccl_proof *proof, int32_t rank, int32_t part, xccl_range range)
{
    int32_t ranks = proof->plan->info.ranks;
    switch (proof->plan->info.goal) {
    case XCCL_PLAN_ALLREDUCE:
        return inputs(proof, 0, ranks, 0);
    case XCCL_PLAN_REDUCE_SCATTER:
        return inputs(proof, 0, ranks, (uint64_t)rank * range.bytes);
    case XCCL_PLAN_ALLGATHER:
        return inputs(proof, part, 1, 0);
    case XCCL_PLAN_ALLTOALL:
        return inputs(proof, part, 1, (uint64_t)rank * range.bytes);
    default:
        return inputs(proof, find_source(proof, rank, range), 1, 0);
    }
}

static void check_part(xccl_proof *proof, int32_t part, xccl_range range)
{
    xccl_value expected = expected_in(proof, range.rank, part, range);
    uint64_t bytes = 0;
    for (uint64_t at = 0; at < range.bytes && proof->status == XCCL_OK; at += bytes) {
        xccl_value found = xccl_value_at(proof, range, at, &bytes);
        expected.shift = (int64_t)at;
        if (xccl_value_same(found, expected))
            continue;
        const xccl_event *write = xccl_memory_at(proof, range, at, &bytes)->write;
        uint64_t offset = (uint64_t)part * range.bytes + at;
        xccl_proof_fault(proof,
                         "wrong result: output chunk %" PRIu64 " of rank %d (byte %" PRIu64
                         ") holds %s, and should hold %s; %s%s",
                         offset / proof->scale.chunk, range.rank, offset,
                         xccl_value_name(proof, found).text, xccl_value_name(proof, expected).text,
                         write->operation ? xccl_event_name(write).text : "",
                         write->operation ? " wrote it last" : "no block's operation writes it");
    }
}

void xccl_caller_end(xccl_proof *proof, int32_t number)
{
    const xccl_plan *plan = proof->plan;
    xccl_proof_rank *rank = &proof->ranks[number];
    for (uint32_t i = 0; i < plan->ranks[number].block_count; i++)
        xccl_actor_learn(proof, rank->caller, rank->blocks[i].clock, 2);
    /* The interpreter flushes its ports before it ends. */
    for (uint32_t i = 0; i < plan->ranks[number].channel_count[XCCL_PLAN_PORT]; i++)
        for (xccl_actor *lane = rank->channels[XCCL_PLAN_PORT][i].lanes; lane;
             lane = lane->next_lane)
            xccl_actor_learn(proof, rank->caller, lane->clock, 2);

    xccl_range range = whole_range(proof, number, XCCL_PLAN_OUTPUT);
    xccl_memory_read(proof, range, false,
                     xccl_event_keep(proof, xccl_event_take(proof, rank->caller, NULL)));
    bool gathers = plan->info.goal == XCCL_PLAN_ALLGATHER || plan->info.goal == XCCL_PLAN_ALLTOALL;
    int32_t parts = gathers ? plan->info.ranks : 1;
    range.bytes /= (uint64_t)parts;
    for (int32_t part = 0; part < parts && plan->info.goal != XCCL_PLAN_CUSTOM; part++) {
        check_part(proof, part, range);
        range.offset += range.bytes;
    }
}
