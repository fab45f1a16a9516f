/* The place at which the ranks of a job meet, and the way to call it.
 *
 * With a token, an entrance is one gate. Without, the secret is no secret, and TCP cannot tell who
 * calls. The gate at the address then only gives out the name of a second one, on a Unix socket,
 * where the kernel lets in this machine's processes of this user alone. */
#ifndef XCCL_BOOTSTRAP_ENTRANCE_H
#define XCCL_BOOTSTRAP_ENTRANCE_H

#include "bootstrap/wire.h"
#include "platform/gate.h"

#define XCCL_TOKEN_ADVICE                                                                         \
    "give all ranks one token: run `export XCCL_JOB_TOKEN=$(openssl rand -hex 16)` once, before " \
    "the launch, and pass it on"

typedef struct xccl_entrance xccl_entrance;

typedef struct xccl_entrance_key {
    xccl_secret secret;
    bool is_public; /* no token or random id stands behind it */
} xccl_entrance_key;

/* What an entrance tells each caller that it lets in. */
typedef struct xccl_greeting {
    uint64_t meeting; /* random, and not 0: tells one meeting at an address from the next */
    char failure[XCCL_NOTICE_TEXT_CAPACITY]; /* why that meeting is over; "" while it goes on */
} xccl_greeting;

typedef struct xccl_caller {
    int socket; /* -1 if nobody was let in */
    uint64_t label;
    bool was_remote; /* a caller from another machine was turned away for want of a token */
} xccl_caller;

/* Takes over `listener`, also on failure. */
xccl_status xccl_entrance_create(int listener, const xccl_entrance_key *key,
                                 const xccl_greeting *greeting, xccl_entrance **out);

/* Takes NULL. */
void xccl_entrance_destroy(xccl_entrance *entrance);

/* As xccl_gate_descriptor, xccl_gate_admit and xccl_gate_call. */
int xccl_entrance_descriptor(const xccl_entrance *entrance);
xccl_status xccl_entrance_admit(xccl_entrance *entrance, xccl_caller *out);
xccl_status xccl_entrance_call(const xccl_address *address, const xccl_entrance_key *key,
                               uint64_t label, xccl_patience patience, xccl_greeting *greeting,
                               int *out);

#endif
