#include "algorithm_table.h"

#include "state.h"

#include <xccl/xccl.h>

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void xccl_algorithm_table_init(xccl_algorithm_table *table)
{
    *table = (xccl_algorithm_table){.forced_builtin = -1};
}

void xccl_algorithm_table_release(xccl_algorithm_table *table)
{
    while (table->added) {
        xccl_added_algorithm *row = table->added;
        table->added = row->next;
        if (row->algorithm.release)
            row->algorithm.release(row->algorithm.state);
        free(row);
    }
}

const char *xccl_pick_name(xccl_pick pick)
{
    return pick.added ? pick.added->name : xccl_builtin_name(pick.builtin);
}

static bool row_at(const xccl_algorithm_table *table, size_t index, xccl_pick *out)
{
    for (const xccl_added_algorithm *row = table->added; row; row = row->next, index--) {
        if (index == 0) {
            *out = (xccl_pick){.added = &row->algorithm};
            return true;
        }
    }
    if (index >= XCCL_BUILTINS)
        return false;
    *out = (xccl_pick){.builtin = (xccl_builtin)index};
    return true;
}

static bool row_named(const xccl_algorithm_table *table, const char *name, xccl_pick *out)
{
    for (size_t i = 0; row_at(table, i, out); i++)
        if (strcasecmp(xccl_pick_name(*out), name) == 0)
            return true;
    return false;
}

static xccl_status fail_unknown(const xccl_algorithm_table *table, const char *name)
{
    char names[256] = "";
    xccl_pick row;
    for (size_t i = 0; row_at(table, i, &row); i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", xccl_pick_name(row));
    }
    return xccl_fail(XCCL_INVALID_ARGUMENT, "no algorithm is called \"%s\"; there are %s", name,
                     names);
}

static xccl_status force(xccl_algorithm_table *table, const char *name)
{
    xccl_pick row = {0};
    if (name && !row_named(table, name, &row))
        return fail_unknown(table, name);
    table->forced_added = row.added;
    table->forced_builtin = name && !row.added ? (int32_t)row.builtin : -1;
    table->awaited[0] = '\0';
    return XCCL_OK;
}

/* What one rank's environment asks of the choice. */
typedef struct choice_settings {
    uint64_t algorithm; /* a hash of the name */
    int64_t deterministic;
    int64_t switch_sums;
} choice_settings;

/* FNV-1a. */
uint64_t xccl_algorithm_hash(const char *name)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *name; name++)
        hash = (hash ^ (uint8_t)tolower((unsigned char)*name)) * UINT64_C(0x100000001b3);
    return hash;
}

/* Ranks that chose differently would run different algorithms for one call. */
xccl_status xccl_algorithm_table_configure(xccl_algorithm_table *table, xccl_comm *comm)
{
    choice_settings mine = {0};
    xccl_status status = xccl_setting_text("XCCL_ALGORITHM", table->awaited, sizeof table->awaited);
    if (status == XCCL_OK)
        status = xccl_setting_integer("XCCL_DETERMINISTIC", &mine.deterministic);
    if (status == XCCL_OK)
        status = xccl_setting_integer("XCCL_SWITCH_SUMS", &mine.switch_sums);
    mine.algorithm = xccl_algorithm_hash(table->awaited);
    choice_settings all[XCCL_MAX_RANKS];
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), status);
    if (status == XCCL_OK)
        status = xccl_bootstrap_allgather(xccl_comm_bootstrap(comm), &mine, all, sizeof mine);
    if (status != XCCL_OK)
        return status;

    table->switch_sums = true;
    for (int rank = 0; rank < xccl_comm_size(comm); rank++) {
        if (all[rank].algorithm != all[0].algorithm)
            return xccl_fail(XCCL_MISMATCH,
                             "XCCL_ALGORITHM differs between ranks 0 and %d; set it alike on all",
                             rank);
        table->deterministic |= all[rank].deterministic != 0;
        table->switch_sums &= all[rank].switch_sums != 0;
    }
    table->switch_sums |= (xccl_comm_get_config(comm)->flags & XCCL_COMM_SWITCH_SUMS) != 0;
    xccl_pick row;
    return row_named(table, table->awaited, &row) ? force(table, table->awaited) : XCCL_OK;
}

xccl_status xccl_algorithm_table_check(const xccl_algorithm_table *table)
{
    if (!table->awaited[0])
        return XCCL_OK;
    xccl_status status = fail_unknown(table, table->awaited);
    return xccl_fail(status, "XCCL_ALGORITHM: %s. Mend the name, or add it before the first call",
                     xccl_last_error());
}

