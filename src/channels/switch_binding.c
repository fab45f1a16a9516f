#include "channels/switch_binding.h"

#include "core/exposure.h"

#include <stdlib.h>

/* What each rank tells the others. Sets have a bit for each object or range. */
typedef struct holdings {
    uint64_t lead;  /* bytes from the start of the first page to the buffer */
    uint64_t bytes; /* of its pages */
    uint64_t objects;
    uint64_t ranges[XCCL_POOL_RANGES / 64];
} holdings;

/* All ranks' holdings together. Every host lays its pool out alike, and so takes the same steps. */
typedef struct consensus {
    uint64_t bytes; /* the most */
    uint64_t open_everywhere;
    uint64_t open_anywhere;
    uint64_t held_anywhere[XCCL_POOL_RANGES / 64];
} consensus;

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

void xccl_multicast_pool_init(xccl_multicast_pool *pool, xccl_comm *comm)
{
    pool->comm = comm;
    pthread_mutex_init(&pool->lock, NULL);
}

void xccl_multicast_pool_finish(xccl_multicast_pool *pool)
{
    pthread_mutex_destroy(&pool->lock);
}

static void unbind(xccl_multicast_pool *pool, xccl_pool_range *range)
{
    if (range->bound_bytes)
        pool->comm->multicast->unbind(&pool->objects[range->object], range->offset,
                                      range->bound_bytes);
    range->bound_bytes = 0;
}

/* The slot is free once every rank has closed the object. */
static void close_idle_objects(xccl_multicast_pool *pool)
{
    bool is_busy[XCCL_POOL_OBJECTS] = {false};
    for (int i = 0; i < XCCL_POOL_RANGES; i++)
        is_busy[pool->ranges[i].object] |= pool->ranges[i].is_held;
    for (int i = 0; i < XCCL_POOL_RANGES; i++)
        if (!is_busy[pool->ranges[i].object])
            pool->ranges[i].bound_bytes = 0;
    for (int i = 0; i < XCCL_POOL_OBJECTS; i++) {
        if (!is_busy[i] && pool->objects[i].address) {
            pool->comm->multicast->close(&pool->objects[i]);
            pool->objects[i] = (xccl_multicast){0};
        }
    }
}

static void begin_opening(xccl_multicast_pool *pool, holdings *mine)
{
    pthread_mutex_lock(&pool->lock);
    pool->is_opening = true;
    for (int i = 0; i < XCCL_POOL_OBJECTS; i++)
        mine->objects |= (uint64_t)(pool->objects[i].address != NULL) << i;
    for (int i = 0; i < XCCL_POOL_RANGES; i++)
        mine->ranges[i / 64] |= (uint64_t)pool->ranges[i].is_held << i % 64;
    pthread_mutex_unlock(&pool->lock);
}

static void end_opening(xccl_multicast_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->is_opening = false;
    close_idle_objects(pool);
    pthread_mutex_unlock(&pool->lock);
}

static consensus merge(const holdings *all, int ranks)
{
    consensus merged = {.open_everywhere = UINT64_MAX};
    for (const holdings *next = all; next < all + ranks; next++) {
        merged.bytes = next->bytes > merged.bytes ? next->bytes : merged.bytes;
        merged.open_everywhere &= next->objects;
        merged.open_anywhere |= next->objects;
        for (int i = 0; i < XCCL_POOL_RANGES / 64; i++)
            merged.held_anywhere[i] |= next->ranges[i];
    }
    return merged;
}

static void reclaim_ranges(xccl_multicast_pool *pool, const consensus *merged)
{
    pthread_mutex_lock(&pool->lock);
    for (int i = 0; i < XCCL_POOL_RANGES; i++) {
        if (!(merged->held_anywhere[i / 64] >> i % 64 & 1)) {
            unbind(pool, &pool->ranges[i]);
            pool->ranges[i] = (xccl_pool_range){0};
        }
    }
    pthread_mutex_unlock(&pool->lock);
}

static xccl_status compare_leads(const xccl_multicast_pool *pool, const holdings *all)
{
    const xccl_topology *topology = &pool->comm->topology;
    for (int rank = 0; rank < topology->size; rank++) {
        int first = topology->by_host[topology->host_start[topology->host_of[rank]]];
        if (all[rank].lead != all[first].lead)
            return xccl_fail(XCCL_UNSUPPORTED,
                             "the buffers of ranks %d and %d lie at different offsets in their "
                             "pages of %zu bytes",
                             first, rank, pool->sizes.granularity);
    }
    return XCCL_OK;
}

/* Moves `wanted` to the first gap of its object. Only the thread that opens bindings changes what
 * this reads. */
