/* What kernels are given: plain structs, passed by value or copied to device memory. Their layout
 * may change in any release. Every pointer in them is one that the device reaches.
 *
 * A handle stays valid until its object is destroyed, and may be copied freely. Getting one waits
 * for no peer, unless the call says so. */
#ifndef XCCL_HANDLES_H
#define XCCL_HANDLES_H

#include <xccl/types.h>

/* What a kernel was doing when it failed. */
typedef enum xccl_activity {
    XCCL_IN_SEMAPHORE_WAIT = 1,
    XCCL_IN_PACKET_WAIT = 2,
    XCCL_IN_MESH_BARRIER = 3,
    XCCL_IN_GRID_BARRIER = 4,
    XCCL_IN_TRANSFER = 5, /* expected is the limit in bytes, seen the end that was asked for */
    XCCL_IN_FIFO_WAIT = 6,
    XCCL_IN_FLUSH = 7,
    XCCL_IN_USER_CODE = 8,
    XCCL_IN_SIGNAL = 9,
    XCCL_IN_PIPE_WAIT = 10,
    XCCL_IN_MESSAGE = 11, /* expected is the size or the room, seen what the peer sent */
    XCCL_IN_SWITCH_ACCESS = 12,
    XCCL_IN_BULK_COPY = 13,
    XCCL_IN_COMPARISON = 14, /* the status block has both calls */
    XCCL_IN_EMPTY_FLAG = 15, /* a wait for a packet with the flag 0 */
    XCCL_IN_SIGNATURE = 16   /* the status block has the signatures of both calls */
} xccl_activity;

/* The first failure of a communicator's kernels. */
typedef struct xccl_device_failure {
    uint32_t status;   /* an xccl_status, stored last and with release order */
    uint32_t activity; /* an xccl_activity */
    int32_t peer;      /* a rank, or -1 */
    uint32_t reserved;
    uint64_t expected;
    uint64_t seen;
    uint64_t call;  /* the number of the call that failed, or 0; stored before `label` */
    char label[24]; /* its name; the first byte is stored last and with release order */
} xccl_device_failure;

enum { XCCL_CALL_TEXT_WORDS = 8 };

/* A call in words, padded with zeros. */
typedef struct xccl_call_text {
    uint64_t words[XCCL_CALL_TEXT_WORDS];
} xccl_call_text;

/* What all ranks must agree on in a collective call, small enough to travel with every one. */
typedef union xccl_call_signature {
    struct {
        uint64_t count;
        uint8_t collective; /* an xccl_collective */
        int8_t dtype;       /* these are -1 where they do not apply */
        int8_t op;
        uint8_t blocks; /* this and `algorithm` only have to be equal */
        uint16_t algorithm;
        int16_t root;
    } call;
    uint64_t words[2];
} xccl_call_signature;

/* Pinned host memory. The device writes `device`, `calls` and `signatures`, the CPU the rest. */
typedef struct xccl_status_block {
    xccl_device_failure device;
    uint32_t host_status; /* an xccl_status; anything but XCCL_OK ends every wait */
    uint32_t last_dead;   /* 1 more than the latest rank whose death was tolerated, or 0 */
    uint32_t released;    /* not 0 while a kernel that has failed may end, and its stream go on */
    uint32_t reserved[13];
    xccl_call_text calls[2]; /* this rank's and the peer's, where they differ */
    xccl_call_signature signatures[2];
    /* Ranks that have gone, and whose data has all arrived. */
    uint64_t departed[XCCL_MAX_RANKS / 64];
} xccl_status_block;

typedef enum xccl_trace_kind {
    XCCL_TRACE_HOST_SPAN = 1,
    XCCL_TRACE_STREAM_SPAN = 2,
    XCCL_TRACE_KERNEL_SPAN = 3,
    XCCL_TRACE_KERNEL_WAIT = 4, /* has no label */
    XCCL_TRACE_HOST_WAIT = 5,
    XCCL_TRACE_PROXY_REQUEST = 6
} xccl_trace_kind;

typedef struct xccl_trace_event {
    uint64_t begin_ns;
    uint64_t end_ns; /* stored last and with release order */
    uint64_t value;
    int32_t peer;  /* a rank, or -1 */
    uint16_t kind; /* an xccl_trace_kind */
    uint16_t lane;
    char label[32];
} xccl_trace_event;

/* Device memory. */
typedef struct xccl_trace_state {
    xccl_trace_event *events; /* [capacity] in pinned memory, as is `dropped` */
    uint64_t *dropped;
    uint64_t capacity;
    uint64_t claimed;
    uint64_t entered;                   /* when the open span of the stream began */
    uint64_t waits[XCCL_MAX_RANKS + 1]; /* the latest wait for no rank, then for each */
} xccl_trace_state;

