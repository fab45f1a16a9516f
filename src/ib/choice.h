/* Which port, which GID and which MTU. All of these are pure. */
#ifndef XCCL_IB_CHOICE_H
#define XCCL_IB_CHOICE_H

#include <xccl/types.h>

enum { XCCL_IB_MAX_GIDS = 256, XCCL_IB_PATH_CAPACITY = 256 };

typedef struct xccl_ib_gid {
    int index;
    bool is_roce_v2;
    uint8_t bytes[16];
} xccl_ib_gid;

/* Where a NIC or a GPU is plugged in. */
typedef struct xccl_ib_place {
    char path[XCCL_IB_PATH_CAPACITY]; /* in sysfs, which mirrors the PCI tree; "" if unknown */
    int numa_node;                    /* -1 if unknown */
} xccl_ib_place;

typedef struct xccl_ib_port {
    char name[64];
    int number;
    bool is_active;
    bool is_roce;
    int mtu; /* in bytes */
    xccl_ib_place place;
    int gid_count;
    xccl_ib_gid gids[XCCL_IB_MAX_GIDS]; /* the entries that are in use */
} xccl_ib_port;

typedef struct xccl_ib_wish {
    const char *list; /* XCCL_IB_HCA */
    int gid_index;    /* -1 for the best */
    xccl_ib_place gpu;
    int ordinal; /* of the GPU: spreads the ranks over ports that are equally good */
} xccl_ib_wish;

/* Whether a list in the syntax of XCCL_IB_HCA is well formed, and whether it admits a port. */
bool xccl_ib_list_is_valid(const char *list);
bool xccl_ib_list_admits(const char *list, const char *name, int port);

bool xccl_ib_gid_is_routable(const xccl_ib_gid *gid);

/* The entry with index `wanted`, or for -1 the one that reaches farthest. NULL if there is none. */
const xccl_ib_gid *xccl_ib_choose_gid(const xccl_ib_port *port, int wanted);

/* Static text that says why the port cannot be used, or NULL. */
const char *xccl_ib_judge_port(const xccl_ib_port *port, const xccl_ib_wish *wish);

/* The position of the best port, or -1. */
int xccl_ib_choose_port(const xccl_ib_port *ports, int count, const xccl_ib_wish *wish);

/* In bytes. `limit` is 0 where there is none. */
int xccl_ib_choose_mtu(int mine, int theirs, int limit);

#endif
