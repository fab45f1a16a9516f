#include "bootstrap/node.h"

#include "platform/thread.h"

#include <stdlib.h>

/* What was sent normally gets out in well under a millisecond. These bound the wait when the
 * receiver is stopped; the thread then carries on alone. */
static const double packing_seconds = 0.4;
static const double destroy_seconds = 0.8;

xccl_status xccl_node_create(int rank, int size, const xccl_node_options *options,
                             const xccl_address *interface, bool listens, xccl_bootstrap **out)
{
    xccl_bootstrap *node = malloc(sizeof *node);
    xccl_peer *peers = calloc((size_t)size, sizeof *peers);
    if (!node || !peers) {
        free(node);
        free(peers);
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a bootstrap of %d ranks", size);
    }
    *node = (xccl_bootstrap){.rank = rank,
                             .size = size,
                             .address = *interface,
                             .poller = {-1, -1},
                             .options = *options,
                             .listener = -1,
                             .parent = XCCL_NO_PEER,
                             .peers = peers,
                             .records_end = &node->records,
                             .repair_at = XCCL_NEVER,
                             .silence_check_at = XCCL_NEVER};
    pthread_mutex_init(&node->callback_mutex, NULL);
    pthread_mutex_init(&node->mutex, NULL);
    pthread_cond_init(&node->changed, NULL);
    for (int peer = 0; peer < size; peer++)
        peers[peer].inbox_end = &peers[peer].inbox;

    xccl_status status = xccl_process_identify(&node->process);
    if (status == XCCL_OK)
        status = xccl_poller_open(&node->poller);
    if (status == XCCL_OK && listens)
        status = xccl_socket_listen(&node->address, &node->listener);
    if (status == XCCL_OK)
        *out = node;
    else
        xccl_node_free(node);
    return status;
}

xccl_status xccl_node_start(xccl_bootstrap *node)
{
    xccl_exit_prepare();
    if (node->listener >= 0) {
        xccl_status status = xccl_gate_create(node->listener, &node->secret, &node->gate);
        node->listener = -1;
        if (status == XCCL_OK)
            status = xccl_poller_add(&node->poller, xccl_gate_descriptor(node->gate), EPOLLIN,
                                     &node->gate);
        if (status != XCCL_OK)
            return status;
    }
    return xccl_thread_start("xccl-bootstrap", xccl_node_run, node, &node->thread);
}

xccl_status xccl_node_complete(xccl_bootstrap *node, xccl_status status, xccl_bootstrap **out)
{
    pthread_mutex_lock(&node->mutex);
    for (int distance = 1; status == XCCL_OK && distance < node->size; distance *= 2)
        status = xccl_node_reach(node, (node->rank + distance) % node->size);
    pthread_mutex_unlock(&node->mutex);

    /* After this, a rank may leave: nobody needs it for the table or for a first link. */
    if (status == XCCL_OK)
        status = xccl_bootstrap_barrier(node);
    if (status != XCCL_OK) {
        xccl_bootstrap_announce_failure(node, status, xccl_last_error());
        xccl_bootstrap_destroy(node);
        return status;
    }
    pthread_mutex_lock(&node->mutex);
    node->options.cancel = NULL;
    pthread_mutex_unlock(&node->mutex);
    xccl_exit_enrol(node);
    *out = node;
    return XCCL_OK;
}

void xccl_node_free(xccl_bootstrap *node)
{
    xccl_links_destroy(&node->links);
    xccl_gate_destroy(node->gate);
    xccl_socket_close(node->listener);
    xccl_poller_close(&node->poller);
    for (xccl_peer *peer = node->peers; peer < node->peers + node->size; peer++)
        while (peer->inbox)
            free(xccl_inbox_remove(peer, &peer->inbox));
    while (node->records) {
        xccl_record *record = node->records;
        node->records = record->next;
        free(record);
    }
    pthread_cond_destroy(&node->changed);
    pthread_mutex_destroy(&node->mutex);
    pthread_mutex_destroy(&node->callback_mutex);
    free(node->table);
    free(node->peers);
    free(node);
}

