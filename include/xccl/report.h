/* What a rank can tell of a communicator that has failed, or seems stuck: see docs/failures.md. */
#ifndef XCCL_REPORT_H
#define XCCL_REPORT_H

#include <xccl/comm.h>

enum {
    XCCL_REPORT_CALLS = 16,          /* the latest calls that a report lists */
    XCCL_REPORT_CAPACITY = 16 << 10, /* holds any report and its terminator */
    XCCL_NOT_APPLICABLE = -1
};

/* Writes this rank's status, the wait that failed, the ranks that have gone, the latest calls and
 * the state of each queue, as lines of text, cut to `capacity` with the terminator. The wording is
 * for people and may change. Waits for no peer and no kernel. Any thread may call it. */
XCCL_API xccl_status xccl_comm_report(xccl_comm *comm, char *text, size_t capacity);

/* A call, as a report lists it. The texts must live as long as the communicator. */
typedef struct xccl_call_note {
    size_t struct_size; /* sizeof(xccl_call_note) */
    const char *name;
    const char *algorithm; /* or NULL */
    uint64_t number;       /* as given to xccl_blame */
    uint64_t count;
    int32_t dtype; /* these four may be XCCL_NOT_APPLICABLE; without a dtype there is no count */
    int32_t op;
    int32_t root;
    int32_t peer;
} xccl_call_note;

/* Adds a call to the report, at the price of a few stores. The shipped collectives note their own.
 * Only the thread that makes the communicator's calls may call it. Drops a note that is NULL or has
 * no size or name. */
XCCL_API void xccl_comm_note_call(xccl_comm *comm, const xccl_call_note *note);

/* The call without its number and algorithm, such as "reduce of 8 float32, sum, root 1", cut to
 * `capacity`. */
XCCL_API xccl_status xccl_call_note_describe(const xccl_call_note *note, char *text,
                                             size_t capacity);

#endif
