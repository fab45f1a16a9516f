/* Writes a trace in the format of xccl/trace.h. */
#include "core/trace.h"

#include "platform/error.h"
#include "platform/log.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Held while a file is written, too. */
static pthread_mutex_t unwritten_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, xccl_trace) unwritten;
static pid_t tracing_process;

xccl_status xccl_trace_make_folder(char folder[XCCL_SETTING_CAPACITY])
{
    char path[XCCL_SETTING_CAPACITY];
    size_t length = strlen(folder);
    for (size_t end = 1; end <= length; end++) {
        snprintf(path, sizeof path, "%.*s", (int)end, folder);
        if ((end == length || folder[end] == '/') && mkdir(path, 0777) != 0 && errno != EEXIST)
            return xccl_fail_errno(errno, "XCCL_TRACE: cannot make the folder %s", path);
    }
    struct stat facts;
    if (stat(folder, &facts) == 0 && !S_ISDIR(facts.st_mode))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "XCCL_TRACE: %s is not a folder", folder);
    if (access(folder, W_OK) != 0)
        return xccl_fail_errno(errno, "XCCL_TRACE: cannot write to %s", folder);
    char absolute[PATH_MAX]; /* the program may change its folder before the trace is written */
    if (realpath(folder, absolute) && strlen(absolute) < XCCL_SETTING_CAPACITY)
        memcpy(folder, absolute, strlen(absolute) + 1);
    return XCCL_OK;
}

/* Returns how many of the events were complete. */
static uint64_t write_events(const xccl_trace *trace, const xccl_trace_event *events,
                             bool of_device, FILE *file)
{
    uint64_t written = 0;
    for (const xccl_trace_event *source = events; source < events + trace->capacity; source++) {
        /* Pairs with the release of whoever recorded it. A wait's end may still be moving. */
        uint64_t end = __atomic_load_n(&source->end_ns, __ATOMIC_ACQUIRE);
        if (end == 0)
            continue;
        xccl_trace_event event = {source->begin_ns, end, source->value, source->peer, source->kind,
                                  source->lane,     ""};
        memcpy(event.label, source->label, sizeof event.label);
        if (of_device) {
            event.begin_ns = xccl_trace_device_to_host(trace->first, trace->last, event.begin_ns);
            event.end_ns = xccl_trace_device_to_host(trace->first, trace->last, event.end_ns);
        }
        event.begin_ns += trace->host_to_common;
        event.end_ns += trace->host_to_common;
        written += fwrite(&event, sizeof event, 1, file);
    }
    return written;
}

static bool write_contents(const xccl_trace *trace, FILE *file)
{
    const xccl_topology *topology = &trace->comm->topology;
    uint64_t claimed = __atomic_load_n(&trace->host_claimed, __ATOMIC_RELAXED);
    xccl_trace_header header = {
        .magic = XCCL_TRACE_MAGIC,
        .version = XCCL_TRACE_VERSION,
        .rank = topology->rank,
        .size = topology->size,
        .host = topology->host,
        .communicator = xccl_name_mix(trace->comm->name, XCCL_TRACE_VERSION),
        .dropped = __atomic_load_n(&trace->pinned->dropped, __ATOMIC_RELAXED) +
                   (claimed > trace->capacity ? claimed - trace->capacity : 0),
    };
    if (fseek(file, sizeof header, SEEK_SET) != 0)
        return false;
    header.events = write_events(trace, trace->host_events, false, file);
    header.events += write_events(trace, trace->pinned->events, true, file);
    return fseek(file, 0, SEEK_SET) == 0 && fwrite(&header, sizeof header, 1, file) == 1 &&
           !ferror(file);
}

/* By a rename, so that a failed write leaves the earlier file whole. */
static xccl_status write_file(const xccl_trace *trace)
{
    char path[XCCL_SETTING_CAPACITY + 64];
    char draft[sizeof path + 8];
    snprintf(path, sizeof path, "%s/%016" PRIx64 "-%d.xccltrace", trace->folder,
             xccl_name_mix(trace->comm->name, XCCL_TRACE_VERSION), trace->comm->topology.rank);
    snprintf(draft, sizeof draft, "%s.part", path);
    FILE *file = fopen(draft, "wbe");
    bool written = file && write_contents(trace, file);
    if (file && fclose(file) != 0)
        written = false;
    if (written && rename(draft, path) == 0)
        return XCCL_OK;
    xccl_status status = xccl_fail_errno(errno, "cannot write the trace %s", path);
    unlink(draft);
    return status;
}

xccl_status xccl_trace_write(const xccl_trace *trace)
{
    pthread_mutex_lock(&unwritten_lock);
    xccl_status status = write_file(trace);
    pthread_mutex_unlock(&unwritten_lock);
    return status;
}

static void write_unwritten(void)
{
    if (__atomic_load_n(&tracing_process, __ATOMIC_RELAXED) != getpid())
        return; /* a forked child, which may have inherited the lock taken */
    pthread_mutex_lock(&unwritten_lock);
    for (xccl_trace *trace = LIST_FIRST(&unwritten); trace; trace = LIST_NEXT(trace, link))
        if (trace->process == getpid() && write_file(trace) != XCCL_OK)
            xccl_log_loss(xccl_last_error());
    pthread_mutex_unlock(&unwritten_lock);
}

void xccl_trace_write_at_exit(xccl_trace *trace, bool wanted)
{
    pthread_mutex_lock(&unwritten_lock);
    if (wanted) {
        trace->process = getpid();
        if (__atomic_exchange_n(&tracing_process, trace->process, __ATOMIC_RELAXED) == 0)
            atexit(write_unwritten);
        LIST_INSERT_HEAD(&unwritten, trace, link);
    } else {
        LIST_REMOVE(trace, link);
    }
    pthread_mutex_unlock(&unwritten_lock);
}
