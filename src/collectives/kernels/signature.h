/* The ranks of a host compare each collective call. The last threads of block 0 tell every other
 * rank the call's signature and hear theirs, beside the first data, which hides the trip.
 *
 * Between announce_call and verify_call those threads may wait at the mesh's barrier, which the
 * rank with the fewest barriers gets through, but for nothing else: a rank in another call sends
 * other packets, or none. */
#ifndef XCCL_COLLECTIVES_KERNELS_SIGNATURE_H
#define XCCL_COLLECTIVES_KERNELS_SIGNATURE_H

#include "arguments.h"

#include <xccl/device/packet.h>

XCCL_INLINE uint32_t first_witness(const xccl_signed_call *call, xccl_team team)
{
    return team.block == 0 ? team.threads - 1 - team.thread : call->peers;
}

/* A rank announces a call only after it has verified the one before. By then each peer had
 * announced that one, and so was done with the half that is overwritten here. */
XCCL_INLINE void announce_call(const xccl_signed_call *call, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t peer = first_witness(call, team); peer < call->peers; peer += team.threads) {
        xccl_witness witness = call->witnesses[peer];
        xccl_vector *slot = (xccl_vector *)witness.to + witness.flag % 2 * call->half;
        xccl_jitter_packet(call->context);
        if (xccl_failed(call->context))
            return;
        xccl_store_pair(slot, xccl_packet16(call->signature.words[0], witness.flag));
        xccl_store_pair(slot + 1, xccl_packet16(call->signature.words[1], witness.flag));
    }
}

/* Fails the communicator unless `peer`, which sent these words, has made the same call. */
XCCL_INLINE bool is_same_call(const xccl_signed_call *call, int32_t peer, uint64_t first,
                              uint64_t second)
{
    if (first == call->signature.words[0] && second == call->signature.words[1])
        return true;
    xccl_record_signatures(call->context, peer, &call->signature, first, second);
    return false;
}

/* False in a thread that found a difference, or whose wait failed. */
XCCL_INLINE bool verify_call(const xccl_signed_call *call, xccl_team team)
{
    XCCL_NO_UNROLL
    for (uint32_t peer = first_witness(call, team); peer < call->peers; peer += team.threads) {
        xccl_witness witness = call->witnesses[peer];
        const xccl_vector *slot = (const xccl_vector *)witness.from + witness.flag % 2 * call->half;
        const xccl_vector *const slots[2] = {slot, slot + 1};
        const int32_t senders[2] = {witness.rank, witness.rank};
        uint64_t theirs[2];
        if (!xccl_packet16_wait_all(call->context, 2, senders, slots, witness.flag, theirs) ||
            !is_same_call(call, witness.rank, theirs[0], theirs[1]))
            return false;
        /* 0 is no flag, and skipping 1 too keeps the parity. */
        call->witnesses[peer].flag = witness.flag == 0xffffffffu ? 2 : witness.flag + 1;
    }
    return true;
}

#endif
