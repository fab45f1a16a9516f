/* Failures of multicast that a test has asked for. */
#ifndef XCCL_TEST_FAKE_CUDA_REFUSAL_H
#define XCCL_TEST_FAKE_CUDA_REFUSAL_H

#include "entry.h"

/* What the call of this name must return now. */
CUresult fake_refusal(const char *name);

#endif
