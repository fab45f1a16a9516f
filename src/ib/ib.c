/* The transport's table, and the life of a transport and of a connection. */
#include "ib/ib.h"

#include "ib/receiver.h"
#include "ib/sender.h"
#include "ib/service.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(xccl_ib_post) <= XCCL_BLOB_CAPACITY, "a post fits a blob");

static void close_transport(void *transport)
{
    xccl_ib_transport *self = transport;
    if (self->nic)
        xccl_ib_service_stop(self);
    pthread_mutex_destroy(&self->lock);
    free((void *)self->regions);
    free(self);
}

static xccl_status open_endpoint(xccl_ib_transport *self, int peer,
                                 const xccl_connection_config *config, xccl_ib_endpoint **out)
{
    xccl_status status = self->nic ? XCCL_OK : xccl_ib_service_start(self);
    if (status == XCCL_OK)
        status = xccl_ib_endpoint_create(self, peer, config, out);
    if (status != XCCL_OK)
        return status;
    status = xccl_ib_sender_create(*out, &(*out)->sender);
    if (status != XCCL_OK)
        xccl_ib_endpoint_destroy(*out);
    return status;
}

static xccl_status post(void *transport, int peer, const xccl_connection_config *config,
                        void **endpoint, xccl_blob *mine)
{
    xccl_ib_transport *self = transport;
    xccl_ib_endpoint *opened = NULL;
    pthread_mutex_lock(&self->lock);
    xccl_status status = open_endpoint(self, peer, config, &opened);
    pthread_mutex_unlock(&self->lock);
    if (status != XCCL_OK)
        return status;
    mine->bytes = sizeof opened->mine;
    memcpy(mine->data, &opened->mine, sizeof opened->mine);
    *endpoint = opened;
    return XCCL_OK;
}

static xccl_status complete(void *endpoint, const xccl_blob *theirs)
{
    xccl_ib_endpoint *self = endpoint;
    xccl_ib_post their_post = {0};
    if (theirs->bytes == sizeof their_post)
        memcpy(&their_post, theirs->data, sizeof their_post);
    pthread_mutex_lock(&self->transport->lock);
    xccl_status status = xccl_ib_endpoint_connect(self, &their_post);
    if (status == XCCL_OK && !self->peer_is_ready)
        xccl_ib_endpoint_greet(self, true);
    pthread_mutex_unlock(&self->transport->lock);
    return status;
}

/* The peer may still be writing, so the service destroys the endpoint once it has said goodbye. */
static void disconnect(void *endpoint)
{
    xccl_ib_endpoint *self = endpoint;
    xccl_ib_transport *transport = self->transport;
    xccl_ib_sender_finish(self->sender);
    pthread_mutex_lock(&transport->lock);
    self->sender = NULL;
    if (self->receiver.has_heard_goodbye)
        xccl_ib_service_wake(self);
    pthread_mutex_unlock(&transport->lock);
}

void xccl_ib_take_arrivals(void *transport, int peer)
{
    xccl_ib_transport *self = transport;
    pthread_mutex_lock(&self->lock);
    for (xccl_ib_endpoint *endpoint = LIST_FIRST(&self->endpoints); endpoint;
         endpoint = LIST_NEXT(endpoint, link))
        if (endpoint->peer == peer && xccl_ib_receive(endpoint))
            xccl_ib_service_wake(endpoint);
    pthread_mutex_unlock(&self->lock);
}

xccl_status xccl_ib_open(const xccl_transport_setup *setup, xccl_carrier *out)
{
    static const xccl_transport_table table = {.close = close_transport,
                                               .register_range = xccl_ib_register,
                                               .deregister_range = xccl_ib_deregister,
                                               .attach = xccl_ib_attach,
                                               .detach = xccl_ib_detach,
                                               .post = post,
                                               .complete = complete,
                                               .disconnect = disconnect,
                                               .write = xccl_ib_write,
                                               .add = xccl_ib_add,
                                               .flush = xccl_ib_flush,
                                               .poll = xccl_ib_poll};
    xccl_ib_transport *self = calloc(1, sizeof *self);
    if (!self)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the InfiniBand transport");
    self->setup = *setup;
    pthread_mutex_init(&self->lock, NULL);
    *out = (xccl_carrier){.table = &table, .transport = self};
    return XCCL_OK;
}
