/* Tagged messages between two ranks. */
#include "bootstrap/node.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

xccl_status xccl_node_store(xccl_bootstrap *node, int peer, const xccl_frame *frame)
{
    xccl_message *message = malloc(sizeof *message + frame->bytes);
    if (!message)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a message of %zu bytes from rank %d",
                         frame->bytes, peer);
    *message = (xccl_message){.tag = frame->tag, .bytes = frame->bytes};
    if (frame->payload)
        memcpy(message->data, frame->payload, frame->bytes);
    *node->peers[peer].inbox_end = message;
    node->peers[peer].inbox_end = &message->next;
    for (int i = 0; i < XCCL_MOST_HANDLERS; i++)
        node->callbacks_due |= node->handlers[i].run && node->handlers[i].tag == frame->tag;
    return XCCL_OK;
}

xccl_message *xccl_inbox_remove(xccl_peer *peer, xccl_message **place)
{
    xccl_message *message = *place;
    *place = message->next;
    if (!message->next)
        peer->inbox_end = place;
    return message;
}

xccl_status xccl_node_post(xccl_bootstrap *node, int peer, const xccl_frame *frame)
{
    if (peer == node->rank) {
        xccl_poller_wake(&node->poller);
        pthread_cond_broadcast(&node->changed);
        return xccl_node_store(node, peer, frame);
    }
    xccl_status status = xccl_node_reach(node, peer);
    xccl_link *link = node->peers[peer].link;
    if (status != XCCL_OK || !link)
        return status;
    link->has_messages = true;
    status = xccl_link_queue(link, frame);
    xccl_link_flush(link);
    if (node->silence_check_at == XCCL_NEVER)
        xccl_poller_wake(&node->poller); /* so that the thread watches the delivery */
    return status;
}

xccl_status xccl_node_send(xccl_bootstrap *node, const xccl_party *party, int peer, uint64_t tag,
                           const void *data, size_t bytes)
{
    pthread_mutex_lock(&node->mutex);
    xccl_status status = xccl_node_obstacle(node, party);
    if (status == XCCL_OK)
        status = xccl_node_post(node, peer, &(xccl_frame){XCCL_FRAME_MESSAGE, tag, data, bytes});
    pthread_mutex_unlock(&node->mutex);
    return status;
}

static bool has_link(const xccl_bootstrap *node, int peer)
{
    const xccl_link *link = node->links;
    while (link && (link->peer != peer || link->stage == XCCL_LINK_CLOSED))
        link = link->next;
    return link != NULL;
}

/* Sets *out to the place of the message, or to NULL if it may yet come. */
static xccl_status look(xccl_bootstrap *node, const xccl_party *party, int peer, uint64_t tag,
                        xccl_message ***out)
{
    xccl_message **place = &node->peers[peer].inbox;
    while (*place && (*place)->tag != tag)
        place = &(*place)->next;
    *out = *place ? place : NULL;
    if (*place && !node->interrupted)
        return XCCL_OK; /* another rank's failure does not take back what has come */
    xccl_status status = xccl_node_obstacle(node, party);
    const char *departure = node->peers[peer].departure;
    if (status != XCCL_OK || *place || !departure || has_link(node, peer))
        return status;
    status = xccl_fail(XCCL_PEER_FAILED, "rank %d waited for a message from rank %d, but %s",
                       node->rank, peer, departure);
    /* The peer may have left because of that death, without a word. */
    if (node->death && !(node->peers[peer].notices & XCCL_NOTICE_DIED))
        xccl_fail(status, "%s, and %s", xccl_last_error(), node->death);
    return status;
}

static xccl_status await(xccl_bootstrap *node, const xccl_party *party, int peer, uint64_t tag,
                         xccl_message ***out)
{
    double seconds = node->options.timeout_seconds;
    xccl_patience patience = xccl_patience_for(seconds, node->options.cancel);
    for (;;) {
        xccl_status status = look(node, party, peer, tag, out);
        if (status != XCCL_OK || *out)
            return status;
        status = xccl_node_wait(node, patience);
        if (status == XCCL_TIMED_OUT && tag <= UINT32_MAX)
            return xccl_fail(status,
                             "rank %d waited %g s for a message from rank %d under tag %" PRIu64,
                             node->rank, seconds, peer, tag);
        if (status == XCCL_TIMED_OUT)
            return xccl_fail(status, "rank %d waited %g s for rank %d", node->rank, seconds, peer);
        if (status != XCCL_OK)
            return status;
    }
}

