/* Execution plans in MSCCL++'s JSON format: load one, prove it right, run it. See docs/plans.md.
 *
 * A message's size is that of a rank's input in bytes, or of its output for an all-gather. */
#ifndef XCCL_PLAN_H
#define XCCL_PLAN_H

#include <xccl/comm.h>

/* Every rank's program for one collective. It never changes, so threads may share it. */
typedef struct xccl_plan xccl_plan;

enum { XCCL_PLAN_MAX_TEXT = 64 << 20, XCCL_PLAN_MAX_DEPTH = 64 };

/* Both check structure and bounds. An error gives the line and column, or the field's path. Without
 * xccl_built_with("json") they return XCCL_UNSUPPORTED. */
XCCL_API xccl_status xccl_plan_load(const char *path, xccl_plan **out);
XCCL_API xccl_status xccl_plan_parse(const void *text, size_t bytes, xccl_plan **out);

/* Bindings keep the plan until they go. Takes NULL. */
XCCL_API void xccl_plan_destroy(xccl_plan *plan);

typedef enum xccl_plan_goal {
    XCCL_PLAN_CUSTOM = 0, /* a label that says nothing of the result */
    XCCL_PLAN_ALLREDUCE = 1,
    XCCL_PLAN_ALLGATHER = 2,
    XCCL_PLAN_REDUCE_SCATTER = 3,
    XCCL_PLAN_ALLTOALL = 4,
    XCCL_PLAN_BROADCAST = 5,
    XCCL_PLAN_SENDRECV = 6
} xccl_plan_goal;

/* Belongs to its plan. Names hold no control characters. */
typedef struct xccl_plan_info {
    const char *name;
    const char *collective; /* the label */
    xccl_plan_goal goal;
    xccl_op op; /* of its reductions; XCCL_SUM if it has none */
    int ranks;
    uint32_t blocks; /* the most that any rank has */
    uint32_t threads;
    bool in_place;
    uint32_t input_chunks; /* the most that any rank has */
    uint32_t output_chunks;
    uint64_t min_bytes; /* of a message */
    uint64_t max_bytes;
    uint64_t step_bytes; /* a message is a multiple of this */
} xccl_plan_info;

/* NULL for NULL. */
XCCL_API const xccl_plan_info *xccl_plan_get_info(const xccl_plan *plan);

/* XCCL_OK if the plan takes a message of this size, else an error that names the rule. */
XCCL_API xccl_status xccl_plan_takes(const xccl_plan *plan, size_t bytes);

/* The size nearest to `bytes` that the plan's limits and chunks allow, rounding down if it can. */
XCCL_API size_t xccl_plan_fit(const xccl_plan *plan, size_t bytes);

/* The plan for people to read. Release the text with free(). */
XCCL_API xccl_status xccl_plan_describe(const xccl_plan *plan, char **out);

/* Proves, for calls in a row with messages of `bytes`, that the plan computes its collective,
 * cannot deadlock, stays in bounds and has no race. Needs no device and no ranks. A fault is
 * XCCL_INVALID_ARGUMENT and names the rank, block and operation; XCCL_UNSUPPORTED means that the
 * proof needs more than 512 MB or too many steps.
 *
 * `sources`, unless NULL, has an entry for each rank. For a broadcast or a sendrecv it gets the
 * rank whose input arrives there. */
XCCL_API xccl_status xccl_plan_check(const xccl_plan *plan, size_t bytes, int *sources);

/* A plan with its channels, scratch and buffers on one communicator, which owns it. */
typedef struct xccl_plan_binding xccl_plan_binding;

/* Proves the plan right as xccl_plan_check does, and connects it to buffers that hold a message of
 * `bytes`. They may lie at any offset, in memory that peers can map (see xccl_memory_register), and
 * overlap as the plan says. All ranks call it, and it blocks until all have; if it fails on one, or
 * their plans differ, it fails on all. */
XCCL_API xccl_status xccl_plan_bind(xccl_comm *comm, xccl_plan *plan, void *send, void *recv,
                                    size_t bytes, xccl_plan_binding **out);

/* Local. This rank's runs must have ended. Takes NULL. */
XCCL_API xccl_status xccl_plan_unbind(xccl_plan_binding *binding);

/* Queues one call, on the terms of xccl/collectives.h, except that the ranks' calls are not
 * compared. A message smaller than the bound one uses the start of each buffer, or in place the
 * start of the larger. Where the plan says "sum" it applies `op`: XCCL_SUM, XCCL_PROD, XCCL_MAX or
 * XCCL_MIN. A plan with pipelines or groups of blocks can be wrong at some sizes only, so the first
 * call of each size proves it again. */
XCCL_API xccl_status xccl_plan_run(xccl_plan_binding *binding, size_t bytes, xccl_dtype dtype,
                                   xccl_op op, xccl_stream stream);

/* Proves the plan right and adds it to the table of algorithms, under `name` or, for NULL, its own.
 * It then takes the calls of its collective that it can, from `min_bytes` to `max_bytes`, through
 * staging buffers of that size. With XCCL_DETERMINISTIC=1 it adds nothing. All ranks call it, as
 * they do xccl_plan_bind. */
XCCL_API xccl_status xccl_plan_register(xccl_comm *comm, xccl_plan *plan, const char *name,
                                        size_t min_bytes, size_t max_bytes);

/* Registers each *.json file of `folder` that suits the communicator, under the file's name, up to
 * XCCL_PLAN_STAGING bytes. NULL stands for XCCL_PLANS, which every new communicator reads. All
 * ranks call it. */
XCCL_API xccl_status xccl_plan_register_folder(xccl_comm *comm, const char *folder);

#endif
