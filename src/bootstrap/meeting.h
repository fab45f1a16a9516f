/* A rank's side of the meeting that bootstrap/registrar.h describes. */
#ifndef XCCL_BOOTSTRAP_MEETING_H
#define XCCL_BOOTSTRAP_MEETING_H

#include "bootstrap/entrance.h"
#include "bootstrap/node.h"

#include <xccl/settings.h>

typedef struct xccl_meeting {
    int rank;
    int size;
    xccl_node_options options;
    char interfaces[XCCL_SETTING_CAPACITY];
    xccl_entrance_key key;
    const char *job_variables; /* the launcher's, that went into the secret; or NULL */
    bool spans_hosts;          /* by the launcher's word */
    xccl_address root;
    bool root_is_named; /* by a host name, which may stand for another address on other hosts */
} xccl_meeting;

/* The labels of those who call the root's address. */
enum {
    XCCL_CALLER_RANK,
    XCCL_CALLER_ROOT,   /* a rank 0 that finds the address taken */
    XCCL_CALLER_STANDBY /* see bootstrap/late_ranks.h */
};

/* Listens at the root's address. If it is taken, errno is EADDRINUSE after the failure. */
xccl_status xccl_meeting_listen(const xccl_meeting *meeting, int *out);

/* Meets at a registrar that listens already. */
xccl_status xccl_meeting_join(const xccl_meeting *meeting, xccl_bootstrap **out);

/* Rank 0 runs the registrar, and the others wait for it to appear. */
xccl_status xccl_meeting_hold(const xccl_meeting *meeting, xccl_bootstrap **out);

/* A job of one rank, which needs no network. */
xccl_status xccl_meeting_skip(const xccl_meeting *meeting, xccl_bootstrap **out);

#endif
