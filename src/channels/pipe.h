/* What the two kinds of pipe share. */
#ifndef XCCL_CHANNELS_PIPE_H
#define XCCL_CHANNELS_PIPE_H

#include "channels/views.h"
#include "core/slabs.h"

#include <xccl/pipe.h>
#include <xccl/port_channel.h>

#include <pthread.h>
#include <stdatomic.h>

/* What a crossing waits for. Its peer sends its memory, and an empty message once it has this
 * rank's. */
typedef enum xccl_crossing_stage {
    XCCL_AWAITS_NOTHING,
    XCCL_AWAITS_MEMORY,
    XCCL_AWAITS_READINESS
} xccl_crossing_stage;

/* Both pipes with a rank of another host. */
typedef struct xccl_crossing {
    /* The reports on the pipe to the peer and on that from it, then their slots. */
    void *pinned;
    xccl_memory *memory;
    xccl_semaphore *semaphore;
    xccl_port_channel *port;
    xccl_piece *counts; /* of both pipes, then the port's handle */
    xccl_crossing_stage stage;
} xccl_crossing;

struct xccl_pipes {
    xccl_object object;
    xccl_pipes_config config;
    xccl_tag tag;
    void *memory; /* of the local pipes; peers keep it alive, so a late report harms nothing */
    xccl_views views;
    xccl_crossing *crossings;  /* [size] */
    xccl_pipe_handle *handles; /* [size][2] */
    void *table;               /* their copy in device memory */
    pthread_t connector;
    bool has_connector;
    atomic_bool is_closing; /* so the connector waits no longer */
};

/* Of a counter for each lane: a multiple of 128. */
size_t xccl_pipe_counter_bytes(xccl_pipe_shape shape);

/* Takes one that is zeroed or half made. */
void xccl_crossing_close(xccl_comm *comm, xccl_crossing *crossing);

#endif
