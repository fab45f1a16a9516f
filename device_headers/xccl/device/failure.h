/* How a kernel fails: it records the first failure, sends no more signals or packets, and ends
 * without a trap. The host reads the record with xccl_comm_status. */
#ifndef XCCL_DEVICE_FAILURE_H
#define XCCL_DEVICE_FAILURE_H

#include <xccl/device/target.h>

/* Whether a failure of this rank is ordered before this call. */
XCCL_INLINE bool xccl_failed(const xccl_context *context)
{
    return xccl_local_peek(&context->failed);
}

/* Ends a call that skips its work because xccl_failed was true, and returns false. The flag may be
 * the host's or another block's, which a peek can see once and then miss. Raised again here, it is
 * seen by all that follows this call, so no signal vouches for the work that was skipped, and
 * the kernel holds its stream where the communicator asks for that. */
XCCL_INLINE bool xccl_give_up(xccl_context *context)
{
    xccl_local_raise(&context->failed);
    return false;
}

/* Fails the communicator. Only the first failure is kept. `peer` is a rank or -1. */
XCCL_OUTLINE void xccl_record_failure(xccl_context *context, xccl_status status,
                                      xccl_activity activity, int32_t peer, uint64_t expected,
                                      uint64_t seen)
{
    bool first = xccl_local_raise(&context->claimed);
    if (first) {
        xccl_device_failure *record = &context->status->device;
        record->activity = (uint32_t)activity;
        record->peer = peer;
        record->expected = expected;
        record->seen = seen;
        /* Pairs with the host's acquiring load of the status. */
        xccl_store_release32(&record->status, (uint32_t)status);
    }
    xccl_local_raise(&context->failed);
}

/* Fails the communicator with XCCL_MISMATCH, and a message that shows both calls. */
XCCL_OUTLINE void xccl_record_mismatch(xccl_context *context, int32_t peer,
                                       const xccl_call_text *ours, const xccl_call_text *theirs)
{
    if (xccl_local_raise(&context->claimed)) {
        xccl_status_block *block = context->status;
        block->calls[0] = *ours;
        block->calls[1] = *theirs;
        block->device.activity = XCCL_IN_COMPARISON;
        block->device.peer = peer;
        /* Pairs with the host's acquiring load of the status. */
        xccl_store_release32(&block->device.status, XCCL_MISMATCH);
    }
    xccl_local_raise(&context->failed);
}

/* The same for a call's signature and the two words of the peer's. The host finds the text. */
XCCL_OUTLINE void xccl_record_signatures(xccl_context *context, int32_t peer,
                                         const xccl_call_signature *ours, uint64_t first,
                                         uint64_t second)
{
    if (xccl_local_raise(&context->claimed)) {
        xccl_status_block *block = context->status;
        block->signatures[0].words[0] = ours->words[0];
        block->signatures[0].words[1] = ours->words[1];
        block->signatures[1].words[0] = first;
        block->signatures[1].words[1] = second;
        block->device.activity = XCCL_IN_SIGNATURE;
        block->device.peer = peer;
        /* Pairs with the host's acquiring load of the status. */
        xccl_store_release32(&block->device.status, XCCL_MISMATCH);
    }
    xccl_local_raise(&context->failed);
}

/* Whether [offset, offset + bytes) lies below `limit`. Fails the communicator if not. */
XCCL_INLINE bool xccl_check_range(xccl_context *context, int32_t peer, uint64_t offset,
                                  uint64_t bytes, uint64_t limit)
{
    if (bytes <= limit && offset <= limit - bytes)
        return true;
    xccl_record_failure(context, XCCL_OUT_OF_RANGE, XCCL_IN_TRANSFER, peer, limit, offset + bytes);
    return false;
}

/* Names the call in which a wait has just failed, for the host's message. The first name is kept,
 * up to 23 characters. */
XCCL_OUTLINE void xccl_blame(xccl_context *context, const char *label, uint64_t call)
{
    if (!xccl_local_raise(&context->blamed))
        return;
    xccl_device_failure *record = &context->status->device;
    uint32_t head = 0;
    record->call = call;
    for (uint32_t i = 0; i + 1 < sizeof record->label && label[i]; i++) {
        if (i < sizeof head)
            head |= (uint32_t)(uint8_t)label[i] << 8 * i;
        else
            record->label[i] = label[i];
    }
    /* Pairs with the host's acquiring load of the first byte. */
    xccl_store_release32((uint32_t *)(void *)record->label, head);
}

#endif
