/* A window is a buffer that all ranks register together, so that collectives use it without a copy.
 */
#ifndef XCCL_WINDOW_H
#define XCCL_WINDOW_H

#include <xccl/comm.h>

/* After a failure, collectives refuse a window's buffer for as long as a peer can write to it: see
 * xccl_quarantine_wait. */
typedef struct xccl_window xccl_window;

/* Lets the ranks of each host map each other's buffers; sizes may differ. All ranks call it, and it
 * blocks until all have; if it fails on one it fails on all. */
XCCL_API xccl_status xccl_window_register(xccl_comm *comm, void *pointer, size_t bytes,
                                          xccl_window **out);

/* Local, and works on a failed communicator. Graphs that use the buffer stay right, by copying. No
 * replay may be running. Free a buffer from cudaMalloc only after all ranks have deregistered it
 * and synchronised; xccl_alloc memory may go at once. Takes NULL. */
XCCL_API xccl_status xccl_window_deregister(xccl_window *window);

/* Where this rank's kernels reach the buffer of `peer`, a rank of this host. `bytes` may be NULL.
 */
XCCL_API xccl_status xccl_window_peer(const xccl_window *window, int peer, void **pointer,
                                      size_t *bytes);

/* The communicator's table of windows in device memory, for xccl/device/window.h. NULL until the
 * first window is registered and never after, so all ranks agree on whether there is one. */
XCCL_API const xccl_window_table *xccl_comm_windows(const xccl_comm *comm);

/* Which window holds all of a range; the result's serial is 0 if none does. Cheap enough for every
 * call. Only this rank knows the answer: xccl_window_share tells the others. New memory at the
 * address of a buffer that was freed while it was registered lies in no window. */
XCCL_API xccl_window_place xccl_window_find(const xccl_comm *comm, const void *pointer,
                                            size_t bytes);

#endif
