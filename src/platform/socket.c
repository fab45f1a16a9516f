#include "platform/socket.h"

#include "platform/error.h"
#include "platform/socket_table.h"

#include <errno.h>
#include <limits.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { CANCEL_CHECK_MILLISECONDS = 20, KEEPALIVE_MOST_SECONDS = 32767 };

xccl_patience xccl_patience_for(double seconds, const int *cancel)
{
    return (xccl_patience){xccl_deadline_after(seconds), cancel};
}

xccl_status xccl_patience_check(xccl_patience patience)
{
    /* Relaxed: the word publishes nothing but itself. */
    if (patience.cancel && __atomic_load_n(patience.cancel, __ATOMIC_RELAXED) != 0)
        return xccl_fail(XCCL_ABORTED, "set-up was cancelled");
    if (xccl_deadline_passed(patience.deadline))
        return xccl_fail(XCCL_TIMED_OUT, "the other end did not answer in time");
    return XCCL_OK;
}

int xccl_patience_milliseconds(xccl_patience patience)
{
    return xccl_deadline_milliseconds(patience.deadline,
                                      patience.cancel ? CANCEL_CHECK_MILLISECONDS : INT_MAX);
}

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

/* Says what failed with errno, and whether the other end, the network or this process is at fault.
 */
static xccl_status fail(const char *action, const xccl_address *address)
{
    int error = errno;
    xccl_status status =
        address ? xccl_fail_errno(error, "cannot %s %s", action, xccl_address_format(address).text)
                : xccl_fail_errno(error, "cannot %s", action);
    if (error == ECONNREFUSED || error == ECONNRESET || error == EPIPE)
        status = XCCL_PEER_FAILED;
    else if (error == ETIMEDOUT || error == EHOSTUNREACH || error == EHOSTDOWN ||
             error == ENETUNREACH || error == ENETDOWN || error == EADDRINUSE || error == EAGAIN)
        status = XCCL_NETWORK_ERROR;
    errno = error;
    return status;
}

/* An abstract socket has no file permissions to keep other users out. */
static bool is_other_user(int socket)
{
    int domain = 0;
    socklen_t length = sizeof domain;
    if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &length) == 0 && domain != AF_UNIX)
        return false;
    struct ucred peer = {0};
    length = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 ||
           peer.uid != geteuid();
}

/* Returns a socket that is bound or connecting, or -1 and errno. */
static int open_at(const xccl_address *address, bool listening)
{
    struct sockaddr_storage system;
    socklen_t length = xccl_address_to_system(address, &system);
    int socket = xccl_socket_table_open(system.ss_family);
    if (socket < 0)
        return -1;
    if (address->family != XCCL_FAMILY_UNIX) {
        /* Accepted sockets inherit both. Reuse lets a job take the port of one that just ended. */
        set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    }
    int result = listening ? bind(socket, (struct sockaddr *)&system, length)
                           : connect(socket, (struct sockaddr *)&system, length);
    if (result == 0 || errno == EINPROGRESS)
        return socket;
    xccl_socket_close(socket);
    return -1;
}

static xccl_address own_address(int socket)
{
    struct sockaddr_storage system = {0};
    socklen_t length = sizeof system;
    xccl_address address = {0};
    if (getsockname(socket, (struct sockaddr *)&system, &length) == 0)
        xccl_address_from_system((struct sockaddr *)&system, &address);
    return address;
}

bool xccl_socket_is_remote(int socket)
{
    struct sockaddr_storage system = {0};
    socklen_t length = sizeof system;
    xccl_address own = own_address(socket), peer;
    return getpeername(socket, (struct sockaddr *)&system, &length) == 0 &&
           xccl_address_from_system((struct sockaddr *)&system, &peer) &&
           !xccl_address_is_loopback(&own) && memcmp(own.bytes, peer.bytes, sizeof own.bytes) != 0;
}

xccl_status xccl_socket_listen(xccl_address *address, int *out)
{
    int socket = open_at(address, true);
    if (socket < 0 || listen(socket, XCCL_MAX_RANKS) != 0) {
        xccl_socket_close(socket);
        return fail("listen at", address);
    }
    if (address->port == 0)
        address->port = own_address(socket).port;
    *out = socket;
    return XCCL_OK;
}

bool xccl_socket_can_listen_at(xccl_address address)
{
    if (address.family == XCCL_FAMILY_UNIX)
        return true;
    address.port = 0;
    int socket = open_at(&address, true);
    xccl_socket_close(socket);
    return socket >= 0 || errno != EADDRNOTAVAIL;
}

xccl_status xccl_socket_accept(int listener, int *out)
{
    int socket = xccl_socket_table_accept(listener);
    /* Any other error belongs to the one connection, which is gone. */
    if (socket < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS))
        return fail("accept a connection", NULL);
    if (socket >= 0 && is_other_user(socket)) {
        xccl_socket_close(socket);
        socket = -1;
    }
    *out = socket;
    return XCCL_OK;
}

