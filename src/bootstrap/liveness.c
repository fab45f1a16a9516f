/* Who has died, failed or left. Each rank passes every new notice on over all its links. */
#include "bootstrap/node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Ranks mostly leave together, and then there is nothing to repair. */
static const double repair_delay_seconds = 0.2;

/* A process's sockets close together, so this only has to cover a loaded machine. */
static const double notice_seconds = 0.5;

static void set_failure(xccl_bootstrap *node, xccl_status status, const char *text)
{
    if (node->failure == XCCL_OK) {
        node->failure = status;
        snprintf(node->failure_text, sizeof node->failure_text, "%s", text);
    }
    pthread_cond_broadcast(&node->changed);
}

static const char *remember(xccl_bootstrap *node, const xccl_notice *notice)
{
    size_t bytes = strlen(notice->text) + 1;
    xccl_record *record = malloc(sizeof *record + bytes);
    if (!record) {
        set_failure(node, XCCL_NO_MEMORY, "no memory to keep track of the other ranks");
        return "a rank has gone";
    }
    /* A rank that is known to have gone can still turn out to have died, but not leave again. */
    bool leaves = notice->kind & (XCCL_NOTICE_LEFT | XCCL_NOTICE_UNREACHABLE);
    bool repeats = leaves && node->peers[notice->rank].notices & XCCL_NOTICE_GONE;
    *record = (xccl_record){.rank = notice->rank,
                            .kind = notice->kind,
                            .status = notice->status,
                            .observable = notice->rank != node->rank && !repeats &&
                                          notice->kind != XCCL_NOTICE_REFUSAL};
    memcpy(record->text, notice->text, bytes);
    *node->records_end = record;
    node->records_end = &record->next;
    node->callbacks_due = true;
    return record->text;
}

static void spread(xccl_bootstrap *node, const xccl_notice *notice, const xccl_link *source)
{
    xccl_peer *peer = &node->peers[notice->rank];
    const char *text = remember(node, notice);
    peer->notices |= notice->kind;
    for (xccl_link *link = node->links; link; link = link->next)
        if (link != source && link->stage == XCCL_LINK_OPEN &&
            xccl_link_queue_notice(link, notice) != XCCL_OK)
            set_failure(node, XCCL_NO_MEMORY, xccl_last_error());

    if (notice->kind & XCCL_NOTICE_GONE) {
        if (!peer->departure || notice->kind != XCCL_NOTICE_UNREACHABLE)
            peer->departure = text;
        if (node->repair_at == XCCL_NEVER)
            node->repair_at = xccl_deadline_after(repair_delay_seconds);
    }
    if (notice->kind == XCCL_NOTICE_DIED && node->tolerates_deaths && notice->rank != node->rank) {
        xccl_log(XCCL_LOG_WARN, "rank %d goes on until it needs rank %d: %s", node->rank,
                 notice->rank, notice->text);
        node->death = node->death ? node->death : text;
    } else if (notice->kind & (XCCL_NOTICE_DIED | XCCL_NOTICE_FAILED | XCCL_NOTICE_REFUSAL)) {
        xccl_log(XCCL_LOG_WARN, "rank %d hears: %s", node->rank, notice->text);
        node->all_told = true;
        set_failure(node, notice->kind == XCCL_NOTICE_REFUSAL ? notice->status : XCCL_PEER_FAILED,
                    notice->text);
    }
}

static void announce(xccl_bootstrap *node, xccl_status status, const char *message)
{
    set_failure(node, status, message);
    node->interrupted = true;
    if (node->all_told)
        return;
    xccl_notice notice = {.rank = node->rank, .kind = XCCL_NOTICE_FAILED, .status = status};
    snprintf(notice.text, sizeof notice.text, "rank %d failed: %.990s", node->rank, message);
    spread(node, &notice, NULL);
}

void xccl_node_hear(xccl_bootstrap *node, const xccl_notice *notice, const xccl_link *source)
{
    if (node->peers[notice->rank].notices & notice->kind)
        return;
    if (notice->rank == node->rank && notice->kind == XCCL_NOTICE_UNREACHABLE) {
        xccl_fail(XCCL_NETWORK_ERROR,
                  "a peer cannot reach this rank; check XCCL_SOCKET_IFNAME and the firewall (%s)",
                  notice->text);
        xccl_node_give_up(node, XCCL_NETWORK_ERROR);
        return;
    }
    spread(node, notice, source);
}

void xccl_node_tell(xccl_bootstrap *node, int rank, xccl_notice_kind kind, xccl_status status)
{
    xccl_notice notice = {.rank = rank, .kind = kind, .status = status};
    snprintf(notice.text, sizeof notice.text, "%s", xccl_last_error());
    xccl_node_hear(node, &notice, NULL);
}

void xccl_node_give_up(xccl_bootstrap *node, xccl_status status)
{
    announce(node, status, xccl_last_error());
}

xccl_status xccl_node_catch_up(const xccl_bootstrap *node, xccl_link *link)
{
    xccl_status status = XCCL_OK;
    for (const xccl_record *record = node->records; record && status == XCCL_OK;
         record = record->next) {
        xccl_notice notice = {.rank = record->rank, .kind = record->kind, .status = record->status};
        snprintf(notice.text, sizeof notice.text, "%s", record->text);
        status = xccl_link_queue_notice(link, &notice);
    }
    return status;
}

