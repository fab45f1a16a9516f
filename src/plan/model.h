/* A loaded plan. Every lookup of the file is resolved and every index is in range. */
#ifndef XCCL_PLAN_MODEL_H
#define XCCL_PLAN_MODEL_H

#include "../json/digest.h"
#include "../json/pool.h"
#include "geometry.h"

#include <xccl/error.h>
#include <xccl/plan.h>

#include <stdatomic.h>

enum {
    XCCL_PLAN_MAX_LIST = 128, /* operands or ids in one list of an operation */
    XCCL_PLAN_MAX_BLOCKS = 1024,
    XCCL_PLAN_MAX_CHUNKS = 1 << 20,
    XCCL_PLAN_BARRIERS = 256
};

typedef enum xccl_plan_medium {
    XCCL_PLAN_MEMORY,
    XCCL_PLAN_PORT,
    XCCL_PLAN_SWITCH,
    XCCL_PLAN_MEDIA
} xccl_plan_medium;

/* What the format's many operations come down to. */
typedef enum xccl_plan_action {
    XCCL_PLAN_NOTHING,
    XCCL_PLAN_BARRIER,
    XCCL_PLAN_SIGNAL,
    XCCL_PLAN_WAIT,
    XCCL_PLAN_FLUSH,
    XCCL_PLAN_RELEASE,
    XCCL_PLAN_ACQUIRE,
    XCCL_PLAN_MOVE, /* the block stores the reduction of a transfer's sources to all its sinks */
    XCCL_PLAN_POST, /* transfer k is queued on port channel ids[k] */
    XCCL_PLAN_PIPELINE
} xccl_plan_action;

/* What a POST does around its transfers. */
enum { XCCL_PLAN_AWAITS = 1, XCCL_PLAN_SIGNALS = 2, XCCL_PLAN_FLUSHES = 4 };

/* In place, the smaller buffer's chunks are named as the larger one's. A switch operand stands here
 * as one operand for each member. */
typedef struct xccl_plan_operand {
    int32_t rank;
    xccl_plan_chunks chunks;
} xccl_plan_operand;

typedef struct xccl_plan_operation {
    const char *name;
    xccl_plan_action action;
    xccl_plan_medium medium;
    uint32_t position; /* in the block's list */
    int32_t inner;     /* in the pipeline at that position, or -1 */

    uint32_t id_count;
    uint32_t *ids; /* the rank's numbers of channels or semaphores */

    uint32_t transfers;
    uint32_t sources; /* of each transfer */
    uint32_t sinks;
    xccl_plan_operand *operands; /* [transfers][sources, then sinks] */
    xccl_op op;
    uint32_t extras;
    xccl_plan_cut cut; /* for pass 0 */

    uint32_t barrier;
    uint32_t barrier_blocks;

    uint32_t body; /* of a pipeline: how many of the operations after it repeat */
    uint32_t body_chunks;
} xccl_plan_operation;

typedef struct xccl_plan_block {
    uint32_t count;
    xccl_plan_operation *operations;
} xccl_plan_block;

typedef struct xccl_plan_channel {
    int32_t peer;
    uint32_t ordinal; /* among the rank's channels to that peer */
    int32_t partner;  /* the peer's number for it, or -1 if it has none */
    bool used;        /* by an operation of this rank */
} xccl_plan_channel;

typedef struct xccl_plan_rank {
    uint32_t chunks[XCCL_PLAN_BUFFERS];
    uint32_t channel_count[XCCL_PLAN_SWITCH];
    xccl_plan_channel *channels[XCCL_PLAN_SWITCH];
    uint32_t semaphore_count;
    uint32_t *semaphores; /* the value that each starts with */
    uint32_t block_count;
    xccl_plan_block *blocks;
} xccl_plan_rank;

/* What the operations of all ranks do, taken together. */
typedef struct xccl_plan_traits {
    bool packets;
    bool plain_scratch;
    bool whole_scratch; /* an operand there is taken at once, not in a pipeline's passes */
    bool plain_remote;  /* a rank touches another's plain data */
    bool loads_callers; /* a rank loads another's input or output */
    bool cuts_chunks;   /* it has pipelines or groups of blocks, whose shares depend on the size */
    bool ports;
    bool reduces;
    bool min_or_max;
    uint64_t grain; /* the largest element that no reduction cuts in two */
} xccl_plan_traits;

struct xccl_plan {
    xccl_plan_info info;
    xccl_plan_traits traits;
    bool doubles_for_packets;
    bool fixed_scratch;
    bool two_halves;
    uint64_t alignment;
    uint32_t scratch_chunks; /* the most that any rank has */
    xccl_plan_rank *ranks;
    uint64_t digest; /* of every field that was read */
    xccl_pool pool;
    atomic_uint references;
};

static inline uint32_t xccl_plan_operand_count(const xccl_plan_operation *operation)
{
    return operation->transfers * (operation->sources + operation->sinks);
}

/* Visits every operation: `for (xccl_plan_cursor at = {0}; xccl_plan_next(plan, &at);)`. */
typedef struct xccl_plan_cursor {
    int32_t rank;
    uint32_t block;
    uint32_t next;
    const xccl_plan_operation *operation;
} xccl_plan_cursor;

bool xccl_plan_next(const xccl_plan *plan, xccl_plan_cursor *at);

/* Fills in the traits, and pairs the channels. */
xccl_status xccl_plan_survey(xccl_plan *plan);

/* The goal that a label such as "reduce_scatter" or "AllReduce" stands for. */
xccl_plan_goal xccl_plan_goal_of(const char *label);

/* In place, the buffer that holds the other. */
uint8_t xccl_plan_larger_buffer(const xccl_plan *plan);

/* The chunks of a rank's input or output, where they really lie. */
xccl_plan_chunks xccl_plan_whole(const xccl_plan *plan, int32_t rank, uint8_t buffer);

/* For a size that the plan takes. `half` is the least that will do. */
xccl_plan_scale xccl_plan_scale_for(const xccl_plan *plan, uint64_t bytes);

/* Of one half. */
uint64_t xccl_plan_scratch_bytes(const xccl_plan *plan, const xccl_plan_scale *scale);

typedef struct xccl_plan_words {
    char text[160];
} xccl_plan_words;

/* "rank 1, block 0, operation 5.2 (put)" */
xccl_plan_words xccl_plan_locate(int32_t rank, uint32_t block,
                                 const xccl_plan_operation *operation);

/* "input", "output" or "scratch" */
const char *xccl_plan_buffer_name(uint8_t buffer);

#endif
