#include "ib/receiver.h"

#include <arpa/inet.h>
#include <stdio.h>

static void take_arrivals(xccl_ib_endpoint *endpoint)
{
    xccl_ib_receiver *receiver = &endpoint->receiver;
    struct ibv_wc arrivals[XCCL_IB_MESSAGES];
    int count = ibv_poll_cq(endpoint->arrivals, XCCL_IB_MESSAGES, arrivals);
    for (int i = 0; i < count && !receiver->is_broken; i++) {
        receiver->is_broken = arrivals[i].status != IBV_WC_SUCCESS ||
                              ntohl(arrivals[i].imm_data) != (uint32_t)receiver->arrived ||
                              receiver->arrived - receiver->finished == XCCL_IB_MESSAGES;
        if (receiver->is_broken)
            break;
        uint64_t slot = receiver->arrived++ % XCCL_IB_MESSAGES;
        receiver->has_heard_goodbye |=
            endpoint->board->incoming.messages[slot].kind == XCCL_IB_GOODBYE;
    }
    /* Before the receipt that lets the peer send more. */
    if (!receiver->is_broken)
        receiver->is_broken =
            count < 0 || xccl_ib_pair_expect(&endpoint->pairs[0], count) != XCCL_OK;
}

static bool fits(const xccl_ib_endpoint *endpoint, const xccl_ib_message *message,
                 const xccl_range *range)
{
    bool can_copy = endpoint->inbox.chunks;
    if (message->kind == XCCL_IB_COPY)
        return can_copy && message->amount <= XCCL_IB_CHUNK_BYTES &&
               xccl_range_holds(range->bytes, message->offset, message->amount);
    return message->kind == XCCL_IB_ADD && (can_copy || !range->on_gpu) &&
           xccl_range_holds(range->bytes, message->offset, sizeof(uint64_t)) &&
           (uintptr_t)(range->pointer + message->offset) % sizeof(uint64_t) == 0;
}

/* With no CUDA call, which a waiting kernel could hold up. */
static void change_host_memory(const xccl_ib_message *message, uint8_t *to, const uint8_t *from)
{
    if (message->kind == XCCL_IB_ADD)
        xccl_add_to_word((uint64_t *)to, message->amount);
    else
        xccl_land_words(to, from, message->amount);
}

static xccl_status change_memory(xccl_ib_endpoint *endpoint, const xccl_ib_message *message,
                                 xccl_ib_region *region, xccl_ticket *ticket)
{
    if (!fits(endpoint, message, &region->range))
        return xccl_fail(XCCL_OUT_OF_RANGE, "the transfer does not fit the registered memory");
    uint8_t *to = region->range.pointer + message->offset;
    const uint8_t *from = NULL;
    if (message->kind == XCCL_IB_COPY)
        from = endpoint->inbox.chunks + xccl_ib_chunk_offset(endpoint->receiver.chunks_taken++);
    if (!region->range.on_gpu) {
        change_host_memory(message, to, from);
        return XCCL_OK;
    }
    xccl_copier *copier = endpoint->transport->copier;
    region->has_taken_copies = true;
    xccl_status status = from ? xccl_copier_copy(copier, to, from, message->amount)
                              : xccl_copier_add(copier, (uint64_t *)to, message->amount);
    return status == XCCL_OK ? xccl_copier_mark(copier, ticket) : status;
}

static xccl_status carry_out(xccl_ib_endpoint *endpoint, const xccl_ib_message *message,
                             xccl_ib_region *region, xccl_ticket *ticket)
{
    *ticket = 0;
    if (message->kind == XCCL_IB_GOODBYE)
        return XCCL_OK;
    if (!region)
        return xccl_fail(XCCL_INVALID_USAGE, "the memory is no longer registered");
    if (message->kind != XCCL_IB_ASK)
        return change_memory(endpoint, message, region, ticket);
    endpoint->receiver.owes_answer = true;
    return xccl_ib_region_expose(region, &endpoint->board->outgoing.answer.spot);
}

