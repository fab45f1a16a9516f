#include "trace/recording.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include <xccl/error.h>

static int is_trace(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && strcasecmp(dot, ".xccltrace") == 0;
}

static xccl_status read_header(FILE *file, const char *path, xccl_trace_header *header)
{
    struct stat facts;
    if (fstat(fileno(file), &facts) != 0 || fread(header, sizeof *header, 1, file) != 1 ||
        memcmp(header->magic, XCCL_TRACE_MAGIC, sizeof header->magic) != 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s is not a trace of xccl's", path);
    if (header->version != XCCL_TRACE_VERSION)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "%s has format version %" PRIu32 ", and this xccl reads version %d", path,
                         header->version, XCCL_TRACE_VERSION);
    if (header->rank < 0 || header->rank >= header->size || header->size > XCCL_MAX_RANKS)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s is damaged: it claims rank %d of %d", path,
                         header->rank, header->size);
    uint64_t present = ((uint64_t)facts.st_size - sizeof *header) / sizeof(xccl_trace_event);
    if (header->events > present)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%s is cut short: it holds %" PRIu64 " of %" PRIu64 " events", path,
                         present, header->events);
    if ((uint64_t)facts.st_size != sizeof *header + header->events * sizeof(xccl_trace_event))
        return xccl_fail(
            XCCL_INVALID_ARGUMENT,
            "%s is longer than its events; if it was copied as text, copy it again as binary",
            path);
    return XCCL_OK;
}

static int by_beginning(const void *left, const void *right)
{
    const xccl_trace_event *a = left;
    const xccl_trace_event *b = right;
    if (a->begin_ns != b->begin_ns)
        return a->begin_ns < b->begin_ns ? -1 : 1;
    return (a->end_ns < b->end_ns) - (a->end_ns > b->end_ns); /* the outer of two spans first */
}

static xccl_status read_events(FILE *file, const char *path, xccl_rank_trace *trace)
{
    size_t count = trace->header.events;
    trace->events = calloc(count + 1, sizeof *trace->events);
    if (!trace->events)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the events of %s", path);
    if (fread(trace->events, sizeof *trace->events, count, file) != count)
        return xccl_fail(XCCL_SYSTEM_ERROR, "cannot read %s", path);
    for (xccl_trace_event *event = trace->events; event < trace->events + count; event++) {
        event->label[sizeof event->label - 1] = '\0';
        if (event->end_ns < event->begin_ns)
            event->end_ns = event->begin_ns;
        if (event->peer < 0 || event->peer >= trace->header.size)
            event->peer = -1;
    }
    qsort(trace->events, count, sizeof *trace->events, by_beginning);
    trace->first_ns = count ? trace->events[0].begin_ns : UINT64_MAX;
    return xccl_rank_trace_find_stays(trace);
}

static xccl_status read_file(const char *folder, const char *name, xccl_rank_trace *trace)
{
    char path[PATH_MAX + NAME_MAX + 2];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return xccl_fail(XCCL_SYSTEM_ERROR, "cannot open %s: %s", path, strerror(errno));
    xccl_status status = read_header(file, path, &trace->header);
    if (status == XCCL_OK)
        status = read_events(file, path, trace);
    fclose(file);
    return status;
}

static int by_communicator_and_rank(const void *left, const void *right)
{
    const xccl_trace_header *a = &((const xccl_rank_trace *)left)->header;
    const xccl_trace_header *b = &((const xccl_rank_trace *)right)->header;
    if (a->communicator != b->communicator)
        return a->communicator < b->communicator ? -1 : 1;
    return a->rank - b->rank;
}

static xccl_status arrange(xccl_recording *recording)
{
    qsort(recording->ranks, recording->count, sizeof *recording->ranks, by_communicator_and_rank);
    recording->first_ns = UINT64_MAX;
    for (size_t i = 0; i < recording->count; i++) {
        xccl_rank_trace *trace = &recording->ranks[i];
        if (i == 0 || trace->header.communicator != trace[-1].header.communicator)
            recording->communicators++;
        else if (trace->header.rank == trace[-1].header.rank)
            return xccl_fail(XCCL_INVALID_ARGUMENT,
                             "two files hold rank %d of communicator %016" PRIx64 "; remove one",
                             trace->header.rank, trace->header.communicator);
        trace->communicator = recording->communicators - 1;
        if (trace->first_ns < recording->first_ns)
            recording->first_ns = trace->first_ns;
    }
    return XCCL_OK;
}

static xccl_status read_files(const char *folder, struct dirent **names, size_t count,
                              xccl_recording *recording)
{
    if (count == 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%s holds no .xccltrace file; run the job with XCCL_TRACE=%s", folder,
                         folder);
    recording->ranks = calloc(count, sizeof *recording->ranks);
    if (!recording->ranks)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for %zu traces", count);
    recording->count = count;
    xccl_status status = XCCL_OK;
    for (size_t i = 0; i < count && status == XCCL_OK; i++)
        status = read_file(folder, names[i]->d_name, &recording->ranks[i]);
    return status == XCCL_OK ? arrange(recording) : status;
}

xccl_status xccl_recording_read(const char *folder, xccl_recording *out)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_trace, alphasort);
    if (count < 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "cannot list %s: %s", folder, strerror(errno));
    xccl_recording recording = {0};
    xccl_status status = read_files(folder, names, (size_t)count, &recording);
    for (int i = 0; i < count; i++)
        free(names[i]);
    free((void *)names);
    if (status == XCCL_OK)
        *out = recording;
    else
        xccl_recording_free(&recording);
    return status;
}

void xccl_recording_free(xccl_recording *recording)
{
    for (size_t i = 0; i < recording->count; i++) {
        free(recording->ranks[i].events);
        free(recording->ranks[i].stays);
    }
    free(recording->ranks);
}
