/* Tests of the CUDA driver itself, whichever libcuda.so.1 is found. They hold the fake to NVIDIA's
 * documentation, and on a real GPU they hold the tests to the real driver. */
#ifndef XCCL_TEST_FAKE_CUDA_RIG_H
#define XCCL_TEST_FAKE_CUDA_RIG_H

#include "calls.h"
#include "rule_kernels.h"
#include "suite.h"

#include <xccl/handles.h>

extern struct driver_calls {
#define FIELD(name, version, ending) PFN_cu##name##_v##version name;
    FAKE_CALLS(FIELD)
#undef FIELD
} cu;

/* The call returns this. Where the documentation names no error, any will do. */
#define gives(call, result) ck_assert_int_eq(call, result)
#define works(call) gives(call, CUDA_SUCCESS)
#define is_refused(call) ck_assert_int_ne(call, CUDA_SUCCESS)

typedef struct gpu {
    CUdevice device;
    CUcontext context;
    CUfunction function;
    CUstream stream; /* these two do not block on the null stream */
    CUstream second;
    uint64_t *words; /* a page of zeroed pinned memory */
    uint64_t *gate;  /* its last word */
} gpu;

/* Finds the calls, without starting the driver. Ends the test as skipped if there is none. */
void rig_load(void);

/* Starts the driver if need be, and makes the device's primary context current. Ends the test as
 * skipped if there is no such device. */
gpu rig_open(CUdevice device);

/* Makes another context current, and loads the kernel there. */
gpu rig_open_context(CUdevice device);

_Noreturn void rig_skip(const char *reason);

/* Whether the driver is the fake one, pretending this machine. */
bool rig_is(const char *machine);

/* The address of one of controls.h. Ends the test as skipped on the real driver. */
void rig_control(const char *name, void *function);

static inline CUdeviceptr address_of(const void *pointer)
{
    return (uintptr_t)pointer;
}

typedef struct launch_shape {
    unsigned blocks;
    unsigned threads;
    unsigned shared_bytes;
    xccl_launch_handle handle;
} launch_shape;

CUresult launch_shaped(const gpu *on, CUstream stream, launch_shape shape,
                       rule_arguments arguments);

/* One thread. */
CUresult launch(const gpu *on, CUstream stream, rule_deed deed, uint64_t *word, uint64_t value);

/* Launches that, waits, and gives the outcome. */
CUresult run(const gpu *on, rule_deed deed, uint64_t *word, uint64_t value);

/* The stream goes on only when the gate is opened. */
void close_gate(const gpu *on, CUstream stream);
void open_gate(const gpu *on);

/* Waits up to 10 s for a pinned word to have this value. */
void await_word(const uint64_t *word, uint64_t value);

/* Gives the GPU time for what it must not do, and then reads a pinned word. */
uint64_t settled(const uint64_t *word);

uint64_t read_word(const uint64_t *word);

enum { CHUNK_BYTES = 2 << 20 };

CUmemGenericAllocationHandle create_chunk(CUdevice device, int handle_types);

/* At new addresses, with access for nobody. */
uint64_t *map_chunk(CUmemGenericAllocationHandle chunk);
CUresult allow(uint64_t *memory, CUdevice device, CUmemAccess_flags flags);

/* Zeroed, and open to its own device. */
uint64_t *usable_chunk(const gpu *on, CUmemGenericAllocationHandle chunk);

/* Runs `body` in a child process, which rig_join expects to end well. Call it before rig_open. */
int rig_fork(void (*body)(int socket));
void rig_join(int socket);

#endif
