/* Rounds of packets among the ranks of a host. Each block has slots and a round counter of its own,
 * in device memory, so grids may differ between kernels and graphs may be replayed.
 *
 *     xccl_round round = xccl_round_open(mailbox, team);
 *     ... xccl_round_send(&round, peer, index, word) and xccl_round_receive(...) ...
 *     if (!xccl_round_advance(&round, team))
 *         return;
 *
 * In every round a block must receive each packet that it is sent, and at least one from every
 * other rank: that proves that the rank has finished with the half that the next round overwrites.
 * xccl_round_meet does so where the data does not. One kernel uses a mailbox at a time. */
#ifndef XCCL_DEVICE_MAILBOX_H
#define XCCL_DEVICE_MAILBOX_H

#include <xccl/device/packet.h>
#include <xccl/device/team.h>

/* Not API. 0 means empty; skipping 1 too keeps the parity across a lap. */
enum { XCCL_FIRST_FLAG = 2 };

/* One thread's view of its block's round. */
typedef struct xccl_round {
    const xccl_mailbox_handle *mailbox;
    uint32_t block;
    uint32_t flag;
    bool ok; /* false once the communicator has failed; then nothing is sent */
} xccl_round;

/* Every thread calls it, with the team that the kernel was given. A block that the mailbox has no
 * room for fails the communicator. */
XCCL_INLINE xccl_round xccl_round_open(const xccl_mailbox_handle *mailbox, xccl_team team)
{
    xccl_jitter(mailbox->context);
    bool fits = xccl_check_range(mailbox->context, -1, team.block, 1, mailbox->blocks);
    uint32_t block = fits ? team.block : 0;
    xccl_round round = {mailbox, block, fits ? mailbox->rounds[block] : 0,
                        !xccl_failed(mailbox->context)};
    return round;
}

XCCL_HELPER xccl_vector *xccl_round_slot(const xccl_round *round, int32_t receiver, int32_t sender,
                                         uint32_t index)
{
    const xccl_mailbox_handle *mailbox = round->mailbox;
    uint32_t row =
        (2 * round->block + round->flag % 2) * (uint32_t)mailbox->size + (uint32_t)sender;
    return (xccl_vector *)(void *)mailbox->inboxes[receiver] +
           ((uint64_t)row * mailbox->words + index);
}

/* Whether the round goes on and has such a slot. Every send and every wait begins here. */
XCCL_HELPER bool xccl_round_admits(xccl_round *round, int32_t peer, uint32_t index)
{
    const xccl_mailbox_handle *mailbox = round->mailbox;
    xccl_jitter_packet(mailbox->context);
    bool bad_peer = (uint32_t)peer >= (uint32_t)mailbox->size;
    if (bad_peer || index >= mailbox->words) {
        xccl_record_failure(mailbox->context, XCCL_OUT_OF_RANGE, XCCL_IN_TRANSFER, -1,
                            bad_peer ? (uint32_t)mailbox->size : mailbox->words,
                            (uint64_t)(bad_peer ? (uint32_t)peer : index) + 1);
        round->ok = false;
    }
    return round->ok;
}

/* One thread sends word `index` of this round to the same block of `peer`. */
XCCL_INLINE void xccl_round_send(xccl_round *round, int32_t peer, uint32_t index, uint64_t word)
{
    if (xccl_round_admits(round, peer, index))
        xccl_store_pair(xccl_round_slot(round, peer, round->mailbox->rank, index),
                        xccl_packet16(word, round->flag));
}

/* Sends one word to every other rank. */
XCCL_INLINE void xccl_round_send_all(xccl_round *round, uint32_t index, uint64_t word)
{
    const xccl_mailbox_handle *mailbox = round->mailbox;
    if (!xccl_round_admits(round, 0, index))
        return;
    XCCL_NO_UNROLL
    for (int32_t step = 1; step < mailbox->size; step++) {
        int32_t peer =
            mailbox->rank + step - (mailbox->rank + step < mailbox->size ? 0 : mailbox->size);
        xccl_store_pair(xccl_round_slot(round, peer, mailbox->rank, index),
                        xccl_packet16(word, round->flag));
    }
}

/* Which of a batch of `count` ranks from `first` on take part: all, or the other ranks that exist.
 */
XCCL_HELPER bool xccl_round_includes(const xccl_round *round, int32_t rank, bool all)
{
    return all || (rank < round->mailbox->size && rank != round->mailbox->rank);
}

