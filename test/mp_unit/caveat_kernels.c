#include "caveat_kernels.h"

XCCL_INLINE void await_flag_0(const caveat_flag_arguments *arguments, xccl_team team)
{
    xccl_context *context = arguments->context;
    const xccl_vector *slot = arguments->slot;
    int32_t peer = 0;
    uint32_t half = 0;
    uint64_t word = 0;
    bool arrived;
    (void)team;
    if (arguments->wait == CAVEAT_PACKET8)
        arrived = xccl_packet8_wait(context, peer, &slot->low, 0, &half);
    else if (arguments->wait == CAVEAT_PACKET16)
        arrived = xccl_packet16_wait(context, peer, slot, 0, false, &word);
    else
        arrived = xccl_packet16_wait_all(context, 1, &peer, &slot, 0, &word);
    outcome_count(arguments->counts, !arrived);
}
XCCL_KERNEL(caveat_flag_kernel, caveat_flag_arguments, await_flag_0);
