/* One rank's end of a bootstrap: the state that the files of this folder share.
 *
 * Rank r keeps links to the ranks r + 1, r + 2, r + 4, ..., and opens others on the first message.
 * The collectives run over those links, and notices of deaths flood them. A thread serves all
 * links, so a sender never waits for a receiver. */
#ifndef XCCL_BOOTSTRAP_NODE_H
#define XCCL_BOOTSTRAP_NODE_H

#include "bootstrap/bootstrap.h"
#include "bootstrap/link.h"
#include "platform/error.h"
#include "platform/gate.h"
#include "platform/random.h"

enum {
    XCCL_NOTICE_GONE = XCCL_NOTICE_DIED | XCCL_NOTICE_LEFT | XCCL_NOTICE_UNREACHABLE,
    XCCL_MOST_HANDLERS = 8
};

/* A caller's label is its rank, with this bit if it calls its parent in the meeting's tree. */
#define XCCL_LABEL_CHILD (UINT64_C(1) << 32)

/* A config with its defaults resolved. */
typedef struct xccl_node_options {
    double timeout_seconds;
    double silence_seconds;
    const int *cancel; /* NULL once the ranks have met */
} xccl_node_options;

typedef struct xccl_message {
    struct xccl_message *next;
    uint64_t tag;
    size_t bytes;
    uint8_t data[];
} xccl_message;

typedef struct xccl_peer {
    xccl_link *link; /* carries all messages to it; there are two links if both ends dialled */
    xccl_message *inbox;
    xccl_message **inbox_end;
    unsigned notices;      /* the kinds heard of */
    const char *departure; /* how it went; NULL while it is there */
} xccl_peer;

/* A notice that has been heard, to be told to the observer and to every new link. */
typedef struct xccl_record {
    struct xccl_record *next;
    int rank;
    xccl_notice_kind kind;
    xccl_status status;
    bool observable;
    char text[];
} xccl_record;

typedef struct xccl_handler {
    xccl_message_handler run; /* NULL in a free place */
    void *user;
    uint64_t tag;
} xccl_handler;

typedef enum xccl_node_stage {
    XCCL_NODE_PRESENT,
    XCCL_NODE_PACKING, /* completes the links that hold messages */
    XCCL_NODE_LEAVING, /* has said goodbye, and waits for the last bytes to get out */
    XCCL_NODE_GONE
} xccl_node_stage;

struct xccl_bootstrap {
    /* Fixed once the thread runs. */
    int rank;
    int size;
    xccl_process_id process;
    xccl_address address;
    xccl_secret secret;
    xccl_poller poller;
    pthread_t thread;

    xccl_bootstrap *next_at_exit; /* belongs to exit.c */

    pthread_mutex_t callback_mutex; /* held while a callback runs; taken before `mutex` */
    pthread_mutex_t mutex;          /* guards all below */
    pthread_cond_t changed;
    xccl_node_options options;

    int listener; /* until the gate takes it */
    xccl_gate *gate;
    xccl_link *links;
    xccl_link *registrar; /* during the meeting */
    int parent;           /* in the meeting's tree */
    uint8_t *table;       /* every rank's address as it travels; NULL until all have come */
    xccl_peer *peers;

    xccl_record *records;
    xccl_record **records_end;
    bool tolerates_deaths;
    const char *death;   /* the first that was tolerated, or NULL */
    bool all_told;       /* of a death or failure */
    bool interrupted;    /* by this rank itself */
    bool aborted;        /* for good, subsets included */
    uint64_t aborts;     /* how often blocked calls were told to end */
    int subset_cancel;   /* atomic: ends the last barrier of a subset in the making */
    xccl_status failure; /* the first */
    char failure_text[XCCL_ERROR_CAPACITY];

    xccl_handler handlers[XCCL_MOST_HANDLERS];
    xccl_liveness_observer observer;
    void *observer_user;
    xccl_record **unobserved;
    bool callbacks_due;

    xccl_deadline repair_at;
    xccl_deadline silence_check_at;
    xccl_node_stage stage;
    xccl_deadline stage_ends;
    bool (*is_ready_to_exit)(void *user);
    void *exit_user;
    bool left_at_exit; /* its thread has ended, and cannot be joined */
    bool orphaned;     /* destroy has returned, and the thread frees the node */
};

