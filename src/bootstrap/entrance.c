#include "bootstrap/entrance.h"

#include "platform/byte_order.h"
#include "platform/error.h"
#include "platform/poller.h"
#include "platform/random.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MEETING_BYTES = 8, GREETING_BYTES = MEETING_BYTES + XCCL_NOTICE_TEXT_CAPACITY };

struct xccl_entrance {
    xccl_poller poller;
    xccl_gate *inner; /* lets callers in */
    xccl_gate *outer; /* sends them on to `inner`; NULL with a token */
    xccl_address inner_address;
    uint8_t greeting[GREETING_BYTES];
};

static xccl_status open_gate(xccl_entrance *entrance, int listener, const xccl_secret *secret,
                             xccl_gate **gate)
{
    xccl_status status = xccl_gate_create(listener, secret, gate);
    return status == XCCL_OK
               ? xccl_poller_add(&entrance->poller, xccl_gate_descriptor(*gate), EPOLLIN, *gate)
               : status;
}

static xccl_status open_unix_gate(xccl_entrance *entrance, const xccl_secret *secret)
{
    xccl_address *address = &entrance->inner_address;
    address->family = XCCL_FAMILY_UNIX;
    int listener = -1;
    xccl_status status = xccl_random_bytes(address->bytes, sizeof address->bytes);
    if (status == XCCL_OK)
        status = xccl_socket_listen(address, &listener);
    return status == XCCL_OK ? open_gate(entrance, listener, secret, &entrance->inner) : status;
}

xccl_status xccl_entrance_create(int listener, const xccl_entrance_key *key,
                                 const xccl_greeting *greeting, xccl_entrance **out)
{
    xccl_entrance *entrance = calloc(1, sizeof *entrance);
    if (!entrance) {
        xccl_socket_close(listener);
        return xccl_fail(XCCL_NO_MEMORY, "no memory to listen for the ranks");
    }
    entrance->poller = (xccl_poller){-1, -1};
    xccl_store_little(entrance->greeting, greeting->meeting, MEETING_BYTES);
    memcpy(entrance->greeting + MEETING_BYTES, greeting->failure, strlen(greeting->failure));

    xccl_status status = xccl_poller_open(&entrance->poller);
    if (status == XCCL_OK)
        status = open_gate(entrance, listener, &key->secret,
                           key->is_public ? &entrance->outer : &entrance->inner);
    else
        xccl_socket_close(listener);
    if (status == XCCL_OK && key->is_public)
        status = open_unix_gate(entrance, &key->secret);
    if (status == XCCL_OK)
        *out = entrance;
    else
        xccl_entrance_destroy(entrance);
    return status;
}

void xccl_entrance_destroy(xccl_entrance *entrance)
{
    if (!entrance)
        return;
    xccl_gate_destroy(entrance->outer);
    xccl_gate_destroy(entrance->inner);
    xccl_poller_close(&entrance->poller);
    free(entrance);
}

int xccl_entrance_descriptor(const xccl_entrance *entrance)
{
    return entrance->poller.descriptor;
}

/* A new socket has room for so little. */
static bool tell(int socket, const void *data, size_t bytes)
{
    size_t sent = 0;
    return xccl_socket_send_some(socket, data, bytes, &sent) == XCCL_OK && sent == bytes;
}

xccl_status xccl_entrance_admit(xccl_entrance *entrance, xccl_caller *out)
{
    *out = (xccl_caller){.socket = -1};
    int socket = -1;
    xccl_status status =
        entrance->outer ? xccl_gate_admit(entrance->outer, &socket, &out->label) : XCCL_OK;
    if (status != XCCL_OK)
        return status;
    if (socket >= 0) {
        out->was_remote = xccl_socket_is_remote(socket);
        tell(socket, entrance->inner_address.bytes, sizeof entrance->inner_address.bytes);
        xccl_socket_close(socket);
    }
    status = xccl_gate_admit(entrance->inner, &socket, &out->label);
    if (status != XCCL_OK)
        return status;
    if (socket >= 0 && tell(socket, entrance->greeting, sizeof entrance->greeting))
        out->socket = socket;
    else
        xccl_socket_close(socket);
    return XCCL_OK;
}

/* Calls a gate and reads what it says first. */
static xccl_status ask(const xccl_address *address, const xccl_secret *secret, uint64_t label,
                       xccl_patience patience, void *answer, size_t bytes, int *out)
{
    int socket = -1;
    xccl_status status = xccl_gate_call(address, secret, label, patience, &socket);
    if (status == XCCL_OK)
        status = xccl_socket_receive(socket, answer, bytes, patience);
    if (status == XCCL_OK)
        *out = socket;
    else
        xccl_socket_close(socket);
    return status;
}

/* An inner gate that does not answer may just have closed. One that the outer gate names twice in a
 * row is out of this process's reach. */
static xccl_status ask_inner(const xccl_address *address, const xccl_secret *secret, uint64_t label,
                             xccl_patience patience, uint8_t answer[GREETING_BYTES], int *out)
{
    xccl_address previous = {0};
    for (;;) {
        xccl_address inner = {.family = XCCL_FAMILY_UNIX};
        int socket = -1;
        xccl_status status =
            ask(address, secret, label, patience, inner.bytes, sizeof inner.bytes, &socket);
        if (status != XCCL_OK)
            return status;
        xccl_socket_close(socket);
        if (memcmp(&inner, &previous, sizeof inner) == 0)
            return xccl_fail(XCCL_MISMATCH,
                             "without a token, only rank 0's own user on its own machine gets in");
        errno = 0;
        status = ask(&inner, secret, label, patience, answer, GREETING_BYTES, out);
        if (status == XCCL_OK || (status != XCCL_PEER_FAILED && errno != EACCES))
            return status;
        previous = inner;
        status = xccl_patience_check(patience);
        if (status != XCCL_OK)
            return status;
    }
}

xccl_status xccl_entrance_call(const xccl_address *address, const xccl_entrance_key *key,
                               uint64_t label, xccl_patience patience, xccl_greeting *greeting,
                               int *out)
{
    uint8_t answer[GREETING_BYTES] = {0};
    xccl_status status =
        key->is_public ? ask_inner(address, &key->secret, label, patience, answer, out)
                       : ask(address, &key->secret, label, patience, answer, sizeof answer, out);
    if (status != XCCL_OK)
        return status;
    greeting->meeting = xccl_load_little(answer, MEETING_BYTES);
    memcpy(greeting->failure, answer + MEETING_BYTES, sizeof greeting->failure);
    greeting->failure[sizeof greeting->failure - 1] = '\0';
    return XCCL_OK;
}
