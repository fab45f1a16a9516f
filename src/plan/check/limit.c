/* What a proof may cost, and why one is given up. */
#include "proof.h"

#include <inttypes.h>
#include <string.h>

/* The pools, the plan's among them, leave a margin for the allocator and the program. */
enum { STATED_MEGABYTES = 512, MOST_POOL_BYTES = 460 * 1000 * 1000 };

/* A few seconds' worth. A unit is about one word of a clock. */
static const uint64_t most_work = 8000000000;

static uint64_t most_passes(const xccl_proof *proof)
{
    uint64_t most = 0;
    for (xccl_plan_cursor at = {0}; xccl_plan_next(proof->plan, &at);) {
        const xccl_plan_operation *operation = at.operation;
        uint64_t passes = operation->body ? xccl_plan_passes(&proof->scale, operation->body_chunks,
                                                             operation->cut.unit)
                                          : 0;
        most = passes > most ? passes : most;
    }
    return most;
}

/* The message's size matters only through the passes of pipelines, once the blocks have begun. */
static void give_up(xccl_proof *proof, const char *cost)
{
    const xccl_plan *plan = proof->plan;
    uint64_t passes = proof->call ? most_passes(proof) : 0;
    uint32_t blocks = 0;
    for (int32_t rank = 0; rank < plan->info.ranks; rank++)
        blocks += plan->ranks[rank].block_count;
    if (passes > 1)
        proof->status =
            xccl_fail(XCCL_UNSUPPORTED,
                      "the proof needs %s to follow %u blocks on %d ranks through %" PRIu64
                      " passes; use a smaller message or a larger unit_size",
                      cost, blocks, plan->info.ranks, passes);
    else
        proof->status = xccl_fail(
            XCCL_UNSUPPORTED,
            "the proof needs %s to follow %u blocks on %d ranks; use fewer blocks%s or operations",
            cost, blocks, plan->info.ranks, plan->traits.ports ? ", port channels" : "");
}

bool xccl_proof_spend(xccl_proof *proof, uint64_t work)
{
    proof->work += work;
    if (proof->work > most_work && proof->status == XCCL_OK)
        give_up(proof, "too many steps");
    return proof->status == XCCL_OK;
}

void *xccl_proof_take(xccl_proof *proof, xccl_pool *pool, size_t count, size_t size)
{
    if (proof->status != XCCL_OK)
        return NULL;
    size_t held = proof->plan->pool.total + proof->lasting.total + proof->of_round.total;
    if (held + count * size > MOST_POOL_BYTES) {
        give_up(proof, "more than 512 MB");
        return NULL;
    }
    void *memory = xccl_pool_take(pool, count, size);
    if (!memory)
        proof->status = xccl_fail(XCCL_NO_MEMORY,
                                  "out of memory: the proof may need up to %d MB; raise the "
                                  "process's memory limit",
                                  STATED_MEGABYTES);
    return memory;
}

void *xccl_proof_allocate(xccl_proof *proof, size_t count, size_t size)
{
    return xccl_proof_take(proof, &proof->of_round, count, size);
}

void *xccl_proof_make_room(xccl_proof *proof, xccl_pool *pool, void *items, size_t count,
                           size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    void *larger = xccl_proof_take(proof, pool, 2 * count + 4, size);
    if (larger)
        *capacity = 2 * count + 4;
    return larger && count ? memcpy(larger, items, count * size) : larger;
}
