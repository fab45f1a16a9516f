/* An all-reduce of one's own, in place. Each rank owns a shard: it loads that shard from all ranks,
 * sums it, and stores the sum to all ranks.
 *
 * After a failure a late peer may still load the buffer. To use it again then, add a third barrier.
 *
 *     xccl run -n 4 example_allreduce */
#include <xccl/device/all.h>

#include "check.h"

enum { COUNT = 100000, BYTES = COUNT * sizeof(float) }; /* whole vectors of 16 bytes */

/* Sums one vector in rank order. Only its owner does, so all ranks get the same bits. */
XCCL_INLINE xccl_vector sum_at(const xccl_mesh_handle *mesh, uint64_t at)
{
    xccl_reduction add = xccl_reduction_fixed(XCCL_FLOAT32, XCCL_SUM);
    xccl_vector first = xccl_get_vector(&mesh->to[0], at);
    xccl_partial low = xccl_partial_begin(add, first.low);
    xccl_partial high = xccl_partial_begin(add, first.high);
    for (int32_t peer = 1; peer < mesh->size; peer++) {
        xccl_vector next = xccl_get_vector(&mesh->to[peer], at);
        low = xccl_partial_add(add, low, next.low);
        high = xccl_partial_add(add, high, next.high);
    }
    xccl_vector sum = {xccl_partial_end(add, low), xccl_partial_end(add, high)};
    return sum;
}

XCCL_INLINE void allreduce(const xccl_mesh_handle *mesh, xccl_team team)
{
    xccl_span shard = xccl_share(BYTES, (uint32_t)mesh->size, (uint32_t)mesh->rank);
    uint64_t end = shard.offset + shard.bytes, stride = 16 * xccl_team_size(team);

    if (!xccl_mesh_barrier(mesh, team)) /* every input is ready */
        return;
    for (uint64_t at = shard.offset + 16 * xccl_team_index(team); at < end; at += stride) {
        xccl_vector sum = sum_at(mesh, at);
        for (int32_t peer = 0; peer < mesh->size; peer++)
            xccl_put_vector(&mesh->to[peer], at, sum);
    }
    xccl_mesh_barrier(mesh, team); /* every sum has landed */
}
XCCL_KERNEL(allreduce_kernel, xccl_mesh_handle, allreduce);

/* Blocks that wait for each other must all be running, so ranks that share a GPU share its SMs. */
static xccl_launch_config grid_for(const xccl_comm *comm)
{
    const xccl_topology *topology = xccl_comm_topology(comm);
    xccl_launch_config grid = {.struct_size = sizeof grid, .blocks = 2, .threads = 3};
    if (xccl_comm_get_config(comm)->backend == XCCL_BACKEND_CUDA) {
        grid.blocks = (uint32_t)(topology->processors / topology->ranks_per_device);
        grid.threads = 512;
    }
    return grid;
}

int main(void)
{
    xccl_comm *comm;
    check(xccl_comm_create_from_env(NULL, &comm));
    xccl_device *device = xccl_comm_device(comm);

    void *buffer;
    xccl_mesh *mesh;
    xccl_mesh_handle handle;
    check(xccl_alloc(device, BYTES, &buffer));
    check(xccl_mesh_create(comm, buffer, BYTES, buffer, BYTES, &mesh));
    check(xccl_mesh_get_handle(mesh, &handle));

    xccl_kernel *kernel;
    xccl_launch_config grid = grid_for(comm);
    check(xccl_kernel_load(device, &allreduce_kernel, &kernel));

    static float numbers[COUNT];
    int rank = handle.rank, size = handle.size, wrong = 0;
    for (int step = 0; step < 3; step++) {
        for (int i = 0; i < COUNT; i++)
            numbers[i] = (float)(i + step + 2 * rank);
        check(xccl_memcpy(device, buffer, numbers, BYTES));
        check(xccl_launch(kernel, &grid, &handle));
        check(xccl_comm_synchronize(comm, NULL));
        check(xccl_memcpy(device, numbers, buffer, BYTES));
        for (int i = 0; i < COUNT; i++)
            wrong += numbers[i] != (float)((i + step + size - 1) * size);
    }

    xccl_kernel_unload(kernel);
    check(xccl_comm_destroy(comm));
    check(xccl_free(buffer));
    return verdict(rank, 3 * COUNT, wrong);
}
