/* Pairs of ranks swap numbers over a memory channel, which is built here from its parts.
 * They swap once: a second put would have to wait until the peer had read the first.
 *
 *     xccl run -n 2 example_put_signal */
#include <xccl/device/all.h>

#include "check.h"

enum { COUNT = 1000, TAG = 1 };

typedef struct trays {
    int32_t out[COUNT];
    int32_t in[COUNT];
} trays;

XCCL_INLINE void swap(const xccl_memory_channel_handle *channel, xccl_team team)
{
    xccl_put(channel, offsetof(trays, in), offsetof(trays, out), COUNT * sizeof(int32_t), team);
    xccl_block_sync(team); /* so that one thread's signal covers the stores of all */
    if (team.thread == 0) {
        xccl_signal(&channel->semaphore);
        xccl_wait(&channel->semaphore);
    }
}
XCCL_KERNEL(swap_kernel, xccl_memory_channel_handle, swap);

/* The communicator owns all that this makes. */
static xccl_memory_channel_handle open_channel(xccl_comm *comm, int peer, void *buffer)
{
    xccl_connection *connection;
    xccl_semaphore *semaphore;
    check(xccl_connection_create(comm, peer, TAG, NULL, &connection));
    check(xccl_semaphore_create(connection, XCCL_SIGNAL_FROM_DEVICE, &semaphore));

    xccl_memory *local, *remote;
    check(xccl_memory_register(comm, buffer, sizeof(trays), &local));
    check(xccl_memory_send(local, peer, TAG));
    check(xccl_memory_recv(comm, peer, TAG, &remote));

    xccl_memory_channel *channel;
    xccl_memory_channel_handle handle;
    check(xccl_memory_channel_create(semaphore, remote, local, &channel));
    check(xccl_memory_channel_get_handle(channel, &handle));
    return handle;
}

int main(void)
{
    xccl_comm *comm;
    check(xccl_comm_create_from_env(NULL, &comm));
    xccl_device *device = xccl_comm_device(comm);
    int rank = xccl_comm_rank(comm), peer = xccl_comm_size(comm) - 1 - rank;

    static trays numbers;
    for (int i = 0; i < COUNT; i++)
        numbers.out[i] = rank * COUNT + i;
    void *buffer;
    check(xccl_alloc(device, sizeof numbers, &buffer));
    check(xccl_memcpy(device, buffer, &numbers, sizeof numbers));
    xccl_memory_channel_handle channel = open_channel(comm, peer, buffer);

    xccl_kernel *kernel;
    xccl_launch_config grid = {.struct_size = sizeof grid, .blocks = 1, .threads = 32};
    check(xccl_kernel_load(device, &swap_kernel, &kernel));
    check(xccl_launch(kernel, &grid, &channel));
    check(xccl_comm_synchronize(comm, NULL));

    check(xccl_memcpy(device, &numbers, buffer, sizeof numbers));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += numbers.in[i] != peer * COUNT + i;

    xccl_kernel_unload(kernel);
    check(xccl_comm_destroy(comm));
    check(xccl_free(buffer));
    return verdict(rank, COUNT, wrong);
}
