#include "rig.h"

#include <pthread.h>

static CUevent new_event(void)
{
    CUevent event = NULL;
    works(cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

static void begin(CUstream stream)
{
    works(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraphExec finish(CUstream stream)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    works(cu.StreamEndCapture(stream, &graph));
    works(cu.GraphInstantiateWithFlags(&executable, graph, 0));
    works(cu.GraphDestroy(graph));
    return executable;
}

static void ends_with(CUstream stream, CUresult result)
{
    CUgraph graph = NULL;
    gives(cu.StreamEndCapture(stream, &graph), result);
}

static void lead(CUstream leader, CUstream follower)
{
    CUevent event = new_event();
    works(cu.EventRecord(event, leader));
    works(cu.StreamWaitEvent(follower, event, 0));
}

static CUgraphNode latest_node(CUstream stream, CUgraph *graph)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode *nodes = NULL;
    size_t count = 0;
    works(cu.StreamGetCaptureInfo(stream, &status, NULL, graph, &nodes, &count));
    ck_assert(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1);
    return nodes[0];
}

START_TEST(captured_work_runs_at_each_launch_only)
{
    gpu on = rig_open(0);
    begin(on.stream);
    works(launch(&on, on.stream, APPEND, on.words, 1));
    lead(on.stream, on.second);
    works(launch(&on, on.second, APPEND, on.words, 2));
    lead(on.second, on.stream);
    CUgraphExec graph = finish(on.stream);
    ck_assert_uint_eq(settled(on.words), 0);

    close_gate(&on, on.stream);
    works(cu.GraphLaunch(graph, on.stream));
    works(cu.GraphLaunch(graph, on.second)); /* follows the first launch */
    ck_assert_uint_eq(settled(on.words), 0);
    open_gate(&on);
    await_word(on.words, 1212);
}
END_TEST

START_TEST(a_fork_must_join)
{
    gpu on = rig_open(0);
    begin(on.stream);
    lead(on.stream, on.second);
    works(launch(&on, on.second, APPEND, on.words, 1));
    ends_with(on.stream, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}
END_TEST

START_TEST(a_capturing_stream_cannot_be_waited_for)
{
    gpu on = rig_open(0);
    begin(on.stream);
    gives(cu.StreamSynchronize(on.stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    gives(launch(&on, on.stream, APPEND, on.words, 1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    ends_with(on.stream, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    works(run(&on, APPEND, on.words, 1));
}
END_TEST

START_TEST(the_null_stream_keeps_out_of_captures)
{
    gpu on = rig_open(0);
    CUstream blocking = NULL;
    is_refused(cu.StreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    works(cu.StreamCreate(&blocking, CU_STREAM_DEFAULT));
    begin(blocking);
    gives(launch(&on, NULL, APPEND, on.words, 1), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    ends_with(blocking, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}
END_TEST

static void *allocate_in(void *context)
{
    CUdeviceptr memory = 0;
    works(cu.CtxSetCurrent(context));
    return cu.MemAlloc(&memory, 1) == CUDA_SUCCESS ? context : NULL;
}

static bool another_thread_allocates(const gpu *on)
{
    pthread_t thread;
    void *outcome = NULL;
    ck_assert_int_eq(pthread_create(&thread, NULL, allocate_in, on->context), 0);
    pthread_join(thread, &outcome);
    return outcome;
}

START_TEST(the_mode_says_who_may_allocate)
{
    gpu on = rig_open(0);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    works(cu.StreamBeginCapture(on.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    ck_assert(another_thread_allocates(&on));
    works(cu.ThreadExchangeStreamCaptureMode(&mode));
    ck_assert(allocate_in(on.context));
    works(cu.ThreadExchangeStreamCaptureMode(&mode));
    ck_assert(!allocate_in(on.context));
    ends_with(on.stream, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

    begin(on.stream);
    ck_assert(!another_thread_allocates(&on));
    ends_with(on.stream, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}
END_TEST

START_TEST(a_captured_event_cannot_be_asked)
{
    gpu on = rig_open(0);
    CUevent event = new_event();
    works(cu.StreamBeginCapture(on.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    works(cu.EventRecord(event, on.stream));
    gives(cu.EventQuery(event), CUDA_ERROR_CAPTURED_EVENT);
}
END_TEST

START_TEST(a_capture_cannot_follow_work_outside_it)
{
    gpu on = rig_open(0);
    CUevent event = new_event();
    works(launch(&on, on.second, APPEND, on.words, 1));
    works(cu.EventRecord(event, on.second));
    is_refused(cu.StreamWaitEvent(on.stream, event, CU_EVENT_WAIT_EXTERNAL));
    begin(on.stream);
    gives(cu.StreamWaitEvent(on.stream, event, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
}
END_TEST

START_TEST(an_external_wait_takes_the_event_at_the_launch)
{
    gpu on = rig_open(0);
    CUevent event = new_event();
    begin(on.stream);
    works(cu.StreamWaitEvent(on.stream, event, CU_EVENT_WAIT_EXTERNAL));
    works(launch(&on, on.stream, APPEND, on.words, 1));
    CUgraphExec graph = finish(on.stream);
    close_gate(&on, on.second);
    works(cu.EventRecord(event, on.second));
    works(cu.GraphLaunch(graph, on.stream));
    ck_assert_uint_eq(settled(on.words), 0);
    open_gate(&on);
    await_word(on.words, 1);
}
END_TEST

/* As the cuda backend orders replays: the record is a leaf that moves to each later kernel. */
START_TEST(a_record_can_be_moved_during_the_capture)
{
    gpu on = rig_open(0);
    CUevent event = new_event();
    CUgraph open = NULL;
    CUgraphNode record = NULL;
    begin(on.stream);
    works(cu.StreamWaitEvent(on.stream, event, CU_EVENT_WAIT_EXTERNAL));
    works(launch(&on, on.stream, APPEND, on.words, 1));
    CUgraphNode first = latest_node(on.stream, &open);
    works(cu.GraphAddEventRecordNode(&record, open, &first, 1, event));
    close_gate(&on, on.stream);
    CUgraphNode last = latest_node(on.stream, &open);
    works(cu.GraphAddDependencies(open, &last, &record, 1));
    gives(cu.GraphAddDependencies(open, &last, &record, 1), CUDA_ERROR_INVALID_VALUE);
    works(cu.GraphRemoveDependencies(open, &first, &record, 1));
    gives(cu.GraphRemoveDependencies(open, &first, &record, 1), CUDA_ERROR_INVALID_VALUE);

    works(cu.GraphLaunch(finish(on.stream), on.stream));
    works(cu.StreamWaitEvent(on.second, event, 0));
    works(launch(&on, on.second, APPEND, on.words, 2));
    await_word(on.words, 1);
    ck_assert_uint_eq(settled(on.words), 1);
    gives(cu.EventQuery(event), CUDA_ERROR_NOT_READY);
    open_gate(&on);
    await_word(on.words, 12);
    works(cu.EventQuery(event));
}
END_TEST

START_TEST(a_capture_takes_further_dependencies)
{
    gpu on = rig_open(0);
    CUgraph open = NULL;
    begin(on.stream);
    lead(on.stream, on.second);
    close_gate(&on, on.second);
    CUgraphNode gate = latest_node(on.second, &open);
    works(cu.StreamUpdateCaptureDependencies(on.stream, &gate, 1,
                                             CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
    works(launch(&on, on.stream, APPEND, on.words, 1));
    lead(on.second, on.stream);
    works(cu.GraphLaunch(finish(on.stream), on.stream));
    ck_assert_uint_eq(settled(on.words), 0);
    open_gate(&on);
    await_word(on.words, 1);
}
END_TEST

UNIT_SUITE(graph)
{
    tcase_add_test(tests, captured_work_runs_at_each_launch_only);
    tcase_add_test(tests, a_fork_must_join);
    tcase_add_test(tests, a_capturing_stream_cannot_be_waited_for);
    tcase_add_test(tests, the_null_stream_keeps_out_of_captures);
    tcase_add_test(tests, the_mode_says_who_may_allocate);
    tcase_add_test(tests, a_captured_event_cannot_be_asked);
    tcase_add_test(tests, a_capture_cannot_follow_work_outside_it);
    tcase_add_test(tests, an_external_wait_takes_the_event_at_the_launch);
    tcase_add_test(tests, a_record_can_be_moved_during_the_capture);
    tcase_add_test(tests, a_capture_takes_further_dependencies);
}
