#include "transport/ipc.h"

#include "platform/socket.h"
#include "transport/ipc_lane.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct neighbour {
    pthread_mutex_t lock;
    int socket;          /* for shares; -1 until needed */
    xccl_ipc_lane *lane; /* NULL until needed */
    xccl_ipc_reach reach;
} neighbour;

typedef struct ipc {
    xccl_transport_setup setup;
    xccl_ipc_regions regions;
    xccl_ipc_service *service;
    bool offers_fabric;
    neighbour peers[]; /* [size] */
} ipc;

/* Peers take the end of the service as proof that this rank writes to their memory no more, so
 * every target must be detached by now. */
static void close_ipc(void *transport)
{
    ipc *self = transport;
    xccl_ipc_service_stop(self->service);
    for (int peer = 0; peer < self->setup.size; peer++) {
        xccl_ipc_lane_destroy(self->peers[peer].lane);
        xccl_socket_close(self->peers[peer].socket);
        pthread_mutex_destroy(&self->peers[peer].lock);
    }
    pthread_mutex_destroy(&self->regions.lock);
    free(self);
}

static xccl_status register_range(void *transport, const xccl_range *range, void **registration,
                                  xccl_blob *key)
{
    ipc *self = transport;
    xccl_ipc_region *region = NULL;
    xccl_status status = xccl_ipc_region_add(&self->regions, self->setup.device, range, &region);
    if (status != XCCL_OK)
        return status;
    key->bytes = sizeof region->number;
    memcpy(key->data, &region->number, sizeof region->number);
    xccl_fabric_share fabric;
    if (self->offers_fabric && xccl_export_to_fabric(region->exported, &fabric)) {
        memcpy(key->data + key->bytes, &fabric, sizeof fabric);
        key->bytes += sizeof fabric;
    }
    *registration = region;
    return XCCL_OK;
}

static void deregister_range(void *registration)
{
    xccl_ipc_region_remove(registration);
}

static xccl_status find_lane(ipc *self, int peer, xccl_ipc_lane **out)
{
    neighbour *other = &self->peers[peer];
    pthread_mutex_lock(&other->lock);
    xccl_status status =
        other->lane ? XCCL_OK : xccl_ipc_lane_create(&self->setup, peer, &other->lane);
    *out = other->lane;
    pthread_mutex_unlock(&other->lock);
    return status;
}

/* Maps the share if that is possible, and if not, keeps the reason for whoever asks to map it. */
static xccl_status open_target(ipc *self, int peer, const xccl_share *share, const int *descriptors,
                               xccl_ipc_target *target)
{
    void *address = NULL;
    xccl_ipc_reach reach = self->peers[peer].reach;
    /* The driver might well map it, and then lose the writes. */
    target->refusal =
        share->on_gpu && reach == XCCL_IPC_HOST_MEMORY
            ? xccl_fail(XCCL_UNSUPPORTED, "this GPU does not reach that of rank %d", peer)
            : xccl_import_open(self->setup.device, share, descriptors, share->descriptors,
                               &target->import, &address);
    target->address = address;
    target->on_gpu = share->on_gpu;
    if (target->refusal != XCCL_OK) {
        target->reason = strdup(xccl_last_error());
        if (!target->reason)
            return target->refusal;
    }
    if (reach == XCCL_IPC_FABRIC)
        return XCCL_OK;
    /* Nothing keeps private host memory alive, and only its owner knows that it is registered. */
    target->is_relayed = !target->import || (share->kind == XCCL_SHARE_PRIVATE && !share->on_gpu);
    target->relays_adds = target->is_relayed || (share->on_gpu && reach == XCCL_IPC_NO_ATOMICS);
    return target->relays_adds ? xccl_ipc_lane_open_relay(target->lane) : XCCL_OK;
}

static xccl_status ask_share(ipc *self, int peer, uint64_t region, xccl_share *share,
                             int *descriptors)
{
    neighbour *other = &self->peers[peer];
    pthread_mutex_lock(&other->lock);
    xccl_status status =
        xccl_ipc_ask_share(&self->setup, peer, &other->socket, region, share, descriptors);
    pthread_mutex_unlock(&other->lock);
    return status;
}

xccl_status xccl_ipc_offer_descriptor(void *transport, int descriptor, void **registration,
                                      uint64_t *number)
{
    ipc *self = transport;
    xccl_ipc_region *region = NULL;
    xccl_status status = xccl_ipc_region_add_descriptor(&self->regions, descriptor, &region);
    if (status == XCCL_OK) {
        *registration = region;
        *number = region->number;
    }
    return status;
}

xccl_status xccl_ipc_fetch_descriptor(void *transport, int peer, uint64_t number, int *out)
{
    xccl_share share;
    int descriptors[XCCL_SHARE_MAX_DESCRIPTORS];
    xccl_status status = ask_share(transport, peer, number, &share, descriptors);
    if (status != XCCL_OK)
        return status;
    if (share.descriptors == 0)
        return xccl_fail(XCCL_MISMATCH, "rank %d offers no descriptor", peer);
    for (uint32_t i = 1; i < share.descriptors; i++)
        close(descriptors[i]);
    *out = descriptors[0];
    return XCCL_OK;
}

