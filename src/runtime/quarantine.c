#include "runtime/quarantine.h"

#include "platform/error.h"
#include "platform/socket.h"

#include <xccl/device.h>
#include <xccl/handles.h>

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

/* How often writers are looked for: while a caller waits for them, and while nobody does. */
static const uint64_t waiting_period_ns = 20000000;
static const double idle_period_seconds = 1;

typedef struct writer {
    int rank;
    bool has_address;
    xccl_address address;
} writer;

struct xccl_exposure {
    xccl_quarantine *quarantine;
    uintptr_t start;
    size_t bytes; /* 0 once forgotten */
    uint32_t ways;
    bool is_destroyed;
    LIST_ENTRY(xccl_exposure) link;
};

struct xccl_quarantine {
    bool has_begun;
    bool is_abandoned;
    size_t network_count; /* of exposures to the network that have not ended */
    int writer_count;
    writer writers[XCCL_MAX_LOCAL_RANKS];
    xccl_deadline next_look;
    LIST_HEAD(, xccl_exposure) exposures;
    LIST_ENTRY(xccl_quarantine) link;
};

/* Guards all of the above. Never held while blocking. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, xccl_quarantine) quarantines;

/* Whether any is in force, so that other calls need not take the lock. */
static atomic_bool any_in_force;

static bool is_in_force(const xccl_quarantine *quarantine)
{
    return quarantine->has_begun &&
           (quarantine->writer_count > 0 || quarantine->network_count > 0) &&
           !LIST_EMPTY(&quarantine->exposures);
}

static bool overlaps(const xccl_exposure *exposure, uintptr_t start, size_t bytes)
{
    if (exposure->bytes == 0 || bytes == 0)
        return false;
    return start < exposure->start ? exposure->start - start < bytes
                                   : start - exposure->start < exposure->bytes;
}

static void free_exposure(xccl_exposure *exposure)
{
    LIST_REMOVE(exposure, link);
    free(exposure);
}

/* Frees the quarantines that have no more use, and unlocks. */
static void tidy_and_unlock(void)
{
    bool any = false;
    for (xccl_quarantine *each = LIST_FIRST(&quarantines), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        any |= is_in_force(each);
        if (!each->is_abandoned || is_in_force(each))
            continue;
        for (xccl_exposure *exposure = LIST_FIRST(&each->exposures), *after; exposure;
             exposure = after) {
            after = LIST_NEXT(exposure, link);
            free(exposure);
        }
        LIST_REMOVE(each, link);
        free(each);
    }
    atomic_store(&any_in_force, any);
    pthread_mutex_unlock(&lock);
}

xccl_status xccl_quarantine_create(xccl_quarantine **out)
{
    xccl_quarantine *quarantine = calloc(1, sizeof *quarantine);
    if (!quarantine)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to note what peers can write");
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&quarantines, quarantine, link);
    pthread_mutex_unlock(&lock);
    *out = quarantine;
    return XCCL_OK;
}

void xccl_quarantine_abandon(xccl_quarantine *quarantine)
{
    if (!quarantine)
        return;
    pthread_mutex_lock(&lock);
    quarantine->is_abandoned = true;
    tidy_and_unlock();
}

void xccl_quarantine_add_writer(xccl_quarantine *quarantine, int rank, const xccl_address *address)
{
    pthread_mutex_lock(&lock);
    quarantine->writers[quarantine->writer_count++] =
        (writer){rank, address != NULL, address ? *address : (xccl_address){0}};
    pthread_mutex_unlock(&lock);
}

static void remove_writer(xccl_quarantine *quarantine, int index)
{
    quarantine->writers[index] = quarantine->writers[--quarantine->writer_count];
}

static void clear_writer(xccl_quarantine *quarantine, int rank, bool only_far)
{
    pthread_mutex_lock(&lock);
    for (int i = quarantine->writer_count; i-- > 0;)
        if (quarantine->writers[i].rank == rank &&
            !(only_far && quarantine->writers[i].has_address))
            remove_writer(quarantine, i);
    tidy_and_unlock();
}

void xccl_quarantine_clear_writer(xccl_quarantine *quarantine, int rank)
{
    clear_writer(quarantine, rank, false);
}

void xccl_quarantine_clear_far_writer(xccl_quarantine *quarantine, int rank)
{
    clear_writer(quarantine, rank, true);
}

void xccl_quarantine_begin(xccl_quarantine *quarantine)
{
    pthread_mutex_lock(&lock);
    quarantine->has_begun = true;
    tidy_and_unlock();
}

xccl_status xccl_exposure_create(xccl_quarantine *quarantine, const void *pointer, size_t bytes,
                                 uint32_t ways, xccl_exposure **out)
{
    xccl_exposure *exposure = malloc(sizeof *exposure);
    if (!exposure)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to note what peers can write");
    *exposure = (xccl_exposure){
        .quarantine = quarantine, .start = (uintptr_t)pointer, .bytes = bytes, .ways = ways};
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&quarantine->exposures, exposure, link);
    quarantine->network_count += (ways & XCCL_EXPOSED_TO_NETWORK) != 0;
    tidy_and_unlock();
    *out = exposure;
    return XCCL_OK;
}

