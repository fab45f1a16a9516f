/* Lets the ranks of one host map each other's memory. The owner exports a range; the layers above
 * carry its xccl_share and its descriptors to a peer; the peer imports them.
 *
 * Any thread may call these, also during a capture. */
#ifndef XCCL_RUNTIME_SHARE_H
#define XCCL_RUNTIME_SHARE_H

#include "platform/random.h"

#include <xccl/device.h>

enum {
    XCCL_SHARE_MAX_DESCRIPTORS = 250, /* fits one SCM_RIGHTS message */
    XCCL_SHARE_MAX_RUNS = 16
};

typedef enum xccl_share_kind {
    XCCL_SHARE_PRIVATE = 0, /* only within its process; `obstacle` says why */
    XCCL_SHARE_MEMFD = 1,   /* one descriptor: xccl_alloc_host, and the host backend's xccl_alloc */
    XCCL_SHARE_CHUNKS = 2,  /* a descriptor for each chunk from cuMemCreate */
    XCCL_SHARE_LEGACY = 3,  /* no descriptor: a CUDA IPC handle of memory from cudaMalloc */
    XCCL_SHARE_FABRIC = 4   /* no descriptor: a fabric handle of one chunk */
} xccl_share_kind;

typedef enum xccl_share_obstacle {
    XCCL_OBSTACLE_NONE = 0,
    XCCL_OBSTACLE_PAGEABLE = 1,
    XCCL_OBSTACLE_FOREIGN_PINNED = 2,
    XCCL_OBSTACLE_POOL = 3,
    XCCL_OBSTACLE_MANAGED = 4,
    XCCL_OBSTACLE_NO_DESCRIPTOR = 5,
    XCCL_OBSTACLE_TOO_MANY_CHUNKS = 6,
    XCCL_OBSTACLE_NO_LEGACY_IPC = 7,
    XCCL_OBSTACLE_EMPTY = 8
} xccl_share_obstacle;

/* Neighbouring chunks of one size. */
typedef struct xccl_chunk_run {
    uint64_t bytes;
    uint64_t chunks;
} xccl_chunk_run;

/* 408 bytes without padding or pointers: send it as it is. The span is what an importer maps: the
 * whole allocation, or the whole chunks, around the range. */
typedef struct xccl_share {
    xccl_process_id process;
    uint64_t address; /* in that process */
    uint64_t bytes;
    uint64_t span_id; /* with `process` and `kind`, names the span for good */
    uint64_t span_bytes;
    uint64_t offset;      /* of the range in the span */
    uint32_t kind;        /* an xccl_share_kind */
    uint32_t obstacle;    /* an xccl_share_obstacle */
    uint32_t descriptors; /* how many an importer in another process needs */
    uint32_t on_gpu;      /* 0 where the CPU can load and store it */
    uint8_t gpu_uuid[16];
    uint8_t handle[64];
    xccl_chunk_run runs[XCCL_SHARE_MAX_RUNS];
} xccl_share;

typedef struct xccl_export xccl_export;

/* Describes any range. Memory that other processes cannot map is no error here; a range that leaves
 * its allocation is. Keeps the device open, and memory from xccl_alloc alive. */
xccl_status xccl_export_create(xccl_device *device, void *pointer, size_t bytes, xccl_export **out);

/* An export of no memory, which only carries a copy of `descriptor` to peers. */
xccl_status xccl_export_descriptor(int descriptor, xccl_export **out);

/* Takes NULL. */
void xccl_export_destroy(xccl_export *exported);

const xccl_share *xccl_export_share(const xccl_export *exported);

/* Opens the share's `descriptors` descriptors anew. The caller closes them once they are sent. */
xccl_status xccl_export_open_descriptors(const xccl_export *exported, int *descriptors);

/* What a GPU of another machine needs to map a range over an NVLink fabric. It travels in a key,
 * since no Unix socket joins the two. */
typedef struct xccl_fabric_share {
    xccl_process_id process;
    uint64_t span_id;
    uint64_t span_bytes;
    uint64_t offset;
    uint8_t gpu_uuid[16];
    uint8_t handle[64];
} xccl_fabric_share;

/* Whether xccl_alloc gives memory that has a fabric handle. */
bool xccl_device_has_fabric(const xccl_device *device);

/* False unless the range lies in one chunk that has a fabric handle. */
bool xccl_export_to_fabric(const xccl_export *exported, xccl_fabric_share *out);

xccl_share xccl_share_from_fabric(const xccl_fabric_share *fabric, uint64_t bytes);

/* Whether the driver says that this device's atomics on the memory of another GPU are atomic. It
 * says nothing of a GPU that this process does not see. */
bool xccl_device_has_atomics_with(xccl_device *device, const uint8_t gpu_uuid[16]);

/* Checks a share that came from the wire. */
xccl_status xccl_share_validate(const xccl_share *share);

/* Whether it was exported by this process. Then a copier reaches it at `address`, whatever its
 * kind, and importing it takes no descriptors. */
bool xccl_share_is_local(const xccl_share *share);

/* XCCL_OK if `device` can import it, else an error that says why not and what to use instead. */
xccl_status xccl_share_check_importable(xccl_device *device, const xccl_share *share);

/* A mapped span. Imports of one span on one device share it, and it goes with the last of them. */
typedef struct xccl_import xccl_import;

/* Validates and checks the share, and maps it so that the device's kernels and copiers reach the
 * range at `*address`; so does the CPU unless it is `on_gpu`. The descriptors stay the caller's. */
xccl_status xccl_import_open(xccl_device *device, const xccl_share *share, const int *descriptors,
                             size_t count, xccl_import **out, void **address);

/* Once for each open. Takes NULL. */
void xccl_import_close(xccl_import *import);

#endif
