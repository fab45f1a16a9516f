/* A header, the keys one after another, and a checksum of both. */
#include "core/memory_wire.h"

#include "core/comm.h"

#include <string.h>

enum { MAGIC = 0x6d656d78 /* "xmem" */, KEYS = XCCL_TRANSPORT_SLOTS - 1 };

typedef struct header {
    uint64_t magic;
    uint64_t comm;
    uint64_t bytes;
    int32_t rank;
    uint16_t on_gpu;
    uint16_t phase;
    uint16_t length; /* of all three parts */
    uint16_t key_bytes[KEYS];
} header;

_Static_assert(sizeof(header) == 40, "the header has no padding");
_Static_assert(sizeof(header) + KEYS * XCCL_BLOB_CAPACITY + 8 <= XCCL_MEMORY_SERIALIZED_MAX,
               "the longest keys fit");

static uint64_t checksum(const uint8_t *data, size_t bytes)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes; i++)
        sum = xccl_name_mix(sum, data[i]);
    return sum;
}

size_t xccl_memory_encode(const xccl_memory_description *description,
                          uint8_t out[XCCL_MEMORY_SERIALIZED_MAX])
{
    header head = {.magic = MAGIC,
                   .comm = description->comm,
                   .bytes = description->bytes,
                   .rank = description->rank,
                   .on_gpu = description->on_gpu,
                   .phase = description->phase};
    size_t end = sizeof head;
    for (int i = 0; i < KEYS; i++) {
        const xccl_blob *key = &description->keys[i + 1];
        head.key_bytes[i] = (uint16_t)key->bytes;
        memcpy(out + end, key->data, key->bytes);
        end += key->bytes;
    }
    head.length = (uint16_t)(end + sizeof(uint64_t));
    memcpy(out, &head, sizeof head);
    uint64_t sum = checksum(out, end);
    memcpy(out + end, &sum, sizeof sum);
    return head.length;
}

static bool is_intact(const header *head, const uint8_t *data)
{
    size_t end = sizeof *head;
    for (int i = 0; i < KEYS; i++) {
        if (head->key_bytes[i] > XCCL_BLOB_CAPACITY)
            return false;
        end += head->key_bytes[i];
    }
    uint64_t sum = 0;
    if (end + sizeof sum != head->length)
        return false;
    memcpy(&sum, data + end, sizeof sum);
    return sum == checksum(data, end) && head->rank >= 0 && head->rank < XCCL_MAX_RANKS &&
           head->on_gpu <= 1 && head->phase < 8;
}

xccl_status xccl_memory_decode(const void *data, size_t bytes, xccl_memory_description *out)
{
    header head;
    if (bytes < sizeof head)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the serialised memory is truncated: %zu bytes of at least %zu", bytes,
                         sizeof head);
    memcpy(&head, data, sizeof head);
    if (head.magic != MAGIC)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "these bytes are not a serialised memory from xccl_memory_serialize");
    if (bytes < head.length)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the serialised memory is truncated: %zu bytes of %u", bytes, head.length);
    if (!is_intact(&head, data))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the serialised memory is damaged");

    *out = (xccl_memory_description){.comm = head.comm,
                                     .bytes = head.bytes,
                                     .rank = head.rank,
                                     .on_gpu = head.on_gpu,
                                     .phase = (uint8_t)head.phase};
    const uint8_t *next = (const uint8_t *)data + sizeof head;
    for (int i = 0; i < KEYS; i++) {
        out->keys[i + 1].bytes = head.key_bytes[i];
        memcpy(out->keys[i + 1].data, next, head.key_bytes[i]);
        next += head.key_bytes[i];
    }
    return XCCL_OK;
}
