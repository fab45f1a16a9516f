#include "bootstrap/registrar.h"

#include "bootstrap/link.h"
#include "platform/error.h"
#include "platform/source_digest.h"
#include "platform/thread.h"

#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const double linger_seconds = 2;
static const char remote_caller[] =
    "ranks on other machines cannot join a job that has no token; " XCCL_TOKEN_ADVICE;

enum { MOST_NAMED = 16 };

struct xccl_registrar {
    pthread_t thread;
    bool detached;
    atomic_bool stopping;
    xccl_poller poller;
    xccl_entrance *entrance; /* NULL once nobody else is expected */
    xccl_link *links;
    double silence_seconds;
    bool needs_token;       /* it has no token, and the launcher says that it spans hosts */
    bool had_remote_caller; /* who was turned away for want of a token */
    xccl_secret nonce;

    xccl_check_in first;
    int callers;  /* who have checked in, welcome or not */
    int arrivals; /* who were welcome */
    uint16_t rank_by_arrival[XCCL_MAX_RANKS];
    bool present[XCCL_MAX_RANKS];
    uint8_t table[XCCL_MAX_RANKS][XCCL_WIRE_ADDRESS_BYTES];
    xccl_deadline deadline; /* the earliest of any rank; after a refusal, the end of lingering */
    xccl_notice refusal;    /* its status is XCCL_OK while there is none */
};

static void close_entrance(xccl_registrar *registrar)
{
    if (registrar->entrance)
        xccl_poller_remove(&registrar->poller, xccl_entrance_descriptor(registrar->entrance));
    xccl_entrance_destroy(registrar->entrance);
    registrar->entrance = NULL;
}

static bool is_complete(const xccl_registrar *registrar)
{
    return registrar->arrivals > 0 && registrar->arrivals == registrar->first.size;
}

static bool has_refused(const xccl_registrar *registrar)
{
    return registrar->refusal.status != XCCL_OK;
}

static void send_refusal(const xccl_registrar *registrar, xccl_link *link)
{
    if (xccl_link_queue_notice(link, &registrar->refusal) != XCCL_OK)
        xccl_link_close(link);
}

/* Calls the meeting off, with xccl_last_error() as the reason. */
static void refuse(xccl_registrar *registrar, xccl_status status)
{
    if (has_refused(registrar) || is_complete(registrar))
        return;
    registrar->refusal = (xccl_notice){.kind = XCCL_NOTICE_REFUSAL, .status = status};
    snprintf(registrar->refusal.text, sizeof registrar->refusal.text, "%s", xccl_last_error());
    /* Ranks that have missed the deadline are not waited for again. */
    registrar->deadline = xccl_deadline_after(status == XCCL_MISMATCH ? linger_seconds : 0.1);
    for (xccl_link *link = registrar->links; link; link = link->next)
        send_refusal(registrar, link);
}

static void refuse_for_absence(xccl_registrar *registrar)
{
    int missing = registrar->first.size - registrar->arrivals;
    xccl_fail(XCCL_TIMED_OUT, "only %d of %d ranks came in time; missing:", registrar->arrivals,
              registrar->first.size);
    int named = 0;
    for (int rank = 0; rank < registrar->first.size && named < MOST_NAMED; rank++)
        if (!registrar->present[rank])
            xccl_fail(XCCL_TIMED_OUT, "%s%s rank %d", xccl_last_error(), named++ ? "," : "", rank);
    if (missing > named)
        xccl_fail(XCCL_TIMED_OUT, "%s and %d more", xccl_last_error(), missing - named);
    xccl_fail(XCCL_TIMED_OUT, "%s; %s", xccl_last_error(),
              registrar->had_remote_caller || registrar->needs_token
                  ? remote_caller
                  : "check that all were started with the same address, token and xccl, or raise "
                    "XCCL_TIMEOUT");
    refuse(registrar, XCCL_TIMED_OUT);
}

static void publish_table(xccl_registrar *registrar)
{
    /* First, so that a rank that goes on to its next bootstrap cannot call this registrar. */
    close_entrance(registrar);
    registrar->deadline = XCCL_NEVER;
    xccl_frame frame = {XCCL_FRAME_TABLE, 0, (const uint8_t *)registrar->table,
                        (size_t)registrar->arrivals * XCCL_WIRE_ADDRESS_BYTES};
    for (xccl_link *link = registrar->links; link; link = link->next)
        if (link->peer == XCCL_NO_PEER || xccl_link_queue(link, &frame) != XCCL_OK)
            xccl_link_close(link);
}