/* Who takes part in an exchange: all ranks, or the members of a subset in the making, whom the
 * failures of other ranks stop only if their terms say so. */
typedef struct xccl_party {
    const int *ranks; /* NULL for all */
    int size;
    int place; /* of this rank */
    uint64_t tag;
    uint64_t aborts; /* the node's, when the exchange began */
    xccl_subset_terms terms;
} xccl_party;

/* node.c */

/* Listens at `interface`, unless `listens` is false. Set its secret, then start it. */
xccl_status xccl_node_create(int rank, int size, const xccl_node_options *options,
                             const xccl_address *interface, bool listens, xccl_bootstrap **out);
xccl_status xccl_node_start(xccl_bootstrap *node);

/* Ends the making of a started node that has its table, or has failed with `status`: links it to
 * its neighbours and waits for all ranks. On failure tells them and destroys it. */
xccl_status xccl_node_complete(xccl_bootstrap *node, xccl_status status, xccl_bootstrap **out);

/* For a node whose thread does not run. */
void xccl_node_free(xccl_bootstrap *node);

/* Refuses NULL, and a node inherited through fork. */
xccl_status xccl_node_check(const xccl_bootstrap *node);

/* exit.c */

/* Call before starting a thread that nobody joins. */
void xccl_exit_prepare(void);

/* An enrolled node leaves when the process exits with status 0. */
void xccl_exit_enrol(xccl_bootstrap *node);
void xccl_exit_withdraw(xccl_bootstrap *node);

/* progress.c */

void *xccl_node_run(void *argument);

/* callbacks.c */

void xccl_node_run_callbacks(xccl_bootstrap *node);

/* messages.c; `party` may be NULL for all ranks */

xccl_status xccl_node_send(xccl_bootstrap *node, const xccl_party *party, int peer, uint64_t tag,
                           const void *data, size_t bytes);

/* The caller frees the message. */
xccl_status xccl_node_receive(xccl_bootstrap *node, const xccl_party *party, int peer, uint64_t tag,
                              xccl_message **out);

/* muster.c */

/* An all-gather that a member may give up and join again. `all` holds this member's entry at its
 * place, and that entry differs from those of its earlier calls. */
xccl_status xccl_node_muster(xccl_bootstrap *node, const xccl_party *party, void *all,
                             size_t bytes);

/* All that follows needs the mutex. */

/* node.c: sleeps until something changes. Fails once the patience has ended. */
xccl_status xccl_node_wait(xccl_bootstrap *node, xccl_patience patience);

/* node.c: has the thread say goodbye and end, unless it is doing so already. */
void xccl_node_start_leaving(xccl_bootstrap *node);

/* progress.c: sees to it that the peer has a link, unless it is gone. */
xccl_status xccl_node_reach(xccl_bootstrap *node, int peer);
xccl_status xccl_node_dial(xccl_bootstrap *node, int peer, xccl_address address, uint64_t flags);

/* messages.c */
xccl_status xccl_node_post(xccl_bootstrap *node, int peer, const xccl_frame *frame);
xccl_status xccl_node_store(xccl_bootstrap *node, int peer, const xccl_frame *frame);
xccl_message *xccl_inbox_remove(xccl_peer *peer, xccl_message **place);

/* liveness.c */

/* Acts on a notice and passes it on to all links but `source`, unless it is old news. */
void xccl_node_hear(xccl_bootstrap *node, const xccl_notice *notice, const xccl_link *source);

/* Starts a notice, whose text is this thread's xccl_last_error(). */
void xccl_node_tell(xccl_bootstrap *node, int rank, xccl_notice_kind kind, xccl_status status);

/* Fails this rank with `status` and xccl_last_error(), and tells the others. */
void xccl_node_give_up(xccl_bootstrap *node, xccl_status status);

/* Queues every notice so far on a new link. */
xccl_status xccl_node_catch_up(const xccl_bootstrap *node, xccl_link *link);

/* What keeps `party` from exchanging messages, or XCCL_OK. */
xccl_status xccl_node_obstacle(const xccl_bootstrap *node, const xccl_party *party);

#endif
