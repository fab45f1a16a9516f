/* Works out a topology from what each rank found out about itself. Pure. */
#ifndef XCCL_CORE_TOPOLOGY_H
#define XCCL_CORE_TOPOLOGY_H

#include <xccl/comm.h>

typedef struct xccl_placement {
    int32_t leader;  /* the lowest rank of its host */
    int32_t machine; /* the lowest rank with its host id whose Unix socket it reaches */
    int32_t processors;
    uint8_t device[16]; /* equal for ranks on one GPU, or on one machine on the host backend */
} xccl_placement;

/* Fills in all but the network, the interconnect and the atomics. */
xccl_status xccl_topology_build(const xccl_placement *placements, int size, int rank,
                                xccl_topology *out);

/* Takes a zeroed one too. */
void xccl_topology_free(xccl_topology *topology);

#endif
