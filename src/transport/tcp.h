/* The transport over TCP. Sockets carry frames one way; the receiver's threads check each frame
 * against its registered ranges and land it. Until the first connection it has no socket and no
 * thread. */
#ifndef XCCL_TRANSPORT_TCP_H
#define XCCL_TRANSPORT_TCP_H

#include "platform/address.h"
#include "transport/transport.h"

/* `interface` is where this rank will listen. */
xccl_status xccl_tcp_open(const xccl_transport_setup *setup, const xccl_address *interface,
                          xccl_carrier *out);

/* `peer` has left or died. Calls xccl_health_depart, now or once its data has landed. */
void xccl_tcp_note_departure(void *transport, int peer);

/* This rank is about to deregister everything, so what cannot land is no longer a failure. */
void xccl_tcp_start_leaving(void *transport);

#endif
