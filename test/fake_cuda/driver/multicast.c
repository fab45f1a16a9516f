#include "multicast.h"

#include "controls.h"
#include "memory.h"
#include "refusal.h"
#include "slots.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BINDINGS = 4096, RECOMMENDED_GRANULARITY = 512 << 20 };

typedef struct binding {
    uint64_t version; /* of the object when it was made; 0 once it is unbound */
    int gpu;
    size_t offset;
    size_t bytes;
    fake_locator memory;
    size_t memory_offset;
} binding;

typedef struct shared_object {
    pthread_mutex_t lock;
    int devices;
    atomic_int joined;
    bool members[FAKE_MOST_GPUS];
    int slot;  /* taken by the first binding, and kept until the last is gone */
    int bound; /* how many there are */
    _Atomic uint64_t version;
    int count; /* of the entries that were ever used */
    binding bindings[MOST_BINDINGS];
} shared_object;

_Static_assert(sizeof(shared_object) <= FAKE_PAGE_BYTES, "it fits the smallest object's memfd");

/* This process's mapping of a binding. */
typedef struct view {
    binding of;
    fake_allocation *memory;
    uint8_t *address;
    bool is_own; /* bound through this handle */
} view;

struct fake_multicast {
    size_t bytes;
    shared_object *shared;
    int slot_holder;  /* a descriptor, or -1 */
    uint64_t version; /* that `views` shows */
    int count;
    view views[MOST_BINDINGS];
};

static _Thread_local int bindings_of_thread;

FAKE_EXPORT fake_gpus_bindings_call fake_gpus_bindings;

int fake_gpus_bindings(void)
{
    return bindings_of_thread;
}

static void lock(shared_object *shared)
{
    if (pthread_mutex_lock(&shared->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&shared->lock);
}

static uint8_t *map_bytes(const fake_allocation *allocation, size_t offset, size_t bytes)
{
    uint8_t *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, allocation->descriptor,
                            (off_t)(FAKE_HEADER_BYTES + offset));
    fake_require(address != MAP_FAILED, "a mapping");
    return address;
}

static void close_view(view *closed)
{
    if (closed->address)
        munmap(closed->address, closed->of.bytes);
    if (closed->memory)
        fake_allocation_release(closed->memory);
    *closed = (view){0};
}

