/* A barrier across the blocks of one kernel. */
#ifndef XCCL_DEVICE_GRID_BARRIER_H
#define XCCL_DEVICE_GRID_BARRIER_H

#include <xccl/device/spin.h>

/* A barrier among any `blocks` blocks of a kernel, on two words that start at 0. One thread of each
 * calls it, between two xccl_block_sync. False if the communicator has failed.
 *
 * The last block to arrive resets the count and opens the gate, so grids may differ between
 * kernels. Each arrival releases its block's accesses, and the last acquires them all; opening the
 * gate releases those to the blocks that wait. */
XCCL_INLINE bool xccl_grid_arrive_and_wait(xccl_context *context, uint64_t *arrived, uint64_t *gate,
                                           uint64_t blocks)
{
    xccl_jitter(context);
    if (xccl_failed(context))
        return xccl_give_up(context);
    uint64_t closed = xccl_local_load_acquire(gate);
    if (xccl_local_fetch_add_acquire_release(arrived, 1) == blocks - 1) {
        xccl_local_fetch_add(arrived, 0 - blocks);
        xccl_jitter(context);
        xccl_local_fetch_add_acquire_release(gate, 1);
        return true;
    }
    xccl_spin spin = xccl_spin_begin();
    while (xccl_local_load_acquire(gate) == closed)
        if (!xccl_spin_again(&spin, context, XCCL_IN_GRID_BARRIER, -1, closed + 1, closed))
            return false;
    xccl_jitter(context);
    return true;
}

/* Waits for all threads of the kernel, whose blocks must all be resident, and orders their
 * accesses. `state` is two words of device memory that start at 0 and serve one kernel at a time.
 * All threads of a block get the same answer: false if the communicator has failed. */
XCCL_INLINE bool xccl_grid_barrier(xccl_context *context, uint64_t *state, xccl_team team)
{
    xccl_block_sync(team);
    bool ok =
        team.thread != 0 || xccl_grid_arrive_and_wait(context, &state[0], &state[1], team.blocks);
    return xccl_block_all(ok, team);
}

#endif
