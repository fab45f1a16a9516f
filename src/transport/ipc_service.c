#include "transport/ipc_service.h"

#include "platform/gate.h"
#include "platform/thread.h"
#include "transport/copier_wait.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Each rank of the host may hold two sockets, and be replacing one. */
enum { MAX_CLIENTS = 4 * XCCL_MAX_LOCAL_RANKS };

typedef struct client {
    int socket;
    xccl_ipc_request request;
    size_t received;  /* of the request and its payload */
    uint8_t *payload; /* made on first need */
} client;

struct xccl_ipc_service {
    const xccl_transport_setup *setup;
    xccl_ipc_regions *regions;
    xccl_gate *gate;
    int stop; /* an eventfd */
    pthread_t thread;
    xccl_copier *copier; /* made on first need */
    size_t client_count;
    client clients[MAX_CLIENTS];
};

xccl_address xccl_ipc_address(const xccl_secret *secret, int rank)
{
    char purpose[32];
    int length = snprintf(purpose, sizeof purpose, "ipc service %d", rank);
    xccl_secret name = xccl_secret_derive(secret, purpose, (size_t)length);
    xccl_address address = {.family = XCCL_FAMILY_UNIX};
    memcpy(address.bytes, name.bytes, sizeof address.bytes);
    return address;
}

static bool send_offer(int socket, xccl_ipc_offer *offer, const int *descriptors)
{
    xccl_ipc_control control = {0};
    struct iovec part = {.iov_base = offer, .iov_len = sizeof *offer};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    size_t bytes = offer->share.descriptors * sizeof(int);
    if (bytes) {
        message.msg_control = control.bytes;
        message.msg_controllen = CMSG_SPACE(bytes);
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        header->cmsg_len = CMSG_LEN(bytes);
        memcpy(CMSG_DATA(header), descriptors, bytes);
    }
    /* The caller waits for this answer, so its socket is empty and takes it whole. */
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)sizeof *offer;
}

static bool answer_share(const xccl_ipc_region *region, int socket)
{
    int descriptors[XCCL_SHARE_MAX_DESCRIPTORS] = {0};
    xccl_ipc_offer offer = {0};
    offer.status = region ? xccl_export_open_descriptors(region->exported, descriptors)
                          : xccl_fail(XCCL_INVALID_USAGE, "it is no longer registered");
    if (region && offer.status == XCCL_OK)
        offer.share = *xccl_export_share(region->exported);
    else
        snprintf(offer.message, sizeof offer.message, "%s", xccl_last_error());
    bool sent = send_offer(socket, &offer, descriptors);
    for (uint32_t i = 0; i < offer.share.descriptors; i++)
        close(descriptors[i]);
    return sent;
}

static xccl_status carry_out(xccl_ipc_service *service, const xccl_ipc_region *region,
                             const client *from)
{
    const xccl_ipc_request *request = &from->request;
    bool is_add = request->verb == XCCL_IPC_ADD;
    if (!region)
        return XCCL_INVALID_USAGE;
    if (!xccl_range_holds(region->range.bytes, request->offset, is_add ? 8 : request->amount))
        return XCCL_OUT_OF_RANGE;
    void *to = region->range.pointer + request->offset;
    if (is_add && (uintptr_t)to % 8)
        return XCCL_INVALID_ARGUMENT;

    if (!region->range.on_gpu) {
        if (is_add)
            xccl_add_to_word(to, request->amount);
        else
            xccl_land_words(to, from->payload, request->amount);
        return XCCL_OK;
    }
    xccl_status status = XCCL_OK;
    if (!service->copier)
        status = xccl_copier_create(service->setup->device, &service->copier);
    if (status == XCCL_OK)
        status = is_add ? xccl_copier_add(service->copier, to, request->amount)
                        : xccl_copier_copy(service->copier, to, from->payload, request->amount);
    return status == XCCL_OK ? xccl_copier_wait(service->copier, service->setup->health) : status;
}

static bool answer(xccl_ipc_service *service, const client *from)
{
    bool keep = true;
    pthread_mutex_lock(&service->regions->lock);
    const xccl_ipc_region *region = xccl_ipc_region_find(service->regions, from->request.region);
    if (from->request.verb == XCCL_IPC_SHARE) {
        keep = answer_share(region, from->socket);
    } else {
        /* Senders leave room for the answers. One that has gone may have sent more: read on. */
        uint8_t status = (uint8_t)carry_out(service, region, from);
        size_t sent = 0;
        xccl_socket_send_some(from->socket, &status, 1, &sent);
    }
    pthread_mutex_unlock(&service->regions->lock);
    return keep;
}

