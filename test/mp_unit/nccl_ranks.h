/* What the tests of NCCL's API share. */
#ifndef NCCL_RANKS_H
#define NCCL_RANKS_H

#include "harness.h"

#include <nccl.h>

/* The call returns `result`, and ncclGetLastError holds `words`. */
#define nccl_fails(call, result, words) \
    nccl_result_at(__FILE__, __LINE__, #call, (call), (result), (words))
#define nccl_ok(call) nccl_fails(call, ncclSuccess, "")

void nccl_result_at(const char *file, int line, const char *call, ncclResult_t seen,
                    ncclResult_t expected, const char *words);

/* Rank 0's, on all ranks. */
ncclUniqueId nccl_shared_id(const mp_test *test);

/* A communicator of all ranks, which the case must end. */
ncclComm_t nccl_join(const mp_test *test);

/* Waits for the case's stream, and gives the communicator's state. A failure holds it. */
ncclResult_t nccl_settle(const mp_test *test, ncclComm_t comm);

/* Polls until the state is another than `passing`, and gives it. */
ncclResult_t nccl_state_after(ncclComm_t comm, ncclResult_t passing);

/* Device memory that holds first, first + step, first + 2 step... and the check that it does. */
int32_t *nccl_series(size_t count, int32_t first, int32_t step);
void nccl_check_series(const int32_t *buffer, size_t count, int32_t first, int32_t step);

/* Checks the communicator's rank and size, and an all-reduce on it. */
void nccl_exercise(const mp_test *test, ncclComm_t comm, int rank, int size);

#endif
