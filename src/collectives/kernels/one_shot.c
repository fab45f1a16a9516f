/* One hop, for small messages: every source sends packets straight to every sink. No fence and no
 * barrier. Where every sink needs the whole message, the host passes it as each shard. */
#include "packets.h"

XCCL_INLINE void send_word(packet_lane lane, xccl_round *round)
{
    const xccl_flow *flow = &lane.call->flow;
    if (!among(flow->sources, lane.call->mailbox.rank))
        return;
    if (flow->sinks == XCCL_EVERY_RANK)
        xccl_round_send_all(round, lane.index, input_word(lane, 0));
    else if (flow->sinks == XCCL_OWNER)
        scatter_words(lane, round);
    else if (flow->sinks != lane.call->mailbox.rank)
        xccl_round_send(round, flow->sinks, lane.index, input_word(lane, 0));
}

XCCL_INLINE void receive_word(packet_lane lane, xccl_round *round)
{
    const xccl_flow *flow = &lane.call->flow;
    int32_t rank = lane.call->mailbox.rank;
    if (!among(flow->sinks, rank))
        return;
    if (!reduces(lane.reduction) && !among(flow->sources, rank)) {
        output_word(lane, 0, xccl_round_receive(round, flow->sources, lane.index));
        return;
    }
    uint64_t word = input_word(lane, rank);
    if (reduces(lane.reduction))
        word = reduce_words(lane, round, word);
    else if (flow->sources != rank)
        gather_words(lane, round, lane.index);
    output_word(lane, rank, word);
}

XCCL_INLINE void one_shot(const xccl_arguments *call, xccl_reduction reduction, xccl_team team)
{
    packet_lane first = first_lane(call, reduction, team);
    xccl_round round = xccl_round_open(&call->mailbox, team);
    bool healthy = round.ok;
    uint64_t left = healthy ? span_of_block(call, team).bytes : 0;
    announce_call(&call->compared, &round, packet_witness(call, team), team);
    do {
        uint32_t bytes = (uint32_t)xccl_min(left, call->step);
        for (packet_lane lane = first; 8 * lane.index < bytes; lane = next_lane(lane, team))
            send_word(lane, &round);
        if (first.offset == 8 * (uint64_t)team.thread) /* block 0's first round */
            verify_call(&call->compared, &round, packet_witness(call, team), team);
        if (call->flow.sources >= 0 || call->flow.sinks >= 0) /* or a root would run ahead */
            xccl_round_meet(&round, data_words(call) - 1, team);
        for (packet_lane lane = first; 8 * lane.index < bytes; lane = next_lane(lane, team))
            receive_word(lane, &round);
        first.offset += bytes;
        left -= bytes;
    } while (xccl_round_advance(&round, team) && left > 0);
    conclude(call, healthy, round.ok);
}

XCCL_SUM_VARIANTS(xccl_one_shot, one_shot);
XCCL_VARIANT(xccl_one_shot_any, one_shot, reduction_of(call));
XCCL_VARIANT(xccl_one_shot_copy, one_shot, no_reduction());
