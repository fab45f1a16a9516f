/* Calls as descriptors, and the table of algorithms that carry them out. */
#ifndef XCCL_ALGORITHM_H
#define XCCL_ALGORITHM_H

#include <xccl/exchange.h>

typedef enum xccl_collective {
    XCCL_ALLREDUCE = 0,
    XCCL_ALLTOALL = 1,
    XCCL_ALLGATHER = 2,
    XCCL_REDUCE_SCATTER = 3,
    XCCL_BROADCAST = 4,
    XCCL_REDUCE = 5,
    XCCL_GATHER = 6,
    XCCL_SCATTER = 7,
    XCCL_BARRIER = 8, /* algorithms see an all-reduce of one element of the library's own */
    /* Those of xccl/exchange.h, which no algorithm is offered. */
    XCCL_SEND = 9,
    XCCL_RECV = 10,
    XCCL_ALLTOALLV = 11
} xccl_collective;

/* "allreduce", "alltoall" and so on, or NULL for an unknown one. Values count up from 0. */
XCCL_API const char *xccl_collective_name(xccl_collective collective);

enum {
    /* An algorithm that is XCCL_ALGORITHM_LOSSY may take the call. All ranks set it, or none. */
    XCCL_CALL_ALLOW_LOSSY = 1,
    /* This receive may overlap others of its group that say so too. On one communicator, the bytes
     * of the latest stay. */
    XCCL_CALL_MAY_OVERWRITE = 2
};

/* The arguments of a function of xccl/collectives.h. Fields that it lacks are 0. */
typedef struct xccl_call {
    size_t struct_size; /* sizeof(xccl_call) */
    xccl_collective collective;
    xccl_dtype dtype;
    xccl_op op;
    int root; /* or the peer */
    const void *send;
    void *recv;
    size_t count;
    xccl_stream stream;
    uint64_t scalar;           /* of XCCL_PREMUL_SUM: one element, in the first bytes */
    const void *device_scalar; /* or, unless NULL, where the kernel reads it */
    const xccl_alltoallv_layout *layout;
    uint64_t flags; /* XCCL_CALL_* */
} xccl_call;

/* Makes the call, on the terms of its function. A group keeps a copy of it, and of its layout. */
XCCL_API xccl_status xccl_submit(xccl_comm *comm, const xccl_call *call);

/* How an algorithm's results may differ from those that xccl/collectives.h promises. With
 * XCCL_DETERMINISTIC=1 on any rank, one that has either trait takes no call, even if forced. */
enum {
    XCCL_ALGORITHM_OWN_ORDER = 1, /* it adds in an order of its own, so the last bits may differ */
    /* It drops precision, as by compressing. It is offered only calls with XCCL_CALL_ALLOW_LOSSY,
     * even if forced. */
    XCCL_ALGORITHM_LOSSY = 2
};

/* The functions run on the thread that makes the call, or ends its group, and must not keep `call`.
 */
typedef struct xccl_algorithm {
    size_t struct_size; /* sizeof(xccl_algorithm) */
    const char *name;
    void *state;
    /* Whether it takes the call. Must not look at pointers, or at anything else that differs
     * between ranks, and must refuse a collective, type or operation that it does not know. */
    bool (*accepts)(void *state, const xccl_call *call);
    /* Queues a valid call of more than 0 elements, in xccl_comm_order. */
    xccl_status (*launch)(void *state, const xccl_call *call);
    void (*release)(void *state); /* or NULL; called when the communicator goes */
    uint64_t traits;              /* XCCL_ALGORITHM_* */
} xccl_algorithm;

/* Copies `algorithm` and its name to the front of the table: it is asked before the others. Its
 * name must differ from those added before, and hides a built-in one's from xccl_algorithm_force.
 * Local, but all ranks must add the same ones between the same calls. A failure does not call
 * `release`. */
XCCL_API xccl_status xccl_algorithm_add(xccl_comm *comm, const xccl_algorithm *algorithm);

/* The name of row `index` of the table, or NULL past its end. */
XCCL_API const char *xccl_algorithm_at(const xccl_comm *comm, size_t index);

/* Uses the named algorithm for every later call that it can carry out, as XCCL_ALGORITHM does. NULL
 * returns to the table's choice. Local, but all ranks must force the same one.
 *
 * XCCL_ALGORITHM may also name one that the program adds later. Until it has, or has called this,
 * collectives other than barriers are refused, so that a misspelt name is not passed over. */
XCCL_API xccl_status xccl_algorithm_force(xccl_comm *comm, const char *name);

/* The name of the algorithm that `call` would get. It lives as long as the communicator. */
XCCL_API xccl_status xccl_algorithm_for(xccl_comm *comm, const xccl_call *call, const char **name);

#endif
