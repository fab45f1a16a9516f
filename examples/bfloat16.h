/* bf16 on the CPU, to make inputs and to check results. Device functions run there too. */
#ifndef EXAMPLES_BFLOAT16_H
#define EXAMPLES_BFLOAT16_H

#include <xccl/device/number.h>

static inline uint16_t to_bfloat16(float value)
{
    return (uint16_t)xccl_bfloat16_pack(value, 0);
}

static inline float to_float(uint16_t bits)
{
    return xccl_unpack(XCCL_BFLOAT16, bits).lane[0];
}

#endif
