/* What the host tells the kernels of the collectives. */
#ifndef XCCL_COLLECTIVES_KERNELS_ARGUMENTS_H
#define XCCL_COLLECTIVES_KERNELS_ARGUMENTS_H

#include <xccl/handles.h>

enum { XCCL_EVERY_RANK = -1, XCCL_OWNER = -2 };

/* A message is cut into one shard for each rank, its owner. A collective says where a shard comes
 * from and where it goes: every rank, its owner, or one root. Several sources are reduced.
 *
 *     sources \ sinks    every rank    owner             root
 *     every rank         all-reduce    reduce-scatter    reduce
 *     owner              all-gather                      gather
 *     root               broadcast     scatter
 *
 * All-to-all is a reduce-scatter that keeps the sources apart. */
typedef struct xccl_flow {
    const uint8_t *send;
    uint8_t *recv;
    uint64_t bytes;       /* of all shards; the last ones may be short or empty */
    uint64_t shard;       /* bytes in each */
    uint64_t send_stride; /* from one shard to the next; 0 where the buffer holds only one */
    uint64_t recv_stride;
    int32_t sources;
    int32_t sinks;
    int32_t last_owner; /* has the last shard, and leaves the one of its number to the last rank */
    bool apart;
} xccl_flow;

typedef struct xccl_arithmetic {
    xccl_dtype dtype;
    xccl_op op;
    uint32_t divisor;
    uint64_t scalar;
    const void *device_scalar;
} xccl_arithmetic;

/* Plain scratch, the mesh's buffer: [blocks][2 halves][an inbox for each rank, then an outbox]. */
typedef struct xccl_scratch {
    xccl_mesh_handle mesh;
    uint8_t *mine;
    uint64_t slot; /* bytes in an inbox or outbox */
} xccl_scratch;

/* The last words of the mailbox carry no data, but the call's signature. A whole cache line. */
enum { XCCL_SIGNATURE_ROOM = 8 };

typedef struct xccl_signed_call {
    xccl_call_signature signature;
    bool is_due; /* false where a kernel ahead has compared it */
} xccl_signed_call;

typedef struct xccl_arguments {
    xccl_flow flow;
    uint64_t span;        /* block b takes bytes [b * span, (b + 1) * span) of every shard */
    uint64_t step;        /* of which this many in each round or step */
    uint32_t group_shift; /* 2^this many threads copy to or from one peer */
    uint32_t first_block; /* the number of this launch's first, where a call takes several */
    bool regular;         /* window.c may take its straight path; ranks need not agree on it */
    bool multicasts;      /* window.c may store by multicast */
    bool pushes;          /* the pipeline loads nothing from a peer */
    xccl_signed_call compared;
    xccl_arithmetic arithmetic;
    xccl_scratch scratch;
    const xccl_window_table *windows;
    xccl_window_place places[2]; /* of send and recv */
    uint64_t shape;              /* ranks that differ in it do not touch each other's windows */
    uint64_t call;
    char label[16];
    xccl_mailbox_handle mailbox;
} xccl_arguments;

enum { XCCL_KERNEL_SHARED_BYTES = 6 << 10 }; /* of the pipeline and window kernels */

/* Each algorithm has these kernels. */
typedef enum xccl_variant {
    XCCL_VARIANT_SUM_FLOAT32,
    XCCL_VARIANT_SUM_FLOAT16,
    XCCL_VARIANT_SUM_BFLOAT16,
    XCCL_VARIANT_ANY,
    XCCL_VARIANT_COPY,
    XCCL_VARIANTS
} xccl_variant;

#endif
