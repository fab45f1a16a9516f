/* The entry points of the pipeline. */
#include "pipeline.h"

XCCL_INLINE void compared_pipeline(const xccl_arguments *call, xccl_reduction reduction,
                                   xccl_team team)
{
    pipeline(call, reduction, true, team);
}

XCCL_SUM_VARIANTS(xccl_pipeline, compared_pipeline);
XCCL_VARIANT(xccl_pipeline_any, compared_pipeline, reduction_of(call));
XCCL_VARIANT(xccl_pipeline_copy, compared_pipeline, no_reduction());
