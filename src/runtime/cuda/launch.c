/* The path of every collective: it allocates nothing and takes no lock.
 *
 * An order counts the blocks that it has launched, and each block counts itself as it ends. A
 * launch on another stream waits for the two to be equal, which asks nothing of the earlier stream.
 *
 * A graph is replayed without the library, so counting cannot order it. From its first capture on,
 * an order has an event, which every plain launch and every graph waits for and then records.
 * Within a capture, edges order the launches. */
#include "runtime/cuda/kernel.h"

#include "runtime/cuda/memory.h"
#include "runtime/order.h"

#include <xccl/handles.h>

#include <string.h>

enum { FIRST_DRIVER_TO_CAPTURE_EARLY = 12030 };

typedef struct launch {
    const xccl_function *function;
    const xccl_launch_config *config;
    const void *arguments;
    uint32_t flags;
} launch;

static xccl_status submit(const launch *request, uint64_t *ended)
{
    CUlaunchAttribute attributes[2];
    unsigned count = 0;
    if (request->flags & XCCL_LAUNCH_EARLY)
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    /* A fence at system scope waits for all writes of its domain, such as a matrix product's. */
    if (request->function->is_remote)
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
                                .value.memSyncDomain = CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE};
    CUlaunchConfig config = {.gridDimX = request->config->blocks,
                             .gridDimY = 1,
                             .gridDimZ = 1,
                             .blockDimX = request->config->threads,
                             .blockDimY = 1,
                             .blockDimZ = 1,
                             .sharedMemBytes = request->config->shared_bytes,
                             .hStream = request->config->stream,
                             .attrs = attributes,
                             .numAttrs = count};
    xccl_launch_handle handle = {.next_early = (request->flags & XCCL_LAUNCH_NEXT_EARLY) != 0};
    handle.ended = ended;
    handle.holding = request->config->order ? request->config->order->holding : NULL;
    void *parameters[] = {(void *)request->arguments, &handle};
    return XCCL_CU(LaunchKernelEx, &config, request->function->handle, parameters, NULL);
}

static xccl_status launch_plain(launch *request, xccl_order *order)
{
    xccl_order_tails *tails = order->state;
    CUstream stream = request->config->stream;
    unsigned long long stream_id = 0;
    xccl_status status = XCCL_CU(StreamGetId, stream, &stream_id);

    /* Relaxed: only the launching thread writes the count, and it guards no other memory. */
    uint64_t launched = atomic_load_explicit(&order->launched, memory_order_relaxed);
    CUevent latest = atomic_load_explicit(&tails->latest, memory_order_relaxed);
    if (status == XCCL_OK && latest) {
        request->flags &= ~(uint32_t)XCCL_LAUNCH_EARLY;
        status = XCCL_CU(StreamWaitEvent, stream, latest, CU_EVENT_WAIT_DEFAULT);
    } else if (status == XCCL_OK && stream_id != tails->stream_id && launched > 0) {
        request->flags &= ~(uint32_t)XCCL_LAUNCH_EARLY;
        status = XCCL_CU(StreamWaitValue64, stream, xccl_cu_address(order->ended), launched,
                         CU_STREAM_WAIT_VALUE_GEQ);
    }
    if (status == XCCL_OK)
        status = submit(request, order->ended);
    if (status != XCCL_OK)
        return status;
    tails->stream_id = stream_id;
    atomic_store_explicit(&order->launched, launched + request->config->blocks,
                          memory_order_relaxed);
    return latest ? XCCL_CU(EventRecord, latest, stream) : XCCL_OK;
}

/* What the next work on a capturing stream will follow. */
typedef struct frontier {
    cuuint64_t capture;
    CUgraph graph;
    const CUgraphNode *nodes;
    size_t count;
} frontier;

static xccl_status read_frontier(CUstream stream, frontier *out)
{
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    *out = (frontier){0};
    return XCCL_CU(StreamGetCaptureInfo, stream, &capturing, &out->capture, &out->graph,
                   &out->nodes, &out->count);
}

/* Moves the capture's tail to the front. A new capture takes the place of the oldest. */
static xccl_capture_tail *tail_of(xccl_order_tails *tails, cuuint64_t capture)
{
    size_t found = 0;
    while (found < XCCL_REMEMBERED_CAPTURES - 1 && tails->captures[found].capture != capture)
        found++;
    xccl_capture_tail tail = tails->captures[found];
    memmove(&tails->captures[1], &tails->captures[0], found * sizeof tail);
    tails->captures[0] = tail.capture == capture ? tail : (xccl_capture_tail){.capture = capture};
    return &tails->captures[0];
}

/* A needless edge is avoided: a graph that is one chain replays fastest. */
static bool needs_edge(const xccl_capture_tail *tail, CUstream stream, const frontier *before)
{
    for (size_t i = 0; i < before->count; i++) {
        if (before->nodes[i] == tail->node)
            return false;
    }
    return tail->node && (tail->stream != stream || stream == CU_STREAM_PER_THREAD);
}

/* The plain launches so far recorded nothing, and their streams may be gone. */
static xccl_status record_after_launches(const xccl_order *order, CUevent event)
{
    uint64_t launched = atomic_load_explicit(&order->launched, memory_order_relaxed);
    CUstream stream = NULL;
    xccl_status status = XCCL_CU(StreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    if (status != XCCL_OK)
        return status;
    status = XCCL_CU(StreamWaitValue64, stream, xccl_cu_address(order->ended), launched,
                     CU_STREAM_WAIT_VALUE_GEQ);
    if (status == XCCL_OK)
        status = XCCL_CU(EventRecord, event, stream);
    (void)xccl_cu.StreamDestroy(stream);
    return status;
}

static xccl_status create_event(xccl_order *order)
{
    xccl_order_tails *tails = order->state;
    CUevent event = NULL;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(order->device));
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(EventCreate, &event, CU_EVENT_DISABLE_TIMING);
    if (visit.status == XCCL_OK)
        visit.status = record_after_launches(order, event);
    if (visit.status == XCCL_OK)
        tails->latest = event;
    else if (event)
        (void)xccl_cu.EventDestroy(event);
    return xccl_gpu_leave(&visit);
}

