#include "channels/views.h"

#include "core/exposure.h"

#include <stdlib.h>
#include <string.h>

static xccl_status map_peers(xccl_comm *comm, const uint8_t *records, xccl_views *views)
{
    const xccl_topology *topology = &comm->topology;
    /* Each rank starts with itself, so that they do not all ask one service at once. */
    for (int step = 0; step < topology->local_size; step++) {
        int local = (topology->local_rank + step) % topology->local_size;
        int peer = xccl_comm_local_peer(comm, local);
        xccl_view *view = &views->of[local];
        void *address = NULL;
        xccl_status status = XCCL_OK;
        if (!view->memory)
            status = xccl_memory_open_remote(comm, records + (size_t)peer * XCCL_HOST_RECORD_BYTES,
                                             XCCL_HOST_RECORD_BYTES, &view->memory);
        if (status == XCCL_OK)
            status = xccl_memory_map(view->memory, &address);
        if (status != XCCL_OK)
            return xccl_fail(status, "rank %d cannot map the buffer of rank %d: %s", topology->rank,
                             peer, xccl_last_error());
        view->address = address;
        view->bytes = xccl_memory_bytes(view->memory);
    }
    return XCCL_OK;
}

xccl_status xccl_views_open(xccl_comm *comm, xccl_status so_far, void *pointer, size_t bytes,
                            xccl_views *views)
{
    xccl_memory **own = &views->of[comm->topology.local_rank].memory;
    uint8_t record[XCCL_HOST_RECORD_BYTES] = {0};
    size_t length = 0;
    xccl_status status = so_far;
    if (status == XCCL_OK)
        status = xccl_memory_open(comm, pointer, bytes, XCCL_REACH_THIS_HOST, own);
    views->comm = comm;
    if (status == XCCL_OK && bytes > 0)
        status = xccl_exposure_create(comm->quarantine, pointer, bytes, XCCL_EXPOSED_BY_MAPPING,
                                      &views->exposure);
    if (status == XCCL_OK)
        status = xccl_memory_serialize(*own, record, sizeof record, &length);
    void *records = NULL;
    status = xccl_comm_gather(comm, status, record, sizeof record, &records);
    if (status != XCCL_OK)
        return status;
    status = map_peers(comm, records, views);
    free(records);
    /* Until all have mapped it, no rank may drop its range. */
    return xccl_comm_agree(comm, status);
}

void xccl_views_close(xccl_views *views)
{
    for (int local = 0; local < XCCL_MAX_LOCAL_RANKS; local++)
        xccl_object_release(views->of[local].memory);
    xccl_comm_end_exposure(views->comm, views->exposure);
    memset(views, 0, sizeof *views);
}
