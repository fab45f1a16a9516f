/* The pretended machine. A "gpu" is a GPU's number in the machine, the same in every process; a
 * CUdevice is its place among those that this process sees. */
#ifndef XCCL_TEST_FAKE_CUDA_MACHINE_H
#define XCCL_TEST_FAKE_CUDA_MACHINE_H

#include "controls.h"
#include "entry.h"

/* Each GPU is an H100 with few SMs and little memory. */
enum {
    FAKE_MOST_SMS = 132,
    FAKE_WARP_THREADS = 32,
    FAKE_BLOCK_THREADS = 1024,
    FAKE_SM_THREADS = 2048,
    FAKE_SM_REGISTERS = 64 << 10,
    FAKE_THREAD_REGISTERS = 64, /* all that a kernel of 1,024 threads may use */
    FAKE_SM_BLOCKS = 32,
    FAKE_SM_SHARED_BYTES = 228 << 10,
    FAKE_RESERVED_SHARED_BYTES = 1 << 10, /* of each block */
    FAKE_DEFAULT_SHARED_BYTES = 48 << 10,
    FAKE_MOST_SHARED_BYTES = FAKE_SM_SHARED_BYTES - FAKE_RESERVED_SHARED_BYTES,
    FAKE_MULTICAST_SLOTS = 128
};

#define FAKE_GPU_BYTES ((size_t)16 << 30)

typedef enum fake_link {
    FAKE_NO_LINK,
    FAKE_BROKEN_LINK, /* claimed, but stores are lost */
    FAKE_PCIE,        /* no atomics */
    FAKE_NVLINK,
    FAKE_SAME_GPU
} fake_link;

typedef struct fake_machine {
    const char *name;
    int gpus;
    int linked;   /* each run of so many GPUs has links within it */
    int per_node; /* and each run of so many shares an operating system */
    fake_link link;
    bool multicast;
    bool fabric; /* has an IMEX channel */

    int sms;
    const char *folder; /* for what all processes share */
    int devices;
    int gpu_of[FAKE_MOST_GPUS]; /* by CUdevice */
} fake_machine;

/* Constant once fake_machine_read has succeeded. */
extern fake_machine fake_the_machine;

CUresult fake_machine_read(void);

fake_link fake_link_between(int gpu, int other);
bool fake_same_node(int gpu, int other);

/* Whether the driver says that the two have peer access. */
bool fake_are_peers(int gpu, int other);

CUresult fake_gpu_of(CUdevice device, int *gpu);

/* -1 if this process does not see it. */
CUdevice fake_device_of(int gpu);

#endif
