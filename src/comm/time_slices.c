#include "comm/time_slices.h"

#include "platform/log.h"
#include "platform/random.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MPS_KNOWN_SINCE = 12030 };

typedef struct gpu_user {
    xccl_process_id process;
    uint8_t gpu[16];
    uint64_t lacks_mps; /* 0 where the driver is too old to say */
} gpu_user;

/* A rank with which `rank` takes turns, or -1. */
static int find_rival(const gpu_user *all, int size, int rank)
{
    for (int other = 0; all[rank].lacks_mps && other < size; other++)
        if (memcmp(all[other].gpu, all[rank].gpu, sizeof all->gpu) == 0 &&
            memcmp(&all[other].process, &all[rank].process, sizeof all->process) != 0)
            return other;
    return -1;
}

static void warn_if_first(const gpu_user *all, int size, int rank)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    for (int lower = 0; lower < rank; lower++)
        if (find_rival(all, size, lower) >= 0)
            return;
    int rival = find_rival(all, size, rank);
    if (rival < 0 || atomic_flag_test_and_set(&has_warned))
        return;
    char text[XCCL_ERROR_CAPACITY];
    (void)snprintf(text, sizeof text,
                   "ranks %d and %d share a GPU without MPS, so they run in turns and every call "
                   "takes milliseconds; give each rank a GPU, or start the job with `xccl run` or "
                   "after `nvidia-cuda-mps-control -d`",
                   rank, rival);
    xccl_log_slowness(text);
}

xccl_status xccl_comm_warn_of_time_slices(xccl_comm *comm)
{
    if (comm->config.backend != XCCL_BACKEND_CUDA || comm->topology.ranks_per_device == 1)
        return XCCL_OK;
    const xccl_device_info *info = xccl_device_get_info(comm->config.device);
    gpu_user mine = {.lacks_mps = !info->mps && info->driver_version >= MPS_KNOWN_SINCE};
    memcpy(mine.gpu, info->uuid, sizeof mine.gpu);
    void *all = NULL;
    xccl_status status = xccl_process_identify(&mine.process);
    status = xccl_comm_gather(comm, status, &mine, sizeof mine, &all);
    if (status == XCCL_OK)
        warn_if_first(all, comm->topology.size, comm->topology.rank);
    free(all);
    return status;
}
