#include "transport/tcp_sender.h"

#include <xccl/kernel.h>
#include <xccl/settings.h>

#include "platform/gate.h"
#include "transport/tcp_outlet.h"
#include "transport/tcp_worker.h"

#include <stdlib.h>

/* How far a stripe's socket has come. Its writer serves other peers too, so it never waits. */
typedef struct dialling {
    xccl_handshake handshake;
    bool is_connected;
    int attempts;
} dialling;

struct xccl_tcp_lane {
    xccl_tcp_sender *sender;
    xccl_tcp_lane *next;
    int peer;
    xccl_address address;
    /* 0 while the lane is whole. A lost socket is no failure if the peer turns out to have gone,
     * and the bootstrap reports a death; this is when to stop waiting for either. */
    _Atomic xccl_deadline broken_until;
    _Atomic uint64_t frames; /* queued so far */

    pthread_mutex_t lock; /* held while queueing, and while using socket 0 */
    int next_stripe;
    xccl_tcp_outlet outlets[XCCL_TCP_MOST_SOCKETS];
    dialling diallings[XCCL_TCP_MOST_SOCKETS]; /* each is its writer's own */
};

typedef struct writer {
    xccl_tcp_sender *sender;
    int number; /* of its sockets */
    xccl_tcp_worker worker;
    xccl_tcp_stage stage;
    atomic_bool is_running;
} writer;

struct xccl_tcp_sender {
    const xccl_transport_setup *setup;
    int stripes;
    double silence_seconds;
    pthread_mutex_t lock; /* held while adding a lane or starting a writer */
    xccl_tcp_lane *_Atomic lanes;
    writer writers[XCCL_TCP_MOST_STRIPES];
};

static bool is_broken(const xccl_tcp_lane *lane)
{
    return atomic_load(&lane->broken_until) != 0;
}

/* Ends all sending on the lane. Returns `status`, unless the peer's leaving would explain it. */
static xccl_status break_lane(xccl_tcp_lane *lane, xccl_status status)
{
    xccl_tcp_sender *sender = lane->sender;
    xccl_deadline whole = 0;
    atomic_compare_exchange_strong(&lane->broken_until, &whole,
                                   xccl_deadline_after(sender->silence_seconds));
    for (int stripe = 0; stripe < sender->stripes; stripe++)
        xccl_tcp_worker_rouse(&sender->writers[stripe].worker);
    if (status == XCCL_PEER_FAILED || status == XCCL_MISMATCH)
        return XCCL_OK;
    xccl_health *health = sender->setup->health;
    return xccl_health_escalate(
        health, xccl_fail(status, "rank %d cannot send to rank %d at %s: %s", health->rank,
                          lane->peer, xccl_address_format(&lane->address).text, xccl_last_error()));
}

static xccl_status dial_first(xccl_tcp_lane *lane)
{
    const xccl_transport_setup *setup = lane->sender->setup;
    xccl_secret secret = xccl_tcp_secret(&setup->secret, lane->peer);
    xccl_patience patience = xccl_patience_for(setup->health->timeout_seconds,
                                               (const int *)&setup->health->block->host_status);
    return xccl_gate_call(&lane->address, &secret, xccl_tcp_label(setup->rank, 0), patience,
                          &lane->outlets->socket);
}

static xccl_status start_dialling(writer *self, xccl_tcp_lane *lane)
{
    const xccl_transport_setup *setup = self->sender->setup;
    xccl_tcp_outlet *outlet = &lane->outlets[self->number];
    dialling *call = &lane->diallings[self->number];
    xccl_secret secret = xccl_tcp_secret(&setup->secret, lane->peer);
    call->attempts++;
    call->is_connected = false;
    xccl_status status =
        xccl_handshake_call(&call->handshake, &secret, xccl_tcp_label(setup->rank, self->number));
    if (status == XCCL_OK)
        status = xccl_socket_connect_start(&lane->address, &outlet->socket);
    if (status != XCCL_OK)
        return status;
    return xccl_poller_add(&self->worker.poller, outlet->socket, EPOLLIN | EPOLLOUT | EPOLLET,
                           outlet);
}

