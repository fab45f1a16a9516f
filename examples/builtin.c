/* The all-reduce that comes with xccl.
 *
 *     xccl run -n 4 example_builtin */
#include "check.h"

enum { COUNT = 1000 };

int main(void)
{
    xccl_comm *comm;
    check(xccl_comm_create_from_env(NULL, &comm));
    xccl_device *device = xccl_comm_device(comm);
    int rank = xccl_comm_rank(comm), size = xccl_comm_size(comm);

    int32_t numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i * (rank + 1);
    void *buffer;
    check(xccl_alloc(device, sizeof numbers, &buffer));
    check(xccl_memcpy(device, buffer, numbers, sizeof numbers));

    check(xccl_allreduce(comm, buffer, buffer, COUNT, XCCL_INT32, XCCL_SUM, NULL));
    check(xccl_comm_synchronize(comm, NULL));

    check(xccl_memcpy(device, numbers, buffer, sizeof numbers));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += numbers[i] != i * size * (size + 1) / 2;

    check(xccl_comm_destroy(comm));
    check(xccl_free(buffer));
    return verdict(rank, COUNT, wrong);
}
