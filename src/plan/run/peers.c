/* The memory, connections and semaphores that a rank's part of a plan needs. Every rank has the
 * whole plan, so both ends of a channel know without asking. */
#include "binding.h"

#include <stdlib.h>

typedef struct offer {
    uint64_t bytes[XCCL_PLAN_BUFFERS];
    uint8_t memories[XCCL_PLAN_BUFFERS][XCCL_MEMORY_SERIALIZED_MAX];
} offer;

static xccl_status make_offer(xccl_plan_binding *binding, offer *out)
{
    xccl_memory **own = binding->peers[binding->rank].memories;
    xccl_status status = XCCL_OK;
    for (int buffer = 0; buffer < XCCL_PLAN_BUFFERS && status == XCCL_OK; buffer++) {
        size_t bytes = 0;
        if (binding->buffer_bytes[buffer] == 0)
            continue;
        status = xccl_memory_register(binding->comm, binding->buffers[buffer],
                                      binding->buffer_bytes[buffer], &own[buffer]);
        if (status == XCCL_OK)
            status = xccl_memory_serialize(own[buffer], out->memories[buffer],
                                           sizeof out->memories[buffer], &bytes);
        out->bytes[buffer] = bytes;
    }
    return status;
}

static xccl_status accept_offers(xccl_plan_binding *binding, const offer *offers)
{
    xccl_status status = XCCL_OK;
    for (xccl_plan_cursor at = {0}; xccl_plan_next(binding->plan, &at);) {
        for (uint32_t i = 0; i < xccl_plan_operand_count(at.operation) && status == XCCL_OK; i++) {
            int32_t owner = at.operation->operands[i].rank;
            uint8_t buffer = at.operation->operands[i].chunks.buffer;
            xccl_memory **memory = &binding->peers[owner].memories[buffer];
            if (at.rank == binding->rank && !*memory && offers[owner].bytes[buffer])
                status = xccl_memory_deserialize(binding->comm, offers[owner].memories[buffer],
                                                 offers[owner].bytes[buffer], memory);
            if (buffer == XCCL_PLAN_SCRATCH && owner != at.rank) {
                binding->peers[owner].neighbour |= at.rank == binding->rank;
                binding->peers[at.rank].neighbour |= owner == binding->rank;
            }
        }
    }
    return status;
}

static xccl_status exchange_memory(xccl_plan_binding *binding)
{
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(binding->comm);
    size_t ranks = (size_t)binding->plan->info.ranks;
    binding->peers = xccl_binding_allocate(binding, ranks, sizeof *binding->peers);
    offer *offers = calloc(ranks, sizeof *offers);
    if (!binding->peers || !offers) {
        free(offers);
        return xccl_bootstrap_agree(bootstrap,
                                    xccl_fail(XCCL_NO_MEMORY, "no memory to bind a plan"));
    }
    xccl_status status =
        xccl_bootstrap_agree(bootstrap, make_offer(binding, &offers[binding->rank]));
    if (status == XCCL_OK)
        status =
            xccl_bootstrap_allgather(bootstrap, &offers[binding->rank], offers, sizeof *offers);
    if (status == XCCL_OK)
        status = xccl_bootstrap_agree(bootstrap, accept_offers(binding, offers));
    free(offers);
    return status;
}

/* A channel that only one end lists gets a silent partner. */
static void count_channels(xccl_plan_binding *binding, xccl_plan_medium medium)
{
    for (int32_t rank = 0; rank < binding->plan->info.ranks; rank++) {
        const xccl_plan_rank *program = &binding->plan->ranks[rank];
        for (uint32_t i = 0; i < program->channel_count[medium]; i++) {
            xccl_plan_channel channel = program->channels[medium][i];
            if (!channel.used || (rank != binding->rank && channel.peer != binding->rank))
                continue;
            uint32_t *count =
                &binding->peers[rank == binding->rank ? channel.peer : rank].channels[medium];
            *count = channel.ordinal < *count ? *count : channel.ordinal + 1;
        }
    }
}

xccl_plan_medium xccl_binding_meeting_medium(const xccl_plan_binding *binding, int32_t peer)
{
    const xccl_topology *topology = xccl_comm_topology(binding->comm);
    return topology->host_of[peer] == topology->host ? XCCL_PLAN_MEMORY : XCCL_PLAN_PORT;
}

/* What a rank has loaded may reach any other, so all confirm to all; only ports take it off a host.
 */
static void add_confirmations(xccl_plan_binding *binding)
{
    const xccl_plan *plan = binding->plan;
    for (int32_t rank = 0; rank < plan->info.ranks; rank++) {
        xccl_plan_peer *peer = &binding->peers[rank];
        xccl_plan_medium medium = xccl_binding_meeting_medium(binding, rank);
        peer->confirms = plan->traits.loads_callers && !binding->staged && rank != binding->rank &&
                         (medium == XCCL_PLAN_MEMORY || plan->traits.ports);
        peer->channels[medium] += peer->confirms;
    }
}

