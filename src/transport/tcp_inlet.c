#include "transport/tcp_inlet.h"

#include "transport/copier_wait.h"

#include <errno.h>
#include <string.h>

enum {
    WORD = 8,
    STEPS_PER_CALL = 64,
    BYTES_PER_STEP = 2 << 20,
    /* Enough for a small write and its add, and little to copy twice before a large one. */
    FIRST_READ_BYTES = 8 << 10
};

static size_t least(uint64_t one, uint64_t other)
{
    return (size_t)(one < other ? one : other);
}

static size_t count_buffered(const xccl_tcp_inlet *inlet)
{
    return inlet->end - inlet->start;
}

/* Adds to *received, or changes the state. */
static xccl_status receive(xccl_tcp_inlet *inlet, uint8_t *to, size_t capacity, size_t *received)
{
    ssize_t count = recv(inlet->socket, to, capacity, 0);
    if (count > 0) {
        *received += (size_t)count;
    } else if (count < 0 && errno == EAGAIN) {
        inlet->state = XCCL_TCP_INLET_DRY;
    } else if (count == 0 || errno != EINTR) {
        inlet->state = XCCL_TCP_INLET_ENDED;
        return count == 0 ? XCCL_OK : xccl_fail_errno(errno, "cannot receive");
    }
    return XCCL_OK;
}

static xccl_status refill(xccl_tcp_inlet *inlet, uint64_t wanted)
{
    memmove(inlet->buffer, inlet->buffer + inlet->start, count_buffered(inlet));
    inlet->end -= inlet->start;
    inlet->start = 0;
    return receive(inlet, inlet->buffer + inlet->end,
                   least(wanted, sizeof inlet->buffer - inlet->end), &inlet->end);
}

/* How many of `available` bytes can land at `to` without dividing a word. */
static size_t count_whole(const xccl_tcp_frame *frame, const uint8_t *to, size_t available)
{
    if (available >= frame->amount)
        return (size_t)frame->amount;
    return available - least(((uintptr_t)to + available) % WORD, available);
}

static void advance(xccl_tcp_frame *frame, size_t bytes)
{
    frame->offset += bytes;
    frame->amount -= bytes;
}

static xccl_status write_to_host(xccl_tcp_inlet *inlet, uint8_t *to)
{
    xccl_tcp_frame *frame = &inlet->frame;
    size_t buffered = count_buffered(inlet);
    bool is_plain = frame->verb == XCCL_TCP_WRITE_PLAIN;
    size_t bytes = is_plain ? least(buffered, frame->amount) : count_whole(frame, to, buffered);
    xccl_status status = XCCL_OK;
    if (bytes) {
        xccl_land_words(to, inlet->buffer + inlet->start, bytes);
        inlet->start += bytes;
    } else if (is_plain) {
        status = receive(inlet, to, least(frame->amount, BYTES_PER_STEP), &bytes);
    } else {
        status = refill(inlet, frame->amount + XCCL_TCP_HEADER_BYTES);
    }
    advance(frame, bytes);
    return status;
}

/* Gathers what has come in one half of the bounce memory, and starts its copy. */
static xccl_status bounce_once(xccl_tcp_inlet *inlet, int half, uint8_t *base)
{
    xccl_tcp_frame *frame = &inlet->frame;
    uint8_t *staged = inlet->bounce->halves[half];
    size_t wanted = least(frame->amount, XCCL_TCP_BOUNCE_HALF_BYTES);
    size_t gathered = least(count_buffered(inlet), wanted);
    memcpy(staged, inlet->buffer + inlet->start, gathered);
    inlet->start += gathered;
    xccl_status status = XCCL_OK;
    while (status == XCCL_OK && gathered < wanted && inlet->state == XCCL_TCP_INLET_BUSY)
        status = receive(inlet, staged + gathered, wanted - gathered, &gathered);

    uint8_t *to = base + frame->offset;
    size_t bytes = count_whole(frame, to, gathered);
    /* The frame goes on, so the buffer is empty, and keeps the start of the divided word. */
    if (bytes < gathered) {
        inlet->start = 0;
        inlet->end = gathered - bytes;
        memcpy(inlet->buffer, staged + bytes, inlet->end);
    }
    advance(frame, bytes);
    return status == XCCL_OK ? xccl_tcp_bounce_copy(inlet->bounce, half, to, staged, bytes)
                             : status;
}

