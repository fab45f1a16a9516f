/* What streams and graphs queue. One thread, the engine, does the work of all of a process's GPUs,
 * a little of each in turn. Each piece of work starts when all that it follows has finished. */
#ifndef XCCL_TEST_FAKE_CUDA_WORK_H
#define XCCL_TEST_FAKE_CUDA_WORK_H

#include "context.h"

#include <xccl/handles.h>

enum { FAKE_MOST_ARGUMENT_BYTES = 4096 };

typedef enum fake_task_kind {
    FAKE_NOTHING,
    FAKE_KERNEL,
    FAKE_COPY,
    FAKE_FILL,
    FAKE_STORE, /* the low `bytes` of `value` */
    FAKE_AWAIT, /* until the word at `from` has come to `value` */
    FAKE_HOST_CALL,
    FAKE_RECORD, /* these two only in graphs */
    FAKE_WAIT
} fake_task_kind;

typedef struct fake_task {
    fake_task_kind kind;
    CUcontext context;
    uint8_t *to;
    const uint8_t *from;
    size_t bytes;
    uint64_t value;
    CUevent event;
    CUhostFn host_call; /* is passed `to` */

    const struct fake_kernel *kernel;
    uint32_t blocks;
    uint32_t threads;
    uint32_t shared_bytes;
    xccl_launch_handle launch;

    /* `bytes` of a kernel's arguments, or of a copy's pageable source. Work and graphs keep a copy
     * of their own. */
    void *data;
} fake_task;

typedef struct fake_work {
    fake_task task;
    uint64_t id;
    int references;
    int obstacles; /* the unfinished work that it follows, and 1 until it is queued */
    fake_list followers;
    CUstream counted_in; /* whose queue it takes a place in, or NULL */
    bool finished;
    uint64_t finished_ns;
    struct fake_grid *grid;
} fake_work;

fake_task fake_task_copy(const fake_task *task);

/* Work is created, told what to follow, and queued, all without letting go of the lock. */
fake_work *fake_work_create(const fake_task *task);
void fake_work_follow(fake_work *work, fake_work *earlier_or_null);
void fake_work_queue(fake_work *work);

/* Makes `*place` a reference to `work`, and drops the one that it was. Either may be NULL. */
void fake_work_keep(fake_work **place, fake_work *work);

void fake_work_await(fake_work *work_or_null);

/* Lets go of the lock until some work has finished or a stall has ended. */
void fake_await_change(void);
void fake_announce_change(void);

/* Set on the engine's thread by whatever is more than a poll, so that the engine does not rest. */
extern bool fake_progress;

#endif
