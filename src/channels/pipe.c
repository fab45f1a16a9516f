/* A set of pipes, and those of it that stay within the host. */
#include "channels/pipe.h"

#include <xccl/struct_size.h>

#include <stdlib.h>
#include <string.h>

enum { MOST_LANES = 1024, MOST_SLOTS = 1024, MOST_SLOT_BYTES = 1 << 30 };

/* What a rank keeps for each rank of its host, ahead of the slots. */
enum { REPORTS, SENT, RECEIVED, COUNTERS };

uint64_t xccl_pipe_bytes(xccl_pipe_shape shape)
{
    uint64_t slot = XCCL_PIPE_HEAD_BYTES + (uint64_t)shape.slot_bytes + 16 * (uint64_t)shape.words;
    return slot * shape.slots * shape.lanes;
}

size_t xccl_pipe_counter_bytes(xccl_pipe_shape shape)
{
    return ((size_t)shape.lanes + shape.lanes % 2) * XCCL_PIPE_LANE_WORDS * sizeof(uint64_t);
}

static void destroy_pipes(xccl_object *object)
{
    xccl_pipes *pipes = (xccl_pipes *)object;
    pipes->is_closing = true;
    (void)xccl_pipes_connect_finish(pipes);
    for (int peer = 0; pipes->crossings && peer < object->comm->topology.size; peer++)
        xccl_crossing_close(object->comm, &pipes->crossings[peer]);
    xccl_views_close(&pipes->views);
    xccl_free(pipes->memory);
    xccl_free(pipes->table);
    free(pipes->crossings);
    free(pipes->handles);
}

static xccl_status check_shape(const char *kind, xccl_pipe_shape shape)
{
    if (shape.lanes == 0)
        return XCCL_OK;
    if (shape.lanes > MOST_LANES || shape.slots == 0 || shape.slots > MOST_SLOTS ||
        (shape.slots & (shape.slots - 1)) != 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "a %s pipe of %u lanes of %u slots: it takes up to %d lanes, and a power "
                         "of 2 up to %d slots",
                         kind, shape.lanes, shape.slots, MOST_LANES, MOST_SLOTS);
    if (shape.slot_bytes % 128 != 0 || shape.slot_bytes > MOST_SLOT_BYTES || shape.words % 8 != 0 ||
        shape.words > shape.slot_bytes / 8)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "a %s pipe's slots of %u bytes and %u words: the bytes are a multiple of "
                         "128 up to 1 GiB, and the words a multiple of 8 that would fit in them",
                         kind, shape.slot_bytes, shape.words);
    return XCCL_OK;
}

static xccl_status read_config(const xccl_pipes_config *config, xccl_pipes_config *out)
{
    if (!config)
        return xccl_fail_null("xccl_pipes_create", "config");
    xccl_status status = xccl_struct_read("xccl_pipes_config", config, out, sizeof *out);
    if (status == XCCL_OK)
        status = check_shape("local", out->local);
    return status == XCCL_OK ? check_shape("network", out->network) : status;
}

static xccl_status agree_on_config(xccl_pipes *pipes, const xccl_pipes_config *config)
{
    xccl_comm *comm = pipes->object.comm;
    void *gathered = NULL;
    xccl_status status = xccl_comm_gather(comm, read_config(config, &pipes->config), &pipes->config,
                                          sizeof pipes->config, &gathered);
    const xccl_pipes_config *all = gathered;
    for (int rank = 1; status == XCCL_OK && rank < comm->topology.size; rank++)
        if (memcmp(&all[rank], &all[0], sizeof *all) != 0)
            status = xccl_fail(XCCL_MISMATCH,
                               "ranks 0 and %d ask for pipes of different shapes; all must ask for "
                               "the same",
                               rank);
    free(gathered);
    return status;
}

static uint64_t *counters(const xccl_pipes *pipes, int owner, int peer, size_t which)
{
    size_t row = (size_t)peer * COUNTERS + which;
    void *words =
        pipes->views.of[owner].address + row * xccl_pipe_counter_bytes(pipes->config.local);
    return words;
}

static size_t all_counter_bytes(const xccl_pipes *pipes)
{
    size_t ranks = (size_t)pipes->object.comm->topology.local_size;
    return ranks * COUNTERS * xccl_pipe_counter_bytes(pipes->config.local);
}

