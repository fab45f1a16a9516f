#include "channels/switch_trial.h"

#include "channels/kernels/switch_trial.h"
#include "channels/views.h"

#include <xccl/settings.h>
#include <xccl/stream.h>

#include <stdlib.h>
#include <string.h>

extern const xccl_kernel_code xccl_switch_trial;

enum { PAGE_LEAD = 128 }; /* windows need not start a granule, so the trial does not either */

/* What each rank tells the others. */
typedef struct description {
    xccl_multicast_ability ability;
    int64_t deterministic;
} description;

static xccl_status describe(xccl_comm *comm, description *out)
{
    int64_t allowed = 0;
    xccl_status status = xccl_setting_integer("XCCL_MULTICAST", &allowed);
    if (status == XCCL_OK)
        status = xccl_setting_integer("XCCL_DETERMINISTIC", &out->deterministic);
    if (status != XCCL_OK)
        return status;
    if (!allowed)
        return xccl_fail(XCCL_UNSUPPORTED, "XCCL_MULTICAST=0 keeps multicast out");
    if (!comm->multicast)
        return xccl_fail(XCCL_UNSUPPORTED, "multicast needs the cuda backend and CUDA 12.1");
    if (comm->topology.local_size < 2)
        return xccl_fail(XCCL_UNSUPPORTED, "multicast needs two ranks on each host");
    return comm->multicast->describe(comm->config.device, (uint32_t)comm->topology.local_size,
                                     &out->ability);
}

static xccl_status compare_abilities(const xccl_comm *comm, const description *all)
{
    int rank = comm->topology.rank;
    const xccl_multicast_ability *mine = &all[rank].ability;
    for (int local = 0; local < comm->topology.local_rank; local++) {
        int peer = xccl_comm_local_peer(comm, local);
        if (memcmp(all[peer].ability.uuid, mine->uuid, sizeof mine->uuid) == 0)
            return xccl_fail(XCCL_UNSUPPORTED, "ranks %d and %d share a GPU", peer, rank);
    }
    if (all->ability.granularity != mine->granularity ||
        all->ability.recommended != mine->recommended)
        return xccl_fail(XCCL_UNSUPPORTED, "the GPUs of ranks 0 and %d differ", rank);
    return XCCL_OK;
}

/* An object costs only addresses, so it is made large enough for all of a GPU's memory. */
static xccl_pool_sizes sizes_for(const xccl_multicast_ability *ability)
{
    size_t unit = ability->recommended;
    return (xccl_pool_sizes){ability->granularity, unit,
                             (ability->memory_bytes + unit - 1) / unit * unit};
}

