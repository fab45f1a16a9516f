/* Turns transfers into kernels. However many they are, only one kernel waits for peers: so they
 * progress together, and nothing that is queued behind it holds up another stream's launches. */
#include "overlap.h"

#include <xccl/xccl.h>

#include <stdlib.h>
#include <string.h>

enum { WARP = 32, MOST_THREADS = 1024, SHARED_STRANDS = 2 * XCCL_ALLTOALLV_RANKS };

xccl_transfer xccl_transfer_of(const xccl_call *call)
{
    bool sends = call->collective == XCCL_SEND;
    return (xccl_transfer){.from = sends ? call->send : NULL,
                           .to = sends ? NULL : call->recv,
                           .bytes = call->count * xccl_dtype_size(call->dtype),
                           .stream = call->stream,
                           .peer = call->root,
                           .sends = sends,
                           .may_overwrite = (call->flags & XCCL_CALL_MAY_OVERWRITE) != 0};
}

/* Chains the messages of each pipe, and makes one copy of a send and a receive with this rank. */
static void list_messages(const xccl_transfer *transfers, size_t count, xccl_list_head *head,
                          xccl_message *messages)
{
    for (size_t i = 0; i < count; i++, head->count++) {
        const xccl_transfer *transfer = &transfers[i];
        xccl_message *message = &messages[head->count];
        *message = (xccl_message){transfer->from, transfer->to, transfer->bytes,
                                  2 * transfer->peer + !transfer->sends, XCCL_NO_MESSAGE};
        head->strands += transfer->occurrence == 0;
        if (transfer->distance == 0) {
            message->from = transfers[++i].from;
            message->pipe = XCCL_TO_SELF;
        } else if (transfer->occurrence > 0) {
            xccl_message *earlier = message - 1;
            while (earlier->pipe != message->pipe)
                earlier--;
            earlier->next = head->count;
        }
    }
}

/* The message with its pipe and its share. A copy to this rank is shared as a local message is. */
static xccl_small_message describe(const xccl_exchange *exchange, const xccl_message *message)
{
    xccl_small_message described = {.message = *message, .pipe.shape = exchange->shapes.local};
    if (message->pipe != XCCL_TO_SELF)
        xccl_pipes_get_handles(exchange->pipes, message->pipe / 2,
                               message->pipe % 2 ? NULL : &described.pipe,
                               message->pipe % 2 ? &described.pipe : NULL);
    described.share =
        xccl_lane_share(message->bytes, described.pipe.shape.lanes, XCCL_MESSAGE_GRAIN);
    return described;
}

static uint32_t lanes_used(const xccl_small_message *described)
{
    uint64_t share = described->share;
    return share ? (uint32_t)((described->message.bytes + share - 1) / share) : 1;
}

/* Fills in the arguments and the grid of the kernel for small messages, if it can take these. */
static bool fit_small(const xccl_exchange *exchange, const xccl_short_list_arguments *all,
                      xccl_small_arguments *small, xccl_launch_config *config)
{
    uint32_t most_blocks =
        (uint32_t)xccl_min(xccl_min(exchange->capacity.blocks, XCCL_SMALL_BLOCKS),
                           xccl_comm_block_limit(exchange->comm));
    uint32_t blocks = 0;
    uint64_t widest = 1;
    if (all->head.count > XCCL_SMALL_MESSAGES)
        return false;
    for (uint32_t i = 0; i < all->head.count; i++) {
        const xccl_small_message *message = &small->messages[i];
        small->messages[i] = describe(exchange, &all->messages[i]);
        uint32_t lanes = lanes_used(message);
        /* Across the bus, a whole block must not poll. */
        if (message->pipe.port || message->message.next != XCCL_NO_MESSAGE ||
            !xccl_share_is_small(message->share, &message->pipe.shape) ||
            blocks + lanes > most_blocks)
            return false;
        for (uint32_t lane = 0; lane < lanes; lane++, blocks++) {
            small->blocks[blocks].message = (uint8_t)i;
            small->blocks[blocks].lane = (uint8_t)lane;
        }
        widest = message->share > widest ? message->share : widest;
    }
    uint32_t warps = (uint32_t)((widest - 1) / 8 / WARP + 2); /* one is for the head */
    *config = xccl_exchange_grid(exchange, blocks, warps * WARP, config->stream);
    if (blocks <= exchange->capacity.early_blocks)
        config->flags = XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY;
    return true;
}

/* Also settles the strands and crews of a block. */
static xccl_launch_config grid_for(const xccl_exchange *exchange, xccl_list_head *head,
                                   const xccl_message *messages, xccl_stream stream)
{
    uint32_t lanes = 1;
    for (uint32_t i = 0; i < head->count; i++) {
        xccl_small_message message = describe(exchange, &messages[i]);
        lanes = lanes_used(&message) > lanes ? lanes_used(&message) : lanes;
    }
    uint32_t blocks = xccl_blocks_at_once(lanes, xccl_comm_block_limit(exchange->comm));
    xccl_launch_config config = xccl_exchange_grid(exchange, blocks, MOST_THREADS, stream);
    head->block_strands = head->strands * ((lanes + blocks - 1) / blocks);
    config.shared_bytes = head->block_strands * XCCL_STRAND_BYTES;
    head->crew_shift = xccl_exchange_crew_shift(exchange, config.threads, head->block_strands);
    return config;
}

