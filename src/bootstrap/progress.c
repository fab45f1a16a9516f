/* The bootstrap's thread: lets peers in, moves frames, notices who has gone, and leaves. */
#include "bootstrap/node.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const double silence_check_seconds = 1;

enum { LEAVING_CHECK_MILLISECONDS = 5, ORPHAN_CHECK_MILLISECONDS = 200 };

static void drop(xccl_bootstrap *node, xccl_link *link)
{
    xccl_link_close(link);
    if (link == node->registrar)
        node->registrar = NULL;
    if (link->peer != XCCL_NO_PEER && node->peers[link->peer].link == link)
        node->peers[link->peer].link = NULL;
}

/* A link has ended with `status` and xccl_last_error(): drops it and draws the conclusion. */
static void lose(xccl_bootstrap *node, xccl_link *link, bool was_open, xccl_status status)
{
    bool was_registrar = link == node->registrar;
    int peer = link->peer;
    drop(node, link);
    if (node->stage >= XCCL_NODE_LEAVING)
        return;
    if (status == XCCL_NO_MEMORY || status == XCCL_SYSTEM_ERROR) {
        xccl_node_give_up(node, status);
    } else if (was_registrar) {
        xccl_fail(status,
                  "the process at which the ranks meet (rank 0, or the maker of their unique id) "
                  "has ended: %s",
                  xccl_last_error());
        xccl_node_tell(node, 0, XCCL_NOTICE_REFUSAL, XCCL_PEER_FAILED);
    } else if (peer == XCCL_NO_PEER || node->peers[peer].notices & XCCL_NOTICE_LEFT) {
        return;
    } else if (!was_open && status != XCCL_NETWORK_ERROR) {
        /* It may have left before the news got here. Had it died, its neighbours would say so. */
        xccl_fail(status, "rank %d has gone, as rank %d found: %s", peer, node->rank,
                  xccl_last_error());
        xccl_node_tell(node, peer, XCCL_NOTICE_UNREACHABLE, XCCL_PEER_FAILED);
    } else {
        xccl_fail(status, "rank %d died%s, as rank %d found: %s", peer,
                  status == XCCL_NETWORK_ERROR ? " or is cut off" : "", node->rank,
                  xccl_last_error());
        xccl_node_tell(node, peer, XCCL_NOTICE_DIED, XCCL_PEER_FAILED);
    }
}

xccl_status xccl_node_dial(xccl_bootstrap *node, int peer, xccl_address address, uint64_t flags)
{
    xccl_status status = xccl_link_create(&node->links, &node->poller);
    if (status != XCCL_OK)
        return status;
    xccl_link *link = node->links;
    link->peer = peer;
    link->silence_seconds = node->options.silence_seconds;
    if (xccl_address_is_link_local(&address))
        address.scope = node->address.scope;
    status = xccl_link_dial(link, &address, &node->secret, (uint64_t)node->rank | flags);
    if (status == XCCL_OK)
        node->peers[peer].link = link;
    return status;
}

xccl_status xccl_node_reach(xccl_bootstrap *node, int peer)
{
    xccl_address address;
    if (node->peers[peer].link || node->peers[peer].notices & XCCL_NOTICE_GONE)
        return XCCL_OK;
    xccl_wire_decode_address(node->table + (size_t)peer * XCCL_WIRE_ADDRESS_BYTES, &address);
    xccl_status status = xccl_node_dial(node, peer, address, 0);
    if (status != XCCL_OK)
        return xccl_fail(status, "rank %d cannot reach rank %d: %s", node->rank, peer,
                         xccl_last_error());
    return XCCL_OK;
}

static xccl_status pass_table_down(const xccl_bootstrap *node, xccl_link *link)
{
    if (!node->table || !link->to_child)
        return XCCL_OK;
    size_t bytes = (size_t)node->size * XCCL_WIRE_ADDRESS_BYTES;
    return xccl_link_queue(link, &(xccl_frame){XCCL_FRAME_TABLE, 0, node->table, bytes});
}

static xccl_status keep_table(xccl_bootstrap *node, const xccl_frame *frame)
{
    if (node->table)
        return XCCL_OK; /* it can come from both the registrar and the parent */
    node->table = malloc(frame->bytes);
    if (!node->table)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the addresses of %d ranks", node->size);
    memcpy(node->table, frame->payload, frame->bytes);
    if (node->registrar)
        drop(node, node->registrar);
    xccl_status status = XCCL_OK;
    for (xccl_link *link = node->links; link && status == XCCL_OK; link = link->next)
        status = pass_table_down(node, link);
    return status;
}

