/* What every kernel asks of its call, and the entry points of its variants. */
#ifndef XCCL_COLLECTIVES_KERNELS_FLOW_H
#define XCCL_COLLECTIVES_KERNELS_FLOW_H

#include "signature.h"

#include <xccl/device/all.h>

/* Whether `rank` is among `ranks`, a flow's sources or sinks, for some shard. */
XCCL_INLINE bool among(int32_t ranks, int32_t rank)
{
    return ranks < 0 || ranks == rank;
}

/* Which shard `owner` has among `size` ranks. Only kernels whose flow may have been through
 * xccl_flow_spare_root need ask: in all others it is the shard of its number. */
XCCL_INLINE int32_t shard_among(const xccl_flow *flow, int32_t size, int32_t owner)
{
    return owner == flow->last_owner ? size - 1 : owner == size - 1 ? flow->last_owner : owner;
}

XCCL_INLINE int32_t shard_of(const xccl_arguments *call, int32_t owner)
{
    return shard_among(&call->flow, call->scratch.mesh.size, owner);
}

/* How much of [offset, offset + most) lies in the shard of `owner`. */
XCCL_INLINE uint64_t in_shard(const xccl_flow *flow, int32_t owner, uint64_t offset, uint64_t most)
{
    uint64_t length = xccl_remaining(flow->bytes, (uint32_t)owner * flow->shard, flow->shard);
    return xccl_remaining(length, offset, most);
}

/* The part of every shard that this block takes. */
XCCL_INLINE xccl_span span_of_block(const xccl_arguments *call, xccl_team team)
{
    uint64_t offset = team.block * call->span;
    xccl_span span = {offset, xccl_remaining(call->flow.shard, offset, call->span)};
    return span;
}

XCCL_INLINE uint32_t data_words(const xccl_arguments *call)
{
    return call->mailbox.words - XCCL_SIGNATURE_ROOM;
}

/* A packet kernel's witnesses begin with the threads that have no data, if there are any. */
XCCL_INLINE uint32_t packet_witness(const xccl_arguments *call, xccl_team team)
{
    uint32_t spare = (uint32_t)call->step / 8 < team.threads ? (uint32_t)call->step / 8 : 0;
    return team.thread >= spare ? team.thread - spare : team.thread + (team.threads - spare);
}

/* The hops of two_shot share a round, and each has half of its words. */
XCCL_INLINE uint32_t second_hop(const xccl_arguments *call, uint32_t index)
{
    return data_words(call) / 2 + index;
}

XCCL_INLINE xccl_reduction reduction_of(const xccl_arguments *call)
{
    return xccl_reduction_any(call->arithmetic.dtype, call->arithmetic.op,
                              call->arithmetic.divisor);
}

/* The copying variant stands in with this, and never applies it. */
XCCL_INLINE xccl_reduction no_reduction(void)
{
    return xccl_reduction_fixed(XCCL_UINT8, XCCL_SUM);
}

XCCL_INLINE bool reduces(xccl_reduction reduction)
{
    return !reduction.fixed || reduction.dtype != XCCL_UINT8;
}

XCCL_INLINE bool scales(xccl_reduction reduction)
{
    return !reduction.fixed && reduction.op == XCCL_PREMUL_SUM;
}

XCCL_INLINE uint64_t scalar_of(const xccl_arithmetic *arithmetic)
{
    if (!arithmetic->device_scalar)
        return arithmetic->scalar;
    return xccl_load_word(arithmetic->device_scalar, xccl_element_bytes(arithmetic->dtype));
}

/* Ends a kernel. One that was not `healthy` when it began is not to blame for the failure. */
XCCL_INLINE void conclude(const xccl_arguments *call, bool healthy, bool ok)
{
    if (!ok)
        xccl_give_up(call->mailbox.context);
    if (healthy && !ok)
        xccl_blame(call->mailbox.context, call->label, call->call);
}

/* xccl_window_share, with the comparison of the call in the same trip. */
XCCL_INLINE bool share_buffers(const xccl_arguments *call, xccl_round *round,
                               xccl_window_peers *peers, xccl_team team)
{
    announce_call(&call->compared, round, from_last_thread(team), team);
    xccl_window_offer(round, call->windows, call->places, call->shape, peers, team);
    verify_call(&call->compared, round, from_last_thread(team), team);
    return xccl_window_accept(round, peers, team);
}

/* `body` is void (const xccl_arguments *, xccl_reduction, xccl_team). A block may wait only for the
 * blocks of its own number on other ranks, and must not read `team.blocks`: see launch_in_waves. */
#define XCCL_VARIANT(name, body, reduction)                                  \
    XCCL_INLINE void name##_body(const xccl_arguments *call, xccl_team team) \
    {                                                                        \
        team.block += call->first_block;                                     \
        body(call, reduction, team);                                         \
    }                                                                        \
    XCCL_KERNEL(name, xccl_arguments, name##_body)

#define XCCL_SUM_VARIANTS(name, body)                                                 \
    XCCL_VARIANT(name##_float32, body, xccl_reduction_fixed(XCCL_FLOAT32, XCCL_SUM)); \
    XCCL_VARIANT(name##_float16, body, xccl_reduction_fixed(XCCL_FLOAT16, XCCL_SUM)); \
    XCCL_VARIANT(name##_bfloat16, body, xccl_reduction_fixed(XCCL_BFLOAT16, XCCL_SUM))

#endif
