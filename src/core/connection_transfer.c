/* Writes, adds and flushes: checked here, and carried by the transport. */
#include "core/connection.h"

#include <inttypes.h>
#include <stdio.h>

/* Relaxed: the report needs no order among these. */
#define TALLY(connection, field) __atomic_load_n(&(connection)->tally.field, __ATOMIC_RELAXED)
#define SET_TALLY(connection, field, value) \
    __atomic_store_n(&(connection)->tally.field, (value), __ATOMIC_RELAXED)

static bool describe_connection(const xccl_object *object, char *line, size_t capacity)
{
    const xccl_connection *connection = (const xccl_connection *)object;
    uint64_t writes = TALLY(connection, writes);
    uint64_t adds = TALLY(connection, adds);
    bool is_flushing = TALLY(connection, flushed) < TALLY(connection, awaited);
    snprintf(line, capacity,
             "%s connection to rank %d: %" PRIu64 " writes of %" PRIu64 " bytes, %" PRIu64
             " signals and adds; %s%s",
             xccl_transport_name(connection->transport), connection->peer, writes,
             TALLY(connection, bytes), adds,
             TALLY(connection, queued) ? "some still queued" : "none queued",
             is_flushing ? "; a flush is under way" : "");
    return writes || adds;
}

const xccl_queue_calls xccl_connection_queue = {.describe = describe_connection};

static void count_transfer(xccl_connection *connection, const xccl_transfer *transfer)
{
    SET_TALLY(connection, queued, 1);
    if (!transfer->source.bytes) {
        SET_TALLY(connection, adds, connection->tally.adds + 1);
        return;
    }
    SET_TALLY(connection, writes, connection->tally.writes + 1);
    SET_TALLY(connection, bytes, connection->tally.bytes + transfer->source.bytes);
}

static xccl_status check_range(const char *role, const xccl_memory *memory, uint64_t offset,
                               uint64_t bytes)
{
    if (xccl_range_holds(memory->description.bytes, offset, bytes))
        return XCCL_OK;
    return xccl_fail(XCCL_OUT_OF_RANGE,
                     "%" PRIu64 " bytes at offset %" PRIu64
                     " are out of range: the %s memory has %" PRIu64 " bytes",
                     bytes, offset, role, memory->description.bytes);
}

static xccl_status check_end(xccl_end end, const xccl_memory *memory)
{
    if (end == XCCL_END_DEVICE || !memory->description.on_gpu)
        return XCCL_OK;
    return xccl_fail(XCCL_INVALID_ARGUMENT,
                     "the memory of rank %d is on a GPU, but its end of the connection is "
                     "%s; use XCCL_END_DEVICE",
                     memory->description.rank,
                     end == XCCL_END_CPU ? "XCCL_END_CPU" : "XCCL_END_HOST_MEMORY");
}

static xccl_status check_local(const xccl_connection *connection, const xccl_memory *local,
                               uint64_t offset, uint64_t bytes)
{
    xccl_status status = xccl_memory_check_local(local, connection->object.comm);
    if (status == XCCL_OK)
        status = check_range("local", local, offset, bytes);
    return status == XCCL_OK ? check_end(connection->end, local) : status;
}

xccl_status xccl_connection_check_remote(xccl_connection *connection, const xccl_memory *remote,
                                         uint64_t offset, uint64_t bytes)
{
    xccl_status status =
        xccl_memory_check_remote(remote, connection->object.comm, connection->peer);
    if (status == XCCL_OK)
        status = check_range("remote", remote, offset, bytes);
    if (status == XCCL_OK)
        status = xccl_connection_complete(connection);
    return status == XCCL_OK ? check_end((xccl_end)connection->theirs.end, remote) : status;
}

/* Takes the endpoint, unless the communicator has failed: then the rank sends nothing more. */
static xccl_status enter(xccl_connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    return xccl_health_check(connection->object.comm->health);
}

static xccl_status leave(xccl_connection *connection, xccl_status status)
{
    status = xccl_health_escalate(connection->object.comm->health, status);
    pthread_mutex_unlock(&connection->lock);
    return status;
}

static xccl_status start_transfer(xccl_connection *connection, xccl_memory *remote,
                                  xccl_transfer *transfer,
                                  xccl_status (*start)(void *, const xccl_transfer *))
{
    xccl_status status = xccl_memory_attach(remote, connection->transport, &transfer->target);
    if (status != XCCL_OK)
        return status;
    status = enter(connection);
    if (status == XCCL_OK)
        status = start(connection->endpoint, transfer);
    if (status == XCCL_OK)
        count_transfer(connection, transfer);
    return leave(connection, status);
}

static xccl_status start_counted_write(xccl_connection *connection, xccl_memory *remote,
                                       xccl_transfer *transfer)
{
    xccl_status status = start_transfer(connection, remote, transfer, connection->table->write);
    if (status == XCCL_OK)
        __atomic_fetch_add(&connection->object.comm->traffic[connection->transport],
                           transfer->amount, __ATOMIC_RELAXED);
    return status;
}

static xccl_status start_write(xccl_connection *connection, xccl_memory *remote,
                               uint64_t remote_offset, xccl_memory *local, uint64_t local_offset,
                               uint64_t bytes, bool is_packets)
{
    xccl_status status = check_local(connection, local, local_offset, bytes);
    if (status == XCCL_OK)
        status = xccl_connection_check_remote(connection, remote, remote_offset, bytes);
    if (status != XCCL_OK || !bytes)
        return status;
    xccl_transfer transfer = {
        .target_offset = remote_offset,
        .amount = bytes,
        .source = {local->pointer + local_offset, bytes, local->description.on_gpu},
        .registration = local->registrations[connection->transport],
        .is_packets = is_packets};
    return start_counted_write(connection, remote, &transfer);
}

