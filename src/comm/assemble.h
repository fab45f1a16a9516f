/* Puts a communicator's parts together, and takes them apart. */
#ifndef XCCL_COMM_ASSEMBLE_H
#define XCCL_COMM_ASSEMBLE_H

#include "core/comm.h"

/* All ranks call it, on a communicator that has only its bootstrap, rank, size and lock. If it
 * fails on one it fails on all. `parent` may be NULL. */
xccl_status xccl_comm_assemble(xccl_comm *comm, xccl_comm *parent, const xccl_comm_config *config);

/* Releases whatever has been assembled and made on it, but not the bootstrap or the device. */
void xccl_comm_dismantle(xccl_comm *comm);

#endif
