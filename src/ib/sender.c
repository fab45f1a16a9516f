#include "ib/sender.h"

#include "ib/dispatch.h"
#include "ib/receiver.h"
#include "ib/service.h"

#include <xccl/kernel.h>

#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 16, FIRST_PAUSE_NS = 2000000, LONGEST_PAUSE_NS = 250000000 };

/* How long the news that a peer has left may lag behind the end of its queue pairs. */
static const double departure_seconds = 5;
static const double goodbye_seconds = 0.25;

struct xccl_ib_sender {
    xccl_ib_dispatcher dispatcher;
    xccl_ib_operation *ring;
    uint64_t capacity; /* a power of two */
    uint64_t queued;   /* counts of operations, each at most the one before */
    uint64_t started;
    uint64_t retired;

    xccl_deadline answer_due; /* 0 before the first repeated greeting */
    xccl_deadline next_greeting;
    uint64_t greeting_pause_ns;

    bool is_halted;
    xccl_status fault;
    xccl_deadline fault_due;
    char fault_message[XCCL_ERROR_CAPACITY];
};

xccl_status xccl_ib_sender_create(xccl_ib_endpoint *endpoint, xccl_ib_sender **out)
{
    xccl_ib_sender *sender = calloc(1, sizeof *sender);
    if (!sender)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a connection's queue");
    sender->dispatcher.endpoint = endpoint;
    sender->greeting_pause_ns = FIRST_PAUSE_NS;
    xccl_status status = XCCL_OK;
    if (endpoint->outbox.chunks)
        status = xccl_copier_create(endpoint->transport->setup.device, &sender->dispatcher.copier);
    if (status == XCCL_OK)
        *out = sender;
    else
        free(sender);
    return status;
}

static xccl_ib_operation *operation_at(const xccl_ib_sender *sender, uint64_t number)
{
    return &sender->ring[number & (sender->capacity - 1)];
}

static bool grow(xccl_ib_sender *sender)
{
    uint64_t capacity = sender->capacity ? 2 * sender->capacity : FIRST_CAPACITY;
    xccl_ib_operation *ring = malloc(capacity * sizeof *ring);
    if (!ring)
        return false;
    for (uint64_t number = sender->retired; number < sender->queued; number++)
        ring[number & (capacity - 1)] = *operation_at(sender, number);
    free(sender->ring);
    sender->ring = ring;
    sender->capacity = capacity;
    return true;
}

/* Takes over the reference to the source, and makes one to the target. */
static xccl_status enqueue(xccl_ib_sender *sender, xccl_ib_operation operation)
{
    if (sender->queued - sender->retired == sender->capacity && !grow(sender)) {
        xccl_ib_source_release(operation.source);
        return xccl_fail(XCCL_NO_MEMORY, "no memory to queue a transfer");
    }
    if (operation.target)
        operation.target->references++;
    operation.number = sender->queued++;
    *operation_at(sender, operation.number) = operation;
    return XCCL_OK;
}

static void retire_before(xccl_ib_sender *sender, uint64_t end)
{
    for (; sender->retired < end; sender->retired++) {
        const xccl_ib_operation *operation = operation_at(sender, sender->retired);
        xccl_ib_source_release(operation->source);
        xccl_ib_detach(operation->target);
    }
}

xccl_status xccl_ib_write(void *endpoint, const xccl_transfer *transfer)
{
    xccl_ib_endpoint *self = endpoint;
    xccl_ib_operation write = {.kind = XCCL_IB_DO_WRITE,
                               .target = transfer->target,
                               .offset = transfer->target_offset,
                               .amount = transfer->amount,
                               .from = transfer->source.pointer,
                               .from_cpu = !transfer->source.on_gpu};
    if (!write.from_cpu || write.amount > self->pairs[0].inline_bytes) {
        xccl_status status = xccl_ib_source_take(transfer->registration, &write.source);
        if (status != XCCL_OK)
            return status;
        write.uses_outbox = !write.source;
    }
    return enqueue(self->sender, write);
}

