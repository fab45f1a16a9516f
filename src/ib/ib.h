/* The transport over InfiniBand and RoCE. */
#ifndef XCCL_IB_IB_H
#define XCCL_IB_IB_H

#include "transport/transport.h"

/* XCCL_OK if a rank on `device` has a port that it can use. XCCL_UNSUPPORTED if it has none, with
 * the reason in xccl_last_error(); any other status is a bad setting. Opens every NIC for a moment,
 * so ask only where the answer matters. */
xccl_status xccl_ib_probe(xccl_device *device);

/* Cheap, and succeeds without a NIC, as does registering memory: libibverbs, the NIC and the thread
 * wait for the first connection, which fails as xccl_ib_probe does where there is no port. */
xccl_status xccl_ib_open(const xccl_transport_setup *setup, xccl_carrier *out);

/* Lands what a dead peer's NIC has delivered and the transport's thread has not yet seen. */
void xccl_ib_take_arrivals(void *transport, int peer);

#endif
