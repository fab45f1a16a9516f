/* Reduces 8-byte words of any type, lane by lane, in the order that they are given. 8- and 16-bit
 * floats accumulate in fp32 and are rounded once.
 *
 *     xccl_partial partial = xccl_partial_begin(reduction, first);
 *     partial = xccl_partial_add(reduction, partial, second);
 *     uint64_t result = xccl_partial_end(reduction, partial);
 */
#ifndef XCCL_DEVICE_REDUCTION_H
#define XCCL_DEVICE_REDUCTION_H

#include <xccl/device/number.h>

typedef struct xccl_reduction {
    xccl_dtype dtype;
    xccl_op op;       /* XCCL_AVG and XCCL_PREMUL_SUM add: see `divisor` and xccl_scale */
    uint32_t divisor; /* of the result, before it is rounded */
    bool fixed;
} xccl_reduction;

/* For a type and an operation that are constants: only their code is compiled, and it is inlined.
 */
XCCL_INLINE xccl_reduction xccl_reduction_fixed(xccl_dtype dtype, xccl_op op)
{
    xccl_reduction reduction = {dtype, op, 1, true};
    return reduction;
}

/* For those that are known only at run time. A `divisor` of 1 divides nothing. */
XCCL_INLINE xccl_reduction xccl_reduction_any(xccl_dtype dtype, xccl_op op, uint32_t divisor)
{
    xccl_reduction reduction = {dtype, op, divisor, false};
    return reduction;
}

/* The running result for one word. */
typedef struct xccl_partial {
    xccl_floats floats;
    uint64_t word; /* integers and fp64 need no wider form */
} xccl_partial;

XCCL_HELPER bool xccl_reduces_as_floats(xccl_dtype dtype)
{
    return !xccl_is_integer(dtype) && dtype != XCCL_FLOAT64;
}

XCCL_HELPER float xccl_float_apply(xccl_op op, float a, float b)
{
    if (op == XCCL_MIN || op == XCCL_MAX)
        return (op == XCCL_MIN ? b < a : b > a) || b != b ? b : a;
    return op == XCCL_PROD ? xccl_float_multiply(a, b) : a + b;
}

XCCL_HELPER double xccl_double_apply(xccl_op op, double a, double b)
{
    if (op == XCCL_MIN || op == XCCL_MAX)
        return (op == XCCL_MIN ? b < a : b > a) || b != b ? b : a;
    return op == XCCL_PROD ? xccl_double_multiply(a, b) : a + b;
}

XCCL_HELPER uint64_t xccl_integers_apply(xccl_dtype dtype, xccl_op op, uint64_t as, uint64_t bs)
{
    uint32_t bits = 8 * xccl_element_bytes(dtype);
    uint64_t mask = ~(uint64_t)0 >> (64 - bits);
    /* With the sign bit flipped, signed numbers compare as unsigned ones do. */
    uint64_t flip = xccl_is_signed_integer(dtype) ? mask / 2 + 1 : 0;
    uint64_t result = 0;
    for (uint32_t shift = 0; shift < 64; shift += bits) {
        uint64_t a = as >> shift & mask;
        uint64_t b = bs >> shift & mask;
        uint64_t lane = op == XCCL_PROD ? a * b : a + b;
        if (op == XCCL_MIN || op == XCCL_MAX)
            lane = ((b ^ flip) < (a ^ flip)) == (op == XCCL_MIN) ? b : a;
        result |= (lane & mask) << shift;
    }
    return result;
}

/* Rounds toward zero. */
XCCL_HELPER uint64_t xccl_integers_divide(xccl_dtype dtype, uint64_t word, uint32_t divisor)
{
    uint32_t bits = 8 * xccl_element_bytes(dtype);
    uint64_t mask = ~(uint64_t)0 >> (64 - bits);
    uint64_t result = 0;
    for (uint32_t shift = 0; shift < 64; shift += bits) {
        uint64_t lane = word >> shift & mask;
        bool negative = xccl_is_signed_integer(dtype) && lane > mask / 2;
        lane = (negative ? (0 - lane) & mask : lane) / divisor;
        result |= ((negative ? 0 - lane : lane) & mask) << shift;
    }
    return result;
}

XCCL_HELPER xccl_partial xccl_partial_begin_inline(xccl_dtype dtype, uint64_t word)
{
    xccl_partial partial = {{{0}}, word};
    if (xccl_reduces_as_floats(dtype))
        partial.floats = xccl_unpack(dtype, word);
    return partial;
}