static xccl_status fetch_target(ipc *self, int peer, uint64_t bytes, xccl_ipc_target *target)
{
    xccl_share share;
    int descriptors[XCCL_SHARE_MAX_DESCRIPTORS];
    xccl_status status = ask_share(self, peer, target->region, &share, descriptors);
    if (status != XCCL_OK)
        return status;

    if (share.bytes == bytes)
        status = open_target(self, peer, &share, descriptors, target);
    else
        status = xccl_fail(XCCL_INVALID_ARGUMENT,
                           "a serialised memory is damaged: rank %d registered another size", peer);
    for (uint32_t i = 0; i < share.descriptors; i++)
        close(descriptors[i]);
    return status;
}

static xccl_status read_fabric_target(ipc *self, int peer, const xccl_blob *key, uint64_t bytes,
                                      xccl_ipc_target *target)
{
    xccl_fabric_share fabric;
    if (key->bytes != sizeof target->region + sizeof fabric)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "rank %d is on another machine, and this memory has no fabric handle; "
                         "allocate it with xccl_alloc or ncclMemAlloc",
                         peer);
    memcpy(&fabric, key->data + sizeof target->region, sizeof fabric);
    xccl_share share = xccl_share_from_fabric(&fabric, bytes);
    return open_target(self, peer, &share, NULL, target);
}

static void detach(void *attached)
{
    xccl_ipc_target *target = attached;
    if (target->import)
        xccl_ipc_lane_finish_copies(target->lane);
    xccl_import_close(target->import);
    free(target->reason);
    free(target);
}

static xccl_status attach(void *transport, int peer, const xccl_blob *key, uint64_t bytes,
                          void **out)
{
    ipc *self = transport;
    if (key->bytes < sizeof(uint64_t))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "a serialised memory has a damaged ipc key");
    xccl_ipc_target *target = calloc(1, sizeof *target);
    if (!target)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to reach the memory of rank %d", peer);
    memcpy(&target->region, key->data, sizeof target->region);
    xccl_status status = find_lane(self, peer, &target->lane);
    if (status == XCCL_OK)
        status = self->peers[peer].reach == XCCL_IPC_FABRIC
                     ? read_fabric_target(self, peer, key, bytes, target)
                     : fetch_target(self, peer, bytes, target);
    if (status == XCCL_OK)
        *out = target;
    else
        detach(target);
    return status;
}

xccl_status xccl_ipc_map(void *target, void **out)
{
    const xccl_ipc_target *attached = target;
    if (!attached->import)
        return xccl_fail(attached->refusal, "%s", attached->reason);
    *out = attached->address;
    return XCCL_OK;
}

xccl_status xccl_ipc_prepare_copies(void *endpoint)
{
    return xccl_ipc_lane_open_copier(endpoint);
}

static xccl_status post(void *transport, int peer, const xccl_connection_config *config,
                        void **endpoint, xccl_blob *mine)
{
    (void)config;
    xccl_ipc_lane *lane = NULL;
    xccl_status status = find_lane(transport, peer, &lane);
    *endpoint = lane;
    mine->bytes = 0;
    return status;
}

/* The ends have nothing to tell each other: a service's address follows from its rank. */
static xccl_status complete(void *endpoint, const xccl_blob *theirs)
{
    (void)endpoint;
    (void)theirs;
    return XCCL_OK;
}

xccl_status xccl_ipc_probe(void *transport, int peer, bool *reached)
{
    ipc *self = transport;
    xccl_status status = xccl_ipc_dial(&self->setup, peer, &self->peers[peer].socket);
    *reached = status == XCCL_OK;
    return status == XCCL_PEER_FAILED ? xccl_health_check(self->setup.health) : status;
}

void xccl_ipc_set_reach(void *transport, int peer, xccl_ipc_reach reach)
{
    ((ipc *)transport)->peers[peer].reach = reach;
}

void xccl_ipc_offer_fabric(void *transport, bool offers)
{
    ((ipc *)transport)->offers_fabric = offers;
}

xccl_status xccl_ipc_open(const xccl_transport_setup *setup, xccl_carrier *out)
{
    static const xccl_transport_table table = {.close = close_ipc,
                                               .register_range = register_range,
                                               .deregister_range = deregister_range,
                                               .attach = attach,
                                               .detach = detach,
                                               .post = post,
                                               .complete = complete,
                                               .disconnect = xccl_ipc_lane_disconnect,
                                               .write = xccl_ipc_lane_write,
                                               .add = xccl_ipc_lane_add,
                                               .flush = xccl_ipc_lane_flush,
                                               .poll = xccl_ipc_lane_poll};
    ipc *self = calloc(1, sizeof *self + (size_t)setup->size * sizeof(neighbour));
    if (!self)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the ipc transport");
    self->setup = *setup;
    pthread_mutex_init(&self->regions.lock, NULL);
    for (int peer = 0; peer < setup->size; peer++) {
        pthread_mutex_init(&self->peers[peer].lock, NULL);
        self->peers[peer].socket = -1;
    }
    xccl_status status = xccl_ipc_service_start(&self->setup, &self->regions, &self->service);
    if (status == XCCL_OK)
        *out = (xccl_carrier){.table = &table, .transport = self};
    else
        close_ipc(self);
    return status;
}
