/* Runs a plan. Each block takes its steps in order, and its threads meet after each.
 *
 * Every warp runs every step, so a step should cost few instructions. The threads place all
 * operands at once, one each, and a step then finds its addresses in shared memory. */
#include "links.h"
#include "packets.h"
#include "settle.h"

#include <xccl/device/switch_channel.h>
#include <xccl/device/trace.h>

/* What a kernel holds code for. Each addition takes registers from the rest, and a kernel that
 * spills them is up to a third slower: all threads' spills crowd the data out of the cache. */
typedef enum repertoire {
    MEMORY_CHANNELS, /* with aligned operands, and a program that shared memory holds */
    ALL_CHANNELS,    /* the same, with ports and switches */
    EVERYTHING
} repertoire;

/* One block in one call. */
typedef struct machine {
    const xccl_plan_arguments *run;
    repertoire knows; /* a constant */
    xccl_reduction reduction;
    xccl_plan_work *work;
    const xccl_plan_program *program;
    bool traces; /* this thread records the block's steps */
} machine;

XCCL_INLINE xccl_plan_program *program_at(const xccl_plan_arguments *run, uint64_t block)
{
    return (xccl_plan_program *)(void *)(run->programs + block * run->program_bytes);
}

XCCL_INLINE const xccl_plan_end *ends_of(const machine *self, xccl_team team)
{
    const void *ends = (const uint8_t *)program_at(self->run, team.block) + self->run->ends_at;
    return (const xccl_plan_end *)ends;
}

XCCL_INLINE const xccl_plan_link *links_of(const machine *self)
{
    const void *links = (const uint8_t *)self->program + self->run->links_at;
    return (const xccl_plan_link *)links;
}

/* Works out where `count` ends from `first` on lie. The block must meet before it uses them. */
XCCL_INLINE void place_ends(const machine *self, uint32_t first, uint32_t count, uint64_t call,
                            uint64_t pass, xccl_team team)
{
    const xccl_plan_arguments *run = self->run;
    XCCL_NO_UNROLL
    for (uint32_t i = team.threads - 1 - team.thread; i < count; i += team.threads) {
        xccl_plan_end end = ends_of(self, team)[first + i];
        end.cut.pass = pass;
        xccl_span span = xccl_plan_place(&run->scale, end.chunks, end.cut, call);
        if (run->slice) {
            uint64_t skipped = end.copy * run->slice;
            span.offset += skipped << end.chunks.packets;
            span.bytes = xccl_remaining(span.bytes, skipped, run->slice);
        }
        /* A pass past an operand's end moves nothing, from an offset that may be out of range. */
        self->work->ends[i] = (uint8_t *)((uintptr_t)end.buffer + (span.bytes ? span.offset : 0));
        self->work->bytes[i] = span.bytes;
    }
}

/* Of one of a step's ends, in its buffer. */
XCCL_INLINE uint64_t offset_of(const machine *self, const xccl_plan_step *step, uint32_t end,
                               xccl_team team)
{
    return (uintptr_t)self->work->ends[step->first_place + end] -
           (uintptr_t)ends_of(self, team)[step->first_end + end].buffer;
}

XCCL_INLINE xccl_switch_end switch_end(const machine *self, const xccl_plan_step *step,
                                       const xccl_switch_channel_handle *channel, uint32_t end,
                                       xccl_team team)
{
    xccl_switch_end place = {channel, channel
                                          ? offset_of(self, step, end, team)
                                          : (uintptr_t)self->work->ends[step->first_place + end]};
    return place;
}

/* `lean` is a constant, and says that all is aligned. Then four sources go at a time, as eight
 * would spill registers. */
XCCL_INLINE void combine_plain(xccl_reduction reduction, xccl_ends ends, uint64_t bytes, bool lean,
                               bool aligned, xccl_team team)
{
    const xccl_reduction identity = xccl_reduction_fixed(XCCL_UINT64, XCCL_SUM);
    if (ends.sources == 1 && lean)
        xccl_combine_vectors(identity, ends, bytes, 1, XCCL_COPY_DEPTH, 0, team);
    else if (ends.sources == 1)
        xccl_spread_hinted(ends, bytes, aligned, 0, team);
    else if (!lean)
        xccl_combine_hinted(reduction, ends, bytes, aligned, 0, team);
    else if (!reduction.fixed) /* its calls take most of the registers */
        xccl_combine_vectors(reduction, ends, bytes, 1, 1, 0, team);
    else if (ends.sources == 2)
        xccl_combine_vectors(reduction, ends, bytes, 2, 2, 0, team);
    else
        xccl_combine_vectors(reduction, ends, bytes, 4, 1, 0, team);
}

