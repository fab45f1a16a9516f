/* Stream sockets, TCP and Unix. All are non-blocking and close-on-exec, and raise no SIGPIPE.
 *
 * A forked child loses its copies, or it would hide its parent's death from the peers. So close
 * them with xccl_socket_close only. To let just the job in, see platform/gate.h. */
#ifndef XCCL_PLATFORM_SOCKET_H
#define XCCL_PLATFORM_SOCKET_H

#include "platform/address.h"
#include "platform/clock.h"

/* When a blocking call gives up. */
typedef struct xccl_patience {
    xccl_deadline deadline;
    const int *cancel; /* XCCL_ABORTED once this word is not 0; may be NULL */
} xccl_patience;

/* Ends `seconds` from now; never for zero or fewer. */
xccl_patience xccl_patience_for(double seconds, const int *cancel);

/* XCCL_OK, XCCL_ABORTED or XCCL_TIMED_OUT. */
xccl_status xccl_patience_check(xccl_patience patience);

/* How long to sleep before the next check. */
int xccl_patience_milliseconds(xccl_patience patience);

/* Port 0 asks for any free port, which is written to `address`. If the address is taken, errno is
 * EADDRINUSE after the failure. */
xccl_status xccl_socket_listen(xccl_address *address, int *out);

/* False for an address of another machine. The port does not count. */
bool xccl_socket_can_listen_at(xccl_address address);

/* Sets *out to -1 if nobody waits. Turns away other users' processes from a Unix socket. */
xccl_status xccl_socket_accept(int listener, int *out);

/* Whether an accepted connection comes from another machine, going by its addresses. */
bool xccl_socket_is_remote(int socket);

/* Starts to connect; once the socket polls writable, xccl_socket_connect_finish tells the outcome.
 * XCCL_PEER_FAILED from either means that nothing listens there. If another user listens at a
 * Unix socket, errno is EACCES after the failure. */
xccl_status xccl_socket_connect_start(const xccl_address *address, int *out);
xccl_status xccl_socket_connect_finish(int socket, const xccl_address *address);

/* Move what they can without blocking, which may be nothing. XCCL_PEER_FAILED means that the other
 * end has closed. */
xccl_status xccl_socket_send_some(int socket, const void *data, size_t bytes, size_t *sent);
xccl_status xccl_socket_receive_some(int socket, void *data, size_t capacity, size_t *received);

/* Blocks until one of poll's `events`, or an error, is pending. */
xccl_status xccl_socket_wait(int socket, short events, xccl_patience patience);

/* Block until all the bytes have moved. */
xccl_status xccl_socket_send(int socket, const void *data, size_t bytes, xccl_patience patience);
xccl_status xccl_socket_receive(int socket, void *data, size_t bytes, xccl_patience patience);

/* Makes an idle or connecting TCP socket fail once the other host has been silent for about
 * `seconds`. That host's kernel answers for a stopped process, which so stays late and not dead. */
void xccl_socket_limit_silence(int socket, double seconds);

/* The same limit for a socket with bytes under way, where the kernel sends no keepalives. The
 * owner asks now and then, for as long as xccl_socket_is_delivered says no. */
bool xccl_socket_is_silent(int socket, double seconds);

/* Whether the other host has acknowledged all that was sent. */
bool xccl_socket_is_delivered(int socket);

/* Takes -1, and keeps errno. */
void xccl_socket_close(int socket);

#endif