static xccl_status welcome(xccl_registrar *registrar, xccl_link *link, const xccl_check_in *guest)
{
    xccl_welcome answer = {.nonce = registrar->nonce, .parent = XCCL_NO_PEER};
    if (registrar->arrivals > 0) {
        answer.parent = registrar->rank_by_arrival[(registrar->arrivals - 1) / 2];
        xccl_wire_decode_address(registrar->table[answer.parent], &answer.parent_address);
    }
    uint8_t payload[XCCL_WIRE_WELCOME_BYTES];
    xccl_wire_encode_welcome(&answer, payload);
    xccl_status status =
        xccl_link_queue(link, &(xccl_frame){XCCL_FRAME_WELCOME, 0, payload, sizeof payload});
    if (status != XCCL_OK)
        return status;

    link->peer = guest->rank;
    registrar->present[guest->rank] = true;
    registrar->rank_by_arrival[registrar->arrivals++] = (uint16_t)guest->rank;
    xccl_wire_encode_address(&guest->address, registrar->table[guest->rank]);
    xccl_deadline deadline = xccl_deadline_after(1e-3 * guest->milliseconds + 1e-6);
    if (guest->milliseconds != UINT32_MAX && deadline < registrar->deadline)
        registrar->deadline = deadline;
    if (is_complete(registrar))
        publish_table(registrar);
    return XCCL_OK;
}

static xccl_status check_in(xccl_registrar *registrar, xccl_link *link, const xccl_check_in *guest,
                            uint64_t digest)
{
    const xccl_check_in *first = &registrar->first;
    if (registrar->callers++ == 0)
        registrar->first = *guest;
    if (has_refused(registrar))
        return XCCL_OK;
    if (digest != xccl_source_digest)
        return xccl_fail(XCCL_MISMATCH,
                         "rank %d runs another build of xccl (source %016" PRIx64 ") than the "
                         "process at which the ranks meet (%016" PRIx64
                         "); install the same on all hosts",
                         guest->rank, digest, xccl_source_digest);
    if (guest->size != first->size)
        return xccl_fail(XCCL_MISMATCH,
                         "rank %d says that the job has %d ranks, and rank %d says %d", first->rank,
                         first->size, guest->rank, guest->size);
    if (!registrar->present[guest->rank])
        return welcome(registrar, link, guest);

    xccl_address other = {0};
    xccl_wire_decode_address(registrar->table[guest->rank], &other);
    return xccl_fail(XCCL_MISMATCH,
                     "two processes claim rank %d, at %s and %s; give each its own rank, and each "
                     "job its own port or token",
                     guest->rank, xccl_address_format(&other).text,
                     xccl_address_format(&guest->address).text);
}

static xccl_status handle(xccl_registrar *registrar, xccl_link *link, const xccl_frame *frame)
{
    xccl_check_in guest;
    xccl_notice notice;
    if (frame->kind == XCCL_FRAME_CHECK_IN && link->peer == XCCL_NO_PEER &&
        xccl_wire_decode_check_in(frame->payload, frame->bytes, &guest))
        return check_in(registrar, link, &guest, frame->tag);
    if (frame->kind == XCCL_FRAME_NOTICE && link->peer != XCCL_NO_PEER &&
        xccl_wire_decode_notice(frame->payload, frame->bytes, registrar->first.size, &notice))
        return notice.kind == XCCL_NOTICE_UNREACHABLE
                   ? XCCL_OK
                   : xccl_fail(XCCL_PEER_FAILED, "%s", notice.text);
    xccl_link_close(link); /* it detaches, or talks nonsense */
    return XCCL_OK;
}

static void serve(xccl_registrar *registrar, xccl_link *link)
{
    xccl_status status = xccl_link_advance(link);
    for (bool found = true; status == XCCL_OK && found;) {
        xccl_frame frame;
        status = xccl_link_take(link, &frame, &found);
        xccl_status verdict = found ? handle(registrar, link, &frame) : XCCL_OK;
        if (verdict != XCCL_OK)
            refuse(registrar, verdict);
    }
    if (status == XCCL_OK)
        return;
    xccl_link_close(link);
    if (link->peer != XCCL_NO_PEER)
        refuse(registrar, xccl_fail(XCCL_PEER_FAILED, "rank %d died while the ranks met: %s",
                                    link->peer, xccl_last_error()));
}

