#include "core/semaphore.h"

#include "core/trace.h"
#include <stddef.h>

/* Of `device_words`. The sink takes the signals for a peer that left before they could be set up.
 */
enum { EXPECTED_WORD = 0, SINK_WORD = XCCL_SEMAPHORE_WORDS, DEVICE_WORDS };

typedef struct post {
    uint64_t signaller;
    uint64_t offset; /* of the counter in its slab */
    uint8_t slab[XCCL_MEMORY_SERIALIZED_MAX];
} post;

static void destroy_semaphore(xccl_object *object)
{
    xccl_semaphore *semaphore = (xccl_semaphore *)object;
    xccl_slabs *slabs = object->comm->slabs;
    xccl_piece_give_back(slabs, semaphore->device_words);
    if (semaphore->is_posted) {
        xccl_piece_retire(slabs, semaphore->inbound, semaphore->name, 1);
        xccl_piece_bid_farewell(slabs, semaphore->connection->peer, semaphore->name,
                                semaphore->sent);
    } else {
        xccl_piece_give_back(slabs, semaphore->inbound);
    }
    xccl_object_release(semaphore->connection);
    pthread_mutex_destroy(&semaphore->completing);
}

static xccl_status check_signaller(const xccl_connection *connection, xccl_signaller signaller)
{
    if (signaller == XCCL_SIGNAL_FROM_HOST)
        return XCCL_OK;
    if (signaller != XCCL_SIGNAL_FROM_DEVICE)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "unknown signaller: %d", (int)signaller);
    const xccl_comm *comm = connection->object.comm;
    if (!xccl_comm_shares_host(comm, connection->peer) &&
        connection->transport == XCCL_TRANSPORT_IPC)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "kernels cannot signal rank %d, whose GPU this one does not reach; use "
                         "XCCL_SIGNAL_FROM_HOST and a port channel",
                         connection->peer);
    /* In a rack, kernels reach a peer's GPU though the connection takes the network. */
    if (!xccl_comm_shares_host(comm, connection->peer) ||
        connection->transport != xccl_comm_default_transport(comm, connection->peer) ||
        connection->end != XCCL_END_DEVICE)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "kernels signal only over an ipc connection with XCCL_END_DEVICE; use "
                         "XCCL_SIGNAL_FROM_HOST");
    return XCCL_OK;
}

static xccl_status post_counter(xccl_semaphore *semaphore)
{
    xccl_comm *comm = semaphore->object.comm;
    xccl_slab_kind kind =
        semaphore->signaller == XCCL_SIGNAL_FROM_DEVICE ? XCCL_SLAB_DEVICE : XCCL_SLAB_PINNED;
    xccl_status status = xccl_piece_take(comm->slabs, kind, sizeof(uint64_t), &semaphore->inbound);
    if (status != XCCL_OK)
        return status;
    post mine = {.signaller = semaphore->signaller, .offset = semaphore->inbound->offset};
    size_t length = xccl_memory_encode(&semaphore->inbound->slab->description, mine.slab);
    return xccl_comm_send(comm, semaphore->connection->peer,
                          xccl_message_tag(XCCL_MESSAGE_SEMAPHORE, semaphore->name), &mine,
                          offsetof(post, slab) + length);
}

xccl_status xccl_semaphore_create(xccl_connection *connection, xccl_signaller signaller,
                                  xccl_semaphore **out)
{
    if (!connection || !out)
        return xccl_fail_null(__func__, connection ? "out" : "connection");
    xccl_comm *comm = connection->object.comm;
    xccl_status status = check_signaller(connection, signaller);
    if (status == XCCL_OK)
        status = xccl_health_check(comm->health);
    if (status != XCCL_OK)
        return status;
    xccl_semaphore *semaphore = xccl_object_create(comm, sizeof *semaphore, destroy_semaphore);
    if (!semaphore)
        return XCCL_NO_MEMORY;
    semaphore->connection = xccl_object_retain(connection);
    semaphore->signaller = signaller;
    semaphore->name = xccl_name_mix(connection->name, connection->semaphores_made);
    semaphore->claimed = comm->first_count;
    pthread_mutex_init(&semaphore->completing, NULL);

    status = post_counter(semaphore);
    if (!xccl_object_publish(semaphore, status))
        return status;
    semaphore->is_posted = true;
    connection->semaphores_made++;
    *out = semaphore;
    return XCCL_OK;
}

