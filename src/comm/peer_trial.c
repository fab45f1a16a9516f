#include "comm/peer_trial.h"

#include "runtime/order.h"
#include "transport/ipc.h"

#include <xccl/stream.h>

#include <stdlib.h>

extern const xccl_kernel_code xccl_peer_trial;

static uint64_t mark_of(const xccl_comm *comm, int rank)
{
    return xccl_name_mix(comm->name, (uint64_t)rank) | 1;
}

xccl_status xccl_peer_trial_open(xccl_comm *comm, xccl_peer_trial_state *trial)
{
    *trial = (xccl_peer_trial_state){.comm = comm};
    xccl_device *device = comm->config.device;
    uint64_t mark = mark_of(comm, comm->topology.rank);
    uint8_t record[XCCL_HOST_RECORD_BYTES] = {0};
    size_t length = 0;
    xccl_status status = xccl_alloc(device, sizeof(xccl_peer_page), &trial->page);
    if (status == XCCL_OK)
        status = xccl_memcpy(device, trial->page, &mark, sizeof mark);
    if (status == XCCL_OK)
        status = xccl_memory_open(comm, trial->page, sizeof(xccl_peer_page), XCCL_REACH_THIS_HOST,
                                  &trial->memory);
    if (status == XCCL_OK)
        status = xccl_memory_serialize(trial->memory, record, sizeof record, &length);
    return xccl_comm_gather(comm, status, record, sizeof record, &trial->records);
}

void xccl_peer_trial_close(xccl_peer_trial_state *trial)
{
    free(trial->records);
    xccl_object_release(trial->memory);
    (void)xccl_free(trial->page);
}

/* NULL if it cannot be mapped. The caller releases `*memory` either way. */
static xccl_peer_page *map_page(const xccl_peer_trial_state *trial, int peer, xccl_memory **memory)
{
    const uint8_t *record = (const uint8_t *)trial->records + (size_t)peer * XCCL_HOST_RECORD_BYTES;
    void *target = NULL;
    void *page = NULL;
    xccl_status status =
        xccl_memory_open_remote(trial->comm, record, XCCL_HOST_RECORD_BYTES, memory);
    if (status == XCCL_OK)
        status = xccl_memory_attach(*memory, XCCL_TRANSPORT_IPC, &target);
    if (status == XCCL_OK)
        status = xccl_ipc_map(target, &page);
    if (status != XCCL_OK)
        xccl_log(XCCL_LOG_INFO, "rank %d cannot map the GPU of rank %d: %s",
                 trial->comm->topology.rank, peer, xccl_last_error());
    return page;
}

bool xccl_peer_trial_can_map(const xccl_peer_trial_state *trial, int peer)
{
    xccl_memory *memory = NULL;
    bool is_mapped = map_page(trial, peer, &memory) != NULL;
    xccl_object_release(memory);
    return is_mapped;
}

static xccl_status await_kernel(xccl_comm *comm, xccl_stream stream)
{
    xccl_deadline deadline = xccl_deadline_after(comm->config.timeout_seconds);
    for (uint32_t turns = 0;; turns++) {
        bool has_ended = false;
        xccl_status status = xccl_stream_is_idle(comm->config.device, stream, &has_ended);
        if (status != XCCL_OK || has_ended)
            return status;
        if (xccl_deadline_passed(deadline))
            return xccl_fail(XCCL_TIMED_OUT,
                             "rank %d waited %g s for its test of peer access: other kernels fill "
                             "its GPU, or a link hangs; XCCL_PEER_ACCESS=0 does without",
                             comm->topology.rank, comm->config.timeout_seconds);
        if ((status = xccl_health_check(comm->health)) != XCCL_OK)
            return status;
        xccl_host_pause(turns);
    }
}

static xccl_status run_kernel(xccl_comm *comm, const xccl_peer_trial_arguments *arguments)
{
    xccl_device *device = comm->config.device;
    xccl_kernel *kernel = NULL;
    xccl_launch_config config = {.struct_size = sizeof config, .blocks = 1, .threads = 32};
    xccl_status status = xccl_kernel_load(device, &xccl_peer_trial, &kernel);
    if (status == XCCL_OK)
        status = xccl_stream_create(device, &config.stream);
    if (status == XCCL_OK)
        status = xccl_launch(kernel, &config, arguments);
    if (status == XCCL_OK)
        status = await_kernel(comm, config.stream);
    /* A kernel that has yet to run must not outlast its pages. The peers hear of the failure first.
     */
    if (status != XCCL_OK && config.stream) {
        status = xccl_health_escalate(comm->health, status);
        (void)xccl_stream_synchronize(device, config.stream);
    }
    (void)xccl_stream_destroy(device, config.stream);
    xccl_kernel_unload(kernel);
    return status;
}

static xccl_pair_test judge(const xccl_peer_page *page, int place, uint64_t mark)
{
    if (page->stored_by[place] != mark)
        return XCCL_PAIR_LOST_WRITES;
    return page->loaded_from[place] == mark ? XCCL_PAIR_PASSED : XCCL_PAIR_WRONG_READS;
}

xccl_status xccl_peer_trial_run(const xccl_peer_trial_state *trial, const xccl_rank_group *group,
                                xccl_pair_row *row)
{
    xccl_comm *comm = trial->comm;
    xccl_peer_trial_arguments arguments = {.own = trial->page};
    xccl_memory *memories[XCCL_MAX_LOCAL_RANKS] = {NULL};
    bool any = false;
    for (int place = 0; place < group->size; place++) {
        if (group->ranks[place] == comm->topology.rank)
            arguments.place = (uint32_t)place;
        if (row->with[place].test != XCCL_PAIR_PASSED)
            continue;
        arguments.pages[place] = map_page(trial, group->ranks[place], &memories[place]);
        any |= arguments.pages[place] != NULL;
        if (!arguments.pages[place])
            row->with[place].test = XCCL_PAIR_NO_ACCESS;
    }
    xccl_peer_page page = {0};
    xccl_status status = xccl_comm_agree(comm, any ? run_kernel(comm, &arguments) : XCCL_OK);
    if (status == XCCL_OK)
        status = xccl_memcpy(comm->config.device, &page, trial->page, sizeof page);
    for (int place = 0; place < group->size; place++) {
        if (arguments.pages[place])
            row->with[place].test =
                (uint8_t)judge(&page, place, mark_of(comm, group->ranks[place]));
        xccl_object_release(memories[place]);
    }
    return status;
}
