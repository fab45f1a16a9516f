/* A GPU puts off the frees that wait for running kernels, and does them once enough have gathered.
 * These let a caller choose the moment. */
#ifndef XCCL_RUNTIME_HURRY_H
#define XCCL_RUNTIME_HURRY_H

#include <xccl/device.h>

/* Between these two, no free on the device waits for a kernel. They nest. */
void xccl_device_begin_hurry(xccl_device *device);
void xccl_device_end_hurry(xccl_device *device);

/* Does the frees that a hurry has left overdue, which may wait for running kernels. */
void xccl_device_catch_up(xccl_device *device);

/* Closes the device, unless that would be its last close, which waits for running kernels. */
bool xccl_device_close_unless_last(xccl_device *device);

#endif