xccl_status xccl_node_receive(xccl_bootstrap *node, const xccl_party *party, int peer, uint64_t tag,
                              xccl_message **out)
{
    xccl_message **place = NULL;
    pthread_mutex_lock(&node->mutex);
    xccl_status status = await(node, party, peer, tag, &place);
    if (status == XCCL_OK)
        *out = xccl_inbox_remove(&node->peers[peer], place);
    pthread_mutex_unlock(&node->mutex);
    return status;
}

static xccl_status check_arguments(const xccl_bootstrap *node, int peer, const void *data,
                                   size_t bytes)
{
    xccl_status status = xccl_node_check(node);
    if (status != XCCL_OK)
        return status;
    if (peer < 0 || peer >= node->size)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "peer %d is not a rank from 0 to %d", peer,
                         node->size - 1);
    if (!data && bytes > 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the buffer of %zu bytes is NULL", bytes);
    return XCCL_OK;
}

xccl_status xccl_bootstrap_send_wide(xccl_bootstrap *bootstrap, int peer, uint64_t tag,
                                     const void *data, size_t bytes)
{
    xccl_status status = check_arguments(bootstrap, peer, data, bytes);
    if (status != XCCL_OK)
        return status;
    if (bytes > XCCL_BOOTSTRAP_MAX_MESSAGE)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "a message of %zu bytes is over the bootstrap's limit of %d; split it",
                         bytes, XCCL_BOOTSTRAP_MAX_MESSAGE);
    return xccl_node_send(bootstrap, NULL, peer, tag, data, bytes);
}

static xccl_status hand_over(xccl_bootstrap *node, int peer, xccl_message **place, void *data,
                             size_t capacity, size_t *bytes)
{
    size_t length = (*place)->bytes;
    if (length > capacity || (!bytes && length != capacity))
        return xccl_fail(length > capacity ? XCCL_OVERFLOW : XCCL_MISMATCH,
                         "rank %d sent %zu bytes where rank %d expects %s%zu", peer, length,
                         node->rank, bytes ? "at most " : "", capacity);
    xccl_message *message = xccl_inbox_remove(&node->peers[peer], place);
    if (length > 0)
        memcpy(data, message->data, length);
    if (bytes)
        *bytes = length;
    free(message);
    return XCCL_OK;
}

/* Blocks unless there is `arrived` to set. */
static xccl_status receive(xccl_bootstrap *node, int peer, uint64_t tag, void *data,
                           size_t capacity, size_t *bytes, bool *arrived)
{
    xccl_status status = check_arguments(node, peer, data, capacity);
    if (status != XCCL_OK)
        return status;
    xccl_message **place = NULL;
    pthread_mutex_lock(&node->mutex);
    status = arrived ? look(node, NULL, peer, tag, &place) : await(node, NULL, peer, tag, &place);
    if (status == XCCL_OK && place)
        status = hand_over(node, peer, place, data, capacity, bytes);
    pthread_mutex_unlock(&node->mutex);
    if (status == XCCL_OK && arrived)
        *arrived = place != NULL;
    return status;
}

xccl_status xccl_bootstrap_recv_wide(xccl_bootstrap *bootstrap, int peer, uint64_t tag, void *data,
                                     size_t capacity, size_t *bytes)
{
    return receive(bootstrap, peer, tag, data, capacity, bytes, NULL);
}

xccl_status xccl_bootstrap_try_recv_wide(xccl_bootstrap *bootstrap, int peer, uint64_t tag,
                                         void *data, size_t capacity, size_t *bytes, bool *arrived)
{
    return receive(bootstrap, peer, tag, data, capacity, bytes, arrived);
}

xccl_status xccl_bootstrap_send(xccl_bootstrap *bootstrap, int peer, xccl_tag tag, const void *data,
                                size_t bytes)
{
    return xccl_bootstrap_send_wide(bootstrap, peer, tag, data, bytes);
}

xccl_status xccl_bootstrap_recv(xccl_bootstrap *bootstrap, int peer, xccl_tag tag, void *data,
                                size_t capacity, size_t *bytes)
{
    return receive(bootstrap, peer, tag, data, capacity, bytes, NULL);
}
