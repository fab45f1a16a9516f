/* The known-answer test of peer access. A driver can offer access that an IOMMU or a PCIe switch
 * then breaks, and can map a GPU that it does not list, so only trying tells. */
#ifndef XCCL_COMM_PEER_TRIAL_H
#define XCCL_COMM_PEER_TRIAL_H

#include "comm/kernels/peer_trial.h"
#include "core/memory.h"

typedef struct xccl_peer_trial_state {
    xccl_comm *comm;
    void *page;
    xccl_memory *memory;
    void *records; /* of all ranks' pages */
} xccl_peer_trial_state;

/* Makes each rank's page known to all. All ranks call it. Close the trial either way. */
xccl_status xccl_peer_trial_open(xccl_comm *comm, xccl_peer_trial_state *trial);

/* No peer may still use the page. */
void xccl_peer_trial_close(xccl_peer_trial_state *trial);

/* Whether the driver maps the page of `peer`. */
bool xccl_peer_trial_can_map(const xccl_peer_trial_state *trial, int peer);

/* Tests each pair of `row` that stands as passed, and corrects it. All ranks call it. */
xccl_status xccl_peer_trial_run(const xccl_peer_trial_state *trial, const xccl_rank_group *group,
                                xccl_pair_row *row);

#endif
