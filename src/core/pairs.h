/* Works out the hosts from the tests of pairs of ranks. Pure.
 *
 * Only the ranks of one group are tested against each other: those of a machine, or of the machines
 * that one NVLink fabric joins. A group is named by its lowest rank. */
#ifndef XCCL_CORE_PAIRS_H
#define XCCL_CORE_PAIRS_H

#include "core/topology.h"

/* Travels as it is. */
typedef struct xccl_pair {
    uint8_t test;         /* an xccl_pair_test */
    uint8_t interconnect; /* an xccl_interconnect */
    uint8_t atomics;
} xccl_pair;

/* What one rank found of each rank of its group, in rank order. */
typedef struct xccl_pair_row {
    xccl_pair with[XCCL_MAX_LOCAL_RANKS];
} xccl_pair_row;

/* The ranks of one group, in order. */
typedef struct xccl_rank_group {
    int size;
    int ranks[XCCL_MAX_LOCAL_RANKS];
} xccl_rank_group;

/* False if the group of `rank` has too many ranks. */
bool xccl_rank_group_of(const int32_t *group_of, int size, int rank, xccl_rank_group *out);

/* What holds both ways for two places of a group. */
xccl_pair xccl_pair_between(const xccl_pair_row *rows, const xccl_rank_group *group, int one,
                            int other);

/* Sets each placement's leader: a rank joins the first host of its group with all of whose ranks it
 * works. Returns the worst that any two ranks of one host have. No group may be too large. */
xccl_pair xccl_pairs_form_hosts(const xccl_pair_row *rows, const int32_t *group_of, int size,
                                xccl_placement *placements);

#endif
