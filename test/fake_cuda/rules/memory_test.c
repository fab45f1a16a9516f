#include "rig.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

START_TEST(a_new_mapping_is_closed)
{
    gpu on = rig_open(0);
    gives(run(&on, STORE, map_chunk(create_chunk(0, 0)), 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

START_TEST(a_mapping_for_reading_takes_no_store)
{
    gpu on = rig_open(0);
    uint64_t *memory = map_chunk(create_chunk(0, 0));
    works(allow(memory, 0, CU_MEM_ACCESS_FLAGS_PROT_READ));
    gives(run(&on, APPEND, memory, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

START_TEST(a_mapping_keeps_its_memory_until_it_is_unmapped)
{
    gpu on = rig_open(0);
    CUmemGenericAllocationHandle chunk = create_chunk(0, 0);
    uint64_t *memory = usable_chunk(&on, chunk);
    works(cu.MemRelease(chunk));
    works(run(&on, STORE, memory, 7));
    ck_assert_uint_eq(read_word(memory), 7);
    works(cu.MemUnmap(address_of(memory), CHUNK_BYTES));
    gives(run(&on, STORE, memory, 7), CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

START_TEST(sizes_and_addresses_must_fit)
{
    rig_open(0);
    CUmemGenericAllocationHandle chunk = create_chunk(0, 0);
    CUmemGenericAllocationHandle odd = 0;
    CUmemAllocationProp properties;
    CUdeviceptr memory = address_of(map_chunk(chunk));
    works(cu.MemGetAllocationPropertiesFromHandle(&properties, chunk));
    gives(cu.MemCreate(&odd, CHUNK_BYTES + 4096, &properties, 0), CUDA_ERROR_INVALID_VALUE);
    gives(cu.MemCreate(&odd, (size_t)1 << 40, &properties, 0), CUDA_ERROR_OUT_OF_MEMORY);
    is_refused(cu.MemMap(memory, CHUNK_BYTES, 0, chunk, 0));
    is_refused(cu.MemUnmap(memory, CHUNK_BYTES / 2));
    works(cu.MemUnmap(memory, CHUNK_BYTES));
    is_refused(allow((uint64_t *)(uintptr_t)memory, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    is_refused(cu.MemAddressFree(memory, (size_t)2 * CHUNK_BYTES));
    works(cu.MemAddressFree(memory, CHUNK_BYTES));
}
END_TEST

START_TEST(only_the_handles_that_were_asked_for_are_exported)
{
    gpu on = rig_open(0);
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    int descriptor = -1;
    is_refused(cu.MemExportToShareableHandle(&descriptor, create_chunk(0, 0), type, 0));
    CUmemGenericAllocationHandle chunk = create_chunk(0, type);
    uint64_t *memory = usable_chunk(&on, chunk);
    works(cu.MemExportToShareableHandle(&descriptor, chunk, type, 0));
    works(cu.MemImportFromShareableHandle(&chunk, (void *)(intptr_t)descriptor, type));
    close(descriptor);
    works(run(&on, STORE, usable_chunk(&on, chunk), 7));
    ck_assert_uint_eq(read_word(memory), 7);
}
END_TEST

typedef struct facts {
    unsigned type;
    unsigned legacy;
    CUcontext context;
} facts;

static facts facts_of(CUdeviceptr address)
{
    facts known = {0};
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                        CU_POINTER_ATTRIBUTE_CONTEXT};
    void *values[] = {&known.type, &known.legacy, (void *)&known.context};
    works(cu.PointerGetAttributes(3, attributes, values, address));
    return known;
}

START_TEST(an_address_tells_its_kind)
{
    gpu on = rig_open(0);
    CUdeviceptr memory = 0;
    CUdeviceptr base = 0;
    size_t bytes = 0;
    works(cu.MemAlloc(&memory, 4096));
    works(cu.MemGetAddressRange(&base, &bytes, memory + 100));
    ck_assert(base == memory && bytes == 4096);
    facts known = facts_of(memory);
    ck_assert(known.type == CU_MEMORYTYPE_DEVICE && known.legacy && known.context == on.context);
    known = facts_of(address_of(usable_chunk(&on, create_chunk(0, 0))));
    ck_assert(known.type == CU_MEMORYTYPE_DEVICE && !known.legacy && !known.context);
    ck_assert_uint_eq(facts_of(address_of(on.words)).type, CU_MEMORYTYPE_HOST);
    ck_assert_uint_eq(facts_of(address_of(&bytes)).type, 0);
}
END_TEST

START_TEST(memory_is_pinned_once)
{
    gpu on = rig_open(0);
    gives(cu.MemHostRegister(on.words, 4096, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    works(cu.MemHostUnregister(on.words));
    gives(cu.MemHostUnregister(on.words), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}
END_TEST

START_TEST(a_kernel_cannot_reach_pageable_memory)
{
    gpu on = rig_open(0);
    int reaches = 0;
    works(cu.DeviceGetAttribute(&reaches, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0));
    if (reaches)
        rig_skip("this GPU can");
    works(run(&on, STORE, on.words, 1));
    works(cu.MemHostUnregister(on.words));
    gives(run(&on, STORE, on.words, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

static void end_well(int signal_number)
{
    (void)signal_number;
    _exit(0);
}

START_TEST(the_cpu_cannot_reach_gpu_memory)
{
    gpu on = rig_open(0);
    if (pkey_alloc(0, 0) < 0)
        rig_skip("needs a CPU with protection keys");
    volatile uint64_t *memory = usable_chunk(&on, create_chunk(0, 0));
    signal(SIGSEGV, end_well);
    *memory = 1;
    ck_abort_msg("the store went through");
}
END_TEST

static void open_and_store(int socket)
{
    gpu on = rig_open(0);
    CUipcMemHandle handle;
    CUdeviceptr memory[2];
    ck_assert_int_eq(read(socket, &handle, sizeof handle), sizeof handle);
    works(cu.IpcOpenMemHandle(&memory[0], handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    works(cu.IpcOpenMemHandle(&memory[1], handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    ck_assert_uint_eq(memory[0], memory[1]);
    works(cu.IpcCloseMemHandle(memory[0]));
    works(run(&on, STORE, (uint64_t *)(uintptr_t)memory[0], 7));
    works(cu.IpcCloseMemHandle(memory[0]));
}

START_TEST(a_legacy_handle_opens_in_another_process_only)
{
    int socket = rig_fork(open_and_store);
    gpu on = rig_open(0);
    CUdeviceptr memory = 0;
    CUdeviceptr again = 0;
    CUipcMemHandle handle;
    is_refused(cu.IpcGetMemHandle(&handle, address_of(usable_chunk(&on, create_chunk(0, 0)))));
    works(cu.MemAlloc(&memory, CHUNK_BYTES));
    works(cu.IpcGetMemHandle(&handle, memory));
    is_refused(cu.IpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    ck_assert_int_eq(write(socket, &handle, sizeof handle), sizeof handle);
    rig_join(socket);
    ck_assert_uint_eq(read_word((uint64_t *)(uintptr_t)memory), 7);
}
END_TEST

UNIT_SUITE(memory)
{
    tcase_add_test(tests, a_new_mapping_is_closed);
    tcase_add_test(tests, a_mapping_for_reading_takes_no_store);
    tcase_add_test(tests, a_mapping_keeps_its_memory_until_it_is_unmapped);
    tcase_add_test(tests, sizes_and_addresses_must_fit);
    tcase_add_test(tests, only_the_handles_that_were_asked_for_are_exported);
    tcase_add_test(tests, an_address_tells_its_kind);
    tcase_add_test(tests, memory_is_pinned_once);
    tcase_add_test(tests, a_kernel_cannot_reach_pageable_memory);
    tcase_add_test(tests, the_cpu_cannot_reach_gpu_memory);
    tcase_add_test(tests, a_legacy_handle_opens_in_another_process_only);
}
