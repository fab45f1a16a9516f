/* Windows in a kernel. Only a rank itself knows where its buffers lie, so the ranks tell each other
 * on the device, in every call. */
#ifndef XCCL_DEVICE_WINDOW_H
#define XCCL_DEVICE_WINDOW_H

#include <xccl/device/mailbox.h>

enum { XCCL_WINDOW_SHARE_WORDS = 3 }; /* that the mailbox must have: two addresses and a digest */

/* Keep it in shared memory. */
typedef struct xccl_window_peers {
    /* Where this rank reaches the two buffers of each rank of the host. */
    uint8_t *buffers[2][XCCL_MAX_LOCAL_RANKS];
    uint64_t digest;
    bool registered;
    bool aligned; /* all buffers, to 16 bytes */
} xccl_window_peers;

XCCL_HELPER bool xccl_window_holds(const xccl_window_table *table, xccl_window_place place)
{
    return place.serial != 0 && table->serials[place.slot] == place.serial;
}

/* Leaves in `peers` what this rank has to say. */
XCCL_HELPER void xccl_window_look_up(const xccl_window_table *table,
                                     const xccl_window_place places[2], uint64_t shape,
                                     uint32_t items, xccl_window_peers *peers, xccl_team team)
{
    /* One thread reads what a deregistration changes, so that every peer hears the same. The
     * acquire pairs with the host's writing the serial before the digest. */
    if (team.thread == team.threads - 1) {
        peers->digest = xccl_load_acquire(&table->retired) + shape * 0x9e3779b97f4a7c15u;
        bool first = xccl_window_holds(table, places[0]);
        bool second = xccl_window_holds(table, places[1]);
        peers->registered = first && second;
    }
    XCCL_NO_UNROLL
    for (uint32_t item = team.thread; item < items; item += team.threads) {
        uint32_t peer = item / XCCL_WINDOW_SHARE_WORDS;
        uint32_t index = item % XCCL_WINDOW_SHARE_WORDS;
        uint64_t view = table->views[places[index % 2].slot][peer];
        /* Pairs, through this item's packet, with the peer's acquiring wait. */
        xccl_fence_release();
        if (index < 2)
            peers->buffers[index][peer] = (uint8_t *)(uintptr_t)(view + places[index].offset);
    }
}

/* The kernel is about to end, and its buffers go back to the caller: a peer that starts late must
 * not find their addresses. */
XCCL_OUTLINE_HELPER void xccl_window_withdraw(xccl_round round, uint32_t items, xccl_team team)
{
    if (round.block != team.block || round.mailbox->words < XCCL_WINDOW_SHARE_WORDS)
        return;
    XCCL_NO_UNROLL
    for (uint32_t item = team.thread; item < items; item += team.threads) {
        int32_t peer = (int32_t)(item / XCCL_WINDOW_SHARE_WORDS);
        xccl_store_pair(
            xccl_round_slot(&round, peer, round.mailbox->rank, item % XCCL_WINDOW_SHARE_WORDS),
            xccl_packet16(0, 0));
    }
    xccl_fence();
}

/* The first half of xccl_window_share, which waits for no peer. Other sends and waits may stand
 * between the halves. */
XCCL_INLINE void xccl_window_offer(xccl_round *round, const xccl_window_table *table,
                                   const xccl_window_place places[2], uint64_t shape,
                                   xccl_window_peers *peers, xccl_team team)
{
    uint32_t items = XCCL_WINDOW_SHARE_WORDS * (uint32_t)round->mailbox->size;
    xccl_block_sync(team);
    xccl_window_look_up(table, places, shape, items, peers, team);
    xccl_block_sync(team);

    XCCL_NO_UNROLL
    for (uint32_t item = team.thread; item < items; item += team.threads) {
        uint32_t peer = item / XCCL_WINDOW_SHARE_WORDS;
        uint32_t index = item % XCCL_WINDOW_SHARE_WORDS;
        uint64_t word = index < 2 ? (uintptr_t)peers->buffers[index][peer] : peers->digest;
        xccl_round_send(round, (int32_t)peer, index, peers->registered ? word : 0);
    }
}

/* The second half, which gives the answer. */
XCCL_INLINE bool xccl_window_accept(xccl_round *round, xccl_window_peers *peers, xccl_team team)
{
    uint32_t items = XCCL_WINDOW_SHARE_WORDS * (uint32_t)round->mailbox->size;
    bool usable = true;
    bool aligned = true;
    XCCL_NO_UNROLL
    for (uint32_t item = team.thread; item < items; item += team.threads) {
        uint32_t peer = item / XCCL_WINDOW_SHARE_WORDS;
        uint32_t index = item % XCCL_WINDOW_SHARE_WORDS;
        uint64_t word = xccl_round_wait(round, (int32_t)peer, index, true);
        if (index < 2)
            peers->buffers[index][peer] = (uint8_t *)(uintptr_t)word;
        aligned = aligned && (index == 2 || word % 16 == 0);
        usable = usable && (index < 2 ? word != 0 : word == peers->digest);
    }
    usable = xccl_block_all(usable, team);
    aligned = xccl_block_all(aligned, team);
    if (team.thread == 0)
        peers->aligned = aligned;
    if (xccl_round_advance(round, team))
        return usable;
    xccl_window_withdraw(*round, items, team);
    return false;
}

/* Tells the same block of each rank where two buffers lie, from xccl_window_find, and learns where
 * theirs do. It takes a whole round, and orders accesses as an xccl_mesh_barrier does.
 *
 * True if all buffers lie in windows that all ranks still hold, and all passed the same `shape`,
 * such as the size of the call. Blocks of one number get the same answer on all ranks, unless
 * `round->ok` has become false. */
XCCL_INLINE bool xccl_window_share(xccl_round *round, const xccl_window_table *table,
                                   const xccl_window_place places[2], uint64_t shape,
                                   xccl_window_peers *peers, xccl_team team)
{
    xccl_window_offer(round, table, places, shape, peers, team);
    return xccl_window_accept(round, peers, team);
}

#endif
