/* A device is where kernels run and buffers lie: one CUDA context, or the CPUs.
 *
 * Any thread may use a device, whatever context is current there; each call restores the caller's.
 */
#ifndef XCCL_DEVICE_H
#define XCCL_DEVICE_H

#include <xccl/types.h>

typedef struct xccl_device xccl_device;

typedef enum xccl_backend {
    XCCL_BACKEND_DEFAULT = 0, /* XCCL_BACKEND, else cuda where there is a GPU, else host */
    XCCL_BACKEND_CUDA = 1,
    XCCL_BACKEND_HOST = 2
} xccl_backend;

/* Belongs to its device. */
typedef struct xccl_device_info {
    xccl_backend backend;
    int ordinal;
    char name[128];
    char pci_id[16];  /* "0000:3b:00.0"; "" on the host backend */
    uint8_t uuid[16]; /* zero on the host backend */
    int architecture; /* 90 for sm_90; 0 on the host backend */
    int processors;   /* SMs that this process may use, or CPUs */
    int numa_node;    /* -1 if unknown */
    size_t memory_bytes;
    bool multicast;     /* the driver offers NVLink multicast */
    bool mps;           /* this process is a client of an MPS server; known from CUDA 12.3 */
    int driver_version; /* 12040 for a driver of CUDA 12.4; 0 on the host backend */
} xccl_device_info;

/* "cuda" or "host"; NULL for anything else. */
XCCL_API const char *xccl_backend_name(xccl_backend backend);

/* Resolves XCCL_BACKEND_DEFAULT and counts the backend's devices; the host backend has one. This
 * starts the CUDA driver, so fork first. Either output may be NULL. */
XCCL_API xccl_status xccl_backend_probe(xccl_backend wanted, xccl_backend *backend, int *devices);

/* The ordinal of this thread's current CUDA context, or -1 if it has none. */
XCCL_API int xccl_device_current(void);

/* Opens device `ordinal`: this thread's current context if that is on it, else its primary context.
 * -1 is the current context's device, else device 0. Opening one context twice gives the same
 * device; close it once for each open. */
XCCL_API xccl_status xccl_device_open(xccl_backend backend, int ordinal, xccl_device **out);

/* Memory, kernels and the other objects made on a device keep it open. Takes NULL. */
XCCL_API void xccl_device_close(xccl_device *device);

/* NULL for NULL. */
XCCL_API const xccl_device_info *xccl_device_get_info(const xccl_device *device);

/* Memory that is free on the device, counting all processes. */
XCCL_API xccl_status xccl_device_free_bytes(xccl_device *device, size_t *out);

/* Whether kernels on `device` can reach the memory of the device with this ordinal. */
XCCL_API bool xccl_device_reaches(xccl_device *device, int ordinal);

/* Zeroed memory of the device that peers on this host can map, aligned to 4 KiB. It belongs to no
 * communicator. Zero bytes give NULL. Allowed during a capture. */
XCCL_API xccl_status xccl_alloc(xccl_device *device, size_t bytes, void **out);

/* As xccl_alloc, but pinned host memory, which CPU and device reach at the same address. */
XCCL_API xccl_status xccl_alloc_host(xccl_device *device, size_t bytes, void **out);

/* Lets kernels on every GPU of this process that has peer access reach the allocation of
 * xccl_alloc in which `pointer` lies, and the small ones that share its block. */
XCCL_API xccl_status xccl_open_to_peers(const void *pointer);

/* Frees what xccl_alloc or xccl_alloc_host gave. This process must have finished with it; peers
 * that map it keep it alive. Takes NULL.
 *
 * Allocations under 2 MiB share blocks of that size, and a block goes with the last of them.
 * Unpinning waits for running kernels, so on the cuda backend it is put off until the device closes
 * or 256 MiB have gathered; no other free waits for a kernel. What destroying a communicator frees
 * counts at the next such free, or when the next communicator is made. */
XCCL_API xccl_status xccl_free(void *pointer);

/* Waits until no peer of a failed communicator can write to the range any more.
 *
 * When a communicator fails, what it had let the other ranks of its host map (windows, the buffers
 * of meshes and plans, registered memory) is in quarantine: a rank that was stopped in a call may
 * yet store to it. That lasts until each of them has died, destroyed the communicator, or shrunk it
 * since the failure, and while ranks of other hosts can reach a registered memory. Meanwhile
 * collectives refuse the memory. xccl_free is safe at once; wait here before using it otherwise, or
 * giving it back to another allocator.
 *
 * Gives up with XCCL_INVALID_USAGE after `seconds`: at once for 0, and never if negative. Any
 * thread may call it. */
XCCL_API xccl_status xccl_quarantine_wait(const void *pointer, size_t bytes, double seconds);

typedef enum xccl_pointer_kind {
    XCCL_POINTER_HOST = 0,   /* pageable host memory, or no memory at all */
    XCCL_POINTER_PINNED = 1, /* host memory that the GPU reaches */
    XCCL_POINTER_DEVICE = 2, /* this device's memory, or managed; any pointer on the host backend */
    XCCL_POINTER_OTHER_DEVICE = 3
} xccl_pointer_kind;

/* Where `pointer` points, as `device` sees it. Cheap enough for every call. */
XCCL_API xccl_pointer_kind xccl_pointer_locate(xccl_device *device, const void *pointer);

/* Copies between any two kinds of memory and returns when done. Waits for no stream of the caller's
 * and for no running kernel. Allowed during a capture, and not captured. */
XCCL_API xccl_status xccl_memcpy(xccl_device *device, void *to, const void *from, size_t bytes);

/* Fills memory, on the same terms as xccl_memcpy. */
XCCL_API xccl_status xccl_memset(xccl_device *device, void *to, uint8_t value, size_t bytes);

#endif
