/* The element types, as lanes of an 8-byte word. */
#ifndef XCCL_DEVICE_NUMBER_H
#define XCCL_DEVICE_NUMBER_H

#include <xccl/device/target.h>

/* As xccl_dtype_size, for a type that these headers know. */
XCCL_INLINE uint32_t xccl_element_bytes(xccl_dtype dtype)
{
    switch (dtype) {
    case XCCL_FLOAT16:
    case XCCL_BFLOAT16:
        return 2;
    case XCCL_INT32:
    case XCCL_UINT32:
    case XCCL_FLOAT32:
        return 4;
    case XCCL_INT64:
    case XCCL_UINT64:
    case XCCL_FLOAT64:
        return 8;
    default:
        return 1;
    }
}

XCCL_INLINE bool xccl_is_integer(xccl_dtype dtype)
{
    return dtype <= XCCL_UINT64;
}

XCCL_HELPER bool xccl_is_signed_integer(xccl_dtype dtype)
{
    return dtype == XCCL_INT8 || dtype == XCCL_INT32 || dtype == XCCL_INT64;
}

XCCL_HELPER float xccl_float8_to_float(xccl_dtype dtype, uint32_t bits)
{
    if (dtype == XCCL_FLOAT8_E5M2) /* the high byte of a float16 */
        return xccl_float16_to_float((uint16_t)(bits << 8));
    if ((bits & 0x7fu) == 0x7fu)
        return xccl_float_from_bits(0x7fffffffu);
    /* In the fields of a float16, the exponent's bias is 8 too large. */
    uint16_t moved = (uint16_t)((bits & 0x80u) << 8 | (bits & 0x7fu) << 7);
    return xccl_float_multiply(xccl_float16_to_float(moved), 256.0f);
}

/* Rounds to nearest even. What is too large, infinity included, becomes the largest number. */
XCCL_HELPER uint32_t xccl_float8_round(xccl_dtype dtype, float value)
{
    bool wide = dtype == XCCL_FLOAT8_E5M2;
    uint32_t dropped = wide ? 21 : 20;  /* bits of the fraction */
    uint32_t rebias = wide ? 112 : 120; /* 127 less the type's bias */
    uint32_t largest = wide ? 0x7b : 0x7e;
    uint32_t sign = xccl_float_to_bits(value) >> 24 & 0x80u;
    uint32_t magnitude = xccl_float_to_bits(value) & 0x7fffffffu;
    if (magnitude > 0x7f800000u)
        return 0x7fu;
    if (magnitude < (rebias + 1) << 23) {
        /* The last place of `anchor` is that of a subnormal, so this add rounds to it. */
        uint32_t anchor = (rebias + 1 + dropped) << 23;
        float sum = xccl_float_from_bits(magnitude) + xccl_float_from_bits(anchor);
        return sign | (xccl_float_to_bits(sum) - anchor);
    }
    uint32_t half = (1u << (dropped - 1)) - 1 + (magnitude >> dropped & 1u);
    uint32_t rounded = (magnitude - (rebias << 23) + half) >> dropped;
    return sign | (rounded < largest ? rounded : largest);
}

/* The elements of one word of floats of up to 32 bits. Lanes past them are 0. */
typedef struct xccl_floats {
    float lane[8];
} xccl_floats;

XCCL_INLINE xccl_floats xccl_unpack(xccl_dtype dtype, uint64_t word)
{
    xccl_floats floats = {{0}};
    uint32_t low = (uint32_t)word;
    uint32_t high = (uint32_t)(word >> 32);
    if (dtype == XCCL_FLOAT32) {
        floats.lane[0] = xccl_float_from_bits(low);
        floats.lane[1] = xccl_float_from_bits(high);
    } else if (dtype == XCCL_BFLOAT16) {
        floats.lane[0] = xccl_float_from_bits(low << 16);
        floats.lane[1] = xccl_float_from_bits(low & 0xffff0000u);
        floats.lane[2] = xccl_float_from_bits(high << 16);
        floats.lane[3] = xccl_float_from_bits(high & 0xffff0000u);
    } else if (dtype == XCCL_FLOAT16) {
        xccl_float16_unpack(low, &floats.lane[0], &floats.lane[1]);
        xccl_float16_unpack(high, &floats.lane[2], &floats.lane[3]);
    } else {
        XCCL_UNROLL
        for (uint32_t i = 0; i < 8; i++)
            floats.lane[i] = xccl_float8_to_float(dtype, (uint32_t)(word >> 8 * i) & 0xffu);
    }
    return floats;
}

/* Rounds each lane once. */
XCCL_INLINE uint64_t xccl_pack(xccl_dtype dtype, xccl_floats floats)
{
    const float *lane = floats.lane;
    if (dtype == XCCL_FLOAT32)
        return xccl_float_to_bits(lane[0]) | (uint64_t)xccl_float_to_bits(lane[1]) << 32;
    if (dtype == XCCL_BFLOAT16)
        return xccl_bfloat16_pack(lane[0], lane[1]) | (uint64_t)xccl_bfloat16_pack(lane[2], lane[3])
                                                          << 32;
    if (dtype == XCCL_FLOAT16)
        return xccl_float16_pack(lane[0], lane[1]) | (uint64_t)xccl_float16_pack(lane[2], lane[3])
                                                         << 32;
    uint64_t word = 0;
    XCCL_UNROLL
    for (uint32_t i = 0; i < 8; i++)
        word |= (uint64_t)xccl_float8_round(dtype, lane[i]) << 8 * i;
    return word;
}

#endif
