/* The memory accesses of xccl/device/target.h, in PTX. */
#ifndef XCCL_DEVICE_TARGET_CUDA_ACCESS_H
#define XCCL_DEVICE_TARGET_CUDA_ACCESS_H

#include <xccl/device/target.h>

XCCL_HELPER uint64_t xccl_global_address(const void *pointer)
{
    return __cvta_generic_to_global(pointer);
}

XCCL_INLINE uint64_t xccl_load_relaxed(const uint64_t *word)
{
    uint64_t value;
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(xccl_global_address(word))
                 : "memory");
    return value;
}

XCCL_INLINE uint64_t xccl_load_acquire(const uint64_t *word)
{
    uint64_t value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(xccl_global_address(word))
                 : "memory");
    return value;
}

XCCL_INLINE uint32_t xccl_load_acquire32(const uint32_t *word)
{
    uint32_t value;
    asm volatile("ld.acquire.sys.global.u32 %0, [%1];"
                 : "=r"(value)
                 : "l"(xccl_global_address(word))
                 : "memory");
    return value;
}

XCCL_INLINE void xccl_store_relaxed(uint64_t *word, uint64_t value)
{
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(xccl_global_address(word)), "l"(value)
                 : "memory");
}

XCCL_INLINE void xccl_store_release(uint64_t *word, uint64_t value)
{
    asm volatile("st.release.sys.global.u64 [%0], %1;" ::"l"(xccl_global_address(word)), "l"(value)
                 : "memory");
}

XCCL_INLINE void xccl_store_release32(uint32_t *word, uint32_t value)
{
    asm volatile("st.release.sys.global.u32 [%0], %1;" ::"l"(xccl_global_address(word)), "r"(value)
                 : "memory");
}

XCCL_INLINE void xccl_add_relaxed(uint64_t *word, uint64_t value)
{
    asm volatile("red.relaxed.sys.global.add.u64 [%0], %1;" ::"l"(xccl_global_address(word)),
                 "l"(value)
                 : "memory");
}

XCCL_INLINE void xccl_add_release(uint64_t *word, uint64_t value)
{
    asm volatile("red.release.sys.global.add.u64 [%0], %1;" ::"l"(xccl_global_address(word)),
                 "l"(value)
                 : "memory");
}

XCCL_INLINE bool xccl_replace_relaxed(uint64_t *word, uint64_t expected, uint64_t value)
{
    uint64_t before;
    asm volatile("atom.relaxed.sys.global.cas.b64 %0, [%1], %2, %3;"
                 : "=l"(before)
                 : "l"(xccl_global_address(word)), "l"(expected), "l"(value)
                 : "memory");
    return before == expected;
}

XCCL_INLINE xccl_vector xccl_load_pair(const xccl_vector *pair)
{
    xccl_vector value;
    asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(value.low), "=l"(value.high)
                 : "l"(xccl_global_address(pair))
                 : "memory");
    return value;
}

XCCL_INLINE xccl_vector xccl_load_pair_acquire(const xccl_vector *pair)
{
    xccl_vector value;
    asm volatile("ld.acquire.sys.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(value.low), "=l"(value.high)
                 : "l"(xccl_global_address(pair))
                 : "memory");
    return value;
}

XCCL_INLINE void xccl_store_pair(xccl_vector *pair, xccl_vector value)
{
    asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::"l"(xccl_global_address(pair)),
                 "l"(value.low), "l"(value.high)
                 : "memory");
}

XCCL_INLINE void xccl_fence(void)
{
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

XCCL_INLINE void xccl_fence_release(void)
{
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
    asm volatile("fence.release.sys;" ::: "memory");
#else
    xccl_fence();
#endif
}

XCCL_INLINE uint64_t xccl_local_load_acquire(const uint64_t *word)
{
    uint64_t value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(xccl_global_address(word))
                 : "memory");
    return value;
}

XCCL_INLINE uint64_t xccl_local_fetch_add(uint64_t *word, uint64_t value)
{
    uint64_t before;
    asm volatile("atom.relaxed.gpu.global.add.u64 %0, [%1], %2;"
                 : "=l"(before)
                 : "l"(xccl_global_address(word)), "l"(value)
                 : "memory");
    return before;
}

XCCL_INLINE uint64_t xccl_local_fetch_add_acquire_release(uint64_t *word, uint64_t value)
{
    uint64_t before;
    asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], %2;"
                 : "=l"(before)
                 : "l"(xccl_global_address(word)), "l"(value)
                 : "memory");
    return before;
}

XCCL_INLINE bool xccl_local_replace(uint64_t *word, uint64_t expected, uint64_t value)
{
    uint64_t before;
    asm volatile("atom.relaxed.gpu.global.cas.b64 %0, [%1], %2, %3;"
                 : "=l"(before)
                 : "l"(xccl_global_address(word)), "l"(expected), "l"(value)
                 : "memory");
    return before == expected;
}

XCCL_INLINE bool xccl_local_raise(uint32_t *flag)
{
    uint32_t before;
    asm volatile("atom.relaxed.gpu.global.exch.b32 %0, [%1], 1;"
                 : "=r"(before)
                 : "l"(xccl_global_address(flag))
                 : "memory");
    return before == 0;
}

XCCL_INLINE bool xccl_local_peek(const uint32_t *flag)
{
    uint32_t value;
    asm volatile("ld.relaxed.cta.global.u32 %0, [%1];"
                 : "=r"(value)
                 : "l"(xccl_global_address(flag))
                 : "memory");
    return value != 0;
}

XCCL_INLINE xccl_vector xccl_load_vector(const void *from)
{
    ulonglong2 loaded = *(const ulonglong2 *)from;
    xccl_vector value = {loaded.x, loaded.y};
    return value;
}

XCCL_INLINE void xccl_store_vector(void *to, xccl_vector value)
{
    ulonglong2 stored = {value.low, value.high};
    *(ulonglong2 *)to = stored;
}

XCCL_INLINE xccl_vector xccl_load_vector_once(const void *from)
{
    xccl_vector value;
    asm volatile("ld.cs.v2.u64 {%0, %1}, [%2];"
                 : "=l"(value.low), "=l"(value.high)
                 : "l"(from)
                 : "memory");
    return value;
}

XCCL_INLINE void xccl_store_vector_once(void *to, xccl_vector value)
{
    asm volatile("st.cs.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(value.low), "l"(value.high)
                 : "memory");
}

XCCL_INLINE void xccl_copy_alone(void *to, const void *from, uint64_t bytes)
{
    memcpy(to, from, bytes);
}

#endif