/* Of xccl/device/jitter.h. */
typedef struct xccl_jitter_state {
    uint64_t seed; /* 0 for no delays */
    uint64_t draws;
} xccl_jitter_state;

/* One for each communicator, in device memory. */
typedef struct xccl_context {
    uint32_t failed;  /* not 0 once the communicator has failed, on the device or the host */
    uint32_t claimed; /* taken by the thread that records the failure */
    uint32_t blamed;  /* taken by the thread that names the call */
    int32_t rank;
    uint64_t timeout_ns; /* 0 for no deadline */
    xccl_status_block *status;
    xccl_trace_state *trace; /* or NULL */
    xccl_jitter_state jitter;
    uint32_t lacks_peer_atomics; /* not 0 unless the topology has `peer_atomics` */
    uint32_t reserved;
} xccl_context;

typedef struct xccl_semaphore_handle {
    xccl_context *context;
    uint64_t *inbound;  /* signals that have arrived */
    uint64_t *expected; /* signals that waits have claimed */
    uint64_t *outbound; /* the peer's inbound; NULL where the host signals */
    int32_t peer;
    uint16_t host_may_wait; /* if not 0, a word after `expected` says whether it does */
    uint16_t stores_counts; /* if not 0, `outbound` takes no atomic, and signallers take turns */
} xccl_semaphore_handle;

/* A semaphore's own words, from `expected` on. Those that the handle does not ask for may be
 * missing. */
enum {
    XCCL_SEMAPHORE_HOST_WAITS = 1,
    XCCL_SEMAPHORE_SIGNALLED = 2, /* the signals that threads have begun to send */
    XCCL_SEMAPHORE_STORED = 3,    /* the count that `outbound` was last given */
    XCCL_SEMAPHORE_WORDS = 4
};

typedef struct xccl_memory_channel_handle {
    xccl_semaphore_handle semaphore;
    uint8_t *local;
    uint8_t *remote;
    uint64_t local_bytes;
    uint64_t remote_bytes;
} xccl_memory_channel_handle;

/* What a request asks of the proxy. A put, signals and a flush combine, and happen in that order.
 */
enum {
    XCCL_REQUEST_PUT = 1,
    XCCL_REQUEST_SIGNAL = 2,
    XCCL_REQUEST_FLUSH = 4,
    XCCL_REQUEST_ADD = 8,
    XCCL_REQUEST_PACKETS = 16, /* with a put: its words land whole */
    XCCL_REQUEST_INLINE = 32,  /* with a put of 4 or 8 bytes: `local_offset` holds the data */
    XCCL_REQUEST_USER = 65536  /* this kind and all above go to the proxy's handler */
};

/* In a user's own request, the fields after `kind` mean what the handler takes them to. */
typedef struct xccl_request {
    uint32_t kind;
    uint32_t channel; /* its number */
    uint64_t value;   /* the signals to send, or the value to add */
    uint64_t remote_offset;
    uint64_t local_offset;
    uint64_t bytes;
} xccl_request;

/* One cache line. */
typedef struct xccl_fifo_slot {
    uint64_t body[5]; /* an xccl_request */
    uint64_t commit; /* the position plus 1, which tells the lap; stored last, with release order */
    uint64_t reserved[2];
} xccl_fifo_slot;

/* Positions only grow; position p uses slot p % size. */
typedef struct xccl_fifo_handle {
    xccl_context *context;
    xccl_fifo_slot *slots; /* [size] pinned */
    const uint64_t *taken; /* pinned: the first position that the proxy has not read */
    uint64_t *claimed;     /* device memory: the first position that no producer has */
    uint64_t *taken_seen;  /* device memory: a value that `taken` has had */
    uint64_t size;         /* a power of 2 */
} xccl_fifo_handle;

typedef struct xccl_port_channel_handle {
    xccl_semaphore_handle semaphore;
    xccl_fifo_handle fifo;
    const uint64_t *flushed; /* pinned: one more than the position of the latest finished flush */
    uint8_t *local;          /* NULL where kernels do not reach it */
    uint64_t local_bytes;
    uint64_t remote_bytes;
    uint32_t number;  /* in its proxy */
    uint32_t inlines; /* not 0 if an aligned put of one word may travel in its request */
} xccl_port_channel_handle;

typedef struct xccl_port_mesh_handle {
    xccl_context *context;
    const xccl_port_channel_handle *to; /* [size] this rank's send buffer, p's receive buffer */
    int32_t rank;
    int32_t size;
} xccl_port_mesh_handle;

typedef struct xccl_pipe_shape {
    uint32_t lanes;
    uint32_t slots;      /* in each lane: a power of 2 */
    uint32_t slot_bytes; /* a multiple of 128 */
    uint32_t words; /* that a slot can carry instead: a multiple of 8, at most slot_bytes / 8 */
} xccl_pipe_shape;

