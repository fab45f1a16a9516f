#include "group.h"

#include "exchange/overlap.h"
#include "submit.h"
#include "turns.h"

#include <xccl/xccl.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct kept_call {
    xccl_collectives *state;
    xccl_call call;
    xccl_alltoallv_layout layout;
    size_t part; /* known once the group has ended */
} kept_call;

typedef struct group {
    size_t depth;
    kept_call *calls;
    size_t count;
    size_t capacity;
    size_t dropped; /* calls whose communicator was destroyed */
} group;

/* What a group asks of one communicator. */
typedef struct part {
    const group *whole;
    xccl_collectives *state;
    xccl_transfer *transfers;
    size_t transfer_count;
    bool needs_all_peers;
    bool needs_links; /* that the collectives across hosts have yet to make */

    xccl_status (*step)(struct part *part);
    pthread_t thread;
    bool has_thread;
    xccl_status status;
    char message[512];
} part;

static _Thread_local group current;

bool xccl_group_is_open(void)
{
    return current.depth > 0;
}

xccl_status xccl_group_start(void)
{
    current.depth++;
    return XCCL_OK;
}

xccl_status xccl_group_keep(xccl_collectives *state, const xccl_call *call)
{
    if (current.count == current.capacity) {
        size_t capacity = current.capacity ? 2 * current.capacity : 4;
        kept_call *calls = realloc(current.calls, capacity * sizeof *calls);
        if (!calls)
            return xccl_fail(XCCL_NO_MEMORY, "no memory for a group of %zu calls", capacity);
        current.calls = calls;
        current.capacity = capacity;
    }
    kept_call *kept = &current.calls[current.count++];
    *kept = (kept_call){.state = state, .call = *call};
    if (call->collective == XCCL_ALLTOALLV)
        kept->layout = *call->layout;
    return XCCL_OK;
}

bool xccl_group_holds(const xccl_comm *comm)
{
    for (size_t i = 0; i < current.count; i++)
        if (current.calls[i].state->comm == comm)
            return true;
    return false;
}

void xccl_group_drop(const xccl_comm *comm)
{
    size_t count = 0;
    for (size_t i = 0; i < current.count; i++)
        if (current.calls[i].state->comm != comm)
            current.calls[count++] = current.calls[i];
    current.dropped += current.count - count;
    current.count = count;
}

static xccl_status launch_if_collective(const kept_call *kept)
{
    xccl_call call = kept->call;
    call.layout = call.collective == XCCL_ALLTOALLV ? &kept->layout : NULL;
    return xccl_is_transfer(call.collective) ? XCCL_OK : xccl_collective_launch(kept->state, &call);
}

static xccl_status launch_transfers(const part *mine)
{
    return mine->transfer_count
               ? xccl_collectives_transfer(mine->state, mine->transfers, mine->transfer_count)
               : XCCL_OK;
}

static xccl_status finish_transfers(const part *mine)
{
    if (mine->transfer_count == 0)
        return XCCL_OK;
    xccl_collectives *state = mine->state;
    xccl_status status =
        xccl_transfers_finish(&state->exchange, mine->transfers, mine->transfer_count);
    if (status != XCCL_OK)
        return xccl_comm_fail(state->comm, status);
    return state->exchange.machine.gpu ? XCCL_OK : xccl_comm_status(state->comm);
}

static xccl_status make_links(part *mine)
{
    xccl_status status = mine->needs_links ? xccl_network_connect(&mine->state->network) : XCCL_OK;
    return status == XCCL_OK ? XCCL_OK : xccl_comm_fail(mine->state->comm, status);
}

static xccl_status run_part(part *mine)
{
    xccl_status status = XCCL_OK;
    for (size_t i = 0; status == XCCL_OK && i < mine->whole->count; i++)
        if (mine->whole->calls[i].state == mine->state)
            status = launch_if_collective(&mine->whole->calls[i]);
    if (status == XCCL_OK)
        status = launch_transfers(mine);
    return status == XCCL_OK ? finish_transfers(mine) : status;
}

static void keep_outcome(part *mine, xccl_status status)
{
    mine->status = status;
    if (status != XCCL_OK)
        snprintf(mine->message, sizeof mine->message, "%s", xccl_last_error());
}

static void *take_step(void *pointer)
{
    part *mine = pointer;
    if (mine->status == XCCL_OK)
        keep_outcome(mine, mine->step(mine));
    return NULL;
}

