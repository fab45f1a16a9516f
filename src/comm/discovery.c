#include "comm/discovery.h"

#include "comm/peer_trial.h"
#include "runtime/share.h"
#include "transport/ipc.h"

#include <xccl/settings.h>

#include <stdlib.h>
#include <string.h>

/* What a rank says of its device. */
typedef struct offer {
    xccl_placement placement;
    bool allows_access;
    bool allows_atomics;
    bool has_fabric;
    bool has_switch; /* multicast, which only an NVSwitch gives */
} offer;

typedef struct discovery {
    xccl_comm *comm;
    int rank;
    int size;
    void *ipc;
    const xccl_introduction *introductions;
    offer *offers;
    int32_t *group_of;
    xccl_placement *placements;
} discovery;

static bool have_one_host_id(const discovery *self, int one, int other)
{
    const xccl_introduction *all = self->introductions;
    return memcmp(&all[one].host_id, &all[other].host_id, sizeof all->host_id) == 0;
}

static xccl_status find_machine(const discovery *self, int32_t *out)
{
    *out = self->rank;
    for (int peer = 0; peer < self->rank; peer++) {
        bool reached = false;
        xccl_status status = have_one_host_id(self, peer, self->rank)
                                 ? xccl_ipc_probe(self->ipc, peer, &reached)
                                 : XCCL_OK;
        if (reached)
            *out = peer;
        if (reached || status != XCCL_OK)
            return status;
    }
    return XCCL_OK;
}

static xccl_status make_offer(const discovery *self, offer *out)
{
    xccl_device *device = self->comm->config.device;
    const xccl_device_info *info = xccl_device_get_info(device);
    int64_t access = 1;
    int64_t atomics = 1;
    xccl_status status = xccl_setting_integer("XCCL_PEER_ACCESS", &access);
    if (status == XCCL_OK)
        status = xccl_setting_integer("XCCL_PEER_ATOMICS", &atomics);
    *out = (offer){.placement.processors = info->processors,
                   .allows_access = access != 0,
                   .allows_atomics = atomics != 0,
                   .has_fabric = access != 0 && xccl_device_has_fabric(device),
                   .has_switch = info->multicast};
    memcpy(out->placement.device,
           info->backend == XCCL_BACKEND_CUDA ? info->uuid
                                              : self->introductions[self->rank].machine.bytes,
           sizeof out->placement.device);
    return status == XCCL_OK ? find_machine(self, &out->placement.machine) : status;
}

/* Makes each machine a group. */
static xccl_status group_by_machine(discovery *self)
{
    for (int rank = 0; rank < self->size; rank++) {
        int machine = self->offers[rank].placement.machine;
        if (machine < 0 || machine > rank || self->offers[machine].placement.machine != machine)
            return xccl_fail(XCCL_MISMATCH,
                             "the ranks disagree on who shares a machine with rank %d; give ranks "
                             "that cannot reach each other different values of XCCL_HOST_ID",
                             rank);
        self->placements[rank] = self->offers[rank].placement;
        self->group_of[rank] = machine;
    }
    xccl_rank_group group;
    for (int rank = 0; rank < self->size; rank++)
        if (self->group_of[rank] == rank &&
            !xccl_rank_group_of(self->group_of, self->size, rank, &group))
            return xccl_fail(XCCL_UNSUPPORTED,
                             "a communicator has at most %d ranks on a host, and the host of rank "
                             "%d has more",
                             XCCL_MAX_LOCAL_RANKS, rank);
    return XCCL_OK;
}

static bool are_on_one_machine(const discovery *self, int one, int other)
{
    return self->placements[one].machine == self->placements[other].machine;
}

static bool are_on_one_device(const discovery *self, int one, int other)
{
    /* The host backend's device is the machine, even for a rank that could not read its id. */
    if (self->comm->config.backend == XCCL_BACKEND_HOST)
        return are_on_one_machine(self, one, other);
    return memcmp(self->placements[one].device, self->placements[other].device,
                  sizeof self->placements->device) == 0;
}

static bool leads_fabric_machine(const discovery *self, int rank)
{
    return self->placements[rank].machine == rank && self->offers[rank].has_fabric;
}

/* Containers that share a GPU stay apart, as they would without a fabric. */
static bool may_share_rack(const discovery *self, int one, int other)
{
    return leads_fabric_machine(self, one) && leads_fabric_machine(self, other) &&
           have_one_host_id(self, one, other) && !are_on_one_device(self, one, other);
}