xccl_status xccl_semaphore_destroy(xccl_semaphore *semaphore)
{
    xccl_object_withdraw(semaphore);
    return XCCL_OK;
}

static xccl_status receive_post(xccl_semaphore *semaphore)
{
    xccl_comm *comm = semaphore->object.comm;
    int peer = semaphore->connection->peer;
    post theirs = {0};
    size_t length = 0;
    xccl_memory *slab = NULL;
    xccl_status status =
        xccl_comm_recv(comm, peer, xccl_message_tag(XCCL_MESSAGE_SEMAPHORE, semaphore->name),
                       &theirs, sizeof theirs, &length);
    if (status != XCCL_OK)
        return status;
    status = xccl_slabs_find_remote(comm->slabs, theirs.slab, sizeof theirs.slab, &slab);
    if (status == XCCL_OK &&
        (xccl_memory_rank(slab) != peer || theirs.offset % sizeof(uint64_t) ||
         !xccl_range_holds(xccl_memory_bytes(slab), theirs.offset, sizeof(uint64_t))))
        status = xccl_fail(XCCL_NETWORK_ERROR, "rank %d posted a damaged semaphore", peer);
    /* The post is spent, so this end can never be completed. */
    if (status != XCCL_OK)
        return xccl_health_escalate(comm->health, status);
    semaphore->their_signaller = (xccl_signaller)theirs.signaller;
    semaphore->their_slab = slab;
    semaphore->their_offset = theirs.offset;
    return XCCL_OK;
}

xccl_status xccl_semaphore_complete(xccl_semaphore *semaphore)
{
    xccl_status status = xccl_connection_complete(semaphore->connection);
    /* Pairs with the release below. */
    if (status != XCCL_OK || __atomic_load_n(&semaphore->is_complete, __ATOMIC_ACQUIRE))
        return status;
    pthread_mutex_lock(&semaphore->completing);
    if (!semaphore->their_slab)
        status = receive_post(semaphore);
    if (status == XCCL_OK && semaphore->their_signaller != semaphore->signaller)
        status = xccl_fail(XCCL_MISMATCH,
                           "rank %d made its end of the semaphore with another signaller; both "
                           "must name the device or both the host",
                           semaphore->connection->peer);
    __atomic_store_n(&semaphore->is_complete, status == XCCL_OK, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&semaphore->completing);
    return status;
}

/* A peer that has left is no failure until someone waits for it, and its death is noticed anyway.
 */
static xccl_status forgive_absence(const xccl_semaphore *semaphore, xccl_status status)
{
    return status == XCCL_PEER_FAILED ? xccl_health_check(semaphore->object.comm->health) : status;
}

xccl_status xccl_semaphore_signal(xccl_semaphore *semaphore, uint64_t count)
{
    if (!semaphore)
        return xccl_fail_null(__func__, "semaphore");
    if (semaphore->signaller != XCCL_SIGNAL_FROM_HOST)
        return xccl_fail(XCCL_INVALID_USAGE, "only kernels signal this semaphore; make it with "
                                             "XCCL_SIGNAL_FROM_HOST to signal from the host");
    xccl_status status = xccl_semaphore_complete(semaphore);
    if (status != XCCL_OK)
        return status;
    status = xccl_connection_add(semaphore->connection, semaphore->their_slab,
                                 semaphore->their_offset, count);
    if (status == XCCL_OK)
        __atomic_fetch_add(&semaphore->sent, count, __ATOMIC_RELAXED);
    return forgive_absence(semaphore, status);
}

