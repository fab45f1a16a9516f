/* The shapes of the pipes, and the order of a group. */
#include "collectives/exchange/schedule.h"

#include "suite.h"

static const struct {
    uint32_t blocks, local_size, size, hosts;
} jobs[] = {{1, 1, 1, 1},  {64, 2, 2, 1},   {32, 4, 4, 1}, {3, 7, 7, 1},   {64, 8, 8, 1},
            {24, 5, 5, 1}, {64, 64, 64, 1}, {64, 1, 2, 2}, {64, 8, 64, 8}, {64, 64, 256, 4}};

static void check_shape(xccl_pipe_shape shape, uint32_t blocks)
{
    ck_assert(shape.lanes >= 1 && shape.lanes <= blocks);
    ck_assert(shape.slot_bytes % 128 == 0 && shape.words % 8 == 0);
    ck_assert(shape.words > 0 && shape.words <= shape.slot_bytes / 8);
}

START_TEST(pipes_keep_to_their_memory)
{
    xccl_pipes_config config =
        xccl_pipe_shapes_for(jobs[_i].blocks, jobs[_i].local_size, jobs[_i].size, jobs[_i].hosts);
    check_shape(config.local, jobs[_i].blocks);
    ck_assert_uint_le((jobs[_i].local_size - 1) * xccl_pipe_bytes(config.local), 15 << 20);
    if (jobs[_i].hosts > 1)
        check_shape(config.network, jobs[_i].blocks);
    ck_assert_uint_le(2 * xccl_pipe_bytes(config.network) * (jobs[_i].size - 1), 12 << 20);
}
END_TEST

/* Rank 1 of 4. `bytes` holds each transfer's place in the sorted order. */
START_TEST(transfers_sort_by_class)
{
    xccl_transfer transfers[] = {
        {.peer = 0, .sends = true, .bytes = 4},  {.peer = 2, .sends = true, .bytes = 3},
        {.peer = 2, .sends = true, .bytes = 6},  {.peer = 1, .sends = true, .bytes = 1},
        {.peer = 0, .sends = false, .bytes = 2}, {.peer = 2, .sends = true, .bytes = 7},
        {.peer = 0, .sends = false, .bytes = 5}, {.peer = 1, .sends = false, .bytes = 0},
    };
    size_t count = (size_t)UNIT_COUNT(transfers);
    xccl_transfers_sort(transfers, count, 1, 4);
    for (size_t i = 0; i < count; i++)
        ck_assert_uint_eq(transfers[i].bytes, i);
}
END_TEST

UNIT_SUITE(schedule)
{
    tcase_add_loop_test(tests, pipes_keep_to_their_memory, 0, UNIT_COUNT(jobs));
    tcase_add_test(tests, transfers_sort_by_class);
}
