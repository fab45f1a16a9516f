/* A connection, with the calls that never wait for the peer, from which the public ones and a proxy
 * are made. Any thread may use them. A failure of the transport fails the communicator. */
#ifndef XCCL_CORE_CONNECTION_H
#define XCCL_CORE_CONNECTION_H

#include <xccl/connection.h>

#include "core/memory.h"

/* What each end sends the other. */
typedef struct xccl_connection_post {
    uint32_t transport;
    uint32_t end;
    xccl_blob blob;
} xccl_connection_post;

/* For the report. Written under the connection's lock, and read without it. */
typedef struct xccl_connection_tally {
    uint64_t writes;
    uint64_t bytes;
    uint64_t adds;
    uint64_t awaited; /* the latest flush's ticket */
    uint64_t flushed;
    uint64_t queued; /* 1 unless the latest poll found that all had started */
} xccl_connection_tally;

struct xccl_connection {
    xccl_object object;
    int peer;
    uint64_t name; /* the same at both ends */
    xccl_transport transport;
    xccl_end end;
    const xccl_transport_table *table;
    void *endpoint;
    uint64_t semaphores_made;

    pthread_mutex_t completing; /* held while waiting for the peer's post */
    bool has_heard;
    bool is_complete;
    xccl_connection_post theirs;

    pthread_mutex_t lock; /* held during a call on the endpoint */
    xccl_connection_tally tally;
};

/* Completes the connection, and checks that a write may reach this range. */
xccl_status xccl_connection_check_remote(xccl_connection *connection, const xccl_memory *remote,
                                         uint64_t offset, uint64_t bytes);

/* These three check their arguments. They block only to complete the connection and to attach
 * `remote`, so a caller that must not block does both beforehand. */
xccl_status xccl_connection_start_write(xccl_connection *connection, xccl_memory *remote,
                                        uint64_t remote_offset, xccl_memory *local,
                                        uint64_t local_offset, uint64_t bytes);
xccl_status xccl_connection_start_packets(xccl_connection *connection, xccl_memory *remote,
                                          uint64_t remote_offset, xccl_memory *local,
                                          uint64_t local_offset, uint64_t bytes);
xccl_status xccl_connection_start_add(xccl_connection *connection, xccl_memory *remote,
                                      uint64_t remote_offset, uint64_t value);

/* The same for a write of the low 4 or 8 bytes of `data` to an aligned place, over ipc. */
xccl_status xccl_connection_start_inline(xccl_connection *connection, xccl_memory *remote,
                                         uint64_t remote_offset, uint64_t data, uint64_t bytes);

/* As in xccl_transport_table, on a connection that is complete. */
xccl_status xccl_connection_start_flush(xccl_connection *connection, uint64_t *ticket);
xccl_status xccl_connection_poll(xccl_connection *connection, xccl_progress *progress);

extern const xccl_queue_calls xccl_connection_queue;

#endif
