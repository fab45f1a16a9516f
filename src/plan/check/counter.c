/* Signals and waits.
 *
 * With one block at each end, the n-th wait follows the n-th signal. Where blocks share an end,
 * timing decides which signals a wait takes, and it learns only what holds for every choice. That
 * needs the signals which this round plays later, so rounds repeat until the clocks settle. */
#include "proof.h"

#include <stdlib.h>
#include <string.h>

static xccl_event *append(xccl_proof *proof, xccl_event_list *list, xccl_event event)
{
    xccl_event *of = xccl_proof_make_room(proof, &proof->lasting, list->of, list->known,
                                          &list->capacity, sizeof event);
    if (!of)
        return NULL;
    list->of = of;
    of[list->known] = event;
    return &of[list->known++];
}

static xccl_event *shared_entry_for(xccl_proof *proof, xccl_event_list *list, xccl_event event)
{
    for (size_t i = 0; proof->round > 0 && i < list->known; i++)
        if (list->of[i].actor == event.actor && list->of[i].time == event.time)
            return xccl_proof_spend(proof, i) ? &list->of[i] : NULL;
    event.snapshot = xccl_snapshot_create(proof, &proof->lasting);
    return event.snapshot ? append(proof, list, event) : NULL;
}

/* The entry keeps the whole clock, for the next round. */
static void record_shared(xccl_proof *proof, xccl_event_list *list, xccl_event event,
                          const uint32_t *clock)
{
    xccl_event *entry = shared_entry_for(proof, list, event);
    if (!entry)
        return;
    proof->unsettled |= memcmp(entry->snapshot->clock, clock, xccl_clock_bytes(proof)) != 0;
    memcpy(entry->snapshot->clock, clock, xccl_clock_bytes(proof));
    list->done++;
}

/* The one wait that takes the signal releases its snapshot. */
static void record_private(xccl_proof *proof, xccl_event_list *list, xccl_event event,
                           xccl_actor *actor)
{
    event.snapshot = xccl_snapshot_hold(proof, actor);
    event.told_time = event.time;
    list->known = list->done;
    list->done += event.snapshot && append(proof, list, event);
}

void xccl_counter_signal(xccl_proof *proof, xccl_counter *counter, xccl_actor *actor,
                         const xccl_plan_operation *operation)
{
    xccl_event event = xccl_event_take(proof, actor, operation);
    if (!counter || !counter->waiter)
        return;
    if (counter->shared)
        record_shared(proof, &counter->signals, event, actor->clock);
    else
        record_private(proof, &counter->signals, event, actor);
}

static int compare_times(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* At least `arrived` of the signals that do not follow the wait have come. So of each actor it
 * knows as much as the signal that comes at that place, when they are sorted by what they know. */
static void learn_from_any(xccl_proof *proof, const xccl_event_list *signals, size_t arrived,
                           const xccl_event *wait, xccl_actor *actor)
{
    const uint32_t **clocks = malloc(signals->known * (sizeof *clocks + sizeof(uint32_t)));
    if (!clocks) {
        proof->status = xccl_fail(XCCL_NO_MEMORY, "out of memory for the proof");
        return;
    }
    uint32_t *later = (uint32_t *)(clocks + signals->known);
    xccl_snapshot_release(proof, &actor->snapshot);
    size_t count = 0;
    for (size_t i = 0; i < signals->known; i++)
        if (!xccl_event_precedes(proof, wait, signals->of[i].snapshot->clock))
            clocks[count++] = signals->of[i].snapshot->clock;
    for (size_t word = 0; word < 2 * (size_t)proof->actor_count && arrived <= count; word++) {
        size_t news = 0;
        for (size_t i = 0; i < count; i++)
            if (clocks[i][word] > actor->clock[word])
                later[news++] = clocks[i][word];
        if (!xccl_proof_spend(proof, 2 * count) || count - news >= arrived)
            continue;
        xccl_proof_spend(proof, 50 * news);
        qsort(later, news, sizeof *later, compare_times);
        actor->clock[word] = later[arrived - (count - news) - 1];
    }
    free(clocks);
}

static bool wait_on_shared(xccl_proof *proof, xccl_counter *counter, xccl_actor *actor,
                           xccl_event event)
{
    /* This wait's place among all waits, at the earliest and at the latest. */
    const uint32_t *claim = actor->element ? actor->claim : actor->clock;
    size_t earliest = 1;
    size_t latest = proof->round == 0;
    for (size_t i = 0; i < counter->waits.known; i++) {
        earliest += xccl_event_precedes(proof, &counter->waits.of[i], claim);
        latest += !xccl_event_precedes(proof, &event, counter->waits.of[i].snapshot->clock);
    }
    if (!xccl_proof_spend(proof, 4 * counter->waits.known) ||
        counter->initial + counter->signals.done < latest)
        return false;
    record_shared(proof, &counter->waits, event, claim);
    if (earliest > counter->initial)
        learn_from_any(proof, &counter->signals, earliest - counter->initial, &event, actor);
    return true;
}

/* What a list's earlier waits teach does not order its later ones. Only the actor's own time goes
 * on, so that a counter named twice gives two places. */
static bool keep_claim(xccl_proof *proof, xccl_actor *actor)
{
    size_t words = 2 * (size_t)proof->actor_count;
    size_t own = (size_t)(actor - proof->actors);
    if (!actor->claim)
        actor->claim = xccl_proof_allocate(proof, words, sizeof *actor->claim);
    if (!actor->claim)
        return false;
    if (actor->element == 0)
        memcpy(actor->claim, actor->clock, words * sizeof *actor->claim);
    actor->claim[own] = actor->clock[own];
    return true;
}

bool xccl_counter_wait(xccl_proof *proof, xccl_counter *counter, xccl_actor *actor,
                       const xccl_plan_operation *operation)
{
    if (counter->initial + counter->signals.done <= counter->waits.done)
        return false;
    if (operation->id_count > 1 && !keep_claim(proof, actor))
        return false;
    if (counter->shared) {
        if (!wait_on_shared(proof, counter, actor, xccl_event_next(proof, actor, operation)))
            return false;
    } else if (++counter->waits.done > counter->initial) {
        xccl_event *signal = &counter->signals.of[counter->waits.done - counter->initial - 1];
        xccl_actor_hear(proof, actor, signal, 2);
        xccl_snapshot_release(proof, &signal->snapshot);
    }
    xccl_event_take(proof, actor, operation);
    return true;
}

void xccl_counter_check_balance(xccl_proof *proof, const xccl_counter *counter)
{
    size_t signals = counter->signals.done;
    size_t waits = counter->waits.done;
    if (waits > 0 && signals > waits)
        xccl_proof_fault(proof,
                         "left-over signal: %s sends one of %zu signals, but rank %d, block %u "
                         "takes %zu, so a later call's wait ends too early",
                         xccl_event_name(&counter->signals.of[signals - 1]).text, signals,
                         counter->waiter->rank, counter->waiter->block, waits);
    if (signals < waits)
        xccl_proof_fault(proof,
                         "deadlock in a later call: rank %d, block %u has a sem_acquire operation "
                         "whose semaphore is taken %zu times in a call, and released %zu times",
                         counter->waiter->rank, counter->waiter->block, waits, signals);
}