/* The memory of a process that has gone before this one looked reads as zero. */
static void open_view(view *opened, const binding *of)
{
    opened->of = *of;
    if (fake_allocation_open(&of->memory, &opened->memory) == CUDA_SUCCESS) {
        opened->address = map_bytes(opened->memory, of->memory_offset, of->bytes);
        return;
    }
    opened->address =
        mmap(NULL, of->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fake_require(opened->address != MAP_FAILED, "a mapping");
}

static void drop_slot(fake_multicast *multicast)
{
    if (multicast->slot_holder >= 0)
        close(multicast->slot_holder);
    multicast->slot_holder = -1;
}

/* Under both locks. */
static void catch_up(fake_multicast *multicast)
{
    const shared_object *shared = multicast->shared;
    for (int i = 0; i < shared->count; i++) {
        if (multicast->views[i].of.version == shared->bindings[i].version)
            continue;
        close_view(&multicast->views[i]);
        if (shared->bindings[i].version)
            open_view(&multicast->views[i], &shared->bindings[i]);
    }
    multicast->count = shared->count;
    multicast->version = shared->version;
}

static void lock_and_catch_up(fake_multicast *multicast)
{
    lock(multicast->shared);
    catch_up(multicast);
    pthread_mutex_unlock(&multicast->shared->lock);
}

void fake_multicast_open(fake_allocation *allocation)
{
    fake_multicast *multicast = fake_new(sizeof *multicast);
    multicast->bytes = allocation->header.bytes;
    multicast->shared = (shared_object *)map_bytes(allocation, 0, sizeof(shared_object));
    multicast->slot_holder = -1;
    allocation->multicast = multicast;
}

void fake_multicast_close(fake_multicast *multicast)
{
    for (int i = 0; i < multicast->count; i++)
        close_view(&multicast->views[i]);
    drop_slot(multicast);
    munmap(multicast->shared, sizeof *multicast->shared);
    free(multicast);
}

bool fake_multicast_has(const fake_multicast *multicast, int gpu)
{
    return multicast->shared->members[gpu];
}

void fake_multicast_await_members(fake_multicast *multicast)
{
    while (multicast->shared->joined < multicast->shared->devices) {
        pthread_mutex_unlock(&fake_lock);
        usleep(1000);
        pthread_mutex_lock(&fake_lock);
    }
    lock_and_catch_up(multicast);
}

bool fake_multicast_resolve(fake_multicast *multicast, size_t offset,
                            uint64_t *words[FAKE_MOST_GPUS])
{
    pthread_mutex_lock(&fake_lock);
    if (multicast->version != multicast->shared->version)
        lock_and_catch_up(multicast);
    int found = 0;
    for (const view *next = multicast->views; next < multicast->views + multicast->count; next++) {
        if (offset - next->of.offset < next->of.bytes) {
            words[next->of.gpu] = (uint64_t *)(next->address + (offset - next->of.offset));
            found++;
        }
    }
    pthread_mutex_unlock(&fake_lock);
    return found == multicast->shared->devices;
}

static CUresult check_properties(const CUmulticastObjectProp *properties)
{
    if (!fake_the_machine.multicast)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (properties->flags || properties->numDevices < 2 ||
        properties->numDevices > (unsigned)fake_the_machine.gpus)
        return CUDA_ERROR_INVALID_VALUE;
    return fake_check_handle_types(properties->handleTypes);
}

CUresult fake_MulticastGetGranularity(size_t *bytes, const CUmulticastObjectProp *properties,
                                      CUmulticastGranularity_flags option)
{
    FAKE_ENTER();
    FAKE_TRY(fake_refusal("cuMulticastGetGranularity"));
    FAKE_TRY(check_properties(properties));
    *bytes = option == CU_MULTICAST_GRANULARITY_MINIMUM ? FAKE_PAGE_BYTES : RECOMMENDED_GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult fake_MulticastCreate(CUmemGenericAllocationHandle *out,
                              const CUmulticastObjectProp *properties)
{
    FAKE_ENTER();
    FAKE_TRY(fake_refusal("cuMulticastCreate"));
    FAKE_TRY(check_properties(properties));
    if (properties->size == 0 || properties->size % FAKE_PAGE_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    fake_header header = {
        .bytes = properties->size, .gpu = -1, .handle_types = (unsigned)properties->handleTypes};
    fake_allocation *allocation = NULL;
    FAKE_TRY(fake_allocation_create(header, &allocation));
    shared_object *shared = allocation->multicast->shared;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->lock, &attributes);
    shared->devices = (int)properties->numDevices;
    *out = fake_allocation_hand_out(allocation);
    return CUDA_SUCCESS;
}

static CUresult find(CUmemGenericAllocationHandle handle, fake_multicast **out)
{
    fake_allocation *allocation = NULL;
    FAKE_TRY(fake_allocation_find(handle, &allocation));
    *out = allocation->multicast;
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult fake_MulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device)
{
    FAKE_ENTER();
    FAKE_TRY(fake_refusal("cuMulticastAddDevice"));
    fake_multicast *multicast = NULL;
    int gpu = 0;
    FAKE_TRY(find(handle, &multicast));
    FAKE_TRY(fake_gpu_of(device, &gpu));
    shared_object *shared = multicast->shared;
    lock(shared);
    bool has_room = !shared->members[gpu] && shared->joined < shared->devices;
    shared->members[gpu] |= has_room;
    shared->joined += has_room;
    pthread_mutex_unlock(&shared->lock);
    return has_room ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult add_binding(fake_multicast *multicast, binding wanted)
{
    shared_object *shared = multicast->shared;
    int place = shared->count;
    for (int i = shared->count; i-- > 0;) {
        const binding *other = &shared->bindings[i];
        if (!other->version)
            place = i;
        else if (other->gpu == wanted.gpu && other->offset < wanted.offset + wanted.bytes &&
                 wanted.offset < other->offset + other->bytes)
            return CUDA_ERROR_INVALID_VALUE;
    }
    if (multicast->slot_holder < 0)
        multicast->slot_holder =
            shared->bound ? fake_slot_share(shared->slot) : fake_slot_take(&shared->slot);
    if (multicast->slot_holder < 0 || place == MOST_BINDINGS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    wanted.version = shared->version + 1;
    shared->bindings[place] = wanted;
    shared->count += place == shared->count;
    shared->bound++;
    bindings_of_thread++;
    shared->version++;
    catch_up(multicast);
    /* The view keeps the memory alive, so it is what others must look for. */
    view *own = &multicast->views[place];
    fake_require(own->memory, "a descriptor");
    shared->bindings[place].memory = fake_allocation_locate(own->memory);
    own->is_own = true;
    return CUDA_SUCCESS;
}

static CUresult bind_memory(CUmemGenericAllocationHandle handle, size_t offset,
                            const fake_allocation *memory, size_t memory_offset, size_t bytes)
{
    fake_allocation *object = NULL;
    fake_multicast *multicast = NULL;
    FAKE_TRY(fake_allocation_find(handle, &object));
    FAKE_TRY(find(handle, &multicast));
    fake_multicast_await_members(multicast);
    bool stays_private = object->header.handle_types && !memory->header.handle_types;
    if (memory->multicast || stays_private || !fake_multicast_has(multicast, memory->header.gpu) ||
        bytes == 0 || (offset | memory_offset | bytes) % FAKE_PAGE_BYTES ||
        offset + bytes > multicast->bytes || memory_offset + bytes > memory->header.bytes)
        return CUDA_ERROR_INVALID_VALUE;
    lock(multicast->shared);
    CUresult result = add_binding(multicast, (binding){.gpu = memory->header.gpu,
                                                       .offset = offset,
                                                       .bytes = bytes,
                                                       .memory = fake_allocation_locate(memory),
                                                       .memory_offset = memory_offset});
    pthread_mutex_unlock(&multicast->shared->lock);
    return result;
}

CUresult fake_MulticastBindMem(CUmemGenericAllocationHandle handle, size_t offset,
                               CUmemGenericAllocationHandle memory_handle, size_t memory_offset,
                               size_t bytes, unsigned long long flags)
{
    FAKE_ENTER();
    FAKE_TRY(fake_refusal("cuMulticastBindMem"));
    fake_allocation *memory = NULL;
    FAKE_TRY(fake_allocation_find(memory_handle, &memory));
    return flags ? CUDA_ERROR_INVALID_VALUE
                 : bind_memory(handle, offset, memory, memory_offset, bytes);
}

CUresult fake_MulticastBindAddr(CUmemGenericAllocationHandle handle, size_t offset,
                                CUdeviceptr address, size_t bytes, unsigned long long flags)
{
    FAKE_ENTER();
    FAKE_TRY(fake_refusal("cuMulticastBindAddr"));
    const fake_page *page = fake_mapping_at(fake_pointer(address));
    if (flags || !page || page->kind != FAKE_MAPPED)
        return CUDA_ERROR_INVALID_VALUE;
    return bind_memory(handle, offset, page->allocation, address - (uintptr_t)page->base, bytes);
}

/* Takes exactly what one call has bound. */
CUresult fake_MulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice device, size_t offset,
                              size_t bytes)
{
    FAKE_ENTER();
    fake_multicast *multicast = NULL;
    int gpu = 0;
    FAKE_TRY(find(handle, &multicast));
    FAKE_TRY(fake_gpu_of(device, &gpu));
    shared_object *shared = multicast->shared;
    CUresult result = CUDA_ERROR_INVALID_VALUE;
    lock(shared);
    for (binding *next = shared->bindings; next < shared->bindings + shared->count; next++) {
        if (next->version && next->gpu == gpu && next->offset == offset && next->bytes == bytes) {
            next->version = 0;
            shared->bound--;
            bindings_of_thread--;
            shared->version++;
            result = CUDA_SUCCESS;
        }
    }
    catch_up(multicast);
    bool has_own = false;
    for (int i = 0; i < multicast->count; i++)
        has_own |= multicast->views[i].is_own;
    if (!has_own)
        drop_slot(multicast);
    pthread_mutex_unlock(&shared->lock);
    return result;
}
