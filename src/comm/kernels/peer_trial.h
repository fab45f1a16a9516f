/* What the host tells the kernel that tests peer access. */
#ifndef XCCL_COMM_KERNELS_PEER_TRIAL_H
#define XCCL_COMM_KERNELS_PEER_TRIAL_H

#include <xccl/types.h>

/* Each rank has one, in device memory. Indices are places in its group. */
typedef struct xccl_peer_page {
    uint64_t mark; /* its owner's */
    uint64_t stored_by[XCCL_MAX_LOCAL_RANKS];
    uint64_t loaded_from[XCCL_MAX_LOCAL_RANKS];
} xccl_peer_page;

typedef struct xccl_peer_trial_arguments {
    xccl_peer_page *own;
    xccl_peer_page *pages[XCCL_MAX_LOCAL_RANKS]; /* NULL for those that are not tested */
    uint32_t place;
} xccl_peer_trial_arguments;

#endif