/* `sender` and `receiver` are local ranks, and one of them is this one. */
static xccl_pipe_handle local_end(const xccl_pipes *pipes, int sender, int receiver)
{
    const xccl_comm *comm = pipes->object.comm;
    bool sends = sender == comm->topology.local_rank;
    uint64_t inbox = (uint64_t)(sender - (sender > receiver));
    return (xccl_pipe_handle){
        .context = comm->context,
        .shape = pipes->config.local,
        .slots = pipes->views.of[receiver].address + all_counter_bytes(pipes) +
                 inbox * xccl_pipe_bytes(pipes->config.local),
        .counts = sends ? counters(pipes, sender, receiver, SENT)
                        : counters(pipes, receiver, sender, RECEIVED),
        .reports = counters(pipes, sender, receiver, REPORTS),
        .peer = xccl_comm_local_peer(comm, sends ? receiver : sender),
    };
}

static xccl_status allocate(xccl_pipes *pipes, size_t *bytes)
{
    xccl_comm *comm = pipes->object.comm;
    size_t size = (size_t)comm->topology.size;
    size_t peers = (size_t)comm->topology.local_size - 1;
    pipes->handles = calloc(2 * size, sizeof *pipes->handles);
    pipes->crossings = calloc(size, sizeof *pipes->crossings);
    if (!pipes->handles || !pipes->crossings)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the pipes of %zu ranks", size);
    xccl_status status =
        xccl_alloc(comm->config.device, 2 * size * sizeof *pipes->handles, &pipes->table);
    if (status != XCCL_OK || pipes->config.local.lanes == 0)
        return status;

    *bytes = all_counter_bytes(pipes) + peers * xccl_pipe_bytes(pipes->config.local);
    size_t limit = xccl_device_get_info(comm->config.device)->memory_bytes;
    if (*bytes > limit)
        return xccl_fail(XCCL_NO_MEMORY, "the local pipes take %zu bytes, and the device has %zu",
                         *bytes, limit);
    status = xccl_alloc(comm->config.device, *bytes, &pipes->memory);
    if (status == XCCL_OK && comm->first_count)
        status = xccl_counters_preset(comm, pipes->memory, all_counter_bytes(pipes));
    return status;
}

static xccl_status open_pipes(xccl_pipes *pipes)
{
    xccl_comm *comm = pipes->object.comm;
    const xccl_topology *topology = &comm->topology;
    size_t bytes = 0;
    xccl_status status = allocate(pipes, &bytes);
    if (pipes->config.local.lanes == 0)
        return xccl_comm_agree(comm, status);
    status = xccl_views_open(comm, status, pipes->memory, bytes, &pipes->views);
    if (status != XCCL_OK)
        return status;
    for (int local = 0; local < topology->local_size; local++) {
        if (local == topology->local_rank)
            continue;
        xccl_pipe_handle *ends = &pipes->handles[2 * (size_t)xccl_comm_local_peer(comm, local)];
        ends[0] = local_end(pipes, topology->local_rank, local);
        ends[1] = local_end(pipes, local, topology->local_rank);
    }
    return xccl_comm_agree(comm, xccl_memcpy(comm->config.device, pipes->table, pipes->handles,
                                             2 * (size_t)topology->size * sizeof *pipes->handles));
}

xccl_status xccl_pipes_create(xccl_comm *comm, const xccl_pipes_config *config, xccl_pipes **out)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    uint32_t serial = comm->pipes_made++;
    xccl_pipes *pipes = out ? xccl_object_create(comm, sizeof *pipes, destroy_pipes) : NULL;
    if (!pipes)
        return xccl_comm_agree(comm, out ? XCCL_NO_MEMORY : xccl_fail_null(__func__, "out"));
    pipes->tag = XCCL_TAG_RESERVED + 0x1000000 + serial % 0x1000000;
    xccl_status status = agree_on_config(pipes, config);
    if (status == XCCL_OK)
        status = open_pipes(pipes);
    if (xccl_object_publish(pipes, status))
        *out = pipes;
    return status;
}

xccl_status xccl_pipes_destroy(xccl_pipes *pipes)
{
    xccl_object_withdraw(pipes);
    return XCCL_OK;
}

bool xccl_pipes_connected(const xccl_pipes *pipes, int peer)
{
    return pipes && peer >= 0 && peer < pipes->object.comm->topology.size &&
           pipes->handles[2 * (size_t)peer].context;
}

xccl_status xccl_pipes_get_handles(const xccl_pipes *pipes, int peer, xccl_pipe_handle *to,
                                   xccl_pipe_handle *from)
{
    if (!pipes)
        return xccl_fail_null(__func__, "pipes");
    if (!xccl_pipes_connected(pipes, peer))
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "there is no pipe to rank %d: it must be another rank, and one on another "
                         "host needs xccl_pipes_connect first",
                         peer);
    if (to)
        *to = pipes->handles[2 * (size_t)peer];
    if (from)
        *from = pipes->handles[2 * (size_t)peer + 1];
    return XCCL_OK;
}

const xccl_pipe_handle *xccl_pipes_table(const xccl_pipes *pipes)
{
    return pipes ? pipes->table : NULL;
}
