/* The choice of algorithm and grid, by tables of machines and sizes. */
#include "collectives/choice.h"
#include "collectives/tuning/rules.h"

#include "suite.h"

static const xccl_machine machines[] = {
    {true, 1, 1, 132, 0, 1, 1, false},  {true, 2, 2, 132, 0, 1, 1, false},
    {true, 7, 7, 132, 0, 1, 1, false},  {true, 8, 1, 132, 0, 1, 1, false},
    {true, 8, 8, 132, 3, 1, 1, false},  {true, 64, 1, 148, 0, 1, 1, false},
    {true, 48, 48, 20, 0, 1, 1, false}, {false, 3, 3, 2, 0, 2, 3, false},
    {false, 64, 64, 2, 0, 1, 1, false}, {true, 8, 1, 132, 0, 1, 1, true},
    {true, 64, 1, 148, 0, 1, 1, true},
};

static void check_geometry(const xccl_machine *machine, const xccl_capacity *capacity,
                           xccl_builtin builtin, uint64_t shard)
{
    xccl_geometry grid = xccl_geometry_for(machine, capacity, builtin, shard);
    ck_assert_uint_le(grid.blocks, capacity->blocks);
    ck_assert_uint_ge(grid.blocks * grid.span, shard);
    ck_assert_uint_lt((grid.blocks - 1) * grid.span, shard);
    ck_assert(grid.threads >= 1 && grid.threads <= 1024);
    ck_assert(grid.step > 0 && grid.step % 8 == 0 && grid.span % 8 == 0);
    if (grid.flags & XCCL_LAUNCH_NEXT_EARLY)
        ck_assert_uint_le((uint64_t)2 * grid.blocks * machine->ranks_per_device,
                          machine->processors);
    if (builtin == XCCL_ONE_SHOT)
        ck_assert_uint_lt(grid.step / 8, capacity->words);
    else if (builtin == XCCL_TWO_SHOT)
        ck_assert_uint_le(grid.step / 8, capacity->words / 2);
    else
        ck_assert_uint_le(grid.step, capacity->slot / (machine->pcie ? 2 : 1));
}

START_TEST(grids_cover_the_shard_and_fit_the_scratch)
{
    const xccl_machine *machine = &machines[_i];
    xccl_capacity capacity = xccl_capacity_for(machine);
    uint64_t mailbox = (uint64_t)32 * capacity.words * capacity.blocks * machine->ranks;
    uint64_t scratch = capacity.slot * 2 * capacity.blocks * (machine->ranks + 1);
    ck_assert_uint_le(mailbox + scratch, 32 << 20);
    for (int builtin = 0; builtin < XCCL_BUILTINS; builtin++)
        for (uint64_t shard = 1; shard < (uint64_t)1 << 40; shard += shard / 2 + 1)
            check_geometry(machine, &capacity, (xccl_builtin)builtin, shard);
}
END_TEST

START_TEST(a_rule_only_narrows_a_grid)
{
    static const uint32_t caps[] = {1, 5, 16, UINT32_MAX};
    const xccl_machine *machine = &machines[_i];
    xccl_capacity whole = xccl_capacity_for(machine);
    for (size_t i = 0; i < sizeof caps / sizeof *caps; i++) {
        xccl_capacity part = xccl_capacity_within(whole, caps[i]);
        ck_assert_uint_eq(part.blocks, caps[i] < whole.blocks ? caps[i] : whole.blocks);
        for (int builtin = 0; builtin < XCCL_BUILTINS; builtin++)
            for (uint64_t shard = 1; shard < (uint64_t)1 << 32; shard *= 7)
                check_geometry(machine, &part, (xccl_builtin)builtin, shard);
    }
}
END_TEST

