/* An all-gather around a ring of port channels. One thread asks for each transfer, and the proxy
 * carries it out: by a copy engine within a host, by InfiniBand or TCP between hosts.
 * It runs once: a second ring would have to wait until the next rank had used the first's shards.
 *
 *     xccl run -n 4 --hosts 2 example_port_channel */
#include <xccl/device/all.h>

#include "check.h"

enum { COUNT = 1000, SHARD = COUNT * sizeof(int32_t) };

/* In each step a rank passes on the shard that it got in the step before. */
XCCL_INLINE void ring(const xccl_port_mesh_handle *mesh, xccl_team team)
{
    const xccl_port_channel_handle *next = &mesh->to[(mesh->rank + 1) % mesh->size];
    const xccl_port_channel_handle *previous =
        &mesh->to[(mesh->rank + mesh->size - 1) % mesh->size];
    if (xccl_team_index(team) != 0)
        return;
    for (int32_t step = 0; step < mesh->size - 1; step++) {
        uint64_t offset = (uint64_t)((mesh->rank + mesh->size - step) % mesh->size) * SHARD;
        if (!xccl_port_put_signal(next, offset, offset, SHARD) || !xccl_port_wait(previous))
            return;
    }
    xccl_port_flush(next); /* until then, the proxy may still be reading the buffer */
}
XCCL_KERNEL(ring_kernel, xccl_port_mesh_handle, ring);

int main(void)
{
    xccl_comm *comm;
    check(xccl_comm_create_from_env(NULL, &comm));
    xccl_device *device = xccl_comm_device(comm);
    int rank = xccl_comm_rank(comm), size = xccl_comm_size(comm);

    int32_t numbers[COUNT], *shards;
    size_t bytes = (size_t)size * SHARD;
    for (int i = 0; i < COUNT; i++)
        numbers[i] = rank * COUNT + i;
    check(xccl_alloc(device, bytes, (void **)&shards));
    check(xccl_memcpy(device, shards + rank * COUNT, numbers, SHARD));

    xccl_port_mesh *mesh;
    xccl_port_mesh_handle handle;
    check(xccl_port_mesh_create(comm, shards, bytes, shards, bytes, NULL, &mesh));
    check(xccl_port_mesh_get_handle(mesh, &handle));

    xccl_kernel *kernel;
    xccl_launch_config grid = {.struct_size = sizeof grid, .blocks = 1, .threads = 1};
    check(xccl_kernel_load(device, &ring_kernel, &kernel));
    check(xccl_launch(kernel, &grid, &handle));
    check(xccl_comm_synchronize(comm, NULL));

    int wrong = 0;
    for (int owner = 0; owner < size; owner++) {
        check(xccl_memcpy(device, numbers, shards + owner * COUNT, SHARD));
        for (int i = 0; i < COUNT; i++)
            wrong += numbers[i] != owner * COUNT + i;
    }

    xccl_kernel_unload(kernel);
    check(xccl_comm_destroy(comm));
    check(xccl_free(shards));
    return verdict(rank, size * COUNT, wrong);
}
