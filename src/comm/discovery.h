/* Finds out which ranks share a machine, and which map each other's device memory. */
#ifndef XCCL_COMM_DISCOVERY_H
#define XCCL_COMM_DISCOVERY_H

#include "comm/introduction.h"
#include "core/comm.h"

/* Fills in the communicator's pairs, and all of its topology but the network. All ranks call it,
 * once their ipc services run. */
xccl_status xccl_comm_discover(xccl_comm *comm, const xccl_introduction *all);

#endif
