/* What xccl makes of the GPUs of scripts/with-split-gpu. */
#include "nccl_ranks.h"

#include <stdlib.h>
#include <string.h>

MP_CASE(each_part_passes_for_a_gpu, .layouts = "2", .flags = MP_LISTED_LAYOUTS)
{
    enum { COUNT = 3001 };
    const char *link = getenv("SPLIT_GPU_LINK");
    if (!link)
        mp_skip("needs scripts/with-split-gpu");
    bool is_isolated = strcmp(link, "isolated") == 0;
    const xccl_topology *topology = xccl_comm_topology(test->comm);
    mp_equal(xccl_device_get_info(test->device)->ordinal, test->rank);
    mp_equal(topology->ranks_per_device, 1);
    mp_equal(topology->hosts, is_isolated ? test->size : 1);
    if (!is_isolated)
        mp_equal(topology->interconnect,
                 strcmp(link, "pcie") == 0 ? XCCL_INTERCONNECT_PCIE : XCCL_INTERCONNECT_NVLINK);

    int32_t *buffer = nccl_series(COUNT, test->rank, 1);
    mp_ok(xccl_allreduce(test->comm, buffer, buffer, COUNT, XCCL_INT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    nccl_check_series(buffer, COUNT, 1, test->size);
}
