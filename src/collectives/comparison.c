#include "comparison.h"

#include <xccl/xccl.h>

/* A comparison of its own takes a round, which all ranks must make. */
xccl_status xccl_comparison_configure(xccl_comm *comm, bool *comes_first)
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
    *comes_first = mine;
    return status;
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