static xccl_status handle(xccl_bootstrap *node, xccl_link *link, const xccl_frame *frame)
{
    xccl_notice notice;
    if (node->stage >= XCCL_NODE_LEAVING)
        return XCCL_OK;
    if (frame->kind == XCCL_FRAME_MESSAGE && link->peer != XCCL_NO_PEER)
        return xccl_node_store(node, link->peer, frame);
    if (frame->kind == XCCL_FRAME_TABLE &&
        xccl_wire_is_table(frame->payload, frame->bytes, node->size))
        return keep_table(node, frame);
    if (frame->kind != XCCL_FRAME_NOTICE ||
        !xccl_wire_decode_notice(frame->payload, frame->bytes, node->size, &notice))
        return xccl_fail(XCCL_NETWORK_ERROR, "it sent a frame that makes no sense here");
    xccl_node_hear(node, &notice, link);
    return XCCL_OK;
}

static xccl_status greet(xccl_bootstrap *node, xccl_link *link)
{
    xccl_status status = xccl_node_catch_up(node, link);
    if (status == XCCL_OK)
        status = pass_table_down(node, link);
    if (status == XCCL_OK && link->peer == node->parent && node->registrar) {
        /* The registrar closes the link; until then, what it has said still counts. */
        status = xccl_link_queue(node->registrar, &(xccl_frame){.kind = XCCL_FRAME_DETACH});
        node->registrar = NULL;
    }
    return status;
}

static void serve(xccl_bootstrap *node, xccl_link *link)
{
    bool was_open = link->stage >= XCCL_LINK_OPEN;
    xccl_status status = xccl_link_advance(link);
    if (status == XCCL_OK && !was_open && link->stage == XCCL_LINK_OPEN)
        status = greet(node, link);
    for (bool found = true; status == XCCL_OK && found;) {
        xccl_frame frame;
        status = xccl_link_take(link, &frame, &found);
        if (status == XCCL_OK && found)
            status = handle(node, link, &frame);
    }
    if (status != XCCL_OK)
        lose(node, link, was_open, status);
}

static xccl_status take_in(xccl_bootstrap *node, int socket, uint64_t label)
{
    uint64_t peer = label & ~XCCL_LABEL_CHILD;
    if (peer >= (uint64_t)node->size || peer == (uint64_t)node->rank) {
        xccl_socket_close(socket);
        return XCCL_OK;
    }
    xccl_socket_limit_silence(socket, node->options.silence_seconds);
    xccl_status status = xccl_link_adopt(&node->links, &node->poller, socket);
    if (status != XCCL_OK)
        return status;
    xccl_link *link = node->links;
    link->peer = (int)peer;
    link->to_child = (label & XCCL_LABEL_CHILD) != 0;
    if (!node->peers[peer].link)
        node->peers[peer].link = link;
    return greet(node, link);
}

static void close_gate(xccl_bootstrap *node)
{
    if (node->gate)
        xccl_poller_remove(&node->poller, xccl_gate_descriptor(node->gate));
    xccl_gate_destroy(node->gate);
    node->gate = NULL;
}

static void admit(xccl_bootstrap *node)
{
    int socket = -1;
    uint64_t label = 0;
    xccl_status status = xccl_gate_admit(node->gate, &socket, &label);
    if (status == XCCL_OK && socket >= 0)
        status = take_in(node, socket, label);
    if (status != XCCL_OK) {
        xccl_node_give_up(node, status);
        close_gate(node); /* or the caller that cannot be let in would wake this thread for ever */
    }
}

/* Keeps the ranks that are left in one ring, so that notices reach all and each is watched. */
static void repair_ring(xccl_bootstrap *node)
{
    node->repair_at = XCCL_NEVER;
    int next = (node->rank + 1) % node->size;
    while (next != node->rank && node->peers[next].notices & XCCL_NOTICE_GONE)
        next = (next + 1) % node->size;
    if (next == node->rank || !node->table || node->stage != XCCL_NODE_PRESENT)
        return;
    xccl_status status = xccl_node_reach(node, next);
    if (status != XCCL_OK)
        xccl_node_give_up(node, status);
}

