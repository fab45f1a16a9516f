/* The steps of one_shot and two_shot for regular calls: 2, 4 or 8 ranks, no root, equal aligned
 * shards, and one word of each for each thread and round. Peers get the same packets as from the
 * general kernels. The number of ranks is a constant, and a rank sends to itself like to any other.
 */
#ifndef XCCL_COLLECTIVES_KERNELS_REGULAR_H
#define XCCL_COLLECTIVES_KERNELS_REGULAR_H

#include "straight.h"

XCCL_INLINE void send_to_all(xccl_round *round, int32_t ranks, uint32_t index, uint64_t word)
{
    const uint64_t words[XCCL_BATCH] = {word, word, word, word, word, word, word, word};
    xccl_round_send_each(round, ranks, index, words);
}

XCCL_INLINE bool scatters(const xccl_flow *flow, int32_t hops)
{
    return hops == 2 || flow->send_stride != 0;
}

XCCL_INLINE void load_words(const xccl_flow *flow, int32_t hops, int32_t ranks, uint32_t offset,
                            uint32_t end, uint64_t *words)
{
    XCCL_UNROLL
    for (int32_t rank = 0; rank < ranks; rank++) {
        const void *from = flow->send + ((uint32_t)rank * (uint32_t)flow->send_stride + offset);
        words[rank] =
            offset < end && (rank == 0 || scatters(flow, hops)) ? *(const uint64_t *)from : 0;
    }
}

XCCL_INLINE void send_words(const xccl_flow *flow, int32_t hops, int32_t ranks, xccl_round *round,
                            uint32_t index, const uint64_t *words)
{
    if (scatters(flow, hops))
        xccl_round_send_each(round, ranks, index, words);
    else
        send_to_all(round, ranks, index, words[0]);
}

XCCL_INLINE void finish_words(const xccl_arguments *call, xccl_reduction reduction, int32_t hops,
                              int32_t ranks, xccl_round *round, uint32_t offset, uint32_t index,
                              uint64_t *words)
{
    const xccl_flow *flow = &call->flow;
    if (reduces(reduction))
        words[0] = reduce_each(reduction, words, ranks);
    if (hops == 2) {
        send_to_all(round, ranks, second_hop(call, index), words[0]);
        xccl_round_receive_each(round, ranks, second_hop(call, index), words);
    }
    int32_t outputs = hops == 1 && reduces(reduction) ? 1 : ranks;
    XCCL_UNROLL
    for (int32_t rank = 0; rank < outputs; rank++)
        *(uint64_t *)(void *)(flow->recv + ((uint32_t)rank * (uint32_t)flow->recv_stride +
                                            offset)) = words[rank];
}

XCCL_INLINE bool are_all(const uint64_t *words, int32_t ranks, uint64_t word)
{
    uint64_t difference = 0;
    XCCL_UNROLL
    for (int32_t rank = 0; rank < ranks; rank++)
        difference |= words[rank] ^ word;
    return difference == 0;
}

#endif
