#include "core/object.h"

#include "core/comm.h"

#include <stdlib.h>

void *xccl_object_create(xccl_comm *comm, size_t bytes, void (*destroy)(xccl_object *object))
{
    xccl_object *object = calloc(1, bytes);
    if (object)
        *object = (xccl_object){.comm = comm, .destroy = destroy, .holders = 1};
    else
        xccl_fail(XCCL_NO_MEMORY, "no memory for an object of %zu bytes", bytes);
    return object;
}

void *xccl_object_retain(void *object)
{
    /* Relaxed: the caller is a holder already. */
    __atomic_fetch_add(&((xccl_object *)object)->holders, 1, __ATOMIC_RELAXED);
    return object;
}

void xccl_object_release(void *object)
{
    xccl_object *header = object;
    /* The last holder acquires what the others released. */
    if (!header || __atomic_sub_fetch(&header->holders, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    xccl_saved_error error;
    xccl_error_save(&error);
    xccl_report_withdraw(header);
    header->destroy(header);
    free(header);
    xccl_error_restore(&error);
}

bool xccl_object_publish(void *object, xccl_status status)
{
    xccl_object *header = object;
    if (status != XCCL_OK) {
        xccl_object_release(object);
        return false;
    }
    pthread_mutex_lock(&header->comm->lock);
    LIST_INSERT_HEAD(&header->comm->objects, header, link);
    pthread_mutex_unlock(&header->comm->lock);
    return true;
}

void xccl_object_withdraw(void *object)
{
    xccl_object *header = object;
    if (!header)
        return;
    pthread_mutex_lock(&header->comm->lock);
    LIST_REMOVE(header, link);
    pthread_mutex_unlock(&header->comm->lock);
    xccl_object_release(header);
}

void xccl_object_adopt(void *object)
{
    if (object)
        xccl_object_withdraw(xccl_object_retain(object));
}

void xccl_objects_withdraw_all(xccl_comm *comm)
{
    for (xccl_object *object = LIST_FIRST(&comm->objects), *next; object; object = next) {
        next = LIST_NEXT(object, link);
        xccl_object_withdraw(object);
    }
}