void xccl_exposure_destroy(xccl_exposure *exposure)
{
    if (!exposure)
        return;
    pthread_mutex_lock(&lock);
    exposure->is_destroyed = true;
    exposure->quarantine->network_count -= (exposure->ways & XCCL_EXPOSED_TO_NETWORK) != 0;
    exposure->ways &= ~(uint32_t)XCCL_EXPOSED_TO_NETWORK;
    if (!exposure->ways || !is_in_force(exposure->quarantine) || exposure->bytes == 0)
        free_exposure(exposure);
    tidy_and_unlock();
}

void xccl_quarantine_forget(const void *pointer, size_t bytes)
{
    pthread_mutex_lock(&lock);
    for (xccl_quarantine *each = LIST_FIRST(&quarantines); each; each = LIST_NEXT(each, link)) {
        for (xccl_exposure *exposure = LIST_FIRST(&each->exposures), *next; exposure;
             exposure = next) {
            next = LIST_NEXT(exposure, link);
            if (!overlaps(exposure, (uintptr_t)pointer, bytes))
                continue;
            exposure->bytes = 0;
            if (exposure->is_destroyed)
                free_exposure(exposure);
        }
    }
    tidy_and_unlock();
}

/* Only a refusal proves it: a stopped writer's backlog may be full, and this process may be out of
 * descriptors. */
static bool has_gone(const writer *peer)
{
    int socket = -1;
    bool is_refused = peer->has_address &&
                      xccl_socket_connect_start(&peer->address, &socket) != XCCL_OK &&
                      errno == ECONNREFUSED;
    xccl_socket_close(socket);
    return is_refused;
}

static void look_for_writers(xccl_quarantine *quarantine)
{
    xccl_saved_error error;
    xccl_error_save(&error);
    for (int i = quarantine->writer_count; i-- > 0;)
        if (has_gone(&quarantine->writers[i]))
            remove_writer(quarantine, i);
    quarantine->next_look = xccl_deadline_after(idle_period_seconds);
    xccl_error_restore(&error);
}

/* Whether an exposure that has all of `ways` overlaps the range. */
static bool covers(const xccl_quarantine *quarantine, const void *pointer, size_t bytes,
                   uint32_t ways)
{
    const xccl_exposure *exposure = LIST_FIRST(&quarantine->exposures);
    while (exposure &&
           !((exposure->ways & ways) == ways && overlaps(exposure, (uintptr_t)pointer, bytes)))
        exposure = LIST_NEXT(exposure, link);
    return exposure != NULL;
}

/* A rank that may still write to the range, or one of these. */
enum { NOBODY = -1, OTHER_HOSTS = -2 };

static int find_writer(const void *pointer, size_t bytes)
{
    int rank = NOBODY;
    pthread_mutex_lock(&lock);
    for (xccl_quarantine *each = LIST_FIRST(&quarantines); each; each = LIST_NEXT(each, link)) {
        if (!is_in_force(each))
            continue;
        bool is_covered = covers(each, pointer, bytes, 0);
        if (is_covered || xccl_deadline_passed(each->next_look))
            look_for_writers(each);
        if (is_covered && each->writer_count > 0)
            rank = each->writers[0].rank;
        else if (is_covered && covers(each, pointer, bytes, XCCL_EXPOSED_TO_NETWORK))
            rank = OTHER_HOSTS;
    }
    tidy_and_unlock();
    return rank;
}

static xccl_status refuse(const void *pointer, size_t bytes, int rank)
{
    if (rank == OTHER_HOSTS)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "the %zu bytes at %p are in quarantine: they are registered with a "
                         "communicator that failed, whose ranks on other hosts can still write to "
                         "them. Destroy that communicator first",
                         bytes, pointer);
    return xccl_fail(XCCL_INVALID_USAGE,
                     "the %zu bytes at %p are in quarantine: rank %d of a communicator that "
                     "failed can still write to them. Use another buffer, or wait until that "
                     "rank has destroyed the communicator or its process has ended",
                     bytes, pointer, rank);
}

xccl_status xccl_quarantine_wait(const void *pointer, size_t bytes, double seconds)
{
    if (isnan(seconds))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the seconds are not a number", __func__);
    if (!atomic_load(&any_in_force))
        return XCCL_OK;
    xccl_deadline deadline = xccl_deadline_after(seconds);
    int rank = NOBODY;
    while ((rank = find_writer(pointer, bytes)) != NOBODY) {
        if (seconds == 0 || xccl_deadline_passed(deadline))
            return refuse(pointer, bytes, rank);
        xccl_sleep_ns(waiting_period_ns);
    }
    return XCCL_OK;
}
