#include "builtin.h"

#include <xccl/xccl.h>

#include <stdlib.h>

#define SUMS(prefix) prefix##_float32, prefix##_float16, prefix##_bfloat16
extern const xccl_kernel_code SUMS(xccl_one_shot), xccl_one_shot_any, xccl_one_shot_copy;
extern const xccl_kernel_code SUMS(xccl_two_shot), xccl_two_shot_any;
extern const xccl_kernel_code SUMS(xccl_pipeline), xccl_pipeline_any, xccl_pipeline_copy;
extern const xccl_kernel_code SUMS(xccl_window), xccl_window_any, xccl_window_copy;
extern const xccl_kernel_code SUMS(xccl_switch), xccl_switch_any;
extern const xccl_kernel_code SUMS(xccl_one_shot_2), xccl_one_shot_2_copy, SUMS(xccl_two_shot_2);
extern const xccl_kernel_code SUMS(xccl_one_shot_4), xccl_one_shot_4_copy, SUMS(xccl_two_shot_4);
extern const xccl_kernel_code SUMS(xccl_one_shot_8), xccl_one_shot_8_copy, SUMS(xccl_two_shot_8);
extern const xccl_kernel_code SUMS(xccl_full_one_shot), xccl_full_one_shot_copy,
    SUMS(xccl_full_two_shot);
extern const xccl_kernel_code SUMS(xccl_regular_pipeline), xccl_regular_pipeline_copy;
extern const xccl_kernel_code xccl_compare_calls;

#define SUMS_OF(prefix) &prefix##_float32, &prefix##_float16, &prefix##_bfloat16
static const xccl_kernel_code *const codes[XCCL_BUILTINS][XCCL_VARIANTS] = {
    [XCCL_ONE_SHOT] = {SUMS_OF(xccl_one_shot), &xccl_one_shot_any, &xccl_one_shot_copy},
    [XCCL_TWO_SHOT] = {SUMS_OF(xccl_two_shot), &xccl_two_shot_any},
    [XCCL_PIPELINE] = {SUMS_OF(xccl_pipeline), &xccl_pipeline_any, &xccl_pipeline_copy},
    [XCCL_WINDOW] = {SUMS_OF(xccl_window), &xccl_window_any, &xccl_window_copy},
    [XCCL_SWITCH] = {SUMS_OF(xccl_switch), &xccl_switch_any},
};