static xccl_status land_on_gpu(xccl_tcp_inlet *inlet, uint8_t *base)
{
    xccl_tcp_bounce *bounce = inlet->bounce;
    xccl_tcp_frame *frame = &inlet->frame;
    xccl_status status = xccl_tcp_bounce_prepare(bounce);
    if (status != XCCL_OK)
        return status;
    if (frame->verb == XCCL_TCP_ADD) {
        status = xccl_copier_add(bounce->copier, (void *)(base + frame->offset), frame->amount);
        frame->amount = 0;
    }
    for (int round = 0; round < BYTES_PER_STEP / XCCL_TCP_BOUNCE_HALF_BYTES; round++) {
        if (status != XCCL_OK || !frame->amount || inlet->state != XCCL_TCP_INLET_BUSY)
            break;
        status = xccl_tcp_bounce_wait(bounce, round % 2);
        if (status == XCCL_OK)
            status = bounce_once(inlet, round % 2, base);
    }
    /* A later add may be to host memory, and the region is about to be released. */
    xccl_status waited = xccl_copier_wait(bounce->copier, bounce->setup->health);
    return status == XCCL_OK ? waited : status;
}

/* Brings the frame's amount nearer to 0. */
static xccl_status land(xccl_tcp_inlet *inlet, const xccl_range *range)
{
    xccl_tcp_frame *frame = &inlet->frame;
    if (range->on_gpu)
        return land_on_gpu(inlet, range->pointer);
    if (frame->verb != XCCL_TCP_ADD)
        return write_to_host(inlet, range->pointer + frame->offset);
    xccl_add_to_word((void *)(range->pointer + frame->offset), frame->amount);
    frame->amount = 0;
    return XCCL_OK;
}

static xccl_status continue_frame(xccl_tcp_inlet *inlet)
{
    xccl_tcp_region *region = xccl_tcp_region_hold(inlet->regions, inlet->frame.region);
    xccl_status status = xccl_tcp_frame_check(&inlet->frame, region ? &region->range : NULL);
    if (status == XCCL_OK && region)
        status = land(inlet, &region->range);
    xccl_tcp_region_release(region);
    if (status == XCCL_OK && !inlet->frame.amount) {
        inlet->has_frame = false;
        /* Pairs with xccl_tcp_inlet_has_turn, and with a thread that goes to sleep on it. */
        __atomic_fetch_add(inlet->landed, 1, __ATOMIC_SEQ_CST);
    }
    return status;
}

static xccl_status start_frame(xccl_tcp_inlet *inlet)
{
    if (count_buffered(inlet) < XCCL_TCP_HEADER_BYTES)
        return refill(inlet, FIRST_READ_BYTES);
    xccl_status status = xccl_tcp_frame_decode(inlet->buffer + inlet->start, &inlet->frame);
    inlet->start += XCCL_TCP_HEADER_BYTES;
    inlet->has_frame = status == XCCL_OK;
    return status;
}

bool xccl_tcp_inlet_has_turn(const xccl_tcp_inlet *inlet)
{
    return __atomic_load_n(inlet->landed, __ATOMIC_SEQ_CST) >= inlet->frame.after;
}

xccl_status xccl_tcp_inlet_serve(xccl_tcp_inlet *inlet)
{
    xccl_status status = XCCL_OK;
    inlet->state = XCCL_TCP_INLET_BUSY;
    for (int step = 0;
         step < STEPS_PER_CALL && status == XCCL_OK && inlet->state == XCCL_TCP_INLET_BUSY;
         step++) {
        if (!inlet->has_frame)
            status = start_frame(inlet);
        else if (xccl_tcp_inlet_has_turn(inlet))
            status = continue_frame(inlet);
        else
            inlet->state = XCCL_TCP_INLET_EARLY;
    }
    return status;
}
