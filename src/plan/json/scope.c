#include "scope.h"

#include <string.h>

enum { MOST_RANKS = 64 }; /* of the format */

static int32_t read_rank(const xccl_plan_scope *scope, const xccl_field *field, const char *key)
{
    return (int32_t)xccl_field_index(field, key, (uint32_t)scope->plan->info.ranks, "ranks");
}

static xccl_plan_medium read_medium(const xccl_field *field, const char *key)
{
    return (xccl_plan_medium)xccl_field_choice(field, key, XCCL_PLAN_MEDIUM_NAMES);
}

static void read_group(const xccl_plan_scope *scope, const xccl_field *field, xccl_plan_group *out)
{
    xccl_field ranks = xccl_field_member(field, "ranks");
    out->size = xccl_field_length(&ranks, 1, MOST_RANKS);
    out->ranks = xccl_field_allocate(field, out->size, sizeof *out->ranks);
    for (uint32_t i = 0; i < out->size && xccl_field_ok(field); i++) {
        xccl_field member = xccl_field_item(&ranks, i);
        out->ranks[i] = read_rank(scope, &member, NULL);
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (out->ranks[earlier] == out->ranks[i])
                xccl_field_refuse(&member, "rank %d is listed twice", out->ranks[i]);
    }
}

/* The list in an entry of "channels" that has one element for each channel. */
static xccl_field channels_of(const xccl_field *entry, xccl_plan_medium *medium)
{
    *medium = read_medium(entry, "channel_type");
    return xccl_field_member(entry, *medium == XCCL_PLAN_SWITCH ? "rank_groups" : "connected_to");
}

static void read_channel_entry(xccl_plan_scope *scope, const xccl_field *entry,
                               uint32_t *ordinals[XCCL_PLAN_SWITCH])
{
    xccl_plan_rank *rank = &scope->plan->ranks[scope->rank];
    xccl_plan_medium medium;
    xccl_field list = channels_of(entry, &medium);
    uint32_t count = xccl_field_length(&list, 0, XCCL_PLAN_MAX_ENTRIES);
    for (uint32_t i = 0; i < count && xccl_field_ok(entry); i++) {
        xccl_field item = xccl_field_item(&list, i);
        if (medium != XCCL_PLAN_SWITCH) {
            int32_t peer = read_rank(scope, &item, NULL);
            rank->channels[medium][rank->channel_count[medium]++] =
                (xccl_plan_channel){.peer = peer, .ordinal = ordinals[medium][peer]++};
            continue;
        }
        bool old_style = !xccl_field_member(entry, "buffer_type").value &&
                         xccl_field_member(entry, "buff").value;
        xccl_plan_group *group = &scope->groups[scope->group_count++];
        group->buffer = (uint8_t)xccl_field_choice(entry, old_style ? "buff" : "buffer_type",
                                                   XCCL_PLAN_BUFFER_NAMES);
        read_group(scope, &item, group);
    }
}

static void read_channels(xccl_plan_scope *scope, const xccl_field *gpu)
{
    xccl_field list = xccl_field_member(gpu, "channels");
    uint32_t entries = xccl_field_length_if_any(&list, XCCL_PLAN_MAX_ENTRIES);
    size_t totals[XCCL_PLAN_MEDIA] = {0};
    for (uint32_t i = 0; i < entries; i++) {
        xccl_field entry = xccl_field_item(&list, i);
        xccl_plan_medium medium;
        xccl_field channels = channels_of(&entry, &medium);
        totals[medium] += xccl_field_length(&channels, 0, XCCL_PLAN_MAX_ENTRIES);
        if (totals[medium] > XCCL_PLAN_MAX_ENTRIES)
            xccl_field_refuse(&list, "has more than %d of one type", XCCL_PLAN_MAX_ENTRIES);
    }
    uint32_t *ordinals[XCCL_PLAN_SWITCH];
    for (int medium = 0; medium < XCCL_PLAN_SWITCH; medium++) {
        scope->plan->ranks[scope->rank].channels[medium] =
            xccl_field_allocate(gpu, totals[medium], sizeof(xccl_plan_channel));
        ordinals[medium] =
            xccl_field_allocate(gpu, (size_t)scope->plan->info.ranks, sizeof(uint32_t));
    }
    scope->groups = xccl_field_allocate(gpu, totals[XCCL_PLAN_SWITCH], sizeof *scope->groups);
    for (uint32_t i = 0; i < entries && xccl_field_ok(gpu); i++) {
        xccl_field entry = xccl_field_item(&list, i);
        read_channel_entry(scope, &entry, ordinals);
    }
}

