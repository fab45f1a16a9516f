/* What only separate GPUs can show. */
#include "fake_gpus.h"
#include "nccl_ranks.h"

#include <stdio.h>

enum { GPUS = 4, COUNT = 64 };

/* One thread makes a rank on each GPU, and gives each in turn all of its calls, in one group. */
static void drive_all_gpus(int calls)
{
    xccl_backend backend = XCCL_BACKEND_DEFAULT;
    int devices = 0;
    mp_ok(xccl_backend_probe(XCCL_BACKEND_CUDA, &backend, &devices));
    if (devices < GPUS)
        mp_skip("needs %d GPUs", GPUS);

    ncclComm_t comms[GPUS];
    xccl_device *gpus[GPUS];
    void *buffers[GPUS];
    nccl_ok(ncclCommInitAll(comms, GPUS, NULL));
    for (int rank = 0; rank < GPUS; rank++) {
        mp_ok(xccl_device_open(backend, rank, &gpus[rank]));
        mp_ok(xccl_alloc(gpus[rank], 2 * COUNT * sizeof(int32_t), &buffers[rank]));
        mp_ok(
            xccl_memset(gpus[rank], buffers[rank], (uint8_t)(1 << rank), COUNT * sizeof(int32_t)));
    }
    nccl_ok(ncclGroupStart());
    for (int rank = 0; rank < GPUS; rank++)
        for (int call = 0; call < calls; call++)
            nccl_ok(ncclAllReduce(buffers[rank], (int32_t *)buffers[rank] + COUNT, COUNT, ncclInt32,
                                  ncclSum, comms[rank], NULL));
    nccl_ok(ncclGroupEnd());
    for (int rank = 0; rank < GPUS; rank++) {
        nccl_ok(ncclCommDestroy(comms[rank]));
        nccl_check_series((int32_t *)buffers[rank] + COUNT, COUNT, 0x0f0f0f0f, 0);
    }
    for (int rank = 0; rank < GPUS; rank++) {
        mp_ok(xccl_free(buffers[rank]));
        xccl_device_close(gpus[rank]);
    }
}

MP_CASE(one_thread_drives_four_gpus, .layouts = "1", .needs = MP_NEEDS_GPU,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    drive_all_gpus(3);
}

MP_CASE(a_group_outgrows_the_launch_queue, .layouts = "1", .needs = MP_NEEDS_GPU,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS | MP_ONLY_BY_NAME)
{
    drive_all_gpus(5000);
}

static void check_domains(const mp_test *test, const char *host_id, int ranks_in_each)
{
    xccl_comm_config config = {.struct_size = sizeof config, .host_id = host_id};
    xccl_comm *comm = NULL;
    mp_ok(mp_comm_create(&config, &comm));
    mp_equal(xccl_comm_topology(comm)->local_size, ranks_in_each);
    int32_t *buffer = nccl_series(COUNT, test->rank, 1);
    mp_ok(xccl_allreduce(comm, buffer, buffer, COUNT, XCCL_INT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(comm, test->stream));
    nccl_check_series(buffer, COUNT, test->size * (test->size - 1) / 2, test->size);
}

MP_CASE(each_pair_is_a_domain, .layouts = "4",
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS | MP_ONLY_BY_NAME)
{
    fake_gpus_need("pairs");
    check_domains(test, NULL, 2);
}

MP_CASE(a_rack_is_one_domain, .layouts = "8 72",
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS | MP_ONLY_BY_NAME)
{
    char node[16];
    fake_gpus_need("rack");
    snprintf(node, sizeof node, "node%d", test->rank / 4);
    check_domains(test, node, test->size);
}
