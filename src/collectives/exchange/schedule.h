/* The decisions behind sends and receives, as pure functions: the shapes of the pipes, and how a
 * group is ordered. */
#ifndef XCCL_EXCHANGE_SCHEDULE_H
#define XCCL_EXCHANGE_SCHEDULE_H

#include <xccl/pipe.h>

/* For kernels of up to `blocks` blocks, and `local_size` ranks on the fullest host. */
xccl_pipes_config xccl_pipe_shapes_for(uint32_t blocks, uint32_t local_size, uint32_t size,
                                       uint32_t hosts);

/* A send or a receive. */
typedef struct xccl_transfer {
    const void *from;
    void *to;
    uint64_t bytes;
    xccl_stream stream;
    int peer;
    bool sends;
    bool may_overwrite;    /* XCCL_CALL_MAY_OVERWRITE */
    const xccl_comm *comm; /* in a group */
    size_t position;       /* in call order */
    void *buffer;          /* the caller's, where `to` is staging memory; else NULL */
    /* Its class: how far round the ranks its receiver is from its
     * sender, and how many went that way before it. */
    int distance;
    size_t occurrence;
} xccl_transfer;

/* Takes transfers in call order and sorts them by class, a class's receive ahead of its send.
 * The first message of each pipe thus comes before any second one. */
void xccl_transfers_sort(xccl_transfer *transfers, size_t count, int rank, int size);

bool xccl_transfers_share_class(const xccl_transfer *one, const xccl_transfer *other);

#endif
