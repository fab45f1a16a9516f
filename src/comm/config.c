#include "comm/config.h"

#include "platform/error.h"
#include "platform/settings.h"

#include <xccl/struct_size.h>

#include <math.h>
#include <string.h>

static xccl_status check_fields(const xccl_comm_config *config)
{
    const uint32_t known_flags = XCCL_COMM_PRIMITIVES_ONLY | XCCL_COMM_TOLERATE_DEATHS |
                                 XCCL_COMM_SWITCH_SUMS | XCCL_COMM_HOLD_ON_FAILURE;
    if (config->flags & ~known_flags)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the config has unknown flags: 0x%x",
                         config->flags);
    if (config->backend != XCCL_BACKEND_DEFAULT && !xccl_backend_name(config->backend))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the config has an unknown backend: %d",
                         (int)config->backend);
    if (isnan(config->timeout_seconds))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the config's timeout_seconds is not a number");
    if (config->network != XCCL_TRANSPORT_DEFAULT && config->network != XCCL_TRANSPORT_IB &&
        config->network != XCCL_TRANSPORT_TCP)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the config's network is %d, but takes XCCL_TRANSPORT_IB or _TCP",
                         (int)config->network);
    if (config->max_blocks > XCCL_MESH_MAX_BLOCKS)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the config's max_blocks is %u, but at most %d",
                         config->max_blocks, XCCL_MESH_MAX_BLOCKS);
    return XCCL_OK;
}

xccl_status xccl_comm_config_read_network(xccl_transport *network)
{
    char name[XCCL_SETTING_CAPACITY];
    xccl_status status = xccl_setting_text("XCCL_NET", name, sizeof name);
    if (status == XCCL_OK && name[0])
        *network = strcmp(name, "ib") == 0 ? XCCL_TRANSPORT_IB : XCCL_TRANSPORT_TCP;
    return status;
}

static xccl_status read_settings(xccl_comm_config *config)
{
    xccl_status status = xccl_settings_check();
    if (status == XCCL_OK && config->timeout_seconds == 0)
        status = xccl_setting_seconds("XCCL_TIMEOUT", &config->timeout_seconds);
    if (config->timeout_seconds <= 0)
        config->timeout_seconds = -1;

    int64_t blocks = config->max_blocks;
    if (status == XCCL_OK && !blocks)
        status = xccl_setting_integer("XCCL_MAX_BLOCKS", &blocks);
    config->max_blocks = (uint32_t)blocks;

    if (status == XCCL_OK && config->network == XCCL_TRANSPORT_DEFAULT)
        status = xccl_comm_config_read_network(&config->network);
    return status;
}

xccl_status xccl_comm_config_resolve(const xccl_comm_config *given, xccl_comm_config *out)
{
    xccl_comm_config config;
    xccl_status status = xccl_struct_read("xccl_comm_config", given, &config, sizeof config);
    if (status == XCCL_OK)
        status = check_fields(&config);
    if (status == XCCL_OK)
        status = read_settings(&config);
    char host_id[XCCL_SETTING_CAPACITY];
    if (status == XCCL_OK)
        status = xccl_setting_text("XCCL_HOST_ID", host_id, sizeof host_id);
    if (status != XCCL_OK)
        return status;
    config.struct_size = sizeof config;
    config.host_id = strdup(config.host_id && config.host_id[0] ? config.host_id : host_id);
    if (!config.host_id)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the host id");
    *out = config;
    return XCCL_OK;
}