static void read_remotes(xccl_plan_scope *scope, const xccl_field *gpu)
{
    xccl_field list = xccl_field_member(gpu, "remote_buffers");
    scope->remote_count = xccl_field_length_if_any(&list, XCCL_PLAN_MAX_ENTRIES);
    scope->remotes = xccl_field_allocate(gpu, scope->remote_count, sizeof *scope->remotes);
    for (uint32_t i = 0; i < scope->remote_count && xccl_field_ok(gpu); i++) {
        xccl_field entry = xccl_field_item(&list, i);
        xccl_plan_remote *remote = &scope->remotes[i];
        remote->rank = read_rank(scope, &entry, "rank");
        remote->buffer = (uint8_t)xccl_field_choice(&entry, "type", XCCL_PLAN_BUFFER_NAMES);
        xccl_field media = xccl_field_member(&entry, "access_channel_types");
        for (uint32_t left = xccl_field_length(&media, 0, XCCL_PLAN_MAX_LIST); left > 0; left--) {
            xccl_field medium = xccl_field_item(&media, left - 1);
            remote->reached_by[read_medium(&medium, NULL)] = true;
        }
    }
}

void xccl_plan_scope_enter_rank(xccl_plan_scope *scope, const xccl_field *gpu)
{
    read_channels(scope, gpu);
    read_remotes(scope, gpu);

    xccl_plan_rank *rank = &scope->plan->ranks[scope->rank];
    xccl_field list = xccl_field_member(gpu, "semaphores");
    rank->semaphore_count = xccl_field_length_if_any(&list, XCCL_PLAN_MAX_ENTRIES);
    rank->semaphores = xccl_field_allocate(gpu, rank->semaphore_count, sizeof *rank->semaphores);
    for (uint32_t i = 0; i < rank->semaphore_count && xccl_field_ok(gpu); i++) {
        xccl_field entry = xccl_field_item(&list, i);
        rank->semaphores[i] = (uint32_t)xccl_field_number(&entry, "init_value", 0, INT32_MAX);
    }
}

/* A block's lists of channels and of remote buffers have one shape. */
typedef struct selection {
    const char *key;
    const char *medium_key;
    const char *numbers_key;
    const char *what;
    uint32_t limits[XCCL_PLAN_MEDIA];
} selection;

static void read_selection(const xccl_field *block, const selection *shape, xccl_plan_numbers *out)
{
    memset(out, 0, XCCL_PLAN_MEDIA * sizeof *out);
    xccl_field list = xccl_field_member(block, shape->key);
    uint32_t entries = xccl_field_length_if_any(&list, XCCL_PLAN_MAX_LIST);
    for (uint32_t i = 0; i < entries; i++) {
        xccl_field entry = xccl_field_item(&list, i);
        xccl_plan_medium medium = read_medium(&entry, shape->medium_key);
        xccl_field numbers = xccl_field_member(&entry, shape->numbers_key);
        xccl_plan_numbers before = out[medium];
        uint32_t added = xccl_field_length(&numbers, 0, XCCL_PLAN_MAX_ENTRIES - before.count);
        uint32_t *all = xccl_field_allocate(block, before.count + added, sizeof *all);
        if (!all)
            return;
        if (before.count)
            memcpy(all, before.of, before.count * sizeof *all);
        for (uint32_t k = 0; k < added; k++) {
            xccl_field number = xccl_field_item(&numbers, k);
            all[before.count + k] =
                xccl_field_index(&number, NULL, shape->limits[medium], shape->what);
        }
        out[medium] = (xccl_plan_numbers){before.count + added, all};
    }
}

void xccl_plan_scope_enter_block(xccl_plan_scope *scope, const xccl_field *block)
{
    const uint32_t *counts = scope->plan->ranks[scope->rank].channel_count;
    selection channels = {"channels",
                          "channel_type",
                          "channel_ids",
                          "the rank's channels of this type",
                          {counts[XCCL_PLAN_MEMORY], counts[XCCL_PLAN_PORT], scope->group_count}};
    selection remotes = {"remote_buffer_refs",
                         "access_channel_type",
                         "remote_buffer_ids",
                         "the rank's remote_buffers",
                         {scope->remote_count, scope->remote_count, scope->remote_count}};
    read_selection(block, &channels, scope->block_channels);
    read_selection(block, &remotes, scope->block_remotes);
}
