#include "validate.h"

#include "collective.h"
#include "state.h"

#include <xccl/xccl.h>

#include <inttypes.h>

/* No address space is larger, and sums of offsets below it cannot wrap. */
static const uint64_t most_bytes = (uint64_t)1 << 56;

static xccl_status check_numbers(const xccl_collective_row *row, const xccl_call *call, int size)
{
    size_t element = xccl_dtype_size(call->dtype);
    if (element == 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: unknown dtype %d",
                         xccl_collective_name(call->collective), (int)call->dtype);
    if (!xccl_op_name(call->op))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: unknown operation %d",
                         xccl_collective_name(call->collective), (int)call->op);
    if (call->flags & ~(uint64_t)(XCCL_CALL_ALLOW_LOSSY | XCCL_CALL_MAY_OVERWRITE))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: unknown flags in %#" PRIx64,
                         xccl_collective_name(call->collective), call->flags);
    if (call->root < 0 || call->root >= size)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: %s %d is not one of the %d ranks",
                         xccl_collective_name(call->collective),
                         xccl_is_transfer(call->collective) ? "peer" : "root", call->root, size);
    uint64_t shards = xccl_collective_counts_shards(row) ? (uint64_t)size : 1;
    uint64_t bytes = 0;
    if (__builtin_mul_overflow(call->count, element * shards, &bytes) || bytes > most_bytes)
        return xccl_fail(
            XCCL_INVALID_ARGUMENT, "%s: a count of %zu %s overflows the size of a buffer",
            xccl_collective_name(call->collective), call->count, xccl_dtype_name(call->dtype));
    return XCCL_OK;
}

/* A barrier travels as an all-reduce of one element that nobody reads. */
static xccl_call barrier_call(const xccl_comm *comm, xccl_stream stream)
{
    xccl_collectives *state = NULL;
    void *word =
        xccl_collectives_of(comm, "barrier", &state) == XCCL_OK ? state->barrier_word : NULL;
    return (xccl_call){.struct_size = sizeof(xccl_call),
                       .collective = XCCL_BARRIER,
                       .dtype = XCCL_FLOAT32,
                       .send = word,
                       .recv = word,
                       .count = 1,
                       .stream = stream};
}

static xccl_status check_table(const xccl_comm *comm, const char *collective)
{
    xccl_collectives *state = NULL;
    xccl_status status = xccl_collectives_of(comm, collective, &state);
    return status == XCCL_OK ? xccl_algorithm_table_check(&state->table) : status;
}

xccl_status xccl_call_read(const xccl_comm *comm, const xccl_call *given, xccl_call *out,
                           xccl_alltoallv_layout *layout)
{
    if (!given)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the call is NULL");
    xccl_call call;
    xccl_status status = xccl_struct_read("xccl_call", given, &call, sizeof call);
    if (status == XCCL_OK && call.collective == XCCL_ALLTOALLV && call.layout) {
        status = xccl_struct_read("xccl_alltoallv_layout", call.layout, layout, sizeof *layout);
        call.layout = layout;
    }
    if (status != XCCL_OK)
        return status;
    const xccl_collective_row *row = xccl_collective_row_of(call.collective);
    if (!row)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "unknown collective %d", (int)call.collective);

    if (call.collective == XCCL_BARRIER)
        call = barrier_call(comm, call.stream);
    if (!xccl_collective_reduces(row))
        call.op = XCCL_SUM;
    if (row->sources != XCCL_ROOT && row->sinks != XCCL_ROOT)
        call.root = 0;
    if (call.op != XCCL_PREMUL_SUM) {
        call.scalar = 0;
        call.device_scalar = NULL;
    }
    status = check_numbers(row, &call, xccl_comm_size(comm));
    if (status == XCCL_OK && call.collective != XCCL_BARRIER && !xccl_is_exchange(call.collective))
        status = check_table(comm, xccl_collective_name(call.collective));
    if (status == XCCL_OK)
        *out = call;
    return status;
}

xccl_status xccl_call_check_pointer(xccl_device *device, const char *collective, const char *role,
                                    const void *pointer)
{
    if (!pointer)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the %s is NULL", collective, role);
    switch (xccl_pointer_locate(device, pointer)) {
    case XCCL_POINTER_DEVICE:
        return XCCL_OK;
    case XCCL_POINTER_OTHER_DEVICE:
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%s: the %s %p lies on another device than the communicator's, GPU %d",
                         collective, role, pointer, xccl_device_get_info(device)->ordinal);
    default:
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%s: the %s %p is a host pointer; the cuda backend needs GPU memory, such "
                         "as xccl_alloc's or cudaMalloc's",
                         collective, role, pointer);
    }
}

/* In place, a buffer of one shard is this rank's shard of the other. Any other overlap loses data.
 */
static xccl_status check_overlap(const char *collective, const xccl_flow *flow, int rank)
{
    uintptr_t send = (uintptr_t)flow->send;
    uintptr_t recv = (uintptr_t)flow->recv;
    uint64_t send_bytes = flow->send_stride ? flow->bytes : flow->shard;
    uint64_t recv_bytes = flow->recv_stride ? flow->bytes : flow->shard;
    bool disjoint = send + send_bytes <= recv || recv + recv_bytes <= send;
    bool in_place =
        send + (uint64_t)rank * flow->send_stride == recv + (uint64_t)rank * flow->recv_stride;
    if (disjoint || in_place)
        return XCCL_OK;
    return xccl_fail(
        XCCL_INVALID_ARGUMENT,
        "%s: the send buffer %p and the receive buffer %p overlap without being in place",
        collective, (const void *)flow->send, (void *)flow->recv);
}

xccl_status xccl_call_check_stream(xccl_device *device, const char *collective, xccl_stream stream)
{
    if (stream && xccl_device_get_info(device)->backend == XCCL_BACKEND_HOST)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the stream must be NULL on the host backend",
                         collective);
    return XCCL_OK;
}

xccl_status xccl_call_check_buffers(const xccl_comm *comm, const xccl_call *call)
{
    const char *name = xccl_collective_name(call->collective);
    xccl_device *device = xccl_comm_device(comm);
    int rank = xccl_comm_rank(comm);
    xccl_flow flow = xccl_flow_of(call, xccl_comm_size(comm));
    bool sends = flow.sources < 0 || flow.sources == rank;
    bool receives = flow.sinks < 0 || flow.sinks == rank;

    xccl_status status = xccl_call_check_stream(device, name, call->stream);
    if (status == XCCL_OK && sends)
        status = xccl_call_check_pointer(device, name, "send buffer", call->send);
    if (status == XCCL_OK && receives && !(sends && call->recv == call->send))
        status = xccl_call_check_pointer(device, name, "receive buffer", call->recv);
    if (status == XCCL_OK && call->device_scalar)
        status = xccl_call_check_pointer(device, name, "scalar", call->device_scalar);
    if (status == XCCL_OK && sends && receives)
        status = check_overlap(name, &flow, rank);
    if (status == XCCL_OK && sends)
        status = xccl_comm_check_quarantine(comm, call->send,
                                            flow.send_stride ? flow.bytes : flow.shard);
    if (status == XCCL_OK && receives)
        status = xccl_comm_check_quarantine(comm, call->recv,
                                            flow.recv_stride ? flow.bytes : flow.shard);
    if (status == XCCL_OK && call->device_scalar)
        status =
            xccl_comm_check_quarantine(comm, call->device_scalar, xccl_dtype_size(call->dtype));
    return status;
}
