/* Communicators made of some ranks of another: by colour, or by leaving ranks out. */
#include "bootstrap/bootstrap.h"
#include "comm/lifetime.h"

#include <xccl/struct_size.h>

#include <stdlib.h>
#include <string.h>

#define SPLIT_TAG (XCCL_TAG_RESERVED + 0x5000)
#define SHRINK_TAG (XCCL_TAG_RESERVED + 0x5001)

typedef struct wish {
    int32_t color;
    int32_t key;
} wish;

static xccl_status inherit(const xccl_comm_config *parent, const xccl_comm_config *given,
                           xccl_comm_config *out)
{
    xccl_status status = xccl_struct_read("xccl_comm_config", given, out, sizeof *out);
    if (status != XCCL_OK)
        return status;
    if (!given)
        out->flags = parent->flags;
    if (!out->device && (out->backend == XCCL_BACKEND_DEFAULT || out->backend == parent->backend))
        out->device = parent->device;
    if (out->timeout_seconds == 0)
        out->timeout_seconds = parent->timeout_seconds;
    if (!out->host_id || !out->host_id[0])
        out->host_id = parent->host_id;
    if (out->network == XCCL_TRANSPORT_DEFAULT)
        out->network = parent->network;
    if (!out->max_blocks)
        out->max_blocks = parent->max_blocks;
    return XCCL_OK;
}

/* News of the parent's failure may still be on its way to some members. Each must have it, to tell
 * the others that it writes to their windows no more. */
static xccl_status share_failure(xccl_comm *parent, xccl_bootstrap *members)
{
    char message[XCCL_ERROR_CAPACITY];
    uint8_t has_failed = xccl_health_read(parent->health, message) != XCCL_OK;
    uint8_t all[XCCL_MAX_RANKS];
    xccl_status status = xccl_bootstrap_allgather(members, &has_failed, all, sizeof has_failed);
    if (status == XCCL_OK && memchr(all, true, (size_t)xccl_bootstrap_size(members)))
        xccl_health_fail(parent->health, XCCL_PEER_FAILED,
                         "the communicator had failed on another rank when it was shrunk");
    return status;
}

static xccl_status create_from_members(xccl_comm *parent, const int *members, int size,
                                       xccl_tag tag, const xccl_comm_config *given,
                                       xccl_comm **child)
{
    /* A bad config is refused only later, so that the other members hear of it. */
    xccl_comm_config config = {0};
    (void)xccl_struct_read("xccl_comm_config", given, &config, sizeof config);
    /* A member of a split that has heard of a failure has given up, and will not come. */
    xccl_subset_terms terms = {.cancel = config.cancel, .ends_on_failure = tag == SPLIT_TAG};
    xccl_bootstrap *bootstrap = NULL;
    xccl_status status =
        xccl_bootstrap_create_subset_with(parent->bootstrap, members, size, tag, terms, &bootstrap);
    if (status != XCCL_OK)
        return status;
    status = tag == SHRINK_TAG ? share_failure(parent, bootstrap) : XCCL_OK;
    if (status == XCCL_OK)
        status = inherit(&parent->config, given, &config);
    status = status == XCCL_OK ? xccl_comm_create_child(parent, bootstrap, &config, child)
                               : xccl_bootstrap_agree(bootstrap, status);
    if (status == XCCL_OK)
        return XCCL_OK;
    xccl_bootstrap_destroy(bootstrap);
    if (strstr(xccl_last_error(), "rank "))
        xccl_fail(status, "%s (ranks are numbered as in the new communicator)", xccl_last_error());
    return status;
}

/* An insertion sort, which keeps equal keys in rank order. Returns the number of members. */
static int list_members(const wish *all, int size, int color, int *members)
{
    int count = 0;
    for (int rank = 0; rank < size; rank++) {
        if (all[rank].color != color)
            continue;
        int place = count++;
        for (; place > 0 && all[members[place - 1]].key > all[rank].key; place--)
            members[place] = members[place - 1];
        members[place] = rank;
    }
    return count;
}

