/* Compares a call that has no built-in kernel to do it on the way. One block. */
#include "flow.h"

XCCL_INLINE void compare(const xccl_arguments *call, xccl_team team)
{
    bool healthy = !xccl_failed(call->compared.context);
    announce_call(&call->compared, team);
    conclude(call, healthy, verify_call(&call->compared, team));
}

XCCL_KERNEL(xccl_compare_calls, xccl_arguments, compare);
