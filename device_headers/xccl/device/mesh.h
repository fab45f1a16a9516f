/* A mesh in a kernel: `mesh->to[p]` and `mesh->from[p]` are memory channels, and these are its
 * barriers. All threads of a block call them, with the team that the kernel was given, and get the
 * same answer: false if the communicator has failed. One kernel uses a mesh at a time. */
#ifndef XCCL_DEVICE_MESH_H
#define XCCL_DEVICE_MESH_H

#include <xccl/device/grid_barrier.h>
#include <xccl/device/memory_channel.h>

/* Where, among a rank's `arrivals`, this block of `sender` counts. */
XCCL_HELPER uint32_t xccl_mesh_arrival(const xccl_mesh_handle *mesh, uint32_t sender,
                                       xccl_team team)
{
    return (team.block * (uint32_t)mesh->size + sender) * mesh->spacing;
}

/* The first half of xccl_mesh_barrier: releases what the block has done. Work that peers do not
 * depend on may stand between the halves. */
XCCL_INLINE void xccl_mesh_arrive(const xccl_mesh_handle *mesh, xccl_team team)
{
    xccl_block_sync(team);
    if (team.block >= XCCL_MESH_MAX_BLOCKS)
        return;
    uint32_t size = (uint32_t)mesh->size;
    uint32_t row = team.block * size;
    XCCL_NO_UNROLL
    for (uint32_t peer = team.thread; peer < size; peer += team.threads) {
        uint64_t *arrival =
            &mesh->peer_arrivals[peer][xccl_mesh_arrival(mesh, (uint32_t)mesh->rank, team)];
        xccl_jitter(mesh->context);
        uint64_t before = mesh->barriers[row + peer];
        /* Pairs with the acquire in the peer's xccl_mesh_await_peer. After a failure it repeats the
         * old count. */
        bool failed = xccl_failed(mesh->context);
        uint64_t count = failed ? before : before + 1;
        xccl_store_release(arrival, count);
        mesh->barriers[row + peer] = count;
        if (failed) /* or xccl_mesh_await might miss it, and pass on the old count */
            xccl_give_up(mesh->context);
    }
}

/* One thread waits until this block of `peer` has made the arrival that brings
 * xccl_mesh_barrier_count to `count`. It does not synchronise the block.
 *
 * In place of xccl_mesh_await, each thread can wait for just the ranks whose data it touches, so
 * that none waits for the slowest. Before the block arrives again, some thread of it must have
 * waited for each other rank. */
XCCL_INLINE bool xccl_mesh_await_peer(const xccl_mesh_handle *mesh, int32_t peer, uint64_t count,
                                      xccl_team team)
{
    return xccl_check_range(mesh->context, -1, team.block, 1, XCCL_MESH_MAX_BLOCKS) &&
           xccl_check_range(mesh->context, -1, (uint32_t)peer, 1, (uint32_t)mesh->size) &&
           xccl_await_count(mesh->context, XCCL_IN_MESH_BARRIER, mesh->to[peer].semaphore.peer,
                            &mesh->arrivals[xccl_mesh_arrival(mesh, (uint32_t)peer, team)], count,
                            true);
}

/* The second half: waits until this block of every rank has arrived. */
XCCL_INLINE bool xccl_mesh_await(const xccl_mesh_handle *mesh, xccl_team team)
{
    if (!xccl_check_range(mesh->context, -1, team.block, 1, XCCL_MESH_MAX_BLOCKS))
        return false;
    uint32_t size = (uint32_t)mesh->size;
    uint32_t row = team.block * size;
    bool ok = true;
    XCCL_NO_UNROLL
    for (uint32_t peer = team.thread; peer < size && ok; peer += team.threads)
        ok = xccl_mesh_await_peer(mesh, (int32_t)peer, mesh->barriers[row + peer], team);
    return xccl_block_all(ok, team);
}

/* Waits for the block of the same number on every rank of the mesh. What those blocks did before it
 * is visible to this one after it. Ranks launch the same number of blocks. */
XCCL_INLINE bool xccl_mesh_barrier(const xccl_mesh_handle *mesh, xccl_team team)
{
    xccl_mesh_arrive(mesh, team);
    return xccl_mesh_await(mesh, team);
}

/* A count that each xccl_mesh_barrier of this block raises by 1, equal on all ranks. Its parity
 * tells which half of a double buffer is free. Do not read it between the halves of a barrier. */
XCCL_INLINE uint64_t xccl_mesh_barrier_count(const xccl_mesh_handle *mesh, xccl_team team)
{
    return team.block < XCCL_MESH_MAX_BLOCKS
               ? mesh->barriers[(uint64_t)team.block * (uint32_t)mesh->size]
               : 0;
}

/* xccl_grid_barrier on the mesh's state. Followed by xccl_mesh_barrier, it joins every block of
 * every rank. */
XCCL_INLINE bool xccl_mesh_grid_barrier(const xccl_mesh_handle *mesh, xccl_team team)
{
    return xccl_grid_barrier(mesh->context, mesh->grid, team);
}

#endif
