/* The arithmetic of xccl/device/target.h, on a CPU. Compile with -ffp-contract=off, as
 * xccl_add_kernels does. */
#ifndef XCCL_DEVICE_TARGET_HOST_NUMBERS_H
#define XCCL_DEVICE_TARGET_HOST_NUMBERS_H

#include <xccl/device/target.h>

#include <string.h>

XCCL_INLINE float xccl_float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

XCCL_INLINE uint32_t xccl_float_to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

XCCL_INLINE double xccl_double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

XCCL_INLINE uint64_t xccl_double_to_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Where the CPU has a fused multiply-add, only a trip through memory keeps GCC from using it. */
#ifdef __FP_FAST_FMAF
#define XCCL_ROUNDED volatile
#else
#define XCCL_ROUNDED
#endif

XCCL_INLINE float xccl_float_multiply(float a, float b)
{
    XCCL_ROUNDED float product = a * b;
    return product;
}

XCCL_INLINE double xccl_double_multiply(double a, double b)
{
    XCCL_ROUNDED double product = a * b;
    return product;
}

/* Calls sqrtf, so a program that uses it links the math library. */
XCCL_INLINE float xccl_float_inverse_root(float value)
{
    return 1 / __builtin_sqrtf(value);
}

XCCL_INLINE float xccl_float16_to_float(uint16_t bits)
{
    uint32_t sign = (bits & 0x8000u) << 16;
    uint32_t magnitude = bits & 0x7fffu;
    if (magnitude >= 0x7c00u)
        return xccl_float_from_bits(sign | 0x7f800000u | magnitude << 13);
    if (magnitude >= 0x0400u)
        return xccl_float_from_bits(sign | ((magnitude << 13) + (112u << 23)));
    return xccl_float_from_bits(sign | xccl_float_to_bits((float)magnitude / 16777216.0f));
}

XCCL_INLINE void xccl_float16_unpack(uint32_t packed, float *low, float *high)
{
    *low = xccl_float16_to_float((uint16_t)packed);
    *high = xccl_float16_to_float((uint16_t)(packed >> 16));
}

XCCL_HELPER uint32_t xccl_float16_round(float value)
{
    uint32_t sign = xccl_float_to_bits(value) >> 16 & 0x8000u;
    uint32_t magnitude = xccl_float_to_bits(value) & 0x7fffffffu;
    if (magnitude > 0x7f800000u)
        return 0x7fffu;
    if (magnitude >= 0x47800000u) /* 65536 */
        return sign | 0x7c00u;
    if (magnitude >= 0x38800000u) /* 2^-14, the least normal number */
        return sign | (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1u)) >> 13;
    /* The last place of 0.5 is that of a subnormal, so this add rounds to it. */
    return sign | (xccl_float_to_bits(xccl_float_from_bits(magnitude) + 0.5f) - 0x3f000000u);
}

XCCL_INLINE uint32_t xccl_float16_pack(float low, float high)
{
    return xccl_float16_round(low) | xccl_float16_round(high) << 16;
}

XCCL_INLINE uint32_t xccl_bfloat16_pack(float low, float high)
{
    return xccl_bfloat16_round(low) | xccl_bfloat16_round(high) << 16;
}

#endif
