#include <xccl/port_channel.h>
#include <xccl/struct_size.h>

#include "core/slabs.h"

#include <stdlib.h>

typedef struct spoke {
    xccl_connection *connection;
    xccl_semaphore *semaphore;
    xccl_port_channel *channel;
} spoke;

struct xccl_port_mesh {
    xccl_object object;
    xccl_memory *send;
    xccl_memory *recv;
    xccl_piece *table;
    xccl_port_mesh_handle handle;
    spoke spokes[]; /* [size] */
};

static void destroy_mesh(xccl_object *object)
{
    xccl_port_mesh *mesh = (xccl_port_mesh *)object;
    for (int peer = 0; peer < object->comm->topology.size; peer++) {
        xccl_object_release(mesh->spokes[peer].channel);
        xccl_object_release(mesh->spokes[peer].semaphore);
        xccl_object_release(mesh->spokes[peer].connection);
    }
    xccl_piece_give_back(object->comm->slabs, mesh->table);
    xccl_object_release(mesh->recv);
    xccl_object_release(mesh->send);
}

static xccl_status post_spoke(xccl_port_mesh *mesh, int peer, xccl_transport transport)
{
    xccl_comm *comm = mesh->object.comm;
    spoke *to = &mesh->spokes[peer];
    /* A tag of its own, so that a mesh that failed half-way leaves nothing for the next to find. */
    xccl_tag tag = ~(xccl_tag)0 - (xccl_tag)(comm->meshes_made % (1u << 20));
    xccl_connection_config config = {.struct_size = sizeof config, .transport = transport};
    xccl_status status = xccl_connection_create(comm, peer, tag, &config, &to->connection);
    xccl_object_adopt(to->connection);
    if (status == XCCL_OK)
        status = xccl_semaphore_create(to->connection, XCCL_SIGNAL_FROM_HOST, &to->semaphore);
    xccl_object_adopt(to->semaphore);
    return status;
}

static xccl_status complete_spoke(xccl_port_mesh *mesh, int peer, const uint8_t *record,
                                  xccl_proxy *proxy, xccl_port_channel_handle *handle)
{
    spoke *to = &mesh->spokes[peer];
    xccl_memory *remote = NULL;
    xccl_status status =
        xccl_memory_open_remote(mesh->object.comm, record, XCCL_MEMORY_SERIALIZED_MAX, &remote);
    if (status == XCCL_OK)
        status = xccl_port_channel_create(to->semaphore, remote, mesh->send, proxy, &to->channel);
    xccl_object_adopt(to->channel);
    xccl_object_release(remote);
    return status == XCCL_OK ? xccl_port_channel_get_handle(to->channel, handle) : status;
}

static xccl_status complete_spokes(xccl_port_mesh *mesh, const uint8_t *records, xccl_proxy *proxy)
{
    xccl_comm *comm = mesh->object.comm;
    int size = comm->topology.size;
    size_t bytes = (size_t)size * sizeof(xccl_port_channel_handle);
    xccl_port_channel_handle *handles = malloc(bytes);
    if (!handles)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a mesh of %d ranks", size);
    xccl_status status = xccl_piece_take(comm->slabs, XCCL_SLAB_DEVICE, bytes, &mesh->table);
    /* Each rank starts with itself, so that they do not all ask one rank at once. */
    for (int step = 0; step < size && status == XCCL_OK; step++) {
        int peer = (comm->topology.rank + step) % size;
        status = complete_spoke(mesh, peer, records + (size_t)peer * XCCL_MEMORY_SERIALIZED_MAX,
                                proxy, &handles[peer]);
    }
    if (status == XCCL_OK) {
        const void *table = mesh->table->words;
        mesh->handle = (xccl_port_mesh_handle){comm->context, table, comm->topology.rank, size};
        status = xccl_memcpy(comm->config.device, mesh->table->words, handles, bytes);
    }
    free(handles);
    return status;
}

/* Joins the other ranks with how this one has fared so far. */
static xccl_status connect_all(xccl_port_mesh *mesh, xccl_status status,
                               const xccl_port_mesh_config *config)
{
    xccl_comm *comm = mesh->object.comm;
    uint8_t record[XCCL_MEMORY_SERIALIZED_MAX] = {0};
    if (status == XCCL_OK)
        xccl_memory_encode(&mesh->recv->description, record);
    for (int peer = 0; peer < comm->topology.size && status == XCCL_OK; peer++)
        status = post_spoke(mesh, peer, config->transport);
    void *records = NULL;
    status = xccl_comm_gather(comm, status, record, sizeof record, &records);
    if (status != XCCL_OK)
        return status;
    status = complete_spokes(mesh, records, config->proxy);
    free(records);
    return xccl_comm_agree(comm, status);
}

xccl_status xccl_port_mesh_create(xccl_comm *comm, void *send, size_t send_bytes, void *recv,
                                  size_t recv_bytes, const xccl_port_mesh_config *config,
                                  xccl_port_mesh **out)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    comm->meshes_made++;
    size_t bytes = sizeof(xccl_port_mesh) + (size_t)comm->topology.size * sizeof(spoke);
    xccl_port_mesh *mesh = out ? xccl_object_create(comm, bytes, destroy_mesh) : NULL;
    if (!mesh)
        return xccl_comm_agree(comm, out ? XCCL_NO_MEMORY : xccl_fail_null(__func__, "out"));

    xccl_port_mesh_config chosen = {0};
    xccl_status status = xccl_struct_read("xccl_port_mesh_config", config, &chosen, sizeof chosen);
    if (status == XCCL_OK)
        status = xccl_memory_open_for_program(comm, send, send_bytes, &mesh->send);
    if (status == XCCL_OK)
        status = xccl_memory_open_for_program(comm, recv, recv_bytes, &mesh->recv);
    status = connect_all(mesh, status, &chosen);
    if (xccl_object_publish(mesh, status))
        *out = mesh;
    return status;
}

xccl_status xccl_port_mesh_destroy(xccl_port_mesh *mesh)
{
    xccl_object_withdraw(mesh);
    return XCCL_OK;
}

xccl_status xccl_port_mesh_get_handle(const xccl_port_mesh *mesh, xccl_port_mesh_handle *out)
{
    if (!mesh || !out)
        return xccl_fail_null(__func__, mesh ? "out" : "mesh");
    *out = mesh->handle;
    return XCCL_OK;
}
