/* A communicator: ranks, one device, their topology, and one status that host and kernels share.
 *
 * Any number may live in a process, and ranks may be processes or threads. One thread at a time
 * makes set-up calls and collectives on a communicator, and launches of two threads that overlap
 * fail it. Any thread may query, fail or abort it. After its first failure every call that would
 * communicate returns that failure. A forked child cannot use its parent's communicators: there,
 * calls are refused and destroy does nothing. */
#ifndef XCCL_COMM_H
#define XCCL_COMM_H

#include <xccl/bootstrap.h>
#include <xccl/handles.h>
#include <xccl/kernel.h>

typedef struct xccl_comm xccl_comm;

typedef enum xccl_transport {
    XCCL_TRANSPORT_DEFAULT = 0, /* ipc within a machine; else ib if all have it, else tcp */
    XCCL_TRANSPORT_IPC = 1,
    XCCL_TRANSPORT_IB = 2,
    XCCL_TRANSPORT_TCP = 3
} xccl_transport;

/* "ipc", "ib" or "tcp"; NULL for anything else. */
XCCL_API const char *xccl_transport_name(xccl_transport transport);

enum { XCCL_NETWORK_REASON_CAPACITY = 256 }; /* holds any reason and its terminator */

/* The transport between hosts that ranks like this one would choose, and why. Reads XCCL_NET, and
 * opens every RDMA device for a moment. */
XCCL_API xccl_status xccl_network_probe(xccl_device *device, xccl_transport *network, char *reason,
                                        size_t capacity);

enum {
    XCCL_COMM_PRIMITIVES_ONLY = 1, /* leaves out the collectives and their scratch */
    /* A rank's death fails the communicator only once a call waits for that rank, and what the
     * rank's finished calls had sent still arrives. Sends to other hosts end later for it. */
    XCCL_COMM_TOLERATE_DEATHS = 2,
    /* Lets large sums run in an NVLink switch, as XCCL_SWITCH_SUMS=1 does. The switch picks the
     * order of a sum, so its last bits may differ from run to run. */
    XCCL_COMM_SWITCH_SUMS = 4,
    /* A call that fails holds its stream, so that nothing queued behind it takes its output for a
     * result, until the communicator is aborted, shrunk or destroyed. One line on standard error
     * gives the cause. On the host backend, a replay ends at that call. */
    XCCL_COMM_HOLD_ON_FAILURE = 8
};

/* Zero in a field asks for its default. NULL in place of a config asks for all defaults. */
typedef struct xccl_comm_config {
    size_t struct_size; /* sizeof(xccl_comm_config) */
    /* Default: the current context's, else the local rank modulo the GPU count. The communicator
     * keeps it open. */
    xccl_device *device;
    xccl_backend backend;   /* of the default device; default XCCL_BACKEND */
    uint32_t flags;         /* the same on all ranks */
    double timeout_seconds; /* of every wait; default XCCL_TIMEOUT; negative for no deadline */
    const char *host_id;    /* ranks with different ids use the network; default XCCL_HOST_ID */
    xccl_transport network; /* between hosts; default XCCL_NET */
    uint32_t max_blocks;    /* most blocks that a collective takes; default XCCL_MAX_BLOCKS */
    const int *cancel;      /* creation ends with XCCL_ABORTED once this word is not 0 */
} xccl_comm_config;

/* All ranks call it, and it blocks until all have; if it fails on one it fails on all. On success
 * the communicator owns `bootstrap`. */
XCCL_API xccl_status xccl_comm_create(xccl_bootstrap *bootstrap, const xccl_comm_config *config,
                                      xccl_comm **comm);

/* xccl_comm_create on the bootstrap of xccl_bootstrap_create_from_env. */
XCCL_API xccl_status xccl_comm_create_from_env(const xccl_comm_config *config, xccl_comm **comm);

/* xccl_comm_create on the bootstrap of xccl_bootstrap_create. */
XCCL_API xccl_status xccl_comm_create_from_id(const xccl_unique_id *id, int rank, int size,
                                              const xccl_comm_config *config, xccl_comm **comm);

enum { XCCL_NO_COLOR = -1 };

/* Makes a communicator of the ranks that pass the same `color`, ordered by `key` and then by their
 * rank in `parent`. A colour is 0 or more; a rank that passes XCCL_NO_COLOR gets NULL. A NULL
 * `config` asks for the parent's, and so does zero in any field but `flags`. The child lives and
 * fails on its own, and may outlive the parent. All ranks of `parent` call it, and it blocks until
 * all have. To end that wait, abort `parent`; any failure of `parent` meanwhile may end it too.
 * If a rank dies meanwhile, the error names it by its rank in `parent`, and xccl_comm_lost_ranks of
 * `parent` lists it. */