static xccl_status read_inbound(const xccl_semaphore *semaphore, uint64_t *out)
{
    const xccl_piece *inbound = semaphore->inbound;
    if (inbound->slab->description.on_gpu)
        return xccl_memcpy(semaphore->object.comm->config.device, out, inbound->words, sizeof *out);
    /* Pairs with the signal's release. */
    *out = __atomic_load_n(inbound->words, __ATOMIC_ACQUIRE);
    return XCCL_OK;
}

static bool has_reached(uint64_t seen, uint64_t expected)
{
    return seen - expected <= INT64_MAX;
}

static xccl_status fail_wait(const xccl_semaphore *semaphore, xccl_status status, uint64_t expected,
                             uint64_t seen)
{
    xccl_health *health = semaphore->object.comm->health;
    xccl_device_failure failure = {.status = status,
                                   .activity = XCCL_IN_SEMAPHORE_WAIT,
                                   .peer = semaphore->connection->peer,
                                   .expected = expected,
                                   .seen = seen};
    char message[XCCL_ERROR_CAPACITY];
    xccl_health_describe(health, &failure, message, sizeof message);
    xccl_health_fail(health, status, message);
    return xccl_health_check(health);
}

static xccl_status tell_kernels(const xccl_semaphore *semaphore, const xccl_piece *words,
                                bool host_waits)
{
    uint64_t word = host_waits ? UINT64_MAX : 0;
    return xccl_memcpy(semaphore->object.comm->config.device,
                       words->words + XCCL_SEMAPHORE_HOST_WAITS, &word, sizeof word);
}

static xccl_status take_over_from_kernels(const xccl_semaphore *semaphore)
{
    const xccl_comm *comm = semaphore->object.comm;
    const xccl_piece *words = semaphore->device_words;
    uint64_t claimed = 0;
    xccl_status status =
        xccl_memcpy(comm->config.device, &claimed, words->words + EXPECTED_WORD, sizeof claimed);
    if (status == XCCL_OK && claimed != comm->first_count)
        return xccl_fail(XCCL_INVALID_USAGE, "kernels wait at this end of the semaphore, so the "
                                             "host cannot; make a semaphore for each of them");
    return status == XCCL_OK ? tell_kernels(semaphore, words, true) : status;
}

/* Host and kernels count their waits apart, so whichever waits first has this end for good. */
static xccl_status become_waiter(xccl_semaphore *semaphore)
{
    xccl_status status = xccl_semaphore_complete(semaphore);
    /* Relaxed: it guards no other memory. */
    if (status != XCCL_OK || __atomic_load_n(&semaphore->host_waits, __ATOMIC_RELAXED))
        return status;
    pthread_mutex_lock(&semaphore->completing);
    if (semaphore->device_words)
        status = take_over_from_kernels(semaphore);
    if (status == XCCL_OK)
        __atomic_store_n(&semaphore->host_waits, true, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&semaphore->completing);
    return status;
}

xccl_status xccl_semaphore_wait(xccl_semaphore *semaphore, uint64_t count)
{
    if (!semaphore)
        return xccl_fail_null(__func__, "semaphore");
    if (count > INT64_MAX)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "a wait's count is at most 2^63 - 1");
    xccl_status status = become_waiter(semaphore);
    if (status != XCCL_OK)
        return status;
    xccl_health *health = semaphore->object.comm->health;
    xccl_deadline deadline = xccl_deadline_after(health->timeout_seconds);
    uint64_t expected = __atomic_add_fetch(&semaphore->claimed, count, __ATOMIC_RELAXED);
    uint64_t begun = xccl_trace_now(semaphore->object.comm);
    for (uint32_t turns = 0; status == XCCL_OK; turns++) {
        /* In this order: the count that follows a departure is final. */
        bool has_left = xccl_health_has_departed(health, semaphore->connection->peer);
        uint64_t seen = 0;
        status = read_inbound(semaphore, &seen);
        if (status != XCCL_OK || has_reached(seen, expected))
            break;
        if (has_left || xccl_deadline_passed(deadline))
            status =
                fail_wait(semaphore, has_left ? XCCL_PEER_FAILED : XCCL_TIMED_OUT, expected, seen);
        else
            status = xccl_health_check(health);
        xccl_host_pause(turns);
    }
    xccl_trace_note(semaphore->object.comm, begun, XCCL_TRACE_HOST_WAIT, "wait",
                    semaphore->connection->peer, expected);
    return xccl_health_escalate(health, status);
}

