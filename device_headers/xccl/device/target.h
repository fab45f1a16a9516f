/* All that differs between nvcc, NVRTC and a C compiler. The other device headers, and kernels
 * written on them, are the same text for every target. This file is the contract; target/ holds the
 * two implementations.
 *
 * XCCL_INLINE starts a device function that is inlined, except in host builds for a debugger or a
 * sanitizer; XCCL_OUTLINE starts one that never is.
 * XCCL_UNROLL and XCCL_NO_UNROLL stand before a loop. XCCL_ON_GPU is 1 or 0, and XCCL_WARP_THREADS
 * 32 or 1. XCCL_HAS_BULK and XCCL_HAS_MULTICAST say whether the target has those instructions.
 *
 * XCCL_KERNEL(name, arguments_type, body); defines `const xccl_kernel_code name`, for
 * xccl_kernel_load, from `XCCL_INLINE void body(const arguments_type *arguments, xccl_team team)`.
 * It also takes the name `name_entry`, for the kernel itself, whose blocks have up to 1,024
 * threads. A kernel launched with <<<>>> needs no macro: it gets its team from xccl_this_team(). */
#ifndef XCCL_DEVICE_TARGET_H
#define XCCL_DEVICE_TARGET_H

#include <xccl/handles.h>
#include <xccl/headers_mark.h>

#ifndef __CUDACC_RTC__
#include <xccl/kernel.h>
#endif

#ifdef __CUDACC__
#define XCCL_ON_GPU 1
#define XCCL_INLINE static __device__ __forceinline__
#define XCCL_OUTLINE static __device__ __noinline__ __attribute__((unused))
#define XCCL_UNROLL _Pragma("unroll")
#define XCCL_NO_UNROLL _Pragma("unroll 1")
#else
#define XCCL_ON_GPU 0
/* Inlining pays only where constants are folded. Forced without that, or with every access
 * instrumented, it makes a large kernel take many minutes to compile. */
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define XCCL_INLINE static inline __attribute__((always_inline, unused))
#else
#define XCCL_INLINE static inline __attribute__((unused))
#endif
#define XCCL_OUTLINE static __attribute__((noinline, unused))
#ifdef __clang__
#define XCCL_UNROLL
#else
#define XCCL_UNROLL _Pragma("GCC unroll 8")
#endif
#define XCCL_NO_UNROLL
#endif

/* These start a function that only xccl's own headers may call. It is not API, and may change or go
 * in any release. */
#define XCCL_HELPER XCCL_INLINE
#define XCCL_OUTLINE_HELPER XCCL_OUTLINE

/* Whether xccl/device/jitter.h can delay. The load that asks would slow a small GPU kernel. */
#if !defined(__CUDACC__) || defined(XCCL_GPU_JITTER)
#define XCCL_CAN_JITTER 1
#else
#define XCCL_CAN_JITTER 0
#endif

/* Through these, words alias data of any type, whatever the C compiler's flags. */
#ifdef __CUDACC__
typedef uint32_t xccl_any32; /* not API */
typedef uint64_t xccl_any64; /* not API */
#else
typedef uint32_t __attribute__((may_alias)) xccl_any32; /* not API */
typedef uint64_t __attribute__((may_alias)) xccl_any64; /* not API */
#endif

/* The widest access. */
typedef struct __attribute__((aligned(16))) xccl_vector {
    uint64_t low;
    uint64_t high;
} xccl_vector;

/* Accesses that synchronise with a peer, a CPU or a NIC: atomic, at system scope, on aligned words
 * outside shared memory. The adds and the replacement are atomic on a peer's memory only where the
 * topology has `peer_atomics`. */
XCCL_INLINE uint64_t xccl_load_relaxed(const uint64_t *word);
XCCL_INLINE uint64_t xccl_load_acquire(const uint64_t *word);
XCCL_INLINE uint32_t xccl_load_acquire32(const uint32_t *word);
XCCL_INLINE void xccl_store_relaxed(uint64_t *word, uint64_t value);
XCCL_INLINE void xccl_store_release(uint64_t *word, uint64_t value);
XCCL_INLINE void xccl_store_release32(uint32_t *word, uint32_t value);
XCCL_INLINE void xccl_add_relaxed(uint64_t *word, uint64_t value);
XCCL_INLINE void xccl_add_release(uint64_t *word, uint64_t value);
XCCL_INLINE bool xccl_replace_relaxed(uint64_t *word, uint64_t expected, uint64_t value);

/* Two words in one access, at system scope. Each word is atomic; the pair is not. */
XCCL_INLINE xccl_vector xccl_load_pair(const xccl_vector *pair);
XCCL_INLINE xccl_vector xccl_load_pair_acquire(const xccl_vector *pair);
XCCL_INLINE void xccl_store_pair(xccl_vector *pair, xccl_vector value);

