#include "end_work.h"

#include <pthread.h>

static const uint64_t patience_ns = 200000000;

typedef struct question {
    xccl_comm *comm;
    atomic_bool is_answered;
} question;

/* Asking a GPU takes a copy, which the program's calls can stall until the abort. */
static void *abort_unless_answered(void *argument)
{
    question *asked = argument;
    uint64_t start_ns = xccl_clock_ns();
    while (!asked->is_answered && xccl_clock_ns() - start_ns < patience_ns)
        xccl_nccl_pause();
    if (!asked->is_answered)
        xccl_comm_abort(asked->comm);
    return NULL;
}

static bool is_surely_idle(ncclComm_t handle)
{
    question asked = {.comm = handle->comm};
    pthread_t thread;
    /* XCCL_ORDER_REPLAYS=0 hides replays. */
    if (xccl_order_was_captured(xccl_comm_order(asked.comm)) ||
        pthread_create(&thread, NULL, abort_unless_answered, &asked) != 0)
        return false;
    bool is_busy = xccl_nccl_is_busy(handle);
    asked.is_answered = true;
    pthread_join(thread, NULL);
    return !is_busy;
}

void xccl_nccl_end_work(ncclComm_t handle)
{
    if (xccl_comm_status(handle->comm) != XCCL_OK || !is_surely_idle(handle))
        xccl_comm_abort(handle->comm);
}
