/* A new bootstrap from some ranks of another, who swap their addresses over the old one. */
#include "bootstrap/node.h"

#include "platform/byte_order.h"

#include <stdlib.h>
#include <string.h>

typedef struct introduction {
    uint8_t address[XCCL_WIRE_ADDRESS_BYTES];
    xccl_secret nonce;
} introduction;

/* Finds this rank's place. The party's tag covers the list, so different lists never mix. */
static xccl_status form_party(const xccl_bootstrap *parent, xccl_tag tag, xccl_party *party)
{
    if (!party->ranks || party->size < 1 || party->size > parent->size)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "a subset takes a list of 1 to %d ranks; got %s%d",
                         parent->size, party->ranks ? "" : "NULL and ", party->size);
    bool listed[XCCL_MAX_RANKS] = {false};
    uint8_t identity[4 + 2 * XCCL_MAX_RANKS];
    xccl_store_little(identity, tag, 4);
    for (int i = 0; i < party->size; i++) {
        int rank = party->ranks[i];
        if (rank < 0 || rank >= parent->size)
            return xccl_fail(XCCL_INVALID_ARGUMENT,
                             "the subset lists %d, which is not a rank from 0 to %d", rank,
                             parent->size - 1);
        if (listed[rank])
            return xccl_fail(XCCL_INVALID_ARGUMENT, "the subset lists rank %d twice", rank);
        listed[rank] = true;
        xccl_store_little(&identity[4 + 2 * i], (uint64_t)rank, 2);
        if (rank == parent->rank)
            party->place = i;
    }
    if (!listed[parent->rank])
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "rank %d is not in the subset, which only its members make", parent->rank);
    xccl_secret digest = xccl_secret_derive(NULL, identity, 4 + 2 * (size_t)party->size);
    party->tag = XCCL_WIDE_TAG_BOOTSTRAP | xccl_load_little(digest.bytes, 7) | 1;
    return XCCL_OK;
}

/* Fills in the child's table and starts it. */
static xccl_status introduce(xccl_bootstrap *parent, const xccl_party *party, xccl_bootstrap *child)
{
    size_t size = (size_t)party->size;
    introduction *all = calloc(size, sizeof *all);
    child->table = calloc(size, XCCL_WIRE_ADDRESS_BYTES);
    if (!all || !child->table) {
        free(all);
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a subset of %zu ranks", size);
    }
    xccl_wire_encode_address(&child->address, all[party->place].address);
    xccl_status status = xccl_secret_random(&all[party->place].nonce);
    if (status == XCCL_OK)
        status = xccl_node_muster(parent, party, all, sizeof *all);
    for (size_t i = 0; i < size; i++)
        memcpy(child->table + i * XCCL_WIRE_ADDRESS_BYTES, all[i].address, sizeof all->address);
    child->secret = xccl_secret_derive(&parent->secret, &all->nonce, sizeof all->nonce);
    free(all);

    if (status == XCCL_TIMED_OUT)
        return xccl_fail(status, "%s to join a subset; all members must pass the same list and tag",
                         xccl_last_error());
    if (status != XCCL_OK)
        return status;
    if (size > 1 && !xccl_wire_is_table(child->table, size * XCCL_WIRE_ADDRESS_BYTES, party->size))
        return xccl_fail(XCCL_NETWORK_ERROR, "a member of the subset sent a malformed address");
    return xccl_node_start(child);
}

xccl_status xccl_bootstrap_create_subset_with(xccl_bootstrap *parent, const int *ranks, int size,
                                              xccl_tag tag, xccl_subset_terms terms,
                                              xccl_bootstrap **out)
{
    xccl_party party = {.ranks = ranks, .size = size, .terms = terms};
    xccl_status status = xccl_node_check(parent);
    if (status != XCCL_OK)
        return status;
    if (!out)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the place for the new bootstrap is NULL");
    status = form_party(parent, tag, &party);
    if (status != XCCL_OK)
        return status;

    pthread_mutex_lock(&parent->mutex);
    xccl_node_options options = parent->options;
    party.aborts = parent->aborts;
    __atomic_store_n(&parent->subset_cancel, 0, __ATOMIC_RELAXED);
    options.cancel = &parent->subset_cancel;
    status = xccl_node_obstacle(parent, &party);
    pthread_mutex_unlock(&parent->mutex);

    xccl_address interface = xccl_bootstrap_interface(parent);
    xccl_bootstrap *child = NULL;
    if (status == XCCL_OK)
        status = xccl_node_create(party.place, size, &options, &interface, size > 1, &child);
    if (status != XCCL_OK)
        return status;
    status = introduce(parent, &party, child);
    if (status != XCCL_OK) {
        xccl_node_free(child);
        return status;
    }
    return xccl_node_complete(child, XCCL_OK, out);
}

xccl_status xccl_bootstrap_create_subset(xccl_bootstrap *parent, const int *ranks, int size,
                                         xccl_tag tag, xccl_bootstrap **out)
{
    xccl_status status =
        xccl_bootstrap_create_subset_with(parent, ranks, size, tag, (xccl_subset_terms){0}, out);
    return xccl_bootstrap_blame(parent, ranks, size, status);
}
