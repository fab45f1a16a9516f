/* What the ranks compare of each call: see kernels/signature.h. Kernels compare, so groups and each
 * replay of a graph are covered, and no host waits. */
#ifndef XCCL_COLLECTIVES_COMPARISON_H
#define XCCL_COLLECTIVES_COMPARISON_H

#include "algorithm_table.h"

#include <xccl/report.h>

/* Reads XCCL_CHECK, with which a kernel of its own compares each call before any data moves. All
 * ranks call it. */
xccl_status xccl_comparison_configure(xccl_comm *comm, bool *comes_first);

/* `pick` is NULL for a call that takes no algorithm. */
xccl_call_signature xccl_signature_of(const xccl_call *call, const xccl_call_note *note,
                                      const xccl_pick *pick);

#endif
