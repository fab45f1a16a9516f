#include "rig.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

START_TEST(nothing_works_before_the_start)
{
    int devices = 0;
    rig_load();
    gives(cu.DeviceGetCount(&devices), CUDA_ERROR_NOT_INITIALIZED);
}
END_TEST

START_TEST(a_forked_child_has_no_driver)
{
    rig_open(0);
    int status = -1;
    if (fork() == 0)
        _exit(cu.Init(0) != CUDA_ERROR_NOT_INITIALIZED);
    ck_assert(wait(&status) > 0 && status == 0);
}
END_TEST

static void *create_stream(void *result)
{
    CUstream stream = NULL;
    *(CUresult *)result = cu.StreamCreate(&stream, 0);
    return NULL;
}

START_TEST(a_new_thread_has_no_context)
{
    rig_open(0);
    pthread_t thread;
    CUresult result = CUDA_SUCCESS;
    ck_assert_int_eq(pthread_create(&thread, NULL, create_stream, &result), 0);
    pthread_join(thread, NULL);
    gives(result, CUDA_ERROR_INVALID_CONTEXT);
}
END_TEST

START_TEST(contexts_form_a_stack)
{
    gpu first = rig_open(0);
    gpu second = rig_open_context(0);
    CUcontext context = NULL;
    works(cu.CtxPopCurrent(&context));
    ck_assert_ptr_eq(context, second.context);
    works(cu.CtxPopCurrent(&context));
    ck_assert_ptr_eq(context, first.context);
    gives(cu.CtxPopCurrent(&context), CUDA_ERROR_INVALID_CONTEXT);
}
END_TEST

START_TEST(the_primary_context_ends_with_its_last_user)
{
    gpu on = rig_open(0);
    CUcontext again = NULL;
    unsigned flags = 0;
    int active = 0;
    works(cu.DevicePrimaryCtxRetain(&again, 0));
    ck_assert_ptr_eq(again, on.context);
    for (int users = 1; users >= 0; users--) {
        works(cu.DevicePrimaryCtxRelease(0));
        works(cu.DevicePrimaryCtxGetState(0, &flags, &active));
        ck_assert_int_eq(active, users);
    }
    gives(cu.StreamCreate(&on.stream, 0), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}
END_TEST

START_TEST(functions_and_events_keep_to_their_context)
{
    gpu first = rig_open(0);
    CUevent event = NULL;
    works(cu.EventCreate(&event, 0));
    gpu second = rig_open_context(0);
    is_refused(launch(&first, second.stream, STORE, second.words, 1));
    gives(cu.EventRecord(event, second.stream), CUDA_ERROR_INVALID_HANDLE);
    works(cu.StreamWaitEvent(second.stream, event, 0));
}
END_TEST

START_TEST(a_fault_stays_in_its_context)
{
    gpu on = rig_open(0);
    CUdeviceptr memory = 0;
    gives(run(&on, STORE, NULL, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
    gives(cu.StreamQuery(on.second), CUDA_ERROR_ILLEGAL_ADDRESS);
    gives(cu.MemAlloc(&memory, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

UNIT_SUITE(context)
{
    tcase_add_test(tests, nothing_works_before_the_start);
    tcase_add_test(tests, a_forked_child_has_no_driver);
    tcase_add_test(tests, a_new_thread_has_no_context);
    tcase_add_test(tests, contexts_form_a_stack);
    tcase_add_test(tests, the_primary_context_ends_with_its_last_user);
    tcase_add_test(tests, functions_and_events_keep_to_their_context);
    tcase_add_test(tests, a_fault_stays_in_its_context);
}
