#include "core/trace.h"

#include "core/trace_marker.h"
#include "platform/log.h"
#include "platform/profiler.h"

#include <stdio.h>
#include <stdlib.h>

static xccl_status equip_device(xccl_trace *trace)
{
    xccl_device *device = trace->comm->config.device;
    size_t bytes = sizeof *trace->pinned + trace->capacity * sizeof(xccl_trace_event);
    xccl_status status = xccl_alloc_host(device, bytes, (void **)&trace->pinned);
    if (status == XCCL_OK)
        status = xccl_alloc(device, sizeof *trace->state, (void **)&trace->state);
    if (status == XCCL_OK)
        status = xccl_kernel_load(device, &xccl_trace_marker, &trace->marker);
    if (status == XCCL_OK)
        status = xccl_stream_create(device, &trace->stream);
    if (status == XCCL_OK)
        status = xccl_trace_read_clocks(trace, &trace->first);
    if (status != XCCL_OK)
        return status;
    trace->last = trace->first;

    xccl_trace_state state = {.events = trace->pinned->events,
                              .dropped = &trace->pinned->dropped,
                              .capacity = trace->capacity};
    status = xccl_memcpy(device, trace->state, &state, offsetof(xccl_trace_state, waits));
    return status == XCCL_OK ? xccl_memcpy(device, (void *)&trace->comm->context->trace,
                                           (void *)&trace->state, sizeof(void *))
                             : status;
}

static xccl_status create(xccl_comm *comm)
{
    int64_t capacity = 0;
    xccl_status status = xccl_setting_integer("XCCL_TRACE_EVENTS", &capacity);
    if (status != XCCL_OK)
        return status;
    xccl_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a trace");
    comm->trace = trace;
    trace->comm = comm;
    trace->capacity = (uint64_t)capacity;
    trace->host_events = calloc(trace->capacity, sizeof *trace->host_events);
    if (!trace->host_events)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a trace; lower XCCL_TRACE_EVENTS");
    status = xccl_setting_text("XCCL_TRACE", trace->folder, sizeof trace->folder);
    if (status == XCCL_OK)
        status = xccl_trace_make_folder(trace->folder);
    return status == XCCL_OK ? equip_device(trace) : status;
}

xccl_status xccl_trace_start(xccl_comm *comm)
{
    bool wanted = xccl_setting_is_set("XCCL_TRACE");
    bool *all = NULL;
    xccl_status status = xccl_comm_gather(comm, wanted ? create(comm) : XCCL_OK, &wanted,
                                          sizeof wanted, (void **)&all);
    for (int rank = 1; status == XCCL_OK && rank < comm->topology.size; rank++)
        if (all[rank] != all[0])
            status = xccl_fail(
                XCCL_MISMATCH,
                "XCCL_TRACE is set on rank %d and not on rank %d; set it on all or on none",
                all[0] ? 0 : rank, all[0] ? rank : 0);
    free(all);
    if (status == XCCL_OK && wanted)
        status = xccl_trace_find_common_clock(comm->trace);
    if (status == XCCL_OK && wanted)
        xccl_trace_write_at_exit(comm->trace, true);
    return status;
}

/* The device's own count is exact, where its threads race to publish theirs. */
static void read_device_once_more(xccl_trace *trace)
{
    uint64_t claimed = 0;
    if (xccl_memcpy(trace->comm->config.device, &claimed, &trace->state->claimed, sizeof claimed) ==
            XCCL_OK &&
        claimed > trace->capacity)
        trace->pinned->dropped = claimed - trace->capacity;
    xccl_trace_read_clocks(trace, &trace->last);
}

void xccl_trace_finish(xccl_comm *comm)
{
    xccl_trace *trace = comm->trace;
    if (!trace)
        return;
    if (trace->process) {
        xccl_trace_write_at_exit(trace, false);
        read_device_once_more(trace);
        if (xccl_trace_write(trace) != XCCL_OK)
            xccl_log_loss(xccl_last_error());
    }
    comm->trace = NULL;
    if (trace->stream)
        xccl_stream_destroy(comm->config.device, trace->stream);
    xccl_kernel_unload(trace->marker);
    xccl_free(trace->state);
    xccl_free(trace->pinned);
    free(trace->host_events);
    free(trace);
}

void xccl_trace_note(xccl_comm *comm, uint64_t begun, xccl_trace_kind kind, const char *label,
                     int peer, uint64_t value)
{
    if (!begun)
        return;
    xccl_trace *trace = comm->trace;
    uint64_t place = __atomic_fetch_add(&trace->host_claimed, 1, __ATOMIC_RELAXED);
    if (place >= trace->capacity)
        return;

    static uint16_t threads_seen;
    static _Thread_local uint16_t lane;
    if (!lane)
        lane = __atomic_add_fetch(&threads_seen, 1, __ATOMIC_RELAXED);
    xccl_trace_event *event = &trace->host_events[place];
    event->begin_ns = begun;
    event->value = value;
    event->peer = peer;
    event->kind = (uint16_t)kind;
    event->lane = lane;
    snprintf(event->label, sizeof event->label, "%s", label ? label : "");
    /* Pairs with the acquire of the thread that writes the file. */
    __atomic_store_n(&event->end_ns, xccl_clock_ns(), __ATOMIC_RELEASE);
}

bool xccl_trace_enabled(const xccl_comm *comm)
{
    return comm && comm->trace;
}

uint64_t xccl_trace_enter(const xccl_comm *comm, const char *label)
{
    xccl_profiler_push(label ? label : "");
    return comm ? xccl_trace_now(comm) : 0;
}

void xccl_trace_leave(xccl_comm *comm, uint64_t entered, const char *label, uint64_t value)
{
    xccl_profiler_pop();
    if (xccl_trace_enabled(comm))
        xccl_trace_note(comm, entered, XCCL_TRACE_HOST_SPAN, label, -1, value);
}

static xccl_status launch_marker(xccl_comm *comm, xccl_stream stream, const xccl_trace_mark *mark)
{
    xccl_launch_config config = {.struct_size = sizeof config,
                                 .blocks = 1,
                                 .threads = 1,
                                 .stream = stream,
                                 .order = comm->order};
    return xccl_launch(comm->trace->marker, &config, mark);
}

xccl_status xccl_trace_stream_enter(xccl_comm *comm, xccl_stream stream)
{
    if (!xccl_trace_enabled(comm))
        return comm ? XCCL_OK : xccl_fail_null(__func__, "comm");
    return launch_marker(comm, stream, &(xccl_trace_mark){.clock = &comm->trace->state->entered});
}

xccl_status xccl_trace_stream_leave(xccl_comm *comm, xccl_stream stream, const char *label,
                                    uint64_t value)
{
    if (!xccl_trace_enabled(comm))
        return comm ? XCCL_OK : xccl_fail_null(__func__, "comm");
    xccl_trace_mark mark = {.state = comm->trace->state, .value = value};
    snprintf(mark.label, sizeof mark.label, "%s", label ? label : "");
    return launch_marker(comm, stream, &mark);
}

xccl_status xccl_trace_flush(xccl_comm *comm)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    return comm->trace ? xccl_trace_write(comm->trace) : XCCL_OK;
}