static xccl_status finish_copies(xccl_ib_endpoint *endpoint)
{
    xccl_ib_receiver *receiver = &endpoint->receiver;
    for (; receiver->finished < receiver->started; receiver->finished++) {
        xccl_ticket ticket = receiver->tickets[receiver->finished % XCCL_IB_MESSAGES];
        bool is_done = !ticket;
        xccl_status status =
            is_done ? XCCL_OK : xccl_copier_poll(endpoint->transport->copier, ticket, &is_done);
        if (!is_done)
            return status;
    }
    return XCCL_OK;
}

static xccl_status work(xccl_ib_endpoint *endpoint)
{
    xccl_ib_receiver *receiver = &endpoint->receiver;
    xccl_status status = finish_copies(endpoint);
    while (status == XCCL_OK && receiver->started < receiver->arrived) {
        uint64_t slot = receiver->started % XCCL_IB_MESSAGES;
        /* A copy, so that what is checked is what is used. */
        xccl_ib_message message = endpoint->board->incoming.messages[slot];
        xccl_ib_region *region = xccl_ib_region_find(endpoint->transport, message.region);
        /* The copier keeps its own work in order; all else waits until that has landed. */
        bool is_for_copier = region && region->range.on_gpu && message.kind != XCCL_IB_ASK;
        if (!is_for_copier && receiver->finished < receiver->started)
            break;
        status = carry_out(endpoint, &message, region, &receiver->tickets[slot]);
        receiver->started += status == XCCL_OK;
        if (status == XCCL_OK)
            status = finish_copies(endpoint);
    }
    return status;
}

static void refuse(xccl_ib_endpoint *endpoint, xccl_status status)
{
    xccl_ib_answer *answer = &endpoint->board->outgoing.answer;
    answer->status = status;
    snprintf(answer->reason, sizeof answer->reason, "%s", xccl_last_error());
    endpoint->receiver.has_refused = true;
    endpoint->receiver.owes_answer = true;
}

static bool owes_reply(const xccl_ib_receiver *receiver)
{
    return receiver->owes_answer || receiver->reported < receiver->finished;
}

static void stage_reply(xccl_ib_endpoint *endpoint, const void *part, size_t bytes)
{
    xccl_ib_request request = xccl_ib_endpoint_mail(endpoint, part, bytes);
    xccl_ib_pair_stage(&endpoint->reply_pair, &request);
}

/* One at a time, so that the NIC never reads a receipt that is ahead of its answer. */
static xccl_status reply(xccl_ib_endpoint *endpoint)
{
    xccl_ib_receiver *receiver = &endpoint->receiver;
    xccl_ib_mail *mail = &endpoint->board->outgoing;
    if (owes_reply(receiver) && xccl_ib_pair_is_idle(&endpoint->reply_pair)) {
        if (receiver->owes_answer)
            stage_reply(endpoint, &mail->answer, sizeof mail->answer);
        mail->receipt = (xccl_ib_receipt){(uint8_t)receiver->finished, receiver->has_refused};
        stage_reply(endpoint, &mail->receipt, sizeof mail->receipt);
        receiver->owes_answer = false;
        receiver->reported = receiver->finished;
    }
    return xccl_ib_pair_advance(&endpoint->reply_pair);
}

bool xccl_ib_receive(xccl_ib_endpoint *endpoint)
{
    xccl_ib_receiver *receiver = &endpoint->receiver;
    uint64_t arrived_before = receiver->arrived;
    take_arrivals(endpoint);
    xccl_status status = receiver->has_refused ? XCCL_OK : work(endpoint);
    if (status != XCCL_OK)
        refuse(endpoint, status);
    /* The peer waits for no receipt once it has said goodbye, and may be gone. */
    bool is_replying = !receiver->is_broken && !receiver->has_heard_goodbye;
    if (is_replying && reply(endpoint) != XCCL_OK) {
        xccl_log(XCCL_LOG_WARN, "rank %d could not reply: %s", endpoint->transport->setup.rank,
                 xccl_last_error());
        take_arrivals(endpoint); /* the last words of a peer that has died meanwhile */
        receiver->is_broken = true;
    }
    return receiver->arrived != arrived_before ||
           (!receiver->has_refused && receiver->finished < receiver->arrived) ||
           (is_replying && (owes_reply(receiver) || !xccl_ib_pair_is_idle(&endpoint->reply_pair)));
}