static xccl_status post_semaphores(xccl_plan_binding *binding, xccl_plan_medium medium,
                                   int32_t rank, xccl_tag tag)
{
    xccl_plan_peer *peer = &binding->peers[rank];
    uint32_t count = binding->grid.copies * peer->channels[medium] +
                     (peer->neighbour && medium == xccl_binding_meeting_medium(binding, rank));
    if (count == 0)
        return XCCL_OK;
    peer->semaphores[medium] = xccl_binding_allocate(binding, count, sizeof(xccl_semaphore *));
    if (!peer->semaphores[medium])
        return XCCL_NO_MEMORY;
    peer->semaphore_count[medium] = count;
    xccl_status status =
        xccl_connection_create(binding->comm, rank, tag, NULL, &peer->connections[medium]);
    for (uint32_t i = 0; i < count && status == XCCL_OK; i++)
        status = xccl_semaphore_create(peer->connections[medium],
                                       medium == XCCL_PLAN_PORT ? XCCL_SIGNAL_FROM_HOST
                                                                : XCCL_SIGNAL_FROM_DEVICE,
                                       &peer->semaphores[medium][i]);
    return status;
}

xccl_status xccl_binding_connect(xccl_plan_binding *binding, xccl_tag tag)
{
    xccl_status status = exchange_memory(binding);
    if (status != XCCL_OK)
        return status;
    count_channels(binding, XCCL_PLAN_MEMORY);
    count_channels(binding, XCCL_PLAN_PORT);
    add_confirmations(binding);
    for (xccl_plan_medium medium = 0; medium < XCCL_PLAN_SWITCH; medium++) {
        for (int32_t rank = 0; rank < binding->plan->info.ranks && status == XCCL_OK; rank++)
            status = post_semaphores(binding, medium, rank, tag + medium);
    }
    return xccl_bootstrap_agree(xccl_comm_bootstrap(binding->comm), status);
}

void xccl_binding_disconnect(xccl_plan_binding *binding)
{
    for (xccl_plan_port *port = binding->ports; port; port = port->next)
        xccl_port_channel_destroy(port->channel);
    for (int32_t rank = 0; binding->peers && rank < binding->plan->info.ranks; rank++) {
        xccl_plan_peer *peer = &binding->peers[rank];
        for (int medium = 0; medium < XCCL_PLAN_SWITCH; medium++) {
            for (uint32_t i = 0; i < peer->semaphore_count[medium]; i++)
                xccl_semaphore_destroy(peer->semaphores[medium][i]);
            xccl_connection_destroy(peer->connections[medium]);
        }
        for (int buffer = 0; buffer < XCCL_PLAN_BUFFERS; buffer++)
            xccl_memory_destroy(peer->memories[buffer]);
    }
}

xccl_status xccl_binding_map(xccl_plan_binding *binding, int32_t rank, uint8_t buffer,
                             uint8_t **out)
{
    xccl_memory *memory = binding->peers[rank].memories[buffer];
    void *address = binding->buffers[buffer];
    xccl_status status =
        rank == binding->rank || !memory ? XCCL_OK : xccl_memory_map(memory, &address);
    *out = address;
    return status;
}

xccl_status xccl_binding_link(xccl_plan_binding *binding, xccl_plan_medium medium, int32_t peer,
                              uint32_t semaphore, uint8_t local, uint8_t remote,
                              xccl_plan_link *out)
{
    xccl_semaphore *wanted = binding->peers[peer].semaphores[medium][semaphore];
    if (medium == XCCL_PLAN_MEMORY)
        return xccl_semaphore_get_handle(wanted, &out->semaphore);
    bool moves = local != XCCL_PLAN_NO_BUFFER;
    for (const xccl_plan_port *port = binding->ports; port; port = port->next)
        if (port->semaphore == wanted &&
            (!moves || (port->local == local && port->remote == remote)))
            return xccl_port_channel_get_handle(port->channel, out);

    xccl_plan_port *port = xccl_binding_allocate(binding, 1, sizeof *port);
    if (!port)
        return XCCL_NO_MEMORY;
    *port = (xccl_plan_port){wanted, local, remote, NULL, binding->ports};
    binding->ports = port;
    xccl_status status = xccl_port_channel_create(
        wanted, moves ? binding->peers[peer].memories[remote] : NULL,
        moves ? binding->peers[binding->rank].memories[local] : NULL, NULL, &port->channel);
    return status == XCCL_OK ? xccl_port_channel_get_handle(port->channel, out) : status;
}
