/* Each buffer's history, and the races in it. */
#include "proof.h"

#include <inttypes.h>
#include <string.h>

static uint64_t spread_of(xccl_range range)
{
    return range.packets ? 2 : 1;
}

static size_t index_at(const xccl_segments *segments, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = segments->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (segments->of[middle].begin <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* The index of the segment that now begins at `offset`. */
static size_t split(xccl_proof *proof, xccl_segments *segments, uint64_t offset)
{
    size_t index = index_at(segments, offset);
    if (segments->of[index].begin == offset)
        return index;
    xccl_segment *of = xccl_proof_make_room(proof, &proof->of_round, segments->of, segments->count,
                                            &segments->capacity, sizeof *of);
    if (!of)
        return 0;
    xccl_proof_spend(proof, 2 * (segments->count - index));
    memmove(&of[index + 1], &of[index], (segments->count++ - index) * sizeof *of);
    of[index + 1].begin = offset;
    segments->of = of;
    return index + 1;
}

xccl_segment *xccl_memory_cut(xccl_proof *proof, xccl_range range, size_t *count)
{
    xccl_segments *segments = &proof->ranks[range.rank].buffers[range.buffer];
    size_t first = split(proof, segments, range.offset);
    size_t end = split(proof, segments, range.offset + spread_of(range) * range.bytes);
    *count = proof->status == XCCL_OK ? end - first : 0;
    xccl_proof_spend(proof, 50 * (*count + 1));
    return &segments->of[first];
}

const xccl_segment *xccl_memory_at(const xccl_proof *proof, xccl_range range, uint64_t offset,
                                   uint64_t *bytes)
{
    const xccl_segments *segments = &proof->ranks[range.rank].buffers[range.buffer];
    uint64_t spread = spread_of(range);
    uint64_t place = range.offset + spread * offset;
    size_t index = index_at(segments, place);
    *bytes = range.bytes - offset;
    if (index + 1 < segments->count)
        *bytes = xccl_min(*bytes, (segments->of[index + 1].begin - place + spread - 1) / spread);
    return &segments->of[index];
}

bool xccl_memory_has_packets(xccl_proof *proof, xccl_range range)
{
    size_t count = 0;
    const xccl_segment *segments = xccl_memory_cut(proof, range, &count);
    for (size_t i = 0; i < count; i++)
        if (segments[i].flag != proof->call)
            return false;
    return true;
}

void xccl_segment_announce(xccl_proof *proof, const xccl_segment *segment, xccl_actor *actor)
{
    /* In a plan that shares plain data too, the interpreter puts fences around packets. */
    uint32_t rows = proof->plan->traits.plain_remote ? 2 : 1;
    if (!segment->overwritten)
        xccl_actor_hear(proof, actor, segment->write, rows);
}

void xccl_memory_receive(xccl_proof *proof, xccl_range range, xccl_actor *actor)
{
    size_t count = 0;
    const xccl_segment *segments = xccl_memory_cut(proof, range, &count);
    for (size_t i = 0; i < count; i++)
        xccl_segment_announce(proof, &segments[i], actor);
}

static void require_order(xccl_proof *proof, xccl_range range, const xccl_segment *segment,
                          const xccl_event *earlier, const xccl_event *later, const char *verb)
{
    bool wrote = earlier == segment->write;
    const uint32_t *clock = later->actor->clock;
    if (!earlier || xccl_event_precedes(proof, earlier,
                                        clock + (wrote && !segment->flag ? proof->actor_count : 0)))
        return;
    /* What follows a reading of packets follows their writing. */
    for (const xccl_reading *read = segment->reads; wrote && segment->flag && read;
         read = read->earlier)
        if (xccl_event_precedes(proof, read->event, clock))
            return;
    xccl_proof_fault(
        proof,
        "race: %s %s bytes %" PRIu64 " to %" PRIu64 " of the %s of rank %d, which %s %s, and %s",
        xccl_event_name(later).text, verb, segment->begin, segment[1].begin - 1,
        xccl_plan_buffer_name(range.buffer), range.rank, xccl_event_name(earlier).text,
        wrote ? "writes" : "reads",
        xccl_event_precedes(proof, earlier, clock) ? "a packet does not order plain data"
                                                   : "nothing orders the two");
}

static void add_reading(xccl_proof *proof, xccl_segment *segment, const xccl_event *event)
{
    xccl_reading *reading = xccl_proof_allocate(proof, 1, sizeof *reading);
    if (!reading)
        return;
    /* An actor's reading stands for its earlier ones, but not for those of the same operation. */
    const xccl_reading *last = segment->reads;
    bool replaces = last && !last->vouches_for && last->event->actor == event->actor &&
                    (last->event->operation != event->operation ||
                     last->event->call != event->call || last->event->pass != event->pass);
    *reading = (xccl_reading){.event = event,
                              .earlier = replaces ? segment->reads->earlier : segment->reads};
    segment->reads = reading;
}

void xccl_memory_read(xccl_proof *proof, xccl_range range, bool awaited, const xccl_event *event)
{
    size_t count = 0;
    xccl_segment *segments = xccl_memory_cut(proof, range, &count);
    for (size_t i = 0; i < count; i++) {
        if (!awaited || segments[i].overwritten)
            require_order(proof, range, &segments[i], segments[i].write, event, "reads");
        add_reading(proof, &segments[i], event);
    }
}

static bool same_step(const xccl_event *a, const xccl_event *b)
{
    return a->actor == b->actor && a->time == b->time;
}

/* The step that read the bytes themselves. */
static const xccl_event *reader_of(const xccl_reading *reading)
{
    return reading->vouches_for ? reading->vouches_for : reading->event;
}

void xccl_memory_vouch(xccl_proof *proof, xccl_range range, const xccl_event *sender,
                       const xccl_event *reader, bool in_step)
{
    size_t count = 0;
    xccl_segment *segments = xccl_memory_cut(proof, range, &count);
    for (xccl_segment *segment = segments; segment < segments + count; segment++) {
        const xccl_reading *read = segment->reads;
        while (read && xccl_proof_spend(proof, 4) && !same_step(reader_of(read), sender))
            read = read->earlier;
        xccl_reading *note = read ? xccl_proof_allocate(proof, 1, sizeof *note) : NULL;
        if (!note)
            continue;
        *note = (xccl_reading){reader, segment->reads, reader_of(read), in_step};
        segment->reads = note;
    }
}

static bool is_vouched_for(xccl_proof *proof, const xccl_segment *segment, const xccl_event *read,
                           const xccl_event *write)
{
    for (const xccl_reading *note = segment->reads; note && xccl_proof_spend(proof, 4);
         note = note->earlier)
        if (note->vouches_for && same_step(note->vouches_for, read) &&
            (same_step(note->event, write)
                 ? note->in_step
                 : xccl_event_precedes(proof, note->event, write->actor->clock)))
            return true;
    return false;
}

void xccl_memory_write(xccl_proof *proof, xccl_range range, xccl_value value,
                       const xccl_event *event)
{
    uint32_t flag = range.packets ? proof->call : 0;
    value.shift -= (int64_t)(range.offset / spread_of(range));
    size_t count = 0;
    xccl_segment *segments = xccl_memory_cut(proof, range, &count);
    for (xccl_segment *segment = segments; segment < segments + count; segment++) {
        require_order(proof, range, segment, segment->write, event, "writes");
        /* Storing the same packets again disturbs no reader, but must precede the next write. */
        if (flag && segment->flag == flag && xccl_value_same(segment->value, value)) {
            add_reading(proof, segment, event);
            continue;
        }
        for (const xccl_reading *read = segment->reads; read; read = read->earlier)
            if (!read->vouches_for && !is_vouched_for(proof, segment, read->event, event))
                require_order(proof, range, segment, read->event, event, "writes");
        bool overwritten = segment->write && (!segment->flag || segment->flag == flag);
        *segment =
            (xccl_segment){segment->begin, value, flag, overwritten, event, NULL, range.offset};
    }
}
