/* Collectives, sends and receives. */
#include "group.h"
#include "operation.h"

/* A send or receive of nothing is dropped, so its partner may make one or leave it out. */
static xccl_status submit_held(const char *function, ncclComm_t comm, const xccl_call *call)
{
    if (call->collective != XCCL_SEND && call->collective != XCCL_RECV)
        return xccl_nccl_submit(comm, call);
    if (call->root < 0 || call->root >= comm->size)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: peer %d is not one of the %d ranks", function,
                         call->root, comm->size);
    return call->count > 0 ? xccl_nccl_submit(comm, call) : XCCL_OK;
}

static ncclResult_t submit(const char *function, xccl_collective collective, const void *send,
                           void *recv, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                           ncclComm_t comm, xccl_stream stream)
{
    xccl_status status = xccl_nccl_hold_ready(function, comm);
    if (status != XCCL_OK)
        return xccl_nccl_group_result(status);
    xccl_call call = {.struct_size = sizeof call,
                      .collective = collective,
                      .root = root,
                      .send = send,
                      .recv = recv,
                      .count = count,
                      .stream = stream};
    /* Programs that only want to connect receive from several peers into one dummy buffer. */
    call.flags = collective == XCCL_RECV ? XCCL_CALL_MAY_OVERWRITE : 0;
    status = xccl_nccl_set_arithmetic(function, comm, type, op, &call);
    if (status == XCCL_OK)
        status = submit_held(function, comm, &call);
    xccl_nccl_let_go(comm);
    return xccl_nccl_group_result(status);
}

ncclResult_t ncclAllReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_ALLREDUCE, send, recv, count, type, op, 0, comm, stream);
}

ncclResult_t ncclAlltoAll(const void *send, void *recv, size_t count_per_rank, ncclDataType_t type,
                          ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_ALLTOALL, send, recv, count_per_rank, type, ncclSum, 0, comm,
                  stream);
}

ncclResult_t ncclAllToAll(const void *send, void *recv, size_t count_per_rank, ncclDataType_t type,
                          ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_ALLTOALL, send, recv, count_per_rank, type, ncclSum, 0, comm,
                  stream);
}

ncclResult_t ncclAllGather(const void *send, void *recv, size_t count_per_rank, ncclDataType_t type,
                           ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_ALLGATHER, send, recv, count_per_rank, type, ncclSum, 0, comm,
                  stream);
}

ncclResult_t ncclReduceScatter(const void *send, void *recv, size_t count_per_rank,
                               ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                               xccl_stream stream)
{
    return submit(__func__, XCCL_REDUCE_SCATTER, send, recv, count_per_rank, type, op, 0, comm,
                  stream);
}

ncclResult_t ncclBroadcast(const void *send, void *recv, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_BROADCAST, send, recv, count, type, ncclSum, root, comm, stream);
}

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       xccl_stream stream)
{
    return submit(__func__, XCCL_BROADCAST, buffer, buffer, count, type, ncclSum, root, comm,
                  stream);
}

ncclResult_t ncclReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_REDUCE, send, recv, count, type, op, root, comm, stream);
}

ncclResult_t ncclGather(const void *send, void *recv, size_t count_per_rank, ncclDataType_t type,
                        int root, ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_GATHER, send, recv, count_per_rank, type, ncclSum, root, comm,
                  stream);
}

ncclResult_t ncclScatter(const void *send, void *recv, size_t count_per_rank, ncclDataType_t type,
                         int root, ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_SCATTER, send, recv, count_per_rank, type, ncclSum, root, comm,
                  stream);
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, xccl_stream stream)
{
    return submit(__func__, XCCL_SEND, send, NULL, count, type, ncclSum, peer, comm, stream);
}

ncclResult_t ncclRecv(void *recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      xccl_stream stream)
{
    return submit(__func__, XCCL_RECV, NULL, recv, count, type, ncclSum, peer, comm, stream);
}

ncclResult_t ncclAllToAllv(const void *send, const size_t *send_counts, const size_t *send_offsets,
                           void *recv, const size_t *recv_counts, const size_t *recv_offsets,
                           ncclDataType_t type, ncclComm_t comm, xccl_stream stream)
{
    if (!send_counts || !send_offsets || !recv_counts || !recv_offsets)
        return xccl_nccl_group_result(
            xccl_nccl_require(__func__, "an array of counts or offsets", NULL));
    xccl_status status = xccl_nccl_hold_ready(__func__, comm);
    if (status != XCCL_OK)
        return xccl_nccl_group_result(status);
    int size = comm->size;
    xccl_nccl_let_go(comm);

    ncclResult_t result = ncclGroupStart();
    if (result != ncclSuccess)
        return result;
    size_t element = xccl_dtype_size((xccl_dtype)type);
    for (int peer = 0; peer < size && result == ncclSuccess; peer++) {
        const void *from = send ? (const char *)send + send_offsets[peer] * element : NULL;
        void *to = recv ? (char *)recv + recv_offsets[peer] * element : NULL;
        result = submit(__func__, XCCL_SEND, from, NULL, send_counts[peer], type, ncclSum, peer,
                        comm, stream);
        if (result == ncclSuccess)
            result = submit(__func__, XCCL_RECV, NULL, to, recv_counts[peer], type, ncclSum, peer,
                            comm, stream);
    }
    ncclResult_t ended = ncclGroupEnd();
    return result == ncclSuccess ? ended : result;
}
