/* The states that layers keep on a communicator. */
#include "core/comm.h"

#include <stdlib.h>

static xccl_slot *find_slot(const xccl_comm *comm, const void *key)
{
    /* Pairs with the release in xccl_comm_set_slot, so that any thread may look. */
    xccl_slot *slot = __atomic_load_n(&comm->slots, __ATOMIC_ACQUIRE);
    while (slot && slot->key != key)
        slot = slot->next;
    return slot;
}

xccl_status xccl_comm_set_slot(xccl_comm *comm, const void *key, void *state,
                               void (*release)(void *state))
{
    if (!comm || !key)
        return xccl_fail_null(__func__, comm ? "key" : "comm");
    if (find_slot(comm, key))
        return xccl_fail(XCCL_INVALID_USAGE, "the communicator has a state under this key already");
    xccl_slot *slot = malloc(sizeof *slot);
    if (!slot)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a slot");
    *slot = (xccl_slot){.key = key, .state = state, .release = release, .next = comm->slots};
    __atomic_store_n(&comm->slots, slot, __ATOMIC_RELEASE);
    return XCCL_OK;
}

void *xccl_comm_get_slot(const xccl_comm *comm, const void *key)
{
    const xccl_slot *slot = comm ? find_slot(comm, key) : NULL;
    return slot ? slot->state : NULL;
}

void xccl_comm_release_slots(xccl_comm *comm)
{
    while (comm->slots) {
        xccl_slot *slot = comm->slots;
        comm->slots = slot->next;
        if (slot->release)
            slot->release(slot->state);
        free(slot);
    }
}
