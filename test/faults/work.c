#include "work.h"

#include "process.h"

#include <string.h>

enum { MOST_COUNT = 40001, ELEMENTS = MOST_RANKS * MOST_COUNT };

typedef enum collective { ALLREDUCE, REDUCE_SCATTER, ALLGATHER, ALLTOALL, BROADCAST } collective;

typedef struct call {
    uint64_t seed;
    collective kind;
    size_t count;
    int root;
    size_t sent; /* elements */
    size_t received;
} call;

uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return ((*state ^ *state >> 31) * 0x9e3779b97f4a7c15u) >> 32;
}

static int32_t input(const call *made, size_t rank, size_t index)
{
    return (int32_t)((made->seed * 977 + (rank + 1) * (index + 7919) * 31) % 1000003);
}

static int32_t expected(const call *made, size_t rank, size_t size, size_t index)
{
    size_t own_part = rank * made->count;
    if (made->kind == BROADCAST)
        return input(made, (size_t)made->root, index);
    if (made->kind == ALLGATHER || made->kind == ALLTOALL)
        return input(made, index / made->count,
                     index % made->count + (made->kind == ALLTOALL ? own_part : 0));
    int32_t sum = 0;
    for (size_t peer = 0; peer < size; peer++)
        sum += input(made, peer, index + (made->kind == REDUCE_SCATTER ? own_part : 0));
    return sum;
}

static xccl_status start(xccl_comm *comm, const call *made, const void *send, void *recv)
{
    switch (made->kind) {
    case ALLREDUCE:
        return xccl_allreduce(comm, send, recv, made->count, XCCL_INT32, XCCL_SUM, NULL);
    case REDUCE_SCATTER:
        return xccl_reduce_scatter(comm, send, recv, made->count, XCCL_INT32, XCCL_SUM, NULL);
    case ALLGATHER:
        return xccl_allgather(comm, send, recv, made->count, XCCL_INT32, NULL);
    case ALLTOALL:
        return xccl_alltoall(comm, send, recv, made->count, XCCL_INT32, NULL);
    default:
        return xccl_broadcast(comm, send, recv, made->count, XCCL_INT32, made->root, NULL);
    }
}

xccl_status work_begin(work *job, xccl_comm *comm)
{
    job->comm = comm;
    return xccl_alloc(xccl_comm_device(comm), sizeof(int32_t[2][ELEMENTS]), (void **)&job->buffers);
}

static int32_t staged[ELEMENTS];

static call call_of(const work *job, uint64_t seed)
{
    static const size_t counts[] = {3, 257, 5000, MOST_COUNT};
    size_t size = (size_t)xccl_comm_size(job->comm);
    call made = {seed, (collective)(seed % 5), counts[seed / 5 % 4], (int)(seed / 20 % size), 0, 0};
    made.sent = made.count * (made.kind == REDUCE_SCATTER || made.kind == ALLTOALL ? size : 1);
    made.received = made.count * (made.kind == ALLGATHER || made.kind == ALLTOALL ? size : 1);
    return made;
}

xccl_status work_queue(const work *job, uint64_t seed)
{
    xccl_device *device = xccl_comm_device(job->comm);
    call made = call_of(job, seed);
    int32_t *recv = job->buffers + ELEMENTS;
    for (size_t i = 0; i < made.sent; i++)
        staged[i] = input(&made, (size_t)xccl_comm_rank(job->comm), i);
    xccl_status status = xccl_memcpy(device, job->buffers, staged, made.sent * sizeof *staged);
    if (status == XCCL_OK)
        status = xccl_memset(device, recv, 0xa5, made.received * sizeof *staged);
    return status == XCCL_OK ? start(job->comm, &made, job->buffers, recv) : status;
}

xccl_status work_once(const work *job, uint64_t seed)
{
    size_t rank = (size_t)xccl_comm_rank(job->comm);
    size_t size = (size_t)xccl_comm_size(job->comm);
    call made = call_of(job, seed);
    xccl_status status = work_queue(job, seed);
    if (status == XCCL_OK)
        status = xccl_comm_synchronize(job->comm, NULL);
    if (status == XCCL_OK)
        status = xccl_memcpy(xccl_comm_device(job->comm), staged, job->buffers + ELEMENTS,
                             made.received * sizeof *staged);
    for (size_t i = 0; status == XCCL_OK && i < made.received; i++)
        if (staged[i] != expected(&made, rank, size, i))
            give_up("rank %zu: collective %d of %zu elements succeeded, but element %zu is %d",
                    rank, made.kind, made.count, i, staged[i]);
    return status;
}

void work_end(work *job)
{
    xccl_comm_destroy(job->comm);
    xccl_free(job->buffers);
    memset(job, 0, sizeof *job);
}
