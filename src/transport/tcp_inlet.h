/* The receiving end of one socket: reads frames, checks them, and lands each in its turn. It never
 * waits for the network. One thread uses it. */
#ifndef XCCL_TRANSPORT_TCP_INLET_H
#define XCCL_TRANSPORT_TCP_INLET_H

#include "transport/tcp_bounce.h"
#include "transport/tcp_frame.h"
#include "transport/tcp_regions.h"

enum { XCCL_TCP_INLET_BYTES = 64 << 10 };

typedef enum xccl_tcp_inlet_state {
    XCCL_TCP_INLET_BUSY,  /* has more to do, and has only given way to others */
    XCCL_TCP_INLET_DRY,   /* needs bytes from its socket */
    XCCL_TCP_INLET_EARLY, /* needs frames of other sockets to land */
    XCCL_TCP_INLET_ENDED  /* the peer has closed the socket, or it has broken */
} xccl_tcp_inlet_state;

/* Starts zeroed but for the first four. */
typedef struct xccl_tcp_inlet {
    int socket;
    xccl_tcp_regions *regions;
    xccl_tcp_bounce *bounce; /* the thread's */
    uint64_t *landed;        /* counts the frames of this peer, on all its sockets */

    xccl_tcp_inlet_state state;
    bool has_frame;
    xccl_tcp_frame frame; /* what is left of it */
    size_t start;         /* of the bytes in `buffer` that have not been used */
    size_t end;
    uint8_t buffer[XCCL_TCP_INLET_BYTES];
} xccl_tcp_inlet;

/* Does a bounded amount of work, and leaves in `state` what it needs next. */
xccl_status xccl_tcp_inlet_serve(xccl_tcp_inlet *inlet);

/* Whether all frames before the inlet's own have landed. */
bool xccl_tcp_inlet_has_turn(const xccl_tcp_inlet *inlet);

#endif
