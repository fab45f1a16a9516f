/* Whether a plan fits a communicator, and on how many blocks it runs.
 *
 * Plans are written for a few blocks. Where every operation takes whole chunks, the bytes at one
 * offset of all chunks depend on no others, so copies of the plan can each take a slice. The same
 * holds for the passes of pipelines, where every operation takes one of the same length. */
#include "binding.h"

#include <stdlib.h>

extern const xccl_kernel_code xccl_plan_memory_float32, xccl_plan_memory_float16,
    xccl_plan_memory_bfloat16, xccl_plan_memory_any, xccl_plan_sum_float32, xccl_plan_sum_float16,
    xccl_plan_sum_bfloat16, xccl_plan_any;

enum { WARP_THREADS = 32, MOST_THREADS = 1024, MOST_SHARED_BYTES = 48 << 10 };

static bool on_gpu(const xccl_comm *comm)
{
    return xccl_device_get_info(xccl_comm_device(comm))->backend == XCCL_BACKEND_CUDA;
}

static xccl_team host_team(void)
{
    char text[XCCL_SETTING_CAPACITY];
    if (xccl_setting_text("XCCL_HOST_TEAM", text, sizeof text) != XCCL_OK)
        return (xccl_team){.blocks = 1, .threads = 1};
    char *cross = NULL;
    uint32_t blocks = (uint32_t)strtoul(text, &cross, 10);
    return (xccl_team){.blocks = blocks, .threads = (uint32_t)strtoul(cross + 1, NULL, 10)};
}

uint32_t xccl_plan_block_budget(const xccl_comm *comm)
{
    uint32_t budget = on_gpu(comm) ? xccl_comm_block_limit(comm) : host_team().blocks;
    uint32_t most = xccl_comm_get_config(comm)->max_blocks;
    return most && most < budget ? most : budget;
}

/* `unit` is 0, or the length of a pass. */
static bool takes_whole_units(const xccl_plan_operation *operation, uint64_t unit)
{
    uint64_t ends = 0;
    for (uint32_t i = 0; i < xccl_plan_operand_count(operation); i++) {
        uint32_t chunks = operation->operands[i].chunks.count;
        if (operation->cut.parts > 1 || operation->cut.unit != unit || (unit && chunks > 1))
            return false;
        ends += chunks;
    }
    return ends <= XCCL_PLAN_MAX_ENDS;
}

static bool can_be_sliced(const xccl_plan *plan, size_t bytes, uint64_t *unit)
{
    const xccl_plan_traits *traits = &plan->traits;
    for (xccl_plan_cursor at = {0}; xccl_plan_next(plan, &at);)
        *unit = at.operation->transfers ? at.operation->cut.unit : *unit;
    xccl_plan_scale scale = xccl_plan_scale_for(plan, bytes);
    bool wraps = scale.window && scale.chunk > scale.window;
    if (traits->ports || (traits->packets && traits->plain_scratch) ||
        (wraps && (*unit == 0 || scale.window % *unit)))
        return false;
    for (xccl_plan_cursor at = {0}; xccl_plan_next(plan, &at);)
        if (!takes_whole_units(at.operation, *unit))
            return false;
    return true;
}

static xccl_status check_hosts(const xccl_plan *plan, const xccl_topology *topology)
{
    for (xccl_plan_cursor at = {0}; topology->hosts > 1 && xccl_plan_next(plan, &at);) {
        const xccl_plan_operation *operation = at.operation;
        bool signals = operation->action == XCCL_PLAN_SIGNAL || operation->action == XCCL_PLAN_WAIT;
        uint32_t count = signals ? operation->id_count : xccl_plan_operand_count(operation);
        for (uint32_t i = 0; i < count && operation->medium != XCCL_PLAN_PORT; i++) {
            int32_t peer =
                signals ? plan->ranks[at.rank].channels[XCCL_PLAN_MEMORY][operation->ids[i]].peer
                        : operation->operands[i].rank;
            if (topology->host_of[peer] != topology->host_of[at.rank])
                return xccl_fail(XCCL_UNSUPPORTED,
                                 "plan %s: %s reaches rank %d, which is on another host; only "
                                 "port channels go between hosts",
                                 plan->info.name,
                                 xccl_plan_locate(at.rank, at.block, operation).text, peer);
        }
    }
    return XCCL_OK;
}

static xccl_status load_kernels(xccl_plan_binding *binding)
{
    static const xccl_kernel_code *const families[][XCCL_PLAN_KERNELS] = {
        {&xccl_plan_memory_float32, &xccl_plan_memory_float16, &xccl_plan_memory_bfloat16,
         &xccl_plan_memory_any, &xccl_plan_any},
        {&xccl_plan_sum_float32, &xccl_plan_sum_float16, &xccl_plan_sum_bfloat16, &xccl_plan_any,
         &xccl_plan_any}};
    const xccl_kernel_code *const *codes =
        families[binding->plan->traits.ports || xccl_binding_may_switch(binding)];
    const xccl_plan_info *info = &binding->plan->info;
    uint32_t sharers = (uint32_t)xccl_comm_topology(binding->comm)->ranks_per_device;
    xccl_status status = XCCL_OK;
    for (int i = 0; i < XCCL_PLAN_KERNELS && status == XCCL_OK; i++) {
        uint32_t resident = UINT32_MAX;
        status = xccl_kernel_load(xccl_comm_device(binding->comm), codes[i], &binding->kernels[i]);
        if (status == XCCL_OK && on_gpu(binding->comm))
            status = xccl_kernel_resident_blocks(binding->kernels[i], binding->grid.threads,
                                                 MOST_SHARED_BYTES, &resident);
        if (status == XCCL_OK && info->blocks > resident / sharers)
            status = xccl_fail(XCCL_UNSUPPORTED,
                               "plan %s needs %u blocks of %u threads at once for each of the %u "
                               "ranks on this GPU, which holds %u; use more GPUs, or lower "
                               "num_threads_per_block",
                               info->name, info->blocks, binding->grid.threads, sharers, resident);
    }
    return status;
}

xccl_status xccl_binding_fit(xccl_plan_binding *binding)
{
    xccl_comm *comm = binding->comm;
    const xccl_plan *plan = binding->plan;
    xccl_plan_grid *grid = &binding->grid;
    uint32_t own_blocks = plan->ranks[binding->rank].block_count;
    grid->blocks = own_blocks ? own_blocks : 1;
    grid->threads = on_gpu(comm)
                        ? (plan->info.threads + WARP_THREADS - 1) / WARP_THREADS * WARP_THREADS
                        : host_team().threads;
    xccl_status status = check_hosts(plan, xccl_comm_topology(comm));
    if (status == XCCL_OK)
        status = load_kernels(binding);
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), status);

    uint32_t budget = xccl_plan_block_budget(comm);
    uint32_t budgets[XCCL_MAX_RANKS];
    if (status == XCCL_OK)
        status =
            xccl_bootstrap_allgather(xccl_comm_bootstrap(comm), &budget, budgets, sizeof budget);
    for (int rank = 0; status == XCCL_OK && rank < plan->info.ranks; rank++)
        budget = budgets[rank] < budget ? budgets[rank] : budget;

    uint32_t room = plan->info.blocks ? budget / plan->info.blocks : 0;
    grid->copies = room > 1 && can_be_sliced(plan, binding->bytes, &grid->unit) ? room : 1;
    grid->early_copies = plan->traits.ports ? 0 : (uint32_t)xccl_min(room / 2, grid->copies);
    if (room > 0 && on_gpu(comm)) /* each block has an SM to itself */
        grid->threads = MOST_THREADS;
    return status;
}
