/* Reductions over a number of ranks that is a constant, which leaves no loop and no test. */
#ifndef XCCL_COLLECTIVES_KERNELS_STRAIGHT_H
#define XCCL_COLLECTIVES_KERNELS_STRAIGHT_H

#include "flow.h"

XCCL_INLINE uint64_t reduce_each(xccl_reduction reduction, const uint64_t *words, int32_t ranks)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): there are at least two ranks */
    xccl_partial partial = xccl_partial_begin(reduction, words[0]);
    XCCL_UNROLL
    for (int32_t rank = 1; rank < ranks; rank++)
        partial = xccl_partial_add(reduction, partial, words[rank]);
    return xccl_partial_end(reduction, partial);
}

XCCL_INLINE xccl_vector reduce_vectors(xccl_reduction reduction, const xccl_vector *vectors,
                                       int32_t ranks)
{
    uint64_t low[XCCL_BATCH];
    uint64_t high[XCCL_BATCH];
    XCCL_UNROLL
    for (int32_t rank = 0; rank < ranks; rank++) {
        low[rank] = vectors[rank].low;
        high[rank] = vectors[rank].high;
    }
    xccl_vector result = {reduce_each(reduction, low, ranks), reduce_each(reduction, high, ranks)};
    return result;
}

#endif