XCCL_HELPER xccl_partial xccl_partial_add_inline(xccl_dtype dtype, xccl_op op, xccl_partial partial,
                                                 uint64_t word)
{
    if (xccl_reduces_as_floats(dtype)) {
        xccl_floats next = xccl_unpack(dtype, word);
        XCCL_UNROLL
        for (uint32_t i = 0; i < 8; i++)
            if (i * xccl_element_bytes(dtype) < 8)
                partial.floats.lane[i] = xccl_float_apply(op, partial.floats.lane[i], next.lane[i]);
    } else if (dtype == XCCL_FLOAT64) {
        partial.word = xccl_double_to_bits(xccl_double_apply(
            op, xccl_double_from_bits(partial.word), xccl_double_from_bits(word)));
    } else {
        partial.word = xccl_integers_apply(dtype, op, partial.word, word);
    }
    return partial;
}

XCCL_HELPER uint64_t xccl_partial_end_inline(xccl_dtype dtype, uint32_t divisor,
                                             xccl_partial partial)
{
    if (xccl_reduces_as_floats(dtype)) {
        if (divisor > 1) {
            XCCL_UNROLL
            for (uint32_t i = 0; i < 8; i++)
                if (i * xccl_element_bytes(dtype) < 8)
                    partial.floats.lane[i] /= (float)divisor;
        }
        return xccl_pack(dtype, partial.floats);
    }
    if (divisor <= 1)
        return partial.word;
    if (dtype == XCCL_FLOAT64)
        return xccl_double_to_bits(xccl_double_from_bits(partial.word) / divisor);
    return xccl_integers_divide(dtype, partial.word, divisor);
}

/* A kernel holds the code for all types once, however often it is unrolled. */
XCCL_OUTLINE_HELPER xccl_partial xccl_partial_begin_any(xccl_dtype dtype, uint64_t word)
{
    return xccl_partial_begin_inline(dtype, word);
}

XCCL_OUTLINE_HELPER xccl_partial xccl_partial_add_any(xccl_dtype dtype, xccl_op op,
                                                      xccl_partial partial, uint64_t word)
{
    return xccl_partial_add_inline(dtype, op, partial, word);
}

XCCL_OUTLINE_HELPER uint64_t xccl_partial_end_any(xccl_dtype dtype, uint32_t divisor,
                                                  xccl_partial partial)
{
    return xccl_partial_end_inline(dtype, divisor, partial);
}

XCCL_INLINE xccl_partial xccl_partial_begin(xccl_reduction reduction, uint64_t word)
{
    return reduction.fixed ? xccl_partial_begin_inline(reduction.dtype, word)
                           : xccl_partial_begin_any(reduction.dtype, word);
}

XCCL_INLINE xccl_partial xccl_partial_add(xccl_reduction reduction, xccl_partial partial,
                                          uint64_t word)
{
    return reduction.fixed ? xccl_partial_add_inline(reduction.dtype, reduction.op, partial, word)
                           : xccl_partial_add_any(reduction.dtype, reduction.op, partial, word);
}

/* Begins if `source` is 0, else adds: the body of a loop over ranks. */
XCCL_INLINE xccl_partial xccl_partial_take(xccl_reduction reduction, xccl_partial partial,
                                           int32_t source, uint64_t word)
{
    return source == 0 ? xccl_partial_begin(reduction, word)
                       : xccl_partial_add(reduction, partial, word);
}

/* Divides, and rounds to the type. */
XCCL_INLINE uint64_t xccl_partial_end(xccl_reduction reduction, xccl_partial partial)
{
    return reduction.fixed ? xccl_partial_end_inline(reduction.dtype, reduction.divisor, partial)
                           : xccl_partial_end_any(reduction.dtype, reduction.divisor, partial);
}

/* Each lane times `scalar`, one element in the low bytes, rounded to the type. */
XCCL_OUTLINE uint64_t xccl_scale(xccl_dtype dtype, uint64_t word, uint64_t scalar)
{
    uint64_t mask = ~(uint64_t)0 >> (64 - 8 * xccl_element_bytes(dtype));
    uint64_t in_each_lane = (scalar & mask) * (~(uint64_t)0 / mask);
    xccl_partial partial = xccl_partial_begin_any(dtype, word);
    return xccl_partial_end_any(dtype, 1,
                                xccl_partial_add_any(dtype, XCCL_PROD, partial, in_each_lane));
}

#endif
