#include "proxy/dispatcher.h"

#include <xccl/device/jitter.h>

#include "core/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Requests between two polls. A transport may merge them, such as a put with its signal. */
enum { BATCH = 64 };

xccl_status xccl_dispatcher_open(xccl_comm *comm, const xccl_proxy_config *config,
                                 xccl_dispatcher *dispatcher)
{
    dispatcher->comm = comm;
    dispatcher->handler = config->handler;
    dispatcher->handler_state = config->state;
    dispatcher->jitter.seed = comm->jitter_seed ? xccl_name_mix(comm->jitter_seed, 0) | 1 : 0;
    pthread_mutex_init(&dispatcher->lock, NULL);
    return xccl_fifo_open(comm, config->fifo_size, &dispatcher->fifo);
}

void xccl_dispatcher_close(xccl_dispatcher *dispatcher)
{
    xccl_fifo_close(dispatcher->comm, &dispatcher->fifo);
    free((void *)dispatcher->routes);
    pthread_mutex_destroy(&dispatcher->lock);
}

/* A mutex is not fair, and a busy proxy would take it again for ever: so it stands back. */
static void visit(xccl_dispatcher *dispatcher)
{
    atomic_fetch_add(&dispatcher->visitors, 1);
    pthread_mutex_lock(&dispatcher->lock);
    atomic_fetch_sub(&dispatcher->visitors, 1);
}

static void unlock(xccl_dispatcher *dispatcher)
{
    /* Relaxed: a hint, on which the lock is taken. */
    atomic_store_explicit(&dispatcher->has_busy_route, !LIST_EMPTY(&dispatcher->busy),
                          memory_order_relaxed);
    pthread_mutex_unlock(&dispatcher->lock);
}

static xccl_status grow_table(xccl_dispatcher *dispatcher)
{
    uint32_t old = dispatcher->capacity;
    uint32_t capacity = old ? 2 * old : 16;
    xccl_route **routes = capacity > old ? (xccl_route **)realloc((void *)dispatcher->routes,
                                                                  capacity * sizeof(xccl_route *))
                                         : NULL;
    if (!routes)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for more than %" PRIu32 " port channels", old);
    memset((void *)(routes + old), 0, (capacity - old) * sizeof(xccl_route *));
    dispatcher->routes = routes;
    dispatcher->capacity = capacity;
    return XCCL_OK;
}

xccl_status xccl_dispatcher_add(xccl_dispatcher *dispatcher, xccl_route *route)
{
    visit(dispatcher);
    uint32_t number = dispatcher->lowest_free;
    while (number < dispatcher->capacity && dispatcher->routes[number])
        number++;
    xccl_status status = number < dispatcher->capacity ? XCCL_OK : grow_table(dispatcher);
    if (status == XCCL_OK) {
        route->number = number;
        dispatcher->routes[number] = route;
        dispatcher->lowest_free = number + 1;
    }
    unlock(dispatcher);
    return status;
}

void xccl_dispatcher_notice_changes(xccl_dispatcher *dispatcher)
{
    visit(dispatcher);
    unlock(dispatcher);
}

static void set_busy(xccl_dispatcher *dispatcher, xccl_route *route, bool is_busy)
{
    if (is_busy && !route->is_busy)
        LIST_INSERT_HEAD(&dispatcher->busy, route, link);
    else if (!is_busy && route->is_busy)
        LIST_REMOVE(route, link);
    route->is_busy = is_busy;
}

void xccl_dispatcher_remove(xccl_dispatcher *dispatcher, xccl_route *route)
{
    xccl_dispatcher_drain(dispatcher, route);
    visit(dispatcher);
    set_busy(dispatcher, route, false);
    dispatcher->routes[route->number] = NULL;
    if (route->number < dispatcher->lowest_free)
        dispatcher->lowest_free = route->number;
    unlock(dispatcher);
}

static xccl_status dispatch(xccl_dispatcher *dispatcher, const xccl_request *request)
{
    xccl_jitter_at_odds(&dispatcher->jitter, XCCL_JITTER_ODDS);
    if (request->kind >= XCCL_REQUEST_USER && dispatcher->handler)
        return dispatcher->handler(dispatcher->handler_state, request);
    if (request->kind >= XCCL_REQUEST_USER)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "a kernel posted a request of kind %" PRIu32
                         " to a proxy that has no handler; give xccl_proxy_create one",
                         request->kind);
    xccl_route *route =
        request->channel < dispatcher->capacity ? dispatcher->routes[request->channel] : NULL;
    if (!route)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "a kernel posted on port channel %" PRIu32
                         ", which was destroyed or never made",
                         request->channel);
    set_busy(dispatcher, route, true);
    return xccl_route_start(route, request, dispatcher->fifo.next);
}