xccl_status xccl_connection_start_write(xccl_connection *connection, xccl_memory *remote,
                                        uint64_t remote_offset, xccl_memory *local,
                                        uint64_t local_offset, uint64_t bytes)
{
    return start_write(connection, remote, remote_offset, local, local_offset, bytes, false);
}

xccl_status xccl_connection_start_packets(xccl_connection *connection, xccl_memory *remote,
                                          uint64_t remote_offset, xccl_memory *local,
                                          uint64_t local_offset, uint64_t bytes)
{
    uint64_t to = remote->description.phase + remote_offset;
    uint64_t from = local->description.phase + local_offset;
    if ((to | from | bytes) % sizeof(uint64_t))
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%" PRIu64 " bytes of packets from offset %" PRIu64 " to offset %" PRIu64
                         " are not whole words, aligned to 8 bytes at both ends",
                         bytes, local_offset, remote_offset);
    return start_write(connection, remote, remote_offset, local, local_offset, bytes, true);
}

xccl_status xccl_connection_start_inline(xccl_connection *connection, xccl_memory *remote,
                                         uint64_t remote_offset, uint64_t data, uint64_t bytes)
{
    if (connection->transport != XCCL_TRANSPORT_IPC || (bytes != 4 && bytes != 8) ||
        (remote->description.phase + remote_offset) % bytes)
        return xccl_fail(
            XCCL_INVALID_ARGUMENT,
            "an inline write has 4 or 8 bytes, is aligned to its size, and goes over ipc");
    xccl_status status = xccl_connection_check_remote(connection, remote, remote_offset, bytes);
    xccl_transfer transfer = {.target_offset = remote_offset,
                              .amount = bytes,
                              .source = {(uint8_t *)&data, bytes, false},
                              .is_inline = true};
    return status == XCCL_OK ? start_counted_write(connection, remote, &transfer) : status;
}

xccl_status xccl_connection_start_add(xccl_connection *connection, xccl_memory *remote,
                                      uint64_t remote_offset, uint64_t value)
{
    if ((remote->description.phase + remote_offset) % sizeof value)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the word at offset %" PRIu64
                         " of the remote memory is not aligned to 8 bytes",
                         remote_offset);
    xccl_status status =
        xccl_connection_check_remote(connection, remote, remote_offset, sizeof value);
    if (status != XCCL_OK)
        return status;
    xccl_transfer transfer = {.target_offset = remote_offset, .amount = value};
    return start_transfer(connection, remote, &transfer, connection->table->add);
}

xccl_status xccl_connection_start_flush(xccl_connection *connection, uint64_t *ticket)
{
    xccl_status status = enter(connection);
    if (status == XCCL_OK)
        status = connection->table->flush(connection->endpoint, ticket);
    if (status == XCCL_OK)
        SET_TALLY(connection, awaited, *ticket);
    return leave(connection, status);
}

xccl_status xccl_connection_poll(xccl_connection *connection, xccl_progress *progress)
{
    xccl_status status = enter(connection);
    if (status == XCCL_OK)
        status = connection->table->poll(connection->endpoint, progress);
    if (status == XCCL_OK) {
        SET_TALLY(connection, queued, progress->queued);
        SET_TALLY(connection, flushed, progress->flushed);
    }
    return leave(connection, status);
}

/* Polls until `ticket` is done, or for ticket 0, until nothing is queued. */
static xccl_status drive(xccl_connection *connection, uint64_t ticket)
{
    xccl_health *health = connection->object.comm->health;
    xccl_deadline deadline = xccl_deadline_after(health->timeout_seconds);
    for (uint32_t turns = 0;; turns++) {
        xccl_progress progress = {0};
        xccl_status status = xccl_connection_poll(connection, &progress);
        if (status != XCCL_OK || (ticket ? progress.flushed >= ticket : !progress.queued))
            return status;
        if (xccl_deadline_passed(deadline))
            return xccl_health_escalate(
                health,
                xccl_fail(XCCL_TIMED_OUT, "rank %d waited %g s for rank %d to take its data",
                          health->rank, health->timeout_seconds, connection->peer));
        xccl_host_pause(turns);
    }
}

xccl_status xccl_connection_write(xccl_connection *connection, xccl_memory *remote,
                                  uint64_t remote_offset, xccl_memory *local, uint64_t local_offset,
                                  uint64_t bytes)
{
    if (!connection || !remote || !local)
        return xccl_fail_null(__func__, !connection ? "connection" : !remote ? "remote" : "local");
    xccl_status status =
        xccl_connection_start_write(connection, remote, remote_offset, local, local_offset, bytes);
    return status == XCCL_OK ? drive(connection, 0) : status;
}

xccl_status xccl_connection_add(xccl_connection *connection, xccl_memory *remote,
                                uint64_t remote_offset, uint64_t value)
{
    if (!connection || !remote)
        return xccl_fail_null(__func__, connection ? "remote" : "connection");
    xccl_status status = xccl_connection_start_add(connection, remote, remote_offset, value);
    return status == XCCL_OK ? drive(connection, 0) : status;
}

xccl_status xccl_connection_flush(xccl_connection *connection)
{
    if (!connection)
        return xccl_fail_null(__func__, "connection");
    uint64_t ticket = 0;
    xccl_status status = xccl_connection_complete(connection);
    if (status == XCCL_OK)
        status = xccl_connection_start_flush(connection, &ticket);
    return status == XCCL_OK ? drive(connection, ticket) : status;
}
