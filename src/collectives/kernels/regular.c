/* one_shot and two_shot for regular calls: 2, 4 or 8 ranks, no root, equal aligned shards, and one
 * word of each for each thread and round. Peers get the same packets as from the general kernels. A
 * small call is as slow as its instructions are many, so this is straight code, compiled for each
 * number of ranks, in which a rank sends to itself like to any other. */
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

/* Takes at most `rounds`, a constant. Where the block has threads without data, two of those carry
 * the signature through the same instructions as the others carry data, which costs no time. */
XCCL_INLINE void exchange(const xccl_arguments *call, xccl_reduction reduction, int32_t hops,
                          int32_t ranks, int32_t rounds, xccl_team team)
{
    uint32_t begin = team.block * (uint32_t)call->span;
    uint32_t end = (uint32_t)xccl_min(begin + (uint32_t)call->span, (uint32_t)call->flow.shard);
    uint32_t movers = (uint32_t)call->step / 8;
    uint32_t mine = team.thread < movers ? 8 * team.thread : end;
    /* The input is loaded before the round is opened, so that the loads overlap. */
    uint64_t words[XCCL_BATCH];
    load_words(&call->flow, hops, ranks, begin + mine, end, words);
    xccl_round round = xccl_round_open(&call->mailbox, team);
    bool healthy = round.ok;

    bool is_full = movers == team.threads;
    bool signs = call->compared.is_due && team.block == 0 && team.thread >= movers &&
                 team.thread < movers + 2;
    uint64_t signature = signature_word(&call->compared, team.thread - movers);
    uint32_t index = signs ? signature_index(&round, team.thread - movers) : team.thread;
    XCCL_UNROLL
    for (int32_t rank = 0; rank < ranks; rank++)
        words[rank] = signs ? signature : words[rank];

    XCCL_UNROLL
    for (int32_t done = 1; done <= rounds; done++) {
        bool works = healthy && (begin + mine < end || (signs && done == 1));
        if (works)
            send_words(&call->flow, hops, ranks, &round, index, words);
        if (is_full && done == 1) {
            announce_call(&call->compared, &round, team.thread, team);
            verify_call(&call->compared, &round, team.thread, team);
        }
        if (works) {
            xccl_round_receive_each(&round, ranks, index, words);
            if (signs)
                insist_on(are_all(words, ranks, signature), &call->compared, &round);
            else
                finish_words(call, reduction, hops, ranks, &round, begin + mine, index, words);
        }
        begin += (uint32_t)call->step;
        if (done < rounds)
            load_words(&call->flow, hops, ranks, begin + mine, end, words);
        if (!xccl_round_advance(&round, team) || begin >= end)
            break;
    }
    conclude(call, healthy, round.ok);
}

XCCL_INLINE void exchange_among(const xccl_arguments *call, xccl_reduction reduction, int32_t hops,
                                xccl_team team)
{
    if (call->mailbox.size == 8)
        exchange(call, reduction, hops, 8, 1, team);
    else if (hops == 2 &&
             call->span > call->step) /* 4 ranks, whose packets would overflow the cache */
        exchange(call, reduction, hops, 4, 2, team);
    else if (call->mailbox.size == 4)
        exchange(call, reduction, hops, 4, 1, team);
    else
        exchange(call, reduction, hops, 2, 1, team);
}

XCCL_INLINE void one_shot(const xccl_arguments *call, xccl_reduction reduction, xccl_team team)
{
    exchange_among(call, reduction, 1, team);
}

XCCL_INLINE void two_shot(const xccl_arguments *call, xccl_reduction reduction, xccl_team team)
{
    exchange_among(call, reduction, 2, team);
}

XCCL_SUM_VARIANTS(xccl_regular_one_shot, one_shot);
XCCL_VARIANT(xccl_regular_one_shot_copy, one_shot, no_reduction());
XCCL_SUM_VARIANTS(xccl_regular_two_shot, two_shot);
