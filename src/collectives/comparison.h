/* What the ranks of a host need to compare their calls: see kernels/signature.h. Kernels compare,
 * so groups and each replay of a graph are covered, and no host waits. */
#ifndef XCCL_COLLECTIVES_COMPARISON_H
#define XCCL_COLLECTIVES_COMPARISON_H

#include "algorithm_table.h"

#include <xccl/report.h>

typedef struct xccl_comparison {
    xccl_mailbox *mailbox; /* only its memory is used */
    xccl_signed_call call; /* the handle stays; each call fills in the signature */
    bool comes_first;      /* XCCL_CHECK: in a kernel of its own, before any data moves */
} xccl_comparison;

/* All ranks call it, on a zeroed struct. Release that whether or not it succeeds. */
xccl_status xccl_comparison_create(xccl_comm *comm, xccl_comparison *comparison);
void xccl_comparison_release(xccl_comparison *comparison);

/* `pick` is NULL for a call that takes no algorithm. */
xccl_call_signature xccl_signature_of(const xccl_call *call, const xccl_call_note *note,
                                      const xccl_pick *pick);

#endif