/* The poller has reported the socket. */
static xccl_status continue_dialling(writer *self, xccl_tcp_lane *lane)
{
    xccl_tcp_outlet *outlet = &lane->outlets[self->number];
    dialling *call = &lane->diallings[self->number];
    xccl_status status =
        call->is_connected ? XCCL_OK : xccl_socket_connect_finish(outlet->socket, &lane->address);
    if (status != XCCL_OK)
        return status;
    call->is_connected = true;
    status = xccl_handshake_advance(&call->handshake, outlet->socket);
    if (status != XCCL_PEER_FAILED || call->attempts == XCCL_GATE_ATTEMPTS)
        return status;
    xccl_poller_remove(&self->worker.poller, outlet->socket);
    xccl_socket_close(outlet->socket);
    outlet->socket = -1;
    return start_dialling(self, lane);
}

static bool can_write(const xccl_tcp_lane *lane, int number)
{
    const xccl_tcp_outlet *outlet = &lane->outlets[number];
    return !xccl_tcp_outlet_is_empty(outlet) && (!outlet->is_full || is_broken(lane));
}

static xccl_status write_some(writer *self, xccl_tcp_lane *lane)
{
    xccl_tcp_outlet *outlet = &lane->outlets[self->number];
    xccl_status status = xccl_health_check(self->sender->setup->health);
    if (status != XCCL_OK)
        return status;
    const xccl_handshake *handshake = &lane->diallings[self->number].handshake;
    if (handshake->stage == XCCL_HANDSHAKE_DONE)
        return xccl_tcp_outlet_send(outlet, &self->stage);
    status = outlet->socket < 0 ? start_dialling(self, lane) : continue_dialling(self, lane);
    outlet->is_full = handshake->stage != XCCL_HANDSHAKE_DONE;
    return status;
}

static bool work(void *user, void *const *ready, int count)
{
    writer *self = user;
    for (int i = 0; i < count; i++)
        ((xccl_tcp_outlet *)ready[i])->is_full = false;
    bool has_worked = false;
    for (xccl_tcp_lane *lane = atomic_load(&self->sender->lanes); lane; lane = lane->next) {
        if (!can_write(lane, self->number))
            continue;
        has_worked = true;
        xccl_status status = is_broken(lane) ? XCCL_OK : write_some(self, lane);
        if (status != XCCL_OK)
            break_lane(lane, status);
        if (is_broken(lane))
            xccl_tcp_outlet_drop(&lane->outlets[self->number], &self->stage);
    }
    return has_worked;
}

static bool has_work(void *user)
{
    const writer *self = user;
    const xccl_tcp_lane *lane = atomic_load(&self->sender->lanes);
    while (lane && !can_write(lane, self->number))
        lane = lane->next;
    return lane != NULL;
}

static xccl_status start_writer(writer *self)
{
    static const xccl_tcp_duties duties = {"xccl-tcp-write", work, has_work};
    if (atomic_load(&self->is_running))
        return XCCL_OK;
    pthread_mutex_lock(&self->sender->lock);
    xccl_status status = xccl_tcp_worker_start(&self->worker, self->sender->setup, &duties, self);
    atomic_store(&self->is_running, status == XCCL_OK);
    pthread_mutex_unlock(&self->sender->lock);
    return status;
}

static xccl_status queue_parts(xccl_tcp_lane *lane, xccl_tcp_frame frame,
                               const xccl_transfer *transfer, int parts)
{
    const xccl_tcp_target *target = transfer->target;
    uint64_t address = target->phase + transfer->target_offset;
    bool is_large = transfer->amount >= XCCL_TCP_LEAST_STRIPE_BYTES;
    xccl_status status = XCCL_OK;
    for (int part = 0; part < parts && status == XCCL_OK; part++) {
        uint64_t start = xccl_tcp_part_start(address, transfer->amount, parts, part);
        frame.offset = transfer->target_offset + start;
        frame.amount = xccl_tcp_part_start(address, transfer->amount, parts, part + 1) - start;
        xccl_range source = {transfer->source.pointer + start, frame.amount,
                             transfer->source.on_gpu};
        /* Small writes keep to one thread, which is then still awake. */
        writer *chosen = &lane->sender->writers[lane->next_stripe];
        lane->next_stripe = (lane->next_stripe + is_large) % lane->sender->stripes;
        status = start_writer(chosen);
        if (status == XCCL_OK)
            status = xccl_tcp_outlet_queue(&lane->outlets[chosen->number], &frame, &source);
        xccl_tcp_worker_rouse(&chosen->worker);
    }
    return status;
}

