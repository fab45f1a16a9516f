#include "transport/tcp_receiver.h"

#include "platform/gate.h"
#include "transport/tcp_inlet.h"
#include "transport/tcp_worker.h"

#include <stdlib.h>
#include <sys/queue.h>

/* How long a socket may stay silent once its peer has gone. A host that is down closes none. */
static const double last_silence_seconds = 2;

/* How long the news of a death may lag behind the reset of the dead peer's socket. */
static const double news_seconds = 5;

typedef struct origin {
    uint64_t landed; /* atomic */
    atomic_bool has_gone;
} origin;

typedef struct stream {
    int peer;
    bool is_pending;
    _Atomic uint64_t turn; /* the count of landed frames that it last had to wait for */
    LIST_ENTRY(stream) pending_link;
    LIST_ENTRY(stream) link;
    xccl_tcp_inlet inlet;
} stream;

typedef struct reader {
    xccl_tcp_receiver *receiver;
    xccl_tcp_worker worker;
    LIST_HEAD(, stream) pending; /* the streams that have not run dry; the worker's own */
    atomic_bool awaits_turn;
} reader;

struct xccl_tcp_receiver {
    const xccl_transport_setup *setup;
    xccl_tcp_regions *regions;
    atomic_bool is_leaving;
    reader readers[XCCL_TCP_MOST_SOCKETS]; /* the first also keeps the gate */

    pthread_mutex_t lock; /* guards the rest */
    xccl_address address;
    xccl_gate *gate;
    LIST_HEAD(, stream) streams;
    origin origins[]; /* [size] */
};

/* A peer may have died with frames unsent. Nothing more can land once each of its sockets has ended
 * or waits for such a frame. The caller holds the lock. */
static void depart_if_drained(xccl_tcp_receiver *receiver, int peer)
{
    const origin *from = &receiver->origins[peer];
    if (!atomic_load(&from->has_gone))
        return;
    uint64_t next_turn = UINT64_MAX;
    for (stream *open = LIST_FIRST(&receiver->streams); open; open = LIST_NEXT(open, link)) {
        uint64_t turn = atomic_load(&open->turn);
        if (open->peer == peer && turn < next_turn)
            next_turn = turn;
    }
    /* Read last, so that a turn that has come meanwhile is seen. */
    if (next_turn > __atomic_load_n(&from->landed, __ATOMIC_SEQ_CST))
        xccl_health_depart(receiver->setup->health, peer);
}

static void await_turn(xccl_tcp_receiver *receiver, stream *early)
{
    /* Sequentially consistent: this sees that the peer has gone, or that news sees the turn. */
    atomic_store(&early->turn, early->inlet.frame.after);
    if (!atomic_load(&receiver->origins[early->peer].has_gone))
        return;
    pthread_mutex_lock(&receiver->lock);
    depart_if_drained(receiver, early->peer);
    pthread_mutex_unlock(&receiver->lock);
}

static void end_stream(reader *self, stream *ended)
{
    xccl_tcp_receiver *receiver = self->receiver;
    xccl_poller_remove(&self->worker.poller, ended->inlet.socket);
    pthread_mutex_lock(&receiver->lock);
    LIST_REMOVE(ended, link);
    depart_if_drained(receiver, ended->peer);
    pthread_mutex_unlock(&receiver->lock);
    xccl_socket_close(ended->inlet.socket);
    free(ended);
}

/* A process that dies within a handshake resets that socket. This is rare and the news is close
 * behind, so the thread's other sockets can wait. */
static bool turns_out_gone(const xccl_tcp_receiver *receiver, int peer)
{
    const atomic_bool *has_gone = &receiver->origins[peer].has_gone;
    char message[XCCL_ERROR_CAPACITY];
    xccl_deadline deadline = xccl_deadline_after(news_seconds);
    while (receiver->setup->tolerates_deaths && !atomic_load(has_gone) &&
           !atomic_load(&receiver->is_leaving) && !xccl_deadline_passed(deadline) &&
           xccl_health_read(receiver->setup->health, message) == XCCL_OK)
        xccl_sleep_ns(1000000);
    return atomic_load(has_gone);
}