static bool may_have_racks(const discovery *self)
{
    for (int one = 0; one < self->size; one++)
        for (int other = 0; leads_fabric_machine(self, one) && other < one; other++)
            if (may_share_rack(self, one, other))
                return true;
    return false;
}

/* The first rank of each machine looks for the first machine whose memory it can map. */
static xccl_status group_by_rack(discovery *self, const xccl_peer_trial_state *trial)
{
    int32_t first = 0;
    while (first < self->rank &&
           !(may_share_rack(self, self->rank, first) && xccl_peer_trial_can_map(trial, first)))
        first++;
    void *gathered = NULL;
    xccl_status status = xccl_comm_gather(self->comm, XCCL_OK, &first, sizeof first, &gathered);
    if (status != XCCL_OK)
        return status;
    const int32_t *firsts = gathered;
    int sizes[XCCL_MAX_RANKS] = {0};
    for (int rank = 0; rank < self->size; rank++)
        sizes[self->placements[rank].machine]++;
    for (int rank = 0; rank < self->size; rank++) {
        int machine = self->placements[rank].machine;
        int rack = firsts[rank] >= 0 && firsts[rank] < rank ? self->group_of[firsts[rank]] : rank;
        if (machine != rank) {
            self->group_of[rank] = self->group_of[machine];
        } else if (rack != rank && sizes[rack] + sizes[rank] <= XCCL_MAX_LOCAL_RANKS) {
            self->group_of[rank] = rack;
            sizes[rack] += sizes[rank];
        }
    }
    free(gathered);
    return XCCL_OK;
}

/* What this rank expects of `peer` before any test. Of NVLink the driver tells only that it has
 * atomics, and nothing of a GPU that this process does not see. */
static xccl_pair expect(const discovery *self, int peer)
{
    const offer *mine = &self->offers[self->rank];
    const offer *theirs = &self->offers[peer];
    xccl_device *device = self->comm->config.device;
    bool has_gpus = self->comm->config.backend == XCCL_BACKEND_CUDA;
    bool allows_access = mine->allows_access || peer == self->rank;
    if (are_on_one_device(self, self->rank, peer) && are_on_one_machine(self, self->rank, peer))
        return (xccl_pair){allows_access || has_gpus ? XCCL_PAIR_SAME_DEVICE : XCCL_PAIR_DISABLED,
                           XCCL_INTERCONNECT_SHARED, mine->allows_atomics};
    bool is_far = !are_on_one_machine(self, self->rank, peer);
    bool atomics = is_far || xccl_device_has_atomics_with(device, theirs->placement.device);
    bool is_nvlink = atomics || (mine->has_switch && theirs->has_switch);
    return (xccl_pair){allows_access && theirs->allows_access ? XCCL_PAIR_PASSED
                                                              : XCCL_PAIR_DISABLED,
                       is_nvlink ? XCCL_INTERCONNECT_NVLINK : XCCL_INTERCONNECT_PCIE,
                       atomics && mine->allows_atomics};
}

static bool has_separate_gpus(const discovery *self)
{
    for (int rank = 0; rank < self->size; rank++)
        if (!are_on_one_device(self, rank, self->placements[rank].machine))
            return true;
    return false;
}

static void keep_own_pairs(const discovery *self, const xccl_pair_row *rows,
                           const xccl_rank_group *group)
{
    xccl_pair *pairs = self->comm->pairs;
    for (int peer = 0; peer < self->size; peer++)
        pairs[peer] = (xccl_pair){XCCL_PAIR_APART, XCCL_INTERCONNECT_NETWORK, false};
    int own = 0;
    while (group->ranks[own] != self->rank)
        own++;
    for (int place = 0; place < group->size; place++) {
        int peer = group->ranks[place];
        pairs[peer] = xccl_pair_between(rows, group, own, place);
        if (peer > self->rank && (pairs[peer].test == XCCL_PAIR_LOST_WRITES ||
                                  pairs[peer].test == XCCL_PAIR_WRONG_READS))
            xccl_log(XCCL_LOG_WARN,
                     "the driver offers peer access between the GPUs of ranks %d and %d, but it "
                     "fails its test, so they work through host memory; check the IOMMU and ACS",
                     self->rank, peer);
    }
}

