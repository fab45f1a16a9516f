#include "platform/interface.h"

#include "platform/error.h"

#include <xccl/nic.h>
#include <xccl/settings.h>

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char separators[] = ", \t";

/* The place of the first entry of `list` that matches `name`, or -1. */
static int find_in_list(const char *list, const char *name, bool whole)
{
    for (int place = 0;; place++) {
        list += strspn(list, ", \t^="); /* people repeat the signs before each entry */
        size_t length = strcspn(list, separators);
        if (length == 0)
            return -1;
        if (strncmp(name, list, length) == 0 && (!whole || name[length] == '\0'))
            return place;
        list += length;
    }
}

/* Lower is better; -1 if the filter rules the name out. */
static int place_in_filter(const char *filter, const char *name)
{
    if (*filter == '\0')
        return 0;
    bool avoid = *filter == '^';
    int place = find_in_list(filter, name, filter[avoid] == '=');
    if (avoid)
        return place < 0 ? 0 : -1;
    return place;
}

/* How unlikely it is that the other ranks reach this address. */
static int remoteness(const xccl_interface *interface, const xccl_address *root, bool one_host)
{
    static const char bridges[] = "docker,veth,virbr,br-,cni,flannel,cali,podman,lxc,kube";
    if (xccl_address_is_loopback(&interface->address))
        return one_host ? 0 : 6;
    if (root && memcmp(root->bytes, interface->address.bytes, sizeof root->bytes) == 0)
        return 1;
    if (xccl_address_is_link_local(&interface->address))
        return 5;
    if (find_in_list(bridges, interface->name, false) >= 0)
        return 4;
    return find_in_list("ib", interface->name, false) >= 0 ? 2 : 3;
}

static xccl_status fail_with_list(const xccl_interface *interfaces, size_t count,
                                  const char *filter)
{
    if (count == 0)
        return xccl_fail(XCCL_NETWORK_ERROR,
                         "no network interface is up; for one host, \"ip link set lo up\" will do");
    xccl_fail(XCCL_INVALID_ARGUMENT,
              "no network interface matches \"%s\"; set XCCL_SOCKET_IFNAME to one of", filter);
    for (size_t i = 0; i < count; i++)
        xccl_fail(XCCL_INVALID_ARGUMENT, "%s%s %s (%s)", xccl_last_error(), i == 0 ? "" : ",",
                  interfaces[i].name, xccl_address_format(&interfaces[i].address).text);
    return XCCL_INVALID_ARGUMENT;
}

xccl_status xccl_interface_choose(const xccl_interface *interfaces, size_t count,
                                  const char *filter, const xccl_address *root, xccl_interface *out)
{
    filter += strspn(filter, separators);
    bool one_host = root && *filter == '\0' &&
                    (root->family == XCCL_FAMILY_UNIX || xccl_address_is_loopback(root));
    bool ipv6 = root && root->family == XCCL_FAMILY_IPV6;

    const xccl_interface *best = NULL;
    int lowest = 0;
    for (const xccl_interface *next = interfaces; next < interfaces + count; next++) {
        int place = place_in_filter(filter, next->name);
        bool other_family = (next->address.family == XCCL_FAMILY_IPV6) != ipv6;
        int cost = place * 100 + remoteness(next, root, one_host) * 10 + other_family;
        if (place >= 0 && (!best || cost < lowest)) {
            best = next;
            lowest = cost;
        }
    }
    if (!best)
        return fail_with_list(interfaces, count, filter);
    *out = *best;
    return XCCL_OK;
}

xccl_status xccl_interface_find(const char *filter, const xccl_address *root, xccl_interface *out)
{
    struct ifaddrs *first = NULL;
    if (getifaddrs(&first) != 0)
        return xccl_fail_errno(errno, "cannot list the network interfaces");
    size_t capacity = 1;
    for (const struct ifaddrs *entry = first; entry; entry = entry->ifa_next)
        capacity++;
    xccl_interface *interfaces = calloc(capacity, sizeof *interfaces);
    if (!interfaces) {
        freeifaddrs(first);
        return xccl_fail(XCCL_NO_MEMORY, "no memory to list the network interfaces");
    }

    size_t count = 0;
    for (const struct ifaddrs *entry = first; entry; entry = entry->ifa_next) {
        xccl_interface *next = &interfaces[count];
        if (entry->ifa_addr && (entry->ifa_flags & IFF_RUNNING) &&
            xccl_address_from_system(entry->ifa_addr, &next->address)) {
            snprintf(next->name, sizeof next->name, "%s", entry->ifa_name);
            count++;
        }
    }
    xccl_status status = xccl_interface_choose(interfaces, count, filter, root, out);
    free(interfaces);
    freeifaddrs(first);
    return status;
}

xccl_status xccl_interface_probe(char *out, size_t capacity)
{
    if (!out)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "xccl_interface_probe: out must not be NULL");
    char filter[XCCL_SETTING_CAPACITY];
    xccl_interface interface = {0};
    xccl_status status = xccl_setting_text("XCCL_SOCKET_IFNAME", filter, sizeof filter);
    if (status == XCCL_OK)
        status = xccl_interface_find(filter, NULL, &interface);
    if (status == XCCL_OK)
        snprintf(out, capacity, "%s (%s)", interface.name,
                 xccl_address_format(&interface.address).text);
    return status;
}
