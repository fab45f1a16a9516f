/* The host backend: the CPUs are its one device, and work is done when its call returns. */
#include "runtime/backend.h"

#include "runtime/host/graph.h"
#include "runtime/host/team.h"
#include "runtime/memfd.h"

#include <xccl/error.h>

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static xccl_status count_devices(int *devices, const char **why_none)
{
    (void)why_none;
    *devices = 1;
    return XCCL_OK;
}

static int current_device(void)
{
    return 0;
}

static size_t bytes_of_pages(int which)
{
    return (size_t)sysconf(which) * (size_t)sysconf(_SC_PAGESIZE);
}

static int count_cpus(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        return CPU_COUNT(&cpus);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static xccl_status open_device(int ordinal, xccl_device *opened, xccl_device **out)
{
    *out = opened ? opened : calloc(1, sizeof **out);
    if (!*out)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a device");
    if (opened)
        return XCCL_OK;
    (*out)->table = &xccl_host_backend;
    (*out)->info = (xccl_device_info){.backend = XCCL_BACKEND_HOST,
                                      .ordinal = ordinal,
                                      .name = "CPU",
                                      .processors = count_cpus(),
                                      .numa_node = -1,
                                      .memory_bytes = bytes_of_pages(_SC_PHYS_PAGES)};
    return XCCL_OK;
}

static void close_device(xccl_device *device)
{
    free(device);
}

static xccl_status free_bytes(xccl_device *device, size_t *out)
{
    (void)device;
    *out = bytes_of_pages(_SC_AVPHYS_PAGES);
    return XCCL_OK;
}

static bool reaches(xccl_device *device, int ordinal)
{
    return ordinal == device->info.ordinal;
}

static xccl_status allocate(xccl_device *device, size_t bytes, bool on_host, xccl_mapping *out)
{
    (void)device;
    (void)on_host;
    return xccl_memfd_create(bytes, out);
}

static void unmap(xccl_device *device, const xccl_mapping *mapping)
{
    (void)device;
    xccl_memfd_unmap(mapping);
}

static xccl_pointer_kind locate(xccl_device *device, const void *pointer)
{
    (void)device;
    (void)pointer;
    return XCCL_POINTER_DEVICE;
}

static xccl_status copy(xccl_device *device, void *to, const void *from, size_t bytes)
{
    (void)device;
    memmove(to, from, bytes);
    return XCCL_OK;
}

static xccl_status fill(xccl_device *device, void *to, uint8_t value, size_t bytes)
{
    (void)device;
    memset(to, value, bytes);
    return XCCL_OK;
}

static xccl_status describe(xccl_device *device, xccl_share *share)
{
    (void)device;
    share->obstacle = XCCL_OBSTACLE_PAGEABLE;
    return XCCL_OK;
}

static xccl_status check_importable(xccl_device *device, const xccl_share *share)
{
    (void)device;
    if (!share->on_gpu)
        return XCCL_OK;
    return xccl_fail(XCCL_UNSUPPORTED,
                     "the host backend cannot map GPU memory; allocate it with xccl_alloc_host");
}

static xccl_status map(xccl_device *device, const xccl_share *share, const int *descriptors,
                       xccl_mapping *out)
{
    (void)device;
    return xccl_memfd_map(descriptors[0], share->span_bytes, out);
}

static xccl_status load_kernel(xccl_kernel *kernel)
{
    if (kernel->code.host)
        return XCCL_OK;
    return xccl_fail(XCCL_UNSUPPORTED, "the kernel %s has no body for the host backend",
                     kernel->code.entry ? kernel->code.entry : "without a name");
}

static xccl_status resident_blocks(xccl_kernel *kernel, uint32_t threads, uint32_t shared_bytes,
                                   uint32_t *out)
{
    (void)kernel;
    (void)shared_bytes;
    *out = xccl_host_resident_blocks(threads);
    return XCCL_OK;
}

static xccl_status order_is_idle(xccl_order *order, bool *out)
{
    uint64_t launched = atomic_load(&order->launched);
    /* Pairs with the releasing add at the end of a launch. */
    *out = __atomic_load_n(order->ended, __ATOMIC_ACQUIRE) >= launched;
    return XCCL_OK;
}

static xccl_status create_stream(xccl_device *device, xccl_stream *out)
{
    (void)device;
    *out = NULL;
    return XCCL_OK;
}

static xccl_status start_timer(xccl_timer *timer, xccl_stream stream)
{
    timer->start_ns = xccl_clock_ns();
    return xccl_host_synchronize(timer->device, stream);
}

static xccl_status stop_timer(xccl_timer *timer, xccl_stream stream, double *seconds)
{
    xccl_status status = xccl_host_synchronize(timer->device, stream);
    if (status == XCCL_OK)
        *seconds = (double)(xccl_clock_ns() - timer->start_ns) * 1e-9;
    return status;
}

static xccl_status copier_copy(xccl_copier *copier, void *to, const void *from, size_t bytes)
{
    return copy(copier->device, to, from, bytes);
}

static xccl_status copier_add(xccl_copier *copier, uint64_t *word, uint64_t value)
{
    (void)copier;
    xccl_add_to_word(word, value);
    return XCCL_OK;
}

static xccl_status copier_mark(xccl_copier *copier, xccl_ticket *out)
{
    (void)copier;
    *out = 0;
    return XCCL_OK;
}

static xccl_status copier_poll(xccl_copier *copier, xccl_ticket ticket, bool *done)
{
    (void)copier;
    (void)ticket;
    *done = true;
    return XCCL_OK;
}

/* check_importable keeps GPU memory out, so export_chunks and grant_access are never called. */
const xccl_backend_table xccl_host_backend = {
    .count_devices = count_devices,
    .current_device = current_device,
    .open_device = open_device,
    .close_device = close_device,
    .free_bytes = free_bytes,
    .reaches = reaches,
    .allocate = allocate,
    .unmap = unmap,
    .locate = locate,
    .copy = copy,
    .fill = fill,
    .describe = describe,
    .check_importable = check_importable,
    .map = map,
    .load_kernel = load_kernel,
    .resident_blocks = resident_blocks,
    .launch = xccl_host_queue_launch,
    .order_is_idle = order_is_idle,
    .create_stream = create_stream,
    .destroy_stream = xccl_host_synchronize,
    .synchronize = xccl_host_synchronize,
    .queue_copy = xccl_host_queue_copy,
    .start_timer = start_timer,
    .stop_timer = stop_timer,
    .begin_graph = xccl_host_begin_graph,
    .end_graph = xccl_host_end_graph,
    .launch_graph = xccl_host_launch_graph,
    .destroy_graph = xccl_host_destroy_graph,
    .copier_copy = copier_copy,
    .copier_add = copier_add,
    .copier_mark = copier_mark,
    .copier_poll = copier_poll,
};
