/* Hosts follow from the tests of pairs. */
#include "suite.h"

#include "core/pairs.h"

#include <string.h>

enum { RANKS = 4 };

/* What each rank found of each: '=' is its device, 'n' NVLink, 'p' PCIe and 'x' lost writes. */
static const struct {
    const char *found[RANKS];
    int32_t groups[RANKS];
    int leaders[RANKS];
    xccl_interconnect worst;
} rows[] = {
    {{"=nnn", "n=nn", "nn=n", "nnn="}, {0}, {0, 0, 0, 0}, XCCL_INTERCONNECT_NVLINK},
    {{"=npp", "n=pp", "pp=n", "ppn="}, {0}, {0, 0, 0, 0}, XCCL_INTERCONNECT_PCIE},
    {{"=xnx", "x=xn", "nx=x", "xnx="}, {0}, {0, 1, 0, 1}, XCCL_INTERCONNECT_NVLINK},
    {{"=xxx", "x=xx", "xx=x", "xxx="}, {0}, {0, 1, 2, 3}, XCCL_INTERCONNECT_SHARED},
    {{"==xx", "==xx", "xx==", "xx=="}, {0}, {0, 0, 2, 2}, XCCL_INTERCONNECT_SHARED},
    /* A link that works one way only, and a rank that reaches the leader but not all. */
    {{"=ppp", "p=pp", "pp=p", "xpp="}, {0}, {0, 0, 0, 3}, XCCL_INTERCONNECT_PCIE},
    {{"=nnx", "n=xn", "nx=n", "xnn="}, {0}, {0, 0, 2, 2}, XCCL_INTERCONNECT_NVLINK},
    /* Two groups, whose ranks alternate. */
    {{"=p", "=x", "p=", "x="}, {0, 1, 0, 1}, {0, 1, 0, 3}, XCCL_INTERCONNECT_PCIE},
};

static xccl_pair pair_of(char letter)
{
    if (letter == '=')
        return (xccl_pair){XCCL_PAIR_SAME_DEVICE, XCCL_INTERCONNECT_SHARED, true};
    if (letter == 'n')
        return (xccl_pair){XCCL_PAIR_PASSED, XCCL_INTERCONNECT_NVLINK, true};
    return (xccl_pair){letter == 'p' ? XCCL_PAIR_PASSED : XCCL_PAIR_LOST_WRITES,
                       XCCL_INTERCONNECT_PCIE, false};
}

START_TEST(every_two_ranks_of_a_host_work_both_ways)
{
    xccl_pair_row found[RANKS] = {0};
    xccl_placement placements[RANKS] = {0};
    for (int rank = 0; rank < RANKS; rank++)
        for (size_t place = 0; place < strlen(rows[_i].found[rank]); place++)
            found[rank].with[place] = pair_of(rows[_i].found[rank][place]);
    xccl_pair worst = xccl_pairs_form_hosts(found, rows[_i].groups, RANKS, placements);
    for (int rank = 0; rank < RANKS; rank++)
        ck_assert_int_eq(placements[rank].leader, rows[_i].leaders[rank]);
    ck_assert_int_eq(worst.interconnect, rows[_i].worst);
    ck_assert_int_eq(worst.atomics, rows[_i].worst != XCCL_INTERCONNECT_PCIE);
}
END_TEST

UNIT_SUITE(pairs)
{
    tcase_add_loop_test(tests, every_two_ranks_of_a_host_work_both_ways, 0, UNIT_COUNT(rows));
}
