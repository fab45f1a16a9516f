/* The arithmetic of xccl/device/target.h, on a GPU. */
#ifndef XCCL_DEVICE_TARGET_CUDA_NUMBERS_H
#define XCCL_DEVICE_TARGET_CUDA_NUMBERS_H

#include <xccl/device/target.h>

XCCL_INLINE float xccl_float_from_bits(uint32_t bits)
{
    return __uint_as_float(bits);
}

XCCL_INLINE uint32_t xccl_float_to_bits(float value)
{
    return __float_as_uint(value);
}

XCCL_INLINE double xccl_double_from_bits(uint64_t bits)
{
    return __longlong_as_double((long long)bits);
}

XCCL_INLINE uint64_t xccl_double_to_bits(double value)
{
    return (uint64_t)__double_as_longlong(value);
}

XCCL_INLINE float xccl_float_multiply(float a, float b)
{
    return __fmul_rn(a, b);
}

XCCL_INLINE double xccl_double_multiply(double a, double b)
{
    return __dmul_rn(a, b);
}

XCCL_INLINE float xccl_float_inverse_root(float value)
{
    float root;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(value));
    return root;
}

XCCL_INLINE float xccl_float16_to_float(uint16_t bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

/* Split outside the asm, each half would take a register of its own from the load on. */
XCCL_INLINE void xccl_float16_unpack(uint32_t packed, float *low, float *high)
{
    asm("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
        : "=f"(*low), "=f"(*high)
        : "r"(packed));
}

XCCL_INLINE uint32_t xccl_float16_pack(float low, float high)
{
    uint32_t packed;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
#else
    asm("{.reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
        : "=r"(packed)
        : "f"(low), "f"(high));
#endif
    return packed;
}

XCCL_INLINE uint32_t xccl_bfloat16_pack(float low, float high)
{
#if __CUDA_ARCH__ >= 800
    uint32_t packed;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
    return packed;
#else
    return xccl_bfloat16_round(low) | xccl_bfloat16_round(high) << 16;
#endif
}

#endif