/* For a step that blocks until peers take it: they may be this group's other communicators. */
static void step_together(part *parts, size_t count, xccl_status (*step)(part *))
{
    for (size_t i = count; i-- > 0;) {
        part *mine = &parts[i];
        mine->step = step;
        mine->has_thread = i > 0 && pthread_create(&mine->thread, NULL, take_step, mine) == 0;
        if (i > 0 && !mine->has_thread)
            xccl_comm_fail(mine->state->comm,
                           xccl_fail(XCCL_SYSTEM_ERROR,
                                     "a group cannot start a thread for each communicator"));
        if (!mine->has_thread)
            take_step(mine);
    }
    for (size_t i = 0; i < count; i++)
        if (parts[i].has_thread)
            pthread_join(parts[i].thread, NULL);
}

/* The launches of a group: its collectives, and then two for each part that has transfers. */
typedef struct agenda {
    xccl_group_member *members;
    xccl_group_launch *launches;
    const kept_call **calls; /* of the launches that are collectives */
    size_t *order;
    size_t collectives;
    size_t count;
} agenda;

/* Transfers on several streams are ordered as the default stream is: with all of their device. */
static xccl_stream stream_of_transfers(const part *mine)
{
    for (size_t i = 1; i < mine->transfer_count; i++)
        if (mine->transfers[i].stream != mine->transfers->stream)
            return NULL;
    return mine->transfers->stream;
}

static void list_launches(const group *whole, const part *parts, size_t count, agenda *list)
{
    for (const kept_call *kept = whole->calls; kept < whole->calls + whole->count; kept++) {
        if (xccl_is_transfer(kept->call.collective))
            continue;
        list->calls[list->count] = kept;
        list->launches[list->count++] = (xccl_group_launch){kept->part, kept->call.stream};
    }
    list->collectives = list->count;
    for (size_t i = 0; i < count; i++) {
        const xccl_comm *comm = parts[i].state->comm;
        list->members[i] = (xccl_group_member){xccl_comm_id(comm), xccl_comm_device(comm)};
        for (int half = 0; half < 2 && parts[i].transfer_count; half++)
            list->launches[list->count++] = (xccl_group_launch){i, stream_of_transfers(&parts[i])};
    }
}

static xccl_status launch_listed(const agenda *list, size_t index, const part *mine)
{
    if (index < list->collectives)
        return launch_if_collective(list->calls[index]);
    return (index - list->collectives) % 2 == 0 ? launch_transfers(mine) : finish_transfers(mine);
}

/* A communicator that fails stops no other, whose peers would take its next call for the one that
 * was dropped. */
static xccl_status launch_all(const group *whole, part *parts, size_t count, agenda *list)
{
    list_launches(whole, parts, count, list);
    xccl_status status =
        xccl_take_turns(list->members, count, list->launches, list->count, list->order);
    for (size_t turn = 0; status == XCCL_OK && turn < list->count; turn++) {
        part *mine = &parts[list->launches[list->order[turn]].member];
        if (mine->status == XCCL_OK)
            keep_outcome(mine, launch_listed(list, list->order[turn], mine));
    }
    return status;
}

static void launch_in_turns(const group *whole, part *parts, size_t count)
{
    size_t most = whole->count + count;
    agenda list = {.members = malloc(count * sizeof *list.members),
                   .launches = calloc(most, sizeof *list.launches),
                   .calls = calloc(most, sizeof *list.calls),
                   .order = calloc(most, sizeof *list.order)};
    xccl_status status =
        list.members && list.launches && list.calls && list.order
            ? launch_all(whole, parts, count, &list)
            : xccl_fail(XCCL_NO_MEMORY, "no memory to run a group of %zu calls", whole->count);
    for (size_t i = 0; status != XCCL_OK && i < count; i++)
        keep_outcome(&parts[i], xccl_comm_fail(parts[i].state->comm, status));
    free(list.order);
    free(list.calls);
    free(list.launches);
    free(list.members);
}

static void launch_parts(const group *whole, part *parts, size_t count)
{
    bool needs_links = false;
    bool launches_block = false;
    for (size_t i = 0; i < count; i++) {
        needs_links |= parts[i].needs_links;
        launches_block |= !parts[i].state->exchange.machine.gpu && !xccl_host_is_recording();
    }
    if (launches_block || needs_links)
        step_together(parts, count, launches_block ? run_part : make_links);
    if (!launches_block)
        launch_in_turns(whole, parts, count);
}

