#include "compute_kernels.h"

XCCL_INLINE void compute(const compute_arguments *arguments, xccl_team team)
{
    if (team.thread == 0) {
        uint64_t start = xccl_now_ns();
        for (uint32_t turns = 0; xccl_now_ns() - start < arguments->nanoseconds; turns++)
            xccl_pause(turns);
        arguments->blocks_done[team.block] = team.block + 1;
    }
    xccl_block_sync(team);
}
XCCL_KERNEL(compute_kernel, compute_arguments, compute);
