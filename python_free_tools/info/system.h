/* What the kernel tells of the machine and of this process's limits. */
#ifndef XCCL_TOOL_INFO_SYSTEM_H
#define XCCL_TOOL_INFO_SYSTEM_H

#include <xccl/types.h>

#define XCCL_NO_LIMIT INT64_MAX

typedef struct xccl_system {
    char host_name[72];
    int cpus; /* that this process may use */
    int numa_nodes;
    int64_t memlock_bytes;
    int64_t open_files;
    bool has_gpu;         /* the kernel has a driver for one, whatever the library sees */
    bool has_rdma_device; /* likewise */
} xccl_system;

xccl_system xccl_system_read(void);

/* Whether this process may run on a NUMA node. True if that cannot be told. */
bool xccl_system_may_run_on(int node);

#endif
