/* What the layers above may ask of a bootstrap beyond the public API. Any thread may call these. */
#ifndef XCCL_BOOTSTRAP_BOOTSTRAP_H
#define XCCL_BOOTSTRAP_BOOTSTRAP_H

#include <xccl/bootstrap.h>

#include "platform/address.h"
#include "platform/secret.h"

/* Wide tags. An xccl_tag is the wide tag of the same value, and those from XCCL_WIDE_TAG_BOOTSTRAP
 * up are the bootstrap's own. All between are free for the layers above. */
#define XCCL_WIDE_TAG_BOOTSTRAP (UINT64_C(0xff) << 56)

/* As xccl_bootstrap_send and xccl_bootstrap_recv. A message to a rank that has left is dropped. A
 * receive that times out leaves the bootstrap usable. */
xccl_status xccl_bootstrap_send_wide(xccl_bootstrap *bootstrap, int peer, uint64_t tag,
                                     const void *data, size_t bytes);
xccl_status xccl_bootstrap_recv_wide(xccl_bootstrap *bootstrap, int peer, uint64_t tag, void *data,
                                     size_t capacity, size_t *bytes);

/* Does not block: sets *arrived. Fails where a receive would, as when the peer has left. */
xccl_status xccl_bootstrap_try_recv_wide(xccl_bootstrap *bootstrap, int peer, uint64_t tag,
                                         void *data, size_t capacity, size_t *bytes, bool *arrived);

/* What else ends the wait for a subset's members. */
typedef struct xccl_subset_terms {
    const int *cancel;    /* or NULL */
    bool ends_on_failure; /* of any rank of the parent */
} xccl_subset_terms;

xccl_status xccl_bootstrap_create_subset_with(xccl_bootstrap *parent, const int *ranks, int size,
                                              xccl_tag tag, xccl_subset_terms terms,
                                              xccl_bootstrap **out);

/* For a step among `count` of the ranks, or all for NULL, that ended with `status`. A rank's death
 * shows first as a broken connection, or as the failure of whoever saw that. So where `status` may
 * stand for a death, this waits a moment for the notice, and fails with that if it comes. Otherwise
 * it returns `status`, and the message stays. */
xccl_status xccl_bootstrap_blame(xccl_bootstrap *bootstrap, const int *ranks, int count,
                                 xccl_status status);

/* Whether this process has it only through a fork. */
bool xccl_bootstrap_is_inherited(const xccl_bootstrap *bootstrap);

/* Handlers and the observer run on the bootstrap's thread, one at a time. They may send, announce
 * and interrupt; they must not block, destroy the bootstrap, or set a handler or an observer. */
typedef void (*xccl_message_handler)(void *user, int peer, uint64_t tag, const void *data,
                                     size_t bytes);

/* Hands every message under `tag` to `handler`, also those that are queued. NULL removes the
 * handler, which is not running once this returns. At most 8 tags have one. */
xccl_status xccl_bootstrap_set_handler(xccl_bootstrap *bootstrap, uint64_t tag,
                                       xccl_message_handler handler, void *user);

typedef enum xccl_rank_event {
    XCCL_RANK_DIED,   /* it ended without leaving, or its host went silent */
    XCCL_RANK_FAILED, /* it announced a failure; it lives, and may join a subset */
    XCCL_RANK_LEFT    /* in good order; no failure until someone waits for it */
} xccl_rank_event;

/* `status` is what a failed rank announced, else XCCL_PEER_FAILED. `message` is a whole sentence
 * that names the rank. A rank may fail and then leave or die. */
typedef void (*xccl_liveness_observer)(void *user, int rank, xccl_rank_event event,
                                       xccl_status status, const char *message);

/* Tells `observer` of each event of another rank once, also of those before this call. NULL removes
 * the observer, which is not running once this returns. */
void xccl_bootstrap_observe(xccl_bootstrap *bootstrap, xccl_liveness_observer observer, void *user);

/* Ends this rank's blocked and later calls with `status` and `message`; the first failure stays.
 * Later subsets still work, which they do not after xccl_bootstrap_abort. A subset that is being
 * made ends only if `status` is XCCL_ABORTED. */
void xccl_bootstrap_interrupt(xccl_bootstrap *bootstrap, xccl_status status, const char *message);

/* Interrupts, and tells all ranks, whose calls end with XCCL_PEER_FAILED. Tells them nothing if
 * they have been told of a death or failure already. Does not block. It is not needed after a
 * failed xccl_bootstrap_agree, where it could overtake the agreed status. */
void xccl_bootstrap_announce_failure(xccl_bootstrap *bootstrap, xccl_status status,
                                     const char *message);

/* A process that exits without destroying the bootstrap leaves only once `is_ready` says true, and
 * counts as dead if that takes most of a second. It must not block. NULL removes it. */
void xccl_bootstrap_hold_exit(xccl_bootstrap *bootstrap, bool (*is_ready)(void *user), void *user);

/* From now on a death ends only the calls that wait for the dead rank, as its leaving would. */
void xccl_bootstrap_tolerate_deaths(xccl_bootstrap *bootstrap);

/* Whether a notice of this event of `rank` has come, or has gone out if that is this rank. */
bool xccl_bootstrap_has_heard(xccl_bootstrap *bootstrap, int rank, xccl_rank_event event);

/* Of later blocking calls, and of subsets. Negative for no deadline. */
void xccl_bootstrap_set_timeout(xccl_bootstrap *bootstrap, double seconds);

/* The same on all ranks, and different in every bootstrap. */
const xccl_secret *xccl_bootstrap_secret(const xccl_bootstrap *bootstrap);

/* This rank's address on the chosen interface, with port 0: where to listen for peers. */
xccl_address xccl_bootstrap_interface(const xccl_bootstrap *bootstrap);

#endif
