/* What a large call puts on each GPU's link. The fake driver counts every load and store. */
#include "../fake_cuda/controls.h"
#include "collective_batch.h"
#include "teams.h"

#include <dlfcn.h>
#include <string.h>

enum {
    MESSAGE = 2400 * KIB,   /* too large for packets on any link */
    SIGNALS = MESSAGE / 100 /* what barriers and the like may add */
};

typedef struct meter {
    const mp_test *test;
    fake_gpus_take_traffic_call *take;
    fake_traffic *ranks;
    uint64_t over_network; /* at the last reading */
} meter;

/* Of this rank's link. */
typedef struct link_bytes {
    uint64_t sent;
    uint64_t received;
    uint64_t loaded;        /* the part of `received` that its own kernels fetched from peers */
    uint64_t sent_to_hosts; /* by the proxy, and so over another link */
} link_bytes;

static link_bytes read_meter(meter *counts)
{
    const mp_test *test = counts->test;
    fake_traffic own;
    counts->take(xccl_device_get_info(test->device)->ordinal, &own);
    mp_allgather(&own, counts->ranks, sizeof own);
    uint64_t total = xccl_comm_traffic(test->comm, XCCL_TRANSPORT_IPC) +
                     xccl_comm_traffic(test->comm, XCCL_TRANSPORT_TCP) +
                     xccl_comm_traffic(test->comm, XCCL_TRANSPORT_IB);
    link_bytes link = {own.multicast_stored, own.multicast_loaded, 0, total - counts->over_network};
    counts->over_network = total;
    for (const fake_traffic *other = counts->ranks; other < counts->ranks + test->size; other++) {
        /* The switch serves a multicast access with every GPU, the one that made it too. */
        link.sent += other->multicast_loaded;
        link.received += other->multicast_stored;
        if (other->gpu == own.gpu)
            continue;
        link.sent += own.stored[other->gpu] + other->loaded[own.gpu];
        link.received += other->stored[own.gpu] + own.loaded[other->gpu];
        link.loaded += own.loaded[other->gpu];
    }
    return link;
}

static meter open_meter(const mp_test *test)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *take = driver ? dlsym(driver, "fake_gpus_take_traffic") : NULL;
    if (!take)
        mp_skip("only fake GPUs count accesses; use scripts/with-fake-gpus");
    if (xccl_comm_topology(test->comm)->ranks_per_device > 1)
        mp_skip("needs a GPU for each rank");
    meter counts = {test, NULL, mp_host_memory((size_t)test->size * sizeof(fake_traffic)), 0};
    memcpy((void *)&counts.take, (const void *)&take, sizeof take);
    read_meter(&counts); /* drops what the set-up moved */
    return counts;
}

static void check_between(const char *verb, uint64_t bytes, uint64_t least, uint64_t most)
{
    if (bytes < least || bytes > most + SIGNALS)
        mp_fail("this rank %s %.3f times the message, not %.3f to %.3f", verb,
                (double)bytes / MESSAGE, (double)least / MESSAGE, (double)most / MESSAGE);
}

static bool any_rank(const mp_test *test, bool own)
{
    bool *all = mp_host_memory((size_t)test->size * sizeof *all);
    mp_allgather(&own, all, sizeof own);
    return memchr(all, true, (size_t)test->size) != NULL;
}

/* No algorithm can receive less than `least`, which shows that nothing went uncounted. */
static void check_link(meter *counts, uint64_t most_sent, uint64_t least, uint64_t most)
{
    link_bytes link = read_meter(counts);
    check_between("sent", link.sent, 0, most_sent);
    check_between("sent to other hosts", link.sent_to_hosts, 0, most_sent);
    /* There a rank also receives for its neighbours, and pulls from them. */
    if (xccl_comm_topology(counts->test->comm)->hosts > 1) {
        mp_check(any_rank(counts->test, link.sent_to_hosts > SIGNALS));
        return;
    }
    check_between("received", link.received, least, most);
    if (xccl_comm_topology(counts->test->comm)->interconnect == XCCL_INTERCONNECT_PCIE)
        check_between("loaded from peers", link.loaded, 0, 0);
}