/* New peers connect while the kernels run: one may come only after another has had its data. */
static xccl_status run(const group *whole, part *parts, size_t count)
{
    for (part *mine = parts; mine < parts + count; mine++)
        keep_outcome(mine, xccl_exchange_reach(&mine->state->exchange, mine->transfers,
                                               mine->transfer_count, mine->needs_all_peers,
                                               xccl_pipes_connect_start));
    if (count > 1)
        launch_parts(whole, parts, count);
    else if (parts->status == XCCL_OK)
        keep_outcome(parts, run_part(parts));
    for (part *mine = parts; mine < parts + count; mine++) {
        xccl_status status = xccl_pipes_connect_finish(mine->state->exchange.pipes);
        if (mine->status == XCCL_OK)
            keep_outcome(mine, status);
    }
    for (size_t i = 0; i < count; i++)
        if (parts[i].status != XCCL_OK)
            return xccl_fail(parts[i].status, "%s", parts[i].message);
    return XCCL_OK;
}

/* Numbers the communicators in the order in which the calls first name them, and counts them. */
static size_t number_parts(group *whole)
{
    size_t count = 0;
    for (size_t i = 0; i < whole->count; i++) {
        size_t after = i;
        while (after > 0 && whole->calls[after - 1].state != whole->calls[i].state)
            after--;
        whole->calls[i].part = after > 0 ? whole->calls[after - 1].part : count++;
    }
    return count;
}

static bool lacks_links(const kept_call *kept)
{
    xccl_collectives *state = kept->state;
    return xccl_comm_topology(state->comm)->hosts > 1 && !state->network.links.proxy &&
           !xccl_is_transfer(kept->call.collective);
}

static xccl_status gather(part *mine, xccl_transfer *transfers)
{
    mine->transfers = transfers;
    for (size_t i = 0; i < mine->whole->count; i++) {
        const kept_call *kept = &mine->whole->calls[i];
        if (kept->state != mine->state)
            continue;
        mine->needs_all_peers |= kept->call.collective == XCCL_ALLTOALLV;
        mine->needs_links |= lacks_links(kept);
        if (!xccl_is_transfer(kept->call.collective))
            continue;
        transfers[mine->transfer_count] = xccl_transfer_of(&kept->call);
        transfers[mine->transfer_count++].comm = mine->state->comm;
    }
    return xccl_transfers_prepare(mine->state->comm, transfers, mine->transfer_count);
}

static xccl_status divide_and_run(const group *whole, part *parts, size_t count,
                                  xccl_transfer *transfers)
{
    for (size_t i = 0; i < whole->count; i++)
        parts[whole->calls[i].part].state = whole->calls[i].state;
    size_t transfer_count = 0;
    xccl_status status = XCCL_OK;
    for (size_t i = 0; status == XCCL_OK && i < count; i++) {
        parts[i].whole = whole;
        status = gather(&parts[i], transfers + transfer_count);
        transfer_count += parts[i].transfer_count;
    }
    if (status == XCCL_OK)
        status = xccl_transfers_find_overlaps(transfers, transfer_count);
    for (part *mine = parts; status == XCCL_OK && mine < parts + count; mine++)
        status =
            xccl_transfers_stage(&mine->state->exchange, mine->transfers, mine->transfer_count);
    return status == XCCL_OK ? run(whole, parts, count) : status;
}

static xccl_status run_group(group *whole)
{
    size_t communicators = number_parts(whole);
    if (communicators == 0)
        return XCCL_OK;
    part *parts = calloc(communicators, sizeof *parts);
    xccl_transfer *transfers = malloc(whole->count * sizeof *transfers);
    xccl_status status =
        parts && transfers
            ? divide_and_run(whole, parts, communicators, transfers)
            : xccl_fail(XCCL_NO_MEMORY, "no memory to run a group of %zu calls", whole->count);
    free(transfers);
    free(parts);
    return status;
}

xccl_status xccl_group_end(void)
{
    if (current.depth == 0)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "xccl_group_end: this thread has no group; call xccl_group_start first");
    if (--current.depth > 0)
        return XCCL_OK;
    group whole = current;
    current = (group){0};
    xccl_status status = run_group(&whole);
    free(whole.calls);
    if (status == XCCL_OK && whole.dropped)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "xccl_group_end: %zu of the calls did not run, because their communicator "
                         "was destroyed; end the group first",
                         whole.dropped);
    return status;
}

xccl_status xccl_group_discard(void)
{
    free(current.calls);
    current = (group){.depth = current.depth};
    return xccl_group_end();
}