/* `group` is the part of the block that takes this transfer. */
XCCL_INLINE bool transfer(const machine *self, const xccl_plan_step *step, uint32_t index,
                          xccl_team group, xccl_team team)
{
    const xccl_plan_arguments *run = self->run;
    uint32_t first = index * (uint32_t)(step->sources + step->sinks);
    uint8_t *const *from = &self->work->ends[step->first_place + first];
    xccl_ends ends = {from + step->sources, (const uint8_t *const *)from, step->sinks,
                      step->sources};
    uint64_t bytes = self->work->bytes[step->first_place + first];
    xccl_reduction reduction = self->reduction;
    if (!reduction.fixed && step->op != XCCL_SUM)
        reduction.op = step->op;

    if (step->kind == XCCL_STEP_PACKETS) {
        packet_transfer packets = {run->context,      ends,  step->packet_sources,
                                   step->plain_sinks, bytes, flag_of(self->work->call)};
        return self->knows < EVERYTHING
                   ? combine_packet_words(reduction, &packets, group)
                   : combine_packets(reduction, &packets, run->aligned, run->fences_packets, group);
    }
    if (self->knows >= ALL_CHANNELS && step->kind == XCCL_STEP_SWITCH)
        return xccl_switch_move(
            switch_end(self, step, step->to_switch, first + (uint32_t)step->sources, team),
            switch_end(self, step, step->from_switch, first, team), reduction, bytes, group);
    combine_plain(reduction, ends, bytes, XCCL_ON_GPU && self->knows < EVERYTHING, run->aligned,
                  group);
    return true;
}

/* `number` / `step->count`, without the dozens of instructions that a division takes. */
XCCL_INLINE uint32_t by_count(const xccl_plan_step *step, uint32_t number)
{
    return number * step->reciprocal >> XCCL_PLAN_RECIPROCAL_BITS;
}

/* The block's warps share out the transfers, so that short ones overlap and every link is busy. */
XCCL_INLINE bool move(const machine *self, const xccl_plan_step *step, xccl_team team)
{
    uint32_t warps = team.threads / XCCL_WARP_THREADS;
    uint32_t warp = team.thread / XCCL_WARP_THREADS;
    uint32_t group_warps = warps > step->count ? by_count(step, warps) : 1;
    uint32_t place = by_count(step, warp); /* of this warp in its group */
    xccl_team group = xccl_team_block(team);
    group.threads = group_warps * XCCL_WARP_THREADS;
    group.thread = place * XCCL_WARP_THREADS + team.thread % XCCL_WARP_THREADS;
    if (place >= group_warps)
        return true;
    XCCL_NO_UNROLL
    for (uint32_t index = warp - place * step->count; index < step->count; index += warps)
        if (!transfer(self, step, index, group, team))
            return false;
    return true;
}

XCCL_INLINE bool post(const machine *self, const xccl_plan_step *step, xccl_team team)
{
    uint32_t threads = step->in_turn ? 1 : team.threads;
    bool puts = step->request & XCCL_REQUEST_PUT;
    XCCL_NO_UNROLL
    for (uint32_t i = team.thread; i < step->count && team.thread < threads; i += threads) {
        uint64_t from = puts ? offset_of(self, step, 2 * i, team) : 0;
        uint64_t to = puts ? offset_of(self, step, 2 * i + 1, team) : 0;
        uint64_t bytes = puts ? self->work->bytes[step->first_place + 2 * i] : 0;
        if (!xccl_port_request(&links_of(self)[step->first_link + i], step->request, to, from,
                               bytes << step->packet_sources, step->signals))
            return false;
    }
    return true;
}

/* False for a thread whose part failed. */
XCCL_INLINE bool act(const machine *self, const xccl_plan_step *step, xccl_team team)
{
    if (step->kind == XCCL_STEP_SIGNALS)
        return signal_and_wait(links_of(self), step, team);
    if (step->kind >= XCCL_STEP_MOVE)
        return move(self, step, team);
    if (self->knows >= ALL_CHANNELS && step->kind == XCCL_STEP_POST)
        return post(self, step, team);
    return team.thread != 0 ||
           xccl_grid_arrive_and_wait(self->run->context, step->gate, step->gate + 1, step->count);
}

/* Every operation of every pass goes through here. All threads get the same answer. */
XCCL_INLINE bool take_step(const machine *self, const xccl_plan_step *step, xccl_team team)
{
    if (self->traces)
        self->work->begun = xccl_trace_begin(self->run->context);
    bool fences = self->knows >= ALL_CHANNELS && self->run->fences_switch;
    if (fences)
        xccl_switch_fence_block(team);
    bool ok = act(self, step, team);
    if (fences)
        xccl_switch_fence_block(team);
    ok = xccl_block_all(ok, team);
    if (self->traces)
        xccl_trace_end(self->run->context, self->work->begun, step->name, team.block,
                       step->position);
    return ok;
}

