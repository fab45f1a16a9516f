/* What NCCL_SHRINK_ABORT does to the parent. */
#ifndef XCCL_NCCL_END_WORK_H
#define XCCL_NCCL_END_WORK_H

#include "handle.h"

/* Aborts the communicator, unless it surely has nothing to end. Then it stays whole, and peers that
 * have yet to shrink see no failure. */
void xccl_nccl_end_work(ncclComm_t handle);

#endif
