/* What a test can ask of the fake driver. Find these with dlsym: the real driver lacks them. */
#ifndef XCCL_TEST_FAKE_CUDA_CONTROLS_H
#define XCCL_TEST_FAKE_CUDA_CONTROLS_H

/* After this thread has called `name`, such as "cuMemMap", `passes` more times for a multicast
 * object, the next such call fails with CUDA_ERROR_UNKNOWN. */
typedef void fake_gpus_refuse_call(const char *name, int passes);

/* From now on, this process's multicast stores reach no other GPU. */
typedef void fake_gpus_break_switch_call(void);

/* How many of the machine's multicast slots are free. */
typedef int fake_gpus_free_slots_call(void);

#endif
