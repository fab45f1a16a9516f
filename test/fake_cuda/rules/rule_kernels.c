#include "rule_kernels.h"

#include <xccl/device/target.h>

/* Gives up after 20 s, so that a failed test leaves no kernel on a real GPU. */
XCCL_INLINE void await(const uint64_t *word, uint64_t least)
{
    uint64_t start = xccl_now_ns();
    while (xccl_load_acquire(word) < least && xccl_now_ns() - start < 20000000000u)
        continue;
}

/* 1 for a vote that passes, 0 for one that does not, 32 from the warp and 100 from a neighbour. */
XCCL_INLINE uint64_t vote(xccl_team team)
{
    uint32_t *shared = (uint32_t *)xccl_shared_memory(team);
    shared[team.thread] = 100;
    uint64_t sum = xccl_block_all(true, team);
    sum += shared[(team.thread + 1) % team.threads];
    sum += xccl_block_all(team.thread != 40, team);
    sum += xccl_warp_all(team.thread % 32 != 7);
    return sum + (uint64_t)xccl_warp_sum(1);
}

XCCL_INLINE void act(const rule_arguments *arguments, xccl_team team)
{
    uint64_t *word = arguments->word;
    xccl_vector twice = {arguments->value, arguments->value};
    if (arguments->deed == ADD || arguments->deed == VOTE)
        xccl_add_relaxed(word, arguments->deed == ADD ? arguments->value : vote(team));
    if (team.thread != 0)
        return;
    if (arguments->deed == APPEND)
        *word = 10 * *word + arguments->value;
    if (arguments->deed == STORE)
        xccl_store_release(word, arguments->value);
    if (arguments->deed == COPY_VECTOR)
        xccl_store_vector(word, xccl_load_vector(arguments->other));
    if (arguments->deed == MEET)
        xccl_add_release(word, 1);
    if (arguments->deed == AWAIT || arguments->deed == MEET)
        await(word, arguments->deed == MEET ? arguments->value : 1);
    if (arguments->deed == MULTICAST_STORE)
        xccl_multicast_store(word, twice);
}

XCCL_KERNEL(rule_kernel, rule_arguments, act);
