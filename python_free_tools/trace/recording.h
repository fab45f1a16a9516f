/* The trace files of one folder, read and checked. */
#ifndef XCCL_TOOL_TRACE_RECORDING_H
#define XCCL_TOOL_TRACE_RECORDING_H

#include <stdio.h>

#include <xccl/trace.h>

/* A time throughout which a rank's device worked or waited. */
typedef struct xccl_stay {
    uint64_t begin_ns;
    uint64_t end_ns;
} xccl_stay;

typedef struct xccl_rank_trace {
    xccl_trace_header header;
    xccl_trace_event *events; /* by beginning, with terminated labels, and no end before that */
    xccl_stay *stays;         /* in order, and apart from each other */
    size_t stay_count;
    uint64_t first_ns; /* the earliest beginning */
    int communicator;  /* counted from 0 */
} xccl_rank_trace;

typedef struct xccl_recording {
    xccl_rank_trace *ranks; /* by communicator, then by rank */
    size_t count;
    int communicators;
    uint64_t first_ns;
} xccl_recording;

xccl_status xccl_recording_read(const char *folder, xccl_recording *out);
void xccl_recording_free(xccl_recording *recording);

/* In the JSON trace event format, which Perfetto and Chrome open. */
void xccl_recording_write_json(const xccl_recording *recording, FILE *stream);

/* Fills in the stays. */
xccl_status xccl_rank_trace_find_stays(xccl_rank_trace *trace);

/* The rank that a wait of `waiter` counts against, or -1. Its communicator's ranks lie from `first`
 * up to `end`. */
int xccl_rank_trace_blame(const xccl_rank_trace *waiter, const xccl_trace_event *wait,
                          const xccl_rank_trace *first, const xccl_rank_trace *end);

/* Who waited longest for whom, and what is missing. */
xccl_status xccl_recording_summarise(const xccl_recording *recording, FILE *stream);

#endif
