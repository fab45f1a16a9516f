/* A job that outlives one of its ranks. Rank 0 is killed halfway; the others' all-reduce fails
 * rather than hangs, and they go on without it.
 *
 *     xccl run -n 4 --grace 60 example_dead_rank
 *
 * The launcher must let the survivors live, hence the grace. Its exit status is the dead rank's. */
#include <signal.h>

#include "check.h"

enum { STEPS = 10 };

/* Reduces one number, by way of `cell` in the device's memory. A failure leaves it as it was. */
static xccl_status reduce(xccl_comm *comm, void *cell, int32_t *number, xccl_op op)
{
    check(xccl_memcpy(xccl_comm_device(comm), cell, number, sizeof *number));
    xccl_status status = xccl_allreduce(comm, cell, cell, 1, XCCL_INT32, op, NULL);
    if (status == XCCL_OK)
        status = xccl_comm_synchronize(comm, NULL);
    if (status == XCCL_OK)
        check(xccl_memcpy(xccl_comm_device(comm), number, cell, sizeof *number));
    return status;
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
    void *cell;
    check(xccl_alloc(xccl_comm_device(comm), sizeof(int32_t), &cell));

    for (int32_t step = 0; step < STEPS;) {
        if (first_rank == 0 && step == STEPS / 2)
            raise(SIGKILL);

        int32_t sum = step;
        xccl_status status = reduce(comm, cell, &sum, XCCL_SUM);
        if (status == XCCL_PEER_FAILED) {
            fprintf(stderr, "rank %d in step %d: %s\n", first_rank, step, xccl_last_error());
            comm = shrink(comm);
            /* A step may have failed on some survivors only, so all go back to the earliest. */
            check(reduce(comm, cell, &step, XCCL_MIN));
        } else {
            check(status);
            wrong += sum != step * xccl_comm_size(comm);
            step++;
        }
    }
    wrong += xccl_comm_size(comm) != first_size - 1;

    check(xccl_comm_destroy(comm));
    check(xccl_free(cell));
    return verdict(first_rank, STEPS, wrong);
}
