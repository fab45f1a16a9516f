/* The work of a proxy, apart from its thread: it hands the FIFO's requests to their routes, and
 * polls the routes that are busy. Any thread may call these. */
#ifndef XCCL_PROXY_DISPATCHER_H
#define XCCL_PROXY_DISPATCHER_H

#include <xccl/proxy.h>

#include "proxy/fifo.h"
#include "proxy/route.h"

#include <stdatomic.h>

typedef struct xccl_dispatcher {
    xccl_comm *comm;
    xccl_request_handler handler;
    void *handler_state;
    atomic_int visitors; /* threads that want the lock for something other than a turn */
    atomic_bool has_busy_route;

    pthread_mutex_t lock; /* guards the rest */
    xccl_fifo fifo;
    xccl_jitter_state jitter;
    xccl_route **routes; /* [capacity] by number; NULL where there is none */
    uint32_t capacity;
    uint32_t lowest_free; /* no number below it is free */
    LIST_HEAD(, xccl_route) busy;
} xccl_dispatcher;

/* `dispatcher` is zeroed, and must be closed either way. */
xccl_status xccl_dispatcher_open(xccl_comm *comm, const xccl_proxy_config *config,
                                 xccl_dispatcher *dispatcher);
void xccl_dispatcher_close(xccl_dispatcher *dispatcher);

/* Gives an open route its number. It stays the caller's. */
xccl_status xccl_dispatcher_add(xccl_dispatcher *dispatcher, xccl_route *route);

/* Drains the route first. */
void xccl_dispatcher_remove(xccl_dispatcher *dispatcher, xccl_route *route);

/* Starts a batch of requests, then polls. Says whether there was anything to do. An error fails the
 * communicator, after which there never is. */
bool xccl_dispatcher_turn(xccl_dispatcher *dispatcher);

/* Whether no request waits and no route is busy. Never blocks, and says false when in doubt. */
bool xccl_dispatcher_is_empty(xccl_dispatcher *dispatcher);

/* Takes turns until what has been posted is started, and `route`, or for NULL every route, is
 * flushed. Returns the communicator's status. */
xccl_status xccl_dispatcher_drain(xccl_dispatcher *dispatcher, xccl_route *route);

/* Orders what this thread has done to a route that has had no request before the first one. */
void xccl_dispatcher_notice_changes(xccl_dispatcher *dispatcher);

#endif
