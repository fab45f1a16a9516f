#include <xccl/mesh.h>

#include "channels/views.h"
#include "core/slabs.h"

/* A semaphore's inbound count and then its own words, a cache line from those of the next. */
enum { SEMAPHORE_WORDS = 8, EXPECTED_WORD = SEMAPHORE_WORDS - XCCL_SEMAPHORE_WORDS };

/* What the handle points to, apart from counters. */
typedef struct tables {
    uint64_t grid[8];
    xccl_memory_channel_handle to[XCCL_MAX_LOCAL_RANKS];
    xccl_memory_channel_handle from[XCCL_MAX_LOCAL_RANKS];
    uint64_t *peer_arrivals[XCCL_MAX_LOCAL_RANKS];
} tables;

struct xccl_mesh {
    xccl_object object;
    uint64_t name;
    bool is_shared;       /* peers' kernels may have the counters' address */
    xccl_piece *counters; /* the arrivals, the barriers, then a semaphore for each rank */
    xccl_piece *tables;
    xccl_views counter_views;
    xccl_views send_views;
    xccl_views recv_views;
    xccl_mesh_handle handle;
};

/* Each arrival has a GPU's cache line to itself, or with many ranks a sector of one. Packed
 * together, they cost a large all-to-all a tenth of its speed. */
static size_t arrival_words(int ranks)
{
    return ranks <= 8 ? 16 : 4;
}

static size_t barrier_words(int ranks)
{
    return (size_t)XCCL_MESH_MAX_BLOCKS * (size_t)ranks;
}

/* Where the semaphore for local rank `peer` lies among a rank's counters. */
static size_t semaphore_word(int ranks, int peer)
{
    return (arrival_words(ranks) + 1) * barrier_words(ranks) + (size_t)peer * SEMAPHORE_WORDS;
}

static void destroy_mesh(xccl_object *object)
{
    xccl_mesh *mesh = (xccl_mesh *)object;
    xccl_comm *comm = object->comm;
    xccl_views_close(&mesh->counter_views);
    xccl_views_close(&mesh->send_views);
    xccl_views_close(&mesh->recv_views);
    xccl_piece_give_back(comm->slabs, mesh->tables);
    if (!mesh->is_shared) {
        xccl_piece_give_back(comm->slabs, mesh->counters);
        return;
    }
    xccl_piece_retire(comm->slabs, mesh->counters, mesh->name, comm->topology.local_size - 1);
    for (int local = 0; local < comm->topology.local_size; local++)
        if (local != comm->topology.local_rank)
            xccl_piece_bid_farewell(comm->slabs, xccl_comm_local_peer(comm, local), mesh->name, 0);
}

static xccl_memory_channel_handle channel_between(xccl_semaphore_handle semaphore,
                                                  const xccl_view *local, const xccl_view *remote)
{
    return (xccl_memory_channel_handle){.semaphore = semaphore,
                                        .local = local->address,
                                        .remote = remote->address,
                                        .local_bytes = local->bytes,
                                        .remote_bytes = remote->bytes};
}

static xccl_status write_tables(xccl_mesh *mesh)
{
    xccl_comm *comm = mesh->object.comm;
    int rank = comm->topology.local_rank;
    int ranks = comm->topology.local_size;
    uint64_t *counters = mesh->counters->words;
    const xccl_view *send = mesh->send_views.of;
    const xccl_view *recv = mesh->recv_views.of;

    tables filled = {0};
    for (int peer = 0; peer < ranks; peer++) {
        uint64_t *theirs = (void *)mesh->counter_views.of[peer].address;
        uint64_t *mine = counters + semaphore_word(ranks, peer);
        xccl_semaphore_handle semaphore = {.context = comm->context,
                                           .inbound = mine,
                                           .expected = mine + EXPECTED_WORD,
                                           .outbound = theirs + semaphore_word(ranks, rank),
                                           .peer = xccl_comm_local_peer(comm, peer),
                                           .stores_counts = !comm->topology.peer_atomics};
        filled.to[peer] = channel_between(semaphore, &send[rank], &recv[peer]);
        filled.from[peer] = channel_between(semaphore, &recv[rank], &send[peer]);
        filled.peer_arrivals[peer] = theirs;
    }
    tables *on_device = (tables *)mesh->tables->words;
    mesh->handle =
        (xccl_mesh_handle){.context = comm->context,
                           .to = on_device->to,
                           .from = on_device->from,
                           .peer_arrivals = on_device->peer_arrivals,
                           .arrivals = counters,
                           .barriers = counters + arrival_words(ranks) * barrier_words(ranks),
                           .grid = on_device->grid,
                           .rank = rank,
                           .size = ranks,
                           .spacing = (uint32_t)arrival_words(ranks)};
    return xccl_memcpy(comm->config.device, on_device, &filled, sizeof filled);
}

static xccl_status share_counters(xccl_mesh *mesh)
{
    xccl_comm *comm = mesh->object.comm;
    int ranks = comm->topology.local_size;
    size_t bytes = semaphore_word(ranks, ranks) * sizeof(uint64_t);
    xccl_status status =
        xccl_piece_take(comm->slabs, XCCL_SLAB_DEVICE, sizeof(tables), &mesh->tables);
    if (status == XCCL_OK)
        status = xccl_piece_take(comm->slabs, XCCL_SLAB_DEVICE, bytes, &mesh->counters);
    return xccl_views_open(comm, status, status == XCCL_OK ? mesh->counters->words : NULL, bytes,
                           &mesh->counter_views);
}

xccl_status xccl_mesh_create(xccl_comm *comm, void *send, size_t send_bytes, void *recv,
                             size_t recv_bytes, xccl_mesh **out)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    uint64_t name = xccl_name_mix(comm->name, comm->meshes_made++);
    xccl_mesh *mesh = out ? xccl_object_create(comm, sizeof *mesh, destroy_mesh) : NULL;
    if (!mesh)
        return xccl_comm_agree(comm, out ? XCCL_NO_MEMORY : xccl_fail_null(__func__, "out"));
    mesh->name = name;

    xccl_status status = share_counters(mesh);
    if (status == XCCL_OK)
        status = xccl_views_open(comm, xccl_comm_check_quarantine(comm, send, send_bytes), send,
                                 send_bytes, &mesh->send_views);
    if (status == XCCL_OK)
        status = xccl_views_open(comm, xccl_comm_check_quarantine(comm, recv, recv_bytes), recv,
                                 recv_bytes, &mesh->recv_views);
    if (status == XCCL_OK)
        status = xccl_comm_agree(comm, write_tables(mesh));
    mesh->is_shared = status == XCCL_OK;
    if (xccl_object_publish(mesh, status))
        *out = mesh;
    return status;
}

xccl_status xccl_mesh_destroy(xccl_mesh *mesh)
{
    xccl_object_withdraw(mesh);
    return XCCL_OK;
}

xccl_status xccl_mesh_get_handle(const xccl_mesh *mesh, xccl_mesh_handle *out)
{
    if (!mesh || !out)
        return xccl_fail_null(__func__, mesh ? "out" : "mesh");
    *out = mesh->handle;
    return XCCL_OK;
}
