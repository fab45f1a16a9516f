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

/* One round of one thread. Two threads of block 0 carry the signature through the same instructions
 * as the others carry data, which costs no time. Only in a full block do they have data too, and
 * take that afterwards. */
XCCL_INLINE void take_round(const xccl_arguments *call, xccl_reduction reduction, int32_t hops,
                            int32_t ranks, xccl_round *round, uint32_t offset, uint32_t end,
                            uint32_t witness, uint64_t *words, xccl_team team)
{
    XCCL_NO_UNROLL
    while (witness < 2 || offset < end) {
        bool signs = witness < 2;
        uint64_t signature = signature_word(&call->compared, witness);
        uint32_t index = signs ? signature_index(round, witness) : team.thread;
        XCCL_UNROLL
        for (int32_t rank = 0; rank < ranks; rank++)
            words[rank] = signs ? signature : words[rank];
        send_words(&call->flow, hops, ranks, round, index, words);
        xccl_round_receive_each(round, ranks, index, words);
        if (!signs) {
            finish_words(call, reduction, hops, ranks, round, offset, index, words);
            return;
        }
        insist_on(are_all(words, ranks, signature), &call->compared, round);
        witness = !XCCL_ON_GPU && team.threads == 1 ? witness + 1 : 2;
        load_words(&call->flow, hops, ranks, offset, end, words);
    }
}

/* Takes at most `rounds`, a constant. */
XCCL_INLINE void exchange(const xccl_arguments *call, xccl_reduction reduction, int32_t hops,
                          int32_t ranks, int32_t rounds, xccl_team team)
{
    uint32_t begin = team.block * (uint32_t)call->span;
    uint32_t end = (uint32_t)xccl_min(begin + (uint32_t)call->span, (uint32_t)call->flow.shard);
    uint32_t mine = 8 * team.thread < (uint32_t)call->step ? 8 * team.thread : end;
    /* The input is loaded before the round is opened, so that the loads overlap. */
    uint64_t words[XCCL_BATCH];
    load_words(&call->flow, hops, ranks, begin + mine, end, words);
    xccl_round round = xccl_round_open(&call->mailbox, team);
    bool healthy = round.ok;
    uint32_t witness = call->compared.is_due && team.block == 0 ? from_last_thread(team) : 2;
    XCCL_UNROLL
    for (int32_t done = 1; done <= rounds; done++) {
        if (healthy)
            take_round(call, reduction, hops, ranks, &round, begin + mine, end,
                       done == 1 ? witness : 2, words, team);
        begin += (uint32_t)call->step;
        if (done < rounds)
            load_words(&call->flow, hops, ranks, begin + mine, end, words);
        if (!xccl_round_advance(&round, team) || begin >= end)
            break;
    }
    conclude(call, healthy, round.ok);
}

/* A launch costs by the size of its arguments, so these end after the inboxes of 8 ranks. */
typedef struct short_arguments {
    uint64_t words[offsetof(xccl_arguments, mailbox.inboxes) / 8 + XCCL_BATCH];
} short_arguments;

#define REGULAR(name, reduction, hops, ranks, rounds)                                 \
    XCCL_INLINE void name##_body(const short_arguments *arguments, xccl_team team)    \
    {                                                                                 \
        const xccl_arguments *call = (const xccl_arguments *)(const void *)arguments; \
        team.block += call->first_block;                                              \
        exchange(call, reduction, hops, ranks, rounds, team);                         \
    }                                                                                 \
    XCCL_KERNEL(name, short_arguments, name##_body)

#define REGULAR_SUMS(name, ...)                                                         \
    REGULAR(name##_float32, xccl_reduction_fixed(XCCL_FLOAT32, XCCL_SUM), __VA_ARGS__); \
    REGULAR(name##_float16, xccl_reduction_fixed(XCCL_FLOAT16, XCCL_SUM), __VA_ARGS__); \
    REGULAR(name##_bfloat16, xccl_reduction_fixed(XCCL_BFLOAT16, XCCL_SUM), __VA_ARGS__)

REGULAR_SUMS(xccl_one_shot_2, 1, 2, 1);
REGULAR_SUMS(xccl_one_shot_4, 1, 4, 1);
REGULAR_SUMS(xccl_one_shot_8, 1, 8, 1);
REGULAR(xccl_one_shot_2_copy, no_reduction(), 1, 2, 1);
REGULAR(xccl_one_shot_4_copy, no_reduction(), 1, 4, 1);
REGULAR(xccl_one_shot_8_copy, no_reduction(), 1, 8, 1);
REGULAR_SUMS(xccl_two_shot_2, 2, 2, 1);
REGULAR_SUMS(xccl_two_shot_4, 2, 4, 2); /* in one round, its packets would overflow the cache */
REGULAR_SUMS(xccl_two_shot_8, 2, 8, 1);
