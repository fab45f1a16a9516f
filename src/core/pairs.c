#include "core/pairs.h"

bool xccl_rank_group_of(const int32_t *group_of, int size, int rank, xccl_rank_group *out)
{
    out->size = 0;
    for (int other = 0; other < size; other++) {
        if (group_of[other] != group_of[rank])
            continue;
        if (out->size == XCCL_MAX_LOCAL_RANKS)
            return false;
        out->ranks[out->size++] = other;
    }
    return true;
}

static xccl_pair worse(xccl_pair one, xccl_pair other)
{
    return (xccl_pair){.test = one.test > other.test ? one.test : other.test,
                       .interconnect = one.interconnect > other.interconnect ? one.interconnect
                                                                             : other.interconnect,
                       .atomics = one.atomics && other.atomics};
}

xccl_pair xccl_pair_between(const xccl_pair_row *rows, const xccl_rank_group *group, int one,
                            int other)
{
    return worse(rows[group->ranks[one]].with[other], rows[group->ranks[other]].with[one]);
}

static const xccl_pair best = {XCCL_PAIR_SAME_DEVICE, XCCL_INTERCONNECT_SHARED, true};

/* The worst between `place` and the earlier places whose host `leader` leads. */
static xccl_pair with_host(const xccl_pair_row *rows, const xccl_rank_group *group,
                           const xccl_placement *placements, int place, int leader)
{
    xccl_pair worst = best;
    for (int other = 0; other < place; other++)
        if (placements[group->ranks[other]].leader == leader)
            worst = worse(worst, xccl_pair_between(rows, group, place, other));
    return worst;
}

static xccl_pair split_group(const xccl_pair_row *rows, const xccl_rank_group *group,
                             xccl_placement *placements)
{
    xccl_pair worst = best;
    for (int place = 0; place < group->size; place++) {
        /* The last candidate is the rank itself, which has no earlier members to fail with. */
        placements[group->ranks[place]].leader = group->ranks[place];
        for (int first = 0; first <= place; first++) {
            int leader = group->ranks[first];
            if (placements[leader].leader != leader)
                continue;
            xccl_pair found = with_host(rows, group, placements, place, leader);
            if (found.test <= XCCL_PAIR_PASSED) {
                placements[group->ranks[place]].leader = leader;
                worst = worse(worst, found);
                break;
            }
        }
    }
    return worst;
}

xccl_pair xccl_pairs_form_hosts(const xccl_pair_row *rows, const int32_t *group_of, int size,
                                xccl_placement *placements)
{
    xccl_pair worst = best;
    xccl_rank_group group;
    for (int rank = 0; rank < size; rank++)
        if (group_of[rank] == rank && xccl_rank_group_of(group_of, size, rank, &group))
            worst = worse(worst, split_group(rows, &group, placements));
    return worst;
}
