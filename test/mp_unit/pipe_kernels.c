#include "pipe_kernels.h"

#include <xccl/device/all.h>

XCCL_INLINE uint64_t *data_of(const pipe_arguments *arguments, uint32_t slot, xccl_team team)
{
    uint64_t index = (uint64_t)team.block * arguments->slots + slot;
    return (uint64_t *)(void *)(arguments->data + index * arguments->bytes);
}

XCCL_INLINE void send_slots(const pipe_arguments *arguments, xccl_team team)
{
    xccl_lane lane = xccl_lane_open(&arguments->pipe, team.block);
    uint32_t words = arguments->as_words ? arguments->bytes / 8 : 0;
    for (uint32_t slot = 0; slot < arguments->slots; slot++, lane.count++) {
        const uint64_t *data = data_of(arguments, slot, team);
        if (!xccl_block_all(team.thread != 0 || xccl_lane_await_room(&lane), team))
            return;
        if (team.thread == 0 && arguments->announces)
            xccl_lane_announce_words(&lane, slot);
        for (uint32_t i = team.thread; i < words; i += team.threads)
            xccl_lane_put_word(&lane, i, data[i]);
        if (!words)
            xccl_copy(xccl_lane_bytes(&lane), data, arguments->bytes, xccl_team_block(team));
        xccl_block_sync(team);
        if (team.thread == 0 && words)
            xccl_lane_commit_words(&lane, words, slot);
        else if (team.thread == 0)
            xccl_lane_commit(&lane, arguments->bytes, slot);
    }
}

XCCL_INLINE void receive_slots(const pipe_arguments *arguments, xccl_team team)
{
    xccl_lane lane = xccl_lane_open(&arguments->pipe, team.block);
    uint32_t words = arguments->as_words ? arguments->bytes / 8 : 0;
    for (uint32_t slot = 0; slot < arguments->slots; slot++, lane.count++) {
        uint64_t *data = data_of(arguments, slot, team);
        uint64_t *note = &arguments->notes[team.block];
        bool ok = team.thread != 0 || (arguments->announces ? xccl_lane_await_words(&lane, note)
                                                            : xccl_lane_await_arrival(&lane, note));
        if (!xccl_block_all(ok, team))
            return;
        for (uint32_t i = team.thread; i < words; i += team.threads)
            ok &= xccl_lane_take_word(&lane, i, &data[i]);
        if (!words)
            xccl_copy(data, xccl_lane_bytes(&lane), arguments->bytes, xccl_team_block(team));
        if (!xccl_block_all(ok, team))
            return;
        if (team.thread == 0 && words)
            xccl_lane_release_words(&lane);
        else if (team.thread == 0)
            xccl_lane_release(&lane);
    }
}

XCCL_KERNEL(pipe_sender, pipe_arguments, send_slots);
XCCL_KERNEL(pipe_receiver, pipe_arguments, receive_slots);
