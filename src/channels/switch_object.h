/* A multicast object that the ranks of a host have all joined and mapped. */
#ifndef XCCL_CHANNELS_SWITCH_OBJECT_H
#define XCCL_CHANNELS_SWITCH_OBJECT_H

#include "core/comm.h"
#include "runtime/multicast.h"

/* All ranks call it with the same `alignment` and `bytes`, and each host gets an object. If it
 * fails on one it fails on all, and leaves nothing behind. */
xccl_status xccl_switch_object_open(xccl_comm *comm, size_t alignment, size_t bytes,
                                    xccl_multicast *out);

#endif
