/* What follows each attention and feed-forward block of a tensor-parallel transformer. For each
 * token, on rows of bf16:
 *
 *     residual += the sum of `input` over all ranks
 *     output = weight * residual / sqrt(mean(residual^2) + epsilon)
 *
 * All ranks hold the same residual and weight. */
#ifndef EXAMPLES_FUSED_NORM_NORM_H
#define EXAMPLES_FUSED_NORM_NORM_H

#include <xccl/device/all.h>

enum { LANES = 4 }; /* numbers in a word */

typedef struct norm_arguments {
    const uint64_t *input; /* [tokens][words], as are the next two */
    uint64_t *residual;
    uint64_t *output;
    const uint64_t *weight; /* [words] */
    uint32_t tokens;
    uint32_t words;
    float inverse_width;
    float epsilon;
} norm_arguments;

enum { MOST_RANKS = 8, GPU_THREADS = 128, CPU_THREADS = 8 };
enum { THREADS = XCCL_ON_GPU ? GPU_THREADS : CPU_THREADS }; /* in a block of the fused kernels */
enum { MOST_PARTS = XCCL_ON_GPU ? 2048 / GPU_THREADS : 8 }; /* of a row, THREADS words each */
enum { SCATTERED, GATHERED, SQUARES, AREAS };

typedef struct fused_arguments {
    norm_arguments norm;
    xccl_context *context;
    uint32_t rank;
    uint32_t shift;   /* a token has 2^shift blocks, one for each part of a shard */
    uint32_t *rounds; /* that each block has done; 0 at first */
    /* [s] is that of rank ^ s: [blocks][2 halves][AREAS][ranks][THREADS], zeroed at first */
    xccl_vector *scratch[MOST_RANKS];
} fused_arguments;

typedef struct fused_shared {
    float of_part[16];
    float of_warp[8];
} fused_shared;

/* For 2, 4 or 8 ranks of one host. All blocks must be resident. Calls that share a scratch have
 * rows of one width. */
extern const xccl_kernel_code fused_kernel_2, fused_kernel_4, fused_kernel_8;

/* The same after an all-reduce, whose result is its input. A thread for every two words of a row,
 * and a float of shared memory for each warp. */
extern const xccl_kernel_code norm_kernel;

XCCL_INLINE xccl_floats add(xccl_floats sum, uint64_t word)
{
    xccl_floats more = xccl_unpack(XCCL_BFLOAT16, word);
    XCCL_UNROLL
    for (int i = 0; i < LANES; i++)
        sum.lane[i] += more.lane[i];
    return sum;
}

XCCL_INLINE float squares_of(uint64_t word)
{
    xccl_floats floats = xccl_unpack(XCCL_BFLOAT16, word);
    float sum = 0;
    XCCL_UNROLL
    for (int i = 0; i < LANES; i++)
        sum += floats.lane[i] * floats.lane[i];
    return sum;
}

XCCL_INLINE float scale_for(const norm_arguments *norm, float squares)
{
    return xccl_float_inverse_root(squares * norm->inverse_width + norm->epsilon);
}

XCCL_INLINE uint64_t normalise(uint64_t word, float scale, uint64_t weight)
{
    xccl_floats floats = xccl_unpack(XCCL_BFLOAT16, word);
    xccl_floats weights = xccl_unpack(XCCL_BFLOAT16, weight);
    XCCL_UNROLL
    for (int i = 0; i < LANES; i++)
        floats.lane[i] *= scale * weights.lane[i];
    return xccl_pack(XCCL_BFLOAT16, floats);
}

#endif
