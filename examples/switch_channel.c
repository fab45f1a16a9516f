/* An all-reduce on a switch channel: one load sums over all ranks, and one store reaches them all.
 * NVLink's switch does that where there is one. Elsewhere the same calls visit each rank's memory.
 *
 * After a failure a late peer may still load the buffer. To use it again then, add a third barrier.
 *
 *     xccl run -n 4 example_switch_channel */
#include <xccl/device/all.h>

#include "check.h"

enum { COUNT = 1 << 19, BYTES = COUNT * sizeof(float) }; /* multicast binds whole pages of 2 MiB */

XCCL_INLINE void sum(const xccl_switch_channel_handle *channel, xccl_team team)
{
    xccl_reduction add = xccl_reduction_fixed(XCCL_FLOAT32, XCCL_SUM);
    xccl_span shard = xccl_share(BYTES, (uint32_t)channel->mesh.size, (uint32_t)channel->mesh.rank);
    uint64_t end = shard.offset + shard.bytes, stride = 16 * xccl_team_size(team);

    if (!xccl_switch_barrier(channel, team)) /* every input is ready */
        return;
    for (uint64_t at = shard.offset + 16 * xccl_team_index(team); at < end; at += stride)
        xccl_switch_store(channel, at, xccl_switch_load_reduce(channel, add, at));
    xccl_switch_barrier(channel, team); /* every sum has landed */
}
XCCL_KERNEL(sum_kernel, xccl_switch_channel_handle, sum);

static xccl_switch_channel_handle open_channel(xccl_comm *comm, void *buffer)
{
    xccl_window *window;
    xccl_switch_channel *channel;
    check(xccl_window_register(comm, buffer, BYTES, &window));
    check(xccl_switch_channel_create(window, &channel));

    xccl_switch_kind kind;
    const char *reason;
    check(xccl_switch_channel_query(channel, &kind, &reason));
    if (kind != XCCL_SWITCH_MULTICAST && xccl_comm_rank(comm) == 0)
        printf("no multicast: %s\n", reason);

    xccl_switch_channel_handle handle;
    check(xccl_switch_channel_get_handle(channel, &handle));
    return handle;
}

int main(void)
{
    xccl_comm *comm;
    check(xccl_comm_create_from_env(NULL, &comm));
    xccl_device *device = xccl_comm_device(comm);

    void *buffer;
    check(xccl_alloc(device, BYTES, &buffer));
    xccl_switch_channel_handle channel = open_channel(comm, buffer);
    int rank = channel.mesh.rank, size = channel.mesh.size;

    static float numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = (float)(i % 1000 + 2 * rank);
    check(xccl_memcpy(device, buffer, numbers, BYTES));

    xccl_kernel *kernel;
    xccl_launch_config grid = {.struct_size = sizeof grid, .blocks = 2, .threads = 16};
    check(xccl_kernel_load(device, &sum_kernel, &kernel));
    check(xccl_launch(kernel, &grid, &channel));
    check(xccl_comm_synchronize(comm, NULL));

    check(xccl_memcpy(device, numbers, buffer, BYTES));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += numbers[i] != (float)((i % 1000 + size - 1) * size);

    xccl_kernel_unload(kernel);
    check(xccl_comm_destroy(comm));
    check(xccl_free(buffer));
    return verdict(rank, COUNT, wrong);
}
