/* A job that outlives one of its ranks. Rank 0 is killed halfway; the others' all-reduce fails
 * rather than hangs, and they go on without it.
 *
 *     xccl run -n 4 --grace 60 example_dead_rank
 *
 * The launcher must let the survivors live, hence the grace. Its exit status is the dead rank's. */
#include <signal.h>

#include "check.h"

enum { STEPS = 10 };

/* Reduces one number, in memory that both the CPU and the device reach. */
static xccl_status reduce(xccl_comm *comm, int32_t *number, xccl_op op)
{
    xccl_status status = xccl_allreduce(comm, number, number, 1, XCCL_INT32, op, NULL);
    return status == XCCL_OK ? xccl_comm_synchronize(comm, NULL) : status;
}

/* Replaces a failed communicator with one of the living. More may die meanwhile. */
static xccl_comm *shrink(xccl_comm *failed)
{
    xccl_comm *survivors = NULL;
    xccl_status status = XCCL_PEER_FAILED;
    for (int tries = xccl_comm_size(failed); tries > 0 && status == XCCL_PEER_FAILED; tries--) {
        int dead[XCCL_MAX_RANKS], count;
        check(xccl_comm_lost_ranks(failed, XCCL_LOST_DEAD | XCCL_LOST_LEFT, dead, XCCL_MAX_RANKS,
                                   &count));
        status = xccl_comm_shrink(failed, dead, count, NULL, &survivors);
    }
    check(status);
    check(xccl_comm_destroy(failed));
    return survivors;
}

int main(void)
{
    xccl_comm *comm;
    check(xccl_comm_create_from_env(NULL, &comm));
    int first_rank = xccl_comm_rank(comm), first_size = xccl_comm_size(comm), wrong = 0;
    int32_t *number;
    check(xccl_alloc_host(xccl_comm_device(comm), sizeof *number, (void **)&number));

    for (int step = 0; step < STEPS;) {
        if (first_rank == 0 && step == STEPS / 2)
            raise(SIGKILL);

        *number = step;
        xccl_status status = reduce(comm, number, XCCL_SUM);
        if (status == XCCL_PEER_FAILED) {
            fprintf(stderr, "rank %d in step %d: %s\n", first_rank, step, xccl_last_error());
            comm = shrink(comm);
            /* A step may have failed on some survivors only, so all go back to the earliest. */
            *number = step;
            check(reduce(comm, number, XCCL_MIN));
            step = *number;
        } else {
            check(status);
            wrong += *number != step * xccl_comm_size(comm);
            step++;
        }
    }
    wrong += xccl_comm_size(comm) != first_size - 1;

    check(xccl_comm_destroy(comm));
    check(xccl_free(number));
    return verdict(first_rank, STEPS, wrong);
}
