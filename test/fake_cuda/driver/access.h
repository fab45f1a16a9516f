/* Holds each access of a kernel to what its GPU can do. */
#ifndef XCCL_TEST_FAKE_CUDA_ACCESS_H
#define XCCL_TEST_FAKE_CUDA_ACCESS_H

#include "controls.h"

extern fake_traffic fake_traffic_of[FAKE_MOST_GPUS];

/* For the driver's own code in a kernel's thread. */
uint32_t fake_load_word(const uint32_t *word);
uint64_t fake_add(uint64_t *word, uint64_t value);

/* A plain store cannot be kept from happening, so one that a link loses is undone afterwards. Call
 * this before another thread runs. */
void fake_undo_lost_store(void);

#endif
