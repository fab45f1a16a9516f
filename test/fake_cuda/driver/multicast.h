/* Multicast objects. The members and bindings of one lie in its memfd, where all processes see
 * them.
 */
#ifndef XCCL_TEST_FAKE_CUDA_MULTICAST_H
#define XCCL_TEST_FAKE_CUDA_MULTICAST_H

#include "allocation.h"

typedef struct fake_multicast fake_multicast;

void fake_multicast_open(fake_allocation *allocation);
void fake_multicast_close(fake_multicast *multicast);

bool fake_multicast_has(const fake_multicast *multicast, int gpu);

/* Lets go of the lock until all devices have joined. */
void fake_multicast_await_members(fake_multicast *multicast);

/* For the engine. Stores where the word at `offset` lies on each member, by GPU, with NULL for
 * other GPUs. False if a member has bound nothing there. */
bool fake_multicast_resolve(fake_multicast *multicast, size_t offset,
                            uint64_t *words[FAKE_MOST_GPUS]);

#endif