XCCL_API xccl_status xccl_comm_split(xccl_comm *parent, int color, int key,
                                     const xccl_comm_config *config, xccl_comm **child);

/* Makes a communicator of all ranks of `parent` but the `count` in `excluded`, in the same order.
 * Only those that stay call it, all with the same set, and it blocks until they have. `parent` may
 * have failed or been aborted, and must still be destroyed. The wait for the others ends at the
 * parent's deadline, on a further abort of it, or by the config's `cancel`. XCCL_PEER_FAILED means
 * that one who should stay is gone: exclude it too, and call again. After XCCL_TIMED_OUT or
 * XCCL_ABORTED it may be called again, with any set. `config` and the child are as in
 * xccl_comm_split. The caller's own kernels that use a failed `parent` must have ended. Its windows
 * stay in quarantine while an excluded rank can write to them: see xccl_quarantine_wait. */
XCCL_API xccl_status xccl_comm_shrink(xccl_comm *parent, const int *excluded, int count,
                                      const xccl_comm_config *config, xccl_comm **child);

enum {
    XCCL_LOST_DEAD = 1,  /* killed, crashed, or on a host that went silent */
    XCCL_LOST_LEFT = 2,  /* destroyed its communicator, or exited with status 0 */
    XCCL_LOST_FAILED = 4 /* failed or aborted, not on news of another rank; it may still shrink */
};

/* The ranks that this one knows so far to be lost in any of `ways`, in rising order. A shrink must
 * exclude those of XCCL_LOST_DEAD | XCCL_LOST_LEFT. Those that failed can include this rank. Sets
 * `*count` to their number, and writes the first `capacity` of them. Does not block. Any thread may
 * call it, also after a failure. */
XCCL_API xccl_status xccl_comm_lost_ranks(const xccl_comm *comm, uint32_t ways, int *ranks,
                                          int capacity, int *count);

/* Whether this rank knows that `rank` is dead. As xccl_comm_lost_ranks, for the price of one rank.
 */
XCCL_API bool xccl_comm_is_dead(const xccl_comm *comm, int rank);

/* Releases the communicator and every object made on it that is left, and waits for no peer's call.
 * Queued collectives and their replays still run to their end. If that takes over 0.4 s, it
 * returns, and a thread releases all once they have ended; their buffers, and the states in slots,
 * must last until then. An exit with status 0 waits for them unless the communicator has failed.
 * With XCCL_ORDER_REPLAYS=0, once a graph has captured a collective, all work of the device counts
 * as queued and none of its streams may be capturing. Kernels that were launched outside
 * xccl_comm_order must have ended. Calls that this thread's open group keeps are dropped, and
 * xccl_group_end says so. Takes NULL. */
XCCL_API xccl_status xccl_comm_destroy(xccl_comm *comm);

enum {
    /* Has no effect: every destroy lets queued replays end. */
    XCCL_DESTROY_AFTER_REPLAYS = 1,
    /* Aborts the communicator if what is queued has not ended after 0.2 s. */
    XCCL_DESTROY_ABORT_IF_BUSY = 2
};

/* xccl_comm_destroy with any of these flags. */
XCCL_API xccl_status xccl_comm_destroy_with(xccl_comm *comm, uint32_t flags);

/* Ends every wait of this communicator, on host and device, with XCCL_ABORTED. Any thread may call
 * it; it makes no CUDA call and waits for nothing. The communicator must still be destroyed. */
XCCL_API xccl_status xccl_comm_abort(xccl_comm *comm);

/* The first failure, with its message in xccl_last_error(), or XCCL_OK. Does not block. */
XCCL_API xccl_status xccl_comm_status(const xccl_comm *comm);

/* Blocks until `stream` has ended or is held by a failure, then returns xccl_comm_status. Results
 * count only after XCCL_OK. Refused while this thread's open group keeps a call on the
 * communicator. */
XCCL_API xccl_status xccl_comm_synchronize(xccl_comm *comm, xccl_stream stream);

/* Fails the communicator with `status` and this thread's xccl_last_error(), unless it has failed
 * already. Kernels that start after it send nothing. Returns `status`. */
XCCL_API xccl_status xccl_comm_fail(xccl_comm *comm, xccl_status status);

/* What a call on `comm` asks before it uses a buffer: xccl_quarantine_wait for up to a second. It
 * passes if `comm` has failed, since the call then reports that. Cheap enough for every call. */
XCCL_API xccl_status xccl_comm_check_quarantine(const xccl_comm *comm, const void *pointer,
                                                size_t bytes);

/* -1 for NULL. */
XCCL_API int xccl_comm_rank(const xccl_comm *comm);
XCCL_API int xccl_comm_size(const xccl_comm *comm);

