#include "rig.h"

#include <pthread.h>
#include <unistd.h>

START_TEST(a_stream_keeps_its_order_and_holds_up_no_other)
{
    gpu on = rig_open(0);
    close_gate(&on, on.stream);
    works(launch(&on, on.stream, APPEND, on.words, 2));
    works(launch(&on, on.stream, APPEND, on.words, 3));
    works(launch(&on, on.second, APPEND, on.words, 1));
    works(cu.StreamSynchronize(on.second));
    gives(cu.StreamQuery(on.stream), CUDA_ERROR_NOT_READY);
    open_gate(&on);
    works(cu.StreamSynchronize(on.stream));
    ck_assert_uint_eq(on.words[0], 123);
}
END_TEST

START_TEST(the_null_stream_takes_turns_with_blocking_streams)
{
    gpu on = rig_open(0);
    CUstream blocking[2];
    works(cu.StreamCreate(&blocking[0], CU_STREAM_DEFAULT));
    works(cu.StreamCreate(&blocking[1], CU_STREAM_DEFAULT));
    close_gate(&on, blocking[0]);
    works(launch(&on, NULL, APPEND, on.words, 2));
    works(launch(&on, blocking[1], APPEND, on.words, 3));
    works(run(&on, APPEND, on.words, 1));
    ck_assert_uint_eq(settled(on.words), 1);
    open_gate(&on);
    await_word(on.words, 123);
}
END_TEST

START_TEST(a_destroyed_stream_finishes_its_work)
{
    gpu on = rig_open(0);
    close_gate(&on, on.stream);
    works(launch(&on, on.stream, STORE, on.words, 1));
    works(cu.StreamDestroy(on.stream));
    ck_assert_uint_eq(settled(on.words), 0);
    open_gate(&on);
    works(cu.CtxSynchronize());
    ck_assert_uint_eq(on.words[0], 1);
}
END_TEST

START_TEST(a_wait_takes_the_event_as_it_is_then)
{
    gpu on = rig_open(0);
    CUevent event = NULL;
    works(cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING));
    works(cu.EventQuery(event));
    close_gate(&on, on.stream);
    works(cu.EventRecord(event, on.stream));
    gives(cu.EventQuery(event), CUDA_ERROR_NOT_READY);
    works(cu.StreamWaitEvent(on.second, event, 0));
    works(launch(&on, on.second, STORE, on.words, 1));
    works(cu.EventRecord(event, NULL));
    works(cu.EventSynchronize(event));
    ck_assert_uint_eq(settled(on.words), 0);
    open_gate(&on);
    await_word(on.words, 1);
}
END_TEST

START_TEST(only_finished_events_have_a_time)
{
    gpu on = rig_open(0);
    CUevent start = NULL;
    CUevent end = NULL;
    float milliseconds = 0;
    works(cu.EventCreate(&start, 0));
    works(cu.EventCreate(&end, 0));
    works(cu.EventRecord(start, on.stream));
    gives(cu.EventElapsedTime(&milliseconds, start, end), CUDA_ERROR_INVALID_HANDLE);
    close_gate(&on, on.stream);
    works(cu.EventRecord(end, on.stream));
    gives(cu.EventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
    open_gate(&on);
    works(cu.EventSynchronize(end));
    works(cu.EventElapsedTime(&milliseconds, start, end));
    ck_assert(milliseconds > 0);
}
END_TEST

static void append_two(void *word)
{
    *(uint64_t *)word = 10 * *(uint64_t *)word + 2;
}

START_TEST(words_and_host_functions_take_their_turns)
{
    gpu on = rig_open(0);
    on.words[1] = UINT64_MAX; /* the comparison wraps */
    works(cu.StreamWaitValue64(on.stream, address_of(&on.words[1]), 2, CU_STREAM_WAIT_VALUE_GEQ));
    works(cu.StreamWriteValue64(on.stream, address_of(on.words), 1, 0));
    works(cu.LaunchHostFunc(on.stream, append_two, on.words));
    works(launch(&on, on.stream, APPEND, on.words, 3));
    ck_assert_uint_eq(settled(on.words), 0);
    __atomic_store_n(&on.words[1], 3, __ATOMIC_RELEASE);
    await_word(on.words, 123);
}
END_TEST

START_TEST(a_pageable_source_is_read_at_once)
{
    gpu on = rig_open(0);
    uint64_t *memory = usable_chunk(&on, create_chunk(0, 0));
    uint64_t value = 1;
    works(cu.MemcpyAsync(address_of(memory), address_of(&value), sizeof value, on.stream));
    value = 2;
    works(cu.MemcpyAsync(address_of(&value), address_of(memory), sizeof value, on.stream));
    ck_assert_uint_eq(value, 1);
}
END_TEST

enum { LAUNCHES = 5000 };

static void *launch_many(void *argument)
{
    const gpu *on = argument;
    works(cu.CtxSetCurrent(on->context));
    for (uint64_t count = 1; count <= LAUNCHES; count++) {
        CUresult result = launch(on, on->stream, ADD, on->words, 1);
        __atomic_store_n(&on->words[1], result == CUDA_SUCCESS ? count : 0, __ATOMIC_RELEASE);
    }
    return NULL;
}

START_TEST(the_launch_queue_is_finite)
{
    gpu on = rig_open(0);
    pthread_t thread;
    close_gate(&on, on.stream);
    ck_assert_int_eq(pthread_create(&thread, NULL, launch_many, &on), 0);
    uint64_t queued = 0;
    for (int turn = 0; turn < 200 && (queued < 500 || settled(&on.words[1]) != queued); turn++)
        queued = settled(&on.words[1]);
    open_gate(&on);
    pthread_join(thread, NULL);
    ck_assert_msg(queued >= 500 && queued <= 1100, "it took %d launches", (int)queued);
    await_word(on.words, LAUNCHES);
}
END_TEST

static void *open_later(void *on)
{
    usleep(100000);
    open_gate(on);
    return NULL;
}

START_TEST(freeing_and_unpinning_wait_for_kernels)
{
    gpu on = rig_open(0);
    static _Alignas(4096) uint8_t page[4096];
    CUdeviceptr memory = 0;
    works(cu.MemAlloc(&memory, 1));
    works(cu.MemHostRegister(page, sizeof page, CU_MEMHOSTREGISTER_DEVICEMAP));
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        close_gate(&on, on.stream);
        ck_assert_int_eq(pthread_create(&thread, NULL, open_later, &on), 0);
        works(round == 0 ? cu.MemFree(memory) : cu.MemHostUnregister(page));
        works(cu.StreamQuery(on.stream));
        pthread_join(thread, NULL);
    }
}
END_TEST

UNIT_SUITE(stream)
{
    tcase_add_test(tests, a_stream_keeps_its_order_and_holds_up_no_other);
    tcase_add_test(tests, the_null_stream_takes_turns_with_blocking_streams);
    tcase_add_test(tests, a_destroyed_stream_finishes_its_work);
    tcase_add_test(tests, a_wait_takes_the_event_as_it_is_then);
    tcase_add_test(tests, only_finished_events_have_a_time);
    tcase_add_test(tests, words_and_host_functions_take_their_turns);
    tcase_add_test(tests, a_pageable_source_is_read_at_once);
    tcase_add_test(tests, the_launch_queue_is_finite);
    tcase_add_test(tests, freeing_and_unpinning_wait_for_kernels);
}