XCCL_HELPER void xccl_round_store_batch(xccl_round *round, int32_t first, int32_t count, bool all,
                                        uint32_t index, const uint64_t *words)
{
    if (!xccl_round_admits(round, all ? count - 1 : first, index))
        return;
    XCCL_UNROLL
    for (int32_t i = 0; i < count; i++)
        if (xccl_round_includes(round, first + i, all))
            xccl_store_pair(xccl_round_slot(round, first + i, round->mailbox->rank, index),
                            xccl_packet16(words[i], round->flag));
}

/* Sends words[i] to rank first + i, for the other ranks among `count`, a constant up to XCCL_BATCH.
 */
XCCL_INLINE void xccl_round_send_batch(xccl_round *round, int32_t first, int32_t count,
                                       uint32_t index, const uint64_t *words)
{
    xccl_round_store_batch(round, first, count, false, index, words);
}

/* Sends words[i] to each of the first `count` ranks, this one too. It tests nothing for each rank,
 * so it is the fastest way for a kernel that is compiled for its number of ranks. */
XCCL_INLINE void xccl_round_send_each(xccl_round *round, int32_t count, uint32_t index,
                                      const uint64_t *words)
{
    xccl_round_store_batch(round, 0, count, true, index, words);
}

XCCL_HELPER uint64_t xccl_round_wait(xccl_round *round, int32_t peer, uint32_t index, bool acquire)
{
    const xccl_mailbox_handle *mailbox = round->mailbox;
    uint64_t word = 0;
    if (xccl_round_admits(round, peer, index))
        round->ok = xccl_packet16_await(mailbox->context, mailbox->ranks[peer],
                                        xccl_round_slot(round, mailbox->rank, peer, index),
                                        round->flag, acquire, &word);
    return word;
}

/* One thread waits for word `index` from `peer`; 0 if the wait failed. */
XCCL_INLINE uint64_t xccl_round_receive(xccl_round *round, int32_t peer, uint32_t index)
{
    return xccl_round_wait(round, peer, index, false);
}

/* Waits in turn for the other ranks from `peer` to `end`, whose slots begin at `slot`. */
XCCL_OUTLINE_HELPER bool xccl_round_await_each(const xccl_mailbox_handle *mailbox,
                                               const xccl_vector *slot, uint32_t flag, int32_t peer,
                                               int32_t end)
{
    xccl_spin spin = xccl_spin_begin();
    while (peer < end && peer < mailbox->size) {
        uint32_t seen =
            peer == mailbox->rank ? flag : xccl_packet16_flag(xccl_load_pair(slot), flag);
        if (seen == flag) {
            peer++;
            slot += mailbox->words;
            spin = xccl_spin_begin();
        } else if (!xccl_spin_again(&spin, mailbox->context, XCCL_IN_PACKET_WAIT,
                                    mailbox->ranks[peer], flag, seen)) {
            return false;
        }
    }
    return true;
}

XCCL_HELPER bool xccl_round_poll_batch(xccl_round *round, int32_t first, int32_t count, bool all,
                                       uint32_t index, uint64_t own, uint64_t *words)
{
    const xccl_mailbox_handle *mailbox = round->mailbox;
    XCCL_UNROLL
    for (int32_t i = 0; i < count; i++)
        words[i] = 0; /* also frees their registers while polling */
    if (!xccl_round_admits(round, all ? count - 1 : first, index))
        return false;
    const xccl_vector *slots = xccl_round_slot(round, mailbox->rank, first, index);
    XCCL_NO_UNROLL
    for (uint32_t turns = 0;; turns++) {
        xccl_vector packets[XCCL_BATCH];
        XCCL_UNROLL
        for (int32_t i = 0; i < count; i++) {
            packets[i] = xccl_packet16(own, round->flag);
            if (xccl_round_includes(round, first + i, all))
                packets[i] = xccl_load_pair(slots + (uint64_t)i * mailbox->words);
        }
        uint32_t stale = 0;
        XCCL_UNROLL
        for (int32_t i = 0; i < count; i++) {
            stale |= xccl_packet8_flag(packets[i].low) ^ round->flag;
            stale |= xccl_packet8_flag(packets[i].high) ^ round->flag;
        }
        if (stale == 0) {
            XCCL_UNROLL
            for (int32_t i = 0; i < count; i++)
                words[i] = xccl_packet16_data(packets[i]);
            xccl_jitter_packet(mailbox->context);
            return true;
        }
        xccl_pause(turns);
        if (turns < XCCL_TURNS_PER_CHECK &&
            !(turns == XCCL_TURNS_PER_LOOK && mailbox->context->trace))
            continue;
        /* Someone is late. Single waits find out who, and have the deadline. */
        round->ok = xccl_round_await_each(mailbox, slots, round->flag, first, first + count);
        if (!round->ok)
            return false;
    }
}

