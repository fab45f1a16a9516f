#include "suite.h"

#include "comm/introduction.h"
#include "core/topology.h"

#include <stdlib.h>

enum { MOST = 6 };

static const struct {
    int size;
    int leaders[MOST];
    int devices[MOST];
    int hosts;
    int host_of[MOST];
    int local_rank_of[MOST];
    int by_host[MOST];
    int ranks_per_device;
} rows[] = {
    {1, {0}, {0}, 1, {0}, {0}, {0}, 1},
    {3, {0, 0, 0}, {1, 2, 3}, 1, {0, 0, 0}, {0, 1, 2}, {0, 1, 2}, 1},
    {4, {0, 1, 0, 1}, {1, 1, 1, 1}, 2, {0, 1, 0, 1}, {0, 0, 1, 1}, {0, 2, 1, 3}, 4},
    {5, {0, 1, 1, 3, 1}, {1, 2, 3, 3, 3}, 3, {0, 1, 1, 2, 1}, {0, 0, 1, 0, 2}, {0, 1, 2, 4, 3}, 3},
};

START_TEST(hosts_are_numbered_by_their_lowest_rank)
{
    int size = rows[_i].size;
    xccl_placement placements[MOST];
    for (int rank = 0; rank < size; rank++)
        placements[rank] = (xccl_placement){.leader = rows[_i].leaders[rank],
                                            .processors = rank == size / 2 ? 16 : 132,
                                            .device = {[15] = (uint8_t)rows[_i].devices[rank]}};
    for (int rank = 0; rank < size; rank++) {
        xccl_topology seen;
        unit_ok(xccl_topology_build(placements, size, rank, &seen));
        size_t bytes = (size_t)size * sizeof(int);
        ck_assert_mem_eq(seen.host_of, rows[_i].host_of, bytes);
        ck_assert_mem_eq(seen.local_rank_of, rows[_i].local_rank_of, bytes);
        ck_assert_mem_eq(seen.by_host, rows[_i].by_host, bytes);
        ck_assert_int_eq(seen.hosts, rows[_i].hosts);
        ck_assert_int_eq(seen.host_start[seen.hosts], size);
        ck_assert_int_eq(seen.by_host[seen.host_start[seen.host] + seen.local_rank], rank);
        ck_assert_int_eq(seen.ranks_per_device, rows[_i].ranks_per_device);
        ck_assert_int_eq(seen.processors, 16);
        xccl_topology_free(&seen);
    }
}
END_TEST

static xccl_status build_equal_hosts(int hosts, int ranks_per_host)
{
    int size = hosts * ranks_per_host;
    xccl_placement *placements = calloc((size_t)size, sizeof *placements);
    for (int rank = 0; rank < size; rank++)
        placements[rank].leader = rank % hosts;
    xccl_topology topology = {0};
    xccl_status status = xccl_topology_build(placements, size, size - 1, &topology);
    xccl_topology_free(&topology);
    free(placements);
    return status;
}

START_TEST(limits_are_reached_and_not_passed)
{
    unit_ok(build_equal_hosts(XCCL_MAX_HOSTS, XCCL_MAX_RANKS / XCCL_MAX_HOSTS));
    unit_ok(build_equal_hosts(XCCL_MAX_RANKS / XCCL_MAX_LOCAL_RANKS, XCCL_MAX_LOCAL_RANKS));
    unit_fails(build_equal_hosts(XCCL_MAX_HOSTS + 1, 1), XCCL_UNSUPPORTED, "64 hosts");
    unit_fails(build_equal_hosts(2, XCCL_MAX_LOCAL_RANKS + 1), XCCL_UNSUPPORTED, "72 ranks");
}
END_TEST

START_TEST(a_leader_must_lead_itself)
{
    static const int leaders[] = {1, -1, 3};
    xccl_placement placements[] = {{.leader = 0}, {.leader = 0}, {.leader = leaders[_i]}};
    xccl_topology topology;
    unit_fails(xccl_topology_build(placements, 3, 0, &topology), XCCL_MISMATCH, "rank 2");
}
END_TEST

START_TEST(the_lowest_limit_on_blocks_wins)
{
    xccl_introduction all[] = {
        {.max_blocks = 0}, {.max_blocks = 8}, {.max_blocks = 4}, {.flags = 0}};
    uint32_t blocks = 0;
    unit_ok(xccl_introductions_reconcile(all, 4, &blocks));
    ck_assert_uint_eq(blocks, 4);
    all[3].first_count = 1;
    unit_fails(xccl_introductions_reconcile(all, 4, &blocks), XCCL_MISMATCH,
               "rank 3 have different values of XCCL_FIRST_COUNT");
}
END_TEST

START_TEST(devices_are_shared_out_by_machine)
{
    xccl_introduction all[] = {{.machine = {{1}}},
                               {.machine = {{2}}},
                               {.machine = {{1}}, .host_id = {{9}}},
                               {.machine = {{1}}}};
    static const int places[] = {0, 0, 1, 2};
    for (int rank = 0; rank < UNIT_COUNT(all); rank++)
        ck_assert_int_eq(xccl_introductions_place_on_machine(all, rank), places[rank]);
}
END_TEST

START_TEST(the_launcher_picks_the_device_of_a_process)
{
    enum { PLACE = 1 };
    static const struct {
        xccl_launcher_info launcher;
        int size;
        int expected;
    } choices[] = {
        {{.name = "xccl", .size = 8, .local_rank = 5}, 8, 5},
        {{.name = "xccl", .size = 8, .local_rank = 5}, 2, 5},     /* some of the job's ranks */
        {{.name = "xccl", .size = 1, .local_rank = 0}, 4, PLACE}, /* threads */
        {{.name = "mpich", .size = 8, .local_rank = -1}, 8, PLACE},
        {{.size = 1, .local_rank = 3}, 4, 3}, /* XCCL_LOCAL_RANK alone */
        {{.size = 1, .local_rank = -1}, 4, PLACE},
    };
    for (int i = 0; i < UNIT_COUNT(choices); i++)
        ck_assert_int_eq(xccl_choose_local_rank(&choices[i].launcher, choices[i].size, PLACE),
                         choices[i].expected);
}
END_TEST

UNIT_SUITE(topology)
{
    tcase_add_loop_test(tests, hosts_are_numbered_by_their_lowest_rank, 0, UNIT_COUNT(rows));
    tcase_add_test(tests, limits_are_reached_and_not_passed);
    tcase_add_loop_test(tests, a_leader_must_lead_itself, 0, 3);
    tcase_add_test(tests, the_lowest_limit_on_blocks_wins);
    tcase_add_test(tests, devices_are_shared_out_by_machine);
    tcase_add_test(tests, the_launcher_picks_the_device_of_a_process);
}
