/* An operation's operands, resolved to ranks and buffers and checked against their bounds. */
#include "scope.h"

#include <ctype.h>
#include <string.h>

typedef struct operand_list {
    uint32_t count;
    xccl_plan_operand of[XCCL_PLAN_MAX_LIST];
} operand_list;

static void add_operand(const xccl_plan_scope *scope, const xccl_field *field, int32_t rank,
                        xccl_plan_chunks chunks, operand_list *list)
{
    const xccl_plan *plan = scope->plan;
    xccl_plan_chunks whole = xccl_plan_whole(plan, rank, chunks.buffer);
    uint32_t end = chunks.index + chunks.count;
    if (end > whole.count)
        xccl_field_refuse(
            field, "out of bounds: index %u and size %u, but the %s of rank %d has %u chunks",
            chunks.index, chunks.count, xccl_plan_buffer_name(chunks.buffer), rank, whole.count);
    if (chunks.packets && chunks.buffer != XCCL_PLAN_SCRATCH)
        xccl_field_refuse(field, "holds packets, so it must lie in scratch");
    if (chunks.packets && !plan->doubles_for_packets && 2 * end > whole.count)
        xccl_field_refuse(field, "out of bounds: packets take twice the room; set protocol to LL");
    if (chunks.packets && plan->alignment % 4)
        xccl_field_refuse(field, "holds packets, so buffer_alignment must be a multiple of 4");
    chunks.buffer = whole.buffer;
    chunks.index += whole.index;
    list->of[list->count++] = (xccl_plan_operand){rank, chunks};
}

static void read_remote(const xccl_plan_scope *scope, const xccl_field *field,
                        xccl_plan_medium medium, xccl_plan_chunks chunks, operand_list *list)
{
    xccl_plan_numbers numbers = scope->block_remotes[medium];
    uint32_t position = xccl_field_index(field, "buffer_id", numbers.count,
                                         "the block's remote buffers of this channel type");
    if (!xccl_field_ok(field))
        return;
    const xccl_plan_remote *remote = &scope->remotes[numbers.of[position]];
    if (!remote->reached_by[medium])
        xccl_field_refuse(field, "remote_buffers[%u] lacks this type in its access_channel_types",
                          numbers.of[position]);
    chunks.buffer = remote->buffer;
    add_operand(scope, field, remote->rank, chunks, list);
}

/* The number at `key` is a position among the block's switch channels. */
static void read_switch(const xccl_plan_scope *scope, const xccl_field *field, const char *key,
                        xccl_plan_chunks chunks, operand_list *list)
{
    xccl_plan_numbers numbers = scope->block_channels[XCCL_PLAN_SWITCH];
    uint32_t position = xccl_field_index(field, key, numbers.count, "the block's switch channels");
    if (!xccl_field_ok(field))
        return;
    const xccl_plan_group *group = &scope->groups[numbers.of[position]];
    chunks.buffer = group->buffer;
    for (uint32_t i = 0; i < group->size; i++)
        add_operand(scope, field, group->ranks[i], chunks, list);
}

static void read_operand(const xccl_plan_scope *scope, const xccl_field *field, int letter,
                         xccl_plan_medium medium, operand_list *list)
{
    xccl_plan_chunks chunks = {.packets = isupper(letter)};
    chunks.index = (uint32_t)xccl_field_number(field, "index", 0, INT32_MAX);
    chunks.count = (uint32_t)xccl_field_number(field, "size", 0, INT32_MAX);
    if (tolower(letter) == 'r') {
        read_remote(scope, field, medium, chunks, list);
    } else if (tolower(letter) == 'w') {
        read_switch(scope, field, "switch_channel_id", chunks, list);
    } else {
        chunks.buffer = (uint8_t)xccl_field_choice(field, "type", XCCL_PLAN_BUFFER_NAMES);
        add_operand(scope, field, scope->rank, chunks, list);
    }
}

