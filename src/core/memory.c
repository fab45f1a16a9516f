#include "core/memory.h"

#include "core/exposure.h"
#include "runtime/span.h"
#include "transport/ipc.h"

#include <string.h>

static void destroy_memory(xccl_object *object)
{
    xccl_memory *memory = (xccl_memory *)object;
    for (int kind = 0; kind < XCCL_TRANSPORT_SLOTS; kind++) {
        const xccl_transport_table *table = object->comm->carriers[kind].table;
        if (memory->targets[kind])
            table->detach(memory->targets[kind]);
        if (memory->registrations[kind])
            table->deregister_range(memory->registrations[kind]);
    }
    xccl_comm_end_exposure(object->comm, memory->exposure);
    pthread_mutex_destroy(&memory->lock);
}

static xccl_memory *create_memory(xccl_comm *comm, const xccl_memory_description *description)
{
    xccl_memory *memory = xccl_object_create(comm, sizeof *memory, destroy_memory);
    if (memory) {
        memory->description = *description;
        pthread_mutex_init(&memory->lock, NULL);
    }
    return memory;
}

static bool is_on_gpu(xccl_device *device, const void *pointer)
{
    if (xccl_device_get_info(device)->backend != XCCL_BACKEND_CUDA)
        return false;
    xccl_pointer_kind kind = xccl_pointer_locate(device, pointer);
    return kind == XCCL_POINTER_DEVICE || kind == XCCL_POINTER_OTHER_DEVICE;
}

xccl_status xccl_memory_open(xccl_comm *comm, void *pointer, size_t bytes, xccl_reach reach,
                             xccl_memory **out)
{
    if (!pointer && bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the pointer to a buffer of %zu bytes is NULL",
                         bytes);
    if (bytes > PTRDIFF_MAX || bytes > UINTPTR_MAX - (uintptr_t)pointer)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "a size of %zu bytes at %p overflows the address space", bytes, pointer);
    xccl_range range = {pointer, bytes, bytes && is_on_gpu(comm->config.device, pointer)};
    xccl_memory_description description = {.comm = comm->name,
                                           .bytes = bytes,
                                           .rank = comm->topology.rank,
                                           .on_gpu = range.on_gpu,
                                           .phase = (uint8_t)((uintptr_t)pointer % 8)};
    xccl_memory *memory = create_memory(comm, &description);
    if (!memory)
        return XCCL_NO_MEMORY;
    memory->is_registered = true;
    memory->pointer = pointer;

    for (int kind = 0; bytes && kind < XCCL_TRANSPORT_SLOTS; kind++) {
        const xccl_carrier *carrier = &comm->carriers[kind];
        if (!carrier->table || (reach == XCCL_REACH_THIS_HOST && kind != XCCL_TRANSPORT_IPC))
            continue;
        xccl_status status =
            carrier->table->register_range(carrier->transport, &range, &memory->registrations[kind],
                                           &memory->description.keys[kind]);
        if (status != XCCL_OK) {
            xccl_object_release(memory);
            return status;
        }
    }
    *out = memory;
    return XCCL_OK;
}

xccl_status xccl_memory_open_remote(xccl_comm *comm, const void *data, size_t bytes,
                                    xccl_memory **out)
{
    xccl_memory_description description;
    xccl_status status = xccl_memory_decode(data, bytes, &description);
    if (status != XCCL_OK)
        return status;
    if (description.comm != comm->name || description.rank >= comm->topology.size)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the serialised memory was registered on another communicator");
    xccl_memory *memory = create_memory(comm, &description);
    if (!memory)
        return XCCL_NO_MEMORY;
    *out = memory;
    return XCCL_OK;
}

xccl_status xccl_memory_attach(xccl_memory *memory, xccl_transport transport, void **target)
{
    /* Pairs with the release below. */
    *target = __atomic_load_n(&memory->targets[transport], __ATOMIC_ACQUIRE);
    if (*target)
        return XCCL_OK;

    const xccl_carrier *carrier = &memory->object.comm->carriers[transport];
    const xccl_memory_description *description = &memory->description;
    xccl_status status = XCCL_OK;
    pthread_mutex_lock(&memory->lock);
    *target = memory->targets[transport];
    if (!*target)
        status = carrier->table->attach(carrier->transport, description->rank,
                                        &description->keys[transport], description->bytes, target);
    if (status == XCCL_OK)
        __atomic_store_n(&memory->targets[transport], *target, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&memory->lock);
    return status;
}

xccl_status xccl_memory_check_local(const xccl_memory *local, const xccl_comm *comm)
{
    if (local->object.comm != comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the local memory is of another communicator");
    if (!local->is_registered)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the local memory was received from rank %d; pass one that "
                         "xccl_memory_register made",
                         local->description.rank);
    return XCCL_OK;
}

xccl_status xccl_memory_check_remote(const xccl_memory *remote, const xccl_comm *comm, int peer)
{
    if (remote->object.comm != comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the remote memory is of another communicator");
    if (remote->description.rank != peer)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the remote memory belongs to rank %d, but the peer is rank %d",
                         remote->description.rank, peer);
    return XCCL_OK;
}