xccl_status xccl_ib_add(void *endpoint, const xccl_transfer *transfer)
{
    return enqueue(((xccl_ib_endpoint *)endpoint)->sender,
                   (xccl_ib_operation){.kind = XCCL_IB_DO_ADD,
                                       .target = transfer->target,
                                       .offset = transfer->target_offset,
                                       .amount = transfer->amount});
}

xccl_status xccl_ib_flush(void *endpoint, uint64_t *ticket)
{
    xccl_ib_sender *sender = ((xccl_ib_endpoint *)endpoint)->sender;
    *ticket = sender->queued + 1;
    return enqueue(sender, (xccl_ib_operation){.kind = XCCL_IB_DO_FLUSH});
}

/* The peer's thread has listened since before its post, so a long silence means that no path leads
 * there. */
static xccl_status greet_again(xccl_ib_sender *sender)
{
    xccl_ib_endpoint *endpoint = sender->dispatcher.endpoint;
    const xccl_ib_nic *nic = endpoint->transport->nic;
    if (!sender->answer_due)
        sender->answer_due = xccl_deadline_after(nic->options.silence_seconds);
    if (xccl_deadline_passed(sender->answer_due))
        return xccl_fail(
            XCCL_NETWORK_ERROR,
            "rank %d has not answered over %s, GID %d, for %g s; choose ports that reach each "
            "other with XCCL_IB_HCA and XCCL_IB_GID_INDEX, or set XCCL_NET=tcp",
            endpoint->peer, nic->name, nic->gid_index, nic->options.silence_seconds);
    if (!xccl_deadline_passed(sender->next_greeting))
        return XCCL_OK;
    pthread_mutex_lock(&endpoint->transport->lock);
    xccl_ib_endpoint_greet(endpoint, true);
    pthread_mutex_unlock(&endpoint->transport->lock);
    sender->next_greeting = xccl_clock_ns() + sender->greeting_pause_ns;
    if (sender->greeting_pause_ns < LONGEST_PAUSE_NS)
        sender->greeting_pause_ns *= 2;
    return XCCL_OK;
}

static xccl_status advance(xccl_ib_sender *sender)
{
    xccl_ib_endpoint *endpoint = sender->dispatcher.endpoint;
    if (!endpoint->peer_is_ready)
        return greet_again(sender);
    xccl_status status = xccl_ib_dispatch_hear(&sender->dispatcher);
    for (bool goes_on = true; status == XCCL_OK && goes_on && sender->started < sender->queued;
         sender->started += goes_on)
        status =
            xccl_ib_dispatch(&sender->dispatcher, operation_at(sender, sender->started), &goes_on);
    uint64_t ended = sender->started;
    for (int i = 0; status == XCCL_OK && i < endpoint->pair_count; i++) {
        status = xccl_ib_pair_advance(&endpoint->pairs[i]);
        uint64_t oldest = xccl_ib_pair_oldest(&endpoint->pairs[i]);
        ended = oldest < ended ? oldest : ended;
    }
    if (status == XCCL_OK)
        retire_before(sender, ended);
    return status;
}

/* Drops what is queued. */
static void halt(xccl_ib_sender *sender)
{
    xccl_ib_endpoint *endpoint = sender->dispatcher.endpoint;
    for (int i = 0; !sender->is_halted && i < endpoint->pair_count; i++)
        xccl_ib_pair_halt(&endpoint->pairs[i]);
    xccl_copier_destroy(sender->dispatcher.copier);
    sender->dispatcher.copier = NULL;
    sender->is_halted = true;
    sender->started = sender->queued;
    retire_before(sender, sender->queued);
}

static bool has_heard_goodbye(xccl_ib_endpoint *endpoint)
{
    pthread_mutex_lock(&endpoint->transport->lock);
    /* The goodbye may have come only just now. */
    if (xccl_ib_receive(endpoint))
        xccl_ib_service_wake(endpoint);
    bool has_heard = endpoint->receiver.has_heard_goodbye;
    pthread_mutex_unlock(&endpoint->transport->lock);
    return has_heard;
}

/* A peer that has left in good order wants nothing more, so a transfer that misses it is no
 * failure. After its goodbye, a fault therefore waits for the news of its leaving. Where deaths are
 * tolerated, any fault of the network waits, since no goodbye comes before a death. */
