/* What a plan leaves to its executor between calls.
 *
 * A plan keeps calls of one size out of each other's scratch. When the size changes, chunks move,
 * so the ranks that share scratch first meet. They do so twice: from the first meeting an owner
 * learns that all who use its scratch have ended the last call, and at the second it tells them.
 * And scratch is cleared whenever something in it could pass for a packet: flags from the last lap,
 * or plain data that lay elsewhere at another size. */
#ifndef XCCL_PLAN_KERNELS_SETTLE_H
#define XCCL_PLAN_KERNELS_SETTLE_H

#include "program.h"

#include <xccl/device/grid_barrier.h>
#include <xccl/device/port_channel.h>

#define CALLS_PER_LAP 0x80000000u

XCCL_INLINE uint32_t flag_of(uint64_t call)
{
    return (uint32_t)call | CALLS_PER_LAP;
}

/* `ports` is a constant. */
XCCL_INLINE bool meet_neighbours(const xccl_plan_arguments *run, bool ports, xccl_team team)
{
    uint32_t count = team.block == 0 ? run->neighbour_count : 0;
    XCCL_NO_UNROLL
    for (uint32_t i = team.thread; i < count; i += team.threads) {
        if (!ports || run->neighbours[i].semaphore.outbound)
            xccl_signal(&run->neighbours[i].semaphore);
        else
            xccl_port_signal(&run->neighbours[i]);
    }
    XCCL_NO_UNROLL
    for (uint32_t i = team.thread; i < count; i += team.threads)
        xccl_wait(&run->neighbours[i].semaphore); /* a failure fails the barrier too */
    return xccl_grid_barrier(run->context, run->grid, team);
}

XCCL_INLINE bool scrub(const xccl_plan_arguments *run, xccl_team team)
{
    const xccl_vector zero = {0, 0};
    XCCL_NO_UNROLL
    for (uint64_t at = xccl_team_index(team) * 16; at < run->scratch_bytes;
         at += xccl_team_size(team) * 16)
        xccl_store_vector(run->scratch + at, zero);
    return xccl_grid_barrier(run->context, run->grid, team);
}

XCCL_INLINE bool settle(const xccl_plan_arguments *run, const xccl_plan_work *work, bool ports,
                        xccl_team team)
{
    if (!run->scratch_bytes || !work->last_chunk)
        return true;
    bool resized = work->last_chunk != run->scale.chunk;
    bool lapped = run->has_packets && work->call % CALLS_PER_LAP == 0;
    bool scrubs = lapped || (resized && run->scrubs_on_new_size);
    if (!scrubs && !(resized && run->meets_on_new_size))
        return true;
    XCCL_NO_UNROLL
    for (int32_t meeting = 0; meeting < 2; meeting++)
        if (!meet_neighbours(run, ports, team) || (meeting == 0 && scrubs && !scrub(run, team)))
            return false;
    return true;
}

#endif