xccl_status xccl_socket_connect_start(const xccl_address *address, int *out)
{
    int socket = open_at(address, false);
    if (socket < 0)
        return fail("connect to", address);
    *out = socket;
    return XCCL_OK;
}

xccl_status xccl_socket_connect_finish(int socket, const xccl_address *address)
{
    int error = 0;
    socklen_t length = sizeof error;
    if (getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &length) != 0)
        error = errno;
    /* With nobody listening, TCP joins a socket to itself if it happens to draw the same port. */
    xccl_address own = own_address(socket);
    if (error == 0 && memcmp(&own, address, sizeof own) == 0)
        error = ECONNREFUSED;
    if (error == 0 && address->family == XCCL_FAMILY_UNIX && is_other_user(socket))
        error = EACCES;
    errno = error;
    return error == 0 ? XCCL_OK : fail("connect to", address);
}

xccl_status xccl_socket_send_some(int socket, const void *data, size_t bytes, size_t *sent)
{
    ssize_t count = send(socket, data, bytes, MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        return fail("send", NULL);
    *sent = count < 0 ? 0 : (size_t)count;
    return XCCL_OK;
}

xccl_status xccl_socket_receive_some(int socket, void *data, size_t capacity, size_t *received)
{
    ssize_t count = recv(socket, data, capacity, 0);
    if (count == 0 && capacity > 0)
        return xccl_fail(XCCL_PEER_FAILED, "the connection closed");
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        return fail("receive", NULL);
    *received = count < 0 ? 0 : (size_t)count;
    return XCCL_OK;
}

xccl_status xccl_socket_wait(int socket, short events, xccl_patience patience)
{
    xccl_status status = XCCL_OK;
    while (status == XCCL_OK) {
        struct pollfd watched = {.fd = socket, .events = events};
        int ready = poll(&watched, 1, xccl_patience_milliseconds(patience));
        if (ready > 0)
            break;
        status = ready < 0 && errno != EINTR ? fail("poll", NULL) : xccl_patience_check(patience);
    }
    return status;
}

xccl_status xccl_socket_send(int socket, const void *data, size_t bytes, xccl_patience patience)
{
    xccl_status status = XCCL_OK;
    for (size_t done = 0, sent = 0; status == XCCL_OK && done < bytes; done += sent) {
        status = xccl_socket_send_some(socket, (const char *)data + done, bytes - done, &sent);
        if (status == XCCL_OK && sent == 0)
            status = xccl_socket_wait(socket, POLLOUT, patience);
    }
    return status;
}

xccl_status xccl_socket_receive(int socket, void *data, size_t bytes, xccl_patience patience)
{
    xccl_status status = XCCL_OK;
    for (size_t done = 0, received = 0; status == XCCL_OK && done < bytes; done += received) {
        status = xccl_socket_receive_some(socket, (char *)data + done, bytes - done, &received);
        if (status == XCCL_OK && received == 0)
            status = xccl_socket_wait(socket, POLLIN, patience);
    }
    return status;
}

/* TCP_USER_TIMEOUT would be shorter, but it also ends the connection to a stopped process whose
 * receive buffer is full. */
void xccl_socket_limit_silence(int socket, double seconds)
{
    if (seconds <= 0)
        return;
    int whole = seconds < 2                        ? 2
                : seconds < KEEPALIVE_MOST_SECONDS ? (int)seconds
                                                   : KEEPALIVE_MOST_SECONDS;
    int probes = whole > 5 ? 5 : whole - 1;
    int interval = whole / (probes + 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, whole - probes * interval);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, probes);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);

    int retries = 1; /* the waits between attempts to connect double, from 1 s */
    while ((4 << retries) - 1 <= whole + 1)
        retries++;
    set_option(socket, IPPROTO_TCP, TCP_SYNCNT, retries);
}

bool xccl_socket_is_silent(int socket, double seconds)
{
    struct tcp_info info = {0};
    socklen_t length = sizeof info;
    if (seconds <= 0 || getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) != 0)
        return false;
    /* A full receiver is probed ever more rarely, so old news alone proves nothing. */
    bool unanswered = info.tcpi_retransmits > 1 || info.tcpi_probes > 1;
    return unanswered && info.tcpi_last_ack_recv > seconds * 1000;
}

bool xccl_socket_is_delivered(int socket)
{
    int outstanding = 0;
    return ioctl(socket, SIOCOUTQ, &outstanding) != 0 || outstanding == 0;
}

void xccl_socket_close(int socket)
{
    int error = errno;
    if (socket >= 0)
        xccl_socket_table_close(socket);
    errno = error;
}
