/* Stream capture, and the calls that it forbids. */
#ifndef XCCL_TEST_FAKE_CUDA_CAPTURE_H
#define XCCL_TEST_FAKE_CUDA_CAPTURE_H

#include "stream.h"

/* What a capturing stream does in place of queueing work, recording and waiting. */
CUresult fake_capture_add(CUstream stream, const fake_task *task);
CUresult fake_capture_record(CUstream stream, CUevent event);
CUresult fake_capture_wait(CUstream stream, CUevent event);

/* Makes the capture end in failure, and returns `result`. */
CUresult fake_capture_spoil(struct fake_capture *spoiled, CUresult result);

/* For a call that cannot be made while this stream captures. */
CUresult fake_capture_forbid(CUstream stream);

/* The null stream cannot be used while a blocking stream of its context captures. */
CUresult fake_capture_check_implicit(CUstream stream, bool spoils);

/* For a call that CUDA calls potentially unsafe, which the thread's capture mode may forbid. */
CUresult fake_capture_check_unsafe(void);

/* For a stream that is destroyed. */
void fake_capture_abandon(CUstream stream);

#endif