static uint32_t float_bits(int value)
{
    float number = (float)value;
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* The sum of the inputs of `count` local ranks from `first` on. Every sum is exact in its type. */
static xccl_trial_numbers sum_of_inputs(int first, int count)
{
    xccl_trial_numbers numbers = {0};
    for (int lane = 0; lane < 8; lane++) {
        int small = 0;
        for (int rank = first; rank < first + count; rank++) {
            small += 1 + (rank + lane) % 3;
            if (lane < 4)
                numbers.integers[lane] += (rank + 1) * (rank + 2 + lane);
        }
        numbers.bfloats[lane] = (uint16_t)(float_bits(small) >> 16);
    }
    for (int lane = 0; lane < 4; lane++)
        numbers.floats[lane] = float_bits(numbers.integers[lane]);
    return numbers;
}

static xccl_trial_page page_before(const xccl_comm *comm, const xccl_views *views)
{
    xccl_trial_page page = {.inputs = sum_of_inputs(comm->topology.local_rank, 1)};
    for (int local = 0; local < comm->topology.local_size; local++)
        page.buffers[local] = views->of[local].address;
    return page;
}

static xccl_status check_page(const xccl_comm *comm, const xccl_views *views, const void *page)
{
    xccl_trial_page expected = page_before(comm, views);
    expected.sums = sum_of_inputs(0, comm->topology.local_size);
    memcpy(expected.total, expected.sums.integers, sizeof expected.total);
    for (int local = 0; local < comm->topology.local_size; local++) {
        xccl_trial_numbers inputs = sum_of_inputs(local, 1);
        memcpy(expected.stored[local], inputs.integers, sizeof inputs.integers);
    }
    xccl_trial_page seen;
    xccl_status status = xccl_memcpy(comm->config.device, &seen, page, sizeof seen);
    if (status == XCCL_OK && memcmp(&seen, &expected, sizeof seen) != 0)
        return xccl_fail(XCCL_UNSUPPORTED, "multicast failed its known-answer test; check that "
                                           "XCCL_CUDA_ARCHITECTURES lists this GPU");
    return status;
}

static xccl_status run_kernel(xccl_comm *comm, uint8_t *page, uint8_t *multicast)
{
    xccl_trial_arguments arguments = {
        .channel = {.mesh = {.context = comm->context,
                             .rank = comm->topology.local_rank,
                             .size = comm->topology.local_size},
                    .buffers = (uint8_t **)(void *)(page + offsetof(xccl_trial_page, buffers)),
                    .bytes = sizeof(xccl_trial_page)},
        .page = (xccl_trial_page *)(void *)page};
    arguments.channel.multicast = multicast;
    xccl_device *device = comm->config.device;
    xccl_kernel *kernel = NULL;
    xccl_launch_config launch = {.struct_size = sizeof launch, .blocks = 1, .threads = 1};
    xccl_status status = xccl_stream_create(device, &launch.stream);
    if (status != XCCL_OK)
        return status;
    status = xccl_kernel_load(device, &xccl_switch_trial, &kernel);
    if (status == XCCL_OK)
        status = xccl_launch(kernel, &launch, &arguments);
    if (status == XCCL_OK)
        status = xccl_stream_synchronize(device, launch.stream);
    xccl_kernel_unload(kernel);
    xccl_stream_destroy(device, launch.stream);
    return status;
}

static xccl_status try_on_page(xccl_multicast_pool *pool, const xccl_views *views)
{
    xccl_comm *comm = pool->comm;
    uint8_t *page = views->of[comm->topology.local_rank].address;
    xccl_trial_page before = page_before(comm, views);
    xccl_binding binding = {0};
    xccl_status status =
        xccl_comm_agree(comm, xccl_memcpy(comm->config.device, page, &before, sizeof before));
    if (status == XCCL_OK)
        status = xccl_binding_open(pool, page, sizeof before, &binding);
    if (status == XCCL_OK)
        status = xccl_comm_agree(comm, run_kernel(comm, page, binding.address));
    if (status == XCCL_OK)
        status = xccl_comm_agree(comm, check_page(comm, views, page));
    xccl_binding_close(&binding, false);
    return status;
}

xccl_status xccl_multicast_try(xccl_multicast_pool *pool, bool *keeps_order)
{
    xccl_comm *comm = pool->comm;
    description mine = {0};
    void *gathered = NULL;
    xccl_status status =
        xccl_comm_gather(comm, describe(comm, &mine), &mine, sizeof mine, &gathered);
    if (status != XCCL_OK)
        return status;
    const description *all = gathered;
    status = compare_abilities(comm, all);
    pool->sizes = sizes_for(&all->ability);
    for (int rank = 0; rank < comm->topology.size; rank++)
        *keeps_order |= all[rank].deterministic != 0;
    free(gathered);

    size_t unit = pool->sizes.granularity;
    void *memory = NULL;
    if (status == XCCL_OK)
        status = xccl_alloc(comm->config.device, 2 * unit + PAGE_LEAD + sizeof(xccl_trial_page),
                            &memory);
    uintptr_t page = ((uintptr_t)memory + unit - 1) / unit * unit + PAGE_LEAD;
    xccl_views views = {0};
    status = xccl_views_open(comm, status, (void *)page, sizeof(xccl_trial_page), &views);
    if (status == XCCL_OK)
        status = try_on_page(pool, &views);
    xccl_views_close(&views);
    xccl_free(memory);
    return status;
}
