/* Tells an allocation from a later one at the same address. */
#ifndef XCCL_RUNTIME_IDENTITY_H
#define XCCL_RUNTIME_IDENTITY_H

#include <xccl/device.h>

/* The driver's number for the allocation at `pointer`, which no other gets. 0 where there is none,
 * and for memory from xccl_alloc, whose address is not reused while it is registered. */
uint64_t xccl_allocation_identity(xccl_device *device, const void *pointer);

#endif
