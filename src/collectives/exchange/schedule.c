#include "schedule.h"

#include <stdlib.h>

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    LOCAL_BYTES = 15 * MIB, /* which leaves room for the counters within 16 MiB */
    NETWORK_BYTES = 12 * MIB,
    FEW_PEERS = 4,
    MANY_PEERS = 64,
    MOST_WORDS = 512,
    FULL_PASS = 64 * KIB, /* what a block of 1,024 threads has in flight */
    PIECE = 2 * KIB       /* and a warp */
};

static uint32_t clamp(uint32_t value, uint32_t least, uint32_t most)
{
    return value < least ? least : value > most ? most : value;
}

static xccl_pipe_shape shape_within(uint32_t pipe_bytes, uint32_t lanes, uint32_t slots)
{
    uint32_t room = clamp(pipe_bytes / (lanes * slots), 4 * KIB, 400 * KIB);
    uint32_t words = clamp(room / 64 / 8 * 8, 8, MOST_WORDS);
    uint32_t bytes = room - XCCL_PIPE_HEAD_BYTES - 16 * words;
    uint32_t unit = bytes >= FULL_PASS ? FULL_PASS : PIECE;
    return (xccl_pipe_shape){lanes, slots, bytes / unit * unit, words};
}

/* Many peers get fewer lanes before they get slots too small to be worth a fence. */
static xccl_pipe_shape local_shape(uint32_t blocks, uint32_t local_size)
{
    uint32_t pipe_bytes = LOCAL_BYTES / (local_size > 1 ? local_size - 1 : 1);
    uint32_t lanes = blocks;
    while (lanes > 8 && pipe_bytes / lanes < FULL_PASS)
        lanes /= 2;
    return shape_within(pipe_bytes, lanes, 2);
}

static xccl_pipe_shape network_shape(uint32_t blocks, uint32_t size)
{
    uint32_t peers = clamp(size - 1, FEW_PEERS, XCCL_MAX_RANKS);
    uint32_t lanes = clamp(blocks, 1, peers < MANY_PEERS ? 4 : 2);
    return shape_within(NETWORK_BYTES / (2 * peers) - KIB, lanes, 2);
}

xccl_pipes_config xccl_pipe_shapes_for(uint32_t blocks, uint32_t local_size, uint32_t size,
                                       uint32_t hosts)
{
    xccl_pipes_config config = {.struct_size = sizeof config,
                                .local = local_shape(blocks, local_size)};
    if (hosts > 1)
        config.network = network_shape(blocks, size);
    return config;
}

static int compare_ways(const xccl_transfer *one, const xccl_transfer *other)
{
    return (2 * one->distance + one->sends) - (2 * other->distance + other->sends);
}

static int compare_occurrences(const xccl_transfer *one, const xccl_transfer *other)
{
    return (one->occurrence > other->occurrence) - (one->occurrence < other->occurrence);
}

static int by_way(const void *one, const void *other)
{
    int ways = compare_ways(one, other);
    return ways ? ways : compare_occurrences(one, other);
}

static int by_class(const void *one, const void *other)
{
    int occurrences = compare_occurrences(one, other);
    return occurrences ? occurrences : compare_ways(one, other);
}

void xccl_transfers_sort(xccl_transfer *transfers, size_t count, int rank, int size)
{
    for (size_t i = 0; i < count; i++) {
        int ahead = transfers[i].sends ? transfers[i].peer - rank : rank - transfers[i].peer;
        transfers[i].distance = ahead < 0 ? ahead + size : ahead;
        transfers[i].occurrence = transfers[i].position = i;
    }
    qsort(transfers, count, sizeof *transfers, by_way);
    for (size_t i = 0; i < count; i++) {
        bool follows = i > 0 && compare_ways(&transfers[i - 1], &transfers[i]) == 0;
        transfers[i].occurrence = follows ? transfers[i - 1].occurrence + 1 : 0;
    }
    qsort(transfers, count, sizeof *transfers, by_class);
}

bool xccl_transfers_share_class(const xccl_transfer *one, const xccl_transfer *other)
{
    return one->occurrence == other->occurrence && one->distance == other->distance;
}
