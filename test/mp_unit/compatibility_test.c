/* Programs built with other headers than the library. */
#include "harness.h"

#include <xccl/headers_mark.h>

static bool accepts_all(void *state, const xccl_call *call)
{
    (void)state, (void)call;
    return true;
}

static xccl_status count_launch(void *state, const xccl_call *call)
{
    (void)call;
    ++*(int *)state;
    return XCCL_OK;
}

static void do_nothing(const void *arguments, xccl_team team)
{
    (void)arguments, (void)team;
}

MP_CASE(a_struct_of_another_size_is_refused, .layouts = "1", .flags = MP_LISTED_LAYOUTS)
{
    xccl_comm *comm = test->comm;
    xccl_pipes *pipes = NULL;
    for (size_t less = 0, more = 8; less <= 8; less += 8, more -= 8) {
        xccl_call call = {.struct_size = sizeof call + more - less};
        xccl_pipes_config shapes = {.struct_size = sizeof shapes + more - less};
        xccl_algorithm own = {.struct_size = sizeof own + more - less};
        xccl_tuning_rule rule = {.struct_size = sizeof rule + more - less};
        xccl_launcher_info launcher = {.struct_size = sizeof launcher + more - less};
        mp_fails(xccl_submit(comm, &call), XCCL_INVALID_ARGUMENT, "struct_size");
        mp_fails(xccl_pipes_create(comm, &shapes, &pipes), XCCL_INVALID_ARGUMENT, "struct_size");
        mp_fails(xccl_algorithm_add(comm, &own), XCCL_INVALID_ARGUMENT, "struct_size");
        mp_fails(xccl_tuning_set(comm, &rule, 1), XCCL_INVALID_ARGUMENT, "struct_size");
        mp_fails(xccl_launcher_detect(&launcher), XCCL_INVALID_ARGUMENT, "struct_size");
    }
}

MP_CASE(a_kernel_of_other_headers_is_refused, .layouts = "1", .flags = MP_LISTED_LAYOUTS)
{
    const xccl_kernel_code stale[] = {
        {offsetof(xccl_kernel_code, headers_mark), "stale", NULL, do_nothing, 8, 0},
        {sizeof *stale, "stale", NULL, do_nothing, 8, XCCL_HEADERS_MARK ^ 1ull << 40},
        {sizeof *stale, "stale", NULL, do_nothing, 8, XCCL_HEADERS_SIZES + 8}};
    for (size_t i = 0; i < sizeof stale / sizeof *stale; i++) {
        xccl_kernel *kernel = NULL;
        mp_fails(xccl_kernel_load(test->device, &stale[i], &kernel), XCCL_MISMATCH,
                 "the kernel stale was compiled with other headers");
        mp_check(!kernel);
    }
}

MP_CASE(an_added_algorithm_may_have_a_built_in_name, .layouts = "1", .flags = MP_LISTED_LAYOUTS)
{
    int launches = 0;
    xccl_algorithm own = {sizeof own, "pipeline", &launches, accepts_all, count_launch, NULL, 0};
    mp_ok(xccl_algorithm_add(test->comm, &own));
    mp_fails(xccl_algorithm_add(test->comm, &own), XCCL_INVALID_ARGUMENT, "is taken");
    mp_ok(xccl_algorithm_force(test->comm, "pipeline"));
    mp_ok(xccl_barrier(test->comm, test->stream));
    mp_equal(launches, 1);
}
