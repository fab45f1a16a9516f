#ifndef XCCL_COMM_LIFETIME_H
#define XCCL_COMM_LIFETIME_H

#include "core/comm.h"

/* As xccl_comm_create. `parent` may be NULL; the child keeps no reference to it. */
xccl_status xccl_comm_create_child(xccl_comm *parent, xccl_bootstrap *bootstrap,
                                   const xccl_comm_config *config, xccl_comm **comm);

/* Frees all but the bootstrap, and waits for no kernel. Returns the device, which the caller
 * closes, or NULL. */
xccl_device *xccl_comm_free(xccl_comm *comm);

#endif
