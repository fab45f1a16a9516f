/* What every object made on a communicator starts with: a count of its holders, and a place in the
 * list from which destroying the communicator releases what the user has left. */
#ifndef XCCL_CORE_OBJECT_H
#define XCCL_CORE_OBJECT_H

#include <xccl/comm.h>

#include <sys/queue.h>

struct xccl_object;

/* What an object that queues work answers to any thread, without blocking. */
typedef struct xccl_queue_calls {
    /* One line for the report; false if it has nothing to say. */
    bool (*describe)(const struct xccl_object *object, char *line, size_t capacity);
    bool (*is_empty)(struct xccl_object *object); /* NULL where calls leave nothing queued */
} xccl_queue_calls;

typedef struct xccl_object {
    xccl_comm *comm;
    void (*destroy)(struct xccl_object *object); /* undoes whatever was set up; must not free */
    int holders;
    LIST_ENTRY(xccl_object) link;
    const xccl_queue_calls *queue; /* see core/report.h */
    TAILQ_ENTRY(xccl_object) report_link;
} xccl_object;

/* A zeroed struct of `bytes` that starts with an xccl_object, and that the caller holds. Sets the
 * error and returns NULL without memory. */
void *xccl_object_create(xccl_comm *comm, size_t bytes, void (*destroy)(xccl_object *object));

/* Both take any such struct; retain returns it. Release takes NULL and keeps xccl_last_error(). */
void *xccl_object_retain(void *object);
void xccl_object_release(void *object);

/* Ends a call that creates an object: the caller's hold passes to the user if `status` is XCCL_OK,
 * and is released if not. Says whether it was XCCL_OK. */
bool xccl_object_publish(void *object, xccl_status status);

/* Releases the user's hold. Takes NULL. */
void xccl_object_withdraw(void *object);

/* Turns the user's hold on what a public call made into the caller's. Takes NULL. */
void xccl_object_adopt(void *object);

/* Releases every hold that the user has left, latest first. */
void xccl_objects_withdraw_all(xccl_comm *comm);

#endif