/* `trial` is NULL where no pair needs one. */
static xccl_status form_hosts(discovery *self, const xccl_peer_trial_state *trial, xccl_pair *worst)
{
    xccl_rank_group group;
    xccl_rank_group_of(self->group_of, self->size, self->rank, &group);
    xccl_pair_row row = {0};
    for (int place = 0; place < group.size; place++)
        row.with[place] = expect(self, group.ranks[place]);
    void *rows = NULL;
    xccl_status status = trial ? xccl_peer_trial_run(trial, &group, &row) : XCCL_OK;
    status = xccl_comm_gather(self->comm, status, &row, sizeof row, &rows);
    if (status != XCCL_OK)
        return status;
    *worst = xccl_pairs_form_hosts(rows, self->group_of, self->size, self->placements);
    keep_own_pairs(self, rows, &group);
    free(rows);
    return XCCL_OK;
}

static xccl_status test_pairs(discovery *self, xccl_pair *worst)
{
    bool has_racks = may_have_racks(self);
    if (!has_racks && !has_separate_gpus(self))
        return form_hosts(self, NULL, worst);
    xccl_ipc_offer_fabric(self->ipc, has_racks);
    xccl_peer_trial_state trial;
    xccl_status status = xccl_peer_trial_open(self->comm, &trial);
    if (status == XCCL_OK && has_racks)
        status = group_by_rack(self, &trial);
    if (status == XCCL_OK)
        status = form_hosts(self, &trial, worst);
    xccl_peer_trial_close(&trial);
    return status;
}

/* From now on the transport maps only what the test has vouched for. */
static void limit_reach(const discovery *self)
{
    xccl_comm *comm = self->comm;
    bool has_rack = false;
    for (int peer = 0; peer < self->size; peer++) {
        has_rack |= !are_on_one_machine(self, peer, self->placements[peer].leader);
        if (xccl_comm_shares_machine(comm, peer) && !xccl_comm_shares_host(comm, peer))
            xccl_ipc_set_reach(self->ipc, peer, XCCL_IPC_HOST_MEMORY);
        else if (xccl_comm_shares_machine(comm, peer) && peer != self->rank &&
                 !comm->topology.peer_atomics)
            xccl_ipc_set_reach(self->ipc, peer, XCCL_IPC_NO_ATOMICS);
    }
    xccl_ipc_offer_fabric(self->ipc, has_rack);
}

static xccl_status discover(discovery *self)
{
    xccl_status status = group_by_machine(self);
    if (status != XCCL_OK)
        return status;
    for (int peer = 0; peer < self->size; peer++)
        if (!are_on_one_machine(self, self->rank, peer))
            xccl_ipc_set_reach(self->ipc, peer, XCCL_IPC_FABRIC);
    xccl_topology *topology = &self->comm->topology;
    xccl_pair worst = {0};
    status = test_pairs(self, &worst);
    if (status == XCCL_OK)
        status = xccl_topology_build(self->placements, self->size, self->rank, topology);
    if (status != XCCL_OK)
        return status;
    topology->interconnect = (xccl_interconnect)worst.interconnect;
    topology->peer_atomics = worst.atomics;
    limit_reach(self);
    return XCCL_OK;
}

xccl_status xccl_comm_discover(xccl_comm *comm, const xccl_introduction *all)
{
    size_t size = (size_t)comm->topology.size;
    discovery self = {.comm = comm,
                      .rank = comm->topology.rank,
                      .size = comm->topology.size,
                      .ipc = comm->carriers[XCCL_TRANSPORT_IPC].transport,
                      .introductions = all,
                      .group_of = calloc(size, sizeof(int32_t)),
                      .placements = calloc(size, sizeof(xccl_placement))};
    comm->pairs = calloc(size, sizeof *comm->pairs);
    bool has_room = self.group_of && self.placements && comm->pairs;
    offer mine = {0};
    void *offers = NULL;
    xccl_status status =
        has_room ? make_offer(&self, &mine)
                 : xccl_fail(XCCL_NO_MEMORY, "no memory for the topology of %zu ranks", size);
    status = xccl_comm_gather(comm, status, &mine, sizeof mine, &offers);
    self.offers = offers;
    if (status == XCCL_OK && has_room)
        status = discover(&self);
    free(offers);
    free(self.placements);
    free(self.group_of);
    return status;
}