XCCL_INLINE bool take_steps(const machine *self, xccl_team team)
{
    const xccl_plan_step *steps = (const xccl_plan_step *)(const void *)(self->program + 1);
    uint64_t pass = 0;
    XCCL_NO_UNROLL
    for (uint32_t at = 0; at < (uint32_t)self->program->steps; at++) {
        const xccl_plan_step *step = &steps[at];
        if (step->places) {
            place_ends(self, step->first_end, step->places, self->work->call, pass, team);
            xccl_block_sync(team);
        }
        if (!take_step(self, step, team))
            return false;
        if (step->repeats && ++pass * step->unit < step->chunks * self->run->scale.chunk)
            at -= step->repeats;
        else if (step->repeats)
            pass = 0;
    }
    return true;
}

/* A small call launches fewer blocks, which count it for the others too. */
XCCL_INLINE void count_call(const xccl_plan_arguments *run, uint64_t call, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t block = team.block + team.thread * team.blocks; block < run->program_count;
         block += team.threads * team.blocks) {
        program_at(run, block)->calls = call + 1;
        program_at(run, block)->last_chunk = run->scale.chunk;
    }
}

/* Each of these jobs waits for memory, so different warps do them. False if the communicator has
 * failed before. */
XCCL_INLINE bool begin(machine *self, xccl_team team)
{
    const xccl_plan_arguments *run = self->run;
    const xccl_plan_program *stored = self->program;
    xccl_plan_work *work = self->work;
    uint32_t quarter = team.threads / 4;
    if (team.thread < run->first_fences)
        xccl_fence(); /* releases the caller's writes, through this thread's first signal */

    bool places = team.threads - 1 - team.thread < run->first_places;
    uint64_t call = places || team.thread == quarter ? stored->calls : 0;
    bool healthy = true;
    if (team.thread == quarter) {
        uint64_t last_chunk = stored->last_chunk;
        const xccl_trace_state *trace = run->context->trace;
        healthy = !xccl_failed(run->context);
        work->call = call;
        work->last_chunk = last_chunk;
        work->trace = trace;
    }
    if (self->knows < EVERYTHING || run->caches_program) {
        xccl_team copiers = {team.thread - 2 * quarter, quarter ? quarter : 1, 0, 1, team.host};
        if (copiers.thread < copiers.threads)
            xccl_copy_vectors((uint8_t *)(work + 1), (const uint8_t *)stored, run->ends_at, 0,
                              copiers);
        self->program = (const xccl_plan_program *)(const void *)(work + 1);
    }
    place_ends(self, 0, run->first_places, call, 0, team);
    healthy = xccl_block_all(healthy, team);
    self->traces = team.thread == 0 && work->trace;
    return healthy;
}

XCCL_INLINE void interpret(const xccl_plan_arguments *run, repertoire knows,
                           xccl_reduction reduction, xccl_team team)
{
    xccl_plan_work *work = (xccl_plan_work *)xccl_shared_memory(team);
    machine self = {run, knows, reduction, work, program_at(run, team.block), false};
    if (!begin(&self, team)) {
        xccl_give_up(run->context);
        return;
    }
    count_call(run, work->call, team);
    bool ok = settle(run, work, knows >= ALL_CHANNELS, team) && take_steps(&self, team);
    if (!ok && team.thread == 0)
        xccl_blame(run->context, "a plan", work->call + 1);
}

#define INTERPRETER(name, knows, reduction)                                      \
    XCCL_INLINE void name##_body(const xccl_plan_arguments *run, xccl_team team) \
    {                                                                            \
        interpret(run, knows, reduction, team);                                  \
    }                                                                            \
    XCCL_KERNEL(name, xccl_plan_arguments, name##_body)

#define SUM_INTERPRETER(name, knows, dtype) \
    INTERPRETER(name, knows, xccl_reduction_fixed(dtype, XCCL_SUM))

SUM_INTERPRETER(xccl_plan_memory_float32, MEMORY_CHANNELS, XCCL_FLOAT32);
SUM_INTERPRETER(xccl_plan_memory_float16, MEMORY_CHANNELS, XCCL_FLOAT16);
SUM_INTERPRETER(xccl_plan_memory_bfloat16, MEMORY_CHANNELS, XCCL_BFLOAT16);
INTERPRETER(xccl_plan_memory_any, MEMORY_CHANNELS, xccl_reduction_any(run->dtype, run->op, 1));
SUM_INTERPRETER(xccl_plan_sum_float32, ALL_CHANNELS, XCCL_FLOAT32);
SUM_INTERPRETER(xccl_plan_sum_float16, ALL_CHANNELS, XCCL_FLOAT16);
SUM_INTERPRETER(xccl_plan_sum_bfloat16, ALL_CHANNELS, XCCL_BFLOAT16);
INTERPRETER(xccl_plan_any, EVERYTHING, xccl_reduction_any(run->dtype, run->op, 1));
