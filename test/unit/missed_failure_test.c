/* A GPU's thread may see another block's failure once and then miss it. A CPU never does, so this
 * file compiles the calls with an xccl_failed that does. */
#include "suite.h"

#include <xccl/device/failure.h>

static bool glimpse;

static bool failed_or_glimpsed(const xccl_context *context)
{
    bool seen = glimpse || xccl_failed(context);
    glimpse = false;
    return seen;
}

#define xccl_failed failed_or_glimpsed
#include <xccl/device/mesh.h>

START_TEST(a_barrier_that_withheld_its_arrival_fails)
{
    xccl_context context = {0};
    xccl_memory_channel_handle channel = {0};
    uint64_t arrival = 0;
    uint64_t barriers = 0;
    uint64_t *peer_arrivals = &arrival;
    xccl_mesh_handle mesh = {.context = &context,
                             .to = &channel,
                             .peer_arrivals = &peer_arrivals,
                             .arrivals = &arrival,
                             .barriers = &barriers,
                             .size = 1,
                             .spacing = 1};
    xccl_team team = {.threads = 1, .blocks = 1};
    ck_assert(xccl_mesh_barrier(&mesh, team));

    glimpse = true;
    ck_assert(!xccl_mesh_barrier(&mesh, team));
    xccl_mesh_arrive(&mesh, team);
    ck_assert_uint_eq(arrival, 1);
}
END_TEST

START_TEST(no_signal_stands_in_for_one_that_was_withheld)
{
    xccl_context context = {0};
    uint64_t signals = 0;
    xccl_semaphore_handle semaphore = {.context = &context, .outbound = &signals};
    xccl_signal(&semaphore);

    glimpse = true;
    xccl_signal(&semaphore);
    xccl_signal_relaxed(&semaphore);
    ck_assert_uint_eq(signals, 1);
}
END_TEST

UNIT_SUITE(missed_failure)
{
    tcase_add_test(tests, a_barrier_that_withheld_its_arrival_fails);
    tcase_add_test(tests, no_signal_stands_in_for_one_that_was_withheld);
}
