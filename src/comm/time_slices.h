/* Without MPS, processes that share a GPU run on it in turns, so every signal between their kernels
 * waits for the next turn. */
#ifndef XCCL_COMM_TIME_SLICES_H
#define XCCL_COMM_TIME_SLICES_H

#include "core/comm.h"

/* If that is so for any two ranks, the first such rank says it on standard error, once in the life
 * of its process. All ranks call it, once they have a topology. */
xccl_status xccl_comm_warn_of_time_slices(xccl_comm *comm);

#endif
