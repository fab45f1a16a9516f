/* Gathers an entry from each member of a party whose members come and go.
 *
 * The members form a binomial tree, in which each subtree is a run of places. A member offers its
 * parent the entries of its subtree once it has them all, and takes the offer back with an empty
 * message when it or one below it gives up. Only the latest offer counts, and it stays in the inbox
 * until it is answered, so it outlasts a parent that gives up. The root's table then travels down.
 * A member takes only a table that holds its own offer, so none of an earlier call is believed. */
#include "bootstrap/node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct muster {
    xccl_bootstrap *node;
    const xccl_party *party;
    uint8_t *all;
    size_t bytes; /* of an entry */
    bool has_offered;
    int awaited; /* a rank */
} muster;

/* The places in the subtree of `place`, itself included. Its children are 1, 2, 4... places on. */
static int subtree_size(const muster *self, int place)
{
    int rest = self->party->size - place;
    int most = place & -place;
    return place == 0 || rest < most ? rest : most;
}

static uint8_t *subtree(const muster *self, int place)
{
    return self->all + (size_t)place * self->bytes;
}

static size_t subtree_bytes(const muster *self, int place)
{
    return (size_t)subtree_size(self, place) * self->bytes;
}

static int parent_place(const muster *self)
{
    return self->party->place & (self->party->place - 1);
}

static xccl_status send_to(const muster *self, int place, const void *data, size_t bytes)
{
    const xccl_frame frame = {XCCL_FRAME_MESSAGE, self->party->tag, data, bytes};
    return xccl_node_post(self->node, self->party->ranks[place], &frame);
}

static xccl_peer *peer_at(const muster *self, int place)
{
    return &self->node->peers[self->party->ranks[place]];
}

static xccl_message **next_message(const muster *self, xccl_message **link)
{
    while (*link && (*link)->tag != self->party->tag)
        link = &(*link)->next;
    return link;
}

/* Drops all messages from `place` but the latest, and returns the link to that, or to NULL. */
static xccl_message **keep_latest(const muster *self, int place)
{
    xccl_peer *peer = peer_at(self, place);
    xccl_message **link = next_message(self, &peer->inbox);
    while (*link && *next_message(self, &(*link)->next)) {
        free(xccl_inbox_remove(peer, link));
        link = next_message(self, link);
    }
    return link;
}

static void drop_latest(const muster *self, int place)
{
    xccl_message **link = keep_latest(self, place);
    if (*link)
        free(xccl_inbox_remove(peer_at(self, place), link));
}

/* Copies the children's offers. False if one is missing. */
static bool collect(muster *self, bool *has_changed)
{
    int place = self->party->place;
    for (int step = 1; step < subtree_size(self, place); step *= 2) {
        const xccl_message *offer = *keep_latest(self, place + step);
        if (!offer || offer->bytes != subtree_bytes(self, place + step)) {
            self->awaited = self->party->ranks[place + step];
            return false;
        }
        *has_changed |= memcmp(subtree(self, place + step), offer->data, offer->bytes) != 0;
        memcpy(subtree(self, place + step), offer->data, offer->bytes);
    }
    self->awaited = self->party->ranks[parent_place(self)];
    return true;
}

static xccl_status withdraw(muster *self)
{
    bool had_offered = self->has_offered;
    self->has_offered = false;
    return had_offered ? send_to(self, parent_place(self), NULL, 0) : XCCL_OK;
}

static bool take_table(const muster *self)
{
    int place = self->party->place;
    const xccl_message *table = *keep_latest(self, parent_place(self));
    bool answers = table && table->bytes == subtree_bytes(self, 0) &&
                   memcmp(table->data + (size_t)place * self->bytes, subtree(self, place),
                          subtree_bytes(self, place)) == 0;
    if (answers)
        memcpy(self->all, table->data, table->bytes);
    drop_latest(self, parent_place(self));
    return answers;
}

static xccl_status pass_table_down(const muster *self)
{
    int place = self->party->place;
    xccl_status status = XCCL_OK;
    for (int step = 1; status == XCCL_OK && step < subtree_size(self, place); step *= 2) {
        drop_latest(self, place + step);
        status = send_to(self, place + step, self->all, subtree_bytes(self, 0));
    }
    return status;
}

/* Acts on the messages that have come. */
static xccl_status advance(muster *self, bool *is_done)
{
    int place = self->party->place;
    bool has_changed = false;
    if (!collect(self, &has_changed))
        return withdraw(self);
    if (place > 0 && (has_changed || !self->has_offered)) {
        self->has_offered = true;
        xccl_status status =
            send_to(self, parent_place(self), subtree(self, place), subtree_bytes(self, place));
        if (status != XCCL_OK)
            return status;
    }
    *is_done = place == 0 || take_table(self);
    return *is_done ? pass_table_down(self) : XCCL_OK;
}

xccl_status xccl_node_muster(xccl_bootstrap *node, const xccl_party *party, void *all, size_t bytes)
{
    muster self = {.node = node, .party = party, .all = all, .bytes = bytes};
    pthread_mutex_lock(&node->mutex);
    double seconds = node->options.timeout_seconds;
    xccl_patience patience = xccl_patience_for(seconds, party->terms.cancel);
    xccl_status status = XCCL_OK;
    for (bool is_done = false; status == XCCL_OK && !is_done;) {
        status = xccl_node_obstacle(node, party);
        if (status == XCCL_OK)
            status = advance(&self, &is_done);
        if (status == XCCL_OK && !is_done)
            status = xccl_node_wait(node, patience);
    }
    if (status == XCCL_TIMED_OUT)
        xccl_fail(status, "rank %d waited %g s for rank %d", node->rank, seconds, self.awaited);
    if (status != XCCL_OK) {
        char message[XCCL_ERROR_CAPACITY];
        snprintf(message, sizeof message, "%s", xccl_last_error());
        (void)withdraw(&self);
        xccl_fail(status, "%s", message);
    }
    pthread_mutex_unlock(&node->mutex);
    return status;
}