/* Makes each replay wait for whatever came before it in the order. */
static xccl_status open_graph(xccl_order *order, CUstream stream)
{
    xccl_order_tails *tails = order->state;
    xccl_status status = tails->latest ? XCCL_OK : create_event(order);
    return status == XCCL_OK
               ? XCCL_CU(StreamWaitEvent, stream, tails->latest, CU_EVENT_WAIT_EXTERNAL)
               : status;
}

/* No launch knows that it is the capture's last, so each takes the event's record from the one
 * before. The record is a leaf, and holds up nothing in the graph. */
static xccl_status move_mark(xccl_capture_tail *tail, CUgraph graph, CUgraphNode node,
                             CUevent event)
{
    if (!tail->mark)
        return XCCL_CU(GraphAddEventRecordNode, &tail->mark, graph, &node, 1, event);
    xccl_status status = XCCL_CU(GraphAddDependencies, graph, &node, &tail->mark, 1);
    return status == XCCL_OK ? XCCL_CU(GraphRemoveDependencies, graph, &tail->node, &tail->mark, 1)
                             : status;
}

static xccl_status launch_captured(launch *request, xccl_order *order)
{
    CUstream stream = request->config->stream;
    frontier edge;
    xccl_status status = read_frontier(stream, &edge);
    if (status != XCCL_OK)
        return status;

    if (xccl_cu.version < FIRST_DRIVER_TO_CAPTURE_EARLY)
        request->flags = 0;
    atomic_store(&order->captured, true);
    xccl_order_tails *tails = order->state;
    xccl_capture_tail *tail = tail_of(tails, edge.capture);
    if (!tail->node && order->orders_replays) {
        request->flags &= ~(uint32_t)XCCL_LAUNCH_EARLY;
        status = open_graph(order, stream);
    } else if (needs_edge(tail, stream, &edge)) {
        request->flags &= ~(uint32_t)XCCL_LAUNCH_EARLY;
        status = XCCL_CU(StreamUpdateCaptureDependencies, stream, &tail->node, 1,
                         CU_STREAM_ADD_CAPTURE_DEPENDENCIES);
    }
    if (status == XCCL_OK)
        status = submit(request, NULL);
    if (status == XCCL_OK)
        status = read_frontier(stream, &edge);
    if (status != XCCL_OK || edge.count == 0)
        return status;
    CUgraphNode node = edge.nodes[0];
    if (order->orders_replays)
        status = move_mark(tail, edge.graph, node, tails->latest);
    tail->stream = stream;
    tail->node = node;
    return status;
}

static xccl_status launch_in_order(launch *request, xccl_order *order)
{
    /* The next kernel may be the program's, and fill the GPU while this one waits for a peer, which
     * may be waiting for this rank's kernel of the other order. */
    if (!xccl_order_is_alone(order))
        request->flags &= ~(uint32_t)XCCL_LAUNCH_NEXT_EARLY;
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    xccl_status status = XCCL_CU(StreamIsCapturing, request->config->stream, &capturing);
    if (status != XCCL_OK)
        return status;
    if (capturing == CU_STREAM_CAPTURE_STATUS_NONE)
        return launch_plain(request, order);
    if (capturing == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return launch_captured(request, order);
    return xccl_driver_fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "xccl_launch");
}

xccl_status xccl_cuda_launch(xccl_kernel *kernel, const xccl_launch_config *config,
                             const void *arguments)
{
    xccl_function *function = kernel->state;
    launch request = {function, config, arguments, config->flags & function->launch_flags};
    xccl_visit visit = xccl_gpu_enter(xccl_gpu_of(kernel->device));
    if (visit.status == XCCL_OK && config->shared_bytes)
        visit.status = xccl_function_allow_shared(function, config->shared_bytes);
    if (visit.status == XCCL_OK)
        visit.status =
            config->order ? launch_in_order(&request, config->order) : submit(&request, NULL);
    return xccl_gpu_leave(&visit);
}

void xccl_cuda_finish_order(xccl_order *order)
{
    xccl_order_tails *tails = order->state;
    if (!tails->latest)
        return;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(order->device));
    if (visit.status == XCCL_OK)
        (void)xccl_cu.EventDestroy(tails->latest);
    (void)xccl_gpu_leave(&visit);
}

static xccl_status has_ended(xccl_order *order, CUevent event, bool *out)
{
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(order->device));
    if (visit.status == XCCL_OK)
        visit.status = xccl_driver_poll(xccl_cu.EventQuery(event), "cuEventQuery", out);
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_order_is_idle(xccl_order *order, bool *out)
{
    xccl_order_tails *tails = order->state;
    CUevent latest = tails->latest;
    if (latest)
        return has_ended(order, latest, out);
    uint64_t launched = atomic_load(&order->launched);
    uint64_t ended = 0;
    xccl_status status =
        launched ? xccl_cuda_copy(order->device, &ended, order->ended, sizeof ended) : XCCL_OK;
    if (status == XCCL_OK)
        *out = ended >= launched;
    return status;
}
