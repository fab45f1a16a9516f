/* Regular calls whose blocks have no thread to spare, or take two rounds. */
#include "regular.h"

/* One round of one thread. A witness carries a word of the signature first, and then its data. */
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
        witness = 2;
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

XCCL_INLINE void exchange_among(const xccl_arguments *call, xccl_reduction reduction, int32_t hops,
                                xccl_team team)
{
    if (call->mailbox.size == 8)
        exchange(call, reduction, hops, 8, 1, team);
    else if (call->mailbox.size ==
             4) /* in one round, two_shot's packets would overflow the cache */
        exchange(call, reduction, hops, 4, hops, team);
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

XCCL_SUM_VARIANTS(xccl_full_one_shot, one_shot);
XCCL_VARIANT(xccl_full_one_shot_copy, one_shot, no_reduction());
XCCL_SUM_VARIANTS(xccl_full_two_shot, two_shot);