/* Other processes write to ordinary host memory only through this one, which can stop them. */
static xccl_status expose(xccl_memory *memory)
{
    size_t bytes_left = 0;
    xccl_span *span = xccl_span_retain_at(memory->pointer, &bytes_left);
    bool is_mappable = span || memory->description.on_gpu;
    xccl_span_release(span);
    const xccl_comm *comm = memory->object.comm;
    uint32_t ways = is_mappable ? XCCL_EXPOSED_BY_MAPPING : 0;
    if (comm->topology.machines > 1)
        ways |= XCCL_EXPOSED_TO_NETWORK;
    return xccl_exposure_create(comm->quarantine, memory->pointer, memory->description.bytes, ways,
                                &memory->exposure);
}

xccl_status xccl_memory_open_for_program(xccl_comm *comm, void *pointer, size_t bytes,
                                         xccl_memory **out)
{
    xccl_memory *memory = NULL;
    xccl_status status = xccl_comm_check_quarantine(comm, pointer, bytes);
    if (status == XCCL_OK)
        status = xccl_memory_open(comm, pointer, bytes, XCCL_REACH_ALL_HOSTS, &memory);
    if (memory)
        status = expose(memory);
    if (status == XCCL_OK)
        *out = memory;
    else
        xccl_object_release(memory);
    return status;
}

xccl_status xccl_memory_register(xccl_comm *comm, void *pointer, size_t bytes, xccl_memory **out)
{
    if (!comm || !out)
        return xccl_fail_null(__func__, comm ? "out" : "comm");
    xccl_memory *memory = NULL;
    xccl_status status = xccl_memory_open_for_program(comm, pointer, bytes, &memory);
    if (xccl_object_publish(memory, status))
        *out = memory;
    return status;
}

xccl_status xccl_memory_destroy(xccl_memory *memory)
{
    xccl_object_withdraw(memory);
    return XCCL_OK;
}

xccl_status xccl_memory_serialize(const xccl_memory *memory, void *data, size_t capacity,
                                  size_t *bytes)
{
    if (!memory || !data || !bytes)
        return xccl_fail_null(__func__, !memory ? "memory" : !data ? "data" : "bytes");
    uint8_t encoded[XCCL_MEMORY_SERIALIZED_MAX];
    size_t length = xccl_memory_encode(&memory->description, encoded);
    if (length > capacity)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the serialised memory takes %zu bytes, but the capacity is %zu; "
                         "XCCL_MEMORY_SERIALIZED_MAX is always enough",
                         length, capacity);
    memcpy(data, encoded, length);
    *bytes = length;
    return XCCL_OK;
}

xccl_status xccl_memory_deserialize(xccl_comm *comm, const void *data, size_t bytes,
                                    xccl_memory **out)
{
    if (!comm || !data || !out)
        return xccl_fail_null(__func__, !comm ? "comm" : !data ? "data" : "out");
    xccl_memory *memory = NULL;
    xccl_status status = xccl_memory_open_remote(comm, data, bytes, &memory);
    if (xccl_object_publish(memory, status))
        *out = memory;
    return status;
}

xccl_status xccl_memory_send(const xccl_memory *memory, int peer, xccl_tag tag)
{
    if (!memory)
        return xccl_fail_null(__func__, "memory");
    xccl_comm *comm = memory->object.comm;
    xccl_status status = xccl_comm_check_peer(comm, peer);
    if (status != XCCL_OK)
        return status;
    uint8_t encoded[XCCL_MEMORY_SERIALIZED_MAX];
    size_t length = xccl_memory_encode(&memory->description, encoded);
    return xccl_comm_send(comm, peer, xccl_message_tag(XCCL_MESSAGE_MEMORY, tag), encoded, length);
}

xccl_status xccl_memory_recv(xccl_comm *comm, int peer, xccl_tag tag, xccl_memory **out)
{
    if (!comm || !out)
        return xccl_fail_null(__func__, comm ? "out" : "comm");
    uint8_t encoded[XCCL_MEMORY_SERIALIZED_MAX];
    size_t length = 0;
    xccl_status status = xccl_comm_recv(comm, peer, xccl_message_tag(XCCL_MESSAGE_MEMORY, tag),
                                        encoded, sizeof encoded, &length);
    return status == XCCL_OK ? xccl_memory_deserialize(comm, encoded, length, out) : status;
}

static xccl_status map_own(const xccl_memory *memory, void **out)
{
    xccl_device *device = memory->object.comm->config.device;
    if (xccl_pointer_locate(device, memory->pointer) == XCCL_POINTER_HOST)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "kernels cannot reach %p, which is pageable host memory; use xccl_alloc "
                         "or xccl_alloc_host",
                         (void *)memory->pointer);
    *out = memory->pointer;
    return XCCL_OK;
}

xccl_status xccl_memory_map(xccl_memory *memory, void **out)
{
    if (!memory || !out)
        return xccl_fail_null(__func__, memory ? "out" : "memory");
    if (!memory->description.bytes) {
        *out = NULL;
        return XCCL_OK;
    }
    if (memory->is_registered)
        return map_own(memory, out);
    if (!xccl_comm_shares_host(memory->object.comm, memory->description.rank))
        return xccl_fail(XCCL_UNSUPPORTED,
                         "the memory of rank %d cannot be mapped, because it is on another host",
                         memory->description.rank);
    void *target = NULL;
    xccl_status status = xccl_memory_attach(memory, XCCL_TRANSPORT_IPC, &target);
    return status == XCCL_OK ? xccl_ipc_map(target, out) : status;
}

size_t xccl_memory_bytes(const xccl_memory *memory)
{
    return memory ? memory->description.bytes : 0;
}

int xccl_memory_rank(const xccl_memory *memory)
{
    return memory ? memory->description.rank : -1;
}
