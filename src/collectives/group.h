/* The calls that a thread has kept since xccl_group_start. */
#ifndef XCCL_COLLECTIVES_GROUP_H
#define XCCL_COLLECTIVES_GROUP_H

#include <xccl/algorithm.h>

struct xccl_collectives;

bool xccl_group_is_open(void);

/* Keeps a copy of a checked call until the group ends. */
xccl_status xccl_group_keep(struct xccl_collectives *state, const xccl_call *call);

/* Whether this thread keeps a call on `comm`. */
bool xccl_group_holds(const xccl_comm *comm);

/* Forgets this thread's calls on a communicator that is about to go. xccl_group_end tells of them.
 */
void xccl_group_drop(const xccl_comm *comm);

#endif