static bool takes(const xccl_algorithm_table *table, const xccl_algorithm *algorithm,
                  const xccl_call *call)
{
    if (algorithm->traits && table->deterministic)
        return false;
    if (algorithm->traits & XCCL_ALGORITHM_LOSSY && !(call->flags & XCCL_CALL_ALLOW_LOSSY))
        return false;
    return algorithm->accepts(algorithm->state, call);
}

/* The forced built-in algorithm if it can carry out the call, else the fastest allowed. */
static xccl_builtin builtin_for(const xccl_algorithm_table *table, const xccl_builtins *builtins,
                                const xccl_call *call, int32_t forced)
{
    const xccl_topology *topology = xccl_comm_topology(builtins->comm);
    if (topology->hosts > 1)
        return xccl_network_builtin_for(topology, call, forced);
    bool windows = xccl_comm_windows(builtins->comm) != NULL;
    if (forced >= 0 &&
        xccl_builtin_can((xccl_builtin)forced, call, builtins->machine.ranks, windows))
        return (xccl_builtin)forced;
    xccl_builtin fastest = xccl_builtin_for(&builtins->machine, call, windows);
    bool multicasts =
        table->switch_sums && fastest == XCCL_WINDOW && xccl_comm_has_multicast(builtins->comm);
    return multicasts && xccl_switch_pays(call, builtins->machine.ranks) ? XCCL_SWITCH : fastest;
}

xccl_pick xccl_algorithm_table_pick(const xccl_algorithm_table *table,
                                    const xccl_builtins *builtins, const xccl_call *call)
{
    const xccl_algorithm *forced = table->forced_added;
    if (forced && takes(table, forced, call))
        return (xccl_pick){.added = forced};
    xccl_builtin builtin = builtin_for(table, builtins, call, table->forced_builtin);
    if ((int32_t)builtin == table->forced_builtin)
        return (xccl_pick){.builtin = builtin};
    for (const xccl_added_algorithm *row = table->added; row; row = row->next)
        if (takes(table, &row->algorithm, call))
            return (xccl_pick){.added = &row->algorithm};
    const xccl_rule *rule =
        xccl_rules_find(&table->rules, call, (uint32_t)xccl_comm_size(builtins->comm),
                        xccl_comm_windows(builtins->comm) != NULL);
    if (!rule)
        return (xccl_pick){.builtin = builtin};
    return (xccl_pick){.builtin = builtin_for(table, builtins, call, rule->builtin),
                       .blocks = rule->blocks};
}

xccl_status xccl_algorithm_add(xccl_comm *comm, const xccl_algorithm *algorithm)
{
    xccl_collectives *state = NULL;
    xccl_status status = xccl_collectives_of(comm, __func__, &state);
    if (status != XCCL_OK)
        return status;
    if (!algorithm)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the algorithm is NULL", __func__);
    xccl_algorithm copy;
    status = xccl_struct_read("xccl_algorithm", algorithm, &copy, sizeof copy);
    if (status != XCCL_OK)
        return status;
    if (!copy.name || !copy.name[0] || !copy.accepts || !copy.launch)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%s: an algorithm needs a name, `accepts` and `launch`", __func__);
    if (copy.traits & ~(uint64_t)(XCCL_ALGORITHM_OWN_ORDER | XCCL_ALGORITHM_LOSSY))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: \"%s\" has unknown traits: %#" PRIx64,
                         __func__, copy.name, copy.traits);
    /* A built-in name is free, or a release that adds one could break a program. */
    xccl_pick taken;
    if (row_named(&state->table, copy.name, &taken) && taken.added)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the name \"%s\" is taken", __func__,
                         copy.name);

    size_t name_bytes = strlen(copy.name) + 1;
    xccl_added_algorithm *row = malloc(sizeof *row + name_bytes);
    if (!row)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the algorithm \"%s\"", copy.name);
    row->algorithm = copy;
    row->algorithm.name = memcpy(row->name, copy.name, name_bytes);
    row->next = state->table.added;
    state->table.added = row;
    return strcasecmp(row->name, state->table.awaited) == 0 ? force(&state->table, row->name)
                                                            : XCCL_OK;
}

const char *xccl_algorithm_at(const xccl_comm *comm, size_t index)
{
    xccl_collectives *state = NULL;
    xccl_pick row;
    if (xccl_collectives_of(comm, __func__, &state) != XCCL_OK ||
        !row_at(&state->table, index, &row))
        return NULL;
    return xccl_pick_name(row);
}

xccl_status xccl_algorithm_force(xccl_comm *comm, const char *name)
{
    xccl_collectives *state = NULL;
    xccl_status status = xccl_collectives_of(comm, __func__, &state);
    return status == XCCL_OK ? force(&state->table, name) : status;
}
