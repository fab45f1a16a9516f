/* One range from each rank of this host, mapped by all of them. */
#ifndef XCCL_CHANNELS_VIEWS_H
#define XCCL_CHANNELS_VIEWS_H

#include "core/memory.h"

typedef struct xccl_view {
    xccl_memory *memory;
    uint8_t *address; /* at which this rank's kernels reach it */
    uint64_t bytes;
} xccl_view;

typedef struct xccl_views {
    xccl_view of[XCCL_MAX_LOCAL_RANKS]; /* by local rank */
    xccl_comm *comm;
    struct xccl_exposure *exposure; /* of this rank's range */
} xccl_views;

/* All ranks call it, each with how it has fared so far. If that or this fails on one rank, it fails
 * on all. `views` is zeroed, and must be closed either way. */
xccl_status xccl_views_open(xccl_comm *comm, xccl_status so_far, void *pointer, size_t bytes,
                            xccl_views *views);

/* Local. Leaves `views` zeroed. */
void xccl_views_close(xccl_views *views);

#endif