xccl_status xccl_semaphore_poll(xccl_semaphore *semaphore, bool *taken)
{
    if (!semaphore || !taken)
        return xccl_fail_null(__func__, semaphore ? "taken" : "semaphore");
    uint64_t seen = 0;
    xccl_status status = become_waiter(semaphore);
    if (status == XCCL_OK)
        status = read_inbound(semaphore, &seen);
    if (status != XCCL_OK)
        return status;
    /* Relaxed: reading the counter has acquired the data. */
    uint64_t claimed = __atomic_load_n(&semaphore->claimed, __ATOMIC_RELAXED);
    *taken = false;
    while (!*taken && has_reached(seen, claimed + 1))
        *taken = __atomic_compare_exchange_n(&semaphore->claimed, &claimed, claimed + 1, false,
                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return XCCL_OK;
}

static xccl_status find_outbound(const xccl_semaphore *semaphore, uint64_t **out)
{
    void *slab = NULL;
    xccl_status status = xccl_memory_map(semaphore->their_slab, &slab);
    *out = status == XCCL_OK ? (uint64_t *)slab + semaphore->their_offset / sizeof(uint64_t)
                             : semaphore->device_words->words + SINK_WORD;
    return forgive_absence(semaphore, status);
}

static xccl_status make_device_words(xccl_semaphore *semaphore)
{
    xccl_slabs *slabs = semaphore->object.comm->slabs;
    xccl_piece *words = NULL;
    xccl_status status =
        xccl_piece_take(slabs, XCCL_SLAB_DEVICE, DEVICE_WORDS * sizeof(uint64_t), &words);
    if (status == XCCL_OK)
        status = tell_kernels(semaphore, words, semaphore->host_waits);
    if (status == XCCL_OK)
        semaphore->device_words = words;
    else
        xccl_piece_give_back(slabs, words);
    return status;
}

xccl_status xccl_semaphore_get_handle(xccl_semaphore *semaphore, xccl_semaphore_handle *out)
{
    if (!semaphore || !out)
        return xccl_fail_null(__func__, semaphore ? "out" : "semaphore");
    if (semaphore->connection->end == XCCL_END_CPU)
        return xccl_fail(XCCL_INVALID_USAGE, "kernels cannot use a semaphore of a connection with "
                                             "XCCL_END_CPU; use XCCL_END_DEVICE");
    xccl_comm *comm = semaphore->object.comm;
    xccl_status status = xccl_semaphore_complete(semaphore);
    pthread_mutex_lock(&semaphore->completing);
    if (status == XCCL_OK && !semaphore->device_words)
        status = make_device_words(semaphore);
    pthread_mutex_unlock(&semaphore->completing);
    uint64_t *outbound = NULL;
    if (status == XCCL_OK && semaphore->signaller == XCCL_SIGNAL_FROM_DEVICE)
        status = find_outbound(semaphore, &outbound);
    if (status == XCCL_OK)
        *out = (xccl_semaphore_handle){.context = comm->context,
                                       .inbound = semaphore->inbound->words,
                                       .expected = semaphore->device_words->words + EXPECTED_WORD,
                                       .outbound = outbound,
                                       .peer = semaphore->connection->peer,
                                       .host_may_wait = 1,
                                       .stores_counts = !comm->topology.peer_atomics};
    return status;
}