static void serve(reader *self, stream *served)
{
    xccl_tcp_receiver *receiver = self->receiver;
    xccl_status status = xccl_tcp_inlet_serve(&served->inlet);
    bool is_explained = status != XCCL_OK && served->inlet.state == XCCL_TCP_INLET_ENDED &&
                        turns_out_gone(receiver, served->peer);
    if (status != XCCL_OK && !is_explained && !atomic_load(&receiver->is_leaving))
        xccl_health_escalate(receiver->setup->health,
                             xccl_fail(status, "rank %d cannot take what rank %d sent over tcp: %s",
                                       receiver->setup->rank, served->peer, xccl_last_error()));
    for (int number = 0; number < XCCL_TCP_MOST_SOCKETS; number++)
        if (atomic_load(&receiver->readers[number].awaits_turn))
            xccl_tcp_worker_rouse(&receiver->readers[number].worker);

    bool has_ended = status != XCCL_OK || served->inlet.state == XCCL_TCP_INLET_ENDED;
    if (has_ended || served->inlet.state == XCCL_TCP_INLET_DRY) {
        LIST_REMOVE(served, pending_link);
        served->is_pending = false;
    }
    if (has_ended)
        end_stream(self, served);
    else if (served->inlet.state == XCCL_TCP_INLET_EARLY)
        await_turn(receiver, served);
}

static bool can_go_on(const stream *pending)
{
    return pending->inlet.state != XCCL_TCP_INLET_EARLY || xccl_tcp_inlet_has_turn(&pending->inlet);
}

static bool has_work(void *user)
{
    reader *self = user;
    atomic_store(&self->awaits_turn, !LIST_EMPTY(&self->pending));
    const stream *pending = LIST_FIRST(&self->pending);
    while (pending && !can_go_on(pending))
        pending = LIST_NEXT(pending, pending_link);
    return pending != NULL;
}

static void admit(xccl_tcp_receiver *receiver);

static bool work(void *user, void *const *ready, int count)
{
    reader *self = user;
    for (int i = 0; i < count; i++) {
        stream *woken = ready[i];
        if (ready[i] == self->receiver) {
            admit(self->receiver);
        } else if (!woken->is_pending) {
            woken->is_pending = true;
            LIST_INSERT_HEAD(&self->pending, woken, pending_link);
        }
    }
    bool has_worked = false;
    for (stream *pending = LIST_FIRST(&self->pending), *next; pending; pending = next) {
        next = LIST_NEXT(pending, pending_link);
        if (can_go_on(pending)) {
            serve(self, pending);
            has_worked = true;
        }
    }
    return has_worked;
}

static xccl_status start_reader(reader *self)
{
    static const xccl_tcp_duties duties = {"xccl-tcp-read", work, has_work};
    return xccl_tcp_worker_start(&self->worker, self->receiver->setup, &duties, self);
}

static xccl_status start_stream(xccl_tcp_receiver *receiver, int socket, uint64_t label)
{
    uint64_t peer = label / XCCL_TCP_MOST_SOCKETS;
    if (peer >= (uint64_t)receiver->setup->size)
        return xccl_fail(XCCL_NETWORK_ERROR, "a tcp caller claims a rank that does not exist");
    reader *server = &receiver->readers[label % XCCL_TCP_MOST_SOCKETS];
    xccl_status status = start_reader(server);
    if (status != XCCL_OK)
        return status;
    stream *made = calloc(1, sizeof *made);
    if (!made)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to receive from rank %d", (int)peer);
    made->peer = (int)peer;
    made->inlet.socket = socket;
    made->inlet.regions = receiver->regions;
    made->inlet.bounce = &server->worker.bounce;
    made->inlet.landed = &receiver->origins[peer].landed;
    /* By edge, so that a stream that waits for its turn lets the thread sleep. */
    status = xccl_poller_add(&server->worker.poller, socket, EPOLLIN | EPOLLET, made);
    if (status != XCCL_OK) {
        free(made);
        return status;
    }
    LIST_INSERT_HEAD(&receiver->streams, made, link);
    return XCCL_OK;
}

/* The caller may send and leave as soon as the gate has answered, so the lock keeps the news of
 * that out until the socket is on the list. */
