#include "pairs.h"

#include <inttypes.h>
#include <stdlib.h>

#include <xccl/xccl.h>

#include "rally.h"

/* As the collectives do: the device's memory within a host, and pinned memory between hosts. */
static xccl_status connect_pair(xccl_comm *pair, xccl_rally_arguments *arguments)
{
    bool is_local = xccl_comm_topology(pair)->hosts == 1;
    int peer = 1 - xccl_comm_rank(pair);
    size_t bytes = sizeof *arguments->court;
    void *court = NULL;
    xccl_status status =
        (is_local ? xccl_alloc : xccl_alloc_host)(xccl_comm_device(pair), bytes, &court);
    *arguments = (xccl_rally_arguments){.court = court, .serves = peer == 1};
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(pair), status);
    if (status != XCCL_OK)
        return status;
    if (is_local) {
        xccl_mesh *mesh = NULL;
        xccl_mesh_handle all;
        status = xccl_mesh_create(pair, court, bytes, court, bytes, &mesh);
        if (status == XCCL_OK && (status = xccl_mesh_get_handle(mesh, &all)) == XCCL_OK)
            arguments->memory = all.to + peer;
        return status;
    }
    xccl_port_mesh *ports = NULL;
    xccl_port_mesh_handle all;
    status = xccl_port_mesh_create(pair, court, bytes, court, bytes, NULL, &ports);
    if (status == XCCL_OK && (status = xccl_port_mesh_get_handle(ports, &all)) == XCCL_OK)
        arguments->port = all.to + peer;
    return status;
}

static int compare_times(const void *one, const void *other)
{
    uint64_t first = *(const uint64_t *)one;
    uint64_t second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

static xccl_status play(xccl_comm *pair, xccl_kernel *kernel, const xccl_rally_arguments *arguments,
                        float *microseconds)
{
    const xccl_launch_config launch = {.struct_size = sizeof launch, .blocks = 1, .threads = 1};
    xccl_rally_court court = {0};
    xccl_status status = xccl_launch(kernel, &launch, arguments);
    if (status == XCCL_OK)
        status = xccl_comm_synchronize(pair, NULL);
    if (status == XCCL_OK)
        status = xccl_memcpy(xccl_comm_device(pair), &court, arguments->court, sizeof court);
    if (status == XCCL_OK && court.wrong)
        status = xccl_fail(XCCL_MISMATCH, "%" PRIu64 " words came wrong", court.wrong);
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(pair), status);
    /* The median leaves out the first set, which waits for the peer's launch. */
    qsort(court.nanoseconds, XCCL_RALLY_SETS, sizeof *court.nanoseconds, compare_times);
    uint64_t median = court.nanoseconds[XCCL_RALLY_SETS / 2];
    if (status == XCCL_OK)
        *microseconds = (float)median / (2e3F * XCCL_RALLY_ROUNDS);
    return status;
}

static void test_pair(xccl_comm *comm, xccl_kernel *kernel, int peer, xccl_survey *survey,
                      xccl_pair_result *result)
{
    int rank = xccl_comm_rank(comm);
    int lower = rank < peer ? rank : peer;
    xccl_peer_info info = {0};
    xccl_comm_get_peer(comm, peer, &info);
    *result = (xccl_pair_result){info.transport, -1};

    /* The others wait for this pair in the next round, so it must give up before they do. */
    const xccl_comm_config config = {.struct_size = sizeof config,
                                     .flags = XCCL_COMM_PRIMITIVES_ONLY,
                                     .timeout_seconds =
                                         xccl_comm_get_config(comm)->timeout_seconds / 3};
    xccl_comm *pair = NULL;
    xccl_rally_arguments arguments = {0};
    xccl_status status =
        xccl_comm_split(comm, peer == rank ? XCCL_NO_COLOR : lower, 0, &config, &pair);
    if (status == XCCL_OK && pair)
        status = connect_pair(pair, &arguments);
    if (status == XCCL_OK && pair)
        status = play(pair, kernel, &arguments, &result->microseconds);
    if (status != XCCL_OK && rank < peer)
        xccl_survey_note(survey,
                         xccl_fail(status,
                                   "the pair of ranks %d and %d failed (as its ranks 0 and 1): %s",
                                   rank, peer, xccl_last_error()));
    xccl_comm_destroy(pair);
    xccl_free(arguments.court);
}

xccl_status xccl_pairs_test(xccl_comm *comm, xccl_survey *survey, xccl_pair_result *row)
{
    int size = xccl_comm_size(comm);
    xccl_kernel *kernel = NULL;
    xccl_status status = xccl_kernel_load(xccl_comm_device(comm), &xccl_rally, &kernel);
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), status);
    for (int round = 0; round < size && status == XCCL_OK; round++) {
        int peer = xccl_pairs_opponent(xccl_comm_rank(comm), size, round);
        test_pair(comm, kernel, peer, survey, &row[peer]);
        status = xccl_comm_status(comm);
    }
    xccl_kernel_unload(kernel);
    return status;
}