static xccl_status launch_short(const xccl_exchange *exchange, const xccl_list_head *head,
                                const xccl_transfer *transfers, size_t count)
{
    xccl_short_list_arguments all = {.head = *head};
    xccl_small_arguments small = {.name = head->name};
    xccl_launch_config config = {.stream = transfers[0].stream};
    list_messages(transfers, count, &all.head, all.messages);
    if (fit_small(exchange, &all, &small, &config))
        return xccl_launch(exchange->small_messages, &config, &small);
    config = grid_for(exchange, &all.head, all.messages, config.stream);
    xccl_proxy_wake(exchange->proxy);
    return xccl_launch(exchange->short_list, &config, &all);
}

/* The list travels in the arguments of kernels that wait for nobody, so a graph keeps its own. */
static xccl_status store_list(const xccl_exchange *exchange, xccl_message *to,
                              const xccl_message *messages, uint32_t count, xccl_stream stream)
{
    xccl_launch_config config = xccl_exchange_grid(exchange, 1, XCCL_LAUNCH_MESSAGES, stream);
    xccl_status status = XCCL_OK;
    for (uint32_t done = 0; status == XCCL_OK && done < count; done += XCCL_LAUNCH_MESSAGES) {
        xccl_piece_arguments piece = {
            .to = to + done, .count = (uint32_t)xccl_min(count - done, XCCL_LAUNCH_MESSAGES)};
        memcpy(piece.messages, messages + done, piece.count * sizeof *messages);
        status = xccl_launch(exchange->store_piece, &config, &piece);
    }
    return status;
}

static xccl_status launch_listed(xccl_exchange *exchange, xccl_list_head *head,
                                 const xccl_message *messages, xccl_stream stream)
{
    xccl_launch_config config = grid_for(exchange, head, messages, stream);
    /* The host backend keeps its strands behind the list too, to run that code. */
    bool shares = exchange->machine.gpu && head->block_strands <= SHARED_STRANDS;
    size_t strand_bytes = shares ? 0 : (size_t)config.blocks * config.shared_bytes;
    void *memory = NULL;
    xccl_status status = xccl_exchange_memory(
        exchange, &exchange->lists, head->count * sizeof *messages + strand_bytes, &memory);
    if (status != XCCL_OK)
        return status;
    xccl_message *list = memory;
    xccl_long_list_arguments all = {*head, list, shares ? NULL : (uint8_t *)(list + head->count)};
    config.shared_bytes = shares ? config.shared_bytes : 0;
    status = store_list(exchange, list, messages, head->count, stream);
    xccl_proxy_wake(exchange->proxy);
    return status == XCCL_OK ? xccl_launch(exchange->long_list, &config, &all) : status;
}

static xccl_status launch_long(xccl_exchange *exchange, xccl_list_head *head,
                               const xccl_transfer *transfers, size_t count)
{
    xccl_message *messages = count <= INT32_MAX ? malloc(count * sizeof *messages) : NULL;
    if (!messages)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to list %zu sends and receives", count);
    list_messages(transfers, count, head, messages);
    xccl_status status = launch_listed(exchange, head, messages, transfers[0].stream);
    free(messages);
    return status;
}

/* The communicator's order runs its launches one after another, so an empty kernel on each further
 * stream, before and after, ties that stream to the work on the first. */
static xccl_status join_streams(const xccl_exchange *exchange, const xccl_transfer *transfers,
                                size_t count)
{
    static const xccl_piece_arguments nothing;
    xccl_status status = XCCL_OK;
    for (size_t i = 1; status == XCCL_OK && i < count; i++) {
        size_t first = 0;
        while (transfers[first].stream != transfers[i].stream)
            first++;
        xccl_launch_config config = xccl_exchange_grid(exchange, 1, WARP, transfers[i].stream);
        if (first == i)
            status = xccl_launch(exchange->store_piece, &config, &nothing);
    }
    return status;
}

xccl_status xccl_transfers_launch(xccl_exchange *exchange, const xccl_transfer *transfers,
                                  size_t count, uint64_t number)
{
    const char *label = count > 1 ? "a group" : transfers[0].sends ? "send" : "recv";
    xccl_list_head head = {.name = xccl_exchange_name(exchange, label, number),
                           .pipes = xccl_pipes_table(exchange->pipes),
                           .flushes = exchange->flushes};
    xccl_status status = join_streams(exchange, transfers, count);
    if (status == XCCL_OK)
        status = count <= XCCL_LAUNCH_MESSAGES ? launch_short(exchange, &head, transfers, count)
                                               : launch_long(exchange, &head, transfers, count);
    return status;
}

xccl_status xccl_transfers_finish(const xccl_exchange *exchange, const xccl_transfer *transfers,
                                  size_t count)
{
    xccl_status status = xccl_transfers_unstage(exchange, transfers, count, transfers[0].stream);
    return status == XCCL_OK ? join_streams(exchange, transfers, count) : status;
}
