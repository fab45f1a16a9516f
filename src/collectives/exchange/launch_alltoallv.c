/* Turns an all-to-all-v into a kernel. */
#include "exchange.h"

#include <xccl/xccl.h>

enum { FEW_THREADS = 256, MOST_THREADS = 1024, SMALL_BUFFER = 128 << 10, QUICK_LANE_WORDS = 512 };

/* Every block needs a lane in every pipe. */
static uint32_t common_lanes(const xccl_pipes_config *shapes)
{
    uint32_t network = shapes->network.lanes;
    return network && network < shapes->local.lanes ? network : shapes->local.lanes;
}

/* The grid of a small call, which may be launched early. All ranks come to the same number. The
 * host backend takes fewer blocks than lanes too, to run that code. */
static uint32_t few_blocks(const xccl_exchange *exchange, uint32_t lanes)
{
    uint32_t early = exchange->capacity.early_blocks;
    return early ? (uint32_t)xccl_min(early, lanes) : (lanes + 1) / 2;
}

static void offer_mailbox(const xccl_exchange *exchange, xccl_alltoallv_arguments *arguments)
{
    uint32_t blocks = few_blocks(exchange, arguments->lanes);
    xccl_mailbox_get_handle(exchange->mailbox, &arguments->mailbox);
    /* One word holds the note. */
    uint32_t words =
        (uint32_t)xccl_min(arguments->mailbox.words - XCCL_SIGNATURE_ROOM - 1,
                           (blocks < arguments->lanes ? 2 : 1) * (uint64_t)QUICK_LANE_WORDS);
    arguments->quick_words = words / XCCL_QUICK_RUN * XCCL_QUICK_RUN;
    arguments->quick_blocks = arguments->quick_words ? blocks : 0;
    arguments->quick_rows = 8 * (uint64_t)arguments->quick_words * blocks / arguments->row_bytes;
    arguments->verdicts = exchange->verdicts;
}

xccl_status xccl_alltoallv_launch(xccl_exchange *exchange, const xccl_call *call,
                                  const xccl_signed_call *compared, uint64_t number)
{
    const xccl_alltoallv_layout *layout = call->layout;
    uint32_t size = (uint32_t)xccl_comm_size(exchange->comm);
    uint64_t row_bytes =
        (layout->row_elements ? layout->row_elements : 1) * xccl_dtype_size(call->dtype);
    uint32_t lanes = common_lanes(&exchange->shapes);
    bool small = (layout->send_capacity + layout->recv_capacity) * row_bytes <= SMALL_BUFFER;
    bool few = small || lanes > xccl_comm_block_limit(exchange->comm);
    uint32_t blocks = few ? few_blocks(exchange, lanes) : lanes;
    xccl_launch_config config =
        xccl_exchange_grid(exchange, blocks, small ? FEW_THREADS : MOST_THREADS, call->stream);
    config.shared_bytes = 2 * size * XCCL_STRAND_BYTES;
    if (blocks <= exchange->capacity.early_blocks)
        config.flags = XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY;

    xccl_alltoallv_arguments arguments = {
        .name = xccl_exchange_name(exchange, "alltoallv", number),
        .pipes = xccl_pipes_table(exchange->pipes),
        .send = call->send,
        .recv = call->recv,
        .send_counts = layout->send_counts,
        .send_offsets = layout->send_offsets,
        .recv_offsets = layout->recv_offsets,
        .received_counts = layout->received_counts,
        .received_offsets = layout->received_offsets,
        .row_bytes = row_bytes,
        .send_capacity = layout->send_capacity,
        .recv_capacity = layout->recv_capacity,
        .rank = (uint32_t)xccl_comm_rank(exchange->comm),
        .size = size,
        .crew_shift = xccl_exchange_crew_shift(exchange, config.threads, size),
        .lanes = lanes,
        .flushes = exchange->flushes,
        .compared = *compared,
    };
    if (exchange->mailbox)
        offer_mailbox(exchange, &arguments);
    xccl_proxy_wake(exchange->proxy);
    return xccl_launch(exchange->alltoallv, &config, &arguments);
}
