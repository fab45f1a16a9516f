/* Tells ranks that come late to a meeting at an address that a rank's end has called it off.
 *
 * Such a rank would find nobody there, and take rank 0 for slow. So each rank on the root's machine
 * that knows starts a thread. One of these holds the address and greets callers with the failure.
 * The others stand by on a connection to it, and one takes over if its process ends. All stop when
 * a new rank 0 asks for the address, or after one more timeout. */
#ifndef XCCL_BOOTSTRAP_LATE_RANKS_H
#define XCCL_BOOTSTRAP_LATE_RANKS_H

#include "bootstrap/meeting.h"

/* Does not block. If it lacks the resources, late ranks wait for their timeout. */
void xccl_late_ranks_tell(const xccl_meeting *meeting, const xccl_greeting *failed);

/* For a rank that meets again at the address. Returns the meeting that it saw fail there, or 0. */
uint64_t xccl_late_ranks_stop_telling(const xccl_meeting *meeting);

#endif
