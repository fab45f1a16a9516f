#include "bootstrap/late_ranks.h"

#include "platform/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const uint64_t pause_ns = 10000000;

/* One rank's knowledge of a failed meeting. */
typedef struct witness {
    struct witness *next;
    atomic_int owners; /* the list and the thread */
    int stop;          /* the cancel word of `patience` */
    xccl_patience patience;
    xccl_meeting meeting;
    xccl_greeting failed;
    int standby_count;
    int standbys[XCCL_MAX_RANKS];
} witness;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static witness *first;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void watch_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static void let_go(witness *self)
{
    if (atomic_fetch_sub(&self->owners, 1) == 1)
        free(self);
}

/* A standby takes one byte to mean that the address has a new owner, and a bare close to mean that
 * it should take over. */
static void release_standbys(const witness *self, bool has_new_owner)
{
    for (int i = 0; i < self->standby_count; i++) {
        size_t sent = 0;
        if (has_new_owner)
            (void)xccl_socket_send_some(self->standbys[i], "", 1, &sent);
        xccl_socket_close(self->standbys[i]);
    }
}

static void greet_callers(witness *self, int listener)
{
    xccl_entrance *entrance = NULL;
    xccl_status status =
        xccl_entrance_create(listener, &self->meeting.key, &self->failed, &entrance);
    bool has_new_owner = false;
    while (status == XCCL_OK && !has_new_owner) {
        xccl_caller caller = {.socket = -1};
        status = xccl_socket_wait(xccl_entrance_descriptor(entrance), POLLIN, self->patience);
        if (status == XCCL_OK)
            status = xccl_patience_check(self->patience);
        if (status == XCCL_OK)
            status = xccl_entrance_admit(entrance, &caller);
        if (caller.socket < 0)
            continue;
        has_new_owner = caller.label == XCCL_CALLER_ROOT;
        if (caller.label == XCCL_CALLER_STANDBY && self->standby_count < XCCL_MAX_RANKS)
            self->standbys[self->standby_count++] = caller.socket;
        else
            xccl_socket_close(caller.socket);
    }
    xccl_entrance_destroy(entrance);
    release_standbys(self, has_new_owner);
}

/* Waits for the holder of the address to end. False if there is nothing to take over. */
static bool stand_by(const witness *self)
{
    xccl_greeting greeting;
    int socket = -1;
    char new_owner;
    xccl_status status =
        xccl_entrance_call(&self->meeting.root, &self->meeting.key, XCCL_CALLER_STANDBY,
                           self->patience, &greeting, &socket);
    if (status == XCCL_OK && greeting.meeting == self->failed.meeting)
        status = xccl_socket_receive(socket, &new_owner, 1, self->patience);
    xccl_socket_close(socket);
    return status == XCCL_PEER_FAILED;
}

static void *run(void *argument)
{
    witness *self = argument;
    while (xccl_patience_check(self->patience) == XCCL_OK) {
        int listener = -1;
        if (xccl_meeting_listen(&self->meeting, &listener) == XCCL_OK) {
            greet_callers(self, listener);
            break;
        }
        if (errno != EADDRINUSE || !stand_by(self))
            break;
        xccl_sleep_ns(pause_ns);
    }
    let_go(self);
    return NULL;
}

void xccl_late_ranks_tell(const xccl_meeting *meeting, const xccl_greeting *failed)
{
    witness *self = calloc(1, sizeof *self);
    if (!self)
        return;
    atomic_init(&self->owners, 2);
    self->patience = xccl_patience_for(meeting->options.timeout_seconds, &self->stop);
    self->meeting = *meeting;
    self->failed = *failed;
    pthread_once(&once, watch_forks);
    lock();
    self->next = first;
    first = self;
    unlock();

    xccl_exit_prepare();
    pthread_t thread;
    if (xccl_socket_can_listen_at(meeting->root) &&
        xccl_thread_start("xccl-late-ranks", run, self, &thread) == XCCL_OK)
        pthread_detach(thread);
    else
        let_go(self);
}

uint64_t xccl_late_ranks_stop_telling(const xccl_meeting *meeting)
{
    pthread_once(&once, watch_forks);
    lock();
    witness **place = &first;
    while (*place && ((*place)->meeting.rank != meeting->rank ||
                      memcmp(&(*place)->meeting.root, &meeting->root, sizeof meeting->root) != 0))
        place = &(*place)->next;
    witness *found = *place;
    if (found)
        *place = found->next;
    unlock();
    if (!found)
        return 0;
    uint64_t failed = found->failed.meeting;
    __atomic_store_n(&found->stop, 1, __ATOMIC_RELAXED);
    let_go(found);
    return failed;
}
