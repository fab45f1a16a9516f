/* Devices, allocations and copiers. */
#include "backends.h"

#include "runtime/copier.h"

#include <xccl/kernel.h>

#include <sys/wait.h>
#include <unistd.h>

START_TEST(memory_keeps_its_device_open)
{
    xccl_device *device = unit_open_device(_i);
    if (!device)
        return;
    xccl_device *again = NULL;
    unit_fails(xccl_device_open((xccl_backend)_i, 999, &again), XCCL_INVALID_ARGUMENT, "999");
    unit_ok(xccl_device_open((xccl_backend)_i, -1, &again));
    ck_assert_ptr_eq(again, device);
    ck_assert_int_ge(xccl_device_get_info(device)->processors, 1);

    void *memory = unit_alloc(device, 8);
    xccl_device_close(again);
    xccl_device_close(device);
    ck_assert_uint_eq(unit_read_word(device, memory), 0);
    ck_assert_int_eq(xccl_device_current(), -1);
    unit_ok(xccl_free(memory));
}
END_TEST

START_TEST(allocations_are_aligned_zeroed_and_apart)
{
    static const size_t sizes[] = {8, 4097, 1 << 20, 24, (2 << 20) + 8, 1 << 20, 4096};
    xccl_device *device = unit_open_device(_i);
    if (!device)
        return;
    uint8_t *blocks[UNIT_COUNT(sizes)];
    for (int i = 0; i < UNIT_COUNT(sizes); i++) {
        blocks[i] = unit_alloc(device, sizes[i]);
        ck_assert_uint_eq((uintptr_t)blocks[i] % 4096, 0);
        ck_assert_int_eq(xccl_pointer_locate(device, blocks[i] + 1), XCCL_POINTER_DEVICE);
        ck_assert_uint_eq(unit_read_word(device, blocks[i]), 0);
        unit_ok(xccl_memset(device, blocks[i], (uint8_t)(i + 1), sizes[i]));
    }
    for (int i = 0; i < UNIT_COUNT(sizes); i++) {
        ck_assert_uint_eq(unit_read_word(device, blocks[i] + sizes[i] - 8),
                          0x0101010101010101u * (uint64_t)(i + 1));
        unit_ok(xccl_free(blocks[i]));
    }
    xccl_device_close(device);
}
END_TEST

START_TEST(bad_allocations_and_frees_are_refused)
{
    xccl_device *device = unit_open_device(_i);
    if (!device)
        return;
    void *untouched = &untouched;
    unit_fails(xccl_alloc(device, SIZE_MAX, &untouched), XCCL_NO_MEMORY, "bytes");
    unit_fails(xccl_alloc(device, (size_t)1 << 50, &untouched), XCCL_NO_MEMORY, "cannot allocate");
    unit_fails(xccl_alloc(NULL, 8, &untouched), XCCL_INVALID_ARGUMENT, "NULL");
    ck_assert_ptr_eq(untouched, &untouched);
    ck_assert_ptr_null(unit_alloc(device, 0));

    uint8_t *memory = unit_alloc_host(device, 64);
    unit_fails(xccl_free(memory + 1), XCCL_INVALID_ARGUMENT, "not what xccl_alloc");
    unit_ok(xccl_free(memory));
    unit_fails(xccl_free(memory), XCCL_INVALID_ARGUMENT, "freed already");
    xccl_device_close(device);
}
END_TEST

START_TEST(a_forked_child_allocates_pages_of_its_own)
{
    xccl_device *device = unit_open_device(XCCL_BACKEND_HOST);
    void *before = unit_alloc(device, 8);
    pid_t child = fork();
    if (child == 0) {
        void *own = NULL;
        _exit(xccl_alloc(device, 8, &own) != XCCL_OK || xccl_memset(device, own, 1, 8) != XCCL_OK);
    }
    int ending = -1;
    waitpid(child, &ending, 0);
    ck_assert_int_eq(ending, 0);
    void *after = unit_alloc(device, 8);
    ck_assert_uint_eq(unit_read_word(device, after), 0);
    unit_ok(xccl_free(after));
    unit_ok(xccl_free(before));
    xccl_device_close(device);
}
END_TEST

static void drain(xccl_copier *copier)
{
    xccl_ticket ticket = 0;
    unit_ok(xccl_copier_mark(copier, &ticket));
    bool done = false;
    xccl_status status = XCCL_OK;
    for (uint32_t turns = 0; !done && status == XCCL_OK; turns++) {
        status = xccl_copier_poll(copier, ticket, &done);
        xccl_host_pause(turns);
    }
    unit_ok(status);
}

/* Each step takes the result of the one before, and hops between device and host. */
START_TEST(a_copier_keeps_its_order)
{
    xccl_device *device = unit_open_device(_i);
    if (!device)
        return;
    uint64_t *far = unit_alloc(device, sizeof *far);
    uint64_t *near = unit_alloc_host(device, 2 * sizeof *near);
    xccl_copier *copier = NULL;
    unit_ok(xccl_copier_create(device, &copier));

    unit_ok(xccl_copier_write_word(copier, far, UINT32_MAX, sizeof *far));
    for (int round = 0; round < 50; round++) {
        unit_ok(xccl_copier_add(copier, far, 1));
        unit_ok(xccl_copier_copy(copier, &near[0], far, sizeof *far));
        unit_ok(xccl_copier_add(copier, &near[0], 10));
        unit_ok(xccl_copier_copy(copier, &near[1], &near[0], sizeof *far));
        unit_ok(xccl_copier_copy(copier, far, &near[1], sizeof *far));
    }
    drain(copier);
    ck_assert_uint_eq(near[1], UINT32_MAX + UINT64_C(550));
    ck_assert_uint_eq(unit_read_word(device, far), near[1]);
    unit_fails(xccl_copier_add(copier, NULL, 1), XCCL_INVALID_ARGUMENT, "aligned");

    xccl_copier_destroy(copier);
    unit_ok(xccl_free(far));
    unit_ok(xccl_free(near));
    xccl_device_close(device);
}
END_TEST

UNIT_SUITE(runtime_memory)
{
    unit_add_backend_test(tests, memory_keeps_its_device_open);
    unit_add_backend_test(tests, allocations_are_aligned_zeroed_and_apart);
    unit_add_backend_test(tests, bad_allocations_and_frees_are_refused);
    unit_add_backend_test(tests, a_copier_keeps_its_order);
    tcase_add_test(tests, a_forked_child_allocates_pages_of_its_own);
}
