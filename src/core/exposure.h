/* A communicator's side of runtime/quarantine.h. */
#ifndef XCCL_CORE_EXPOSURE_H
#define XCCL_CORE_EXPOSURE_H

#include "core/comm.h"
#include "runtime/quarantine.h"

/* Makes the other ranks of this host and machine the writers, once the topology is known. */
void xccl_comm_list_writers(xccl_comm *comm, const xccl_secret *secret);

/* Leaves the thread's last error alone. */
bool xccl_comm_has_failed(const xccl_comm *comm);

/* Ends an exposure of `comm`. If that has failed, the range stays in quarantine. Takes NULL. */
void xccl_comm_end_exposure(xccl_comm *comm, xccl_exposure *exposure);

/* Whether this rank will never again write to a peer: the communicator has failed, and its queued
 * kernels have ended. Gives those a moment. */
bool xccl_comm_has_stopped_writing(xccl_comm *comm);

#endif
