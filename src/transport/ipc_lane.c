#include "transport/ipc_lane.h"

#include "transport/copier_wait.h"

#include <stdlib.h>
#include <string.h>

/* How long leaving waits for a service, which answers at once unless its process is stopped. */
static const double linger_seconds = 1;

typedef struct operation {
    xccl_ipc_request request; /* what is left to do; the verb of a flush is 0 */
    xccl_range source;
    uint8_t *address; /* where it lands; NULL if it is relayed */
    bool lands_on_gpu;
    bool is_packets;
    bool is_inline;
    uint64_t data; /* the source of one that is */
    /* One that is parked ends once the copier and the relay have come this far. */
    xccl_ticket copier_mark;
    uint64_t relay_mark;
    STAILQ_ENTRY(operation) link;
} operation;

STAILQ_HEAD(operations, operation);

struct xccl_ipc_lane {
    const xccl_transport_setup *setup;
    int peer;
    pthread_mutex_t lock;
    struct operations queued;
    /* Flushes, and adds to host memory, wait here for the copies before them. So a signal holds up
     * no later copy to the GPU. */
    struct operations parked;
    size_t parked_adds;
    uint64_t tickets;
    uint64_t flushed;
    xccl_copier *copier; /* made on first need, as is the relay */
    xccl_ticket copier_mark;
    bool copier_is_unmarked;
    xccl_ipc_relay *relay;
};

xccl_status xccl_ipc_lane_create(const xccl_transport_setup *setup, int peer, xccl_ipc_lane **out)
{
    xccl_ipc_lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to reach rank %d", peer);
    lane->setup = setup;
    lane->peer = peer;
    pthread_mutex_init(&lane->lock, NULL);
    STAILQ_INIT(&lane->queued);
    STAILQ_INIT(&lane->parked);
    *out = lane;
    return XCCL_OK;
}

static operation *take_first(struct operations *list)
{
    operation *first = STAILQ_FIRST(list);
    STAILQ_REMOVE_HEAD(list, link);
    return first;
}

static void discard(struct operations *list)
{
    while (!STAILQ_EMPTY(list))
        free(take_first(list));
}

void xccl_ipc_lane_destroy(xccl_ipc_lane *lane)
{
    if (!lane)
        return;
    discard(&lane->queued);
    discard(&lane->parked);
    xccl_copier_destroy(lane->copier);
    xccl_ipc_relay_close(lane->relay);
    pthread_mutex_destroy(&lane->lock);
    free(lane);
}

