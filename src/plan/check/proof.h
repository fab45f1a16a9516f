/* The checker plays a few calls in a row, in one legal order, with a vector clock for each actor.
 * The clocks hold only the order that every execution has, so if they order all conflicting
 * accesses, every execution computes what this one did. */
#ifndef XCCL_PLAN_CHECK_PROOF_H
#define XCCL_PLAN_CHECK_PROOF_H

#include "../model.h"

/* A clock is a multiple of this many words long, so that compilers use vector instructions on it.
 */
enum { XCCL_CLOCK_STRIDE = 8 };

/* A copy of a clock. */
typedef struct xccl_snapshot {
    size_t holders;
    struct xccl_snapshot *next_spare;
    uint32_t clock[];
} xccl_snapshot;

/* A rank's caller, one of its blocks, or the proxy working for one block on one port channel. */
typedef struct xccl_actor {
    int32_t rank;
    uint32_t block;
    /* [2][actors] how many steps of each actor come before this one's next. A packet orders no
     * plain write, so the second row leaves out what is known through packets alone. */
    uint32_t *clock;
    xccl_snapshot *snapshot; /* equals `clock` but for the actor's own time; or NULL */
    uint32_t *claim; /* its clock before a list of waits, which take their places all at once */

    uint32_t next;    /* a block's operation */
    uint32_t element; /* of that operation's list */
    uint64_t pass;
    const xccl_plan_operation *pipeline; /* or NULL */
    struct xccl_actor *next_at_barrier;
    bool at_barrier;

    struct xccl_actor *next_lane; /* of the same channel */
    uint32_t posted_at;           /* the block's time at this lane's latest request */
} xccl_actor;

/* One step of an actor. */
typedef struct xccl_event {
    const xccl_actor *actor;
    uint32_t time;
    uint32_t call;
    uint64_t pass;
    const xccl_plan_operation *operation; /* NULL for the caller */
    /* What a signal or a packet tells: that clock, with the actor's own time raised to this. */
    xccl_snapshot *snapshot;
    uint32_t told_time;
    const struct xccl_origin *origins; /* of a write of packets: one for each source */
} xccl_event;

typedef struct xccl_event_list {
    xccl_event *of; /* outlasts a round, so that a wait can see the signals that follow it */
    size_t known;
    size_t capacity;
    size_t done; /* in this round */
} xccl_event_list;

/* The receiving end of a channel, or a semaphore. */
typedef struct xccl_counter {
    uint32_t initial;
    const xccl_actor *signaller; /* one of them, or NULL */
    const xccl_actor *waiter;
    bool shared; /* has several of either */
    xccl_event_list signals;
    xccl_event_list waits;
    xccl_actor *lanes; /* of a port channel */
} xccl_counter;

typedef struct xccl_gate {
    xccl_actor *waiting;
    uint32_t count;
    uint32_t needed;
    xccl_event opening; /* the latest */
} xccl_gate;

/* Bytes of a rank's input in some call. */
typedef struct xccl_term {
    int32_t rank;
    uint32_t call;
    int64_t offset;
} xccl_term;

/* At data offset x, the reduction over the terms of input byte x + shift + offset. */
typedef struct xccl_value {
    const xccl_term *terms; /* in rank order */
    uint32_t count;
    int64_t shift;
    const char *garbage; /* with no terms: what it is, or NULL if nothing was written */
} xccl_value;

typedef struct xccl_reading {
    const xccl_event *event;
    const struct xccl_reading *earlier;
    /* Unless NULL, `event` did not read these bytes, but the packets that this made of them. */
    const xccl_event *vouches_for;
    bool in_step; /* and writes each word back to where it came from */
} xccl_reading;

/* Bytes with one history. It ends where the next begins. */
typedef struct xccl_segment {
    uint64_t begin;
    xccl_value value;
    uint32_t flag;    /* the call whose packets it holds, or 0 */
    bool overwritten; /* what it held before could pass for those packets */
    const xccl_event *write;
    const xccl_reading *reads; /* since that write */
    uint64_t written_at;       /* where that write began */
} xccl_segment;

