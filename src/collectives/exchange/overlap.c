#include "overlap.h"

#include <xccl/xccl.h>

#include <inttypes.h>
#include <stdlib.h>

enum { VECTOR_BYTES = 16, COPY_THREADS = 1024, COPY_BLOCK_BYTES = 64 << 10, FEW_RANGES = 32 };

typedef struct range {
    uintptr_t start;
    uintptr_t end;
    xccl_transfer *transfer;
} range;

static int by_start(const void *one, const void *other)
{
    uintptr_t first = ((const range *)one)->start, second = ((const range *)other)->start;
    return (first > second) - (first < second);
}

/* A rank's message to itself in place changes nothing, so only its send is listed. */
static size_t list_ranges(xccl_transfer *transfers, size_t count, range *ranges)
{
    size_t listed = 0;
    for (xccl_transfer *transfer = transfers; transfer < transfers + count; transfer++) {
        bool stays =
            !transfer->sends && transfer->distance == 0 && transfer[1].from == transfer->to;
        uintptr_t start = transfer->sends ? (uintptr_t)transfer->from : (uintptr_t)transfer->to;
        if (transfer->bytes > 0 && !stays)
            ranges[listed++] = (range){start, start + transfer->bytes, transfer};
    }
    qsort(ranges, listed, sizeof *ranges, by_start);
    return listed;
}

/* For two transfers that overlap, of which at least one receives. */
static xccl_status resolve(xccl_transfer *first, xccl_transfer *second)
{
    xccl_transfer *receive = first->sends ? second : first;
    xccl_transfer *other = first->sends ? first : second;
    if (!other->sends && !(receive->may_overwrite && other->may_overwrite))
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "a group's receives from rank %d at %p and from rank %d at %p overlap, so "
                         "data would be lost; give each a buffer of its own",
                         receive->peer, receive->to, other->peer, other->to);
    if (other->sends && receive->comm != other->comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "a group's receive at %p overlaps its send at %p on another communicator; "
                         "receive into a buffer of its own",
                         receive->to, other->from);
    receive->buffer = receive->to;
    if (!other->sends)
        other->buffer = other->to;
    return XCCL_OK;
}

/* Sends may share a buffer freely, so each range is compared only with the receives around it. */
static xccl_status resolve_all(const range *ranges, size_t count)
{
    xccl_status status = XCCL_OK;
    size_t next_receive = 0;
    for (size_t i = 0; status == XCCL_OK && i < count; i++) {
        while (next_receive < count && (next_receive <= i || ranges[next_receive].transfer->sends))
            next_receive++;
        bool sends = ranges[i].transfer->sends;
        for (size_t j = sends ? next_receive : i + 1;
             status == XCCL_OK && j < count && ranges[j].start < ranges[i].end; j++)
            if (!sends || !ranges[j].transfer->sends)
                status = resolve(ranges[i].transfer, ranges[j].transfer);
    }
    return status;
}

xccl_status xccl_transfers_find_overlaps(xccl_transfer *transfers, size_t count)
{
    if (count < 2)
        return XCCL_OK;
    range few[FEW_RANGES];
    range *ranges = count <= FEW_RANGES ? few : malloc(count * sizeof *ranges);
    if (!ranges)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to check %zu sends and receives", count);
    xccl_status status = resolve_all(ranges, list_ranges(transfers, count, ranges));
    if (ranges != few)
        free(ranges);
    return status;
}

static uint64_t staged_bytes(const xccl_transfer *transfer)
{
    return transfer->buffer ? (transfer->bytes + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES
                            : 0;
}

xccl_status xccl_transfers_stage(xccl_exchange *exchange, xccl_transfer *transfers, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total = xccl_min(total + staged_bytes(&transfers[i]), (uint64_t)1 << 62);
    if (total == 0)
        return XCCL_OK;
    void *memory = NULL;
    xccl_status status = xccl_exchange_memory(exchange, &exchange->staging, total, &memory);
    if (status != XCCL_OK)
        return xccl_fail(status,
                         "a group receives %" PRIu64 " bytes into buffers that it also uses for "
                         "other messages, which takes as much again: %s",
                         total, xccl_last_error());
    uint8_t *next = memory;
    for (size_t i = 0; i < count; next += staged_bytes(&transfers[i++]))
        if (transfers[i].buffer)
            transfers[i].to = next;
    return XCCL_OK;
}

static int by_position(const void *one, const void *other)
{
    size_t first = ((const xccl_transfer *)one)->position;
    size_t second = ((const xccl_transfer *)other)->position;
    return (first > second) - (first < second);
}

static xccl_status queue_copy(const xccl_exchange *exchange, const xccl_transfer *staged,
                              xccl_stream stream)
{
    xccl_unstage_arguments copy = {xccl_comm_context(exchange->comm), staged->buffer, staged->to,
                                   staged->bytes};
    uint64_t blocks = xccl_min(staged->bytes / COPY_BLOCK_BYTES + 1, exchange->capacity.blocks);
    xccl_launch_config config =
        xccl_exchange_grid(exchange, (uint32_t)blocks, COPY_THREADS, stream);
    return xccl_launch(exchange->unstage, &config, &copy);
}

xccl_status xccl_transfers_unstage(const xccl_exchange *exchange, const xccl_transfer *transfers,
                                   size_t count, xccl_stream stream)
{
    size_t listed = 0;
    for (size_t i = 0; i < count; i++)
        listed += transfers[i].buffer != NULL;
    if (listed == 0)
        return XCCL_OK;
    xccl_transfer *ordered = malloc(listed * sizeof *ordered);
    if (!ordered)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to order %zu receives", listed);
    for (size_t i = 0, next = 0; i < count; i++)
        if (transfers[i].buffer)
            ordered[next++] = transfers[i];
    qsort(ordered, listed, sizeof *ordered, by_position);
    xccl_status status = XCCL_OK;
    for (size_t i = 0; status == XCCL_OK && i < listed; i++)
        status = queue_copy(exchange, &ordered[i], stream);
    free(ordered);
    return status;
}