static void admit(xccl_tcp_receiver *receiver)
{
    int socket = -1;
    uint64_t label = 0;
    pthread_mutex_lock(&receiver->lock);
    xccl_status status = xccl_gate_admit(receiver->gate, &socket, &label);
    if (status == XCCL_OK && socket >= 0)
        status = start_stream(receiver, socket, label);
    if (status != XCCL_OK) {
        xccl_socket_close(socket);
        xccl_poller_remove(&receiver->readers->worker.poller, xccl_gate_descriptor(receiver->gate));
    }
    pthread_mutex_unlock(&receiver->lock);
    xccl_health_escalate(receiver->setup->health, status);
}

static xccl_status open_gate(xccl_tcp_receiver *receiver)
{
    xccl_secret secret = xccl_tcp_secret(&receiver->setup->secret, receiver->setup->rank);
    int listener = -1;
    xccl_gate *gate = NULL;
    receiver->address.port = 0;
    xccl_status status = xccl_socket_listen(&receiver->address, &listener);
    if (status == XCCL_OK)
        status = xccl_gate_create(listener, &secret, &gate);
    if (status == XCCL_OK)
        status = start_reader(receiver->readers);
    if (status == XCCL_OK)
        status = xccl_poller_add(&receiver->readers->worker.poller, xccl_gate_descriptor(gate),
                                 EPOLLIN, receiver);
    if (status == XCCL_OK)
        receiver->gate = gate;
    else
        xccl_gate_destroy(gate);
    return status;
}

xccl_status xccl_tcp_receiver_listen(xccl_tcp_receiver *receiver, xccl_address *out)
{
    pthread_mutex_lock(&receiver->lock);
    xccl_status status = receiver->gate ? XCCL_OK : open_gate(receiver);
    if (status == XCCL_OK)
        *out = receiver->address;
    pthread_mutex_unlock(&receiver->lock);
    return status;
}

void xccl_tcp_receiver_note_departure(xccl_tcp_receiver *receiver, int peer)
{
    pthread_mutex_lock(&receiver->lock);
    atomic_store(&receiver->origins[peer].has_gone, true);
    for (stream *open = LIST_FIRST(&receiver->streams); open; open = LIST_NEXT(open, link))
        if (open->peer == peer)
            xccl_socket_limit_silence(open->inlet.socket, last_silence_seconds);
    depart_if_drained(receiver, peer);
    pthread_mutex_unlock(&receiver->lock);
}

void xccl_tcp_receiver_start_leaving(xccl_tcp_receiver *receiver)
{
    atomic_store(&receiver->is_leaving, true);
}

xccl_status xccl_tcp_receiver_create(const xccl_transport_setup *setup, xccl_tcp_regions *regions,
                                     const xccl_address *interface, xccl_tcp_receiver **out)
{
    xccl_tcp_receiver *receiver =
        calloc(1, sizeof *receiver + (size_t)setup->size * sizeof(origin));
    if (!receiver)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to receive over tcp");
    receiver->setup = setup;
    receiver->regions = regions;
    receiver->address = *interface;
    pthread_mutex_init(&receiver->lock, NULL);
    for (int number = 0; number < XCCL_TCP_MOST_SOCKETS; number++)
        receiver->readers[number].receiver = receiver;
    *out = receiver;
    return XCCL_OK;
}

void xccl_tcp_receiver_destroy(xccl_tcp_receiver *receiver)
{
    /* The first reader starts the others, so it stops first. */
    for (int number = 0; number < XCCL_TCP_MOST_SOCKETS; number++)
        xccl_tcp_worker_stop(&receiver->readers[number].worker);
    for (int number = 0; number < XCCL_TCP_MOST_SOCKETS; number++)
        xccl_tcp_worker_finish(&receiver->readers[number].worker);
    xccl_gate_destroy(receiver->gate);
    for (stream *open = LIST_FIRST(&receiver->streams), *next; open; open = next) {
        next = LIST_NEXT(open, link);
        xccl_socket_close(open->inlet.socket);
        free(open);
    }
    pthread_mutex_destroy(&receiver->lock);
    free(receiver);
}
