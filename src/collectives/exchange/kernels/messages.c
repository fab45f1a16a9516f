/* Sends and receives. All kernels speak the same protocol, so ranks need not agree on which. */
#include "strands.h"

XCCL_INLINE void open_strand(xccl_strand *strand, const xccl_list_head *head,
                             const xccl_message *messages, uint32_t number, xccl_team team)
{
    uint32_t index = number % head->strands;
    int32_t pipe = messages[index].pipe;
    strand->beyond = number / head->strands * team.blocks;
    strand->active = false;
    strand->sends = false;
    strand->note = 0;
    strand->count = 0;
    if (pipe == XCCL_TO_SELF)
        return;
    strand->pipe = head->pipes[pipe];
    if (team.block + strand->beyond < strand->pipe.shape.lanes) {
        strand->sends = pipe % 2 == 0;
        strand->count = xccl_lane_open(&strand->pipe, team.block + strand->beyond).count;
        seek_message(strand, messages, index, team);
    }
}

/* Any messages. Block b serves lane b of every pipe, and with fewer blocks than lanes also those a
 * whole grid further on. It serves them side by side: a peer may need all of one message before it
 * takes any of another. */
XCCL_INLINE void run_list(const xccl_list_head *head, const xccl_message *messages, void *memory,
                          xccl_team team)
{
    if (!xccl_block_all(!xccl_failed(head->name.context), team)) {
        conclude(&head->name, false, false);
        return;
    }
    xccl_strand *strands = (xccl_strand *)memory;
    for (uint32_t i = team.thread; i < head->block_strands; i += team.threads)
        open_strand(&strands[i], head, messages, i, team);
    XCCL_NO_UNROLL
    for (uint32_t i = 0; i < head->count; i++)
        if (messages[i].pipe == XCCL_TO_SELF)
            xccl_copy(messages[i].to, messages[i].from, messages[i].bytes, team);
    crew mine = crew_of(head->crew_shift, team);
    bool ok = drive_strands(strands, head->block_strands, messages, mine, team) &&
              (!head->flushes || flush_strands(strands, head->block_strands, team));
    conclude(&head->name, true, ok);
}

XCCL_INLINE void short_list(const xccl_short_list_arguments *call, xccl_team team)
{
    run_list(&call->head, call->messages, xccl_shared_memory(team), team);
}

XCCL_INLINE void long_list(const xccl_long_list_arguments *call, xccl_team team)
{
    uint64_t offset = (uint64_t)team.block * call->head.block_strands * XCCL_STRAND_BYTES;
    run_list(&call->head, call->messages,
             call->strands ? call->strands + offset : xccl_shared_memory(team), team);
}

XCCL_INLINE void store_piece(const xccl_piece_arguments *piece, xccl_team team)
{
    for (uint32_t i = team.thread; i < piece->count; i += team.threads)
        piece->to[i] = piece->messages[i];
}

/* After a failure the staging memory may hold an earlier message. */
XCCL_INLINE void unstage(const xccl_unstage_arguments *copy, xccl_team team)
{
    if (xccl_block_all(!xccl_failed(copy->context), team))
        xccl_copy(copy->to, copy->from, copy->bytes, team);
    else
        xccl_give_up(copy->context);
}

/* On a GPU this thread's warp has no words. */
XCCL_INLINE bool minds_head(xccl_team team)
{
    return team.thread == team.threads - 1;
}

/* The first word is loaded before the wait for room, so that the loads overlap. The head goes out
 * beside the words: the commit, which must wait for the block, only repeats it. */
XCCL_INLINE bool send_small(const xccl_small_message *small, const xccl_lane *lane, uint64_t offset,
                            uint32_t bytes, xccl_team team)
{
    const uint8_t *from = bytes ? small->message.from + offset : 0;
    bool has_word = team.thread < words_in(bytes);
    uint64_t word = has_word ? read_word(from, bytes, team.thread) : 0;
    bool ok = xccl_lane_await_room(lane);
    if (ok && minds_head(team))
        xccl_lane_announce_words(lane, small->message.bytes);
    if (ok && has_word) {
        xccl_lane_put_word(lane, team.thread, word);
        put_words(lane, from, bytes, team.thread + team.threads, team.threads);
    }
    ok = xccl_block_all(ok, team);
    if (ok && minds_head(team))
        xccl_lane_commit_words(lane, words_in(bytes), small->message.bytes);
    return ok;
}

/* The head of a slot of words is one more packet, and is awaited beside them. Nothing is stored
 * before it has been checked; a mismatch ends the other threads' waits. */
XCCL_INLINE bool receive_small(const xccl_small_message *small, const xccl_lane *lane,
                               uint64_t offset, uint32_t bytes, xccl_team team)
{
    const xccl_pipe_handle *pipe = lane->pipe;
    bool has_word = team.thread < words_in(bytes);
    uint64_t word = 0;
    bool ok = !xccl_failed(pipe->context);
    if (ok && minds_head(team))
        ok = xccl_lane_await_words(lane, &word) && check_note(pipe, small->message.bytes, word);
    if (ok && has_word)
        ok = xccl_lane_take_word(lane, team.thread, &word);
    if (!xccl_block_all(ok, team))
        return false;
    uint8_t *to = bytes ? small->message.to + offset : 0;
    if (has_word)
        xccl_store_word(to + 8 * (uint64_t)team.thread, word, word_length(bytes, team.thread));
    if (words_in(bytes) > team.threads)
        ok = xccl_block_all(take_words(lane, to, bytes, team.thread + team.threads, team.threads),
                            team);
    if (ok && minds_head(team))
        xccl_lane_release_words(lane);
    return ok;
}

/* Small messages on different pipes. Each lane of each has a block to itself, which may block. */
XCCL_INLINE void small_messages(const xccl_small_arguments *call, xccl_team team)
{
    const xccl_small_message *small = &call->messages[call->blocks[team.block].message];
    const xccl_message *message = &small->message;
    uint32_t index = call->blocks[team.block].lane;
    uint64_t offset = index * small->share;
    uint32_t bytes = (uint32_t)xccl_remaining(message->bytes, offset, small->share);
    if (message->pipe == XCCL_TO_SELF) {
        if (bytes)
            xccl_copy_words(message->to + offset, message->from + offset, bytes,
                            xccl_team_block(team));
        return;
    }
    bool healthy = !xccl_failed(call->name.context);
    xccl_lane lane = xccl_lane_open(&small->pipe, index);
    bool ok = message->pipe % 2 == 0 ? send_small(small, &lane, offset, bytes, team)
                                     : receive_small(small, &lane, offset, bytes, team);
    conclude(&call->name, healthy, ok);
}

XCCL_KERNEL(xccl_short_list, xccl_short_list_arguments, short_list);
XCCL_KERNEL(xccl_long_list, xccl_long_list_arguments, long_list);
XCCL_KERNEL(xccl_store_piece, xccl_piece_arguments, store_piece);
XCCL_KERNEL(xccl_unstage, xccl_unstage_arguments, unstage);
XCCL_KERNEL(xccl_small_messages, xccl_small_arguments, small_messages);
