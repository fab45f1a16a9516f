/* Collectives on integers, with every element of the result checked. */
#ifndef XCCL_TEST_WORK_H
#define XCCL_TEST_WORK_H

#include <xccl/xccl.h>

enum { MOST_RANKS = 4 };

typedef struct work {
    xccl_comm *comm;
    int32_t *buffers; /* on the device */
} work;

uint64_t next_random(uint64_t *state);

/* Allocates the buffers. */
xccl_status work_begin(work *job, xccl_comm *comm);

/* The collective and its size follow from `seed`; 0 is a small all-reduce. A wrong result that is
 * reported as a success ends the process with a message. */
xccl_status work_once(const work *job, uint64_t seed);

/* Only starts that collective. */
xccl_status work_queue(const work *job, uint64_t seed);

/* Destroys the communicator too. Takes a zeroed job. */
void work_end(work *job);

#endif