bool xccl_bootstrap_is_inherited(const xccl_bootstrap *bootstrap)
{
    return !xccl_process_is_self(&bootstrap->process);
}

xccl_status xccl_node_check(const xccl_bootstrap *node)
{
    if (!node)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the bootstrap is NULL");
    if (xccl_bootstrap_is_inherited(node))
        return xccl_fail_inherited("bootstrap");
    return XCCL_OK;
}

xccl_status xccl_node_wait(xccl_bootstrap *node, xccl_patience patience)
{
    xccl_status status = xccl_patience_check(patience);
    if (status == XCCL_OK) {
        double seconds = 1e-3 * xccl_patience_milliseconds(patience) + 1e-6;
        xccl_deadline_wait(xccl_deadline_after(seconds), &node->changed, &node->mutex);
    }
    return status;
}

void xccl_node_start_leaving(xccl_bootstrap *node)
{
    if (node->stage != XCCL_NODE_PRESENT)
        return;
    node->stage = XCCL_NODE_PACKING;
    node->stage_ends = xccl_deadline_after(packing_seconds);
    xccl_poller_wake(&node->poller);
}

static size_t count_unsent(const xccl_bootstrap *node)
{
    size_t bytes = 0;
    for (const xccl_link *link = node->links; link; link = link->next)
        bytes += link->output.tail - link->output.head;
    return bytes;
}

/* Waits for as long as bytes keep getting out. */
static void await_departure(xccl_bootstrap *node)
{
    size_t unsent = SIZE_MAX;
    xccl_deadline deadline = XCCL_NEVER;
    while (node->stage != XCCL_NODE_GONE) {
        size_t remaining = count_unsent(node);
        if (remaining < unsent)
            deadline = xccl_deadline_after(destroy_seconds);
        unsent = remaining;
        /* An exit before the goodbye would look like a death, and packing has its own limit. */
        if (node->stage == XCCL_NODE_PACKING)
            pthread_cond_wait(&node->changed, &node->mutex);
        else if (xccl_deadline_passed(deadline))
            return;
        else
            xccl_deadline_wait(deadline, &node->changed, &node->mutex);
    }
}

xccl_status xccl_bootstrap_destroy(xccl_bootstrap *bootstrap)
{
    /* A forked child has no thread to end, and its copy of the state may be half written. */
    if (!bootstrap || xccl_bootstrap_is_inherited(bootstrap))
        return XCCL_OK;
    pthread_t thread = bootstrap->thread;
    xccl_exit_withdraw(bootstrap);

    pthread_mutex_lock(&bootstrap->callback_mutex); /* no callback runs now, and none will */
    pthread_mutex_lock(&bootstrap->mutex);
    pthread_mutex_unlock(&bootstrap->callback_mutex);
    xccl_node_start_leaving(bootstrap);
    await_departure(bootstrap);
    bool orphaned = bootstrap->stage != XCCL_NODE_GONE;
    bootstrap->orphaned = orphaned;
    pthread_mutex_unlock(&bootstrap->mutex);

    if (orphaned) {
        pthread_detach(thread);
    } else {
        if (!bootstrap->left_at_exit)
            pthread_join(thread, NULL);
        xccl_node_free(bootstrap);
    }
    return XCCL_OK;
}

int xccl_bootstrap_rank(const xccl_bootstrap *bootstrap)
{
    return bootstrap ? bootstrap->rank : -1;
}

int xccl_bootstrap_size(const xccl_bootstrap *bootstrap)
{
    return bootstrap ? bootstrap->size : -1;
}

void xccl_bootstrap_set_timeout(xccl_bootstrap *bootstrap, double seconds)
{
    if (xccl_node_check(bootstrap) != XCCL_OK)
        return;
    pthread_mutex_lock(&bootstrap->mutex);
    bootstrap->options.timeout_seconds = seconds;
    pthread_mutex_unlock(&bootstrap->mutex);
}

const xccl_secret *xccl_bootstrap_secret(const xccl_bootstrap *bootstrap)
{
    return &bootstrap->secret;
}

xccl_address xccl_bootstrap_interface(const xccl_bootstrap *bootstrap)
{
    xccl_address address = bootstrap->address;
    address.port = 0;
    return address;
}
