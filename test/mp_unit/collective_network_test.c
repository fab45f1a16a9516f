/* What only shows across hosts. The other collective cases have such layouts too. */
#include "collective_batch.h"
#include "peers.h"

#include <stdio.h>
#include <stdlib.h>

static xccl_comm *comm_on_host(int host)
{
    char id[16];
    snprintf(id, sizeof id, "host%d", host);
    xccl_comm *comm = NULL;
    mp_ok(mp_comm_create(
        &(xccl_comm_config){.struct_size = sizeof(xccl_comm_config), .host_id = id}, &comm));
    return comm;
}

static void check_every_collective(const mp_test *test, xccl_comm *comm, size_t count)
{
    call_batch *batch = batch_create(test, comm, MIB + 8 * (size_t)test->size * count);
    batch_trial trial = {.dtype = XCCL_BFLOAT16, .count = count, .root = test->size - 1};
    for (int collective = 0; collective < REFERENCE_COLLECTIVES; collective++) {
        trial.collective = (xccl_collective)collective;
        trial.in_place = (count + (size_t)collective) % 2;
        batch_add(batch, trial);
    }
    batch_finish(batch);
}

MP_CASE(ranks_are_numbered_in_any_order, .layouts = "5", .parameters = 2,
        .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    static const int hosts[][5] = {{0, 1, 0, 1, 0}, {2, 1, 1, 0, 1}};
    xccl_comm *comm = comm_on_host(hosts[test->parameter][test->rank]);
    mp_equal(xccl_comm_topology(comm)->hosts, 2 + test->parameter);
    check_every_collective(test, comm, 10);
    check_every_collective(test, comm, 70001);
}

MP_CASE(the_most_hosts_and_the_largest_host, .layouts = "65", .parameters = 2, .seconds = 600,
        .needs = MP_NEEDS_HOST_BACKEND, .flags = MP_NO_COMM | MP_LISTED_LAYOUTS)
{
    bool spread = test->parameter == 1;
    if (!getenv("XCCL_TEST_LONG"))
        mp_skip("65 ranks take long on few cores; set XCCL_TEST_LONG=1");
    xccl_comm *comm = comm_on_host(spread ? test->rank % 64 : test->rank == 7);
    mp_equal(xccl_comm_topology(comm)->hosts, spread ? 64 : 2);
    check_every_collective(test, comm, 1001);
}

/* What this rank sends over the network in one call. */
static uint64_t all_traffic_of(call_batch *batch, xccl_collective collective, size_t count)
{
    xccl_transport network = xccl_comm_topology(batch->comm)->network;
    uint64_t before = xccl_comm_traffic(batch->comm, network);
    batch_add(batch, (batch_trial){.collective = collective,
                                   .dtype = XCCL_INT64,
                                   .count = count,
                                   .in_place = batch->test->rank % 2});
    batch_run(batch);
    return xccl_comm_traffic(batch->comm, network) - before;
}

/* Less the call's signature, which is all that an empty call sends. */
static uint64_t traffic_of(call_batch *batch, xccl_collective collective, size_t count)
{
    uint64_t signatures = all_traffic_of(batch, collective, 0);
    mp_check(signatures <= 16 * (uint64_t)xccl_comm_size(batch->comm));
    return all_traffic_of(batch, collective, count) - signatures;
}

static uint64_t sum_over_ranks(const mp_test *test, uint64_t mine)
{
    uint64_t *all = mp_host_memory((size_t)test->size * sizeof *all);
    mp_allgather(&mine, all, sizeof mine);
    uint64_t sum = 0;
    for (int rank = 0; rank < test->size; rank++)
        sum += all[rank];
    return sum;
}

