/* Steps, and the faults that name them. */
#include "proof.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { WORK_OF_A_STEP = 100 };

void xccl_proof_fault(xccl_proof *proof, const char *format, ...)
{
    if (proof->status != XCCL_OK)
        return;
    char message[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    proof->status = xccl_fail(XCCL_INVALID_ARGUMENT, "%s", message);
}

xccl_event xccl_event_next(const xccl_proof *proof, const xccl_actor *actor,
                           const xccl_plan_operation *operation)
{
    return (xccl_event){.actor = actor,
                        .time = actor->clock[actor - proof->actors] + 1,
                        .call = proof->call,
                        .pass = actor->pass,
                        .operation = operation};
}

xccl_event xccl_event_take(xccl_proof *proof, xccl_actor *actor,
                           const xccl_plan_operation *operation)
{
    xccl_event event = xccl_event_next(proof, actor, operation);
    uint32_t *own = &actor->clock[actor - proof->actors];
    own[0] = own[proof->actor_count] = event.time;
    xccl_proof_spend(proof, WORK_OF_A_STEP);
    return event;
}

const xccl_event *xccl_event_keep(xccl_proof *proof, xccl_event event)
{
    xccl_event *kept = xccl_proof_allocate(proof, 1, sizeof *kept);
    if (kept)
        *kept = event;
    return kept;
}

bool xccl_event_precedes(const xccl_proof *proof, const xccl_event *event, const uint32_t *clock)
{
    return clock[event->actor - proof->actors] >= event->time;
}

xccl_plan_words xccl_event_name(const xccl_event *event)
{
    xccl_plan_words words;
    const xccl_actor *actor = event->actor;
    if (event->operation)
        words = xccl_plan_locate(actor->rank, actor->block, event->operation);
    else
        snprintf(words.text, sizeof words.text, "the caller on rank %d", actor->rank);
    size_t used = strlen(words.text);
    if (event->operation && event->operation->inner >= 0)
        used += (size_t)snprintf(words.text + used, sizeof words.text - used, " in pass %" PRIu64,
                                 event->pass);
    if (event->call > 1)
        snprintf(words.text + used, sizeof words.text - used, " of call %u", event->call);
    return words;
}
