#include "channels/window.h"

#include "channels/switch_window.h"
#include "runtime/identity.h"

#include <xccl/switch_channel.h>

#include <stdlib.h>

struct xccl_window {
    struct xccl_windows *windows;
    uint32_t slot;
    uint32_t serial;
    bool is_retired; /* deregistered, but still mapped for queued kernels */
    int holders;     /* switch channels */
    xccl_views views;
    xccl_switch_window reach;
};

/* A registered window's range, apart from the rest so that a search reads little. */
typedef struct extent {
    uintptr_t start;
    size_t bytes;
    uint32_t slot;
    uint32_t serial;
    uint64_t identity;
} extent;

typedef struct xccl_windows {
    xccl_object object;
    xccl_piece *table;
    uint32_t latest_serial;
    uint64_t digest; /* the table's `retired` */
    xccl_multicast_state multicast;
    size_t count;
    extent extents[XCCL_MAX_WINDOWS];
    pthread_mutex_t lock; /* guards the rest, since any thread may synchronize, and so reap */
    int retired;
    xccl_window *slots[XCCL_MAX_WINDOWS];
} xccl_windows;

/* Only its address is taken here: it is device memory. */
static xccl_window_table *table_of(const xccl_windows *windows)
{
    return (xccl_window_table *)windows->table->words;
}

static void free_window(xccl_window *window)
{
    if (!window)
        return;
    xccl_switch_window_close(window->windows->object.comm, &window->reach);
    xccl_views_close(&window->views);
    free(window);
}

static void destroy_windows(xccl_object *object)
{
    xccl_windows *windows = (xccl_windows *)object;
    for (int slot = 0; slot < XCCL_MAX_WINDOWS; slot++)
        free_window(windows->slots[slot]);
    xccl_piece_give_back(object->comm->slabs, windows->table);
    xccl_multicast_pool_finish(&windows->multicast.pool);
    pthread_mutex_destroy(&windows->lock);
}

static xccl_status create_table(xccl_windows *windows)
{
    xccl_comm *comm = windows->object.comm;
    size_t bytes = sizeof(xccl_window_table);
    xccl_status status = xccl_piece_take(comm->slabs, XCCL_SLAB_DEVICE, bytes, &windows->table);
    return status == XCCL_OK ? xccl_memset(comm->config.device, table_of(windows), 0, bytes)
                             : status;
}

void xccl_windows_reap(xccl_comm *comm)
{
    /* Pairs with the release in xccl_window_register. */
    xccl_windows *windows = __atomic_load_n(&comm->windows, __ATOMIC_ACQUIRE);
    if (!windows)
        return;
    bool is_idle = false;
    pthread_mutex_lock(&windows->lock);
    if (windows->retired)
        xccl_order_is_idle(comm->order, &is_idle);
    for (int slot = 0; is_idle && slot < XCCL_MAX_WINDOWS; slot++) {
        xccl_window *window = windows->slots[slot];
        if (window && window->is_retired && !window->holders) {
            free_window(window);
            windows->slots[slot] = NULL;
            windows->retired--;
        }
    }
    pthread_mutex_unlock(&windows->lock);
}

static xccl_status choose_slot(xccl_windows *windows, uint32_t *out)
{
    uint32_t slot = 0;
    pthread_mutex_lock(&windows->lock);
    while (slot < XCCL_MAX_WINDOWS && windows->slots[slot])
        slot++;
    pthread_mutex_unlock(&windows->lock);
    if (slot == XCCL_MAX_WINDOWS)
        return xccl_fail(XCCL_UNSUPPORTED, "a communicator holds at most %d windows; %s",
                         XCCL_MAX_WINDOWS,
                         windows->count < XCCL_MAX_WINDOWS
                             ? "let its queued collectives end, to free the deregistered ones"
                             : "deregister one first");
    if (windows->latest_serial == UINT32_MAX)
        return xccl_fail(XCCL_UNSUPPORTED, "this communicator has used up its window serials");
    *out = slot;
    return XCCL_OK;
}

static xccl_status write_serial(const xccl_window *window, uint32_t serial)
{
    const xccl_windows *windows = window->windows;
    return xccl_memcpy(windows->object.comm->config.device,
                       &table_of(windows)->serials[window->slot], &serial, sizeof serial);
}