/* These belong to the communicator. NULL for NULL. */
XCCL_API xccl_device *xccl_comm_device(const xccl_comm *comm);
XCCL_API xccl_bootstrap *xccl_comm_bootstrap(const xccl_comm *comm);
XCCL_API xccl_context *xccl_comm_context(const xccl_comm *comm); /* in device memory */
XCCL_API xccl_order *xccl_comm_order(const xccl_comm *comm);     /* the collectives launch in it */

/* A number that is equal on all ranks, and differs between communicators. 0 for NULL. */
XCCL_API uint64_t xccl_comm_id(const xccl_comm *comm);

/* How many blocks that wait for peers a kernel may have, if each takes a whole SM: this rank's
 * share of its GPU, or half of that while the process has another communicator on the device. Two
 * communicators that keep to it cannot starve each other. Ranks may differ in it. UINT32_MAX on the
 * host backend, and 0 for NULL. Cheap enough for every call. */
XCCL_API uint32_t xccl_comm_block_limit(const xccl_comm *comm);

/* The config in force, with every default resolved. Belongs to the communicator. */
XCCL_API const xccl_comm_config *xccl_comm_get_config(const xccl_comm *comm);

/* What joins two ranks' devices, from the best to the worst. */
typedef enum xccl_interconnect {
    XCCL_INTERCONNECT_SHARED = 0, /* they have one GPU, or the host backend's memory */
    XCCL_INTERCONNECT_NVLINK = 1,
    XCCL_INTERCONNECT_PCIE = 2,
    XCCL_INTERCONNECT_NETWORK = 3
} xccl_interconnect;

/* A host is a group of ranks that map each other's device memory, as a test of each pair has shown.
 * That is often a machine. GPUs without peer access are hosts of their own, and a rack that NVLink
 * joins is one. Hosts and machines are numbered in the order of their lowest ranks, and the local
 * ranks of a host in the order of their ranks. The arrays are the same on all ranks. Belongs to the
 * communicator. */
typedef struct xccl_topology {
    int rank;
    int size;
    int host;
    int hosts;
    int local_rank;
    int local_size;
    const int *host_of;       /* [size] */
    const int *local_rank_of; /* [size] */
    const int *by_host;       /* [size] the ranks, ordered by host and then by local rank */
    const int *host_start;    /* [hosts + 1] where each host begins in by_host */
    /* The most ranks on any one GPU, or machine on the host backend. A child counts those of its
     * parent, since its siblings' kernels run beside its own. */
    int ranks_per_device;
    int processors;         /* the fewest that any rank's device has */
    xccl_transport network; /* what XCCL_TRANSPORT_DEFAULT means between machines */
    const char *network_reason;
    int machines;
    const int *machine_of;          /* [size] */
    xccl_interconnect interconnect; /* the worst within any host */
    bool peer_atomics; /* within every host, atomics on another rank's memory are atomic */
} xccl_topology;

/* What the test of two ranks' devices found, from the best to the worst. */
typedef enum xccl_pair_test {
    XCCL_PAIR_SAME_DEVICE = 0,
    XCCL_PAIR_PASSED = 1,
    XCCL_PAIR_WRONG_READS = 2, /* the driver offers peer access, but it does not work */
    XCCL_PAIR_LOST_WRITES = 3,
    XCCL_PAIR_NO_ACCESS = 4,
    XCCL_PAIR_DISABLED = 5, /* by XCCL_PEER_ACCESS=0 */
    XCCL_PAIR_APART = 6     /* not tried: other machines that no fabric joins, or other host ids */
} xccl_pair_test;

typedef struct xccl_peer_info {
    xccl_pair_test test;
    xccl_interconnect interconnect;
    bool atomics;             /* on the peer's memory are atomic */
    xccl_transport transport; /* what XCCL_TRANSPORT_DEFAULT means for this peer */
} xccl_peer_info;

/* How this rank reaches `peer`, which sees the same. Waits for nothing; any thread may call it. */
XCCL_API xccl_status xccl_comm_get_peer(const xccl_comm *comm, int peer, xccl_peer_info *out);

/* NULL for NULL. */
XCCL_API const xccl_topology *xccl_comm_topology(const xccl_comm *comm);

/* The bytes of all writes that this rank's connections and port channels have started over
 * `transport`. Signals, adds, headers and what kernels store themselves do not count. 0 for NULL or
 * an unknown transport. */
XCCL_API uint64_t xccl_comm_traffic(const xccl_comm *comm, xccl_transport transport);

/* Keeps a layer's state on the communicator, under `key`: the address of any static object. Destroy
 * calls `release` on each state, latest first, while the communicator's other objects still work.
 */
XCCL_API xccl_status xccl_comm_set_slot(xccl_comm *comm, const void *key, void *state,
                                        void (*release)(void *state));

/* The state under `key`, or NULL. Cheap enough for every call. */
XCCL_API void *xccl_comm_get_slot(const xccl_comm *comm, const void *key);

#endif
