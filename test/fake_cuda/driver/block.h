/* Runs a block's threads as fibers on the engine's thread. A thread runs until it ends, comes to a
 * barrier, or polls. */
#ifndef XCCL_TEST_FAKE_CUDA_BLOCK_H
#define XCCL_TEST_FAKE_CUDA_BLOCK_H

#include "work.h"

typedef struct fake_block fake_block;

fake_block *fake_block_create(const fake_task *task, uint32_t index);

/* Runs it until all of its threads wait. Returns true, having freed it, if it has ended or its
 * context has a fault. */
bool fake_block_advance(fake_block *block);

/* The rest is for the code that a kernel's thread calls. */

/* Where all stacks, arguments and shared memory lie. */
#define FAKE_CHIP_BYTES ((size_t)64 << 30)
extern uint8_t *fake_chip;

/* The context of the thread that runs. */
extern CUcontext fake_running_context;

/* Counts an access that may be a poll, so that a loop without xccl_pause lets others run too. */
void fake_poll(void);

/* Prints what the thread did, and ends all work of its context with `fault`. */
_Noreturn void fake_fault(CUresult fault, const char *what, const void *address);

#endif
