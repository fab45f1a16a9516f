#include "later.h"

#include "group.h"

#include <string.h>

ncclResult_t ncclCommQueryProperties(ncclComm_t comm, ncclCommProperties_t *properties)
{
    if (!properties || properties->magic != NCCL_API_MAGIC || properties->size < sizeof *properties)
        return xccl_nccl_result(xccl_fail(
            XCCL_INVALID_ARGUMENT,
            "%s: the properties must start as NCCL_COMM_PROPERTIES_INITIALIZER", __func__));
    xccl_status status = xccl_nccl_hold_ready(__func__, comm);
    if (status != XCCL_OK)
        return xccl_nccl_result(status);
    size_t features = offsetof(ncclCommProperties_t, deviceApiSupport);
    memset((char *)properties + features, 0, properties->size - features);
    properties->rank = comm->rank;
    properties->nRanks = comm->size;
    properties->cudaDev = comm->ordinal;
    properties->nvmlDev = -1; /* xccl does not use NVML */
    xccl_nccl_let_go(comm);
    return ncclSuccess;
}

/* A config tunes NCCL's own algorithms, so it has no effect here. But a stream that waits for an
 * event which nobody records would run too early, so an event is refused. */
static ncclResult_t check_config(const char *function, const ncclCollConfig_t *config)
{
    xccl_status status = XCCL_OK;
    if (config && config->magic != NCCL_API_MAGIC)
        status = xccl_fail(XCCL_INVALID_ARGUMENT,
                           "%s: the config must start as NCCL_COLLCONFIG_INITIALIZER", function);
    else if (config && config->size >= sizeof *config && config->launchCompletionEvent)
        status =
            xccl_fail(XCCL_INVALID_USAGE,
                      "%s: xccl does not offer launchCompletionEvent; leave it NULL", function);
    return xccl_nccl_group_result(status);
}

ncclResult_t ncclAllReduceConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                 ncclRedOp_t op, ncclComm_t comm, xccl_stream stream,
                                 const ncclCollConfig_t *config)
{
    ncclResult_t result = check_config(__func__, config);
    return result == ncclSuccess ? ncclAllReduce(send, recv, count, type, op, comm, stream)
                                 : result;
}

ncclResult_t ncclReduceScatterConfig(const void *send, void *recv, size_t count,
                                     ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                                     xccl_stream stream, const ncclCollConfig_t *config)
{
    ncclResult_t result = check_config(__func__, config);
    return result == ncclSuccess ? ncclReduceScatter(send, recv, count, type, op, comm, stream)
                                 : result;
}

ncclResult_t ncclReduceConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                              ncclRedOp_t op, int root, ncclComm_t comm, xccl_stream stream,
                              const ncclCollConfig_t *config)
{
    ncclResult_t result = check_config(__func__, config);
    return result == ncclSuccess ? ncclReduce(send, recv, count, type, op, root, comm, stream)
                                 : result;
}

ncclResult_t ncclAllGatherConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                 ncclComm_t comm, xccl_stream stream,
                                 const ncclCollConfig_t *config)
{
    ncclResult_t result = check_config(__func__, config);
    return result == ncclSuccess ? ncclAllGather(send, recv, count, type, comm, stream) : result;
}

ncclResult_t ncclAlltoAllConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                ncclComm_t comm, xccl_stream stream, const ncclCollConfig_t *config)
{
    ncclResult_t result = check_config(__func__, config);
    return result == ncclSuccess ? ncclAlltoAll(send, recv, count, type, comm, stream) : result;
}

ncclResult_t ncclBroadcastConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                 int root, ncclComm_t comm, xccl_stream stream,
                                 const ncclCollConfig_t *config)
{
    ncclResult_t result = check_config(__func__, config);
    return result == ncclSuccess ? ncclBroadcast(send, recv, count, type, root, comm, stream)
                                 : result;
}

ncclResult_t ncclGatherConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                              int root, ncclComm_t comm, xccl_stream stream,
                              const ncclCollConfig_t *config)
{
    ncclResult_t result = check_config(__func__, config);
    return result == ncclSuccess ? ncclGather(send, recv, count, type, root, comm, stream) : result;
}

ncclResult_t ncclScatterConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                               int root, ncclComm_t comm, xccl_stream stream,
                               const ncclCollConfig_t *config)
{
    ncclResult_t result = check_config(__func__, config);
    return result == ncclSuccess ? ncclScatter(send, recv, count, type, root, comm, stream)
                                 : result;
}
