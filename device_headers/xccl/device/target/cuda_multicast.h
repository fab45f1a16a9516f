/* The multimem instructions of sm_90, for xccl/device/switch_channel.h. Addresses are multicast
 * addresses of aligned vectors. They are relaxed and at system scope; barriers order them. */
#ifndef XCCL_DEVICE_TARGET_CUDA_MULTICAST_H
#define XCCL_DEVICE_TARGET_CUDA_MULTICAST_H

#include <xccl/device/target.h>

enum { XCCL_HAS_MULTICAST = 1 };

/* A multicast address and an ordinary one are aliases of the same memory, and no other fence orders
 * accesses through the one with those through the other. */
XCCL_HELPER void xccl_multicast_fence(void)
{
    asm volatile("fence.proxy.alias;" ::: "memory");
}

/* Each macro gives an instruction its operands. Only floats of up to 32 bits have vector forms. */
#define XCCL_MULTIMEM_LOAD(form, kind, lanes, count)                        \
    for (uint32_t i = 0; i < (count); i++)                                  \
    asm volatile("multimem.ld_reduce.relaxed.sys.global." form " %0, [%1];" \
                 : "=" kind((lanes)[i])                                     \
                 : "l"(address + i * (16 / (count)))                        \
                 : "memory")
#define XCCL_MULTIMEM_LOAD_VECTOR(form, kind, lanes)                                      \
    asm volatile("multimem.ld_reduce.relaxed.sys.global." form " {%0, %1, %2, %3}, [%4];" \
                 : "=" kind((lanes)[0]), "=" kind((lanes)[1]), "=" kind((lanes)[2]),      \
                   "=" kind((lanes)[3])                                                   \
                 : "l"(address)                                                           \
                 : "memory")
#define XCCL_MULTIMEM_RED(form, kind, lanes, count)                \
    for (uint32_t i = 0; i < (count); i++)                         \
    asm volatile("multimem.red.relaxed.sys.global." form           \
                 " [%0], %1;" ::"l"(address + i * (16 / (count))), \
                 kind((lanes)[i])                                  \
                 : "memory")
#define XCCL_MULTIMEM_WRITE_VECTOR(instruction, kind, lanes)                              \
    asm volatile(instruction " [%0], {%1, %2, %3, %4};" ::"l"(address), kind((lanes)[0]), \
                 kind((lanes)[1]), kind((lanes)[2]), kind((lanes)[3])                     \
                 : "memory")

/* The forms that loads and reductions have in common. A sum wraps alike with and without a sign. */
#define XCCL_MULTIMEM_SCALARS(EMIT)                  \
    if (dtype == XCCL_FLOAT64)                       \
        EMIT("add.f64", "d", lanes.f64, 2);          \
    else if (op == XCCL_SUM && narrow)               \
        EMIT("add.u32", "r", lanes.u32, 4);          \
    else if (op == XCCL_SUM)                         \
        EMIT("add.u64", "l", lanes.u64, 2);          \
    else if (op == XCCL_MIN && dtype == XCCL_INT32)  \
        EMIT("min.s32", "r", lanes.u32, 4);          \
    else if (op == XCCL_MIN && dtype == XCCL_UINT32) \
        EMIT("min.u32", "r", lanes.u32, 4);          \
    else if (op == XCCL_MIN && dtype == XCCL_INT64)  \
        EMIT("min.s64", "l", lanes.u64, 2);          \
    else if (op == XCCL_MIN)                         \
        EMIT("min.u64", "l", lanes.u64, 2);          \
    else if (dtype == XCCL_INT32)                    \
        EMIT("max.s32", "r", lanes.u32, 4);          \
    else if (dtype == XCCL_UINT32)                   \
        EMIT("max.u32", "r", lanes.u32, 4);          \
    else if (dtype == XCCL_INT64)                    \
        EMIT("max.s64", "l", lanes.u64, 2);          \
    else                                             \
        EMIT("max.u64", "l", lanes.u64, 2)

typedef union xccl_multicast_lanes {
    xccl_vector vector;
    uint32_t u32[4];
    uint64_t u64[2];
    float f32[4];
    double f64[2];
} xccl_multicast_lanes;

XCCL_HELPER xccl_vector xccl_multicast_load_reduce(xccl_dtype dtype, xccl_op op, const void *from)
{
    uint64_t address = xccl_global_address(from);
    bool narrow = dtype == XCCL_INT32 || dtype == XCCL_UINT32;
    xccl_multicast_lanes lanes;
    if (dtype == XCCL_FLOAT32) {
        XCCL_MULTIMEM_LOAD_VECTOR("add.v4.f32", "f", lanes.f32);
    } else if (dtype == XCCL_FLOAT16) {
        XCCL_MULTIMEM_LOAD_VECTOR("add.acc::f32.v4.f16x2", "r", lanes.u32);
    } else if (dtype == XCCL_BFLOAT16) {
        XCCL_MULTIMEM_LOAD_VECTOR("add.acc::f32.v4.bf16x2", "r", lanes.u32);
    } else {
        XCCL_MULTIMEM_SCALARS(XCCL_MULTIMEM_LOAD);
    }
    return lanes.vector;
}

/* A store moves bits, whatever its type says. */
XCCL_HELPER void xccl_multicast_store(void *to, xccl_vector value)
{
    uint64_t address = xccl_global_address(to);
    xccl_multicast_lanes lanes = {value};
    XCCL_MULTIMEM_WRITE_VECTOR("multimem.st.relaxed.sys.global.v4.f32", "f", lanes.f32);
}

XCCL_HELPER void xccl_multicast_reduce_into(xccl_dtype dtype, xccl_op op, void *to,
                                            xccl_vector value)
{
    uint64_t address = xccl_global_address(to);
    bool narrow = dtype == XCCL_INT32 || dtype == XCCL_UINT32;
    xccl_multicast_lanes lanes = {value};
    if (dtype == XCCL_FLOAT32) {
        XCCL_MULTIMEM_WRITE_VECTOR("multimem.red.relaxed.sys.global.add.v4.f32", "f", lanes.f32);
    } else if (dtype == XCCL_FLOAT16) {
        XCCL_MULTIMEM_WRITE_VECTOR("multimem.red.relaxed.sys.global.add.v4.f16x2", "r", lanes.u32);
    } else if (dtype == XCCL_BFLOAT16) {
        XCCL_MULTIMEM_WRITE_VECTOR("multimem.red.relaxed.sys.global.add.v4.bf16x2", "r", lanes.u32);
    } else {
        XCCL_MULTIMEM_SCALARS(XCCL_MULTIMEM_RED);
    }
}

#undef XCCL_MULTIMEM_LOAD
#undef XCCL_MULTIMEM_LOAD_VECTOR
#undef XCCL_MULTIMEM_RED
#undef XCCL_MULTIMEM_WRITE_VECTOR
#undef XCCL_MULTIMEM_SCALARS

#endif
