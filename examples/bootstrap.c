/* Ranks find each other, and pass small messages between their CPUs. Everything else is set up
 * over these.
 *
 *     xccl run -n 4 example_bootstrap */
#include "check.h"

enum { TAG = 1 };

int main(void)
{
    xccl_bootstrap *bootstrap;
    check(xccl_bootstrap_create_from_env(NULL, &bootstrap));
    int rank = xccl_bootstrap_rank(bootstrap), size = xccl_bootstrap_size(bootstrap);

    /* A send does not wait for its receive, so a ring needs no order. */
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, heard;
    check(xccl_bootstrap_send(bootstrap, next, TAG, &rank, sizeof rank));
    check(xccl_bootstrap_recv(bootstrap, previous, TAG, &heard, sizeof heard, NULL));

    static int heard_by[XCCL_MAX_RANKS];
    check(xccl_bootstrap_allgather(bootstrap, &heard, heard_by, sizeof heard));
    int wrong = 0;
    for (int sender = 0; sender < size; sender++)
        wrong += heard_by[(sender + 1) % size] != sender;

    check(xccl_bootstrap_destroy(bootstrap));
    return verdict(rank, size, wrong);
}
