#include "transport/tcp_frame.h"

#include "platform/byte_order.h"

#include <inttypes.h>
#include <string.h>

enum { WORD = 8, KEY_BYTES = 10, ADDRESS_BYTES = 20 };

void xccl_tcp_frame_encode(const xccl_tcp_frame *frame, uint8_t out[XCCL_TCP_HEADER_BYTES])
{
    xccl_store_little(out, XCCL_TCP_MAGIC | (uint64_t)frame->verb << 8, WORD);
    xccl_store_little(out + 8, frame->after, WORD);
    xccl_store_little(out + 16, frame->region, WORD);
    xccl_store_little(out + 24, frame->offset, WORD);
    xccl_store_little(out + 32, frame->amount, WORD);
}

xccl_status xccl_tcp_frame_decode(const uint8_t header[XCCL_TCP_HEADER_BYTES], xccl_tcp_frame *out)
{
    if (header[0] != XCCL_TCP_MAGIC)
        return xccl_fail(XCCL_NETWORK_ERROR, "a frame starts with the stray byte %d", header[0]);
    uint64_t verb = xccl_load_little(header + 1, WORD - 1);
    if (verb < XCCL_TCP_WRITE || verb > XCCL_TCP_ADD)
        return xccl_fail(XCCL_NETWORK_ERROR, "a frame has the unknown verb %" PRIu64, verb);
    xccl_tcp_frame frame = {.verb = (xccl_tcp_verb)verb,
                            .after = xccl_load_little(header + 8, WORD),
                            .region = xccl_load_little(header + 16, WORD),
                            .offset = xccl_load_little(header + 24, WORD),
                            .amount = xccl_load_little(header + 32, WORD)};
    if (frame.verb != XCCL_TCP_ADD && !frame.amount)
        return xccl_fail(XCCL_NETWORK_ERROR, "a frame writes no bytes");
    *out = frame;
    return XCCL_OK;
}

xccl_status xccl_tcp_frame_check(const xccl_tcp_frame *frame, const xccl_range *range)
{
    if (!range)
        return xccl_fail(XCCL_INVALID_USAGE, "the memory is no longer registered; keep it until a "
                                             "signal shows that the peer's writes have landed");
    bool is_add = frame->verb == XCCL_TCP_ADD;
    uint64_t bytes = is_add ? WORD : frame->amount;
    if (!xccl_range_holds(range->bytes, frame->offset, bytes))
        return xccl_fail(XCCL_OUT_OF_RANGE,
                         "%" PRIu64 " bytes at offset %" PRIu64
                         " are out of range: the memory has %" PRIu64 " bytes",
                         bytes, frame->offset, range->bytes);
    if (is_add && ((uintptr_t)range->pointer + frame->offset) % WORD)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the word at offset %" PRIu64 " is not aligned to 8 bytes", frame->offset);
    return XCCL_OK;
}

void xccl_tcp_key_encode(const xccl_tcp_target *target, xccl_blob *out)
{
    *out = (xccl_blob){.bytes = KEY_BYTES, .data = {XCCL_TCP_MAGIC, target->phase}};
    xccl_store_little(out->data + 2, target->region, WORD);
}

xccl_status xccl_tcp_key_decode(const xccl_blob *key, xccl_tcp_target *out)
{
    if (key->bytes != KEY_BYTES || key->data[0] != XCCL_TCP_MAGIC || key->data[1] >= WORD)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "a serialised memory has a damaged tcp key");
    *out = (xccl_tcp_target){xccl_load_little(key->data + 2, WORD), key->data[1]};
    return XCCL_OK;
}

void xccl_tcp_address_encode(const xccl_address *address, xccl_blob *out)
{
    *out = (xccl_blob){.bytes = ADDRESS_BYTES, .data = {XCCL_TCP_MAGIC, (uint8_t)address->family}};
    xccl_store_little(out->data + 2, address->port, sizeof address->port);
    memcpy(out->data + 4, address->bytes, sizeof address->bytes);
}

xccl_status xccl_tcp_address_decode(const xccl_blob *blob, xccl_address *out)
{
    xccl_address address = {.family = blob->data[1],
                            .port = (uint16_t)xccl_load_little(blob->data + 2, sizeof(uint16_t))};
    bool is_ip = address.family == XCCL_FAMILY_IPV4 || address.family == XCCL_FAMILY_IPV6;
    if (blob->bytes != ADDRESS_BYTES || blob->data[0] != XCCL_TCP_MAGIC || !is_ip || !address.port)
        return xccl_fail(XCCL_NETWORK_ERROR, "a peer posted a damaged tcp address");
    memcpy(address.bytes, blob->data + 4, sizeof address.bytes);
    *out = address;
    return XCCL_OK;
}

int xccl_tcp_count_parts(uint64_t bytes, int stripes)
{
    uint64_t parts = bytes / XCCL_TCP_LEAST_STRIPE_BYTES;
    return parts > (uint64_t)stripes ? stripes : parts ? (int)parts : 1;
}

uint64_t xccl_tcp_part_start(uint64_t address, uint64_t bytes, int parts, int part)
{
    if (part == 0 || part == parts)
        return part ? bytes : 0;
    uint64_t start = bytes / (uint64_t)parts * (uint64_t)part;
    return start - (address + start) % WORD;
}

xccl_secret xccl_tcp_secret(const xccl_secret *job, int rank)
{
    uint8_t purpose[8] = "tcp";
    xccl_store_little(purpose + 4, (uint64_t)rank, 4);
    return xccl_secret_derive(job, purpose, sizeof purpose);
}