xccl_status xccl_ipc_lane_open_relay(xccl_ipc_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    xccl_status status =
        lane->relay ? XCCL_OK : xccl_ipc_relay_open(lane->setup, lane->peer, &lane->relay);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

static xccl_status need_copier(xccl_ipc_lane *lane)
{
    return lane->copier ? XCCL_OK : xccl_copier_create(lane->setup->device, &lane->copier);
}

xccl_status xccl_ipc_lane_open_copier(xccl_ipc_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    xccl_status status = need_copier(lane);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

void xccl_ipc_lane_finish_copies(xccl_ipc_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    xccl_health *health = lane->setup->health;
    if (lane->copier)
        xccl_health_escalate(health, xccl_copier_wait(lane->copier, health));
    pthread_mutex_unlock(&lane->lock);
}

static xccl_status mark_copier(xccl_ipc_lane *lane)
{
    bool is_unmarked = lane->copier_is_unmarked;
    lane->copier_is_unmarked = false;
    return is_unmarked ? xccl_copier_mark(lane->copier, &lane->copier_mark) : XCCL_OK;
}

static xccl_status copier_has_reached(xccl_ipc_lane *lane, xccl_ticket mark, bool *reached)
{
    *reached = true;
    return lane->copier ? xccl_copier_poll(lane->copier, mark, reached) : XCCL_OK;
}

static bool relay_is_drained(const xccl_ipc_lane *lane)
{
    return !lane->relay || lane->relay->answered == lane->relay->staged;
}

/* Whether all that the CPU and the copier were given has landed. */
static xccl_status check_drained(xccl_ipc_lane *lane, bool *drained)
{
    xccl_status status = mark_copier(lane);
    if (status == XCCL_OK && !lane->parked_adds)
        status = copier_has_reached(lane, lane->copier_mark, drained);
    return status;
}

static xccl_status start_on_copier(xccl_ipc_lane *lane, const operation *next, bool *started)
{
    bool is_add = next->request.verb == XCCL_IPC_ADD;
    if (lane->parked_adds && (is_add || !next->lands_on_gpu))
        return XCCL_OK;
    xccl_status status = need_copier(lane);
    if (status != XCCL_OK)
        return status;
    *started = true;
    lane->copier_is_unmarked = true;
    void *to = next->address;
    if (is_add)
        return xccl_copier_add(lane->copier, to, next->request.amount);
    if (next->is_inline)
        return xccl_copier_write_word(lane->copier, to, next->data, next->request.amount);
    return xccl_copier_copy(lane->copier, to, next->source.pointer, next->request.amount);
}

static xccl_status write_by_cpu(xccl_ipc_lane *lane, const operation *next, bool *started)
{
    xccl_status status = check_drained(lane, started);
    if (*started && next->is_packets)
        xccl_land_words(next->address, next->source.pointer, next->request.amount);
    else if (*started)
        memmove(next->address, next->source.pointer, next->request.amount);
    return status;
}

static xccl_status start_relayed(xccl_ipc_lane *lane, operation *next, bool *started)
{
    bool drained = false;
    xccl_status status = check_drained(lane, &drained);
    while (status == XCCL_OK && drained && !*started && xccl_ipc_relay_has_room(lane->relay)) {
        xccl_ipc_request piece = next->request;
        *started = piece.verb == XCCL_IPC_ADD || piece.amount <= XCCL_IPC_MAX_PAYLOAD;
        if (!*started)
            piece.amount = XCCL_IPC_MAX_PAYLOAD;
        status = xccl_ipc_relay_stage(lane->relay, lane->setup->device, &piece, &next->source);
        if (!*started) {
            next->request.offset += piece.amount;
            next->request.amount -= piece.amount;
            next->source.pointer += piece.amount;
        }
    }
    return status;
}

static xccl_status park_first(xccl_ipc_lane *lane)
{
    xccl_status status = mark_copier(lane);
    operation *first = take_first(&lane->queued);
    first->copier_mark = lane->copier_mark;
    first->relay_mark = lane->relay ? lane->relay->staged : 0;
    lane->parked_adds += first->request.verb == XCCL_IPC_ADD;
    STAILQ_INSERT_TAIL(&lane->parked, first, link);
    return status;
}

static xccl_status end_parked(xccl_ipc_lane *lane)
{
    while (!STAILQ_EMPTY(&lane->parked)) {
        const operation *first = STAILQ_FIRST(&lane->parked);
        bool copied = false;
        xccl_status status = copier_has_reached(lane, first->copier_mark, &copied);
        if (status != XCCL_OK || !copied ||
            (lane->relay && lane->relay->answered < first->relay_mark))
            return status;
        if (first->request.verb == XCCL_IPC_ADD) {
            xccl_add_to_word((uint64_t *)(void *)first->address, first->request.amount);
            lane->parked_adds--;
        } else {
            lane->flushed++;
        }
        free(take_first(&lane->parked));
    }
    return XCCL_OK;
}

static xccl_status start_first(xccl_ipc_lane *lane, bool *started)
{
    operation *next = STAILQ_FIRST(&lane->queued);
    bool adds_by_cpu = next->request.verb == XCCL_IPC_ADD && next->address && !next->lands_on_gpu;
    if (!next->request.verb || adds_by_cpu) {
        *started = true;
        return park_first(lane);
    }
    xccl_status status = XCCL_OK;
    if (!next->address)
        status = start_relayed(lane, next, started);
    else if (relay_is_drained(lane))
        status = next->lands_on_gpu || next->source.on_gpu ? start_on_copier(lane, next, started)
                                                           : write_by_cpu(lane, next, started);
    if (*started)
        free(take_first(&lane->queued));
    return status;
}

static xccl_status advance(xccl_ipc_lane *lane)
{
    xccl_status status = lane->relay ? xccl_ipc_relay_pump(lane->relay) : XCCL_OK;
    for (bool started = true; status == XCCL_OK && started;) {
        started = false;
        status = end_parked(lane);
        if (status == XCCL_OK && !STAILQ_EMPTY(&lane->queued))
            status = start_first(lane, &started);
    }
    return status;
}

static xccl_status enqueue(xccl_ipc_lane *lane, const operation *wanted, uint64_t *ticket)
{
    operation *copy = malloc(sizeof *copy);
    if (!copy)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for an operation to rank %d", lane->peer);
    *copy = *wanted;
    if (copy->is_inline)
        copy->source.pointer = memcpy(&copy->data, wanted->source.pointer, wanted->source.bytes);
    pthread_mutex_lock(&lane->lock);
    STAILQ_INSERT_TAIL(&lane->queued, copy, link);
    if (ticket)
        *ticket = ++lane->tickets;
    xccl_status status = advance(lane);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

static xccl_status enqueue_transfer(xccl_ipc_lane *lane, xccl_ipc_verb verb,
                                    const xccl_transfer *transfer)
{
    const xccl_ipc_target *target = transfer->target;
    bool is_relayed = verb == XCCL_IPC_ADD ? target->relays_adds : target->is_relayed;
    operation wanted = {
        .request = {verb, target->region, transfer->target_offset, transfer->amount},
        .source = transfer->source,
        .lands_on_gpu = target->on_gpu,
        .is_packets = transfer->is_packets,
        .is_inline = transfer->is_inline,
        .address = is_relayed ? NULL : target->address + transfer->target_offset};
    return enqueue(lane, &wanted, NULL);
}

xccl_status xccl_ipc_lane_write(void *endpoint, const xccl_transfer *transfer)
{
    return enqueue_transfer(endpoint, XCCL_IPC_WRITE, transfer);
}

xccl_status xccl_ipc_lane_add(void *endpoint, const xccl_transfer *transfer)
{
    return enqueue_transfer(endpoint, XCCL_IPC_ADD, transfer);
}

xccl_status xccl_ipc_lane_flush(void *endpoint, uint64_t *ticket)
{
    return enqueue(endpoint, &(operation){0}, ticket);
}

xccl_status xccl_ipc_lane_poll(void *endpoint, xccl_progress *progress)
{
    xccl_ipc_lane *lane = endpoint;
    pthread_mutex_lock(&lane->lock);
    xccl_status status = advance(lane);
    progress->queued = !STAILQ_EMPTY(&lane->queued) || lane->parked_adds ||
                       (lane->relay && lane->relay->sent < lane->relay->bytes);
    progress->flushed = lane->flushed;
    pthread_mutex_unlock(&lane->lock);
    return status;
}

/* A rank's departure tells its peers that all its data has arrived, so this waits for that. */
void xccl_ipc_lane_disconnect(void *endpoint)
{
    xccl_ipc_lane *lane = endpoint;
    xccl_ipc_lane_finish_copies(lane);
    xccl_deadline deadline = xccl_deadline_after(linger_seconds);
    pthread_mutex_lock(&lane->lock);
    for (uint32_t turns = 0; !relay_is_drained(lane) && !xccl_deadline_passed(deadline); turns++) {
        if (xccl_health_check(lane->setup->health) != XCCL_OK ||
            xccl_ipc_relay_pump(lane->relay) != XCCL_OK)
            break;
        xccl_host_pause(turns);
    }
    pthread_mutex_unlock(&lane->lock);
}
