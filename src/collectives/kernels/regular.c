/* The smallest regular calls, in one round. Such a call is as slow as its instructions are many,
 * even those that it jumps over, so each number of ranks has a kernel of straight code. */
#include "regular.h"

/* The block's last two threads have no data. In block 0 they carry the signature through the same
 * instructions as the others carry data, which costs no time. */
XCCL_INLINE void exchange(const xccl_arguments *call, xccl_reduction reduction, int32_t hops,
                          int32_t ranks, xccl_team team)
{
    uint32_t begin = team.block * (uint32_t)call->span;
    uint32_t end = (uint32_t)xccl_min(begin + (uint32_t)call->span, (uint32_t)call->flow.shard);
    uint32_t offset = begin + 8 * team.thread;
    /* The input is loaded before the round is opened, so that the loads overlap. */
    uint64_t words[XCCL_BATCH];
    load_words(&call->flow, hops, ranks, offset, end, words);
    xccl_round round = xccl_round_open(&call->mailbox, team);
    bool healthy = round.ok;

    uint32_t witness = from_last_thread(team);
    bool signs = call->compared.is_due && team.block == 0 && witness < 2;
    uint64_t signature = signature_word(&call->compared, witness);
    uint32_t index = signs ? signature_index(&round, witness) : team.thread;
    XCCL_UNROLL
    for (int32_t rank = 0; rank < ranks; rank++)
        words[rank] = signs ? signature : words[rank];

    bool works = healthy && (signs || offset < end);
    if (works)
        send_words(&call->flow, hops, ranks, &round, index, words);
    bool has_ended = xccl_round_end_early(&round, team);
    if (works) {
        xccl_round_receive_each(&round, ranks, index, words);
        if (signs)
            insist_on(are_all(words, ranks, signature), &call->compared, &round);
        else
            finish_words(call, reduction, hops, ranks, &round, offset, index, words);
    }
    if (!has_ended)
        xccl_round_advance(&round, team);
    conclude(call, healthy, round.ok);
}

/* A launch costs by the size of its arguments, so these end after the inboxes of 8 ranks. */
typedef struct short_arguments {
    uint64_t words[offsetof(xccl_arguments, mailbox.inboxes) / 8 + XCCL_BATCH];
} short_arguments;

#define REGULAR(name, reduction, hops, ranks)                                         \
    XCCL_INLINE void name##_body(const short_arguments *arguments, xccl_team team)    \
    {                                                                                 \
        const xccl_arguments *call = (const xccl_arguments *)(const void *)arguments; \
        team.block += call->first_block;                                              \
        exchange(call, reduction, hops, ranks, team);                                 \
    }                                                                                 \
    XCCL_KERNEL(name, short_arguments, name##_body)

#define REGULAR_SUMS(name, ...)                                                         \
    REGULAR(name##_float32, xccl_reduction_fixed(XCCL_FLOAT32, XCCL_SUM), __VA_ARGS__); \
    REGULAR(name##_float16, xccl_reduction_fixed(XCCL_FLOAT16, XCCL_SUM), __VA_ARGS__); \
    REGULAR(name##_bfloat16, xccl_reduction_fixed(XCCL_BFLOAT16, XCCL_SUM), __VA_ARGS__)

REGULAR_SUMS(xccl_one_shot_2, 1, 2);
REGULAR_SUMS(xccl_one_shot_4, 1, 4);
REGULAR_SUMS(xccl_one_shot_8, 1, 8);
REGULAR(xccl_one_shot_2_copy, no_reduction(), 1, 2);
REGULAR(xccl_one_shot_4_copy, no_reduction(), 1, 4);
REGULAR(xccl_one_shot_8_copy, no_reduction(), 1, 8);
REGULAR_SUMS(xccl_two_shot_2, 2, 2);
REGULAR_SUMS(xccl_two_shot_4, 2, 4);
REGULAR_SUMS(xccl_two_shot_8, 2, 8);