/* Acquire and release, at system scope. */
XCCL_INLINE void xccl_fence(void);

/* Its release half: what was done before it is visible to whoever acquires a later store. */
XCCL_INLINE void xccl_fence_release(void);

/* Atomics among the threads of one rank's kernels, on words that no peer touches. Only those that
 * say so order other accesses. */
XCCL_INLINE uint64_t xccl_local_load_acquire(const uint64_t *word);
XCCL_INLINE uint64_t xccl_local_fetch_add(uint64_t *word, uint64_t value);
XCCL_INLINE uint64_t xccl_local_fetch_add_acquire_release(uint64_t *word, uint64_t value);
XCCL_INLINE bool xccl_local_replace(uint64_t *word, uint64_t expected, uint64_t value);

/* Raises a flag of this rank's, and says whether this call was the first to. */
XCCL_INLINE bool xccl_local_raise(uint32_t *flag);

/* Reads such a flag at the price of a cache hit. It sees a raise that is ordered before it, and may
 * miss any other. */
XCCL_INLINE bool xccl_local_peek(const uint32_t *flag);

/* Plain accesses of aligned vectors. */
XCCL_INLINE xccl_vector xccl_load_vector(const void *from);
XCCL_INLINE void xccl_store_vector(void *to, xccl_vector value);

/* The same for data that will not be touched again soon, and should leave the cache first. */
XCCL_INLINE xccl_vector xccl_load_vector_once(const void *from);
XCCL_INLINE void xccl_store_vector_once(void *to, xccl_vector value);

/* The fastest copy that one thread can make, of ranges that do not overlap. */
XCCL_INLINE void xccl_copy_alone(void *to, const void *from, uint64_t bytes);

/* Waits for all threads of the block and orders their accesses. All must call it, with the team
 * that the kernel was given. The second also says whether all passed true. */
XCCL_INLINE void xccl_block_sync(xccl_team team);
XCCL_INLINE bool xccl_block_all(bool vote, xccl_team team);

/* A warp is XCCL_WARP_THREADS neighbours: 32 on a GPU, 1 on the host backend. All of its threads
 * call these, and get the same answer: whether all passed true, or the sum. They order no access.
 */
XCCL_INLINE bool xccl_warp_all(bool vote);
XCCL_INLINE float xccl_warp_sum(float value);

/* The block's shared memory: the launch's `shared_bytes`, aligned to 128. */
XCCL_INLINE void *xccl_shared_memory(xccl_team team);

/* Spends one turn of a wait that has taken `turns` so far. */
XCCL_INLINE void xccl_pause(uint32_t turns);

/* Nanoseconds of this target's clock. */
XCCL_INLINE uint64_t xccl_now_ns(void);

/* The same bits under another type. */
XCCL_INLINE float xccl_float_from_bits(uint32_t bits);
XCCL_INLINE uint32_t xccl_float_to_bits(float value);
XCCL_INLINE double xccl_double_from_bits(uint64_t bits);
XCCL_INLINE uint64_t xccl_double_to_bits(double value);

/* Products that are never fused with the next add. */
XCCL_INLINE float xccl_float_multiply(float a, float b);
XCCL_INLINE double xccl_double_multiply(double a, double b);

/* 1 / sqrt(value) of a normal number, to within a few last places, in which targets may differ. */
XCCL_INLINE float xccl_float_inverse_root(float value);

/* Conversions of 16-bit floats. Packing rounds to nearest even, and puts `low` in the low half. */
XCCL_INLINE float xccl_float16_to_float(uint16_t bits);
XCCL_INLINE void xccl_float16_unpack(uint32_t packed, float *low, float *high);
XCCL_INLINE uint32_t xccl_float16_pack(float low, float high);
XCCL_INLINE uint32_t xccl_bfloat16_pack(float low, float high);

/* For targets that have no instruction for it. */
XCCL_HELPER uint32_t xccl_bfloat16_round(float value)
{
    uint32_t bits = xccl_float_to_bits(value);
    if ((bits & 0x7fffffffu) > 0x7f800000u)
        return 0x7fffu;
    return (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}

#ifdef __CUDACC__
#include <xccl/device/target/cuda_access.h>
#include <xccl/device/target/cuda_block.h>
#include <xccl/device/target/cuda_mark.h>
#include <xccl/device/target/cuda_numbers.h>
#else
#include <xccl/device/target/host_access.h>
#include <xccl/device/target/host_block.h>
#include <xccl/device/target/host_numbers.h>
#endif

/* What sm_90 adds; each pair of files has the same functions. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1202
#include <xccl/device/target/cuda_bulk.h>
#include <xccl/device/target/cuda_multicast.h>
#else
#include <xccl/device/target/no_bulk.h>
#include <xccl/device/target/no_multicast.h>
#endif

#endif