static const struct {
    size_t count; /* of fp32 */
    xccl_collective collective;
    xccl_op op;
    xccl_builtin expected;
    bool windows;
} choices[] = {
    {256, XCCL_ALLREDUCE, XCCL_SUM, XCCL_ONE_SHOT, false},
    {256, XCCL_ALLREDUCE, XCCL_SUM, XCCL_ONE_SHOT, true},
    {32 << 10, XCCL_ALLREDUCE, XCCL_SUM, XCCL_TWO_SHOT, false},
    {4 << 10, XCCL_ALLTOALL, XCCL_SUM, XCCL_ONE_SHOT, false},
    {4 << 20, XCCL_ALLREDUCE, XCCL_SUM, XCCL_PIPELINE, false},
    {4 << 20, XCCL_ALLTOALL, XCCL_SUM, XCCL_WINDOW, true},
    {4 << 20, XCCL_ALLREDUCE, XCCL_PREMUL_SUM, XCCL_PIPELINE, true},
};

START_TEST(size_and_windows_choose_the_algorithm)
{
    xccl_call call = {.collective = choices[_i].collective,
                      .dtype = XCCL_FLOAT32,
                      .op = choices[_i].op,
                      .count = choices[_i].count};
    ck_assert_int_eq(xccl_builtin_for(&machines[3], &call, choices[_i].windows),
                     choices[_i].expected);
}
END_TEST

START_TEST(a_shared_gpu_spares_fences_at_middle_sizes)
{
    static const xccl_machine shared = {true, 4, 4, 132, 0, 1, 1, false};
    xccl_call call = {.collective = XCCL_ALLTOALL, .dtype = XCCL_FLOAT32, .count = 64 << 10};
    ck_assert_int_eq(xccl_builtin_for(&shared, &call, true), XCCL_PIPELINE);
    call.count *= 4;
    ck_assert_int_eq(xccl_builtin_for(&shared, &call, true), XCCL_WINDOW);
    call.collective = XCCL_ALLREDUCE;
    ck_assert_int_eq(xccl_builtin_for(&shared, &call, true), XCCL_WINDOW);
    ck_assert_int_eq(xccl_builtin_for(&shared, &call, false), XCCL_TWO_SHOT);
}
END_TEST

START_TEST(pcie_leaves_packets_sooner_and_never_loads_from_windows)
{
    static const xccl_machine pcie = {true, 8, 1, 132, 0, 1, 1, true};
    xccl_call call = {.collective = XCCL_ALLREDUCE, .dtype = XCCL_FLOAT32, .count = 4 << 10};
    ck_assert_int_eq(xccl_builtin_for(&machines[3], &call, true), XCCL_ONE_SHOT);
    ck_assert_int_eq(xccl_builtin_for(&pcie, &call, true), XCCL_TWO_SHOT);
    call.count = 128 << 10;
    ck_assert_int_eq(xccl_builtin_for(&machines[3], &call, true), XCCL_TWO_SHOT);
    for (call.collective = XCCL_ALLREDUCE; call.collective <= XCCL_SCATTER; call.collective++) {
        bool only_stores = call.collective == XCCL_ALLTOALL || call.collective == XCCL_ALLGATHER ||
                           call.collective == XCCL_GATHER;
        ck_assert_int_eq(xccl_builtin_for(&pcie, &call, true),
                         only_stores ? XCCL_WINDOW : XCCL_PIPELINE);
    }
}
END_TEST

UNIT_SUITE(choice)
{
    tcase_add_test(tests, pcie_leaves_packets_sooner_and_never_loads_from_windows);
    tcase_add_test(tests, a_shared_gpu_spares_fences_at_middle_sizes);
    tcase_add_loop_test(tests, grids_cover_the_shard_and_fit_the_scratch, 0, UNIT_COUNT(machines));
    tcase_add_loop_test(tests, a_rule_only_narrows_a_grid, 0, UNIT_COUNT(machines));
    tcase_add_loop_test(tests, size_and_windows_choose_the_algorithm, 0, UNIT_COUNT(choices));
}
