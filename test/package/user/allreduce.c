/* A user's first program, for the host backend. It is C99, and C++17 too. */
#include <stdio.h>

#include <xccl/xccl.h>

enum { COUNT = 1000 };

int main(void)
{
    xccl_comm *comm;
    if (xccl_comm_create_from_env(NULL, &comm) != XCCL_OK) {
        fprintf(stderr, "%s\n", xccl_last_error());
        return 1;
    }
    int rank = xccl_comm_rank(comm), size = xccl_comm_size(comm);
    int32_t send[COUNT], sums[COUNT];
    for (int i = 0; i < COUNT; i++)
        send[i] = (rank + 1) * i;
    if (xccl_allreduce(comm, send, sums, COUNT, XCCL_INT32, XCCL_SUM, NULL) != XCCL_OK ||
        xccl_comm_destroy(comm) != XCCL_OK) {
        fprintf(stderr, "%s\n", xccl_last_error());
        return 1;
    }

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += sums[i] != size * (size + 1) / 2 * i;
    printf("%d ranks, %d wrong\n", size, wrong);
    return wrong != 0;
}
