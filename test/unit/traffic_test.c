/* Counts the bytes that the large-message kernels move between ranks. This file compiles their
 * sources again, with a memcpy that counts: on the host, every access of 16 bytes or more is one.
 */
#include "rank_processes.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <xccl/xccl.h>

static void *counting_copy(void *to, const void *from, size_t bytes);
#undef memcpy
#define memcpy counting_copy
#include <xccl/device/target.h>
#undef memcpy

#undef XCCL_KERNEL
#define XCCL_KERNEL(name, arguments_type, body)                                            \
    static inline                                                                          \
        __attribute__((unused)) void counted_##name(const void *arguments, xccl_team team) \
    {                                                                                      \
        body((const arguments_type *)arguments, team);                                     \
    }                                                                                      \
    static inline void counted_##name(const void *, xccl_team)

#include "collectives/state.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "collectives/kernels/pipeline.c"
#include "collectives/kernels/window.c"
#include "collectives/switch/switch.c"
/* NOLINTEND(bugprone-suspicious-include) */

enum { MOST_RANKS = 5, SHARD = 512 << 10 };

typedef struct link_counts {
    _Atomic uint64_t sent;
    _Atomic uint64_t received;
} link_counts;

static link_counts *links; /* of each rank; shared by them */
static int own_rank;

/* Where this rank sees each rank's window, and then its scratch. */
static xccl_span reach[2 * MOST_RANKS];

static int owner_of(const void *address)
{
    for (int i = 0; i < 2 * MOST_RANKS; i++)
        if ((uintptr_t)address - reach[i].offset < reach[i].bytes)
            return i / 2;
    return own_rank;
}

static void count_hop(int sender, int receiver, size_t bytes)
{
    if (sender == receiver)
        return;
    links[sender].sent += bytes;
    links[receiver].received += bytes;
}

static void *counting_copy(void *to, const void *from, size_t bytes)
{
    if (bytes >= 16) {
        count_hop(owner_of(from), own_rank, bytes);
        count_hop(own_rank, owner_of(to), bytes);
    }
    return memcpy(to, from, bytes);
}

static void swap_kernel(xccl_builtins *builtins, xccl_builtin builtin, xccl_variant variant,
                        void (*host)(const void *, xccl_team))
{
    xccl_kernel_code code = {sizeof code, "counted", NULL, host, sizeof(xccl_arguments), 0};
    xccl_kernel **kernel = &builtins->kernels[builtin][variant];
    xccl_kernel_unload(*kernel);
    rank_ok(xccl_kernel_load(xccl_comm_device(builtins->comm), &code, kernel));
}

static void start_counting(xccl_comm *comm, const xccl_window *registered)
{
    xccl_collectives *state = NULL;
    rank_ok(xccl_collectives_of(comm, __func__, &state));
    xccl_builtins *builtins = &state->builtins;
    swap_kernel(builtins, XCCL_PIPELINE, XCCL_VARIANT_SUM_FLOAT32, counted_xccl_pipeline_float32);
    swap_kernel(builtins, XCCL_PIPELINE, XCCL_VARIANT_COPY, counted_xccl_pipeline_copy);
    swap_kernel(builtins, XCCL_WINDOW, XCCL_VARIANT_SUM_FLOAT32, counted_xccl_window_float32);
    swap_kernel(builtins, XCCL_WINDOW, XCCL_VARIANT_COPY, counted_xccl_window_copy);
    swap_kernel(builtins, XCCL_SWITCH, XCCL_VARIANT_SUM_FLOAT32, counted_xccl_switch_float32);
    for (size_t peer = 0; peer < (size_t)xccl_comm_size(comm); peer++) {
        const xccl_memory_channel_handle *channel = &builtins->arguments.scratch.mesh.to[peer];
        void *buffer = NULL;
        size_t bytes = 0;
        rank_ok(xccl_window_peer(registered, (int)peer, &buffer, &bytes));
        reach[2 * peer] = (xccl_span){(uintptr_t)buffer, bytes};
        reach[2 * peer + 1] = (xccl_span){(uintptr_t)channel->remote, channel->remote_bytes};
    }
}

/* In shards. No algorithm can move less than the least, which shows that nothing went uncounted. */
typedef struct allowance {
    uint64_t least_sent;
    uint64_t least_received;
    uint64_t most_sent;
    uint64_t most_received;
} allowance;

