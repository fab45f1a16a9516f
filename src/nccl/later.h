/* Calls that NCCL added after 2.28, the version of our nccl.h. Frameworks that were built against a
 * later header make them without asking for the version first. The layouts are NCCL's. */
#ifndef XCCL_NCCL_LATER_H
#define XCCL_NCCL_LATER_H

#include <stdbool.h>
#include <stdint.h>

#include <xccl/nccl/nccl.h>
#include <xccl/types.h>

/* `size` is that of the caller's version, which may be longer. */
typedef struct ncclCommProperties {
    size_t size;
    unsigned int magic;
    unsigned int version;
    int rank;
    int nRanks;
    int cudaDev;
    int nvmlDev;
    bool deviceApiSupport; /* this and all later fields tell of features, and are 0 without them */
} ncclCommProperties_t;

typedef struct ncclCollConfig {
    size_t size;
    unsigned int magic;
    unsigned int version;
    void *ext;
    int minCTAs;
    int maxCTAs;
    int nvlsCTAs;
    int cgaClusterSize;
    const char *algSelection;
    int forceAlgSelection;
    int CTAPolicy;
    uint64_t userProfilerTag;
    void *launchCompletionEvent; /* from 2.32 */
} ncclCollConfig_t;

ncclResult_t ncclCommQueryProperties(ncclComm_t comm, ncclCommProperties_t *properties);

ncclResult_t ncclAllReduceConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                 ncclRedOp_t op, ncclComm_t comm, xccl_stream stream,
                                 const ncclCollConfig_t *config);
ncclResult_t ncclReduceScatterConfig(const void *send, void *recv, size_t count,
                                     ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                                     xccl_stream stream, const ncclCollConfig_t *config);
ncclResult_t ncclReduceConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                              ncclRedOp_t op, int root, ncclComm_t comm, xccl_stream stream,
                              const ncclCollConfig_t *config);
ncclResult_t ncclAllGatherConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                 ncclComm_t comm, xccl_stream stream,
                                 const ncclCollConfig_t *config);
ncclResult_t ncclAlltoAllConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                ncclComm_t comm, xccl_stream stream,
                                const ncclCollConfig_t *config);
ncclResult_t ncclBroadcastConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                                 int root, ncclComm_t comm, xccl_stream stream,
                                 const ncclCollConfig_t *config);
ncclResult_t ncclGatherConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                              int root, ncclComm_t comm, xccl_stream stream,
                              const ncclCollConfig_t *config);
ncclResult_t ncclScatterConfig(const void *send, void *recv, size_t count, ncclDataType_t type,
                               int root, ncclComm_t comm, xccl_stream stream,
                               const ncclCollConfig_t *config);

#endif
