#include "rig.h"

#include <stdio.h>
#include <xccl/headers_mark.h>

START_TEST(blocks_have_barriers_warps_and_shared_memory)
{
    gpu on = rig_open(0);
    uint64_t *sum = usable_chunk(&on, create_chunk(0, 0));
    launch_shape large = {.blocks = 64, .threads = 1024, .shared_bytes = 4096};
    works(launch_shaped(&on, NULL, large, (rule_arguments){.deed = VOTE, .word = sum}));
    ck_assert_uint_eq(read_word(sum), 64 * 1024 * 133);
}
END_TEST

START_TEST(a_launch_keeps_to_the_limits)
{
    gpu on = rig_open(0);
    const rule_arguments add = {.deed = ADD, .word = on.words, .value = 1};
    const launch_shape wide = {.blocks = 1, .threads = 1, .shared_bytes = 64 << 10};
    is_refused(launch_shaped(&on, NULL, (launch_shape){.blocks = 1, .threads = 1025}, add));
    is_refused(launch_shaped(&on, NULL, (launch_shape){.blocks = 0, .threads = 1}, add));
    is_refused(launch_shaped(&on, NULL, wide, add));
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    is_refused(cu.FuncSetAttribute(on.function, limit, 1 << 20));
    works(cu.FuncSetAttribute(on.function, limit, 64 << 10));
    works(launch_shaped(&on, NULL, wide, add));
    await_word(on.words, 1);
}
END_TEST

START_TEST(only_so_many_blocks_are_resident)
{
    gpu on = rig_open(0);
    int sms = 0;
    int each = 0;
    works(cu.DeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    works(cu.OccupancyMaxActiveBlocksPerMultiprocessor(&each, on.function, 1024, 0));
    unsigned resident = (unsigned)(sms * each);
    launch_shape too_many = {.blocks = resident + 1, .threads = 1024};
    works(launch_shaped(&on, on.stream, too_many,
                        (rule_arguments){.deed = MEET, .word = on.words, .value = resident + 1}));
    await_word(on.words, resident);
    ck_assert_uint_eq(settled(on.words), resident);
    __atomic_store_n(on.words, resident + 1, __ATOMIC_RELEASE);
    await_word(on.words, resident + 2);
}
END_TEST

START_TEST(each_block_counts_its_end_unless_it_is_held)
{
    gpu on = rig_open(0);
    static _Alignas(4096) struct {
        xccl_context context;
        xccl_status_block status;
    } pinned = {.context.status = &pinned.status};
    works(cu.MemHostRegister(&pinned, sizeof pinned, CU_MEMHOSTREGISTER_DEVICEMAP));
    const launch_shape counted = {3, 64,
                                  .handle = {.ended = &on.words[1], .holding = &pinned.context}};
    const rule_arguments add = {.deed = ADD, .word = on.words, .value = 1};
    works(launch_shaped(&on, on.stream, counted, add));
    works(cu.StreamSynchronize(on.stream));
    ck_assert_uint_eq(on.words[1], 3);

    pinned.context.failed = 1;
    works(launch_shaped(&on, on.stream, counted, add));
    uint64_t while_held = settled(&on.words[1]);
    CUresult state = cu.StreamQuery(on.stream);
    __atomic_store_n(&pinned.status.released, 1, __ATOMIC_RELEASE);
    works(cu.StreamSynchronize(on.stream));
    ck_assert(while_held == 3 && state == CUDA_ERROR_NOT_READY && on.words[1] == 6);
}
END_TEST

START_TEST(a_module_has_the_mark_of_its_headers_alone)
{
    rig_open(0);
    CUlibrary library = NULL;
    CUmodule module = NULL;
    CUfunction function = NULL;
    works(cu.LibraryLoadData(&library, rule_kernel.image, NULL, NULL, 0, NULL, NULL, 0));
    works(cu.LibraryGetModule(&module, library));
    for (unsigned long long error = 0; error < 2; error++) {
        char name[64];
        snprintf(name, sizeof name, "_Z12xccl_headersILy%lluEEvv", XCCL_HEADERS_MARK + error);
        gives(cu.ModuleGetFunction(&function, module, name),
              error ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS);
    }
}
END_TEST

START_TEST(a_vector_must_be_aligned)
{
    gpu on = rig_open(0);
    rule_arguments copy = {.deed = COPY_VECTOR, .word = on.words, .other = &on.words[3]};
    works(launch_shaped(&on, on.stream, (launch_shape){.blocks = 1, .threads = 1}, copy));
    gives(cu.StreamSynchronize(on.stream), CUDA_ERROR_MISALIGNED_ADDRESS);
}
END_TEST

UNIT_SUITE(kernel)
{
    tcase_add_test(tests, blocks_have_barriers_warps_and_shared_memory);
    tcase_add_test(tests, a_launch_keeps_to_the_limits);
    tcase_add_test(tests, only_so_many_blocks_are_resident);
    tcase_add_test(tests, each_block_counts_its_end_unless_it_is_held);
    tcase_add_test(tests, a_module_has_the_mark_of_its_headers_alone);
    tcase_add_test(tests, a_vector_must_be_aligned);
}
