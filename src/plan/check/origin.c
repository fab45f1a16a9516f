/* What a packet tells its reader.
 *
 * Warps make an operation's transfers side by side, and word by word. So a packet tells of what
 * came before its operation, and of the operation itself only that the words it was made from were
 * read. Clocks hold the first; the second is noted on those words. */
#include "proof.h"

#include <string.h>

enum { MOST_HOPS = 64 }; /* past it a packet tells less than it could, which proves nothing wrong */

const xccl_event *xccl_origin_record(xccl_proof *proof, xccl_event event, const xccl_event *before,
                                     const xccl_range *sources)
{
    xccl_origin *origins = xccl_proof_allocate(proof, event.operation->sources, sizeof *origins);
    if (!origins)
        return NULL;
    event.snapshot = before->snapshot;
    event.told_time = before->told_time;
    for (uint32_t i = 0; i < event.operation->sources; i++) {
        uint64_t unused = 0;
        const xccl_segment *segment = xccl_memory_at(proof, sources[i], 0, &unused);
        origins[i] = (xccl_origin){sources[i], NULL, 0};
        if (!sources[i].packets || segment->overwritten)
            continue;
        /* Packets that are made of packets pass on what those tell, so their clock is their own. */
        if (event.snapshot == before->snapshot) {
            event.snapshot = xccl_snapshot_create(proof, &proof->of_round);
            if (!event.snapshot)
                return NULL;
            memcpy(event.snapshot->clock, before->snapshot->clock, xccl_clock_bytes(proof));
        }
        xccl_segment_announce(proof, segment, &(xccl_actor){.clock = event.snapshot->clock});
        origins[i].write = segment->write;
        origins[i].skipped = (sources[i].offset - segment->written_at) / 2;
    }
    event.origins = origins;
    return xccl_event_keep(proof, event);
}

static bool is_sink(const xccl_event *reader, const xccl_range *operands, xccl_range range)
{
    const xccl_range *sinks = operands + reader->operation->sources;
    for (uint32_t i = 0; i < reader->operation->sinks; i++)
        if (sinks[i].rank == range.rank && sinks[i].buffer == range.buffer &&
            sinks[i].offset == range.offset && sinks[i].packets == range.packets)
            return true;
    return false;
}

static void follow(xccl_proof *proof, const xccl_event *reader, const xccl_range *operands,
                   const xccl_event *write, uint64_t skipped, int hops)
{
    for (uint32_t i = 0; i < write->operation->sources && proof->status == XCCL_OK; i++) {
        xccl_origin origin = write->origins[i];
        origin.range.offset += skipped << origin.range.packets;
        origin.range.bytes = operands->bytes;
        xccl_memory_vouch(proof, origin.range, write, reader,
                          is_sink(reader, operands, origin.range));
        if (origin.write && hops < MOST_HOPS)
            follow(proof, reader, operands, origin.write, origin.skipped + skipped, hops + 1);
    }
}

void xccl_origin_follow(xccl_proof *proof, const xccl_event *reader, const xccl_range *operands)
{
    for (uint32_t i = 0; i < reader->operation->sources && proof->status == XCCL_OK; i++) {
        uint64_t unused = 0;
        const xccl_segment *segment = xccl_memory_at(proof, operands[i], 0, &unused);
        if (operands[i].packets && !segment->overwritten)
            follow(proof, reader, operands, segment->write,
                   (operands[i].offset - segment->written_at) / 2, 1);
    }
}
