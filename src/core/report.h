/* Collects a communicator's report from its objects, and prints it where a setting asks. */
#ifndef XCCL_CORE_REPORT_H
#define XCCL_CORE_REPORT_H

#include "core/object.h"

#include <pthread.h>

typedef struct xccl_reporter {
    bool is_wanted;  /* atomic: the failure's report is still to be printed */
    bool owes_cause; /* atomic: so is the line that says why the stream is held */
    pthread_mutex_t lock;
    TAILQ_HEAD(, xccl_object) objects;
} xccl_reporter;

void xccl_reporter_init(xccl_reporter *reporter);
void xccl_reporter_finish(xccl_reporter *reporter);

/* Gives the object a line in each report from now until it goes. */
void xccl_report_enrol(xccl_object *object, const xccl_queue_calls *calls);
void xccl_report_withdraw(xccl_object *object);

/* Whether all that was posted has been sent. Never blocks, and says false when in doubt. */
bool xccl_queues_are_empty(xccl_reporter *reporter);

/* Says once why a communicator that holds its streams has failed: a program that waits for one
 * would hang without a word. */
void xccl_report_cause(xccl_comm *comm);

/* Prints the cause and the report of a communicator that has failed, once, if they are wanted.
 * Keeps xccl_last_error(). */
void xccl_report_failure(xccl_comm *comm);

#endif
