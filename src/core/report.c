#include "core/report.h"

#include "bootstrap/bootstrap.h"
#include "core/comm.h"
#include "platform/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LINE_CAPACITY = 160, MOST_RANKS = 32, MOST_QUEUES = 64 };

typedef struct page {
    char *text;
    size_t capacity;
    size_t length;
} page;

__attribute__((format(printf, 2, 3))) static void append(page *out, const char *format, ...)
{
    if (out->length >= out->capacity)
        return;
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(out->text + out->length, out->capacity - out->length, format, arguments);
    va_end(arguments);
    out->length += added > 0 ? (size_t)added : 0;
}

void xccl_reporter_init(xccl_reporter *reporter)
{
    pthread_mutex_init(&reporter->lock, NULL);
    TAILQ_INIT(&reporter->objects);
}

void xccl_reporter_finish(xccl_reporter *reporter)
{
    pthread_mutex_destroy(&reporter->lock);
}

void xccl_report_enrol(xccl_object *object, const xccl_queue_calls *calls)
{
    xccl_reporter *reporter = &object->comm->reporter;
    pthread_mutex_lock(&reporter->lock);
    object->queue = calls;
    TAILQ_INSERT_TAIL(&reporter->objects, object, report_link);
    pthread_mutex_unlock(&reporter->lock);
}

void xccl_report_withdraw(xccl_object *object)
{
    if (!object->queue)
        return;
    xccl_reporter *reporter = &object->comm->reporter;
    pthread_mutex_lock(&reporter->lock);
    TAILQ_REMOVE(&reporter->objects, object, report_link);
    pthread_mutex_unlock(&reporter->lock);
}

bool xccl_queues_are_empty(xccl_reporter *reporter)
{
    if (pthread_mutex_trylock(&reporter->lock) != 0)
        return false;
    xccl_object *object = TAILQ_FIRST(&reporter->objects);
    while (object && (!object->queue->is_empty || object->queue->is_empty(object)))
        object = TAILQ_NEXT(object, report_link);
    pthread_mutex_unlock(&reporter->lock);
    return object == NULL;
}

static void append_status(page *out, const xccl_comm *comm)
{
    char message[XCCL_ERROR_CAPACITY];
    xccl_status status = xccl_health_read(comm->health, message);
    if (status == XCCL_OK)
        append(out, "  status: no failure\n");
    else
        append(out, "  status: %s: %s\n", xccl_status_name(status), message);
    char wait[LINE_CAPACITY];
    if (xccl_health_describe_wait(comm->health, wait, sizeof wait))
        append(out, "  waited: %s\n", wait);
}

static bool has_died(const xccl_comm *comm, int rank)
{
    return xccl_bootstrap_has_heard(comm->bootstrap, rank, XCCL_RANK_DIED);
}

static bool has_left(const xccl_comm *comm, int rank)
{
    return xccl_health_has_departed(comm->health, rank) && !has_died(comm, rank);
}

static void append_ranks(page *out, const xccl_comm *comm, const char *title,
                         bool (*is_listed)(const xccl_comm *comm, int rank))
{
    int count = 0;
    for (int rank = 0; rank < comm->topology.size; rank++) {
        if (!is_listed(comm, rank))
            continue;
        if (count == 0)
            append(out, "  %s:", title);
        if (count++ < MOST_RANKS)
            append(out, " %d", rank);
    }
    if (count > MOST_RANKS)
        append(out, " and %d more", count - MOST_RANKS);
    if (count > 0)
        append(out, "\n");
}

static void append_calls(page *out, const xccl_comm *comm)
{
    xccl_call_note notes[XCCL_REPORT_CALLS];
    size_t count = xccl_history_read(&comm->history, notes);
    append(out, "  last calls:%s\n", count ? "" : " none");
    for (const xccl_call_note *note = notes; note < notes + count; note++) {
        char line[LINE_CAPACITY / 2];
        xccl_call_note_describe(note, line, sizeof line);
        append(out, "    %" PRIu64 ": %s%s%.64s\n", note->number, line,
               note->algorithm ? ", by " : "", note->algorithm ? note->algorithm : "");
    }
}

static void append_queues(page *out, xccl_reporter *reporter)
{
    size_t count = 0;
    pthread_mutex_lock(&reporter->lock);
    for (xccl_object *object = TAILQ_FIRST(&reporter->objects); object;
         object = TAILQ_NEXT(object, report_link)) {
        char line[LINE_CAPACITY];
        if (!object->queue->describe(object, line, sizeof line))
            continue;
        if (count++ < MOST_QUEUES)
            append(out, "%s    %s\n", count == 1 ? "  queues:\n" : "", line);
    }
    pthread_mutex_unlock(&reporter->lock);
    if (count > MOST_QUEUES)
        append(out, "    and %zu more\n", count - MOST_QUEUES);
}

xccl_status xccl_comm_report(xccl_comm *comm, char *text, size_t capacity)
{
    if (!comm || !text)
        return xccl_fail_null(__func__, comm ? "text" : "comm");
    page out = {.capacity = capacity};
    out.text = text;
    const xccl_topology *topology = &comm->topology;
    /* The name tells which reports belong together. */
    append(&out, "rank %d of %d, on host %d of %d, in communicator %04x\n", topology->rank,
           topology->size, topology->host, topology->hosts, (unsigned)(comm->name & 0xffff));
    append_status(&out, comm);
    append_ranks(&out, comm, "dead ranks", has_died);
    append_ranks(&out, comm, "ranks that have left", has_left);
    append_calls(&out, comm);
    append_queues(&out, &comm->reporter);
    return XCCL_OK;
}

void xccl_report_cause(xccl_comm *comm)
{
    /* Pairs with a release at the end of the communicator's creation. */
    if (!__atomic_exchange_n(&comm->reporter.owes_cause, false, __ATOMIC_ACQUIRE))
        return;
    char message[XCCL_ERROR_CAPACITY];
    if (xccl_health_is_released(comm->health) || xccl_health_read(comm->health, message) == XCCL_OK)
        return;
    char line[XCCL_ERROR_CAPACITY + LINE_CAPACITY];
    snprintf(
        line, sizeof line,
        "rank %d holds what is queued until the communicator is aborted, shrunk or destroyed: %s",
        comm->topology.rank, message);
    xccl_log_loss(line);
}

void xccl_report_failure(xccl_comm *comm)
{
    xccl_report_cause(comm);
    /* Pairs with a release at the end of the communicator's creation. */
    if (!__atomic_exchange_n(&comm->reporter.is_wanted, false, __ATOMIC_ACQUIRE))
        return;
    char *text = malloc(XCCL_REPORT_CAPACITY);
    if (text && xccl_comm_report(comm, text, XCCL_REPORT_CAPACITY) == XCCL_OK)
        (void)dprintf(STDERR_FILENO, "xccl[%ld] report of %s", (long)getpid(), text);
    free(text);
}