static bool receive_part(client *from, void *part, size_t start, size_t bytes)
{
    size_t done = from->received - start;
    size_t received = 0;
    if (done < bytes && xccl_socket_receive_some(from->socket, (uint8_t *)part + done, bytes - done,
                                                 &received) != XCCL_OK)
        return false;
    from->received += received;
    return true;
}

/* Reads what has come of one request, and answers it once it is whole. False drops the client. */
static bool serve(xccl_ipc_service *service, client *from)
{
    const xccl_ipc_request *request = &from->request;
    if (!receive_part(from, &from->request, 0, sizeof *request))
        return false;
    if (from->received < sizeof *request)
        return true;
    if (request->verb == XCCL_IPC_WRITE) {
        if (!from->payload)
            from->payload = malloc(XCCL_IPC_MAX_PAYLOAD);
        if (!from->payload || request->amount > XCCL_IPC_MAX_PAYLOAD ||
            !receive_part(from, from->payload, sizeof *request, request->amount))
            return false;
        if (from->received < sizeof *request + request->amount)
            return true;
    } else if (request->verb != XCCL_IPC_SHARE && request->verb != XCCL_IPC_ADD) {
        return false;
    }
    from->received = 0;
    return answer(service, from);
}

static void drop_client(xccl_ipc_service *service, size_t index)
{
    xccl_socket_close(service->clients[index].socket);
    free(service->clients[index].payload);
    service->clients[index] = service->clients[--service->client_count];
}

static xccl_status admit_client(xccl_ipc_service *service)
{
    int socket = -1;
    uint64_t rank = 0;
    xccl_status status = xccl_gate_admit(service->gate, &socket, &rank);
    if (status != XCCL_OK || socket < 0)
        return status;
    if (service->client_count < MAX_CLIENTS)
        service->clients[service->client_count++] = (client){.socket = socket};
    else
        xccl_socket_close(socket);
    return XCCL_OK;
}

static void *run_service(void *argument)
{
    xccl_ipc_service *service = argument;
    enum { STOP, GATE, CLIENTS };
    struct pollfd events[CLIENTS + MAX_CLIENTS] = {
        [STOP] = {.fd = service->stop, .events = POLLIN},
        [GATE] = {.fd = xccl_gate_descriptor(service->gate), .events = POLLIN}};
    xccl_status status = XCCL_OK;
    while (status == XCCL_OK && !events[STOP].revents) {
        size_t count = service->client_count;
        for (size_t i = 0; i < count; i++)
            events[CLIENTS + i] = (struct pollfd){service->clients[i].socket, POLLIN, 0};
        if (poll(events, CLIENTS + count, -1) < 0) {
            if (errno != EINTR)
                status = xccl_fail_errno(errno, "the ipc service cannot poll its sockets");
            continue;
        }
        /* Backwards, because dropping a client moves the last one. */
        for (size_t i = count; i-- > 0;)
            if (events[CLIENTS + i].revents && !serve(service, &service->clients[i]))
                drop_client(service, i);
        if (events[GATE].revents)
            status = admit_client(service);
    }
    xccl_health_escalate(service->setup->health, status);
    return NULL;
}

static void free_service(xccl_ipc_service *service)
{
    xccl_gate_destroy(service->gate);
    while (service->client_count)
        drop_client(service, 0);
    xccl_copier_destroy(service->copier);
    if (service->stop >= 0)
        close(service->stop);
    free(service);
}

xccl_status xccl_ipc_service_start(const xccl_transport_setup *setup, xccl_ipc_regions *regions,
                                   xccl_ipc_service **out)
{
    xccl_ipc_service *service = calloc(1, sizeof *service);
    if (!service)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the ipc service");
    service->setup = setup;
    service->regions = regions;
    service->stop = eventfd(0, EFD_CLOEXEC);

    xccl_address address = xccl_ipc_address(&setup->secret, setup->rank);
    int listener = -1;
    xccl_status status = service->stop < 0
                             ? xccl_fail_errno(errno, "cannot make the ipc service's event")
                             : xccl_socket_listen(&address, &listener);
    if (status == XCCL_OK)
        status = xccl_gate_create(listener, &setup->secret, &service->gate);
    if (status == XCCL_OK)
        status = xccl_thread_start("xccl-ipc", run_service, service, &service->thread);
    if (status == XCCL_OK)
        *out = service;
    else
        free_service(service);
    return status;
}

void xccl_ipc_service_stop(xccl_ipc_service *service)
{
    if (!service)
        return;
    eventfd_write(service->stop, 1);
    pthread_join(service->thread, NULL);
    free_service(service);
}
