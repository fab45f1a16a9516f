#include "ib/choice.h"

#include <stdlib.h>
#include <string.h>

enum { ANY_PORT = 0, MOST_PORT = 255 };
enum { ROCE_V2 = 2, BEYOND_LINK = 4 }; /* what each adds to the reach of a GID */

typedef struct entry {
    const char *name;
    size_t length;
    long port;
} entry;

static bool take_mark(const char **text, char mark)
{
    *text += strspn(*text, " ");
    bool is_there = **text == mark;
    *text += is_there;
    return is_there;
}

/* Reads "name[:port[:more]]" and the commas around it. False at the end, and before a fault. */
static bool take_entry(const char **text, entry *out)
{
    const char *next = *text + strspn(*text, ", ");
    *text = next;
    *out = (entry){.name = next, .length = strcspn(next, ",: ^="), .port = ANY_PORT};
    next += out->length;
    if (*next == ':') {
        char *end = NULL;
        out->port = strtol(next + 1, &end, 10);
        if (out->port < 0 || out->port > MOST_PORT)
            return false;
        /* NCCL's lists may go on with a rail and a plane. */
        next = *end == ':' ? end + strcspn(end, ",") : end;
    }
    if (!out->length || (*next && *next != ',' && *next != ' '))
        return false;
    *text = next;
    return true;
}

bool xccl_ib_list_is_valid(const char *list)
{
    take_mark(&list, '^');
    take_mark(&list, '=');
    for (entry item; take_entry(&list, &item);)
        continue;
    return !*list;
}

bool xccl_ib_list_admits(const char *list, const char *name, int port)
{
    bool excludes = take_mark(&list, '^');
    bool is_exact = take_mark(&list, '=');
    bool is_empty = true;
    for (entry item; take_entry(&list, &item); is_empty = false)
        if (strncmp(name, item.name, item.length) == 0 && (!is_exact || !name[item.length]) &&
            (item.port == ANY_PORT || item.port == port))
            return !excludes;
    return excludes || is_empty;
}

/* Only RoCE v2 with an address that is not link-local passes a router. */
static int reach_of(const xccl_ib_gid *gid)
{
    static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};
    const uint8_t *bytes = gid->bytes;
    bool is_ipv4 = memcmp(bytes, ipv4_prefix, sizeof ipv4_prefix) == 0;
    bool is_link_local = is_ipv4 ? bytes[12] == 169 && bytes[13] == 254
                                 : bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
    return BEYOND_LINK * !is_link_local + ROCE_V2 * gid->is_roce_v2 + is_ipv4;
}

bool xccl_ib_gid_is_routable(const xccl_ib_gid *gid)
{
    return reach_of(gid) >= BEYOND_LINK + ROCE_V2;
}

const xccl_ib_gid *xccl_ib_choose_gid(const xccl_ib_port *port, int wanted)
{
    const xccl_ib_gid *best = NULL;
    for (const xccl_ib_gid *gid = port->gids; gid < port->gids + port->gid_count; gid++) {
        if (wanted >= 0 ? gid->index == wanted
                        : !best || (port->is_roce && reach_of(gid) > reach_of(best)))
            best = gid;
    }
    return best;
}

const char *xccl_ib_judge_port(const xccl_ib_port *port, const xccl_ib_wish *wish)
{
    if (!xccl_ib_list_admits(wish->list, port->name, port->number))
        return "XCCL_IB_HCA leaves it out";
    if (!port->is_active)
        return "it is down";
    if (!xccl_ib_choose_gid(port, wish->gid_index))
        return wish->gid_index < 0 ? "it has no GID" : "it has no GID at XCCL_IB_GID_INDEX";
    return NULL;
}

static int count_shared_folders(const char *one, const char *other)
{
    int shared = 0;
    for (; *one && *one == *other; one++, other++)
        shared += *one == '/';
    return shared;
}

/* InfiniBand comes before nearness: beside it, a RoCE port is usually the management network, and
 * ranks on different kinds of link cannot talk. */
static int merit_of(const xccl_ib_port *port, const xccl_ib_wish *wish)
{
    if (xccl_ib_judge_port(port, wish))
        return -1;
    bool shares_node = wish->gpu.numa_node >= 0 && wish->gpu.numa_node == port->place.numa_node;
    return 2 * XCCL_IB_PATH_CAPACITY * !port->is_roce +
           2 * count_shared_folders(port->place.path, wish->gpu.path) + shares_node;
}

int xccl_ib_choose_port(const xccl_ib_port *ports, int count, const xccl_ib_wish *wish)
{
    int best = 0;
    int equals = 0;
    for (int i = 0; i < count; i++) {
        int merit = merit_of(&ports[i], wish);
        equals = merit > best ? 1 : equals + (merit == best);
        best = merit > best ? merit : best;
    }
    for (int i = 0, seen = 0; equals && i < count; i++)
        if (merit_of(&ports[i], wish) == best && seen++ == wish->ordinal % equals)
            return i;
    return -1;
}

int xccl_ib_choose_mtu(int mine, int theirs, int limit)
{
    int mtu = mine < theirs ? mine : theirs;
    return limit && limit < mtu ? limit : mtu;
}