static xccl_status queue(xccl_tcp_lane *lane, xccl_tcp_verb verb, const xccl_transfer *transfer,
                         uint64_t *mark)
{
    const xccl_tcp_target *target = transfer->target;
    xccl_range source = verb == XCCL_TCP_ADD ? (xccl_range){0} : transfer->source;
    bool is_striped = source.on_gpu || source.bytes > XCCL_TCP_MOST_UNSTRIPED_BYTES;
    int parts = is_striped ? xccl_tcp_count_parts(source.bytes, lane->sender->stripes) : 1;
    if (source.bytes >= XCCL_TCP_LEAST_STRIPE_BYTES && !transfer->is_packets)
        verb = XCCL_TCP_WRITE_PLAIN;
    pthread_mutex_lock(&lane->lock);
    xccl_tcp_frame frame = {verb, atomic_load(&lane->frames), target->region,
                            transfer->target_offset, transfer->amount};
    xccl_status status = is_striped ? queue_parts(lane, frame, transfer, parts)
                                    : xccl_tcp_outlet_queue(lane->outlets, &frame, &source);
    /* After the queueing, so that a poll never takes a frame for sent that it could not yet see. */
    *mark = frame.after + (uint64_t)parts;
    atomic_store(&lane->frames, *mark);
    if (status != XCCL_OK)
        status = break_lane(lane, status);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

xccl_status xccl_tcp_lane_write(xccl_tcp_lane *lane, const xccl_transfer *transfer, uint64_t *mark)
{
    return queue(lane, XCCL_TCP_WRITE, transfer, mark);
}

xccl_status xccl_tcp_lane_add(xccl_tcp_lane *lane, const xccl_transfer *transfer, uint64_t *mark)
{
    return queue(lane, XCCL_TCP_ADD, transfer, mark);
}

static xccl_status send_small(xccl_tcp_lane *lane)
{
    if (xccl_tcp_outlet_is_empty(lane->outlets))
        return XCCL_OK;
    pthread_mutex_lock(&lane->lock);
    xccl_status status = is_broken(lane) ? XCCL_OK : xccl_tcp_outlet_send(lane->outlets, NULL);
    if (status != XCCL_OK)
        status = break_lane(lane, status);
    if (is_broken(lane))
        xccl_tcp_outlet_drop(lane->outlets, NULL);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

/* The frames, from the first on, that have been sent or dropped. */
static uint64_t count_passed(const xccl_tcp_lane *lane)
{
    uint64_t passed = atomic_load(&lane->frames);
    for (int number = 0; number <= lane->sender->stripes; number++) {
        uint64_t oldest = atomic_load(&lane->outlets[number].oldest);
        passed = oldest < passed ? oldest : passed;
    }
    return passed;
}

xccl_status xccl_tcp_lane_poll(xccl_tcp_lane *lane, uint64_t *passed)
{
    xccl_health *health = lane->sender->setup->health;
    xccl_status status = send_small(lane);
    /* In this order: a lane breaks before it drops anything. */
    uint64_t count = count_passed(lane);
    if (!is_broken(lane) || xccl_health_has_departed(health, lane->peer))
        *passed = count;
    else if (xccl_deadline_passed(atomic_load(&lane->broken_until)))
        status = xccl_fail(XCCL_NETWORK_ERROR,
                           "rank %d at %s refuses or has reset the connection of rank %d, though "
                           "it lives; check XCCL_SOCKET_IFNAME and the firewall",
                           lane->peer, xccl_address_format(&lane->address).text, health->rank);
    return status;
}

void xccl_tcp_lane_drain(xccl_tcp_lane *lane, uint64_t mark)
{
    xccl_health *health = lane->sender->setup->health;
    xccl_deadline deadline = xccl_deadline_after(health->timeout_seconds);
    /* A broken lane empties without the peer, and the writers' own waits have deadlines. */
    for (uint32_t turns = 0; count_passed(lane) < mark; turns++) {
        xccl_status status = xccl_health_check(health);
        if (status == XCCL_OK && xccl_deadline_passed(deadline))
            status = xccl_fail(XCCL_TIMED_OUT, "it took no data for %g s", health->timeout_seconds);
        if (status != XCCL_OK)
            break_lane(lane, status);
        send_small(lane);
        xccl_host_pause(turns);
    }
}

/* NULL without memory. */
static xccl_tcp_lane *find_lane(xccl_tcp_sender *sender, int peer, const xccl_address *address)
{
    pthread_mutex_lock(&sender->lock);
    xccl_tcp_lane *first = atomic_load(&sender->lanes);
    xccl_tcp_lane *lane = first;
    while (lane && lane->peer != peer)
        lane = lane->next;
    if (!lane && (lane = malloc(sizeof *lane))) {
        *lane = (xccl_tcp_lane){.sender = sender, .next = first, .peer = peer, .address = *address};
        pthread_mutex_init(&lane->lock, NULL);
        for (int number = 0; number < XCCL_TCP_MOST_SOCKETS; number++)
            xccl_tcp_outlet_init(&lane->outlets[number]);
        atomic_store(&sender->lanes, lane);
    }
    pthread_mutex_unlock(&sender->lock);
    return lane;
}

xccl_status xccl_tcp_sender_reach(xccl_tcp_sender *sender, int peer, const xccl_address *address,
                                  xccl_tcp_lane **out)
{
    xccl_tcp_lane *lane = find_lane(sender, peer, address);
    if (!lane)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to send to rank %d", peer);
    pthread_mutex_lock(&lane->lock);
    xccl_status status = lane->outlets->socket >= 0 || is_broken(lane) ? XCCL_OK : dial_first(lane);
    if (status != XCCL_OK)
        status = break_lane(lane, status);
    pthread_mutex_unlock(&lane->lock);
    if (status == XCCL_OK)
        *out = lane;
    return status;
}

xccl_status xccl_tcp_sender_create(const xccl_transport_setup *setup, xccl_tcp_sender **out)
{
    int64_t stripes = 0;
    double silence_seconds = 0;
    xccl_status status = xccl_setting_integer("XCCL_TCP_STRIPES", &stripes);
    if (status == XCCL_OK)
        status = xccl_setting_seconds("XCCL_SILENCE_TIMEOUT", &silence_seconds);
    if (status != XCCL_OK)
        return status;
    xccl_tcp_sender *sender = calloc(1, sizeof *sender);
    if (!sender)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to send over tcp");
    sender->setup = setup;
    sender->stripes = (int)stripes;
    sender->silence_seconds = silence_seconds;
    pthread_mutex_init(&sender->lock, NULL);
    for (int stripe = 0; stripe < sender->stripes; stripe++) {
        writer *made = &sender->writers[stripe];
        made->sender = sender;
        made->number = 1 + stripe;
        made->stage.bounce = &made->worker.bounce;
    }
    *out = sender;
    return XCCL_OK;
}

void xccl_tcp_sender_destroy(xccl_tcp_sender *sender)
{
    for (int stripe = 0; stripe < sender->stripes; stripe++)
        xccl_tcp_worker_stop(&sender->writers[stripe].worker);
    for (int stripe = 0; stripe < sender->stripes; stripe++)
        xccl_tcp_worker_finish(&sender->writers[stripe].worker);
    for (xccl_tcp_lane *lane = atomic_load(&sender->lanes), *next; lane; lane = next) {
        next = lane->next;
        for (int number = 0; number < XCCL_TCP_MOST_SOCKETS; number++)
            xccl_tcp_outlet_finish(&lane->outlets[number]);
        pthread_mutex_destroy(&lane->lock);
        free(lane);
    }
    pthread_mutex_destroy(&sender->lock);
    free(sender);
}