static void hold_fault(xccl_ib_sender *sender, xccl_status status)
{
    sender->fault = status;
    snprintf(sender->fault_message, sizeof sender->fault_message, "%s", xccl_last_error());
    xccl_ib_endpoint *endpoint = sender->dispatcher.endpoint;
    if ((status == XCCL_NETWORK_ERROR && endpoint->transport->setup.tolerates_deaths) ||
        has_heard_goodbye(endpoint))
        sender->fault_due = xccl_deadline_after(departure_seconds);
}

static bool has_delivered(const xccl_ib_sender *sender)
{
    const xccl_ib_dispatcher *dispatcher = &sender->dispatcher;
    return sender->is_halted || (sender->retired == sender->queued &&
                                 dispatcher->messages_finished == dispatcher->messages_sent);
}

xccl_status xccl_ib_poll(void *endpoint, xccl_progress *progress)
{
    xccl_ib_endpoint *self = endpoint;
    xccl_ib_sender *sender = self->sender;
    if (xccl_health_has_departed(self->transport->setup.health, self->peer)) {
        halt(sender);
        sender->fault = XCCL_OK;
    } else if (sender->fault == XCCL_OK) {
        xccl_status status = advance(sender);
        if (status != XCCL_OK)
            hold_fault(sender, status);
    }
    if (sender->fault != XCCL_OK && xccl_deadline_passed(sender->fault_due))
        return xccl_fail(sender->fault, "%s", sender->fault_message);
    *progress =
        (xccl_progress){.queued = sender->started < sender->queued || sender->fault != XCCL_OK,
                        .flushed = sender->retired,
                        .may_fail = !has_delivered(sender)};
    return XCCL_OK;
}

static xccl_status deliver(xccl_ib_sender *sender)
{
    xccl_ib_endpoint *endpoint = sender->dispatcher.endpoint;
    xccl_health *health = endpoint->transport->setup.health;
    xccl_deadline deadline = xccl_deadline_after(health->timeout_seconds);
    xccl_status status = xccl_health_check(health);
    for (uint32_t turns = 0; status == XCCL_OK && !has_delivered(sender); turns++) {
        if (xccl_deadline_passed(deadline))
            return xccl_fail(XCCL_TIMED_OUT,
                             "rank %d waited %g s for rank %d to take its last data", health->rank,
                             health->timeout_seconds, endpoint->peer);
        xccl_progress progress;
        xccl_host_pause(turns);
        status = xccl_ib_poll(endpoint, &progress);
        if (status == XCCL_OK)
            status = xccl_health_check(health);
    }
    return status;
}

/* Only a courtesy, which lets the peer free its end early, and it may be gone already. */
static void say_goodbye(xccl_ib_sender *sender)
{
    xccl_ib_endpoint *endpoint = sender->dispatcher.endpoint;
    xccl_deadline deadline = xccl_deadline_after(goodbye_seconds);
    xccl_status status = enqueue(sender, (xccl_ib_operation){.kind = XCCL_IB_DO_GOODBYE});
    for (uint32_t turns = 0;
         status == XCCL_OK && sender->retired < sender->queued && !xccl_deadline_passed(deadline);
         turns++) {
        xccl_progress progress;
        xccl_host_pause(turns);
        status = xccl_ib_poll(endpoint, &progress);
    }
}

void xccl_ib_sender_finish(xccl_ib_sender *sender)
{
    xccl_ib_endpoint *endpoint = sender->dispatcher.endpoint;
    pthread_mutex_lock(&endpoint->transport->lock);
    bool is_connected = endpoint->is_connected;
    pthread_mutex_unlock(&endpoint->transport->lock);
    if (is_connected) {
        xccl_status status = XCCL_OK;
        if (sender->dispatcher.unread_gpu_byte.address || sender->started < sender->queued)
            status = enqueue(sender, (xccl_ib_operation){.kind = XCCL_IB_DO_SETTLE});
        if (status == XCCL_OK)
            status = deliver(sender);
        if (xccl_health_escalate(endpoint->transport->setup.health, status) == XCCL_OK)
            say_goodbye(sender);
        else
            halt(sender);
    }
    xccl_copier_destroy(sender->dispatcher.copier);
    free(sender->ring);
    free(sender);
}
