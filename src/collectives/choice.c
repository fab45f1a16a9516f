#include "choice.h"

#include "collective.h"

#include <xccl/dtype.h>

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    MAILBOX_BYTES = 8 * MIB,
    SCRATCH_BYTES = 24 * MIB,
    MOST_BLOCKS = 64,
    MOST_THREADS = 1024,
    WARP = 32
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t greatest(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t divide_up(uint64_t amount, uint64_t parts)
{
    return (amount + parts - 1) / parts;
}

static uint64_t round_up(uint64_t amount, uint64_t unit)
{
    return divide_up(amount, unit) * unit;
}

const char *xccl_builtin_name(xccl_builtin builtin)
{
    static const char *const names[XCCL_BUILTINS] = {"one_shot", "two_shot", "pipeline", "window",
                                                     "switch"};
    return names[builtin];
}

/* Blocks wait for their peers, so all ranks' blocks must be resident: each gets an SM to itself. */
xccl_capacity xccl_capacity_for(const xccl_machine *machine)
{
    uint64_t share = greatest(machine->processors / machine->ranks_per_device, 1);
    uint64_t blocks = machine->gpu ? share : machine->host_blocks;
    blocks =
        least(blocks, machine->max_blocks ? least(machine->max_blocks, MOST_BLOCKS) : MOST_BLOCKS);
    /* Each block needs a warp's worth of words for both hops of two_shot. */
    blocks = least(blocks, MAILBOX_BYTES / (32 * 2 * WARP * machine->ranks));
    if (machine->gpu && blocks > 8 && blocks != machine->max_blocks)
        blocks -= blocks % 8; /* so that common sizes divide evenly */

    uint64_t words = MAILBOX_BYTES / (32 * blocks * machine->ranks);
    uint64_t slot = SCRATCH_BYTES / (2 * blocks * (machine->ranks + 1));
    uint64_t turn_bytes = machine->gpu ? 64 * KIB : 512 * KIB;
    if (machine->pcie) /* a slot holds two pieces */
        turn_bytes *= 2;
    return (xccl_capacity){
        .blocks = (uint32_t)blocks,
        .early_blocks = (uint32_t)(machine->gpu ? least(blocks, share / 2) : 0),
        .words = (uint32_t)least(words / 16 * 16, (uint64_t)2 * MOST_THREADS),
        .slot = least(slot, turn_bytes / machine->ranks) / 512 * 512,
    };
}

uint32_t xccl_blocks_at_once(uint32_t blocks, uint32_t limit)
{
    return blocks <= limit ? blocks : (uint32_t)divide_up(blocks, divide_up(blocks, limit));
}

bool xccl_builtin_can(xccl_builtin builtin, const xccl_call *call, uint32_t ranks, bool windows)
{
    if (call->collective == XCCL_BARRIER) /* packets order nothing but themselves */
        return builtin == XCCL_PIPELINE;
    switch (builtin) {
    case XCCL_TWO_SHOT:
        return call->collective == XCCL_ALLREDUCE && ranks > 1;
    case XCCL_WINDOW: /* an owner that loads its peers' inputs does not know their scalars */
        return windows && call->op != XCCL_PREMUL_SUM;
    case XCCL_SWITCH:
        return windows && call->op != XCCL_PREMUL_SUM && call->collective == XCCL_ALLREDUCE &&
               ranks > 1;
    default:
        return true;
    }
}

/* The largest whole buffer for which each kind of packets is fastest. */
typedef struct packet_limits {
    uint64_t whole; /* one_shot, where every sink gets the whole message */
    uint64_t two_shot;
    uint64_t shards; /* one_shot, where a sink gets one shard from each source */
} packet_limits;

/* Measured on an H100. Packets lose once those of all ranks overflow its cache. */
static packet_limits shared_gpu_limits(uint64_t ranks)
{
    if (ranks <= 2)
        return (packet_limits){512 * KIB, 1 * MIB, 512 * KIB};
    if (ranks <= 4)
        return (packet_limits){128 * KIB, 1 * MIB, 512 * KIB};
    if (ranks <= 8)
        return (packet_limits){32 * KIB, 256 * KIB, 512 * KIB};
    return (packet_limits){4 * KIB, 256 * KIB, 256 * KIB};
}

/* The bytes that a rank sends in the time of a hop: 0.8 us at 400 GB/s over NVLink, and 1.6 us at
 * 25 GB/s over 16 lanes of PCIe 4. */
enum { NVLINK_HOP_BYTES = 320000, PCIE_HOP_BYTES = 40000 };

/* Derived, not measured. For each byte of the message, with n ranks:
 *
 *                          hops   bytes sent
 *     one_shot, whole      1      2 (n - 1)
 *     two_shot             2      4 (n - 1) / n
 *     plain all-reduce     8      2 (n - 1) / n
 *     one_shot, shards     1      2 (n - 1) / n
 *     plain shards         3      (n - 1) / n
 *
 * Each limit is where two of these lines cross. */
static packet_limits separate_gpu_limits(uint64_t ranks, uint64_t hop)
{
    uint64_t n = greatest(ranks, 2);
    return (packet_limits){
        .whole = n == 2 ? 7 * hop : hop * n / (2 * (n - 1) * (n - 2)),
        .two_shot = 3 * hop * n / (n - 1),
        .shards = 2 * hop * n / (n - 1),
    };
}

/* Where GPUs are shared and PCIe joins them too, the link decides. */
static bool is_shared_gpu(const xccl_machine *machine)
{
    return machine->gpu && machine->ranks_per_device > 1 && !machine->pcie;
}

static packet_limits limits_of(const xccl_machine *machine)
{
    if (!machine->gpu) /* a CPU has no fence to save, so packets only spare it a barrier */
        return (packet_limits){128, 128, 128};
    if (is_shared_gpu(machine))
        return shared_gpu_limits(machine->ranks);
    return separate_gpu_limits(machine->ranks, machine->pcie ? PCIE_HOP_BYTES : NVLINK_HOP_BYTES);
}

/* In windows an owner loads its shard from the sources, unless it is the only one or keeps them
 * apart. */
static bool window_loads_from_peers(const xccl_collective_row *row)
{
    return row->sources != XCCL_OWNER && !row->apart;
}

xccl_builtin xccl_builtin_for(const xccl_machine *machine, const xccl_call *call, bool windows)
{
    if (call->collective == XCCL_BARRIER)
        return XCCL_PIPELINE;
    packet_limits limits = limits_of(machine);
    const xccl_collective_row *row = xccl_collective_row_of(call->collective);
    bool shards = xccl_collective_counts_shards(row);
    uint64_t bytes = call->count * xccl_dtype_size(call->dtype) * (shards ? machine->ranks : 1);
    /* On a shared GPU a fence costs more than a short copy, and windows take one more. */
    bool shared = is_shared_gpu(machine);
    if (shared && call->collective == XCCL_ALLTOALL && bytes > limits.shards && bytes <= 1 * MIB)
        return XCCL_PIPELINE;
    if (shared && windows && machine->ranks > 2)
        limits.two_shot = least(limits.two_shot, 512 * (uint64_t)KIB);
    if (bytes <= (shards ? limits.shards : limits.whole))
        return XCCL_ONE_SHOT;
    if (bytes <= limits.two_shot && xccl_builtin_can(XCCL_TWO_SHOT, call, machine->ranks, windows))
        return XCCL_TWO_SHOT;
    if (machine->pcie && window_loads_from_peers(row))
        return XCCL_PIPELINE;
    return xccl_builtin_can(XCCL_WINDOW, call, machine->ranks, windows) ? XCCL_WINDOW
                                                                        : XCCL_PIPELINE;
}

/* Multicast moves (n + 1) / n of the message over each link, and the mappings 2 (n - 1) / n. */
bool xccl_switch_pays(const xccl_call *call, uint32_t ranks)
{
    bool has_vector_form =
        call->dtype == XCCL_FLOAT32 || call->dtype == XCCL_FLOAT16 || call->dtype == XCCL_BFLOAT16;
    return call->collective == XCCL_ALLREDUCE && call->op == XCCL_SUM && has_vector_form &&
           ranks > 3;
}

/* An owner makes one store in place of n, but its own copy comes back over its link. That is 1 / n
 * of the message more to receive, which is too much among fewer than four. */
bool xccl_multicast_pays(const xccl_flow *flow, uint32_t ranks)
{
    return flow->sinks == XCCL_EVERY_RANK && !flow->apart && ranks > 3;
}

/* A thread for each word, over as many SMs as leave room for the next call's blocks. */
static xccl_geometry packet_geometry(const xccl_machine *machine, const xccl_capacity *capacity,
                                     xccl_builtin builtin, uint64_t shard)
{
    /* one_shot keeps the last word for xccl_round_meet. */
    uint64_t round_words = builtin == XCCL_TWO_SHOT ? capacity->words / 2 : capacity->words - 8;
    uint64_t words = divide_up(shard, 8);
    bool early = words <= capacity->early_blocks * least(round_words, MOST_THREADS);
    /* Two rounds keep the packets of all ranks on a GPU in its cache. */
    if (builtin == XCCL_TWO_SHOT &&
        shard * machine->ranks * machine->ranks_per_device > 2 * (uint64_t)MIB)
        early = capacity->early_blocks > 0;
    uint64_t block_words = divide_up(words, early ? capacity->early_blocks : capacity->blocks);
    if (machine->gpu)
        block_words = round_up(greatest(block_words, least(words, least(round_words, 64))), WARP);
    /* Where one more block is to be had, that leaves threads free to compare the call. */
    if (block_words == MOST_THREADS &&
        words <= (early ? capacity->early_blocks : capacity->blocks) *
                     (uint64_t)(MOST_THREADS - WARP / 2))
        block_words -= WARP / 2;
    uint64_t threads = least(least(block_words, round_words / WARP * WARP), MOST_THREADS);
    return (xccl_geometry){
        .threads = (uint32_t)threads,
        .flags = early ? XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY : 0,
        .span = 8 * block_words,
        .step = 8 * (machine->gpu ? threads : least(block_words, round_words)),
    };
}

static xccl_geometry plain_geometry(const xccl_machine *machine, const xccl_capacity *capacity,
                                    xccl_builtin builtin, uint64_t shard)
{
    /* A short call gains more from an early launch than from the other half of the SMs, and every
     * warp that it does without is one fewer to run the same instructions. */
    uint64_t bytes = shard * machine->ranks;
    bool early = bytes <= (uint64_t)capacity->early_blocks * 64 * KIB;
    uint64_t blocks = early ? capacity->early_blocks : capacity->blocks;
    uint64_t half_block_bytes = builtin == XCCL_PIPELINE ? 32 * KIB : 64 * KIB;
    return (xccl_geometry){
        .threads = bytes <= blocks * half_block_bytes ? MOST_THREADS / 2 : MOST_THREADS,
        .flags = early ? XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY : 0,
        .span = round_up(divide_up(shard, blocks), machine->gpu ? 512 : 16),
        .step = machine->pcie ? capacity->slot / 2 : capacity->slot,
    };
}

xccl_geometry xccl_geometry_for(const xccl_machine *machine, const xccl_capacity *capacity,
                                xccl_builtin builtin, uint64_t shard)
{
    bool packets = builtin == XCCL_ONE_SHOT || builtin == XCCL_TWO_SHOT;
    xccl_geometry geometry = packets ? packet_geometry(machine, capacity, builtin, shard)
                                     : plain_geometry(machine, capacity, builtin, shard);
    geometry.blocks = (uint32_t)divide_up(shard, geometry.span);
    if (!machine->gpu)
        geometry.threads = machine->host_threads;
    /* A group for each peer, but none narrower than a warp. */
    geometry.group_shift = machine->gpu ? 5 : 0;
    while ((2u << geometry.group_shift) * machine->ranks <= geometry.threads)
        geometry.group_shift++;
    /* Pieces that a group can hold. Host teams take them for short shards, to run that code too. */
    if (!packets && (machine->gpu || (machine->host_threads > 1 && shard <= 4 * (uint64_t)KIB)))
        geometry.step = least(geometry.step, (uint64_t)64 << geometry.group_shift);
    return geometry;
}
