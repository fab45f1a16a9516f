/* For cases that need the GPUs of scripts/with-fake-gpus. */
#ifndef XCCL_TEST_FAKE_GPUS_H
#define XCCL_TEST_FAKE_GPUS_H

#include "../fake_cuda/controls.h"
#include "harness.h"

typedef struct fake_gpus {
    fake_gpus_refuse_call *refuse;
    fake_gpus_break_switch_call *break_switch;
    fake_gpus_free_slots_call *free_slots;
    fake_gpus_take_slots_call *take_slots;
    fake_gpus_bindings_call *bindings;
    fake_gpus_alias_fences_call *alias_fences;
} fake_gpus;

/* Skips the case on any other machine. */
fake_gpus fake_gpus_need(const char *machine);

#endif
