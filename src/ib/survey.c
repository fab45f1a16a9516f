#include "ib/survey.h"

#include "ib/ib.h"
#include "platform/numa.h"

#include <xccl/nic.h>

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `folder`/`name` is a link to a PCI device. */
static xccl_ib_place locate(const char *folder, const char *name)
{
    xccl_ib_place place = {.numa_node = -1};
    char link[PATH_MAX];
    char path[PATH_MAX];
    snprintf(link, sizeof link, "%s/%s", folder, name);
    if (*folder && *name && realpath(link, path) && strlen(path) < sizeof place.path) {
        memcpy(place.path, path, strlen(path));
        place.numa_node = xccl_numa_node_of_pci(strrchr(path, '/') + 1);
    }
    return place;
}

static void read_gids(const xccl_verbs *verbs, struct ibv_context *context, int length,
                      xccl_ib_port *port)
{
    for (int index = 0; index < length && index < XCCL_IB_MAX_GIDS; index++) {
        struct ibv_gid_entry entry = {0};
        if (verbs->_ibv_query_gid_ex(context, (uint32_t)port->number, (uint32_t)index, &entry, 0,
                                     sizeof entry) != 0)
            continue;
        xccl_ib_gid *gid = &port->gids[port->gid_count++];
        *gid = (xccl_ib_gid){.index = index, .is_roce_v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2};
        memcpy(gid->bytes, entry.gid.raw, sizeof gid->bytes);
    }
}

static xccl_status add_port(xccl_ib_survey *survey, struct ibv_context *context, int number)
{
    struct ibv_port_attr attributes = {0};
    if (survey->verbs.ibv_query_port(context, (uint8_t)number, (void *)&attributes) != 0)
        return XCCL_OK;
    xccl_ib_port *ports = realloc(survey->ports, (size_t)(survey->port_count + 1) * sizeof *ports);
    if (!ports)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the list of InfiniBand ports");
    survey->ports = ports;
    xccl_ib_port *port = &ports[survey->port_count++];
    *port = (xccl_ib_port){.number = number,
                           .is_active = attributes.state == IBV_PORT_ACTIVE,
                           .is_roce = attributes.link_layer == IBV_LINK_LAYER_ETHERNET,
                           .mtu = xccl_ib_mtu_bytes(attributes.active_mtu),
                           .place = locate(context->device->ibdev_path, "device")};
    snprintf(port->name, sizeof port->name, "%s", context->device->name);
    read_gids(&survey->verbs, context, attributes.gid_tbl_len, port);
    return XCCL_OK;
}

/* A container often sees devices that it may not open, so that only goes to `error`. */
static xccl_status add_device(xccl_ib_survey *survey, struct ibv_device *device, int *error)
{
    if (device->transport_type != IBV_TRANSPORT_IB)
        return XCCL_OK;
    struct ibv_context *context = survey->verbs.ibv_open_device(device);
    if (!context) {
        *error = errno;
        return XCCL_OK;
    }
    struct ibv_device_attr attributes = {0};
    xccl_status status = XCCL_OK;
    if (survey->verbs.ibv_query_device(context, &attributes) == 0)
        for (int number = 1; status == XCCL_OK && number <= attributes.phys_port_cnt; number++)
            status = add_port(survey, context, number);
    survey->verbs.ibv_close_device(context);
    return status;
}

static int compare_ports(const void *one, const void *other)
{
    const xccl_ib_port *first = one;
    const xccl_ib_port *second = other;
    int order = strverscmp(first->name, second->name);
    return order ? order : first->number - second->number;
}

