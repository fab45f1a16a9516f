#include "runtime/host/graph.h"

#include "runtime/host/team.h"

#include <xccl/error.h>

#include <stdlib.h>
#include <string.h>

enum { ARGUMENT_ALIGNMENT = 64 };

/* A copy is recorded as a launch too. */
typedef struct step {
    struct step *next;
    xccl_host_launch launch;
    const xccl_context *holding; /* or NULL */
    size_t argument_bytes;
    _Alignas(ARGUMENT_ALIGNMENT) unsigned char arguments[];
} step;

typedef struct copy_arguments {
    void *to;
    const void *from;
    size_t bytes;
} copy_arguments;

static _Thread_local struct {
    step *first;
    step **end; /* NULL unless this thread is recording */
} recording;

bool xccl_host_is_recording(void)
{
    return recording.end != NULL;
}

static xccl_status record(const xccl_host_launch *launch, size_t argument_bytes,
                          const xccl_context *holding)
{
    void *memory = NULL;
    if (posix_memalign(&memory, ARGUMENT_ALIGNMENT, sizeof(step) + argument_bytes) != 0)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a step of a graph");
    step *added = memory;
    added->next = NULL;
    added->launch = *launch;
    added->launch.arguments = memcpy(added->arguments, launch->arguments, argument_bytes);
    added->holding = holding;
    added->argument_bytes = argument_bytes;
    *recording.end = added;
    recording.end = &added->next;
    return XCCL_OK;
}

static xccl_status queue(const xccl_host_launch *launch, size_t argument_bytes,
                         const xccl_context *holding)
{
    return recording.end ? record(launch, argument_bytes, holding) : xccl_host_run(launch);
}

/* A CUDA stream here means that the caller's buffers are likely on a GPU. */
static xccl_status check_stream(xccl_stream stream)
{
    if (!stream)
        return XCCL_OK;
    return xccl_fail(
        XCCL_INVALID_ARGUMENT,
        "the stream must be NULL on the host backend; XCCL_BACKEND=cuda selects the GPU");
}

xccl_status xccl_host_queue_launch(xccl_kernel *kernel, const xccl_launch_config *config,
                                   const void *arguments)
{
    xccl_status status = check_stream(config->stream);
    if (status != XCCL_OK)
        return status;
    xccl_host_launch launch = {kernel->code.host, arguments, config->blocks, config->threads,
                               config->shared_bytes};
    xccl_order *order = recording.end ? NULL : config->order;
    if (order)
        atomic_fetch_add(&order->launched, config->blocks);
    status =
        queue(&launch, kernel->code.argument_bytes, config->order ? config->order->holding : NULL);
    if (order)
        xccl_add_to_word(order->ended, config->blocks);
    return status;
}

static void copy_body(const void *arguments, xccl_team team)
{
    (void)team;
    const copy_arguments *copy = arguments;
    memmove(copy->to, copy->from, copy->bytes);
}

xccl_status xccl_host_queue_copy(xccl_device *device, void *to, const void *from, size_t bytes,
                                 xccl_stream stream)
{
    (void)device;
    copy_arguments copy = {to, from, bytes};
    xccl_host_launch launch = {.body = copy_body, .arguments = &copy, .blocks = 1, .threads = 1};
    xccl_status status = check_stream(stream);
    return status == XCCL_OK ? queue(&launch, sizeof copy, NULL) : status;
}

xccl_status xccl_host_synchronize(xccl_device *device, xccl_stream stream)
{
    (void)device;
    if (recording.end)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "the stream is recording a graph; call xccl_graph_end first");
    return check_stream(stream);
}

xccl_status xccl_host_begin_graph(xccl_device *device, xccl_stream stream)
{
    xccl_status status = xccl_host_synchronize(device, stream);
    if (status == XCCL_OK)
        recording.end = &recording.first;
    return status;
}

xccl_status xccl_host_end_graph(xccl_graph *graph, xccl_stream stream)
{
    if (!recording.end)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "this thread is not recording a graph; call xccl_graph_begin first");
    xccl_status status = check_stream(stream);
    if (status != XCCL_OK)
        return status;
    graph->state = recording.first;
    recording.first = NULL;
    recording.end = NULL;
    return XCCL_OK;
}

/* Where a GPU would hold the stream, a replay ends: the caller's thread is the stream. */
static xccl_status check_hold(const xccl_context *context)
{
    if (!context || !__atomic_load_n(&context->failed, __ATOMIC_RELAXED) ||
        __atomic_load_n(&context->status->released, __ATOMIC_RELAXED))
        return XCCL_OK;
    uint32_t status = __atomic_load_n(&context->status->host_status, __ATOMIC_RELAXED);
    if (status == XCCL_OK)
        status = __atomic_load_n(&context->status->device.status, __ATOMIC_RELAXED);
    return xccl_fail(status == XCCL_OK ? XCCL_ABORTED : (xccl_status)status,
                     "a communicator has failed, so the rest of the graph did not run; "
                     "xccl_comm_status gives the cause");
}

xccl_status xccl_host_launch_graph(xccl_graph *graph, xccl_stream stream)
{
    xccl_status status = check_stream(stream);
    for (const step *next = graph->state; next && status == XCCL_OK; next = next->next) {
        status = queue(&next->launch, next->argument_bytes, next->holding);
        if (status == XCCL_OK && !recording.end)
            status = check_hold(next->holding);
    }
    return status;
}

void xccl_host_destroy_graph(xccl_graph *graph)
{
    for (step *next = graph->state; next;) {
        step *done = next;
        next = done->next;
        free(done);
    }
}
