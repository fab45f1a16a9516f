/* A transport carries writes and counter adds into a peer's registered memory. Each one fills in
 * this table; a communicator has one instance of each that it can use.
 *
 * The receiver does nothing: a transport makes its own receive progress. Calls on one endpoint come
 * from one thread at a time; everything else may be called from any thread. */
#ifndef XCCL_TRANSPORT_TRANSPORT_H
#define XCCL_TRANSPORT_TRANSPORT_H

#include <xccl/connection.h>

#include "platform/secret.h"
#include "platform/status_block.h"

enum {
    XCCL_TRANSPORT_SLOTS = XCCL_TRANSPORT_TCP + 1, /* of an array indexed by xccl_transport */
    XCCL_BLOB_CAPACITY = 256
};

/* What one rank's transport tells another's. It comes from the wire, so its reader checks it. */
typedef struct xccl_blob {
    uint32_t bytes;
    uint8_t data[XCCL_BLOB_CAPACITY];
} xccl_blob;

/* What a transport knows of its communicator, which outlives it. */
typedef struct xccl_transport_setup {
    int rank;
    int size;
    xccl_device *device;
    xccl_health *health;
    xccl_secret secret;    /* the job's */
    bool tolerates_deaths; /* a dead peer departs, as one does that has left */
} xccl_transport_setup;

typedef struct xccl_range {
    uint8_t *pointer;
    uint64_t bytes;
    bool on_gpu; /* the CPU must not touch it */
} xccl_range;

/* A write or an add. The caller has checked it against both ranges. */
typedef struct xccl_transfer {
    void *target; /* from `attach` */
    uint64_t target_offset;
    uint64_t amount; /* the bytes to write, or the value to add */
    /* Writes only: */
    xccl_range source;  /* what to send */
    void *registration; /* of the memory that holds it */
    bool is_packets;    /* each 8-byte word, which is aligned at both ends, must land whole */
    bool is_inline;     /* ipc only: the source is one aligned word, and lasts only for the call */
} xccl_transfer;

typedef struct xccl_progress {
    bool queued;      /* some operations will not start without another poll */
    uint64_t flushed; /* the latest ticket that is done */
    bool may_fail;    /* some have started, whose failure only another poll would show */
} xccl_progress;

typedef struct xccl_transport_table {
    void (*close)(void *transport);

    /* The key lets peers reach the range. Once it is deregistered, no more of their operations are
     * let in. */
    xccl_status (*register_range)(void *transport, const xccl_range *range, void **registration,
                                  xccl_blob *key);
    void (*deregister_range)(void *registration);

    /* Makes a peer's range a target. May block. Operations that have started survive `detach`. */
    xccl_status (*attach)(void *transport, int peer, const xccl_blob *key, uint64_t bytes,
                          void **target);
    void (*detach)(void *target);

    /* Both ends post, exchange their blobs, then complete. Neither call waits for the peer's. */
    xccl_status (*post)(void *transport, int peer, const xccl_connection_config *config,
                        void **endpoint, xccl_blob *mine);
    xccl_status (*complete)(void *endpoint, const xccl_blob *theirs);

    /* Delivers what has started, and frees the endpoint. */
    void (*disconnect)(void *endpoint);

    /* These four never block; what cannot start yet is queued. An add is seen only after earlier
     * writes. A ticket is done once the sources of earlier writes may be reused; tickets
     * grow, and are never 0. After a failure, only `disconnect` is called. */
    xccl_status (*write)(void *endpoint, const xccl_transfer *transfer);
    xccl_status (*add)(void *endpoint, const xccl_transfer *transfer);
    xccl_status (*flush)(void *endpoint, uint64_t *ticket);
    xccl_status (*poll)(void *endpoint, xccl_progress *progress);
} xccl_transport_table;

/* One transport of one communicator. `table` is NULL where there is none. */
typedef struct xccl_carrier {
    const xccl_transport_table *table;
    void *transport;
} xccl_carrier;

/* Whether `bytes` at `offset` lie within `limit`, without overflow. */
static inline bool xccl_range_holds(uint64_t limit, uint64_t offset, uint64_t bytes)
{
    return offset <= limit && bytes <= limit - offset;
}

#endif
