/* Copies to and from a registered plan's buffers, as a kernel, to keep the collectives' order. */
#include "program.h"

#include <xccl/device/copy.h>
#include <xccl/device/spin.h>

XCCL_INLINE void stage(const xccl_plan_copy_arguments *copy, xccl_team team)
{
    /* After a failure, a late peer may still load the input of the call that failed. */
    if (xccl_failed(copy->context))
        xccl_give_up(copy->context);
    else
        xccl_copy(copy->to, copy->from, copy->bytes, team);
}

XCCL_KERNEL(xccl_plan_stage, xccl_plan_copy_arguments, stage);
