/* A communicator, as the layers from core up see it. src/comm makes and destroys it. */
#ifndef XCCL_CORE_COMM_H
#define XCCL_CORE_COMM_H

#include "core/halt.h"
#include "core/history.h"
#include "core/object.h"
#include "core/pairs.h"
#include "core/report.h"
#include "platform/error.h"
#include "transport/transport.h"

typedef struct xccl_slot {
    const void *key;
    void *state;
    void (*release)(void *state);
    struct xccl_slot *next;
} xccl_slot;

/* How many connections this rank has made to a peer under a tag. */
typedef struct xccl_tag_count {
    int peer;
    xccl_tag tag;
    uint64_t made;
    struct xccl_tag_count *next;
} xccl_tag_count;

struct xccl_comm {
    xccl_comm_config config; /* resolved; holds the device */
    xccl_topology topology;
    xccl_pair *pairs; /* [size] this rank with each */
    char network_reason[XCCL_NETWORK_REASON_CAPACITY];
    xccl_bootstrap *bootstrap;
    xccl_health *health;
    xccl_context *context; /* in device memory */
    struct xccl_piece *context_piece;
    xccl_order *order;
    uint64_t name;        /* the same on all ranks, and different in every communicator */
    uint64_t first_count; /* where every counter starts */
    uint64_t jitter_seed; /* of this rank; 0 for no delays */
    xccl_carrier carriers[XCCL_TRANSPORT_SLOTS];
    uint64_t traffic[XCCL_TRANSPORT_SLOTS]; /* atomic */
    struct xccl_watch *watch;
    struct xccl_trace *trace; /* or NULL */
    struct xccl_slabs *slabs;
    struct xccl_quarantine *quarantine;
    struct xccl_windows *windows;                 /* NULL until the first window */
    const struct xccl_multicast_calls *multicast; /* the device's, or NULL */
    xccl_slot *slots;                             /* latest first */
    uint32_t failing_threads; /* atomic: those inside xccl_comm_abort or xccl_comm_fail */
    uint64_t meshes_made;
    uint32_t pipes_made;
    int parent_ranks_per_device; /* 0 without a parent */
    bool prints_report;
    xccl_halt halt;
    xccl_history history;
    xccl_reporter reporter;

    pthread_mutex_t lock; /* guards the rest */
    LIST_HEAD(, xccl_object) objects;
    xccl_tag_count *tag_counts;
};

/* The kinds of set-up message, in the top byte of the bootstrap's wide tags. */
typedef enum xccl_message_kind {
    XCCL_MESSAGE_MEMORY = 1,
    XCCL_MESSAGE_CONNECTION = 2,
    XCCL_MESSAGE_SEMAPHORE = 3,
    XCCL_MESSAGE_FAREWELL = 4,
    XCCL_MESSAGE_CLOCK = 5
} xccl_message_kind;

static inline uint64_t xccl_message_tag(xccl_message_kind kind, uint64_t name)
{
    return (uint64_t)kind << 56 | (name & ((UINT64_C(1) << 56) - 1));
}

/* Folds `value` into a name that ranks can work out without talking. For a given `name`, different
 * values give different results. */
uint64_t xccl_name_mix(uint64_t name, uint64_t value);

/* Checks that `peer` is a rank and that the communicator has not failed. */
xccl_status xccl_comm_check_peer(const xccl_comm *comm, int peer);

/* The bootstrap's calls, for set-up. A lost peer or a deadline fails the communicator, because the
 * ranks no longer agree on what comes next; any other error leaves it usable. */
xccl_status xccl_comm_send(xccl_comm *comm, int peer, uint64_t tag, const void *data, size_t bytes);
xccl_status xccl_comm_recv(xccl_comm *comm, int peer, uint64_t tag, void *data, size_t capacity,
                           size_t *bytes);
xccl_status xccl_comm_agree(xccl_comm *comm, xccl_status mine);

/* Agrees on `status`, then gathers `bytes` from each rank into an array that the caller frees. */
xccl_status xccl_comm_gather(xccl_comm *comm, xccl_status status, const void *mine, size_t bytes,
                             void **all);

/* The communicator's number for a rank of this host. */
static inline int xccl_comm_local_peer(const xccl_comm *comm, int local_rank)
{
    const xccl_topology *topology = &comm->topology;
    return topology->by_host[topology->host_start[topology->host] + local_rank];
}

static inline bool xccl_comm_shares_host(const xccl_comm *comm, int peer)
{
    return comm->topology.host_of[peer] == comm->topology.host;
}

static inline bool xccl_comm_shares_machine(const xccl_comm *comm, int peer)
{
    return comm->topology.machine_of[peer] == comm->topology.machine_of[comm->topology.rank];
}

static inline xccl_transport xccl_comm_default_transport(const xccl_comm *comm, int peer)
{
    return xccl_comm_shares_machine(comm, peer) ? XCCL_TRANSPORT_IPC : comm->topology.network;
}

void xccl_comm_release_slots(xccl_comm *comm);

/* Waits until no other thread is inside xccl_comm_abort or xccl_comm_fail. */
void xccl_comm_await_failing(const xccl_comm *comm);

#endif
