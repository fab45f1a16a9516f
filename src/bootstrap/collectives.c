/* All-gather, barrier and agreement in log n rounds. In each, a rank sends what it knows to the
 * rank `distance` behind it and hears from the one `distance` ahead; the distance then doubles. */
#include "bootstrap/node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank_at(const xccl_party *party, int offset)
{
    return (party->place + party->size + offset) % party->size;
}

static xccl_status exchange(xccl_bootstrap *node, const xccl_party *party, int distance,
                            const void *data, size_t bytes, xccl_message **out)
{
    xccl_status status =
        xccl_node_send(node, party, rank_at(party, -distance), party->tag, data, bytes);
    if (status != XCCL_OK)
        return status;
    return xccl_node_receive(node, party, rank_at(party, distance), party->tag, out);
}

static xccl_status fail_out_of_step(const xccl_bootstrap *node, const xccl_party *party,
                                    int distance)
{
    return xccl_fail(XCCL_MISMATCH,
                     "rank %d and rank %d are in different calls, or passed "
                     "different sizes",
                     node->rank, rank_at(party, distance));
}

static xccl_status gather(xccl_bootstrap *node, const xccl_party *party, const void *mine,
                          void *all, size_t bytes)
{
    size_t size = (size_t)party->size;
    uint8_t *blocks = malloc(size * bytes + 1); /* block i is from the rank i ahead */
    if (!blocks)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to gather %zu bytes", size * bytes);
    if (bytes > 0)
        memcpy(blocks, mine, bytes);

    xccl_status status = XCCL_OK;
    for (int distance = 1; status == XCCL_OK && distance < party->size; distance *= 2) {
        size_t known = (size_t)distance;
        size_t length = (known < size - known ? known : size - known) * bytes;
        xccl_message *message = NULL;
        status = exchange(node, party, distance, blocks, length, &message);
        if (status == XCCL_OK && message->bytes != length)
            status = fail_out_of_step(node, party, distance);
        else if (status == XCCL_OK)
            memcpy(blocks + known * bytes, message->data, length);
        free(message);
    }
    if (status == XCCL_OK && bytes > 0) {
        size_t before = (size_t)party->place * bytes;
        size_t after = size * bytes - before;
        memcpy((uint8_t *)all + before, blocks, after);
        memcpy(all, blocks + after, before);
    }
    free(blocks);
    return status;
}

/* One tag serves all calls: their messages between two ranks stay in order. */
static xccl_status begin(xccl_bootstrap *node, xccl_party *everyone)
{
    *everyone =
        (xccl_party){.size = node->size, .place = node->rank, .tag = XCCL_WIDE_TAG_BOOTSTRAP};
    pthread_mutex_lock(&node->mutex);
    xccl_status status = xccl_node_obstacle(node, everyone);
    pthread_mutex_unlock(&node->mutex);
    return status;
}

/* A call that ends halfway leaves the ranks out of step for good, and some of them waiting. */
static xccl_status end(xccl_bootstrap *node, xccl_status status, const char *call)
{
    if (status == XCCL_TIMED_OUT)
        xccl_fail(status, "%s in the bootstrap's %s", xccl_last_error(), call);
    if (status != XCCL_OK)
        xccl_bootstrap_announce_failure(node, status, xccl_last_error());
    return status;
}

xccl_status xccl_bootstrap_allgather(xccl_bootstrap *bootstrap, const void *mine, void *all,
                                     size_t bytes)
{
    xccl_status status = xccl_node_check(bootstrap);
    if (status != XCCL_OK)
        return status;
    if (bytes > 0 && (!mine || !all))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the all-gather's %s buffer is NULL",
                         mine ? "output" : "input");
    if (bytes > (size_t)(XCCL_BOOTSTRAP_MAX_MESSAGE / bootstrap->size))
        return xccl_fail(XCCL_UNSUPPORTED,
                         "%zu bytes from each of %d ranks are over the bootstrap's limit of %d in "
                         "all; gather them in parts",
                         bytes, bootstrap->size, XCCL_BOOTSTRAP_MAX_MESSAGE);
    xccl_party everyone;
    status = begin(bootstrap, &everyone);
    if (status != XCCL_OK)
        return status;
    status = gather(bootstrap, &everyone, mine, all, bytes);
    return end(bootstrap, status, bytes > 0 ? "all-gather" : "barrier");
}

xccl_status xccl_bootstrap_barrier(xccl_bootstrap *bootstrap)
{
    return xccl_bootstrap_allgather(bootstrap, NULL, NULL, 0);
}

/* Replaces `lowest` with the failure of the lowest rank. One byte says that none is known. */
static xccl_status find_lowest_failure(xccl_bootstrap *node, const xccl_party *everyone,
                                       xccl_notice *lowest)
{
    xccl_status status = XCCL_OK;
    for (int distance = 1; status == XCCL_OK && distance < node->size; distance *= 2) {
        uint8_t known[XCCL_WIRE_NOTICE_CAPACITY] = {0};
        size_t bytes = lowest->status == XCCL_OK ? 1 : xccl_wire_encode_notice(lowest, known);
        xccl_message *message = NULL;
        xccl_notice heard;
        status = exchange(node, everyone, distance, known, bytes, &message);
        if (status == XCCL_OK && message->bytes != 1) {
            if (!xccl_wire_decode_notice(message->data, message->bytes, node->size, &heard))
                status = fail_out_of_step(node, everyone, distance);
            else if (lowest->status == XCCL_OK || heard.rank < lowest->rank)
                *lowest = heard;
        }
        free(message);
    }
    return status;
}

xccl_status xccl_bootstrap_agree(xccl_bootstrap *bootstrap, xccl_status mine)
{
    xccl_notice own = {.kind = XCCL_NOTICE_FAILED, .status = mine};
    if (mine != XCCL_OK)
        snprintf(own.text, sizeof own.text, "%s", xccl_last_error());
    xccl_status status = xccl_node_check(bootstrap);
    if (status != XCCL_OK)
        return status;
    own.rank = bootstrap->rank;

    xccl_notice lowest = own;
    xccl_party everyone;
    status = begin(bootstrap, &everyone);
    if (status == XCCL_OK)
        status = end(bootstrap, find_lowest_failure(bootstrap, &everyone, &lowest), "agreement");
    if (mine != XCCL_OK)
        return xccl_fail(mine, "%s", own.text);
    if (lowest.status != XCCL_OK)
        return xccl_fail(lowest.status, "rank %d failed: %s", lowest.rank, lowest.text);
    return status;
}
