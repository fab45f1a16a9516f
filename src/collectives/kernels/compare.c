/* Compares a call that has no built-in kernel to do it on the way. One block. */
#include "flow.h"

XCCL_INLINE void compare(const xccl_arguments *call, xccl_team team)
{
    xccl_round round = begin_comparison(&call->compared, &call->mailbox, team);
    conclude(call, round.ok, end_comparison(&call->compared, round, true, team));
}

XCCL_KERNEL(xccl_compare_calls, xccl_arguments, compare);