static void check_collective(meter *counts, xccl_collective collective, bool is_root)
{
    uint64_t shard = MESSAGE / (uint64_t)counts->test->size;
    uint64_t others = MESSAGE - shard;
    /* A multicast store comes back to its sender, whose shard is larger where a root has none. */
    uint64_t echo = xccl_comm_has_multicast(counts->test->comm) ? 2 * shard : 0;
    switch (collective) {
    case XCCL_ALLREDUCE:
        check_link(counts, 2 * others, MESSAGE, 2 * others + echo);
        break;
    case XCCL_BROADCAST:
        check_link(counts, MESSAGE, is_root ? 0 : MESSAGE, MESSAGE + echo);
        break;
    case XCCL_REDUCE:
        check_link(counts, MESSAGE, is_root ? MESSAGE : 0, MESSAGE);
        break;
    case XCCL_SCATTER:
        check_link(counts, others, is_root ? 0 : shard, is_root ? 0 : shard);
        break;
    case XCCL_GATHER:
        check_link(counts, others, is_root ? others : 0, is_root ? others : 0);
        break;
    default:
        check_link(counts, others, others, others + echo);
        break;
    }
}

static void count_collectives(meter *counts, call_batch *batch, batch_home home)
{
    const mp_test *test = counts->test;
    for (int collective = 0; collective < REFERENCE_COLLECTIVES; collective++) {
        batch_trial trial = {.collective = (xccl_collective)collective,
                             .dtype = XCCL_FLOAT32,
                             .count = MESSAGE / sizeof(float),
                             .root = 1,
                             .home = {home, home}};
        trial.count /= reference_splits(trial.collective) ? (size_t)test->size : 1;
        batch_add(batch, trial);
        batch_run(batch);
        mp_note("%s, %s", xccl_collective_name(trial.collective),
                home == BATCH_WINDOW ? "in windows" : "in plain buffers");
        check_collective(counts, trial.collective, test->rank == trial.root);
    }
}

MP_CASE(collectives_send_no_more_than_they_must, .layouts = "2 3 4", .fewest_ranks = 2,
        .needs = MP_NEEDS_GPU)
{
    meter counts = open_meter(test);
    call_batch *batch = batch_create(test, test->comm, 2 * MESSAGE + MIB);
    count_collectives(&counts, batch, BATCH_PLAIN);
    batch_open_window(batch);
    read_meter(&counts);
    count_collectives(&counts, batch, BATCH_WINDOW);
}

MP_CASE(messages_cross_once, .layouts = "3", .fewest_ranks = 2, .needs = MP_NEEDS_GPU)
{
    meter counts = open_meter(test);
    size_t ranks = (size_t)test->size;
    size_t shard = MESSAGE / ranks;
    uint64_t others = MESSAGE - shard;
    uint8_t *send = mp_buffer(MESSAGE);
    uint8_t *recv = mp_buffer(MESSAGE);
    uint64_t *sizes = mp_host_memory(ranks * sizeof *sizes);
    uint64_t *offsets = mp_host_memory(ranks * sizeof *offsets);

    mp_note("sends and receives");
    mp_ok(xccl_group_start());
    for (int peer = 0; peer < test->size; peer++) {
        sizes[peer] = shard;
        offsets[peer] = (size_t)peer * shard;
        mp_ok(xccl_send(test->comm, send + offsets[peer], shard, XCCL_UINT8, peer, test->stream));
        mp_ok(xccl_recv(test->comm, recv + offsets[peer], shard, XCCL_UINT8, peer, test->stream));
    }
    mp_ok(xccl_group_end());
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    check_link(&counts, others, others - ranks, others);

    mp_note("alltoallv");
    xccl_alltoallv_layout layout = {.struct_size = sizeof layout,
                                    .send_capacity = MESSAGE,
                                    .recv_capacity = MESSAGE,
                                    .send_counts = teams_upload(sizes, ranks * sizeof *sizes),
                                    .send_offsets = teams_upload(offsets, ranks * sizeof *offsets),
                                    .received_counts = teams_zeroed(ranks * sizeof *sizes)};
    mp_ok(xccl_alltoallv(test->comm, send, recv, &layout, XCCL_UINT8, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    check_link(&counts, others, others - ranks, others);
}
