/* What a window has for switch channels. It is made when the window is registered, because a
 * collective that uses it may set nothing up. */
#ifndef XCCL_CHANNELS_SWITCH_WINDOW_H
#define XCCL_CHANNELS_SWITCH_WINDOW_H

#include "channels/switch_binding.h"
#include "channels/views.h"
#include "core/slabs.h"

enum { XCCL_SWITCH_REASON_CAPACITY = 200 };

/* What a communicator has found out about multicast, and holds of it. Starts zeroed, but for the
 * pool. */
typedef struct xccl_multicast_state {
    xccl_multicast_pool pool;
    bool is_settled; /* no further trial is made */
    bool works;
    bool keeps_order;
    bool is_used;
    char reason[XCCL_SWITCH_REASON_CAPACITY];
} xccl_multicast_state;

typedef struct xccl_switch_window {
    xccl_binding binding;
    xccl_piece *on_device;             /* starts with a copy of the handle */
    xccl_switch_channel_handle handle; /* has no barrier */
    bool has_had_channel;
    char reason[XCCL_SWITCH_REASON_CAPACITY];
} xccl_switch_window;

/* All ranks call it, on a zeroed struct that must be closed either way. If it fails on one it fails
 * on all; having no multicast is no failure. */
xccl_status xccl_switch_window_open(xccl_comm *comm, xccl_multicast_state *state,
                                    const xccl_views *views, xccl_switch_window *window);

void xccl_switch_window_close(xccl_comm *comm, xccl_switch_window *window);

#endif
