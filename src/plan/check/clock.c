/* Vector clocks, and the copies of them that signals and packets carry.
 *
 * Copies take most of a proof's memory. So an actor's events share one until the actor learns
 * something, and a copy that nobody holds any more is used again. */
#include "proof.h"

#include <string.h>

xccl_snapshot *xccl_snapshot_create(xccl_proof *proof, xccl_pool *pool)
{
    return xccl_proof_take(proof, pool, 1, sizeof(xccl_snapshot) + xccl_clock_bytes(proof));
}

xccl_snapshot *xccl_snapshot_hold(xccl_proof *proof, xccl_actor *actor)
{
    if (!actor->snapshot) {
        xccl_snapshot *fresh = proof->spare_snapshots;
        if (fresh)
            proof->spare_snapshots = fresh->next_spare;
        else if (!(fresh = xccl_snapshot_create(proof, &proof->of_round)))
            return NULL;
        memcpy(fresh->clock, actor->clock, xccl_clock_bytes(proof));
        xccl_proof_spend(proof, proof->actor_count);
        fresh->holders = 1;
        actor->snapshot = fresh;
    }
    actor->snapshot->holders++;
    return actor->snapshot;
}

void xccl_snapshot_release(xccl_proof *proof, xccl_snapshot **held)
{
    xccl_snapshot *snapshot = *held;
    *held = NULL;
    if (!snapshot || --snapshot->holders > 0)
        return;
    snapshot->next_spare = proof->spare_snapshots;
    proof->spare_snapshots = snapshot;
}

static uint32_t later(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static void raise_clock(uint32_t *restrict own, const uint32_t *restrict other, size_t words)
{
    for (size_t at = 0; at < words; at += XCCL_CLOCK_STRIDE)
        for (size_t i = 0; i < XCCL_CLOCK_STRIDE; i++)
            own[at + i] = later(own[at + i], other[at + i]);
}

void xccl_actor_learn(xccl_proof *proof, xccl_actor *actor, const uint32_t *clock, uint32_t rows)
{
    size_t words = (size_t)rows * proof->actor_count;
    xccl_proof_spend(proof, words);
    xccl_snapshot_release(proof, &actor->snapshot);
    raise_clock(actor->clock, clock, words);
}

void xccl_actor_hear(xccl_proof *proof, xccl_actor *actor, const xccl_event *event, uint32_t rows)
{
    xccl_actor_learn(proof, actor, event->snapshot->clock, rows);
    uint32_t *word = &actor->clock[event->actor - proof->actors];
    for (uint32_t row = 0; row < rows; row++, word += proof->actor_count)
        *word = later(*word, event->told_time);
}