/* Each shard takes several pieces. */
MP_CASE(each_byte_crosses_once_in_each_step, .layouts = "1+1 2+2 3+1 1+1+1", .fewest_hosts = 2)
{
    enum { COUNT = 140000, SHARD = 8 * COUNT };
    const xccl_topology *topology = xccl_comm_topology(test->comm);
    uint64_t ranks = (uint64_t)test->size;
    uint64_t step = ranks * SHARD * (uint64_t)(topology->hosts - 1);
    uint64_t strangers = (uint64_t)(test->size - topology->local_size);
    bool equal = sum_over_ranks(test, topology->local_size * topology->hosts != test->size) == 0;
    call_batch *batch = batch_create(test, test->comm, 2 * ranks * SHARD);

    uint64_t mine = traffic_of(batch, XCCL_ALLREDUCE, ranks * COUNT);
    mp_equal(sum_over_ranks(test, mine), 2 * step);
    mp_check(!equal || mine == 2 * step / ranks);
    mp_check(!equal || mine <= 2 * (ranks - 1) * SHARD);

    mine = traffic_of(batch, XCCL_ALLTOALL, COUNT);
    mp_equal(sum_over_ranks(test, mine), sum_over_ranks(test, strangers * SHARD));
    mp_check(!equal || mine == strangers * SHARD);

    mp_equal(sum_over_ranks(test, traffic_of(batch, XCCL_ALLGATHER, COUNT)), step);
    mp_equal(sum_over_ranks(test, traffic_of(batch, XCCL_REDUCE_SCATTER, COUNT)), step);
    uint64_t far_from_root = sum_over_ranks(test, topology->host != 0) * SHARD;
    mp_equal(sum_over_ranks(test, traffic_of(batch, XCCL_GATHER, COUNT)), far_from_root);
    mp_equal(sum_over_ranks(test, traffic_of(batch, XCCL_SCATTER, COUNT)), far_from_root);

    uint64_t owners = ranks == 2 ? ranks : ranks - 1; /* all but the root */
    step = step / ranks * owners;
    mine = traffic_of(batch, XCCL_REDUCE, owners * COUNT);
    mp_equal(sum_over_ranks(test, mine), step + far_from_root);
    mp_check(mine <= owners * SHARD);
    mine = traffic_of(batch, XCCL_BROADCAST, owners * COUNT);
    mp_equal(sum_over_ranks(test, mine), ranks == 2 ? step : far_from_root + step);
    mp_check(!equal || mine <= owners * SHARD);
}

/* A root that only sends would otherwise overwrite what a late rank has yet to read. */
MP_CASE(no_rank_runs_ahead, .layouts = "2+1")
{
    static const xccl_collective rooted[] = {XCCL_BROADCAST, XCCL_SCATTER, XCCL_REDUCE,
                                             XCCL_GATHER};
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_trial trial = {.dtype = XCCL_INT32, .count = 100};
    for (int call = 0; call < 48; call++) {
        trial.collective = rooted[call / 12];
        trial.root = call / 6 % 2 ? 0 : test->size - 1;
        bool late = (call < 24) != (test->rank == trial.root);
        trial.late_seconds = late && call % 6 == 1 ? 0.005 : 0;
        batch_add(batch, trial);
    }
    batch_finish(batch);
}

/* The hosts of a test share a clock. */
MP_CASE(a_barrier_waits_for_every_rank, .layouts = "2+2")
{
    uint64_t *arrivals = mp_host_memory((size_t)test->size * sizeof *arrivals);
    for (int late = -1; late < test->size; late++) {
        if (test->rank == late)
            mp_sleep(0.02);
        uint64_t arrived = xccl_clock_ns();
        mp_ok(xccl_barrier(test->comm, test->stream));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        uint64_t left = xccl_clock_ns();
        mp_allgather(&arrived, arrivals, sizeof arrived);
        for (int rank = 0; rank < test->size; rank++)
            mp_check(arrivals[rank] <= left);
    }
}

/* Ranks 0 and 2 are linked, and their kernels wait while ranks 1 and 3 still connect. */
MP_CASE(the_first_call_connects_beside_waiting_kernels, .layouts = "2+2")
{
    call_batch *batch = batch_create(test, test->comm, MIB);
    batch_add(batch, (batch_trial){.dtype = XCCL_FLOAT32,
                                   .count = 1000,
                                   .late_seconds = test->rank % 2 ? 0.1 : 0});
    batch_finish(batch);
}

MP_CASE(a_silent_host_is_a_timeout, .layouts = "1+1", .flags = MP_LISTED_LAYOUTS)
{
    void *buffer = mp_buffer(KIB);
    mp_ok(xccl_barrier(test->comm, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    peers_shorten_kernel_waits(test->comm, 0.2);
    mp_barrier();
    if (test->rank != 0)
        return;
    xccl_status status =
        xccl_allreduce(test->comm, buffer, buffer, KIB / 4, XCCL_INT32, XCCL_SUM, test->stream);
    mp_fails(status == XCCL_OK ? xccl_comm_synchronize(test->comm, test->stream) : status,
             XCCL_TIMED_OUT, "for rank 1");
    mp_error_names("allreduce");
    mp_check_poisoned(buffer, KIB);
}

MP_CASE(a_host_that_leaves_before_the_first_call_is_named, .layouts = "1+1",
        .flags = MP_LISTED_LAYOUTS)
{
    if (test->rank == 0)
        mp_fails(xccl_barrier(test->comm, test->stream), XCCL_PEER_FAILED, "rank 1");
    else
        mp_release(test->comm);
}
