#include "core/topology.h"

#include <xccl/error.h>

#include <stdlib.h>
#include <string.h>

static int most_ranks_on_a_device(const xccl_placement *placements, int size)
{
    int most = 0;
    for (int first = 0; first < size - most; first++) {
        int sharers = 0;
        for (int rank = first; rank < size; rank++)
            sharers += memcmp(placements[rank].device, placements[first].device,
                              sizeof placements->device) == 0;
        most = sharers > most ? sharers : most;
    }
    return most;
}

/* Leaves the size of host h in host_start[h + 1]. */
static xccl_status number_hosts(const xccl_placement *placements, int size, int *host_of,
                                int *local_rank_of, int *host_start, int *hosts)
{
    for (int rank = 0; rank < size; rank++) {
        int leader = placements[rank].leader;
        if (leader < 0 || leader > rank || placements[leader].leader != leader)
            return xccl_fail(XCCL_MISMATCH,
                             "the ranks disagree on who shares a host with rank %d; give ranks "
                             "that cannot map each other different values of XCCL_HOST_ID",
                             rank);
        if (leader == rank && *hosts == XCCL_MAX_HOSTS)
            return xccl_fail(XCCL_UNSUPPORTED, "a communicator spans at most %d hosts",
                             XCCL_MAX_HOSTS);
        host_of[rank] = leader == rank ? (*hosts)++ : host_of[leader];
        local_rank_of[rank] = host_start[host_of[rank] + 1]++;
        if (local_rank_of[rank] == XCCL_MAX_LOCAL_RANKS)
            return xccl_fail(XCCL_UNSUPPORTED,
                             "a communicator has at most %d ranks on a host, and the host of rank "
                             "%d has more",
                             XCCL_MAX_LOCAL_RANKS, leader);
    }
    return XCCL_OK;
}

xccl_status xccl_topology_build(const xccl_placement *placements, int size, int rank,
                                xccl_topology *out)
{
    int *host_of = calloc(4 * (size_t)size + XCCL_MAX_HOSTS + 1, sizeof(int));
    if (!host_of)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the topology of %d ranks", size);
    int *local_rank_of = host_of + size;
    int *by_host = local_rank_of + size;
    int *machine_of = by_host + size;
    int *host_start = machine_of + size;
    int hosts = 0;
    xccl_status status = number_hosts(placements, size, host_of, local_rank_of, host_start, &hosts);
    if (status != XCCL_OK) {
        free(host_of);
        return status;
    }

    for (int host = 0; host < hosts; host++)
        host_start[host + 1] += host_start[host];
    int processors = placements[0].processors;
    int machines = 0;
    for (int other = 0; other < size; other++) {
        int first = placements[other].machine;
        machine_of[other] = first == other ? machines++ : machine_of[first];
        by_host[host_start[host_of[other]] + local_rank_of[other]] = other;
        if (placements[other].processors < processors)
            processors = placements[other].processors;
    }
    int host = host_of[rank];
    *out = (xccl_topology){.rank = rank,
                           .size = size,
                           .host = host,
                           .hosts = hosts,
                           .local_rank = local_rank_of[rank],
                           .local_size = host_start[host + 1] - host_start[host],
                           .host_of = host_of,
                           .local_rank_of = local_rank_of,
                           .by_host = by_host,
                           .host_start = host_start,
                           .ranks_per_device = most_ranks_on_a_device(placements, size),
                           .processors = processors,
                           .machines = machines,
                           .machine_of = machine_of};
    return XCCL_OK;
}

void xccl_topology_free(xccl_topology *topology)
{
    free((void *)topology->host_of);
}
