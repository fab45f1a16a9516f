#include "turns.h"

#include <xccl/error.h>

#include <stdlib.h>

#define NONE SIZE_MAX

/* How far the members with one id have come. */
typedef struct progress {
    size_t most;   /* launches that any has taken */
    size_t fewest; /* that any has taken that has some left */
    bool is_held;  /* one's next launch must wait for another's on its stream */
} progress;

typedef struct queue {
    size_t head; /* the member's first launch that has not had its turn, or NONE */
    size_t taken;
    size_t first_peer;  /* the first member with the same id */
    progress peers;     /* kept in that one */
    bool is_one_stream; /* all streams of its device count as one */
} queue;

typedef struct entry {
    size_t next;  /* of the same member, or NONE */
    size_t after; /* the launch before it on its stream, or NONE */
    bool is_taken;
} entry;

typedef struct schedule {
    const xccl_group_member *members;
    size_t member_count;
    const xccl_group_launch *launches;
    size_t count;
    queue *queues;
    entry *entries;
} schedule;

/* CUDA orders it with the other streams. 1 is CU_STREAM_LEGACY. */
static bool is_default(xccl_stream stream)
{
    return (uintptr_t)stream <= 1;
}

static void fill_queues(schedule *self)
{
    for (size_t member = 0; member < self->member_count; member++) {
        size_t first = 0;
        while (self->members[first].comm_id != self->members[member].comm_id)
            first++;
        self->queues[member] = (queue){.head = NONE, .first_peer = first};
    }
    for (size_t i = self->count; i-- > 0;) {
        size_t member = self->launches[i].member;
        self->entries[i].next = self->queues[member].head;
        self->queues[member].head = i;
        if (!is_default(self->launches[i].stream) || self->queues[member].is_one_stream)
            continue;
        for (size_t other = 0; other < self->member_count; other++)
            self->queues[other].is_one_stream |=
                self->members[other].device == self->members[member].device;
    }
}

static size_t earlier_on_stream(const schedule *self, size_t index)
{
    const xccl_group_launch *launch = &self->launches[index];
    for (size_t i = index; i-- > 0;) {
        const xccl_group_launch *other = &self->launches[i];
        if (self->members[other->member].device == self->members[launch->member].device &&
            (other->stream == launch->stream || self->queues[launch->member].is_one_stream))
            return i;
    }
    return NONE;
}

static bool may_go(const schedule *self, const queue *mine)
{
    size_t after = self->entries[mine->head].after;
    return after == NONE || self->entries[after].is_taken;
}

static void survey(schedule *self)
{
    for (queue *mine = self->queues; mine < self->queues + self->member_count; mine++) {
        progress *peers = &self->queues[mine->first_peer].peers;
        mine->peers = (progress){.fewest = NONE};
        if (mine->taken > peers->most)
            peers->most = mine->taken;
        if (mine->head != NONE && mine->taken < peers->fewest)
            peers->fewest = mine->taken;
        peers->is_held |= mine->head != NONE && !may_go(self, mine);
    }
}

/* The lower, the sooner. First comes a launch that a peer's kernel already waits for, then one that
 * all peers can follow at once. Only where there is neither may a rank run ahead. */
static size_t delay_of(const schedule *self, const queue *mine)
{
    const progress *peers = &self->queues[mine->first_peer].peers;
    size_t lead = mine->taken - peers->fewest;
    if (lead == 0 && mine->taken < peers->most)
        return 0;
    return lead == 0 && !peers->is_held ? 1 : 2 + lead;
}

/* Among equals, the earliest launch. The earliest of all may always go. */
static queue *choose(schedule *self)
{
    survey(self);
    queue *chosen = NULL;
    size_t best = 0;
    for (queue *mine = self->queues; mine < self->queues + self->member_count; mine++) {
        if (mine->head == NONE || !may_go(self, mine))
            continue;
        size_t delay = delay_of(self, mine);
        if (!chosen || delay < best || (delay == best && mine->head < chosen->head)) {
            chosen = mine;
            best = delay;
        }
    }
    return chosen;
}

static void list_turns(schedule *self, size_t *order)
{
    fill_queues(self);
    for (size_t i = 0; i < self->count; i++)
        self->entries[i].after = earlier_on_stream(self, i);
    for (queue *mine; (mine = choose(self)); mine->taken++) {
        *order++ = mine->head;
        self->entries[mine->head].is_taken = true;
        mine->head = self->entries[mine->head].next;
    }
}

xccl_status xccl_take_turns(const xccl_group_member *members, size_t member_count,
                            const xccl_group_launch *launches, size_t count, size_t *order)
{
    schedule self = {.members = members,
                     .member_count = member_count,
                     .launches = launches,
                     .count = count,
                     .queues = calloc(member_count, sizeof(queue)),
                     .entries = calloc(count, sizeof(entry))};
    xccl_status status = XCCL_OK;
    if (self.queues && self.entries)
        list_turns(&self, order);
    else
        status = xccl_fail(XCCL_NO_MEMORY, "no memory to order a group of %zu launches", count);
    free(self.entries);
    free(self.queues);
    return status;
}
