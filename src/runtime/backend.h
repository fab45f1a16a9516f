/* What a backend does. The files beside this one check arguments, own the objects and count their
 * references; a backend adds its part. Nothing outside this folder includes this header. */
#ifndef XCCL_RUNTIME_BACKEND_H
#define XCCL_RUNTIME_BACKEND_H

#include "platform/error.h"
#include "platform/random.h"
#include "runtime/copier.h"
#include "runtime/multicast.h"
#include "runtime/retain.h"
#include "runtime/share.h"

#include <xccl/handles.h>
#include <xccl/kernel.h>
#include <xccl/stream.h>

#include <stdatomic.h>

typedef struct xccl_backend_table xccl_backend_table;

/* A backend's device starts with this. */
struct xccl_device {
    const xccl_backend_table *table;
    xccl_device_info info;
    bool has_fabric;
    atomic_size_t references;
    atomic_int orders;
    atomic_int hurried; /* how many callers want frees that wait for no kernel */
    xccl_device *next;  /* among the backend's open devices */
};

/* A span in this process's address space. */
typedef struct xccl_mapping {
    uint8_t *base;
    size_t bytes;
    xccl_share_kind kind;
    int descriptor;  /* of a memfd that this process made, else -1 */
    uint64_t handle; /* of a chunk that this process made, else 0 */
} xccl_mapping;

struct xccl_kernel {
    xccl_device *device;
    xccl_kernel_code code; /* only `host` and `argument_bytes` outlive the load */
    void *state;
};

struct xccl_order {
    xccl_device *device;
    _Atomic uint64_t launched; /* blocks of plain launches */
    uint64_t *ended;           /* how many of those have ended; memory of the device */
    atomic_bool captured;
    bool orders_replays;
    const xccl_context *holding; /* or NULL */
    xccl_process_id process;
    void *state;
};

struct xccl_timer {
    xccl_device *device;
    bool started;
    uint64_t start_ns;
    void *events[2];
};

struct xccl_graph {
    xccl_device *device;
    xccl_process_id process;
    void *state;
};

struct xccl_copier {
    xccl_device *device;
    void *state;
};

/* The calls that make and destroy an object's state may be NULL where it has none. */
struct xccl_backend_table {
    /* Having no device is no error: `why_none` then gets a static text. */
    xccl_status (*count_devices)(int *devices, const char **why_none);
    int (*current_device)(void);
    /* Gives one of the list `opened`, or a new device that has no references. */
    xccl_status (*open_device)(int ordinal, xccl_device *opened, xccl_device **out);
    void (*close_device)(xccl_device *device);
    void (*catch_up)(xccl_device *device); /* NULL where no free is put off */
    xccl_status (*free_bytes)(xccl_device *device, size_t *out);
    bool (*reaches)(xccl_device *device, int ordinal);

    /* At least `bytes` zeroed bytes. */
    xccl_status (*allocate)(xccl_device *device, size_t bytes, bool on_host, xccl_mapping *out);
    /* Undoes `allocate` or `map`. */
    void (*unmap)(xccl_device *device, const xccl_mapping *mapping);
    xccl_pointer_kind (*locate)(xccl_device *device, const void *pointer);
    uint64_t (*identify)(xccl_device *device, const void *pointer); /* may be NULL */
    xccl_status (*copy)(xccl_device *device, void *to, const void *from, size_t bytes);
    xccl_status (*fill)(xccl_device *device, void *to, uint8_t value, size_t bytes);

    /* Completes the share of a range that xccl_alloc did not give. */
    xccl_status (*describe)(xccl_device *device, xccl_share *share);
    xccl_status (*export_chunks)(xccl_device *device, const xccl_share *share, int *descriptors);
    /* These two are NULL where devices have no memory of their own. */
    bool (*export_to_fabric)(xccl_device *device, const xccl_share *share, uint8_t handle[64]);
    bool (*has_atomics_with)(xccl_device *device, const uint8_t gpu_uuid[16]);
    xccl_status (*check_importable)(xccl_device *device, const xccl_share *share);
    xccl_status (*map)(xccl_device *device, const xccl_share *share, const int *descriptors,
                       xccl_mapping *out);
    /* Lets the device reach GPU memory of this process. */
    xccl_status (*grant_access)(xccl_device *device, const xccl_share *share);
    /* Lets all that have peer access reach what `allocate` gave. NULL where they do anyway. */
    xccl_status (*open_to_peers)(xccl_device *device, const xccl_mapping *mapping);
    const xccl_multicast_calls *(*multicast)(void); /* or NULL */

    /* NULL where the device's memory is host memory. */
    bool (*rdma_can_lock)(xccl_device *device, const void *pointer);
    int (*rdma_export)(xccl_device *device, const void *pointer, size_t bytes, uint64_t *offset);
    bool (*rdma_keeps_order)(xccl_device *device);

    xccl_status (*load_kernel)(xccl_kernel *kernel);
    void (*unload_kernel)(xccl_kernel *kernel);
    xccl_status (*resident_blocks)(xccl_kernel *kernel, uint32_t threads, uint32_t shared_bytes,
                                   uint32_t *out);
    xccl_status (*launch)(xccl_kernel *kernel, const xccl_launch_config *config,
                          const void *arguments);
    size_t order_state_bytes; /* zeroed */
    void (*finish_order)(xccl_order *order);
    xccl_status (*order_is_idle)(xccl_order *order, bool *out);

    xccl_status (*create_stream)(xccl_device *device, xccl_stream *out);
    xccl_status (*destroy_stream)(xccl_device *device, xccl_stream stream);
    xccl_status (*synchronize)(xccl_device *device, xccl_stream stream);
    /* NULL where calls return when done. */
    xccl_status (*stream_is_idle)(xccl_device *device, xccl_stream stream, bool *out);
    xccl_status (*synchronize_all)(xccl_device *device);
    xccl_status (*queue_copy)(xccl_device *device, void *to, const void *from, size_t bytes,
                              xccl_stream stream);
    void (*destroy_timer)(xccl_timer *timer);
    xccl_status (*start_timer)(xccl_timer *timer, xccl_stream stream);
    xccl_status (*stop_timer)(xccl_timer *timer, xccl_stream stream, double *seconds);
    xccl_status (*begin_graph)(xccl_device *device, xccl_stream stream);
    xccl_status (*end_graph)(xccl_graph *graph, xccl_stream stream);
    xccl_status (*launch_graph)(xccl_graph *graph, xccl_stream stream);
    void (*destroy_graph)(xccl_graph *graph);

    bool (*prepare_copies)(xccl_device *device, const void *pointer); /* may be NULL */
    xccl_status (*create_copier)(xccl_copier *copier);
    void (*destroy_copier)(xccl_copier *copier);
    xccl_status (*copier_copy)(xccl_copier *copier, void *to, const void *from, size_t bytes);
    /* NULL where a copy is done when it returns. */
    xccl_status (*copier_write_word)(xccl_copier *copier, void *to, uint64_t data, size_t bytes);
    xccl_status (*copier_add)(xccl_copier *copier, uint64_t *word, uint64_t value);
    xccl_status (*copier_mark)(xccl_copier *copier, xccl_ticket *out);
    xccl_status (*copier_poll)(xccl_copier *copier, xccl_ticket ticket, bool *done);
};

extern const xccl_backend_table xccl_host_backend;
extern const xccl_backend_table xccl_cuda_backend;

/* The size of one of the chunks of a share, or 0 past the last. */
size_t xccl_share_chunk_bytes(const xccl_share *share, uint32_t chunk);

#endif
