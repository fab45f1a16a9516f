#include "controls.h"
#include "rig.h"

#include <pthread.h>

enum { SHAREABLE = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR };

typedef CUmemGenericAllocationHandle handle;

static gpu open_with_multicast(CUdevice device)
{
    gpu on = rig_open(device);
    int supported = 0;
    works(cu.DeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, device));
    if (!supported)
        rig_skip("needs multicast");
    return on;
}

/* An object for two devices, which the first `joined` have joined. */
static handle create_object(int joined)
{
    CUmulticastObjectProp properties = {2, CHUNK_BYTES, SHAREABLE, 0};
    handle object = 0;
    works(cu.MulticastCreate(&object, &properties));
    for (CUdevice device = 0; device < joined; device++)
        works(cu.MulticastAddDevice(object, device));
    return object;
}

static CUresult bind_chunk(handle object, handle chunk)
{
    return cu.MulticastBindMem(object, 0, chunk, 0, CHUNK_BYTES, 0);
}

START_TEST(a_store_reaches_every_member)
{
    gpu members[] = {open_with_multicast(0), open_with_multicast(1)};
    handle object = create_object(2);
    uint64_t *memory[2];
    for (int i = 0; i < 2; i++) {
        memory[i] = usable_chunk(&members[i], create_chunk(i, SHAREABLE));
        works(cu.MulticastBindAddr(object, 0, address_of(memory[i]), CHUNK_BYTES, 0));
    }
    uint64_t *all = map_chunk(object);
    works(allow(all, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    works(run(&members[0], MULTICAST_STORE, &all[2], 7));
    ck_assert(read_word(&memory[0][3]) == 7 && read_word(&memory[1][3]) == 7);
}
END_TEST

START_TEST(only_shareable_memory_of_a_member_is_bound)
{
    open_with_multicast(2);
    handle object = create_object(2);
    is_refused(cu.MulticastAddDevice(object, 2));
    is_refused(bind_chunk(object, create_chunk(2, SHAREABLE)));
    is_refused(bind_chunk(object, create_chunk(0, 0)));
    is_refused(cu.MulticastBindMem(object, 0, create_chunk(0, SHAREABLE), 0, 4096, 0));
    works(bind_chunk(object, create_chunk(0, SHAREABLE)));
}
END_TEST

static handle late_object;

static void *bind_and_tell(void *word)
{
    works(bind_chunk(late_object, create_chunk(0, SHAREABLE)));
    __atomic_store_n((uint64_t *)word, 1, __ATOMIC_RELEASE);
    return NULL;
}

START_TEST(binding_waits_for_all_devices)
{
    gpu on = open_with_multicast(1);
    pthread_t thread;
    late_object = create_object(1);
    ck_assert_int_eq(pthread_create(&thread, NULL, bind_and_tell, on.words), 0);
    ck_assert_uint_eq(settled(on.words), 0);
    works(cu.MulticastAddDevice(late_object, 1));
    await_word(on.words, 1);
    pthread_join(thread, NULL);
}
END_TEST

START_TEST(slots_run_out_and_come_back)
{
    open_with_multicast(1);
    fake_gpus_free_slots_call *free_slots = NULL;
    rig_control("fake_gpus_free_slots", (void *)&free_slots);
    handle chunk = create_chunk(0, SHAREABLE);
    handle objects[129];
    for (int i = 0; i <= 128; i++) {
        ck_assert_int_eq(free_slots(), 128 - i);
        objects[i] = create_object(2);
        gives(bind_chunk(objects[i], chunk), i < 128 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
    }
    works(cu.MulticastUnbind(objects[0], 0, 0, CHUNK_BYTES));
    works(cu.MemRelease(objects[1]));
    ck_assert_int_eq(free_slots(), 2);
    works(bind_chunk(objects[128], chunk));
}
END_TEST

UNIT_SUITE(multicast)
{
    tcase_add_test(tests, a_store_reaches_every_member);
    tcase_add_test(tests, only_shareable_memory_of_a_member_is_bound);
    tcase_add_test(tests, binding_waits_for_all_devices);
    tcase_add_test(tests, slots_run_out_and_come_back);
}