/* The caller may be a stranger, so it ends only a meeting that the launcher says is doomed. */
static void note_remote_caller(xccl_registrar *registrar)
{
    if (!registrar->had_remote_caller)
        xccl_log(XCCL_LOG_WARN, "%s", remote_caller);
    registrar->had_remote_caller = true;
    if (registrar->needs_token)
        refuse(registrar, xccl_fail(XCCL_MISMATCH, "%s", remote_caller));
}

static void admit(xccl_registrar *registrar)
{
    xccl_caller caller;
    xccl_status status = xccl_entrance_admit(registrar->entrance, &caller);
    if (caller.was_remote)
        note_remote_caller(registrar);
    if (caller.socket >= 0 && caller.label == XCCL_CALLER_STANDBY) {
        xccl_socket_close(caller.socket); /* it has read which meeting this is */
    } else if (caller.socket >= 0) {
        xccl_socket_limit_silence(caller.socket, registrar->silence_seconds);
        status = xccl_link_adopt(&registrar->links, &registrar->poller, caller.socket);
        if (status == XCCL_OK && has_refused(registrar))
            send_refusal(registrar, registrar->links);
    }
    if (status != XCCL_OK) {
        refuse(registrar, status);
        close_entrance(registrar);
    }
}

static bool is_done(const xccl_registrar *registrar)
{
    if (has_refused(registrar))
        return xccl_deadline_passed(registrar->deadline) ||
               (!registrar->links && registrar->callers > 0 &&
                registrar->callers >= registrar->first.size);
    return atomic_load(&registrar->stopping) || (is_complete(registrar) && !registrar->links);
}

static void release(xccl_registrar *registrar)
{
    close_entrance(registrar);
    xccl_links_destroy(&registrar->links);
    xccl_poller_close(&registrar->poller);
    free(registrar);
}

static void *run(void *argument)
{
    xccl_registrar *registrar = argument;
    while (!is_done(registrar)) {
        void *ready[XCCL_POLLER_BATCH];
        int count = xccl_poller_wait(
            &registrar->poller, xccl_deadline_milliseconds(registrar->deadline, INT_MAX), ready);
        for (int i = 0; i < count; i++) {
            if (ready[i] != &registrar->entrance)
                serve(registrar, ready[i]);
            else if (registrar->entrance)
                admit(registrar);
        }
        if (!has_refused(registrar) && xccl_deadline_passed(registrar->deadline))
            refuse_for_absence(registrar);
        xccl_links_tend(&registrar->links);
    }
    if (registrar->detached)
        release(registrar);
    else
        close_entrance(registrar);
    return NULL;
}

xccl_status xccl_registrar_start(int listener, const xccl_meeting *meeting, xccl_registrar **out)
{
    xccl_registrar *registrar = calloc(1, sizeof *registrar);
    if (!registrar) {
        xccl_socket_close(listener);
        return xccl_fail(XCCL_NO_MEMORY, "no memory to wait for the ranks");
    }
    registrar->detached = !out;
    registrar->poller = (xccl_poller){-1, -1};
    registrar->silence_seconds = meeting->options.silence_seconds;
    registrar->needs_token = meeting->spans_hosts && meeting->key.is_public;
    registrar->deadline = XCCL_NEVER;

    pthread_t thread;
    xccl_greeting greeting = {0};
    xccl_status status = xccl_random_bytes(&greeting.meeting, sizeof greeting.meeting);
    greeting.meeting |= 1;
    if (status == XCCL_OK)
        status = xccl_entrance_create(listener, &meeting->key, &greeting, &registrar->entrance);
    else
        xccl_socket_close(listener);
    if (status == XCCL_OK)
        status = xccl_secret_random(&registrar->nonce);
    if (status == XCCL_OK)
        status = xccl_poller_open(&registrar->poller);
    if (status == XCCL_OK)
        status = xccl_poller_add(&registrar->poller, xccl_entrance_descriptor(registrar->entrance),
                                 EPOLLIN, &registrar->entrance);
    if (status == XCCL_OK)
        status = xccl_thread_start("xccl-registrar", run, registrar, &thread);
    if (status != XCCL_OK) {
        release(registrar);
    } else if (out) {
        registrar->thread = thread;
        *out = registrar;
    } else {
        pthread_detach(thread);
    }
    return status;
}

void xccl_registrar_stop(xccl_registrar *registrar)
{
    if (!registrar)
        return;
    atomic_store(&registrar->stopping, true);
    xccl_poller_wake(&registrar->poller);
    pthread_join(registrar->thread, NULL);
    release(registrar);
}