/* Each rank learns where the others have mapped its buffer, and enters that in its table. */
static xccl_status enter_in_table(xccl_comm *comm, const xccl_window *window)
{
    uint64_t addresses[XCCL_MAX_LOCAL_RANKS];
    for (int local = 0; local < XCCL_MAX_LOCAL_RANKS; local++)
        addresses[local] = (uintptr_t)window->views.of[local].address;
    void *gathered = NULL;
    xccl_status status = xccl_comm_gather(comm, XCCL_OK, addresses, sizeof addresses, &gathered);
    if (status != XCCL_OK)
        return status;
    uint64_t(*all)[XCCL_MAX_LOCAL_RANKS] = gathered;
    for (int local = 0; local < comm->topology.local_size; local++)
        addresses[local] = all[xccl_comm_local_peer(comm, local)][comm->topology.local_rank];
    free(gathered);

    status = xccl_memcpy(comm->config.device, table_of(window->windows)->views[window->slot],
                         addresses, sizeof addresses);
    const void *reach = window->reach.on_device->words;
    if (status == XCCL_OK)
        status = xccl_memcpy(comm->config.device,
                             (void *)&table_of(window->windows)->switches[window->slot],
                             (const void *)&reach, sizeof reach);
    /* If this fails elsewhere the serial stays behind, but no place ever names it. */
    if (status == XCCL_OK)
        status = write_serial(window, window->serial);
    return xccl_comm_agree(comm, status);
}

static void add_window(xccl_windows *windows, xccl_window *window, void *pointer, size_t bytes)
{
    windows->latest_serial = window->serial;
    windows->extents[windows->count++] =
        (extent){(uintptr_t)pointer, bytes, window->slot, window->serial,
                 xccl_allocation_identity(windows->object.comm->config.device, pointer)};
    pthread_mutex_lock(&windows->lock);
    windows->slots[window->slot] = window;
    pthread_mutex_unlock(&windows->lock);
}

static xccl_status open_window(xccl_windows *windows, void *pointer, size_t bytes,
                               xccl_window **out)
{
    xccl_comm *comm = windows->object.comm;
    xccl_window *window = calloc(1, sizeof *window);
    if (!window)
        return xccl_comm_agree(comm, xccl_fail(XCCL_NO_MEMORY, "no memory for a window"));
    window->windows = windows;
    window->serial = windows->latest_serial + 1;
    xccl_status status = windows->table ? XCCL_OK : create_table(windows);
    if (status == XCCL_OK)
        status = choose_slot(windows, &window->slot);
    status = xccl_views_open(comm, status, pointer, bytes, &window->views);
    if (status == XCCL_OK)
        status = xccl_switch_window_open(comm, &windows->multicast, &window->views, &window->reach);
    if (status == XCCL_OK)
        status = enter_in_table(comm, window);
    if (status != XCCL_OK) {
        free_window(window);
        return status;
    }
    add_window(windows, window, pointer, bytes);
    *out = window;
    return XCCL_OK;
}

xccl_status xccl_window_register(xccl_comm *comm, void *pointer, size_t bytes, xccl_window **out)
{
    if (!comm)
        return xccl_fail_null(__func__, "comm");
    if (!out)
        return xccl_comm_agree(comm, xccl_fail_null(__func__, "out"));
    xccl_windows_reap(comm);
    if (comm->windows)
        return open_window(comm->windows, pointer, bytes, out);

    xccl_windows *windows = xccl_object_create(comm, sizeof *windows, destroy_windows);
    if (!windows)
        return xccl_comm_agree(comm, XCCL_NO_MEMORY);
    pthread_mutex_init(&windows->lock, NULL);
    xccl_multicast_pool_init(&windows->multicast.pool, comm);
    xccl_status status = open_window(windows, pointer, bytes, out);
    if (xccl_object_publish(windows, status))
        __atomic_store_n(&comm->windows, windows, __ATOMIC_RELEASE);
    return status;
}

