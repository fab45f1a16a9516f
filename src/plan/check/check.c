/* The rounds of a proof, and the calls of a round. */
#include "proof.h"

/* The third call is the first to reuse a half of a double scratch. */
enum { CALLS = 3 };

static void start_round(xccl_proof *proof)
{
    proof->unsettled = false;
    proof->spare_snapshots = NULL;
    xccl_pool_release(&proof->of_round);
    size_t words = 2 * (size_t)proof->actor_count;
    uint32_t *clocks = xccl_proof_allocate(proof, proof->actor_count * words, sizeof *clocks);
    for (uint32_t i = 0; clocks && i < proof->actor_count; i++) {
        proof->actors[i].clock = clocks + i * words;
        proof->actors[i].snapshot = NULL;
        proof->actors[i].claim = NULL;
        proof->actors[i].posted_at = 0;
    }
    for (size_t i = 0; i < proof->counter_count; i++)
        proof->counters[i].signals.done = proof->counters[i].waits.done = 0;
    for (int32_t number = 0; number < proof->plan->info.ranks; number++) {
        xccl_proof_rank *rank = &proof->ranks[number];
        rank->source = -1;
        rank->gates = xccl_proof_allocate(proof, XCCL_PLAN_BARRIERS, sizeof *rank->gates);
        for (int buffer = 0; buffer < XCCL_PLAN_BUFFERS; buffer++)
            rank->buffers[buffer] =
                (xccl_segments){xccl_proof_allocate(proof, 1, sizeof(xccl_segment)), 1, 1};
    }
}

static void play_round(xccl_proof *proof)
{
    int32_t ranks = proof->plan->info.ranks;
    start_round(proof);
    for (proof->call = 1; proof->call <= CALLS && proof->status == XCCL_OK; proof->call++) {
        for (int32_t rank = 0; rank < ranks; rank++)
            xccl_caller_begin(proof, rank);
        xccl_proof_run_blocks(proof);
        for (int32_t rank = 0; rank < ranks && proof->status == XCCL_OK; rank++)
            xccl_caller_end(proof, rank);
        for (size_t i = 0; i < proof->counter_count && proof->status == XCCL_OK; i++)
            xccl_counter_check_balance(proof, &proof->counters[i]);
    }
}

static void check_reduce_ops(xccl_proof *proof)
{
    const xccl_plan *plan = proof->plan;
    for (xccl_plan_cursor at = {0};
         plan->info.goal != XCCL_PLAN_CUSTOM && xccl_plan_next(plan, &at);)
        if (at.operation->sources > 1 && at.operation->op != plan->info.op)
            xccl_proof_fault(proof,
                             "wrong result: %s has another reduce_op than the last reduction",
                             xccl_plan_locate(at.rank, at.block, at.operation).text);
}

xccl_status xccl_plan_check(const xccl_plan *plan, size_t bytes, int *sources)
{
    xccl_status status = xccl_plan_takes(plan, bytes);
    if (status != XCCL_OK)
        return status;
    if (bytes == 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "a message of 0 bytes proves nothing");
    xccl_proof proof = {.plan = plan, .scale = xccl_plan_scale_for(plan, bytes), .unsettled = true};
    check_reduce_ops(&proof);
    xccl_proof_cast(&proof);
    for (; proof.unsettled && proof.status == XCCL_OK; proof.round++)
        play_round(&proof);
    for (int32_t rank = 0; sources && proof.status == XCCL_OK && rank < plan->info.ranks; rank++)
        sources[rank] = proof.ranks[rank].source;
    xccl_pool_release(&proof.of_round);
    xccl_pool_release(&proof.lasting);
    return proof.status;
}
