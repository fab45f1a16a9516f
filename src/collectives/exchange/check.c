/* Checks sends, receives and all-to-all-v before anything is sent. */
#include "../validate.h"
#include "exchange.h"

#include <xccl/xccl.h>

#include <inttypes.h>

/* The sizes of all ranks' messages can be added without wrapping. */
static const uint64_t most_bytes = (uint64_t)1 << 52;

static xccl_status check_capacity(const xccl_call *call, const char *role, size_t rows,
                                  xccl_device *device, const void *buffer, uint64_t *bytes)
{
    size_t elements = call->layout->row_elements ? call->layout->row_elements : 1;
    uint64_t row_bytes = 0;
    if (__builtin_mul_overflow(elements, xccl_dtype_size(call->dtype), &row_bytes) ||
        row_bytes > most_bytes || __builtin_mul_overflow(rows, row_bytes, bytes) ||
        *bytes > most_bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "alltoallv: %zu rows of %zu %s overflow the size of the %s", rows,
                         elements, xccl_dtype_name(call->dtype), role);
    return rows ? xccl_call_check_pointer(device, "alltoallv", role, buffer) : XCCL_OK;
}

static bool overlap(const void *one, uint64_t one_bytes, const void *other, uint64_t other_bytes)
{
    return one && other && one_bytes && other_bytes &&
           (uintptr_t)one < (uintptr_t)other + other_bytes &&
           (uintptr_t)other < (uintptr_t)one + one_bytes;
}

static xccl_status check_arrays(const xccl_comm *comm, const xccl_call *call, uint64_t send_bytes,
                                uint64_t recv_bytes)
{
    const xccl_alltoallv_layout *layout = call->layout;
    const struct {
        const char *name;
        const uint64_t *array;
        bool required;
        bool written;
    } arrays[] = {
        {"array send_counts", layout->send_counts, true, false},
        {"array send_offsets", layout->send_offsets, true, false},
        {"array recv_offsets", layout->recv_offsets, false, false},
        {"array received_counts", layout->received_counts, true, true},
        {"array received_offsets", layout->received_offsets, false, true},
    };
    uint64_t bytes = (uint64_t)xccl_comm_size(comm) * sizeof(uint64_t);
    xccl_status status = XCCL_OK;
    for (size_t i = 0; status == XCCL_OK && i < sizeof arrays / sizeof *arrays; i++) {
        if (arrays[i].array || arrays[i].required)
            status = xccl_call_check_pointer(xccl_comm_device(comm), "alltoallv", arrays[i].name,
                                             arrays[i].array);
        if (status == XCCL_OK && (uintptr_t)arrays[i].array % sizeof(uint64_t) != 0)
            status = xccl_fail(XCCL_INVALID_ARGUMENT, "alltoallv: the %s is not aligned to 8 bytes",
                               arrays[i].name);
        bool in_recv = overlap(arrays[i].array, bytes, call->recv, recv_bytes);
        bool in_send = arrays[i].written && overlap(arrays[i].array, bytes, call->send, send_bytes);
        if (status == XCCL_OK && (in_recv || in_send))
            status = xccl_fail(XCCL_INVALID_ARGUMENT, "alltoallv: the %s overlaps the %s buffer",
                               arrays[i].name, in_recv ? "receive" : "send");
        if (status == XCCL_OK && arrays[i].array)
            status = xccl_comm_check_quarantine(comm, arrays[i].array, bytes);
        for (size_t earlier = 0; status == XCCL_OK && arrays[i].written && earlier < i; earlier++)
            if (overlap(arrays[i].array, bytes, arrays[earlier].array, bytes))
                status = xccl_fail(XCCL_INVALID_ARGUMENT,
                                   "alltoallv: the %s, which is written, overlaps the %s",
                                   arrays[i].name, arrays[earlier].name);
    }
    return status;
}

static xccl_status check_alltoallv(const xccl_comm *comm, const xccl_call *call)
{
    const xccl_alltoallv_layout *layout = call->layout;
    if (!layout)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "alltoallv: the layout is NULL");
    if (xccl_comm_size(comm) > XCCL_ALLTOALLV_RANKS)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "alltoallv: takes up to %d ranks, not %d; split the communicator",
                         XCCL_ALLTOALLV_RANKS, xccl_comm_size(comm));
    xccl_device *device = xccl_comm_device(comm);
    uint64_t send_bytes = 0;
    uint64_t recv_bytes = 0;
    xccl_status status =
        check_capacity(call, "send buffer", layout->send_capacity, device, call->send, &send_bytes);
    if (status == XCCL_OK)
        status = check_capacity(call, "receive buffer", layout->recv_capacity, device, call->recv,
                                &recv_bytes);
    if (status == XCCL_OK && overlap(call->send, send_bytes, call->recv, recv_bytes))
        status = xccl_fail(XCCL_INVALID_ARGUMENT,
                           "alltoallv: the send buffer %p and the receive buffer %p overlap",
                           call->send, call->recv);
    if (status == XCCL_OK)
        status = xccl_comm_check_quarantine(comm, call->send, send_bytes);
    if (status == XCCL_OK)
        status = xccl_comm_check_quarantine(comm, call->recv, recv_bytes);
    return status == XCCL_OK ? check_arrays(comm, call, send_bytes, recv_bytes) : status;
}

xccl_status xccl_exchange_check(const xccl_comm *comm, const xccl_call *call)
{
    const char *name = xccl_collective_name(call->collective);
    xccl_device *device = xccl_comm_device(comm);
    xccl_status status = xccl_call_check_stream(device, name, call->stream);
    if (status != XCCL_OK)
        return status;
    if (call->collective == XCCL_ALLTOALLV)
        return check_alltoallv(comm, call);
    if (call->count == 0)
        return XCCL_OK;
    const void *buffer = call->collective == XCCL_SEND ? call->send : call->recv;
    status = xccl_call_check_pointer(device, name, "buffer", buffer);
    return status == XCCL_OK ? xccl_comm_check_quarantine(
                                   comm, buffer, call->count * xccl_dtype_size(call->dtype))
                             : status;
}

static xccl_status check_own_pair(const xccl_transfer *receive, const xccl_transfer *send)
{
    if (receive->bytes != send->bytes)
        return xccl_fail(XCCL_MISMATCH,
                         "rank %d sends itself %" PRIu64 " bytes, but receives %" PRIu64,
                         send->peer, send->bytes, receive->bytes);
    if (send->from != receive->to && overlap(send->from, send->bytes, receive->to, send->bytes))
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "rank %d sends to itself from %p to %p, which overlap without being the "
                         "same",
                         send->peer, send->from, receive->to);
    return XCCL_OK;
}

xccl_status xccl_transfers_prepare(const xccl_comm *comm, xccl_transfer *transfers, size_t count)
{
    xccl_transfers_sort(transfers, count, xccl_comm_rank(comm), xccl_comm_size(comm));
    xccl_status status = XCCL_OK;
    for (size_t i = 0; status == XCCL_OK && i < count; i++) {
        if (transfers[i].distance != 0)
            continue;
        if (i + 1 == count || !xccl_transfers_share_class(&transfers[i], &transfers[i + 1]))
            return xccl_fail(XCCL_INVALID_USAGE,
                             "rank %d has a %s itself without its counterpart; put both between "
                             "xccl_group_start and xccl_group_end",
                             transfers[i].peer, transfers[i].sends ? "send to" : "receive from");
        status = check_own_pair(&transfers[i], &transfers[i + 1]);
        i++;
    }
    return status;
}