typedef struct xccl_segments {
    xccl_segment *of;
    size_t count;
    size_t capacity;
} xccl_segments;

typedef struct xccl_proof_rank {
    xccl_actor *caller;
    xccl_actor *blocks;
    xccl_counter *channels[XCCL_PLAN_SWITCH];
    xccl_counter *semaphores;
    xccl_gate *gates;
    xccl_segments buffers[XCCL_PLAN_BUFFERS];
    int source; /* of a broadcast or a sendrecv, or -1 */
} xccl_proof_rank;

typedef struct xccl_proof {
    const xccl_plan *plan;
    xccl_plan_scale scale;
    xccl_status status; /* the first fault; after it, every step may do nothing */
    xccl_pool lasting;  /* what the rounds share */
    xccl_pool of_round; /* all else */
    xccl_snapshot *spare_snapshots;
    uint64_t work;

    uint32_t actor_count; /* with the idle ones that fill up a clock's last stride */
    xccl_actor *actors;
    size_t counter_count;
    xccl_counter *counters;
    xccl_proof_rank *ranks;

    uint32_t round;
    bool unsettled; /* this round has changed what the one before it knew */
    uint32_t call;  /* from 1; 0 before the first */
} xccl_proof;

/* A range of one buffer; `bytes` counts data. */
typedef struct xccl_range {
    int32_t rank;
    uint8_t buffer;
    bool packets;
    uint64_t offset;
    uint64_t bytes;
} xccl_range;

/* A source of packets. */
typedef struct xccl_origin {
    xccl_range range;
    const xccl_event *write; /* if it holds packets itself, else NULL */
    uint64_t skipped;        /* bytes of data from the start of that write */
} xccl_origin;

/* limit.c. These give up on a proof that is too large, and then return false or NULL. */

bool xccl_proof_spend(xccl_proof *proof, uint64_t work);
void *xccl_proof_take(xccl_proof *proof, xccl_pool *pool, size_t count, size_t size);
void *xccl_proof_allocate(xccl_proof *proof, size_t count, size_t size); /* for this round */
void *xccl_proof_make_room(xccl_proof *proof, xccl_pool *pool, void *items, size_t count,
                           size_t *capacity, size_t size);

/* event.c */