static const char *name_of(uint32_t kind)
{
    static const char *const names[] = {
        "nothing", "put",        "signal",        "put, signal",
        "flush",   "put, flush", "signal, flush", "put, signal, flush"};
    if (kind >= XCCL_REQUEST_USER)
        return "custom request";
    return kind & XCCL_REQUEST_ADD
               ? "add"
               : names[kind & (XCCL_REQUEST_PUT | XCCL_REQUEST_SIGNAL | XCCL_REQUEST_FLUSH)];
}

static xccl_status dispatch_and_trace(xccl_dispatcher *dispatcher, const xccl_request *request)
{
    uint64_t begun = xccl_trace_now(dispatcher->comm);
    xccl_status status = dispatch(dispatcher, request);
    if (begun && status == XCCL_OK) {
        int peer =
            request->kind < XCCL_REQUEST_USER
                ? xccl_connection_peer(dispatcher->routes[request->channel]->semaphore->connection)
                : -1;
        xccl_trace_note(dispatcher->comm, begun, XCCL_TRACE_PROXY_REQUEST, name_of(request->kind),
                        peer, request->bytes);
    }
    return status;
}

static xccl_status work(xccl_dispatcher *dispatcher)
{
    xccl_health *health = dispatcher->comm->health;
    xccl_status status = xccl_health_check(health);
    xccl_request request;
    for (int i = 0; status == XCCL_OK && i < BATCH && xccl_fifo_take(&dispatcher->fifo, &request);
         i++)
        status = dispatch_and_trace(dispatcher, &request);

    for (xccl_route *route = LIST_FIRST(&dispatcher->busy), *next; route && status == XCCL_OK;
         route = next) {
        next = LIST_NEXT(route, link);
        bool needs_more = false;
        xccl_jitter_at_odds(&dispatcher->jitter, XCCL_JITTER_ODDS);
        status = xccl_route_poll(route, &needs_more);
        set_busy(dispatcher, route, needs_more);
    }
    return xccl_health_escalate(health, status);
}

bool xccl_dispatcher_turn(xccl_dispatcher *dispatcher)
{
    if (!xccl_fifo_has_request(&dispatcher->fifo) &&
        !atomic_load_explicit(&dispatcher->has_busy_route, memory_order_relaxed))
        return false;
    if (atomic_load(&dispatcher->visitors))
        return true;
    pthread_mutex_lock(&dispatcher->lock);
    xccl_status status = work(dispatcher);
    unlock(dispatcher);
    return status == XCCL_OK;
}

bool xccl_dispatcher_is_empty(xccl_dispatcher *dispatcher)
{
    if (pthread_mutex_trylock(&dispatcher->lock) != 0)
        return false;
    bool is_empty = !xccl_fifo_has_request(&dispatcher->fifo) && LIST_EMPTY(&dispatcher->busy);
    unlock(dispatcher);
    return is_empty;
}

/* Says whether the route is flushed, and if not, sees that it will be. */
static bool settle_route(xccl_dispatcher *dispatcher, xccl_route *route)
{
    xccl_route_want_flush(route);
    if (route->wants_flush)
        set_busy(dispatcher, route, true);
    return !route->wants_flush && !route->ticket;
}

static bool settle(xccl_dispatcher *dispatcher, xccl_route *route)
{
    if (route)
        return settle_route(dispatcher, route);
    bool settled = true;
    for (uint32_t number = 0; number < dispatcher->capacity; number++)
        if (dispatcher->routes[number])
            settled &= settle_route(dispatcher, dispatcher->routes[number]);
    return settled;
}

xccl_status xccl_dispatcher_drain(xccl_dispatcher *dispatcher, xccl_route *route)
{
    xccl_health *health = dispatcher->comm->health;
    xccl_deadline deadline = xccl_deadline_after(health->timeout_seconds);
    visit(dispatcher);
    uint64_t end = xccl_fifo_end(&dispatcher->fifo);
    xccl_status status = xccl_health_check(health);
    for (uint32_t turns = 0; status == XCCL_OK; turns++) {
        if (dispatcher->fifo.next >= end && settle(dispatcher, route))
            break;
        status = work(dispatcher);
        if (status == XCCL_OK && xccl_deadline_passed(deadline))
            status = xccl_health_escalate(
                health, xccl_fail(XCCL_TIMED_OUT,
                                  "rank %d waited %g s for its proxy to send what was posted",
                                  health->rank, health->timeout_seconds));
        unlock(dispatcher);
        xccl_host_pause(turns);
        visit(dispatcher);
    }
    unlock(dispatcher);
    return status;
}
