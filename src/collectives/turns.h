/* The order in which one thread launches a group that holds several ranks of a communicator.
 *
 * A stream takes about a thousand launches, and the next blocks until one has ended. So a thread
 * that launched all of one rank's calls first would block for good, behind a kernel that waits for
 * a rank whose turn never comes. */
#ifndef XCCL_COLLECTIVES_TURNS_H
#define XCCL_COLLECTIVES_TURNS_H

#include <xccl/types.h>

/* A rank for which the group has calls. */
typedef struct xccl_group_member {
    uint64_t comm_id;
    const void *device;
} xccl_group_member;

typedef struct xccl_group_launch {
    size_t member;
    xccl_stream stream;
} xccl_group_launch;

/* Writes the indices of all `launches` to `order`, so that the ranks of a communicator take turns.
 * Launches keep their order if they are one member's or on one stream, and so do all on a device
 * where any is on the default stream. Nothing moves unless two members have one id. Pure. */
xccl_status xccl_take_turns(const xccl_group_member *members, size_t member_count,
                            const xccl_group_launch *launches, size_t count, size_t *order);

#endif
