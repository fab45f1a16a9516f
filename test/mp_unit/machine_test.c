/* What only separate GPUs can show. */
#include "fake_gpus.h"
#include "nccl_ranks.h"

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
    xccl_stream streams[GPUS];
    nccl_ok(ncclCommInitAll(comms, GPUS, NULL));
    for (int rank = 0; rank < GPUS; rank++) {
        mp_ok(xccl_device_open(backend, rank, &gpus[rank]));
        mp_ok(xccl_stream_create(gpus[rank], &streams[rank]));
        mp_ok(xccl_alloc(gpus[rank], 2 * COUNT * sizeof(int32_t), &buffers[rank]));
        mp_ok(
            xccl_memset(gpus[rank], buffers[rank], (uint8_t)(1 << rank), COUNT * sizeof(int32_t)));
    }
    nccl_ok(ncclGroupStart());
    for (int rank = 0; rank < GPUS; rank++)
        for (int call = 0; call < calls; call++)
            nccl_ok(ncclAllReduce(buffers[rank], (int32_t *)buffers[rank] + COUNT, COUNT, ncclInt32,
                                  ncclSum, comms[rank], streams[rank]));
    nccl_ok(ncclGroupEnd());
    for (int rank = 0; rank < GPUS; rank++) {
        nccl_ok(ncclCommDestroy(comms[rank]));
        nccl_check_series((int32_t *)buffers[rank] + COUNT, COUNT, 0x0f0f0f0f, 0);
    }
    for (int rank = 0; rank < GPUS; rank++) {
        mp_ok(xccl_free(buffers[rank]));
        mp_ok(xccl_stream_destroy(gpus[rank], streams[rank]));
        xccl_device_close(gpus[rank]);
    }
}

MP_CASE(one_thread_drives_four_gpus, .layouts = "1", .needs = MP_NEEDS_GPU,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    drive_all_gpus(3);
}

MP_CASE(a_group_outgrows_the_launch_queue, .layouts = "1", .needs = MP_NEEDS_GPU,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    drive_all_gpus(5000);
}

static void check_peer(const mp_test *test, int peer, xccl_pair_test found,
                       xccl_transport transport)
{
    xccl_peer_info info;
    mp_ok(xccl_comm_get_peer(test->comm, peer, &info));
    mp_equal(info.test, found);
    mp_equal(info.transport, transport);
}

static void check_hosts(const mp_test *test, int ranks_in_each, int machines)
{
    const xccl_topology *topology = xccl_comm_topology(test->comm);
    mp_equal(topology->local_size, ranks_in_each);
    mp_equal(topology->machines, machines);
    int32_t *buffer = nccl_series(COUNT, test->rank, 1);
    mp_ok(xccl_allreduce(test->comm, buffer, buffer, COUNT, XCCL_INT32, XCCL_SUM, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    nccl_check_series(buffer, COUNT, test->size * (test->size - 1) / 2, test->size);
    mp_equal(xccl_comm_traffic(test->comm, XCCL_TRANSPORT_TCP), 0);
}

MP_CASE(each_pair_is_a_host, .layouts = "4", .flags = MP_LISTED_LAYOUTS)
{
    fake_gpus_need("pairs");
    check_hosts(test, 2, 1);
    check_peer(test, test->rank ^ 1, XCCL_PAIR_PASSED, XCCL_TRANSPORT_IPC);
    check_peer(test, test->rank ^ 2, XCCL_PAIR_NO_ACCESS, XCCL_TRANSPORT_IPC);
    mp_equal(xccl_comm_topology(test->comm)->interconnect, XCCL_INTERCONNECT_NVLINK);
}

MP_CASE(a_broken_link_is_found, .layouts = "2", .flags = MP_LISTED_LAYOUTS)
{
    fake_gpus_need("broken-p2p");
    check_hosts(test, 1, 1);
    check_peer(test, test->rank ^ 1, XCCL_PAIR_LOST_WRITES, XCCL_TRANSPORT_IPC);
}

/* On the host backend it stands for GPUs that cannot map each other. */
MP_CASE(peer_access_can_be_turned_off, .layouts = "3", .environment = "XCCL_PEER_ACCESS=0",
        .flags = MP_LISTED_LAYOUTS)
{
    int gpus = 0;
    mp_ok(xccl_backend_probe(test->backend, NULL, &gpus));
    if (test->backend == XCCL_BACKEND_CUDA && gpus < test->size)
        mp_skip("needs %d GPUs", test->size);
    check_hosts(test, 1, 1);
    check_peer(test, (test->rank + 1) % test->size, XCCL_PAIR_DISABLED, XCCL_TRANSPORT_IPC);
}

/* Under test/fake_cuda/rack.sh, which makes the machines. */
MP_CASE(a_rack_is_one_host, .layouts = "4")
{
    fake_gpus_need("rack");
    int machines = (test->size + 3) / 4;
    check_hosts(test, test->size, machines);
    check_peer(test, test->size - 1 - test->rank, XCCL_PAIR_PASSED,
               test->rank / 4 == (test->size - 1 - test->rank) / 4 ? XCCL_TRANSPORT_IPC
                                                                   : XCCL_TRANSPORT_TCP);
}
