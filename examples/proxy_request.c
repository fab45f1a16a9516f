/* A proxy request of one's own. The kernel posts "publish this range" once, and a handler on the
 * CPU turns that into a write and a signal for every rank.
 *
 *     xccl run -n 4 --hosts 2 example_proxy_request */
#include <xccl/device/all.h>

#include "check.h"

enum { COUNT = 1000, SHARD = COUNT * sizeof(int32_t), TAG = 1, PUBLISH = XCCL_REQUEST_USER };

typedef struct produce_arguments {
    xccl_fifo_handle fifo;
    int32_t *numbers;
    uint32_t first; /* of this rank's */
} produce_arguments;

XCCL_INLINE void produce(const produce_arguments *arguments, xccl_team team)
{
    for (uint32_t i = team.thread; i < COUNT; i += team.threads)
        arguments->numbers[arguments->first + i] = (int32_t)(arguments->first + i);
    xccl_block_sync(team); /* so that one thread's request covers the stores of all */
    if (team.thread == 0) {
        uint64_t offset = arguments->first * sizeof(int32_t);
        xccl_request request = {.kind = PUBLISH, .local_offset = offset, .bytes = SHARD};
        xccl_fifo_post(&arguments->fifo, &request);
    }
}
XCCL_KERNEL(produce_kernel, produce_arguments, produce);

typedef struct reader {
    xccl_connection *connection;
    xccl_semaphore *semaphore;
    xccl_memory *memory;
} reader;

typedef struct publisher {
    xccl_memory *memory;
    int count;
    reader readers[XCCL_MAX_RANKS];
} publisher;

/* Runs on the proxy's thread. An error fails the communicator. */
static xccl_status publish(void *state, const xccl_request *request)
{
    const publisher *self = (const publisher *)state;
    xccl_status status = XCCL_OK;
    for (int i = 0; i < self->count && status == XCCL_OK; i++) {
        const reader *to = &self->readers[i];
        status = xccl_connection_write(to->connection, to->memory, request->local_offset,
                                       self->memory, request->local_offset, request->bytes);
        if (status == XCCL_OK)
            status = xccl_semaphore_signal(to->semaphore, 1);
    }
    return status;
}

/* Only the receive waits, and for a send that waits for nothing, so any order of peers will do. */
static void add_reader(publisher *self, xccl_comm *comm, int peer)
{
    reader *added = &self->readers[self->count++];
    check(xccl_connection_create(comm, peer, TAG, NULL, &added->connection));
    check(xccl_semaphore_create(added->connection, XCCL_SIGNAL_FROM_HOST, &added->semaphore));
    check(xccl_memory_send(self->memory, peer, TAG));
    check(xccl_memory_recv(comm, peer, TAG, &added->memory));
}

int main(void)
{
    xccl_comm *comm;
    check(xccl_comm_create_from_env(NULL, &comm));
    xccl_device *device = xccl_comm_device(comm);
    int rank = xccl_comm_rank(comm), size = xccl_comm_size(comm);

    static publisher self;
    produce_arguments arguments = {.first = (uint32_t)rank * COUNT};
    check(xccl_alloc_host(device, (size_t)size * SHARD, (void **)&arguments.numbers));
    check(xccl_memory_register(comm, arguments.numbers, (size_t)size * SHARD, &self.memory));
    for (int peer = 0; peer < size; peer++)
        if (peer != rank)
            add_reader(&self, comm, peer);

    xccl_proxy *proxy;
    xccl_proxy_config config = {.struct_size = sizeof config, .handler = publish, .state = &self};
    check(xccl_proxy_create(comm, &config, &proxy));
    check(xccl_proxy_get_fifo(proxy, &arguments.fifo));
    check(xccl_proxy_start(proxy));

    xccl_kernel *kernel;
    xccl_launch_config grid = {.struct_size = sizeof grid, .blocks = 1, .threads = 32};
    check(xccl_kernel_load(device, &produce_kernel, &kernel));
    check(xccl_launch(kernel, &grid, &arguments));
    check(xccl_comm_synchronize(comm, NULL));
    check(xccl_proxy_stop(proxy)); /* carries out what was posted */

    for (int i = 0; i < self.count; i++)
        check(xccl_semaphore_wait(self.readers[i].semaphore, 1));
    int wrong = 0;
    for (int i = 0; i < size * COUNT; i++)
        wrong += arguments.numbers[i] != i;

    xccl_kernel_unload(kernel);
    check(xccl_comm_destroy(comm));
    check(xccl_free(arguments.numbers));
    return verdict(rank, size * COUNT, wrong);
}