static xccl_status find_ports(xccl_ib_survey *survey)
{
    int count = 0;
    int error = 0;
    xccl_status status = XCCL_OK;
    survey->devices = survey->verbs.ibv_get_device_list(&count);
    for (int i = 0; survey->devices && status == XCCL_OK && i < count; i++)
        status = add_device(survey, survey->devices[i], &error);
    if (status != XCCL_OK)
        return status;
    if (!survey->port_count && error)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "no InfiniBand or RoCE device can be opened: %s; give this process access "
                         "to /dev/infiniband",
                         strerror(error));
    if (!survey->port_count)
        return xccl_fail(XCCL_UNSUPPORTED, "this machine has no InfiniBand or RoCE device");
    qsort(survey->ports, (size_t)survey->port_count, sizeof *survey->ports, compare_ports);
    return XCCL_OK;
}

static xccl_status explain_lack(const xccl_ib_survey *survey)
{
    xccl_fail(XCCL_UNSUPPORTED, "no InfiniBand or RoCE port can be used");
    for (int i = 0; i < survey->port_count; i++) {
        const xccl_ib_port *port = &survey->ports[i];
        xccl_fail(XCCL_UNSUPPORTED, "%s; %s:%d: %s", xccl_last_error(), port->name, port->number,
                  xccl_ib_judge_port(port, &survey->wish));
    }
    return XCCL_UNSUPPORTED;
}

xccl_status xccl_ib_survey_take(xccl_device *device, xccl_ib_survey *out)
{
    *out = (xccl_ib_survey){.chosen = -1};
    xccl_status status = xccl_ib_options_read(&out->options);
    if (status == XCCL_OK)
        status = xccl_verbs_load(out->options.library, &out->verbs);
    if (status == XCCL_OK)
        status = find_ports(out);
    if (status != XCCL_OK)
        return status;
    const xccl_device_info *info = device ? xccl_device_get_info(device) : NULL;
    out->wish = (xccl_ib_wish){.list = out->options.list,
                               .gid_index = out->options.gid_index,
                               .gpu = locate("/sys/bus/pci/devices", info ? info->pci_id : ""),
                               .ordinal = info ? info->ordinal : 0};
    out->chosen = xccl_ib_choose_port(out->ports, out->port_count, &out->wish);
    return out->chosen < 0 ? explain_lack(out) : XCCL_OK;
}

void xccl_ib_survey_free(xccl_ib_survey *survey)
{
    if (survey->devices)
        survey->verbs.ibv_free_device_list(survey->devices);
    free(survey->ports);
}

xccl_status xccl_ib_probe(xccl_device *device)
{
    xccl_ib_survey survey;
    xccl_status status = xccl_ib_survey_take(device, &survey);
    xccl_ib_survey_free(&survey);
    return status;
}

static xccl_nic_info describe(const xccl_ib_survey *survey, int position)
{
    const xccl_ib_port *port = &survey->ports[position];
    const xccl_ib_gid *gid = xccl_ib_choose_gid(port, survey->wish.gid_index);
    xccl_nic_info info = {.port = port->number,
                          .roce = port->is_roce,
                          .mtu = xccl_ib_choose_mtu(port->mtu, port->mtu, survey->options.mtu),
                          .gid_index = gid ? gid->index : -1,
                          .unfit = xccl_ib_judge_port(port, &survey->wish),
                          .chosen = position == survey->chosen,
                          .routable = gid && xccl_ib_gid_is_routable(gid),
                          .numa_node = port->place.numa_node};
    memcpy(info.name, port->name, sizeof info.name);
    if (gid)
        inet_ntop(AF_INET6, gid->bytes, info.gid, sizeof info.gid);
    return info;
}

xccl_status xccl_nic_list(xccl_device *device, void (*visit)(void *user, const xccl_nic_info *nic),
                          void *user)
{
    if (!visit)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "xccl_nic_list: visit must not be NULL");
    xccl_ib_survey survey;
    xccl_status status = xccl_ib_survey_take(device, &survey);
    if (status == XCCL_UNSUPPORTED && survey.port_count)
        status = XCCL_OK;
    for (int i = 0; status == XCCL_OK && i < survey.port_count; i++) {
        xccl_nic_info info = describe(&survey, i);
        visit(user, &info);
    }
    xccl_ib_survey_free(&survey);
    return status;
}