/* A broadcast or a reduce may load no link more than an all-reduce does, the root's included. */
static allowance allowance_for(xccl_collective collective, uint64_t size, bool is_root)
{
    uint64_t others = size - 1;
    uint64_t outward = is_root ? others : 0;
    uint64_t inward = is_root ? 0 : 1;
    switch (collective) {
    case XCCL_ALLREDUCE:
        return (allowance){2 * others, 2 * others, 2 * others, 2 * others};
    case XCCL_BROADCAST:
        return (allowance){is_root * size, inward * size, 2 * others, size};
    case XCCL_REDUCE:
        return (allowance){inward * size, is_root * size, size, 2 * others};
    case XCCL_SCATTER:
        return (allowance){outward, inward, outward, inward};
    case XCCL_GATHER:
        return (allowance){inward, outward, inward, outward};
    default:
        return (allowance){others, others, others, others};
    }
}

static void check_count(const xccl_call *call, const char *algorithm, const char *verb,
                        uint64_t bytes, uint64_t least, uint64_t most)
{
    if (bytes < least * SHARD || bytes > most * SHARD)
        rank_ok(xccl_fail(XCCL_MISMATCH, "in %s by %s, rank %d %s %zu bytes, not %zu to %zu",
                          xccl_collective_name(call->collective), algorithm, own_rank, verb,
                          (size_t)bytes, (size_t)least * SHARD, (size_t)most * SHARD));
}

static void check_call(xccl_comm *comm, const char *algorithm, xccl_collective collective,
                       uint8_t *buffer)
{
    size_t size = (size_t)xccl_comm_size(comm);
    bool whole =
        collective == XCCL_ALLREDUCE || collective == XCCL_BROADCAST || collective == XCCL_REDUCE;
    xccl_call call = {.struct_size = sizeof call,
                      .collective = collective,
                      .dtype = XCCL_FLOAT32,
                      .send = buffer,
                      .count = SHARD / sizeof(float) * (whole ? size : 1),
                      .root = 1};
    call.recv = buffer + size * SHARD;
    rank_ok(xccl_algorithm_force(comm, algorithm));
    rank_ok(xccl_submit(comm, &call));
    rank_ok(xccl_bootstrap_barrier(xccl_comm_bootstrap(comm)));
    allowance allowed = allowance_for(collective, size, own_rank == call.root);
    check_count(&call, algorithm, "sent", atomic_exchange(&links[own_rank].sent, 0),
                allowed.least_sent, allowed.most_sent);
    check_count(&call, algorithm, "received", atomic_exchange(&links[own_rank].received, 0),
                allowed.least_received, allowed.most_received);
    rank_ok(xccl_bootstrap_barrier(xccl_comm_bootstrap(comm)));
}

static void count_all_calls(xccl_bootstrap **bootstrap, int rank, int size)
{
    xccl_comm_config config = {.struct_size = sizeof config, .backend = XCCL_BACKEND_HOST};
    xccl_comm *comm = NULL;
    xccl_window *registered = NULL;
    void *buffer = NULL;
    size_t bytes = (size_t)size * 2 * SHARD;
    own_rank = rank;
    rank_ok(xccl_comm_create(*bootstrap, &config, &comm));
    *bootstrap = NULL;
    rank_ok(xccl_alloc(xccl_comm_device(comm), bytes, &buffer));
    rank_ok(xccl_window_register(comm, buffer, bytes, &registered));
    start_counting(comm, registered);
    for (int collective = XCCL_ALLREDUCE; collective <= XCCL_SCATTER; collective++) {
        check_call(comm, "pipeline", (xccl_collective)collective, buffer);
        check_call(comm, "window", (xccl_collective)collective, buffer);
    }
    check_call(comm, "switch", XCCL_ALLREDUCE, buffer);
    rank_ok(xccl_comm_destroy(comm));
    rank_ok(xccl_free(buffer));
}

START_TEST(links_carry_no_more_than_they_must)
{
    /* A thread that is alone in its block takes a path that no GPU does. */
    setenv("XCCL_HOST_TEAM", "2x2", 1);
    links = ranks_shared(MOST_RANKS * sizeof *links);
    ranks_run_met(_i, count_all_calls);
}
END_TEST

UNIT_SUITE(traffic)
{
    tcase_add_loop_test(tests, links_carry_no_more_than_they_must, 2, MOST_RANKS + 1);
}
