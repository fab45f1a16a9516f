/* What a test can ask of the fake driver. Find these with dlsym: the real driver lacks them. */
#ifndef XCCL_TEST_FAKE_CUDA_CONTROLS_H
#define XCCL_TEST_FAKE_CUDA_CONTROLS_H

#include <stdint.h>

enum { FAKE_MOST_GPUS = 72 };

/* After this thread has called `name`, such as "cuMemMap", `passes` more times for a multicast
 * object, the next such call fails with CUDA_ERROR_UNKNOWN. */
typedef void fake_gpus_refuse_call(const char *name, int passes);

/* From now on, this process's multicast stores reach no other GPU. */
typedef void fake_gpus_break_switch_call(void);

/* How many of the machine's multicast slots are free. */
typedef int fake_gpus_free_slots_call(void);

/* The bytes that one GPU's kernels have loaded and stored. */
typedef struct fake_traffic {
    int gpu;                         /* its number in the machine */
    uint64_t loaded[FAKE_MOST_GPUS]; /* by whose memory it is */
    uint64_t stored[FAKE_MOST_GPUS]; /* atomics count here */
    uint64_t multicast_loaded;
    uint64_t multicast_stored;
} fake_traffic;

/* Gives what this process's kernels on `device` have moved since the last call. None may be
 * running. */
typedef void fake_gpus_take_traffic_call(int device, fake_traffic *out);

/* Takes all free slots, as another job would. Closing the descriptor gives them back. */
typedef int fake_gpus_take_slots_call(void);

/* How many more times this thread has bound memory to multicast than it has unbound some. */
typedef int fake_gpus_bindings_call(void);

/* How many alias fences the threads of this process's kernels have made. */
typedef int fake_gpus_alias_fences_call(void);

#endif
