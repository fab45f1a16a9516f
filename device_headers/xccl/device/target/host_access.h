/* The memory accesses of xccl/device/target.h, on a CPU. */
#ifndef XCCL_DEVICE_TARGET_HOST_ACCESS_H
#define XCCL_DEVICE_TARGET_HOST_ACCESS_H

#include <xccl/device/target.h>

#include <string.h>

XCCL_INLINE uint64_t xccl_load_relaxed(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

XCCL_INLINE uint64_t xccl_load_acquire(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

XCCL_INLINE uint32_t xccl_load_acquire32(const uint32_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

XCCL_INLINE void xccl_store_relaxed(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}

XCCL_INLINE void xccl_store_release(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

XCCL_INLINE void xccl_store_release32(uint32_t *word, uint32_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

XCCL_INLINE void xccl_add_relaxed(uint64_t *word, uint64_t value)
{
    __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
}

XCCL_INLINE void xccl_add_release(uint64_t *word, uint64_t value)
{
    __atomic_fetch_add(word, value, __ATOMIC_RELEASE);
}

XCCL_INLINE xccl_vector xccl_load_pair(const xccl_vector *pair)
{
    xccl_vector value = {xccl_load_relaxed(&pair->low), xccl_load_relaxed(&pair->high)};
    return value;
}

XCCL_INLINE xccl_vector xccl_load_pair_acquire(const xccl_vector *pair)
{
    xccl_vector value = {xccl_load_acquire(&pair->low), xccl_load_acquire(&pair->high)};
    return value;
}

/* Stronger than the contract, so that ThreadSanitizer, which ignores fences, follows a fence and a
 * pair to the acquiring load. */
XCCL_INLINE void xccl_store_pair(xccl_vector *pair, xccl_vector value)
{
    xccl_store_release(&pair->low, value.low);
    xccl_store_release(&pair->high, value.high);
}

XCCL_INLINE void xccl_fence(void)
{
#ifdef __SANITIZE_THREAD__
    __atomic_signal_fence(__ATOMIC_ACQ_REL); /* gcc refuses a thread fence under the sanitizer */
#else
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
#endif
}

XCCL_INLINE void xccl_fence_release(void)
{
    xccl_fence();
}

XCCL_INLINE uint64_t xccl_local_load_acquire(const uint64_t *word)
{
    return xccl_load_acquire(word);
}

XCCL_INLINE uint64_t xccl_local_fetch_add(uint64_t *word, uint64_t value)
{
    return __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
}

XCCL_INLINE uint64_t xccl_local_fetch_add_acquire_release(uint64_t *word, uint64_t value)
{
    return __atomic_fetch_add(word, value, __ATOMIC_ACQ_REL);
}

XCCL_INLINE bool xccl_local_replace(uint64_t *word, uint64_t expected, uint64_t value)
{
    return xccl_replace_relaxed(word, expected, value);
}

XCCL_INLINE bool xccl_replace_relaxed(uint64_t *word, uint64_t expected, uint64_t value)
{
    return __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

XCCL_INLINE bool xccl_local_raise(uint32_t *flag)
{
    return __atomic_exchange_n(flag, 1, __ATOMIC_RELAXED) == 0;
}

XCCL_INLINE bool xccl_local_peek(const uint32_t *flag)
{
    return __atomic_load_n(flag, __ATOMIC_RELAXED) != 0;
}

XCCL_INLINE xccl_vector xccl_load_vector(const void *from)
{
    xccl_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

XCCL_INLINE void xccl_store_vector(void *to, xccl_vector value)
{
    memcpy(to, &value, sizeof value);
}

XCCL_INLINE xccl_vector xccl_load_vector_once(const void *from)
{
    return xccl_load_vector(from);
}

XCCL_INLINE void xccl_store_vector_once(void *to, xccl_vector value)
{
    xccl_store_vector(to, value);
}

XCCL_INLINE void xccl_copy_alone(void *to, const void *from, uint64_t bytes)
{
    memcpy(to, from, bytes);
}

#endif
