/* Who takes part in a proof, and which counters they share. */
#include "proof.h"

xccl_counter *xccl_counter_awaited(const xccl_proof *proof, int32_t rank,
                                   const xccl_plan_operation *operation, uint32_t element)
{
    if (operation->action == XCCL_PLAN_ACQUIRE)
        return &proof->ranks[rank].semaphores[operation->ids[element]];
    if (operation->action == XCCL_PLAN_WAIT)
        return &proof->ranks[rank].channels[operation->medium][operation->ids[element]];
    return NULL;
}

xccl_counter *xccl_counter_raised(const xccl_proof *proof, int32_t rank,
                                  const xccl_plan_operation *operation, uint32_t element)
{
    if (operation->action == XCCL_PLAN_RELEASE)
        return &proof->ranks[rank].semaphores[operation->ids[element]];
    if (operation->action != XCCL_PLAN_SIGNAL && !(operation->extras & XCCL_PLAN_SIGNALS))
        return NULL;
    xccl_plan_channel channel =
        proof->plan->ranks[rank].channels[operation->medium][operation->ids[element]];
    if (channel.partner < 0)
        return NULL;
    return &proof->ranks[channel.peer].channels[operation->medium][channel.partner];
}

static void add_lane(xccl_proof *proof, const xccl_actor *block, xccl_counter *channel)
{
    /* Blocks come in order, so this block's lane would be the latest. */
    if (channel->lanes && channel->lanes->block == block->block)
        return;
    xccl_actor *lane = &proof->actors[proof->actor_count++];
    *lane = (xccl_actor){.rank = block->rank, .block = block->block, .next_lane = channel->lanes};
    channel->lanes = lane;
}

static void note_users(xccl_proof *proof, const xccl_plan_cursor *at)
{
    const xccl_plan_operation *operation = at->operation;
    xccl_proof_rank *rank = &proof->ranks[at->rank];
    const xccl_actor *block = &rank->blocks[at->block];
    for (uint32_t i = 0; i < operation->id_count; i++) {
        xccl_counter *awaited = xccl_counter_awaited(proof, at->rank, operation, i);
        xccl_counter *raised = xccl_counter_raised(proof, at->rank, operation, i);
        if (awaited) {
            awaited->shared |= awaited->waiter && awaited->waiter != block;
            awaited->waiter = block;
        } else if (operation->medium == XCCL_PLAN_PORT) {
            add_lane(proof, block, &rank->channels[XCCL_PLAN_PORT][operation->ids[i]]);
        }
        if (raised) {
            raised->shared |= raised->signaller && raised->signaller != block;
            raised->signaller = block;
        }
    }
}

static void cast_rank(xccl_proof *proof, int32_t number)
{
    const xccl_plan_rank *program = &proof->plan->ranks[number];
    xccl_proof_rank *rank = &proof->ranks[number];
    rank->caller = &proof->actors[proof->actor_count++];
    rank->caller->rank = number;
    rank->blocks = rank->caller + 1;
    for (uint32_t block = 0; block < program->block_count; block++)
        proof->actors[proof->actor_count++] = (xccl_actor){.rank = number, .block = block};
    for (int medium = 0; medium < XCCL_PLAN_SWITCH; medium++) {
        rank->channels[medium] = &proof->counters[proof->counter_count];
        proof->counter_count += program->channel_count[medium];
    }
    rank->semaphores = &proof->counters[proof->counter_count];
    for (uint32_t i = 0; i < program->semaphore_count; i++)
        proof->counters[proof->counter_count++].initial = program->semaphores[i];
}

void xccl_proof_cast(xccl_proof *proof)
{
    const xccl_plan *plan = proof->plan;
    size_t most_actors = XCCL_CLOCK_STRIDE;
    size_t counters = 0;
    for (int32_t number = 0; number < plan->info.ranks; number++) {
        const xccl_plan_rank *rank = &plan->ranks[number];
        most_actors += 1 + rank->block_count;
        counters += rank->channel_count[XCCL_PLAN_MEMORY] + rank->channel_count[XCCL_PLAN_PORT] +
                    rank->semaphore_count;
    }
    for (xccl_plan_cursor at = {0}; xccl_plan_next(plan, &at);)
        most_actors += at.operation->medium == XCCL_PLAN_PORT ? at.operation->id_count : 0;
    proof->ranks =
        xccl_proof_take(proof, &proof->lasting, (size_t)plan->info.ranks, sizeof *proof->ranks);
    proof->actors = xccl_proof_take(proof, &proof->lasting, most_actors, sizeof *proof->actors);
    proof->counters = xccl_proof_take(proof, &proof->lasting, counters, sizeof *proof->counters);
    if (proof->status != XCCL_OK)
        return;

    for (int32_t rank = 0; rank < plan->info.ranks; rank++)
        cast_rank(proof, rank);
    for (xccl_plan_cursor at = {0}; xccl_plan_next(plan, &at);)
        note_users(proof, &at);
    proof->actor_count += -proof->actor_count % XCCL_CLOCK_STRIDE;
}
