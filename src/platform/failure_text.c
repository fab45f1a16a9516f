#include "platform/failure_text.h"

#include "platform/call_text.h"

#include <xccl/error.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *activity_name(uint32_t activity)
{
    static const char *const names[] = {
        [XCCL_IN_SEMAPHORE_WAIT] = "a semaphore wait",
        [XCCL_IN_PACKET_WAIT] = "a packet wait",
        [XCCL_IN_MESH_BARRIER] = "a mesh barrier",
        [XCCL_IN_GRID_BARRIER] = "a grid barrier",
        [XCCL_IN_TRANSFER] = "a transfer",
        [XCCL_IN_FIFO_WAIT] = "a wait for room in the FIFO",
        [XCCL_IN_FLUSH] = "a flush",
        [XCCL_IN_BULK_COPY] = "a bulk copy",
        [XCCL_IN_COMPARISON] = "a collective",
        [XCCL_IN_SIGNATURE] = "a collective",
        [XCCL_IN_PIPE_WAIT] = "a wait on a pipe",
    };
    bool known = activity < sizeof names / sizeof *names && names[activity];
    return known ? names[activity] : "a kernel";
}

static void describe_place(const xccl_device_failure *failure, char *out, size_t capacity)
{
    int longest = (int)sizeof failure->label;
    if (!failure->label[0])
        snprintf(out, capacity, "%s", activity_name(failure->activity));
    else if (!failure->call)
        snprintf(out, capacity, "%.*s", longest, failure->label);
    else
        snprintf(out, capacity, "%.*s (call %" PRIu64 ")", longest, failure->label, failure->call);
}

static void describe_message(const xccl_device_failure *failure, int rank, const char *place,
                             char *out, size_t capacity)
{
    if (failure->status == XCCL_OVERFLOW)
        snprintf(out, capacity,
                 "rank %d has room for %" PRIu64 " rows from rank %d in %s, which sent %" PRIu64
                 ": give it more room, or send less",
                 rank, failure->expected, (int)failure->peer, place, failure->seen);
    else if (failure->status == XCCL_MISMATCH)
        snprintf(out, capacity,
                 "rank %d expected %" PRIu64 " bytes from rank %d in %s, which sent %" PRIu64
                 ": both must name the same size",
                 rank, failure->expected, (int)failure->peer, place, failure->seen);
    else
        snprintf(out, capacity,
                 "rank %d got another kind of message from rank %d in %s: what is sent before an "
                 "alltoallv must be received before it, and not later",
                 rank, (int)failure->peer, place);
}

