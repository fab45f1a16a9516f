/* A proxy is a CPU thread that carries out what kernels post in its FIFO: the requests of port
 * channels, and a user's own. Each communicator has a default one, so most programs need none of
 * these calls.
 *
 * It spins while there is traffic. A kernel cannot wake a thread, so an idle proxy looks at its
 * FIFO ever more rarely, and at last every few milliseconds; xccl_proxy_wake ends that at once. */
#ifndef XCCL_PROXY_H
#define XCCL_PROXY_H

#include <xccl/comm.h>

typedef struct xccl_proxy xccl_proxy;

/* Runs for each request whose kind is XCCL_REQUEST_USER or more, in the FIFO's order and one at a
 * time: on the proxy's thread, or on one that stops the proxy or destroys a channel. It may write,
 * add and signal on connections, and delays all other requests while it runs. It must not make or
 * destroy port channels, or stop the proxy. An error, set with xccl_fail, fails the communicator.
 */
typedef xccl_status (*xccl_request_handler)(void *state, const xccl_request *request);

/* Zero in a field asks for its default. NULL in place of a config asks for all defaults. */
typedef struct xccl_proxy_config {
    size_t struct_size; /* sizeof(xccl_proxy_config) */
    uint32_t fifo_size; /* requests, at most 2^20, rounded up to a power of 2; XCCL_FIFO_SIZE */
    xccl_request_handler handler;
    void *state; /* for the handler; must outlive the proxy */
} xccl_proxy_config;

/* Makes a proxy that is stopped. Local, and allowed during a capture. */
XCCL_API xccl_status xccl_proxy_create(xccl_comm *comm, const xccl_proxy_config *config,
                                       xccl_proxy **out);

/* Starts the thread, unless it runs. Kernels may post earlier, and wait once the FIFO is full. */
XCCL_API xccl_status xccl_proxy_start(xccl_proxy *proxy);

/* Carries out what was posted, waits until its sources may be reused, and ends the thread. Returns
 * xccl_comm_status. The proxy may be started again. */
XCCL_API xccl_status xccl_proxy_stop(xccl_proxy *proxy);

/* Channels made on it keep it until they go; then it stops. Takes NULL. */
XCCL_API xccl_status xccl_proxy_destroy(xccl_proxy *proxy);

/* The default proxy, which the first call starts and which belongs to the communicator. */
XCCL_API xccl_status xccl_comm_proxy(xccl_comm *comm, xccl_proxy **out);

/* Says that requests are about to come: call it ahead of a launch. It costs one atomic exchange
 * unless the proxy sleeps. Any thread may call it, also during a capture. Takes NULL. */
XCCL_API void xccl_proxy_wake(xccl_proxy *proxy);

/* For posting a user's own requests: see xccl/device/fifo.h. */
XCCL_API xccl_status xccl_proxy_get_fifo(const xccl_proxy *proxy, xccl_fifo_handle *out);

#endif
