/* The window kernel's stores by multicast: an owner sends its shard once, and the switch copies it
 * to every output. The owner still reduces in rank order, so the bits are the same. Its peers do
 * nothing for it, so each block of each rank decides alone. */
#ifndef XCCL_COLLECTIVES_KERNELS_MULTICAST_H
#define XCCL_COLLECTIVES_KERNELS_MULTICAST_H

#include "flow.h"

/* The multicast address of the outputs, or NULL unless they lie at one offset of a window that has
 * one. The block calls it. The kernel for any reduction has no registers to spare for this path. */
XCCL_INLINE uint8_t *multicast_of_outputs(const xccl_arguments *call, xccl_reduction reduction,
                                          uint8_t *const *outputs, xccl_team team)
{
    if (!XCCL_HAS_MULTICAST || !reduction.fixed || !call->multicasts)
        return 0;
    xccl_window_place place = call->places[1];
    const xccl_switch_channel_handle *window = call->windows->switches[place.slot];
    bool together = window->multicast && call->flow.bytes <= window->bytes &&
                    place.offset <= window->bytes - call->flow.bytes;
    XCCL_NO_UNROLL
    for (int32_t rank = (int32_t)team.thread; rank < call->mailbox.size;
         rank += (int32_t)team.threads)
        together = together && outputs[rank] == window->buffers[rank] + place.offset;
    return xccl_block_all(together, team) ? window->multicast + place.offset : (uint8_t *)0;
}

/* As xccl_combine or xccl_spread on aligned `ends`, whose sinks `multicast` stands for.
 *
 * A multicast address is an alias. The first fence orders these stores after each rank's earlier
 * use of its output, which the ranks' meeting has acquired. The second orders them before the
 * barrier's release, and so before each rank's later use. */
XCCL_INLINE void multicast_shard(xccl_reduction reduction, xccl_ends ends, uint8_t *multicast,
                                 uint64_t bytes, xccl_team team)
{
    xccl_reduction identity = xccl_reduction_fixed(XCCL_UINT64, XCCL_SUM);
    xccl_team block = xccl_team_block(team);
    ends.sources = reduces(reduction) ? ends.sources : 1;
    xccl_ends to_switch = {&multicast, ends.from, 1, ends.sources};
    uint64_t body = bytes / 16 * 16;
    xccl_switch_fence_block(team);
    if (!reduces(reduction))
        xccl_combine_vectors(identity, to_switch, body, 1, XCCL_COPY_DEPTH, XCCL_TO_MULTICAST,
                             block);
    else
        xccl_combine_vectors(reduction, to_switch, body, XCCL_BATCH, 1, XCCL_TO_MULTICAST, block);
    xccl_switch_fence_block(team);
    xccl_combine_words(reduces(reduction) ? reduction : identity, ends, body, bytes, block);
}

#endif
