/* Tuning tables: which rule a call gets, that results stay right, and that ranks must agree. */
#include "collective_batch.h"

#include <string.h>

enum { RULE = sizeof(xccl_tuning_rule) };

static void expect_choice(xccl_comm *comm, xccl_collective collective, size_t count,
                          const char *expected)
{
    xccl_call call = {
        .struct_size = sizeof call, .collective = collective, .dtype = XCCL_INT32, .count = count};
    const char *name = NULL;
    mp_ok(xccl_algorithm_for(comm, &call, &name));
    if (strcmp(name, expected) != 0)
        mp_fail("%zu elements got %s, not %s", count, name, expected);
}

MP_CASE(the_first_rule_that_fits_decides, .layouts = "2", .flags = MP_LISTED_LAYOUTS)
{
    const xccl_tuning_rule rules[] = {
        {RULE, XCCL_ALLREDUCE, true, 8, "window", 0},
        {RULE, XCCL_ALLREDUCE, false, 8, "auto", 1},
        {RULE, XCCL_ALLREDUCE, false, 16, "Pipeline", 0},
        {RULE, XCCL_ALLREDUCE, false, 24, "two_shot", 0},
        {RULE, XCCL_ALLTOALL, false, 16, "pipeline", 0},
    };
    xccl_comm *comm = test->comm;
    mp_ok(xccl_tuning_set(comm, rules, MP_COUNT(rules)));
    expect_choice(comm, XCCL_ALLREDUCE, 2, "one_shot");
    expect_choice(comm, XCCL_ALLREDUCE, 4, "pipeline");
    expect_choice(comm, XCCL_ALLREDUCE, 5, "two_shot");
    expect_choice(comm, XCCL_ALLREDUCE, 7, "one_shot");
    expect_choice(comm, XCCL_ALLTOALL, 2, "pipeline"); /* the size is that of all parts */
    expect_choice(comm, XCCL_ALLTOALL, 3, "one_shot");
    expect_choice(comm, XCCL_ALLGATHER, 1, "one_shot");
    mp_ok(xccl_algorithm_force(comm, "one_shot"));
    expect_choice(comm, XCCL_ALLREDUCE, 4, "one_shot");
    mp_ok(xccl_algorithm_force(comm, NULL));

    batch_open_window(batch_create(test, comm, KIB));
    expect_choice(comm, XCCL_ALLREDUCE, 2, "window");
    expect_choice(comm, XCCL_ALLREDUCE, 4, "one_shot");
    mp_ok(xccl_tuning_set(comm, NULL, 0));
    expect_choice(comm, XCCL_ALLREDUCE, 2, "one_shot");
}

MP_CASE(results_stay_right_on_any_blocks, .layouts = "3 2+1", .environment = "XCCL_HOST_TEAM=3x1")
{
    static const uint32_t blocks[] = {1, UINT32_MAX, 2};
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_open_window(batch);
    for (int algorithm = 0; algorithm < BATCH_ALGORITHMS; algorithm++) {
        xccl_tuning_rule rules[MP_COUNT(blocks)];
        for (size_t i = 0; i < MP_COUNT(blocks); i++) {
            size_t count = 3001 * (i + 1);
            rules[i] = (xccl_tuning_rule){
                RULE, XCCL_ALLREDUCE, true, 4 * count, batch_algorithms[algorithm], blocks[i]};
            batch_add(batch, (batch_trial){.collective = XCCL_ALLREDUCE,
                                           .dtype = XCCL_INT32,
                                           .count = count,
                                           .home = {BATCH_WINDOW, BATCH_WINDOW}});
        }
        mp_ok(xccl_tuning_set(test->comm, rules, MP_COUNT(rules)));
        batch_run(batch);
    }
    batch_finish(batch);
}

MP_CASE(a_failure_leaves_the_old_table_on_all_ranks, .layouts = "3", .fewest_ranks = 2)
{
    xccl_comm *comm = test->comm;
    bool odd = test->rank == 1;
    xccl_tuning_rule rule = {RULE, XCCL_ALLREDUCE, false, 64, "pipeline", 0};
    mp_ok(xccl_tuning_set(comm, &rule, 1));

    rule = (xccl_tuning_rule){RULE, XCCL_ALLREDUCE, false, 64, "one_shot", odd};
    mp_fails(xccl_tuning_set(comm, &rule, 1), XCCL_MISMATCH, "ranks 0 and 1");
    mp_fails(xccl_tuning_set(comm, &rule, odd), XCCL_MISMATCH, "different tuning tables");
    mp_fails(xccl_tuning_set(comm, odd ? NULL : &rule, 1), XCCL_INVALID_ARGUMENT, "NULL");
    mp_fails(xccl_tuning_set(comm, &rule, XCCL_TUNING_MAX_RULES + 1), XCCL_INVALID_ARGUMENT, "512");
    rule.algorithm = odd ? "ring" : NULL;
    mp_fails(xccl_tuning_set(comm, &rule, 1), XCCL_INVALID_ARGUMENT,
             "rules[0].algorithm: \"ring\"");
    rule.algorithm = "window";
    mp_fails(xccl_tuning_set(comm, &rule, 1), XCCL_INVALID_ARGUMENT, "without windows");
    rule = (xccl_tuning_rule){RULE, .collective = XCCL_BARRIER};
    mp_fails(xccl_tuning_set(comm, &rule, 1), XCCL_INVALID_ARGUMENT, "takes no rules");
    mp_fails(xccl_tuning_load(comm, NULL, NULL), XCCL_INVALID_ARGUMENT, "path is NULL");
    expect_choice(comm, XCCL_ALLREDUCE, 1, "pipeline");
    mp_ok(xccl_comm_status(comm));
}
