/* The proxy's side of one port channel: it turns requests into the connection's calls, and never
 * waits. One thread at a time uses a route. */
#ifndef XCCL_PROXY_ROUTE_H
#define XCCL_PROXY_ROUTE_H

#include "core/semaphore.h"

typedef struct xccl_route {
    xccl_semaphore *semaphore;
    xccl_memory *remote; /* or NULL, as may be `local` */
    xccl_memory *local;
    xccl_piece *flushed; /* the word that kernels wait on */

    /* One flush runs at a time, and the next answers all that were asked for meanwhile. */
    uint64_t ticket;         /* of the one that runs, or 0 */
    uint64_t running_number; /* the request that it answers */
    uint64_t wanted_number;  /* the latest request for a flush */
    bool wants_flush;
    bool is_dirty; /* something was sent since the latest flush began */

    /* The dispatcher's: */
    uint32_t number;
    bool is_busy;
    LIST_ENTRY(xccl_route) link;
} xccl_route;

/* These two do all that could block, so that no request has to. `route` is zeroed, and must be
 * closed either way. The first needs nothing of the peer; the second needs a complete semaphore. */
xccl_status xccl_route_open(xccl_semaphore *semaphore, xccl_memory *local, xccl_route *route);
xccl_status xccl_route_reach(xccl_route *route, xccl_memory *remote);
void xccl_route_close(xccl_route *route);

/* Whether it takes XCCL_REQUEST_INLINE, and gains by it. */
bool xccl_route_inlines(const xccl_route *route);

/* Starts a request. `number` is one more than its position in the FIFO. */
xccl_status xccl_route_start(xccl_route *route, const xccl_request *request, uint64_t number);

/* Asks for a flush that no kernel waits for, if anything was sent since the last. */
void xccl_route_want_flush(xccl_route *route);

/* Lets the transport work, and tells kernels of finished flushes. */
xccl_status xccl_route_poll(xccl_route *route, bool *needs_more);

#endif
