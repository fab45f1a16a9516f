/* The words that host code and kernels share. Needs no C library header under NVRTC. */
#ifndef XCCL_TYPES_H
#define XCCL_TYPES_H

#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
typedef unsigned long uintptr_t;
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

#ifdef __cplusplus
#define XCCL_API extern "C" __attribute__((visibility("default")))
#else
#define XCCL_API extern __attribute__((visibility("default")))
#endif

enum {
    XCCL_MAX_LOCAL_RANKS = 72, /* ranks of one communicator on one host or machine */
    XCCL_MAX_HOSTS = 64,
    XCCL_MAX_RANKS = 4096,
    XCCL_MAX_WINDOWS = 256 /* registered at one time on one communicator */
};

/* What a call returns. After anything but XCCL_OK, xccl_last_error() names the cause, the
 * out-parameters are untouched and nothing has leaked. Later releases may add values. */
typedef enum xccl_status {
    XCCL_OK = 0,
    XCCL_INVALID_ARGUMENT = 1, /* an argument, setting or file is wrong */
    XCCL_INVALID_USAGE = 2,    /* the call is not allowed in this state */
    XCCL_UNSUPPORTED = 3, /* left out of this build, absent from the hardware, or past a limit */
    XCCL_NO_MEMORY = 4,
    XCCL_SYSTEM_ERROR = 5,
    XCCL_CUDA_ERROR = 6,
    XCCL_NETWORK_ERROR = 7,
    XCCL_TIMED_OUT = 8,
    XCCL_ABORTED = 9,
    XCCL_PEER_FAILED = 10,  /* a peer died, failed, or left while it was waited for */
    XCCL_MISMATCH = 11,     /* the ranks disagree */
    XCCL_OUT_OF_RANGE = 12, /* a transfer would leave its registered memory */
    XCCL_OVERFLOW = 13      /* more was sent than the receiver has room for */
} xccl_status;

typedef enum xccl_dtype {
    XCCL_INT8 = 0,
    XCCL_UINT8 = 1,
    XCCL_INT32 = 2,
    XCCL_UINT32 = 3,
    XCCL_INT64 = 4,
    XCCL_UINT64 = 5,
    XCCL_FLOAT16 = 6,
    XCCL_FLOAT32 = 7,
    XCCL_FLOAT64 = 8,
    XCCL_BFLOAT16 = 9,
    XCCL_FLOAT8_E4M3 = 10,
    XCCL_FLOAT8_E5M2 = 11
} xccl_dtype;

/* Integers wrap, fp8 saturates, and 8- and 16-bit floats accumulate in fp32. */
typedef enum xccl_op {
    XCCL_SUM = 0,
    XCCL_PROD = 1,
    XCCL_MAX = 2, /* a NaN wins, as in XCCL_MIN */
    XCCL_MIN = 3,
    XCCL_AVG = 4, /* floats divide before they round; integers wrap, then divide */
    /* Each rank's input times its own scalar, rounded to the type, then summed: see xccl_call. */
    XCCL_PREMUL_SUM = 5
} xccl_op;

/* A cudaStream_t or a CUstream, without a cast. NULL on the host backend. */
typedef struct CUstream_st *xccl_stream;

/* Pairs a set-up message with its receiver. Tags from XCCL_TAG_RESERVED up belong to xccl. */
typedef uint32_t xccl_tag;
#define XCCL_TAG_RESERVED 0x80000000u

/* The threads that run a device function together. A kernel's body is given the whole grid;
 * xccl/device/team.h narrows it. */
typedef struct xccl_team {
    uint32_t thread;
    uint32_t threads; /* in each block */
    uint32_t block;
    uint32_t blocks;
    struct xccl_host_block *host; /* the block's state on the host backend; NULL on a GPU */
} xccl_team;

#endif
