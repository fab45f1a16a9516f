/* The calls that NCCL added after 2.28. Element i of a rank's input is SPACING * rank + i. */
#include "../../src/nccl/later.h"
#include "nccl_ranks.h"

#include <string.h>

enum { COUNT = 101, SPACING = 100000 };

MP_CASE(properties_offer_no_feature, .layouts = "3", .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    ncclComm_t comm = nccl_join(test);
    struct {
        ncclCommProperties_t known;
        uint8_t newer[64];
        uint8_t beyond[8];
    } asked;
    memset(&asked, 0xa5, sizeof asked);
    asked.known.size = sizeof asked.known + sizeof asked.newer;
    nccl_fails(ncclCommQueryProperties(comm, &asked.known), ncclInvalidArgument, "INITIALIZER");
    asked.known.magic = NCCL_API_MAGIC;
    nccl_ok(ncclCommQueryProperties(comm, &asked.known));
    mp_equal(asked.known.rank, test->rank);
    mp_equal(asked.known.nRanks, 3);
    mp_check(!asked.known.deviceApiSupport);
    for (size_t i = 0; i < sizeof asked.newer; i++)
        mp_equal(asked.newer[i], 0);
    mp_equal(asked.beyond[0], 0xa5);
    nccl_ok(ncclCommDestroy(comm));
}

MP_CASE(collectives_with_a_config, .layouts = "3", .parameters = 2,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    ncclComm_t comm = nccl_join(test);
    xccl_stream stream = test->stream;
    ncclCollConfig_t given = {sizeof given, .magic = NCCL_API_MAGIC, .maxCTAs = 4};
    const ncclCollConfig_t *config = test->parameter ? &given : NULL;
    int root = 2;
    int own = test->rank * COUNT;
    int32_t *in = nccl_series((size_t)3 * COUNT, SPACING * test->rank, 1);
    int32_t *out[8];
    for (size_t index = 0; index < MP_COUNT(out); index++)
        out[index] = mp_buffer(sizeof(int32_t) * 3 * COUNT);

    nccl_ok(ncclAllReduceConfig(in, out[0], COUNT, ncclInt32, ncclSum, comm, stream, config));
    nccl_ok(ncclReduceScatterConfig(in, out[1], COUNT, ncclInt32, ncclMin, comm, stream, config));
    nccl_ok(ncclBroadcastConfig(in, out[2], COUNT, ncclInt32, root, comm, stream, config));
    nccl_ok(ncclScatterConfig(in, out[3], COUNT, ncclInt32, root, comm, stream, config));
    nccl_ok(ncclReduceConfig(in, out[4], COUNT, ncclInt32, ncclAvg, root, comm, stream, config));
    nccl_ok(ncclAllGatherConfig(in, out[5], COUNT, ncclInt32, comm, stream, config));
    nccl_ok(ncclAlltoAllConfig(in, out[6], COUNT, ncclInt32, comm, stream, config));
    nccl_ok(ncclGatherConfig(in, out[7], COUNT, ncclInt32, root, comm, stream, config));
    nccl_ok(nccl_settle(test, comm));

    nccl_check_series(out[0], COUNT, 3 * SPACING, 3);
    nccl_check_series(out[1], COUNT, own, 1);
    nccl_check_series(out[2], COUNT, SPACING * root, 1);
    nccl_check_series(out[3], COUNT, SPACING * root + own, 1);
    if (test->rank == root)
        nccl_check_series(out[4], COUNT, SPACING, 1);
    for (int peer = 0; peer < 3; peer++) {
        size_t part = (size_t)peer * COUNT;
        nccl_check_series(out[5] + part, COUNT, SPACING * peer, 1);
        nccl_check_series(out[6] + part, COUNT, SPACING * peer + own, 1);
        if (test->rank == root)
            nccl_check_series(out[7] + part, COUNT, SPACING * peer, 1);
    }

    given.launchCompletionEvent = &given;
    nccl_fails(ncclAllGatherConfig(in, out[5], COUNT, ncclInt32, comm, stream, &given),
               ncclInvalidUsage, "launchCompletionEvent");
    given.magic = 0;
    nccl_fails(ncclAllGatherConfig(in, out[5], COUNT, ncclInt32, comm, stream, &given),
               ncclInvalidArgument, "INITIALIZER");
    nccl_ok(ncclCommDestroy(comm));
}