xccl_status xccl_window_deregister(xccl_window *window)
{
    if (!window)
        return XCCL_OK;
    xccl_windows *windows = window->windows;
    xccl_comm *comm = windows->object.comm;
    /* Kernels that start after these two writes leave the window alone. The serial goes first: a
     * digest that counts the window as retired must never vouch for it. */
    uint64_t digest = windows->digest + xccl_name_mix(0, window->serial);
    xccl_status status = write_serial(window, 0);
    if (status == XCCL_OK)
        status =
            xccl_memcpy(comm->config.device, &table_of(windows)->retired, &digest, sizeof digest);
    if (status != XCCL_OK)
        return xccl_comm_fail(comm, status);
    windows->digest = digest;
    size_t index = 0;
    while (windows->extents[index].slot != window->slot)
        index++;
    windows->extents[index] = windows->extents[--windows->count];

    /* The caller may free its buffer now. No kernel needs this rank's own registration. */
    xccl_view *own = &window->views.of[comm->topology.local_rank];
    xccl_object_release(own->memory);
    own->memory = NULL;
    pthread_mutex_lock(&windows->lock);
    window->is_retired = true;
    windows->retired++;
    pthread_mutex_unlock(&windows->lock);
    xccl_windows_reap(comm);
    return XCCL_OK;
}

xccl_status xccl_window_peer(const xccl_window *window, int peer, void **pointer, size_t *bytes)
{
    if (!window || !pointer)
        return xccl_fail_null(__func__, window ? "pointer" : "window");
    const xccl_comm *comm = window->windows->object.comm;
    if (peer < 0 || peer >= comm->topology.size || !xccl_comm_shares_host(comm, peer))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "peer %d is not a rank of this host", peer);
    const xccl_view *view = &window->views.of[comm->topology.local_rank_of[peer]];
    *pointer = view->address;
    if (bytes)
        *bytes = view->bytes;
    return XCCL_OK;
}

const xccl_window_table *xccl_comm_windows(const xccl_comm *comm)
{
    return comm && comm->windows ? table_of(comm->windows) : NULL;
}

/* The program may have freed the buffer, and got new memory at its address. The peers would go on
 * reading and writing the old. */
static bool is_same_memory(const xccl_comm *comm, const extent *window)
{
    return !window->identity ||
           window->identity ==
               xccl_allocation_identity(comm->config.device, (const void *)window->start);
}

xccl_window_place xccl_window_find(const xccl_comm *comm, const void *pointer, size_t bytes)
{
    const xccl_windows *windows = comm ? comm->windows : NULL;
    for (size_t i = 0; windows && i < windows->count; i++) {
        const extent *window = &windows->extents[i];
        /* A pointer below the start wraps to an offset past any end. */
        uint64_t offset = (uintptr_t)pointer - window->start;
        if (window->bytes && xccl_range_holds(window->bytes, offset, bytes) &&
            is_same_memory(comm, window))
            return (xccl_window_place){offset, window->slot, window->serial};
    }
    return (xccl_window_place){0};
}

bool xccl_comm_has_multicast(const xccl_comm *comm)
{
    return comm && comm->windows && comm->windows->multicast.is_used;
}

xccl_comm *xccl_window_comm(const xccl_window *window)
{
    return window->windows->object.comm;
}

xccl_status xccl_window_check_same(const xccl_window *window)
{
    xccl_comm *comm = xccl_window_comm(window);
    void *gathered = NULL;
    xccl_status status =
        xccl_comm_gather(comm, XCCL_OK, &window->serial, sizeof window->serial, &gathered);
    const uint32_t *serials = gathered;
    for (int rank = 1; status == XCCL_OK && rank < comm->topology.size; rank++)
        if (serials[rank] != serials[0])
            status = xccl_fail(XCCL_MISMATCH, "ranks 0 and %d passed different windows", rank);
    free(gathered);
    return status;
}

static void count_holders(xccl_window *window, int change)
{
    pthread_mutex_lock(&window->windows->lock);
    window->holders += change;
    pthread_mutex_unlock(&window->windows->lock);
}

const xccl_switch_window *xccl_window_hold(xccl_window *window)
{
    window->reach.has_had_channel = true;
    count_holders(window, 1);
    return &window->reach;
}

void xccl_window_let_go(xccl_window *window)
{
    count_holders(window, -1);
}
