#include "suite.h"

#include "core/memory_wire.h"

#include <stdlib.h>

static xccl_memory_description sample(uint32_t key_bytes)
{
    xccl_memory_description description = {
        .comm = 77, .bytes = UINT64_C(6) << 30, .rank = 4095, .on_gpu = true, .phase = 6};
    for (int kind = XCCL_TRANSPORT_IPC; kind < XCCL_TRANSPORT_SLOTS; kind++) {
        description.keys[kind].bytes = key_bytes;
        memset(description.keys[kind].data, kind, key_bytes);
    }
    return description;
}

START_TEST(a_description_reads_back)
{
    static const uint32_t key_bytes[] = {0, 9, XCCL_BLOB_CAPACITY};
    xccl_memory_description written = sample(key_bytes[_i]);
    xccl_memory_description seen;
    uint8_t data[XCCL_MEMORY_SERIALIZED_MAX];
    unit_ok(xccl_memory_decode(data, xccl_memory_encode(&written, data), &seen));
    ck_assert(seen.comm == 77 && seen.bytes == written.bytes && seen.rank == 4095);
    ck_assert(seen.on_gpu && seen.phase == 6);
    ck_assert_mem_eq(seen.keys, written.keys, sizeof seen.keys);
}
END_TEST

START_TEST(every_truncation_is_refused)
{
    xccl_memory_description description = sample(9);
    uint8_t data[XCCL_MEMORY_SERIALIZED_MAX];
    size_t length = xccl_memory_encode(&description, data);
    for (size_t bytes = 1; bytes < length; bytes++) {
        /* An exact copy, so that AddressSanitizer sees a read past it. */
        void *copy = malloc(bytes);
        memcpy(copy, data, bytes);
        unit_fails(xccl_memory_decode(copy, bytes, &description), XCCL_INVALID_ARGUMENT,
                   "truncated");
        free(copy);
    }
}
END_TEST

START_TEST(every_flipped_bit_is_refused)
{
    xccl_memory_description description = sample(9);
    uint8_t data[XCCL_MEMORY_SERIALIZED_MAX];
    size_t length = xccl_memory_encode(&description, data);
    for (size_t bit = 0; bit < 8 * length; bit++) {
        data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        unit_fails(xccl_memory_decode(data, length, &description), XCCL_INVALID_ARGUMENT,
                   "serialised memory");
        data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}
END_TEST

UNIT_SUITE(memory_wire)
{
    tcase_add_loop_test(tests, a_description_reads_back, 0, 3);
    tcase_add_test(tests, every_truncation_is_refused);
    tcase_add_test(tests, every_flipped_bit_is_refused);
}
