#include "install.h"

#include "file.h"

#include <xccl/xccl.h>

/* What a rank would install. Ranks that chose differently would wait for each other in vain. */
typedef struct ballot {
    uint64_t digest;
    uint32_t table;
    uint32_t failed;
} ballot;

/* Fails on all ranks if `mine` is a failure on any, or if their digests differ. `*table` becomes 0
 * unless all name the same one. */
static xccl_status compare(xccl_comm *comm, xccl_status mine, uint64_t digest, uint32_t *table)
{
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(comm);
    int size = xccl_comm_size(comm);
    ballot own = {digest, *table, mine != XCCL_OK};
    ballot all[XCCL_MAX_RANKS];
    xccl_status status = xccl_bootstrap_allgather(bootstrap, &own, all, sizeof own);
    for (int rank = 0; status == XCCL_OK && rank < size; rank++)
        if (all[rank].failed)
            return xccl_bootstrap_agree(bootstrap, mine);
    for (int rank = 0; status == XCCL_OK && rank < size; rank++) {
        if (all[rank].digest != all[0].digest)
            return xccl_fail(XCCL_MISMATCH,
                             "ranks 0 and %d have different tuning tables; give all the same one",
                             rank);
        if (all[rank].table != own.table)
            *table = 0;
    }
    return status;
}

static xccl_status make_rules(const xccl_tuning_rule *given, size_t count, xccl_rules *rules)
{
    if (count && !given)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "xccl_tuning_set: the rules are NULL");
    if (count > XCCL_TUNING_MAX_RULES)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "xccl_tuning_set: %zu rules are more than %d",
                         count, XCCL_TUNING_MAX_RULES);
    for (; rules->count < count; rules->count++) {
        xccl_tuning_rule rule;
        xccl_status status =
            xccl_struct_read("xccl_tuning_rule", &given[rules->count], &rule, sizeof rule);
        if (status != XCCL_OK)
            return xccl_fail(status, "xccl_tuning_set: rules[%zu]: %s", rules->count,
                             xccl_last_error());
        if (xccl_rule_make(&rule, &rules->of[rules->count]) != XCCL_OK)
            return xccl_fail(XCCL_INVALID_ARGUMENT, "xccl_tuning_set: rules[%zu].%s", rules->count,
                             xccl_last_error());
    }
    return XCCL_OK;
}

xccl_status xccl_tuning_set(xccl_comm *comm, const xccl_tuning_rule *given, size_t count)
{
    xccl_collectives *state = NULL;
    xccl_status status = xccl_collectives_of(comm, __func__, &state);
    if (status != XCCL_OK)
        return status;
    xccl_rules rules = {0};
    uint32_t table = 0;
    status = make_rules(given, count, &rules);
    status = compare(comm, status, xccl_rules_digest(&rules), &table);
    if (status == XCCL_OK)
        state->table.rules = rules;
    return status;
}

static xccl_shape shape_of(xccl_comm *comm)
{
    const xccl_topology *topology = xccl_comm_topology(comm);
    const xccl_device_info *device = xccl_device_get_info(xccl_comm_device(comm));
    return (xccl_shape){xccl_backend_name(device->backend), device->name, topology->size,
                        topology->hosts, topology->ranks_per_device};
}

/* A rank without a file, or that has failed already, still takes part. */
static xccl_status load(xccl_collectives *state, xccl_status status, const char *path,
                        bool *applied)
{
    xccl_tuning_file file = {.wanted = shape_of(state->comm)};
    if (status == XCCL_OK && path)
        status = xccl_tuning_file_read(path, &file);
    status = compare(state->comm, status, file.digest, &file.table);
    if (status != XCCL_OK || !path)
        return status;
    if (applied)
        *applied = file.table != 0;
    if (file.table)
        state->table.rules = file.rules;
    if (xccl_comm_rank(state->comm) != 0)
        return XCCL_OK;
    const xccl_shape *shape = &file.wanted;
    if (file.table)
        xccl_log(XCCL_LOG_INFO, "%s: using tables[%u]", path, file.table - 1);
    else
        xccl_log(XCCL_LOG_WARN,
                 "%s is passed over: no table fits all ranks (backend %s, device %s, ranks %d, "
                 "hosts %d, ranks_per_device %d)",
                 path, shape->backend, shape->device, shape->ranks, shape->hosts,
                 shape->ranks_per_device);
    return XCCL_OK;
}

xccl_status xccl_tuning_load(xccl_comm *comm, const char *path, bool *applied)
{
    xccl_collectives *state = NULL;
    xccl_status status = xccl_collectives_of(comm, __func__, &state);
    if (status != XCCL_OK)
        return status;
    if (!path)
        status = xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the path is NULL", __func__);
    return load(state, status, path, applied);
}

xccl_status xccl_tuning_load_setting(xccl_collectives *state)
{
    char path[XCCL_SETTING_CAPACITY] = "";
    xccl_status status = xccl_setting_text("XCCL_TUNING", path, sizeof path);
    status = load(state, status, path[0] ? path : NULL, NULL);
    bool is_about_file =
        status == XCCL_INVALID_ARGUMENT || status == XCCL_UNSUPPORTED || status == XCCL_MISMATCH;
    return is_about_file ? xccl_fail(status, "XCCL_TUNING: %s", xccl_last_error()) : status;
}

uint32_t xccl_tuning_most_blocks(const xccl_comm *comm)
{
    xccl_collectives *state = NULL;
    return xccl_collectives_of(comm, __func__, &state) == XCCL_OK ? state->builtins.capacity.blocks
                                                                  : 0;
}