/* Keepalives watch the idle links; this watches the others, and stops when there are none. */
static void check_silence(xccl_bootstrap *node)
{
    double seconds = node->options.silence_seconds;
    node->silence_check_at = XCCL_NEVER;
    for (xccl_link *link = node->links; link; link = link->next) {
        if (!link->in_flight || link->stage == XCCL_LINK_CLOSED)
            continue;
        link->in_flight = !xccl_socket_is_delivered(link->socket);
        if (link->in_flight && xccl_socket_is_silent(link->socket, seconds))
            lose(node, link, true,
                 xccl_fail(XCCL_NETWORK_ERROR, "its host has been silent for %g s", seconds));
    }
}

/* The goodbye floods ahead of messages on other links, so those links must exist first: a receiver
 * waits for a rank that has left for as long as it has a link to it. */
static void pack(xccl_bootstrap *node)
{
    bool ready = true;
    for (xccl_link *link = node->links; link; link = link->next) {
        if (link->stage >= XCCL_LINK_OPEN)
            continue;
        if (!link->has_messages && link->handshake.stage == XCCL_HANDSHAKE_AWAITS_CHALLENGE)
            drop(node, link);
        else
            ready = false;
    }
    if (!ready && !xccl_deadline_passed(node->stage_ends))
        return;
    xccl_fail(XCCL_PEER_FAILED, "rank %d has left", node->rank);
    xccl_node_tell(node, node->rank, XCCL_NOTICE_LEFT, XCCL_PEER_FAILED);
    node->stage = XCCL_NODE_LEAVING;
    node->stage_ends = xccl_deadline_after(node->options.timeout_seconds);
}

/* Closing a socket with bytes under way can lose them. */
static void leave(xccl_bootstrap *node)
{
    for (xccl_link *link = node->links; link; link = link->next)
        if (xccl_link_seal(link))
            drop(node, link);
    xccl_links_tend(&node->links);
    if (!node->links || xccl_deadline_passed(node->stage_ends))
        node->stage = XCCL_NODE_GONE;
}

static void do_chores(xccl_bootstrap *node)
{
    if (xccl_deadline_passed(node->repair_at))
        repair_ring(node);
    if (xccl_deadline_passed(node->silence_check_at))
        check_silence(node);
    if (node->stage == XCCL_NODE_PACKING)
        pack(node);
    if (node->stage == XCCL_NODE_LEAVING)
        leave(node);
    xccl_links_tend(&node->links);
    for (const xccl_link *link = node->links; link; link = link->next)
        if (link->in_flight && node->silence_check_at == XCCL_NEVER)
            node->silence_check_at = xccl_deadline_after(silence_check_seconds);
}

static int milliseconds_to_sleep(const xccl_bootstrap *node)
{
    if (node->stage != XCCL_NODE_PRESENT)
        return node->orphaned ? ORPHAN_CHECK_MILLISECONDS : LEAVING_CHECK_MILLISECONDS;
    int milliseconds = xccl_deadline_milliseconds(node->repair_at, INT_MAX);
    return xccl_deadline_milliseconds(node->silence_check_at, milliseconds);
}

void *xccl_node_run(void *argument)
{
    xccl_bootstrap *node = argument;
    pthread_mutex_lock(&node->mutex);
    while (node->stage != XCCL_NODE_GONE) {
        int milliseconds = milliseconds_to_sleep(node);
        bool callbacks_due = node->callbacks_due;
        node->callbacks_due = false;
        pthread_mutex_unlock(&node->mutex);
        if (callbacks_due)
            xccl_node_run_callbacks(node);
        void *ready[XCCL_POLLER_BATCH];
        int count = xccl_poller_wait(&node->poller, milliseconds, ready);

        pthread_mutex_lock(&node->mutex);
        for (int i = 0; i < count; i++) {
            if (ready[i] == &node->gate)
                admit(node);
            else
                serve(node, ready[i]);
        }
        do_chores(node);
        pthread_cond_broadcast(&node->changed);
    }
    close_gate(node);
    bool orphaned = node->orphaned;
    pthread_mutex_unlock(&node->mutex);
    if (orphaned)
        xccl_node_free(node);
    return NULL;
}
