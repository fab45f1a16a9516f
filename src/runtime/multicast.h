/* NVLink multicast: an address range whose accesses go to memory on each of several GPUs. One rank
 * creates the object and the others import it; then each joins and maps. After that, each binds
 * memory to parts of the object, and unbinds it. */
#ifndef XCCL_RUNTIME_MULTICAST_H
#define XCCL_RUNTIME_MULTICAST_H

#include <xccl/device.h>

/* The caller sets the first five, and zeroes the rest. */
typedef struct xccl_multicast {
    xccl_device *device;
    uint32_t devices;
    size_t alignment;
    size_t bytes;   /* a multiple of it */
    bool by_fabric; /* the GPUs are on several machines, which no descriptor can pass between */
    uint8_t fabric_handle[64];
    uint64_t handle;
    uint8_t *address;
} xccl_multicast;

typedef struct xccl_multicast_ability {
    uint64_t granularity; /* of the addresses, offsets and sizes that can be bound */
    uint64_t recommended; /* a multiple of it, at which the switch is fastest */
    uint64_t memory_bytes;
    uint8_t uuid[16]; /* a GPU joins an object only once */
} xccl_multicast_ability;

typedef struct xccl_multicast_calls {
    /* XCCL_UNSUPPORTED, with the reason, where there is no multicast. */
    xccl_status (*describe)(xccl_device *device, uint32_t devices, xccl_multicast_ability *out);
    /* The same where these pages cannot be bound. */
    xccl_status (*check)(xccl_device *device, void *memory, size_t bytes);
    /* The descriptor is the caller's in both. With `by_fabric`, `fabric_handle` takes its place. */
    xccl_status (*create)(xccl_multicast *multicast, int *descriptor);
    xccl_status (*import)(xccl_multicast *multicast, int descriptor);
    xccl_status (*join)(xccl_multicast *multicast);
    /* These two block, without a deadline, until all devices have joined. */
    xccl_status (*map)(xccl_multicast *multicast);
    xccl_status (*bind)(xccl_multicast *multicast, size_t offset, void *memory, size_t bytes);
    /* Takes the offset and the size of one bind. No GPU may access that part afterwards. */
    void (*unbind)(xccl_multicast *multicast, size_t offset, size_t bytes);
    /* After any of the steps, or none. What is still bound stays so until all ranks have closed. */
    void (*close)(xccl_multicast *multicast);
} xccl_multicast_calls;

/* NULL if the device's backend has none. */
const xccl_multicast_calls *xccl_multicast_calls_of(const xccl_device *device);

#endif