void xccl_proof_fault(xccl_proof *proof, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The step that `actor` would take next, and the taking of it. */
xccl_event xccl_event_next(const xccl_proof *proof, const xccl_actor *actor,
                           const xccl_plan_operation *operation);
xccl_event xccl_event_take(xccl_proof *proof, xccl_actor *actor,
                           const xccl_plan_operation *operation);

/* A copy that lasts for the round. */
const xccl_event *xccl_event_keep(xccl_proof *proof, xccl_event event);

bool xccl_event_precedes(const xccl_proof *proof, const xccl_event *event, const uint32_t *clock);
xccl_plan_words xccl_event_name(const xccl_event *event);

/* clock.c */

static inline size_t xccl_clock_bytes(const xccl_proof *proof)
{
    return 2 * sizeof(uint32_t) * proof->actor_count;
}

/* One of zeros, which is its owner's alone. */
xccl_snapshot *xccl_snapshot_create(xccl_proof *proof, xccl_pool *pool);

/* The actor's, which stays as it is until it is released or the round ends. */
xccl_snapshot *xccl_snapshot_hold(xccl_proof *proof, xccl_actor *actor);
void xccl_snapshot_release(xccl_proof *proof, xccl_snapshot **held);

/* These raise the first `rows` rows of the actor's clock to another clock, or to what an event
 * tells. */
void xccl_actor_learn(xccl_proof *proof, xccl_actor *actor, const uint32_t *clock, uint32_t rows);
void xccl_actor_hear(xccl_proof *proof, xccl_actor *actor, const xccl_event *event, uint32_t rows);

/* cast.c */

/* Makes the actors and the counters. */
void xccl_proof_cast(xccl_proof *proof);

/* The counter that element `element` of a block's operation waits on, and the one it raises. Either
 * is NULL if there is none. */
xccl_counter *xccl_counter_awaited(const xccl_proof *proof, int32_t rank,
                                   const xccl_plan_operation *operation, uint32_t element);
xccl_counter *xccl_counter_raised(const xccl_proof *proof, int32_t rank,
                                  const xccl_plan_operation *operation, uint32_t element);

/* counter.c */

void xccl_counter_signal(xccl_proof *proof, xccl_counter *counter, xccl_actor *actor,
                         const xccl_plan_operation *operation);

/* False if it must wait. */
bool xccl_counter_wait(xccl_proof *proof, xccl_counter *counter, xccl_actor *actor,
                       const xccl_plan_operation *operation);

/* After a call: a count that drifts would end a later call's wait too early, or never. */
void xccl_counter_check_balance(xccl_proof *proof, const xccl_counter *counter);

/* memory.c */

/* Cuts the buffer's segments at both ends of the range, and gives those within it. They stay in
 * place until the next cut. */
xccl_segment *xccl_memory_cut(xccl_proof *proof, xccl_range range, size_t *count);

/* The segment that holds byte `offset` of the range's data, and how much data it has from there. */
const xccl_segment *xccl_memory_at(const xccl_proof *proof, xccl_range range, uint64_t offset,
                                   uint64_t *bytes);

/* Whether the range holds this call's packets. */
bool xccl_memory_has_packets(xccl_proof *proof, xccl_range range);

/* Tell `actor` what the packets that it has waited for announce. */
void xccl_segment_announce(xccl_proof *proof, const xccl_segment *segment, xccl_actor *actor);
void xccl_memory_receive(xccl_proof *proof, xccl_range range, xccl_actor *actor);

/* An `awaited` reading is of packets, and waits for each. */
void xccl_memory_read(xccl_proof *proof, xccl_range range, bool awaited, const xccl_event *event);

/* Notes that `reader` has packets which `sender` made of the range. */
void xccl_memory_vouch(xccl_proof *proof, xccl_range range, const xccl_event *sender,
                       const xccl_event *reader, bool in_step);

/* `value` counts from the start of the range. */
void xccl_memory_write(xccl_proof *proof, xccl_range range, xccl_value value,
                       const xccl_event *event);

/* origin.c. Each of the ranges given lies within one segment, and all have one length. */

/* A lasting copy of `event` for the packets that it makes of `sources`. */
const xccl_event *xccl_origin_record(xccl_proof *proof, xccl_event event, const xccl_event *before,
                                     const xccl_range *sources);

/* Vouches for all that the packets among a transfer's sources were made from. */
void xccl_origin_follow(xccl_proof *proof, const xccl_event *reader, const xccl_range *operands);

/* value.c */

/* What the range holds from data byte `offset` on, counted from there, and for how long. */
xccl_value xccl_value_at(const xccl_proof *proof, xccl_range range, uint64_t offset,
                         uint64_t *bytes);
xccl_value xccl_value_sum(xccl_proof *proof, const xccl_value *values, uint32_t count);
bool xccl_value_same(xccl_value a, xccl_value b);
xccl_plan_words xccl_value_name(const xccl_proof *proof, xccl_value value);

/* transfer.c */

xccl_range xccl_range_of(const xccl_proof *proof, xccl_plan_operand operand, xccl_plan_cut cut);

/* Carries out a MOVE or a POST. False if it must wait for packets. */
bool xccl_proof_transfer(xccl_proof *proof, xccl_actor *block,
                         const xccl_plan_operation *operation);

/* The lane that carries out the block's next request on a port channel. */
xccl_actor *xccl_proof_post(xccl_proof *proof, xccl_actor *block, uint32_t channel);
void xccl_proof_flush(xccl_proof *proof, xccl_actor *block, uint32_t channel);

/* schedule.c */

/* Runs all blocks to their end. */
void xccl_proof_run_blocks(xccl_proof *proof);

/* caller.c */

/* A rank's caller writes its buffers and launches; it waits for the end and reads the result. */
void xccl_caller_begin(xccl_proof *proof, int32_t number);
void xccl_caller_end(xccl_proof *proof, int32_t number);

#endif
