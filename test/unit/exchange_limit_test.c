/* The most ranks of an all-to-all-v, on a communicator of one that claims to have more. */
#include "core/comm.h"
#include "suite.h"

#include <xccl/xccl.h>

/* A group checks its calls, and launches none if it is discarded. */
static xccl_status check_with(xccl_comm *comm, int size)
{
    static uint64_t arrays[3][XCCL_MAX_RANKS];
    xccl_alltoallv_layout layout = {.struct_size = sizeof layout,
                                    .send_counts = arrays[0],
                                    .send_offsets = arrays[1],
                                    .received_counts = arrays[2]};
    unit_ok(xccl_group_start());
    comm->topology.size = size;
    xccl_status status = xccl_alltoallv(comm, NULL, NULL, &layout, XCCL_INT8, NULL);
    comm->topology.size = 1;
    unit_ok(xccl_group_discard());
    return status;
}

START_TEST(alltoallv_names_its_most_ranks)
{
    xccl_comm_config config = {.struct_size = sizeof config, .backend = XCCL_BACKEND_HOST};
    xccl_comm *comm = NULL;
    unit_ok(xccl_comm_create_from_env(&config, &comm));
    unit_fails(check_with(comm, 257), XCCL_UNSUPPORTED, "up to 256 ranks, not 257");
    unit_ok(check_with(comm, 256));
    unit_ok(xccl_comm_destroy(comm));
}
END_TEST

UNIT_SUITE(exchange_limit)
{
    tcase_add_test(tests, alltoallv_names_its_most_ranks);
}