xccl_status xccl_comm_split(xccl_comm *parent, int color, int key, const xccl_comm_config *config,
                            xccl_comm **child)
{
    if (!parent)
        return xccl_fail_null(__func__, "parent");
    if (!child)
        return xccl_comm_agree(parent, xccl_fail_null(__func__, "child"));
    xccl_status status = XCCL_OK;
    if (color < XCCL_NO_COLOR)
        status = xccl_fail(XCCL_INVALID_ARGUMENT,
                           "the color is %d, but must be 0 or more, or XCCL_NO_COLOR", color);
    wish mine = {color, key};
    void *all = NULL;
    status = xccl_comm_gather(parent, status, &mine, sizeof mine, &all);
    if (status != XCCL_OK)
        return xccl_bootstrap_blame(parent->bootstrap, NULL, 0, status);
    int members[XCCL_MAX_RANKS];
    int size = list_members(all, parent->topology.size, color, members);
    free(all);
    if (color == XCCL_NO_COLOR)
        *child = NULL;
    else
        status = create_from_members(parent, members, size, SPLIT_TAG, config, child);
    return xccl_bootstrap_blame(parent->bootstrap, NULL, 0, status);
}

xccl_status xccl_comm_shrink(xccl_comm *parent, const int *excluded, int count,
                             const xccl_comm_config *config, xccl_comm **child)
{
    if (!parent || !child)
        return xccl_fail_null(__func__, parent ? "child" : "parent");
    if (xccl_bootstrap_is_inherited(parent->bootstrap))
        return xccl_fail_inherited("communicator");
    if (count < 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the count of excluded ranks is %d", count);
    if (count > 0 && !excluded)
        return xccl_fail_null(__func__, "excluded");
    const xccl_topology *topology = &parent->topology;
    bool is_excluded[XCCL_MAX_RANKS] = {false};
    for (int i = 0; i < count; i++) {
        if (excluded[i] < 0 || excluded[i] >= topology->size)
            return xccl_fail(XCCL_INVALID_ARGUMENT, "cannot exclude %d: the ranks are 0 to %d",
                             excluded[i], topology->size - 1);
        is_excluded[excluded[i]] = true;
    }
    if (is_excluded[topology->rank])
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "rank %d excludes itself; only the ranks that stay call xccl_comm_shrink",
                         topology->rank);
    int members[XCCL_MAX_RANKS];
    int size = 0;
    for (int rank = 0; rank < topology->size; rank++)
        if (!is_excluded[rank])
            members[size++] = rank;
    /* Making the child may wait for the device. A parent that stays whole may be used again. */
    xccl_health_release(parent->health, XCCL_RELEASE_TO_SHRINK);
    xccl_comm_await_failing(parent); /* or the abort that led here could end the shrink too */
    xccl_status status = create_from_members(parent, members, size, SHRINK_TAG, config, child);
    char message[XCCL_ERROR_CAPACITY];
    if (xccl_health_read(parent->health, message) == XCCL_OK)
        xccl_health_end_release(parent->health, XCCL_RELEASE_TO_SHRINK);
    return xccl_bootstrap_blame(parent->bootstrap, members, size, status);
}

static bool is_lost(const xccl_comm *comm, int rank, uint32_t ways)
{
    xccl_bootstrap *bootstrap = comm->bootstrap;
    /* In this order, a rank that turns out to have died meanwhile is not missed. */
    return (ways & XCCL_LOST_LEFT && xccl_bootstrap_has_heard(bootstrap, rank, XCCL_RANK_LEFT)) ||
           (ways & XCCL_LOST_DEAD && xccl_bootstrap_has_heard(bootstrap, rank, XCCL_RANK_DIED)) ||
           (ways & XCCL_LOST_FAILED && xccl_bootstrap_has_heard(bootstrap, rank, XCCL_RANK_FAILED));
}

xccl_status xccl_comm_lost_ranks(const xccl_comm *comm, uint32_t ways, int *ranks, int capacity,
                                 int *count)
{
    if (!comm || !count)
        return xccl_fail_null(__func__, comm ? "count" : "comm");
    if (capacity > 0 && !ranks)
        return xccl_fail_null(__func__, "ranks");
    if (!ways || ways & ~(uint32_t)(XCCL_LOST_DEAD | XCCL_LOST_LEFT | XCCL_LOST_FAILED))
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%s: the ways are %#x; pass one or more of XCCL_LOST_DEAD, XCCL_LOST_LEFT "
                         "and XCCL_LOST_FAILED",
                         __func__, ways);
    int lost = 0;
    for (int rank = 0; rank < comm->topology.size; rank++) {
        if (!is_lost(comm, rank, ways))
            continue;
        if (lost < capacity)
            ranks[lost] = rank;
        lost++;
    }
    *count = lost;
    return XCCL_OK;
}
