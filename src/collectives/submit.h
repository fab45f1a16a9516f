/* Launches calls that have been checked. A launch that fails fails the communicator. */
#ifndef XCCL_COLLECTIVES_SUBMIT_H
#define XCCL_COLLECTIVES_SUBMIT_H

#include "state.h"

/* Any call but a send or a receive. */
xccl_status xccl_collective_launch(xccl_collectives *state, const xccl_call *call);

/* One or more transfers, from xccl_transfers_prepare. Several need xccl_transfers_finish too. */
xccl_status xccl_collectives_transfer(xccl_collectives *state, const xccl_transfer *transfers,
                                      size_t count);

#endif
