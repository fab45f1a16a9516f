/* Pairing the two ends of a connection. */
#include "core/connection.h"

#include <xccl/struct_size.h>

#include <stdlib.h>

static void destroy_connection(xccl_object *object)
{
    xccl_connection *connection = (xccl_connection *)object;
    if (connection->endpoint)
        connection->table->disconnect(connection->endpoint);
    pthread_mutex_destroy(&connection->completing);
    pthread_mutex_destroy(&connection->lock);
}

static xccl_status choose_transport(const xccl_comm *comm, int peer, xccl_connection_config *config)
{
    if ((unsigned)config->end > XCCL_END_HOST_MEMORY)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the config has an unknown end: %d",
                         (int)config->end);
    if (config->transport == XCCL_TRANSPORT_DEFAULT)
        config->transport = xccl_comm_default_transport(comm, peer);
    const char *name = xccl_transport_name(config->transport);
    if (!name)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the config has an unknown transport: %d",
                         (int)config->transport);
    if (config->transport == XCCL_TRANSPORT_IPC && !xccl_comm_shares_machine(comm, peer))
        return xccl_fail(XCCL_UNSUPPORTED,
                         "the ipc transport cannot reach rank %d, which is on another host", peer);
    if (!comm->carriers[config->transport].table)
        return xccl_fail(
            XCCL_UNSUPPORTED,
            "rank %d cannot connect to rank %d: this build has no %s transport; use tcp",
            comm->topology.rank, peer, name);
    return XCCL_OK;
}

/* NULL without memory. */
static xccl_tag_count *find_tag_count(xccl_comm *comm, int peer, xccl_tag tag)
{
    pthread_mutex_lock(&comm->lock);
    xccl_tag_count *count = comm->tag_counts;
    while (count && (count->peer != peer || count->tag != tag))
        count = count->next;
    if (!count) {
        count = malloc(sizeof *count);
        if (count) {
            *count = (xccl_tag_count){.peer = peer, .tag = tag, .next = comm->tag_counts};
            comm->tag_counts = count;
        }
    }
    pthread_mutex_unlock(&comm->lock);
    return count;
}

/* Both ends work out the same name, so each finds the other's post whatever the order of use. */
static uint64_t name_connection(int rank, const xccl_tag_count *count)
{
    uint64_t lower = (uint64_t)(rank < count->peer ? rank : count->peer);
    uint64_t higher = (uint64_t)(rank < count->peer ? count->peer : rank);
    uint64_t ends = (lower * XCCL_MAX_RANKS + higher) << 32 | count->tag;
    return xccl_name_mix(xccl_name_mix(0, ends), count->made);
}

static xccl_status post_end(xccl_connection *connection, xccl_tag tag,
                            const xccl_connection_config *config)
{
    xccl_comm *comm = connection->object.comm;
    xccl_tag_count *count = find_tag_count(comm, connection->peer, tag);
    if (!count)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a connection");
    connection->name = name_connection(comm->topology.rank, count);
    xccl_report_enrol(&connection->object, &xccl_connection_queue);
    xccl_connection_post mine = {.transport = connection->transport, .end = connection->end};
    void *transport = comm->carriers[connection->transport].transport;
    xccl_status status = connection->table->post(transport, connection->peer, config,
                                                 &connection->endpoint, &mine.blob);
    if (status == XCCL_OK)
        status = xccl_comm_send(comm, connection->peer,
                                xccl_message_tag(XCCL_MESSAGE_CONNECTION, connection->name), &mine,
                                sizeof mine);
    count->made += status == XCCL_OK;
    return status;
}

xccl_status xccl_connection_create(xccl_comm *comm, int peer, xccl_tag tag,
                                   const xccl_connection_config *config, xccl_connection **out)
{
    if (!comm || !out)
        return xccl_fail_null(__func__, comm ? "out" : "comm");
    xccl_connection_config chosen;
    xccl_status status = xccl_struct_read("xccl_connection_config", config, &chosen, sizeof chosen);
    if (status == XCCL_OK)
        status = xccl_comm_check_peer(comm, peer);
    if (status == XCCL_OK)
        status = choose_transport(comm, peer, &chosen);
    if (status != XCCL_OK)
        return status;

    xccl_connection *connection = xccl_object_create(comm, sizeof *connection, destroy_connection);
    if (!connection)
        return XCCL_NO_MEMORY;
    connection->peer = peer;
    connection->transport = chosen.transport;
    connection->end = chosen.end;
    connection->table = comm->carriers[chosen.transport].table;
    pthread_mutex_init(&connection->completing, NULL);
    pthread_mutex_init(&connection->lock, NULL);
    status = post_end(connection, tag, &chosen);
    if (xccl_object_publish(connection, status))
        *out = connection;
    return status;
}

static xccl_status hear_peer(xccl_connection *connection)
{
    xccl_connection_post *theirs = &connection->theirs;
    if (!connection->has_heard) {
        xccl_status status =
            xccl_comm_recv(connection->object.comm, connection->peer,
                           xccl_message_tag(XCCL_MESSAGE_CONNECTION, connection->name), theirs,
                           sizeof *theirs, NULL);
        if (status != XCCL_OK)
            return status;
        connection->has_heard = true;
    }
    const char *name = xccl_transport_name((xccl_transport)theirs->transport);
    if (!name || theirs->blob.bytes > XCCL_BLOB_CAPACITY)
        return xccl_fail(XCCL_NETWORK_ERROR, "rank %d posted a damaged connection",
                         connection->peer);
    if (theirs->transport != connection->transport)
        return xccl_fail(XCCL_MISMATCH,
                         "this end of the connection uses %s, but that of rank %d uses %s",
                         xccl_transport_name(connection->transport), connection->peer, name);
    return connection->table->complete(connection->endpoint, &theirs->blob);
}

xccl_status xccl_connection_complete(xccl_connection *connection)
{
    if (!connection)
        return xccl_fail_null(__func__, "connection");
    xccl_status status = xccl_health_check(connection->object.comm->health);
    /* Pairs with the release below. */
    if (status != XCCL_OK || __atomic_load_n(&connection->is_complete, __ATOMIC_ACQUIRE))
        return status;
    pthread_mutex_lock(&connection->completing);
    if (!connection->is_complete)
        status = hear_peer(connection);
    __atomic_store_n(&connection->is_complete, status == XCCL_OK, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&connection->completing);
    return status;
}

xccl_status xccl_connection_destroy(xccl_connection *connection)
{
    xccl_object_withdraw(connection);
    return XCCL_OK;
}

int xccl_connection_peer(const xccl_connection *connection)
{
    return connection ? connection->peer : -1;
}

xccl_transport xccl_connection_transport(const xccl_connection *connection)
{
    return connection ? connection->transport : XCCL_TRANSPORT_DEFAULT;
}
