/* An NCCL program for the host backend, whose one thread drives two ranks. */
#include <stdio.h>

#include <nccl.h>

enum { RANKS = 2 };

int main(void)
{
    ncclComm_t comms[RANKS];
    int devices[RANKS] = {0}, numbers[RANKS] = {40, 2};
    if (ncclCommInitAll(comms, RANKS, devices) != ncclSuccess) {
        fprintf(stderr, "%s\n", ncclGetLastError(NULL));
        return 1;
    }
    int failures = ncclGroupStart() != ncclSuccess;
    for (int rank = 0; rank < RANKS; rank++)
        failures += ncclAllReduce(&numbers[rank], &numbers[rank], 1, ncclInt, ncclSum, comms[rank],
                                  NULL) != ncclSuccess;
    failures += ncclGroupEnd() != ncclSuccess;
    for (int rank = 0; rank < RANKS; rank++)
        failures += ncclCommDestroy(comms[rank]) != ncclSuccess;
    printf("sums %d and %d\n", numbers[0], numbers[1]);
    return failures != 0;
}
