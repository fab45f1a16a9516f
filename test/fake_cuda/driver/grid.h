/* Gives a kernel's blocks to the SMs that have room. A block keeps its place until it ends, so
 * blocks that wait for each other hang here unless all fit, as they do on a GPU. */
#ifndef XCCL_TEST_FAKE_CUDA_GRID_H
#define XCCL_TEST_FAKE_CUDA_GRID_H

#include "work.h"

int fake_blocks_per_sm(uint32_t threads, uint32_t shared_bytes);

/* On the engine's thread. Runs each placed block until it must wait, and says whether the kernel
 * has ended. `*state` starts as NULL. */
bool fake_grid_advance(struct fake_grid **state, const fake_task *task);

#endif
