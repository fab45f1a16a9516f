/* All-reduce in two hops of packets: a reduce-scatter, then an all-gather. Each thread keeps its
 * own words through both, so nothing but the packets orders them. */
#include "packets.h"

XCCL_INLINE void reduce_and_spread(packet_lane lane, xccl_round *round)
{
    int32_t rank = lane.call->mailbox.rank;
    uint64_t reduced = reduce_words(lane, round, input_word(lane, rank));
    xccl_round_send_all(round, second_hop(lane.call, lane.index), reduced);
    output_word(lane, rank, reduced);
}

XCCL_INLINE void two_shot(const xccl_arguments *call, xccl_reduction reduction, xccl_team team)
{
    packet_lane first = first_lane(call, reduction, team);
    xccl_round round = xccl_round_open(&call->mailbox, team);
    bool healthy = round.ok;
    uint64_t left = healthy ? span_of_block(call, team).bytes : 0;
    announce_call(&call->compared, &round, packet_witness(call, team), team);
    do {
        uint32_t bytes = (uint32_t)xccl_min(left, call->step);
        for (packet_lane lane = first; 8 * lane.index < bytes; lane = next_lane(lane, team))
            scatter_words(lane, &round);
        if (first.offset == 8 * (uint64_t)team.thread) /* block 0's first round */
            verify_call(&call->compared, &round, packet_witness(call, team), team);
        for (packet_lane lane = first; 8 * lane.index < bytes; lane = next_lane(lane, team))
            reduce_and_spread(lane, &round);
        for (packet_lane lane = first; 8 * lane.index < bytes; lane = next_lane(lane, team))
            gather_words(lane, &round, second_hop(call, lane.index));
        first.offset += bytes;
        left -= bytes;
    } while (xccl_round_advance(&round, team) && left > 0);
    conclude(call, healthy, round.ok);
}

XCCL_SUM_VARIANTS(xccl_two_shot, two_shot);
XCCL_VARIANT(xccl_two_shot_any, two_shot, reduction_of(call));