#define REGULAR_FOR(ranks)                                                                       \
    {                                                                                            \
        [XCCL_ONE_SHOT] = {SUMS_OF(xccl_one_shot_##ranks), NULL, &xccl_one_shot_##ranks##_copy}, \
        [XCCL_TWO_SHOT] = {SUMS_OF(xccl_two_shot_##ranks)}, [XCCL_PIPELINE] = {                  \
            SUMS_OF(xccl_regular_pipeline),                                                      \
            NULL,                                                                                \
            &xccl_regular_pipeline_copy                                                          \
        }                                                                                        \
    }
/* By the number of ranks over 4. */
static const xccl_kernel_code *const regular_codes[][XCCL_BUILTINS][XCCL_VARIANTS] = {
    REGULAR_FOR(2), REGULAR_FOR(4), REGULAR_FOR(8)};

static const xccl_kernel_code *const full_codes[XCCL_BUILTINS][XCCL_VARIANTS] = {
    [XCCL_ONE_SHOT] = {SUMS_OF(xccl_full_one_shot), NULL, &xccl_full_one_shot_copy},
    [XCCL_TWO_SHOT] = {SUMS_OF(xccl_full_two_shot)},
};

static xccl_status load_kernels(xccl_device *device,
                                const xccl_kernel_code *const table[XCCL_BUILTINS][XCCL_VARIANTS],
                                xccl_kernel *kernels[XCCL_BUILTINS][XCCL_VARIANTS])
{
    xccl_status status = XCCL_OK;
    for (int builtin = 0; builtin < XCCL_BUILTINS; builtin++)
        for (int variant = 0; variant < XCCL_VARIANTS && status == XCCL_OK; variant++)
            if (table[builtin][variant])
                status =
                    xccl_kernel_load(device, table[builtin][variant], &kernels[builtin][variant]);
    return status;
}

static xccl_status describe_machine(xccl_comm *comm, xccl_machine *out)
{
    const xccl_topology *topology = xccl_comm_topology(comm);
    char team[XCCL_SETTING_CAPACITY];
    xccl_status status = xccl_setting_text("XCCL_HOST_TEAM", team, sizeof team);
    if (status != XCCL_OK)
        return status;
    char *cross = NULL;
    uint32_t host_blocks = (uint32_t)strtoul(team, &cross, 10);
    *out = (xccl_machine){
        .gpu = xccl_device_get_info(xccl_comm_device(comm))->backend == XCCL_BACKEND_CUDA,
        .ranks = (uint32_t)topology->local_size,
        .ranks_per_device = (uint32_t)topology->ranks_per_device,
        .processors = (uint32_t)topology->processors,
        .max_blocks = xccl_comm_get_config(comm)->max_blocks,
        .host_blocks = host_blocks,
        .host_threads = (uint32_t)strtoul(cross + 1, NULL, 10),
        .pcie = topology->interconnect == XCCL_INTERCONNECT_PCIE || !topology->peer_atomics,
    };
    return XCCL_OK;
}

/* Blocks work in pairs across ranks, so all take the smallest team that any rank allows. */
static xccl_status agree_on_blocks(xccl_comm *comm, xccl_machine *machine)
{
    uint32_t mine[3] = {machine->max_blocks ? machine->max_blocks : UINT32_MAX,
                        machine->host_blocks, machine->host_threads};
    uint32_t all[XCCL_MAX_RANKS][3];
    xccl_status status =
        xccl_bootstrap_allgather(xccl_comm_bootstrap(comm), mine, all, sizeof mine);
    for (int rank = 0; status == XCCL_OK && rank < xccl_comm_size(comm); rank++)
        for (int i = 0; i < 3; i++)
            mine[i] = all[rank][i] < mine[i] ? all[rank][i] : mine[i];
    machine->max_blocks = mine[0] == UINT32_MAX ? 0 : mine[0];
    machine->host_blocks = mine[1];
    machine->host_threads = mine[2];
    return status;
}

static xccl_status create_scratch(xccl_builtins *builtins)
{
    xccl_comm *comm = builtins->comm;
    xccl_scratch *scratch = &builtins->arguments.scratch;
    scratch->slot = builtins->capacity.slot;
    size_t bytes = scratch->slot * builtins->capacity.blocks * 2 * (builtins->machine.ranks + 1);
    void *memory = NULL;
    xccl_status status = xccl_alloc(xccl_comm_device(comm), bytes, &memory);
    scratch->mine = memory;
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), status);
    if (status == XCCL_OK)
        status = xccl_mesh_create(comm, memory, bytes, memory, bytes, &builtins->mesh);
    return status == XCCL_OK ? xccl_mesh_get_handle(builtins->mesh, &scratch->mesh) : status;
}

xccl_status xccl_builtins_create(xccl_comm *comm, xccl_builtins *builtins)
{
    builtins->comm = comm;
    bool one_host = xccl_comm_topology(comm)->hosts == 1;
    xccl_status status = describe_machine(comm, &builtins->machine);
    if (status == XCCL_OK && one_host)
        status = load_kernels(xccl_comm_device(comm), codes, builtins->kernels);
    uint32_t ranks = builtins->machine.ranks;
    bool has_regular = one_host && (ranks == 2 || ranks == 4 || ranks == 8);
    if (status == XCCL_OK && has_regular)
        status = load_kernels(xccl_comm_device(comm), regular_codes[ranks / 4], builtins->regular);
    if (status == XCCL_OK && has_regular)
        status = load_kernels(xccl_comm_device(comm), full_codes, builtins->full);
    if (status == XCCL_OK && one_host)
        status = xccl_kernel_load(xccl_comm_device(comm), &xccl_compare_calls, &builtins->compare);
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), status);
    if (status == XCCL_OK)
        status = agree_on_blocks(comm, &builtins->machine);
    if (status != XCCL_OK)
        return status;

    builtins->capacity = xccl_capacity_for(&builtins->machine);
    if (!one_host) /* network/ has a kernel and a scratch of its own */
        return XCCL_OK;
    status = create_scratch(builtins);
    if (status == XCCL_OK)
        status =
            xccl_mailbox_create(comm, builtins->capacity.blocks,
                                builtins->capacity.words + XCCL_SIGNATURE_ROOM, &builtins->mailbox);
    if (status == XCCL_OK)
        status = xccl_mailbox_get_handle(builtins->mailbox, &builtins->arguments.mailbox);
    return status;
}

void xccl_builtins_release(xccl_builtins *builtins)
{
    xccl_mailbox_destroy(builtins->mailbox);
    xccl_mesh_destroy(builtins->mesh);
    xccl_free(builtins->arguments.scratch.mine);
    xccl_kernel_unload(builtins->compare);
    for (int builtin = 0; builtin < XCCL_BUILTINS; builtin++) {
        for (int variant = 0; variant < XCCL_VARIANTS; variant++) {
            xccl_kernel_unload(builtins->kernels[builtin][variant]);
            xccl_kernel_unload(builtins->regular[builtin][variant]);
            xccl_kernel_unload(builtins->full[builtin][variant]);
        }
    }
}
