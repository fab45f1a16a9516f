/* A small all-reduce by packets. Each word travels with a flag, and the receiver polls the word
 * itself, so there is no fence, signal or barrier. A mailbox supplies the slots and the flags.
 *
 *     xccl run -n 4 example_packets */
#include <xccl/device/all.h>

#include "check.h"

enum { BLOCKS = 2, THREADS = 8, COUNT = BLOCKS * THREADS, REPLAYS = 5 };

typedef struct sum_arguments {
    xccl_mailbox_handle mailbox;
    uint64_t *numbers; /* one for each thread */
} sum_arguments;

XCCL_INLINE void sum(const sum_arguments *arguments, xccl_team team)
{
    const xccl_mailbox_handle *mailbox = &arguments->mailbox;
    uint64_t *number = &arguments->numbers[xccl_team_index(team)];
    uint64_t total = *number;

    xccl_round round = xccl_round_open(mailbox, team);
    xccl_round_send_all(&round, team.thread, total);
    for (int32_t peer = 0; peer < mailbox->size; peer++)
        if (peer != mailbox->rank)
            total += xccl_round_receive(&round, peer, team.thread);
    if (xccl_round_advance(&round, team))
        *number = total;
}
XCCL_KERNEL(sum_kernel, sum_arguments, sum);

/* A replay cannot change a kernel's arguments, so the mailbox counts its rounds on the device. */
static void sum_repeatedly(xccl_comm *comm, const sum_arguments *arguments)
{
    xccl_device *device = xccl_comm_device(comm);
    xccl_kernel *kernel;
    xccl_launch_config grid = {.struct_size = sizeof grid, .blocks = BLOCKS, .threads = THREADS};
    check(xccl_kernel_load(device, &sum_kernel, &kernel));
    check(xccl_stream_create(device, &grid.stream));

    xccl_graph *graph;
    check(xccl_graph_begin(device, grid.stream));
    check(xccl_launch(kernel, &grid, arguments));
    check(xccl_graph_end(device, grid.stream, &graph));
    for (int replay = 0; replay < REPLAYS; replay++)
        check(xccl_graph_launch(graph, grid.stream));
    check(xccl_comm_synchronize(comm, grid.stream));

    xccl_graph_destroy(graph);
    check(xccl_stream_destroy(device, grid.stream));
    xccl_kernel_unload(kernel);
}

int main(void)
{
    xccl_comm *comm;
    check(xccl_comm_create_from_env(NULL, &comm));
    xccl_device *device = xccl_comm_device(comm);

    sum_arguments arguments;
    xccl_mailbox *mailbox;
    check(xccl_mailbox_create(comm, BLOCKS, THREADS, &mailbox));
    check(xccl_mailbox_get_handle(mailbox, &arguments.mailbox));
    uint64_t rank = (uint64_t)arguments.mailbox.rank, size = (uint64_t)arguments.mailbox.size;

    uint64_t numbers[COUNT];
    for (uint64_t i = 0; i < COUNT; i++)
        numbers[i] = i * (rank + 1);
    check(xccl_alloc(device, sizeof numbers, (void **)&arguments.numbers));
    check(xccl_memcpy(device, arguments.numbers, numbers, sizeof numbers));
    sum_repeatedly(comm, &arguments);
    check(xccl_memcpy(device, numbers, arguments.numbers, sizeof numbers));

    uint64_t factor = size * (size + 1) / 2;
    for (int replay = 1; replay < REPLAYS; replay++)
        factor *= size;
    int wrong = 0;
    for (uint64_t i = 0; i < COUNT; i++)
        wrong += numbers[i] != i * factor;

    check(xccl_comm_destroy(comm));
    check(xccl_free(arguments.numbers));
    return verdict((int)rank, COUNT, wrong);
}
