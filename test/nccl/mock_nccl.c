/* Passes for NVIDIA's libnccl.so.2 in ways_test.sh. As NCCL does, it names itself when a
 * communicator is made. */
#include <nccl.h>
#include <stdio.h>

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int size, const int *devices)
{
    (void)size;
    (void)devices;
    *comms = NULL;
    puts("NCCL version mock");
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void)
{
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    (void)comm;
    return ncclSuccess;
}
