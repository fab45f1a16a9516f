/* Spans of a kernel's own, for XCCL_TRACE. One thread makes both calls; each reads one word when
 * the communicator does not trace.
 *
 *     uint64_t begun = xccl_trace_begin(context);
 *     ...
 *     xccl_trace_end(context, begun, "normalise", team.block, row);
 */
#ifndef XCCL_DEVICE_TRACE_H
#define XCCL_DEVICE_TRACE_H

#include <xccl/device/target.h>

/* A place for an event, or `trace->capacity` if there is no room. */
XCCL_HELPER uint32_t xccl_trace_claim(xccl_trace_state *trace)
{
    uint64_t place = xccl_local_fetch_add(&trace->claimed, 1);
    if (place < trace->capacity)
        return (uint32_t)place;
    xccl_store_relaxed(trace->dropped,
                       place + 1 - trace->capacity); /* for a file written at exit */
    return (uint32_t)trace->capacity;
}

/* Pairs with the acquire of the host that writes the file. */
XCCL_HELPER void xccl_trace_publish(xccl_trace_event *event, uint64_t end)
{
    xccl_store_release(&event->end_ns, end);
}

/* Records a span from `begun` to now. */
XCCL_OUTLINE_HELPER void xccl_trace_record(xccl_trace_state *trace, xccl_trace_kind kind,
                                           uint64_t begun, const char *label, uint32_t lane,
                                           uint64_t value)
{
    uint64_t now = xccl_now_ns();
    uint32_t place = xccl_trace_claim(trace);
    if (place == trace->capacity)
        return;
    xccl_trace_event *event = &trace->events[place];
    event->begin_ns = begun;
    event->value = value;
    event->peer = -1;
    event->kind = (uint16_t)kind;
    event->lane = (uint16_t)lane;
    XCCL_NO_UNROLL
    for (uint32_t i = 0; i + 1 < sizeof event->label && label[i]; i++)
        event->label[i] = label[i];
    xccl_trace_publish(event, now);
}

XCCL_INLINE uint64_t xccl_trace_begin(const xccl_context *context)
{
    return context->trace ? xccl_now_ns() : 0;
}

/* `lane` picks the row in the viewer. The label is cut to 31 bytes. */
XCCL_INLINE void xccl_trace_end(const xccl_context *context, uint64_t begun, const char *label,
                                uint32_t lane, uint64_t value)
{
    if (begun)
        xccl_trace_record(context->trace, XCCL_TRACE_KERNEL_SPAN, begun, label, lane, value);
}

/* What xccl_spin_again calls, again and again, in a wait that began at `begun`. Thousands of
 * threads may wait for one peer, so waits that overlap share one event, and the thread that
 * replaces the peer's word extends it. The word holds the low bits of the event's end, above its
 * place plus 1. */
XCCL_HELPER void xccl_trace_waiting(xccl_trace_state *trace, uint64_t begun, int32_t peer)
{
    const uint32_t place_bits = 21;
    const uint64_t least_step_ns = 2000;
    uint64_t *word = &trace->waits[(uint32_t)peer < XCCL_MAX_RANKS ? peer + 1 : 0];
    uint64_t before = xccl_local_load_acquire(word);
    uint64_t now = xccl_now_ns();
    uint64_t age = (now - (before >> place_bits)) << place_bits >> place_bits;
    uint32_t place = (uint32_t)before & ((1u << place_bits) - 1);
    if (before != 0 &&
        (place == 0 || age < least_step_ns)) /* no place: another thread makes the event */
        return;
    bool overlaps = before != 0 && age <= now - begun;
    if (!xccl_local_replace(word, before, now << place_bits | (overlaps ? place : 0)))
        return;
    if (!overlaps)
        place = xccl_trace_claim(trace) + 1;
    if (place <= trace->capacity) {
        xccl_trace_event *event = &trace->events[place - 1];
        if (!overlaps) {
            event->begin_ns = begun;
            event->peer = peer;
            event->kind = XCCL_TRACE_KERNEL_WAIT;
        }
        xccl_trace_publish(event, now);
    }
    if (!overlaps)
        xccl_local_fetch_add_acquire_release(word, place);
}

#endif