/* Waits for word `index` from each of the `count` ranks from `first` on that exist, polling all at
 * once. `count` is a constant up to XCCL_BATCH. This rank's own place in `words` gets `own`. */
XCCL_INLINE bool xccl_round_receive_batch(xccl_round *round, int32_t first, int32_t count,
                                          uint32_t index, uint64_t own, uint64_t *words)
{
    return xccl_round_poll_batch(round, first, count, false, index, own, words);
}

/* Takes what xccl_round_send_each sent, in the thread that sent this rank's own word. */
XCCL_INLINE bool xccl_round_receive_each(xccl_round *round, int32_t count, uint32_t index,
                                         uint64_t *words)
{
    return xccl_round_poll_batch(round, 0, count, true, index, 0, words);
}

XCCL_HELPER void xccl_round_greet(xccl_round *round, uint32_t index, bool ordered, xccl_team team)
{
    int32_t size = round->mailbox->size;
    XCCL_NO_UNROLL
    for (int32_t peer = (int32_t)team.thread; peer < size; peer += (int32_t)team.threads) {
        xccl_jitter(round->mailbox->context);
        if (ordered) /* pairs, through the packet, with the peer's acquiring wait below */
            xccl_fence_release();
        xccl_round_send(round, peer, index, 0);
    }
    XCCL_NO_UNROLL
    for (int32_t peer = (int32_t)team.thread; peer < size; peer += (int32_t)team.threads)
        xccl_round_wait(round, peer, index, ordered);
}

/* Sends a word to every rank under `index`, and waits for theirs. The block calls it. It orders no
 * data, and does not synchronise the block. */
XCCL_INLINE void xccl_round_meet(xccl_round *round, uint32_t index, xccl_team team)
{
    xccl_round_greet(round, index, false, team);
}

/* An xccl_mesh_barrier on word `index` of this round, for a kernel that has the round open: it
 * needs no state from memory. */
XCCL_INLINE bool xccl_round_barrier(xccl_round *round, uint32_t index, xccl_team team)
{
    round->ok = xccl_block_all(round->ok, team);
    xccl_round_greet(round, index, true, team);
    round->ok = xccl_block_all(round->ok, team);
    return round->ok;
}

/* A slot that rested for a whole lap would hold a flag that passes for fresh, so the last two
 * rounds of a lap each zero their half. The fence after the zeros pairs, through the next round's
 * packets, with the fence that ends that round at each peer, before it writes the half again. */
XCCL_OUTLINE_HELPER void xccl_round_scrub(xccl_round round, xccl_team team)
{
    const xccl_mailbox_handle *mailbox = round.mailbox;
    xccl_fence();
    if (round.flag != XCCL_FIRST_FLAG) {
        xccl_vector *half = xccl_round_slot(&round, mailbox->rank, 0, 0);
        uint64_t slots = (uint64_t)mailbox->words * (uint32_t)mailbox->size;
        for (uint64_t i = team.thread; i < slots; i += team.threads)
            xccl_store_pair(&half[i], xccl_packet16(0, 0));
    }
    xccl_block_sync(team);
    xccl_fence();
}

/* Ends the round and opens the next. The block calls it, with the team that the kernel was given,
 * and all get the same answer: false if the communicator has failed. */
XCCL_INLINE bool xccl_round_advance(xccl_round *round, xccl_team team)
{
    round->ok = xccl_block_all(round->ok, team);
    if (!round->ok)
        return xccl_give_up(round->mailbox->context);
    if (round->flag >= 0xfffffffeu || round->flag == XCCL_FIRST_FLAG)
        xccl_round_scrub(*round, team);
    round->flag = round->flag == 0xffffffffu ? (uint32_t)XCCL_FIRST_FLAG : round->flag + 1;
    if (team.thread == 0)
        round->mailbox->rounds[round->block] = round->flag;
    xccl_block_sync(team); /* the block may open the mailbox again */
    return true;
}

/* Ends a kernel's last round while its packets travel, which takes no time: the block calls it
 * between its sends and its receives. All get the same answer. If that is false, as in a few rounds
 * of each lap, call xccl_round_advance after the receives. */
XCCL_INLINE bool xccl_round_end_early(const xccl_round *round, xccl_team team)
{
    if (round->flag <= XCCL_FIRST_FLAG || round->flag >= 0xfffffffeu)
        return false;
    xccl_block_sync(team); /* every thread has read the flag */
    if (team.thread == 0)
        round->mailbox->rounds[round->block] = round->flag + 1;
    return true;
}

#endif
