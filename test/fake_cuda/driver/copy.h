/* The work of a stream that needs no SM: copies, fills, and stores and waits of one word. */
#ifndef XCCL_TEST_FAKE_CUDA_COPY_H
#define XCCL_TEST_FAKE_CUDA_COPY_H

#include "work.h"

/* On the engine's thread. Whether the task has finished. */
bool fake_copy_advance(const fake_task *task);

#endif
