#include "abort_kernels.h"

#include <xccl/device/grid_barrier.h>
#include <xccl/device/mailbox.h>

XCCL_INLINE void greet(const xccl_mailbox_handle *mailbox, xccl_team team)
{
    xccl_round round = xccl_round_open(mailbox, team);
    xccl_round_send_all(&round, 0, 42);
}
XCCL_KERNEL(abort_greeting_kernel, xccl_mailbox_handle, greet);

XCCL_INLINE void wait_once(const abort_wait_arguments *arguments, xccl_team team)
{
    xccl_context *context = arguments->mailbox.context;
    xccl_round round = xccl_round_open(&arguments->mailbox, team);
    xccl_vector *slot = xccl_round_slot(&round, 0, 0, 0);
    uint64_t *words = (uint64_t *)(void *)slot;
    uint32_t half;
    uint64_t word;
    if (arguments->wait == ABORT_COUNT)
        xccl_await_count(context, XCCL_IN_USER_CODE, -1, words, 1, true);
    else if (arguments->wait == ABORT_PACKET8)
        xccl_packet8_wait(context, -1, words, 1, &half);
    else if (arguments->wait == ABORT_PACKET16)
        xccl_packet16_wait(context, -1, slot, 1, false, &word);
    else if (arguments->wait == ABORT_GRID)
        xccl_grid_barrier(context, words, team);
    else
        xccl_round_advance(&round, team);
}
XCCL_KERNEL(abort_wait_kernel, abort_wait_arguments, wait_once);
