/* Finds out whether a communicator can use multicast, by trying it on known numbers. */
#ifndef XCCL_CHANNELS_SWITCH_TRIAL_H
#define XCCL_CHANNELS_SWITCH_TRIAL_H

#include "channels/switch_binding.h"

/* All ranks call it, on a pool without bindings. If it fails on one it fails on all, and says why;
 * else it has set the pool's sizes. `keeps_order` gets whether a rank has XCCL_DETERMINISTIC=1. */
xccl_status xccl_multicast_try(xccl_multicast_pool *pool, bool *keeps_order);

#endif
