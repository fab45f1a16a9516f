/* Which built-in algorithm takes a call, and on how many threads. Pure functions of what all ranks
 * of a host agree on. */
#ifndef XCCL_COLLECTIVES_CHOICE_H
#define XCCL_COLLECTIVES_CHOICE_H

#include "kernels/arguments.h"

#include <xccl/algorithm.h>

typedef enum xccl_builtin {
    XCCL_ONE_SHOT,
    XCCL_TWO_SHOT,
    XCCL_PIPELINE,
    XCCL_WINDOW,
    XCCL_SWITCH,
    XCCL_BUILTINS
} xccl_builtin;

const char *xccl_builtin_name(xccl_builtin builtin);

/* The ranks of a host, and what they run on. */
typedef struct xccl_machine {
    bool gpu;
    uint32_t ranks;
    uint32_t ranks_per_device;
    uint32_t processors;
    uint32_t max_blocks;  /* the caller's cap, or 0 */
    uint32_t host_blocks; /* the team of the host backend */
    uint32_t host_threads;
    bool pcie; /* some link is slow, and slower still for loads: so ranks only store to peers */
} xccl_machine;

/* What a communicator sets aside. */
typedef struct xccl_capacity {
    uint32_t blocks;       /* the most that any kernel takes */
    uint32_t early_blocks; /* the most with which a successor still fits beside it */
    uint32_t words;        /* of the mailbox */
    uint64_t slot;         /* of the plain scratch */
} xccl_capacity;

xccl_capacity xccl_capacity_for(const xccl_machine *machine);

/* The size of the fewest even parts, of at most `limit` each, that `blocks` can be cut into. */
uint32_t xccl_blocks_at_once(uint32_t blocks, uint32_t limit);

/* Whether the algorithm can carry out a valid call. `windows`: one has ever been registered. */
bool xccl_builtin_can(xccl_builtin builtin, const xccl_call *call, uint32_t ranks, bool windows);

xccl_builtin xccl_builtin_for(const xccl_machine *machine, const xccl_call *call, bool windows);

/* Whether XCCL_SWITCH should take a call from XCCL_WINDOW, where windows have multicast. */
bool xccl_switch_pays(const xccl_call *call, uint32_t ranks);

/* Whether XCCL_WINDOW should store by multicast, where windows have it. */
bool xccl_multicast_pays(const xccl_flow *flow, uint32_t ranks);

typedef struct xccl_geometry {
    uint32_t blocks;
    uint32_t threads;
    uint32_t flags; /* of the launch */
    uint32_t group_shift;
    uint64_t span;
    uint64_t step;
} xccl_geometry;

/* How to spread shards of `shard` bytes, more than 0. Every block gets some. */
xccl_geometry xccl_geometry_for(const xccl_machine *machine, const xccl_capacity *capacity,
                                xccl_builtin builtin, uint64_t shard);

#endif
