/* The algorithms that users have added, which one is forced, and the tuning rules. */
#ifndef XCCL_COLLECTIVES_ALGORITHM_TABLE_H
#define XCCL_COLLECTIVES_ALGORITHM_TABLE_H

#include "builtin.h"
#include "tuning/rules.h"

#include <xccl/settings.h>

typedef struct xccl_added_algorithm {
    struct xccl_added_algorithm *next;
    xccl_algorithm algorithm;
    char name[];
} xccl_added_algorithm;

typedef struct xccl_algorithm_table {
    xccl_added_algorithm *added; /* latest first */
    const xccl_algorithm *forced_added;
    int32_t forced_builtin;              /* or -1 */
    char awaited[XCCL_SETTING_CAPACITY]; /* what XCCL_ALGORITHM names, until it is added */
    bool deterministic;
    bool switch_sums; /* the built-in choice may be XCCL_SWITCH */
    xccl_rules rules;
} xccl_algorithm_table;

/* An added algorithm, or else a built-in one. */
typedef struct xccl_pick {
    const xccl_algorithm *added;
    xccl_builtin builtin;
    uint32_t blocks; /* the most that it may take, or 0 */
} xccl_pick;

void xccl_algorithm_table_init(xccl_algorithm_table *table);
void xccl_algorithm_table_release(xccl_algorithm_table *table);

/* All ranks call it. Reads the settings that steer the choice, and settles them among the ranks. */
xccl_status xccl_algorithm_table_configure(xccl_algorithm_table *table, xccl_comm *comm);

/* Fails while XCCL_ALGORITHM names an algorithm that nobody has added. */
xccl_status xccl_algorithm_table_check(const xccl_algorithm_table *table);

xccl_pick xccl_algorithm_table_pick(const xccl_algorithm_table *table,
                                    const xccl_builtins *builtins, const xccl_call *call);
const char *xccl_pick_name(xccl_pick pick);

/* For ranks to compare a name, without regard to case. */
uint64_t xccl_algorithm_hash(const char *name);

#endif