static void read_list(const xccl_plan_scope *scope, const xccl_field *field, const char *letters,
                      xccl_plan_medium medium, operand_list *list)
{
    uint32_t kinds = (uint32_t)strcspn(letters, "*");
    uint32_t count = letters[kinds] ? xccl_field_length(field, kinds - 1, XCCL_PLAN_MAX_LIST)
                                    : xccl_field_length(field, kinds, kinds);
    for (uint32_t i = 0; i < count && xccl_field_ok(field); i++) {
        xccl_field item = xccl_field_item(field, i);
        read_operand(scope, &item, (unsigned char)letters[i < kinds ? i : kinds - 1], medium, list);
    }
}

/* MSCCL++'s generator gives the operands of a glre keys of their own. */
static void read_load_reduce(const xccl_plan_scope *scope, const xccl_field *field,
                             operand_list *sources, operand_list *sinks)
{
    xccl_plan_chunks chunks = {0};
    chunks.index = (uint32_t)xccl_field_number(field, "buffer_offset", 0, INT32_MAX);
    chunks.count = (uint32_t)xccl_field_number(field, "size", 0, INT32_MAX);
    xccl_field channels = xccl_field_member(field, "channel_ids");
    if (xccl_field_length(&channels, 1, 1) == 0)
        return;
    xccl_field channel = xccl_field_item(&channels, 0);
    read_switch(scope, &channel, NULL, chunks, sources);
    xccl_field sink = xccl_field_member(field, "dst_chunk");
    read_operand(scope, &sink, 'l', XCCL_PLAN_SWITCH, sinks);
}

static void arrange(const operand_list *sources, const operand_list *sinks,
                    xccl_plan_operation *operation)
{
    /* The format adds a plain first source after the packets. */
    uint32_t first = operation->sources > 1 && sources->of[1].chunks.packets;
    xccl_plan_operand *next = operation->operands;
    for (uint32_t transfer = 0; transfer < operation->transfers; transfer++) {
        for (uint32_t i = 0; i < operation->sources; i++)
            *next++ = sources->of[(transfer + first + i) % sources->count];
        for (uint32_t i = 0; i < operation->sinks; i++)
            *next++ = sinks->of[transfer + i];
    }
}

void xccl_plan_read_transfers(const xccl_plan_scope *scope, const xccl_field *field,
                              xccl_plan_form form, xccl_plan_operation *operation)
{
    xccl_field source_field = xccl_field_member(field, "src_buff");
    xccl_field sink_field = xccl_field_member(field, "dst_buff");
    operand_list sources;
    operand_list sinks;
    sources.count = sinks.count = 0;
    if (strcmp(operation->name, "glre") == 0 && !source_field.value) {
        read_load_reduce(scope, field, &sources, &sinks);
    } else {
        read_list(scope, &source_field, form.sources, operation->medium, &sources);
        read_list(scope, &sink_field, form.sinks, operation->medium, &sinks);
    }
    if (form.paired && strchr(form.sources, '*') && sources.count != sinks.count)
        xccl_field_refuse(&sink_field, "has %u entries, but src_buff has %u", sinks.count,
                          sources.count);
    operation->transfers = form.paired ? sinks.count : 1;
    operation->sources = form.paired ? 1 : sources.count;
    operation->sinks = form.paired ? 1 : sinks.count;
    uint32_t count = xccl_plan_operand_count(operation);
    operation->operands = xccl_field_allocate(field, count, sizeof *operation->operands);
    if (!operation->operands)
        return;
    arrange(&sources, &sinks, operation);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t size = operation->operands[i].chunks.count;
        uint32_t first = i - i % (operation->sources + operation->sinks);
        if (size != operation->operands[first].chunks.count)
            xccl_field_refuse(field, "its operands must have one size, but have %u and %u",
                              operation->operands[first].chunks.count, size);
        if (operation->operands[i].chunks.packets)
            operation->cut.unit = 0; /* in a pipeline, packets repeat whole */
    }
}
