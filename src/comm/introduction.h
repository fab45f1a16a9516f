/* What a rank tells the others before it has a device. */
#ifndef XCCL_COMM_INTRODUCTION_H
#define XCCL_COMM_INTRODUCTION_H

#include <xccl/comm.h>

#include "platform/secret.h"

typedef struct xccl_introduction {
    xccl_secret host_id; /* a hash of the configured one */
    xccl_secret machine; /* of the running kernel's id: shares out GPUs, and decides no host */
    uint64_t first_count;
    int64_t stopped_writer; /* its rank in a failed parent, if it writes no more there; else -1 */
    uint32_t backend;
    uint32_t flags;
    uint32_t network;
    uint32_t max_blocks;
} xccl_introduction;

/* `config` is resolved. */
xccl_introduction xccl_introduce(const xccl_comm_config *config, uint64_t first_count);

/* Checks what must be the same on all ranks, and finds the lowest limit on blocks. Pure. */
xccl_status xccl_introductions_reconcile(const xccl_introduction *all, int size,
                                         uint32_t *max_blocks);

/* How many lower ranks run on the machine of `rank`. Pure. */
int xccl_introductions_place_on_machine(const xccl_introduction *all, int rank);

/* The number that picks a rank's GPU. The launcher's word wins, so that all communicators of a
 * process take one GPU; but ranks that outnumber its processes are threads, which go by `place`.
 * Pure. */
int xccl_choose_local_rank(const xccl_launcher_info *launcher, int size, int place);

#endif
