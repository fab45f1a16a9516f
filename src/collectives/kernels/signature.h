/* The ranks of a host compare each collective call. In its first round of the mailbox, block 0
 * tells every other rank the call's signature and hears theirs. That travels beside the first data,
 * which hides the trip.
 *
 * A witness is a thread that sends and receives one word for one peer. The caller numbers its
 * threads, so that those with the least other work come first. Between announce_call and
 * verify_call a witness may wait at the mesh's barrier, which the rank with the fewest barriers
 * gets through, but for nothing else: a rank in another call sends other packets, or none. */
#ifndef XCCL_COLLECTIVES_KERNELS_SIGNATURE_H
#define XCCL_COLLECTIVES_KERNELS_SIGNATURE_H

#include "arguments.h"

#include <xccl/device/mailbox.h>

XCCL_INLINE uint32_t from_last_thread(xccl_team team)
{
    return team.threads - 1 - team.thread;
}

XCCL_INLINE uint32_t signature_index(const xccl_round *round, uint32_t word)
{
    return round->mailbox->words - XCCL_SIGNATURE_ROOM + word;
}

XCCL_INLINE uint64_t signature_word(const xccl_signed_call *call, uint32_t word)
{
    return word ? call->signature.words[1] : call->signature.words[0];
}

XCCL_INLINE uint32_t witnesses_of(const xccl_signed_call *call, const xccl_round *round)
{
    return call->is_due && round->block == 0 ? 2 * (uint32_t)round->mailbox->size : 0;
}

XCCL_INLINE void announce_call(const xccl_signed_call *call, xccl_round *round, uint32_t witness,
                               xccl_team team)
{
    XCCL_NO_UNROLL
    for (; witness < witnesses_of(call, round); witness += team.threads)
        if ((int32_t)(witness / 2) != round->mailbox->rank)
            xccl_round_send(round, (int32_t)(witness / 2), signature_index(round, witness % 2),
                            signature_word(call, witness % 2));
}

/* Fails the communicator unless `peer`, which sent these words, has made the same call. */
XCCL_INLINE bool is_same_call(const xccl_signed_call *call, xccl_context *context, int32_t peer,
                              uint64_t first, uint64_t second)
{
    if (first == call->signature.words[0] && second == call->signature.words[1])
        return true;
    xccl_record_signatures(context, peer, &call->signature, first, second);
    return false;
}

/* For a thread that has seen a word differ: the message needs both of some peer's. */
XCCL_OUTLINE void record_difference(const xccl_signed_call *call, xccl_round round)
{
    const xccl_mailbox_handle *mailbox = round.mailbox;
    XCCL_NO_UNROLL
    for (int32_t peer = 0; peer < mailbox->size && round.ok; peer++) {
        if (peer == mailbox->rank)
            continue;
        uint64_t first = xccl_round_receive(&round, peer, signature_index(&round, 0));
        uint64_t second = xccl_round_receive(&round, peer, signature_index(&round, 1));
        round.ok =
            round.ok && is_same_call(call, mailbox->context, mailbox->ranks[peer], first, second);
    }
}

/* Ends the round's success unless `is_same`. */
XCCL_INLINE void insist_on(bool is_same, const xccl_signed_call *call, xccl_round *round)
{
    if (!is_same && round->ok) {
        record_difference(call, *round);
        round->ok = false;
    }
}

XCCL_INLINE void verify_call(const xccl_signed_call *call, xccl_round *round, uint32_t witness,
                             xccl_team team)
{
    XCCL_NO_UNROLL
    for (; witness < witnesses_of(call, round); witness += team.threads) {
        int32_t peer = (int32_t)(witness / 2);
        if (peer != round->mailbox->rank)
            insist_on(xccl_round_receive(round, peer, signature_index(round, witness % 2)) ==
                          signature_word(call, witness % 2),
                      call, round);
    }
}

/* These two are for a kernel that has no other use for the mailbox. All threads call them. */

XCCL_INLINE xccl_round begin_comparison(const xccl_signed_call *call,
                                        const xccl_mailbox_handle *mailbox, xccl_team team)
{
    xccl_round round = {mailbox, team.block, 0, true};
    if (call->is_due && team.block == 0) {
        round = xccl_round_open(mailbox, team);
        announce_call(call, &round, from_last_thread(team), team);
    }
    return round;
}

/* `ok` is how this thread has fared meanwhile, and the result how it has fared in all. */
XCCL_INLINE bool end_comparison(const xccl_signed_call *call, xccl_round round, bool ok,
                                xccl_team team)
{
    if (!call->is_due || team.block != 0)
        return ok;
    round.ok = round.ok && ok;
    verify_call(call, &round, from_last_thread(team), team);
    return xccl_round_advance(&round, team);
}

#endif
