#include "environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct translation {
    const char *variable;
    const char *setting;
    const char *(*translate)(const char *value); /* or NULL where the syntax is the same */
} translation;

static const char *log_level(const char *value)
{
    static const char *const levels[][2] = {{"version", "warn"},
                                            {"warn", "warn"},
                                            {"info", "info"},
                                            {"abort", "info"},
                                            {"trace", "debug"}};
    for (size_t row = 0; row < sizeof levels / sizeof *levels; row++)
        if (strcasecmp(value, levels[row][0]) == 0)
            return levels[row][1];
    return NULL;
}

static const char *tcp_unless_zero(const char *value)
{
    return strtol(value, NULL, 0) != 0 ? "tcp" : NULL;
}

static const char *off_unless_zero(const char *value)
{
    return strtol(value, NULL, 0) != 0 ? "0" : NULL;
}

static const translation translations[] = {
    {"NCCL_DEBUG", "XCCL_LOG", log_level},
    {"NCCL_SOCKET_IFNAME", "XCCL_SOCKET_IFNAME", NULL},
    {"NCCL_HOSTID", "XCCL_HOST_ID", NULL},
    {"NCCL_IB_DISABLE", "XCCL_NET", tcp_unless_zero},
    {"NCCL_IB_HCA", "XCCL_IB_HCA", NULL},
    {"NCCL_IB_GID_INDEX", "XCCL_IB_GID_INDEX", NULL},
    {"NCCL_P2P_DISABLE", "XCCL_PEER_ACCESS", off_unless_zero},
    {"NCCL_GRAPH_MIXING_SUPPORT", "XCCL_ORDER_REPLAYS", NULL},
};

bool xccl_nccl_variable(const char *name, char value[XCCL_NCCL_VALUE_CAPACITY])
{
    static const char padding[] = " \t\r\n\"'";
    const char *text = getenv(name);
    text = text ? text + strspn(text, padding) : "";
    size_t length = strlen(text);
    while (length > 0 && strchr(padding, text[length - 1]))
        length--;
    snprintf(value, XCCL_NCCL_VALUE_CAPACITY, "%.*s", (int)length, text);
    return length > 0;
}

static xccl_status suggest(const translation *row)
{
    const char *value = getenv(row->variable);
    char cleaned[XCCL_NCCL_VALUE_CAPACITY];
    if (row->translate)
        value = xccl_nccl_variable(row->variable, cleaned) ? row->translate(cleaned) : NULL;
    xccl_status status = xccl_setting_suggest(row->setting, value);
    return status == XCCL_OK
               ? status
               : xccl_fail(status, "%s stands for %s", row->variable, xccl_last_error());
}

xccl_status xccl_nccl_read_environment(void)
{
    /* NCCL has no deadline: a rank may wait hours for one that writes a checkpoint. */
    xccl_status status = xccl_setting_suggest("XCCL_TIMEOUT", "0");
    for (size_t row = 0; row < sizeof translations / sizeof *translations && status == XCCL_OK;
         row++)
        status = suggest(&translations[row]);
    return status;
}