void xccl_failure_describe(const xccl_device_failure *failure, int rank, double timeout_seconds,
                           char *out, size_t capacity)
{
    char place[64];
    describe_place(failure, place, sizeof place);
    char peer[32] = "";
    if (failure->peer >= 0)
        snprintf(peer, sizeof peer, " for rank %d", (int)failure->peer);
    char counts[64];
    snprintf(counts, sizeof counts, "expected %" PRIu64 ", saw %" PRIu64, failure->expected,
             failure->seen);

    if (failure->activity == XCCL_IN_TRANSFER)
        snprintf(out, capacity,
                 "rank %d went out of range%s in %s: it reached %" PRIu64
                 ", and the limit is %" PRIu64,
                 rank, peer, place, failure->seen, failure->expected);
    else if (failure->activity == XCCL_IN_MESSAGE)
        describe_message(failure, rank, place, out, capacity);
    else if (failure->activity == XCCL_IN_SIGNAL)
        snprintf(out, capacity,
                 "rank %d signalled%s in %s on a semaphore that the host signals: create it with "
                 "XCCL_SIGNAL_FROM_DEVICE",
                 rank, peer, place);
    else if (failure->activity == XCCL_IN_PACKET_WAIT && failure->status == XCCL_INVALID_ARGUMENT)
        snprintf(out, capacity,
                 "rank %d named packets%s of %" PRIu64 " bytes at offset %" PRIu64
                 ": they are 8 or 16 bytes wide, and lie at a multiple of that",
                 rank, peer, failure->expected, failure->seen);
    else if (failure->activity == XCCL_IN_EMPTY_FLAG)
        snprintf(out, capacity,
                 "rank %d waited for a packet with the flag 0 in %s, which zeroed memory has "
                 "too: count flags from 1",
                 rank, place);
    else if (failure->activity == XCCL_IN_SEMAPHORE_WAIT && failure->status == XCCL_INVALID_USAGE)
        snprintf(out, capacity,
                 "rank %d waited%s in a kernel, on a semaphore that the host waits for: make a "
                 "semaphore for each of them",
                 rank, peer);
    else if (failure->activity == XCCL_IN_SWITCH_ACCESS && failure->status == XCCL_UNSUPPORTED)
        snprintf(
            out, capacity,
            "rank %d called xccl_switch_reduce_into, but these GPUs have no atomics on each "
            "other's memory: let one rank own each range, and use xccl_switch_reduce_broadcast",
            rank);
    else if (failure->activity == XCCL_IN_SWITCH_ACCESS)
        snprintf(out, capacity,
                 "rank %d named offset %" PRIu64
                 " of a switch channel, which is not aligned to 16 bytes on every rank",
                 rank, failure->seen);
    else if (failure->activity == XCCL_IN_BULK_COPY && failure->status == XCCL_INVALID_ARGUMENT)
        snprintf(out, capacity,
                 "rank %d asked for %" PRIu64 " stages of %" PRIu64
                 " bytes: bulk copies take 2 to %d, each a multiple of 16 bytes",
                 rank, failure->expected, failure->seen, XCCL_BULK_MAX_STAGES);
    else if (failure->status == XCCL_TIMED_OUT)
        snprintf(out, capacity, "rank %d waited %g s%s in %s: %s", rank, timeout_seconds, peer,
                 place, counts);
    else if (failure->status == XCCL_PEER_FAILED)
        snprintf(out, capacity, "rank %d waited%s in %s, but that rank has left: %s", rank, peer,
                 place, counts);
    else
        snprintf(out, capacity, "rank %d failed%s in %s (%s): %s", rank, peer, place,
                 xccl_status_name((xccl_status)failure->status), counts);
}

void xccl_failure_describe_death(const xccl_device_failure *wait, int rank, char *out,
                                 size_t capacity)
{
    char place[64];
    describe_place(wait, place, sizeof place);
    snprintf(out, capacity, "rank %d waited for rank %d in %s, but that rank has died", rank,
             (int)wait->peer, place);
}

bool xccl_failure_describe_wait(const xccl_device_failure *wait, char *out, size_t capacity)
{
    bool is_wait = wait->status == XCCL_TIMED_OUT || wait->status == XCCL_ABORTED ||
                   wait->status == XCCL_PEER_FAILED || wait->status == XCCL_NETWORK_ERROR;
    if (!is_wait)
        return false;
    char place[64];
    describe_place(wait, place, sizeof place);
    char peer[32] = "";
    if (wait->peer >= 0)
        snprintf(peer, sizeof peer, "for rank %d ", (int)wait->peer);
    snprintf(out, capacity, "%sin %s: expected %" PRIu64 ", saw %" PRIu64, peer, place,
             wait->expected, wait->seen);
    return true;
}

void xccl_failure_describe_comparison(const xccl_device_failure *failure, int rank,
                                      const xccl_call_text calls[2], char *out, size_t capacity)
{
    int longest = (int)sizeof *calls;
    char place[64];
    describe_place(failure, place, sizeof place);
    snprintf(out, capacity,
             "the ranks differ in %s: rank %d called %.*s, but rank %d called %.*s; all must make "
             "the same calls in the same order",
             place, rank, longest, (const char *)calls[0].words, (int)failure->peer, longest,
             (const char *)calls[1].words);
}

void xccl_failure_describe_signatures(const xccl_device_failure *failure, int rank,
                                      const xccl_call_signature signatures[2], char *out,
                                      size_t capacity)
{
    xccl_call_text calls[2] = {xccl_signature_text(&signatures[0]),
                               xccl_signature_text(&signatures[1])};
    if (memcmp(&calls[0], &calls[1], sizeof *calls) != 0) {
        xccl_failure_describe_comparison(failure, rank, calls, out, capacity);
        return;
    }
    char place[64];
    describe_place(failure, place, sizeof place);
    snprintf(out, capacity,
             "the ranks differ in %s: ranks %d and %d both called %s, but chose different "
             "algorithms or numbers of blocks; all must add, force and tune algorithms alike",
             place, rank, (int)failure->peer, (const char *)calls[0].words);
}
