#include "comparison.h"

#include <xccl/xccl.h>

enum { PACKET_BYTES = 16, WORDS = 2 };

/* Across hosts, a comparison of its own takes an exchange that all must make. */
static xccl_status agree_on_setting(xccl_comm *comm, bool *is_on)
{
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(comm);
    int64_t setting = 0;
    xccl_status status =
        xccl_bootstrap_agree(bootstrap, xccl_setting_integer("XCCL_CHECK", &setting));
    uint8_t mine = setting != 0;
    uint8_t all[XCCL_MAX_RANKS];
    if (status == XCCL_OK)
        status = xccl_bootstrap_allgather(bootstrap, &mine, all, sizeof mine);
    for (int rank = 1; status == XCCL_OK && rank < xccl_comm_size(comm); rank++)
        if (all[rank] != all[0])
            status = xccl_fail(XCCL_MISMATCH,
                               "XCCL_CHECK is %d on rank 0 and %d on rank %d; set it alike on all",
                               all[0], all[rank], rank);
    *is_on = mine;
    return status;
}

static xccl_status list_witnesses(xccl_comm *comm, xccl_comparison *comparison)
{
    const xccl_topology *topology = xccl_comm_topology(comm);
    xccl_mailbox_handle mailbox;
    xccl_mailbox_get_handle(comparison->mailbox, &mailbox);
    int64_t first_count = 0; /* which the communicator has read, and found equal on all ranks */
    (void)xccl_setting_integer("XCCL_FIRST_COUNT", &first_count);
    xccl_witness witnesses[XCCL_MAX_LOCAL_RANKS] = {0};
    for (int32_t step = 1; step < mailbox.size; step++) {
        int32_t peer = (mailbox.rank + step) % mailbox.size;
        witnesses[step - 1] = (xccl_witness){
            .to = mailbox.inboxes[peer] + (size_t)mailbox.rank * WORDS * PACKET_BYTES,
            .from = mailbox.inboxes[mailbox.rank] + (size_t)peer * WORDS * PACKET_BYTES,
            .flag = (uint32_t)first_count ? (uint32_t)first_count : 1,
            .rank = topology->by_host[topology->host_start[topology->host] + peer]};
    }
    void *table = NULL;
    xccl_status status = xccl_alloc(xccl_comm_device(comm), sizeof witnesses, &table);
    comparison->call = (xccl_signed_call){.context = mailbox.context,
                                          .witnesses = table,
                                          .peers = (uint32_t)mailbox.size - 1,
                                          .half = (uint32_t)mailbox.size * WORDS};
    return status == XCCL_OK
               ? xccl_memcpy(xccl_comm_device(comm), table, witnesses, sizeof witnesses)
               : status;
}

xccl_status xccl_comparison_create(xccl_comm *comm, xccl_comparison *comparison)
{
    xccl_status status = agree_on_setting(comm, &comparison->comes_first);
    if (status == XCCL_OK)
        status = xccl_mailbox_create(comm, 1, WORDS, &comparison->mailbox);
    if (status != XCCL_OK)
        return status;
    return xccl_bootstrap_agree(xccl_comm_bootstrap(comm), list_witnesses(comm, comparison));
}

void xccl_comparison_release(xccl_comparison *comparison)
{
    xccl_mailbox_destroy(comparison->mailbox);
    xccl_free(comparison->call.witnesses);
}

xccl_call_signature xccl_signature_of(const xccl_call *call, const xccl_call_note *note,
                                      const xccl_pick *pick)
{
    xccl_call_signature signature = {.call = {.count = note->count,
                                              .collective = (uint8_t)call->collective,
                                              .dtype = (int8_t)note->dtype,
                                              .op = (int8_t)note->op,
                                              .root = (int16_t)note->root}};
    if (pick && pick->added) {
        /* By name, since ranks need not have added their algorithms in the same order. */
        uint64_t digest = xccl_algorithm_hash(pick->added->name);
        signature.call.algorithm = (uint16_t)(digest >> 8 | 0x8000);
        signature.call.blocks = (uint8_t)digest;
    } else if (pick) {
        signature.call.algorithm = (uint16_t)pick->builtin;
        signature.call.blocks = (uint8_t)(pick->blocks < UINT8_MAX ? pick->blocks : UINT8_MAX);
    }
    return signature;
}
