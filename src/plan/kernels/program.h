/* What the interpreter runs: each block's operations with every address and handle looked up. */
#ifndef XCCL_PLAN_KERNELS_PROGRAM_H
#define XCCL_PLAN_KERNELS_PROGRAM_H

#include "../geometry.h"

enum { XCCL_PLAN_MAX_ENDS = 512 }; /* that a block has placed at one time, and so of one step */
enum { XCCL_PLAN_RECIPROCAL_BITS = 20 }; /* exact for up to 1,024 warps and that many ends */
enum { XCCL_PLAN_LONG_BYTES = 1 << 30 }; /* below it, offsets of packets fit in 32 bits */

/* A port channel; or, if kernels signal it, a semaphore with the rest left zero. */
typedef xccl_port_channel_handle xccl_plan_link;

/* An operand, before a call's size has placed it. */
typedef struct xccl_plan_end {
    uint8_t *buffer; /* NULL where only a port reaches it */
    xccl_plan_chunks chunks;
    uint32_t copy; /* of the plan; each copy takes one slice of every chunk, or of every pass */
    xccl_plan_cut cut;
} xccl_plan_end;

typedef enum xccl_step_kind {
    XCCL_STEP_SIGNALS, /* sends some, then waits for some */
    XCCL_STEP_BARRIER,
    XCCL_STEP_POST, /* a request on each port channel: a put, signals or a flush */
    XCCL_STEP_MOVE,
    XCCL_STEP_PACKETS, /* a move that loads or stores them */
    XCCL_STEP_SWITCH   /* a move through a switch channel */
} xccl_step_kind;

/* Fields that are read together lie together, so that one load fetches them. */
typedef struct __attribute__((aligned(16))) xccl_plan_step {
    xccl_step_kind kind;
    uint32_t count;      /* of links to wait or post on, of transfers, or of a barrier's blocks */
    uint32_t reciprocal; /* of that, rounded up */
    uint32_t places;     /* ends from `first_end` on that must be placed before this step */

    uint32_t first_link;
    uint32_t first_send;
    uint32_t sends;   /* links to signal on */
    uint32_t signals; /* to send or take on each link */

    int32_t sources;
    int32_t sinks;          /* none if it only awaits packets */
    int32_t packet_sources; /* these come first, and at most one plain source follows them */
    int32_t plain_sinks;    /* these come first */

    uint32_t first_end;
    uint32_t first_place; /* of that end in xccl_plan_work */
    xccl_op op;
    uint32_t request; /* of a post: XCCL_REQUEST_ bits */
    uint32_t in_turn; /* a post that has one channel twice */
    uint32_t
        relaxed; /* signals that order no data, or follow the fence with which the block began */

    /* The last step of a pipeline has its number of steps, and what it covers. */
    uint32_t repeats;
    uint32_t chunks;
    uint64_t unit;

    uint64_t *gate; /* of a barrier: two words */
    /* Unless NULL, one access of these does for all sources, or all sinks. */
    const xccl_switch_channel_handle *from_switch;
    const xccl_switch_channel_handle *to_switch;

    /* For a trace: its operation, and the place of that in the file's list for the block. */
    char name[16];
    uint32_t position;
} xccl_plan_step;

/* The steps follow it, then the links, then the ends. All but the ends are kept in shared memory if
 * they fit. */
typedef struct __attribute__((aligned(16))) xccl_plan_program {
    uint64_t calls;
    uint64_t last_chunk; /* of the latest call; 0 before the first */
    uint64_t steps;
} xccl_plan_program;

/* The start of a block's shared memory. What is kept here takes no register. */
typedef struct xccl_plan_work {
    uint8_t *ends[XCCL_PLAN_MAX_ENDS]; /* as placed for this call and pass */
    uint64_t bytes[XCCL_PLAN_MAX_ENDS];
    uint64_t call;
    uint64_t last_chunk;
    const xccl_trace_state *trace;
    uint64_t begun; /* of a traced step */
} xccl_plan_work;

typedef struct xccl_plan_arguments {
    xccl_context *context;
    uint8_t *programs; /* [program_count], `program_bytes` apart */
    uint32_t program_count;
    uint32_t program_bytes;
    uint32_t links_at; /* in every program */
    uint32_t ends_at;
    uint32_t first_places; /* ends that every block places when it begins */
    uint32_t first_fences; /* threads that begin with a fence, for the signals of a first step */
    xccl_plan_scale scale;
    uint64_t slice; /* for each copy; 0 where there is one copy */
    xccl_dtype dtype;
    xccl_op op;
    bool aligned; /* every operand's start and length, to 16 bytes */
    bool caches_program;
    bool fences_packets; /* they may announce plain data */
    bool fences_switch;  /* a buffer is reached through a switch channel too */

    /* See settle.h. */
    bool has_packets;
    bool meets_on_new_size;
    bool scrubs_on_new_size;
    uint32_t neighbour_count;
    const xccl_plan_link *neighbours;
    uint8_t *scratch;
    uint64_t scratch_bytes;
    uint64_t *grid;
} xccl_plan_arguments;

typedef struct xccl_plan_copy_arguments {
    xccl_context *context;
    void *to;
    const void *from;
    uint64_t bytes;
} xccl_plan_copy_arguments;

#endif