static bool find_gap(const xccl_multicast_pool *pool, xccl_pool_range *wanted)
{
    const xccl_pool_sizes *sizes = &pool->sizes;
    size_t alignment =
        wanted->bytes >= sizes->recommended ? sizes->recommended : sizes->granularity;
    wanted->offset = 0;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (int i = 0; i < XCCL_POOL_RANGES; i++) {
            const xccl_pool_range *other = &pool->ranges[i];
            size_t end = other->offset + other->bytes;
            if (other->object == wanted->object && wanted->offset < end &&
                other->offset < wanted->offset + wanted->bytes) {
                wanted->offset = round_up(end, alignment);
                has_moved = true;
            }
        }
    }
    return wanted->offset + wanted->bytes <= sizes->object_bytes;
}

/* Finds room in an object that all ranks have open, or else opens another. */
static xccl_status find_room(xccl_multicast_pool *pool, const consensus *merged,
                             xccl_pool_range *wanted)
{
    for (wanted->object = 0; wanted->object < XCCL_POOL_OBJECTS; wanted->object++)
        if (merged->open_everywhere >> wanted->object & 1 && find_gap(pool, wanted))
            return XCCL_OK;
    for (wanted->object = 0; wanted->object < XCCL_POOL_OBJECTS; wanted->object++)
        if (!(merged->open_anywhere >> wanted->object & 1) && find_gap(pool, wanted))
            return xccl_switch_object_open(pool->comm, pool->sizes.recommended,
                                           pool->sizes.object_bytes,
                                           &pool->objects[wanted->object]);
    return xccl_fail(XCCL_UNSUPPORTED,
                     "the communicator's %d multicast objects have no room for %zu bytes",
                     XCCL_POOL_OBJECTS, wanted->bytes);
}

static xccl_status bind_pages(xccl_multicast_pool *pool, const consensus *merged, uint8_t *pages,
                              size_t bytes, xccl_pool_range **out)
{
    xccl_pool_range *entry = pool->ranges;
    while (entry < pool->ranges + XCCL_POOL_RANGES && entry->bytes)
        entry++;
    if (entry == pool->ranges + XCCL_POOL_RANGES)
        return xccl_fail(XCCL_UNSUPPORTED, "the ranks still hold %d windows with multicast",
                         XCCL_POOL_RANGES);
    xccl_pool_range range = {.bytes = merged->bytes, .is_held = true};
    xccl_status status = find_room(pool, merged, &range);
    if (status != XCCL_OK)
        return status;
    status = pool->comm->multicast->bind(&pool->objects[range.object], range.offset, pages, bytes);
    range.bound_bytes = status == XCCL_OK ? bytes : 0;
    status = xccl_comm_agree(pool->comm, status);
    if (status != XCCL_OK) {
        unbind(pool, &range);
        return status;
    }
    pthread_mutex_lock(&pool->lock);
    *entry = range;
    pthread_mutex_unlock(&pool->lock);
    *out = entry;
    return XCCL_OK;
}

xccl_status xccl_binding_open(xccl_multicast_pool *pool, uint8_t *buffer, size_t bytes,
                              xccl_binding *out)
{
    xccl_comm *comm = pool->comm;
    holdings mine = {.lead = (uintptr_t)buffer % pool->sizes.granularity};
    mine.bytes = round_up(mine.lead + bytes, pool->sizes.granularity);
    uint8_t *pages = (uint8_t *)((uintptr_t)buffer - mine.lead);
    void *all = NULL;
    xccl_pool_range *range = NULL;
    begin_opening(pool, &mine);
    xccl_status status = xccl_comm_gather(comm, XCCL_OK, &mine, sizeof mine, &all);
    if (status == XCCL_OK) {
        consensus merged = merge(all, comm->topology.size);
        reclaim_ranges(pool, &merged);
        status = bytes ? comm->multicast->check(comm->config.device, pages, mine.bytes)
                       : xccl_fail(XCCL_UNSUPPORTED, "a buffer is empty");
        status = xccl_comm_agree(comm, status);
        if (status == XCCL_OK)
            status = compare_leads(pool, all);
        if (status == XCCL_OK)
            status = bind_pages(pool, &merged, pages, mine.bytes, &range);
    }
    free(all);
    end_opening(pool);
    if (range)
        *out = (xccl_binding){pool, range,
                              pool->objects[range->object].address + range->offset + mine.lead};
    return status;
}

void xccl_binding_close(xccl_binding *binding, bool may_be_running)
{
    xccl_multicast_pool *pool = binding->pool;
    if (!pool)
        return;
    bool is_quiet = !may_be_running && !xccl_comm_has_failed(pool->comm);
    pthread_mutex_lock(&pool->lock);
    binding->range->is_held = false;
    if (is_quiet)
        unbind(pool, binding->range);
    if (!pool->is_opening)
        close_idle_objects(pool);
    pthread_mutex_unlock(&pool->lock);
    *binding = (xccl_binding){0};
}
