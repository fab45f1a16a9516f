/* Residual add and RMSNorm as a kernel of their own, to compare with. A block takes a token, and
 * holds its row in registers. */
#include "norm.h"

XCCL_INLINE float block_sum(float value, xccl_team team)
{
    float *of_warp = (float *)xccl_shared_memory(team);
    uint32_t lane = team.thread % XCCL_WARP_THREADS;
    value = xccl_warp_sum(value);
    if (lane == 0)
        of_warp[team.thread / XCCL_WARP_THREADS] = value;
    xccl_block_sync(team);
    value = 0;
    XCCL_NO_UNROLL
    for (uint32_t warp = lane; warp < team.threads / XCCL_WARP_THREADS; warp += XCCL_WARP_THREADS)
        value += of_warp[warp];
    return xccl_warp_sum(value);
}

XCCL_INLINE void add_and_normalise(const norm_arguments *norm, xccl_team team)
{
    uint32_t at = team.block * norm->words + 2 * team.thread;
    xccl_vector sum = xccl_load_vector(&norm->input[at]);
    xccl_vector row = xccl_load_vector(&norm->residual[at]);
    xccl_vector weight = xccl_load_vector(&norm->weight[2 * team.thread]);

    row.low = xccl_pack(XCCL_BFLOAT16, add(xccl_unpack(XCCL_BFLOAT16, row.low), sum.low));
    row.high = xccl_pack(XCCL_BFLOAT16, add(xccl_unpack(XCCL_BFLOAT16, row.high), sum.high));
    xccl_store_vector(&norm->residual[at], row);

    float scale = scale_for(norm, block_sum(squares_of(row.low) + squares_of(row.high), team));
    row.low = normalise(row.low, scale, weight.low);
    row.high = normalise(row.high, scale, weight.high);
    xccl_store_vector(&norm->output[at], row);
}
XCCL_KERNEL(norm_kernel, norm_arguments, add_and_normalise);