enum {
    XCCL_PIPE_HEAD_BYTES = 128, /* a slot is its head, its bytes, and a packet for each word */
    XCCL_PIPE_LANE_WORDS = 8    /* from one lane's counter to the next */
};

/* One end of a pipe. */
typedef struct xccl_pipe_handle {
    xccl_context *context;
    xccl_pipe_shape shape;
    uint8_t *slots;   /* [lanes][slots] */
    uint64_t *counts; /* the slots that this end has committed or released */
    /* The other end's counts, as it reports them. Within a host only the receiver does, and both
     * ends point to the sender's words. */
    uint64_t *reports;
    const xccl_port_channel_handle *port; /* NULL within a host */
    uint64_t remote_slots;                /* offsets in the port's remote memory */
    uint64_t remote_reports;
    int32_t peer;
    uint32_t reserved;
} xccl_pipe_handle;

enum { XCCL_MESH_MAX_BLOCKS = 512 };

/* Ranks and indices are local to the host. `to[p]` and `from[p]` share a semaphore. */
typedef struct xccl_mesh_handle {
    xccl_context *context;
    const xccl_memory_channel_handle *to;   /* [size] this rank's send buffer, p's receive buffer */
    const xccl_memory_channel_handle *from; /* [size] this rank's receive buffer, p's send buffer */
    uint64_t *const *peer_arrivals;         /* [size] each rank's `arrivals` */
    uint64_t *arrivals; /* [XCCL_MESH_MAX_BLOCKS][size][spacing] barriers that p's block reached */
    uint64_t *barriers; /* [XCCL_MESH_MAX_BLOCKS][size] barriers that this block has told p of */
    uint64_t *grid;     /* arrivals at xccl_mesh_grid_barrier: two words, which start at 0 */
    int32_t rank;
    int32_t size;
    uint32_t spacing; /* words from one arrival to the next */
    uint32_t reserved;
} xccl_mesh_handle;

/* Ranks and indices are local to the host. Pass it as __grid_constant__, as XCCL_KERNEL does. */
typedef struct xccl_mailbox_handle {
    xccl_context *context;
    uint32_t *rounds;     /* [blocks] the flag of each block's next round: at least 2 */
    const int32_t *ranks; /* [size] the communicator's number for each rank */
    int32_t rank;
    int32_t size;
    uint32_t blocks;
    uint32_t words;
    /* Each rank's 16-byte packets, zeroed at first: [blocks][2 halves][size senders][words]. */
    uint8_t *inboxes[XCCL_MAX_LOCAL_RANKS];
} xccl_mailbox_handle;

/* Ranks and indices are local to the host. */
typedef struct xccl_switch_channel_handle {
    xccl_mesh_handle mesh;   /* the barrier; it has no buffers */
    uint8_t *const *buffers; /* [mesh.size] where this rank reaches each rank's */
    uint8_t *multicast;      /* stands for all of them; NULL without multicast */
    uint64_t bytes;          /* of the smallest */
    uint32_t phase;          /* their addresses modulo 16, or 16 where those differ */
    uint32_t keeps_order;    /* if not 0, the switch only copies, and reduces nothing */
} xccl_switch_channel_handle;

/* A kernel that makes bulk copies has this header and then the stages in shared memory. */
enum { XCCL_BULK_HEADER_BYTES = 128, XCCL_BULK_MAX_STAGES = 16 };

/* A range in one of this rank's windows. */
typedef struct xccl_window_place {
    uint64_t offset;
    uint32_t slot;
    uint32_t serial; /* 0 outside every window */
} xccl_window_place;

/* Device memory. */
typedef struct xccl_window_table {
    /* A digest of the serials that this rank has deregistered, in any order. Ranks with equal
     * digests still map each other's windows. */
    uint64_t retired;
    uint32_t serials[XCCL_MAX_WINDOWS]; /* of the window in each slot; 0 for none */
    /* The address at which each local rank reaches this rank's window. */
    uint64_t views[XCCL_MAX_WINDOWS][XCCL_MAX_LOCAL_RANKS];
    const xccl_switch_channel_handle *switches[XCCL_MAX_WINDOWS]; /* without a barrier */
} xccl_window_table;

/* The second parameter of every kernel that XCCL_KERNEL defines; xccl_launch fills it in. */
typedef struct xccl_launch_handle {
    uint64_t *ended;             /* or NULL: each block adds 1 as it ends, with release order */
    const xccl_context *holding; /* or NULL: once it has failed, blocks end only when released */
    uint32_t next_early;
    uint32_t reserved;
} xccl_launch_handle;

#endif