xccl_status xccl_node_obstacle(const xccl_bootstrap *node, const xccl_party *party)
{
    bool subset = party && party->ranks;
    if (node->aborted || (subset && party->aborts != node->aborts))
        return xccl_fail(XCCL_ABORTED, "the bootstrap of rank %d was aborted", node->rank);
    if (node->failure != XCCL_OK && (!subset || party->terms.ends_on_failure))
        return xccl_fail(node->failure, "%s", node->failure_text);
    for (int i = 0; subset && i < party->size; i++) {
        const char *departure = node->peers[party->ranks[i]].departure;
        if (departure)
            return xccl_fail(XCCL_PEER_FAILED, "a member of the subset is missing: %s", departure);
    }
    return XCCL_OK;
}

void xccl_bootstrap_tolerate_deaths(xccl_bootstrap *bootstrap)
{
    pthread_mutex_lock(&bootstrap->mutex);
    bootstrap->tolerates_deaths = true;
    pthread_mutex_unlock(&bootstrap->mutex);
}

bool xccl_bootstrap_has_heard(xccl_bootstrap *bootstrap, int rank, xccl_rank_event event)
{
    pthread_mutex_lock(&bootstrap->mutex);
    unsigned notices = bootstrap->peers[rank].notices;
    pthread_mutex_unlock(&bootstrap->mutex);
    if (event == XCCL_RANK_LEFT) /* one that cannot be reached has left, unless it has died */
        return notices & XCCL_NOTICE_GONE && !(notices & XCCL_NOTICE_DIED);
    return notices & (event == XCCL_RANK_DIED ? XCCL_NOTICE_DIED : XCCL_NOTICE_FAILED);
}

/* A rank that died after it had announced a failure is not the cause of that failure. */
static const xccl_record *first_death(const xccl_bootstrap *node, const int *ranks, int count)
{
    for (const xccl_record *record = node->records; record; record = record->next) {
        if (record->kind != XCCL_NOTICE_DIED ||
            (!ranks && node->peers[record->rank].notices & XCCL_NOTICE_FAILED))
            continue;
        bool takes_part = !ranks;
        for (int i = 0; i < count && !takes_part; i++)
            takes_part = ranks[i] == record->rank;
        if (takes_part)
            return record;
    }
    return NULL;
}

xccl_status xccl_bootstrap_blame(xccl_bootstrap *bootstrap, const int *ranks, int count,
                                 xccl_status status)
{
    if (status != XCCL_PEER_FAILED && status != XCCL_NETWORK_ERROR)
        return status;
    xccl_deadline deadline = xccl_deadline_after(notice_seconds);
    const xccl_record *death = NULL;
    pthread_mutex_lock(&bootstrap->mutex);
    while (!(death = first_death(bootstrap, ranks, count)) && !xccl_deadline_passed(deadline))
        xccl_deadline_wait(deadline, &bootstrap->changed, &bootstrap->mutex);
    if (death)
        status = xccl_fail(XCCL_PEER_FAILED, "%s", death->text);
    pthread_mutex_unlock(&bootstrap->mutex);
    return status;
}

typedef enum reach { THIS_RANK, ALL_RANKS, FOR_GOOD } reach;

static void end_calls(xccl_bootstrap *node, xccl_status status, const char *message, reach how_far)
{
    if (status == XCCL_OK || xccl_node_check(node) != XCCL_OK)
        return;
    pthread_mutex_lock(&node->mutex);
    set_failure(node, status, message);
    node->interrupted = true;
    node->aborts += status == XCCL_ABORTED;
    if (status == XCCL_ABORTED)
        __atomic_store_n(&node->subset_cancel, 1, __ATOMIC_RELAXED);
    node->aborted |= how_far == FOR_GOOD;
    if (how_far != THIS_RANK) {
        announce(node, status, message);
        /* Here and not on the thread, in case the process exits next. */
        for (xccl_link *link = node->links; link; link = link->next)
            xccl_link_flush(link);
        xccl_poller_wake(&node->poller);
    }
    pthread_mutex_unlock(&node->mutex);
}

void xccl_bootstrap_interrupt(xccl_bootstrap *bootstrap, xccl_status status, const char *message)
{
    end_calls(bootstrap, status, message, THIS_RANK);
}

void xccl_bootstrap_announce_failure(xccl_bootstrap *bootstrap, xccl_status status,
                                     const char *message)
{
    /* The message may be xccl_last_error(), which a broken link would overwrite. */
    char text[XCCL_ERROR_CAPACITY];
    snprintf(text, sizeof text, "%s", message);
    end_calls(bootstrap, status, text, ALL_RANKS);
    if (message == xccl_last_error())
        xccl_fail(status, "%s", text);
}

xccl_status xccl_bootstrap_abort(xccl_bootstrap *bootstrap)
{
    xccl_status status = xccl_node_check(bootstrap);
    if (status == XCCL_OK)
        end_calls(bootstrap, XCCL_ABORTED, "its bootstrap was aborted", FOR_GOOD);
    return status;
}
