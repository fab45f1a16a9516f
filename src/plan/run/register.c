/* A plan as a row of the table of algorithms: it runs on buffers of its own, between two copies. */
#include "binding.h"

#include <stdlib.h>
#include <strings.h>

extern const xccl_kernel_code xccl_plan_stage;

enum { COPY_THREADS = 512, COPY_BLOCK_BYTES = 16 << 10 };

typedef struct row {
    xccl_plan_binding *binding; /* the communicator releases it */
    xccl_collective collective;
    int root;
    size_t min_bytes;
    size_t max_bytes;
    size_t unproved_bytes; /* the latest size that was left to other algorithms, or 0 */
    uint8_t *staging[2];   /* by buffer; in place, only the larger */
    xccl_kernel *stage;
    uint32_t most_blocks; /* of that kernel */
} row;

static size_t message_bytes(const row *self, const xccl_call *call)
{
    bool per_rank = self->collective != XCCL_ALLREDUCE && self->collective != XCCL_BROADCAST;
    return call->count * xccl_dtype_size(call->dtype) *
           (per_rank ? (size_t)self->binding->plan->info.ranks : 1);
}

static bool is_proved(row *self, size_t bytes)
{
    if (bytes == self->unproved_bytes)
        return false;
    if (xccl_binding_prove(self->binding, bytes) == XCCL_OK)
        return true;
    xccl_log(XCCL_LOG_WARN, "another algorithm takes this size: %s", xccl_last_error());
    self->unproved_bytes = bytes;
    return false;
}

static bool accepts(void *state, const xccl_call *call)
{
    row *self = state;
    const xccl_plan *plan = self->binding->plan;
    size_t bytes = message_bytes(self, call);
    bool reduces_alike =
        plan->info.op == XCCL_SUM ? call->op <= XCCL_MIN : call->op == plan->info.op;
    return call->collective == self->collective && bytes >= self->min_bytes &&
           bytes <= self->max_bytes && bytes % plan->info.step_bytes == 0 && reduces_alike &&
           xccl_dtype_size(call->dtype) <= plan->traits.grain &&
           (self->collective != XCCL_BROADCAST || call->root == self->root) &&
           is_proved(self, bytes);
}

static uint8_t *staged(const row *self, const xccl_plan *plan, int32_t rank, uint8_t buffer,
                       size_t message, uint64_t *bytes)
{
    uint64_t chunk = xccl_plan_scale_for(plan, message).chunk;
    xccl_plan_chunks whole = xccl_plan_whole(plan, rank, buffer);
    *bytes = whole.count * chunk;
    return self->staging[whole.buffer] + whole.index * chunk;
}

static xccl_status copy(const row *self, xccl_plan_copy_arguments arguments, xccl_stream stream)
{
    xccl_comm *comm = self->binding->comm;
    bool gpu = xccl_comm_get_config(comm)->backend == XCCL_BACKEND_CUDA;
    xccl_launch_config config = {
        .struct_size = sizeof config,
        .blocks = (uint32_t)xccl_min(self->most_blocks, arguments.bytes / COPY_BLOCK_BYTES + 1),
        .threads = gpu ? COPY_THREADS : 1,
        .stream = stream,
        .order = xccl_comm_order(comm)};
    arguments.context = xccl_comm_context(comm);
    return xccl_launch(self->stage, &config, &arguments);
}

static xccl_status launch(void *state, const xccl_call *call)
{
    const row *self = state;
    xccl_plan_binding *binding = self->binding;
    size_t bytes = message_bytes(self, call);
    xccl_plan_copy_arguments in = {.from = call->send};
    xccl_plan_copy_arguments out = {.to = call->recv};
    in.to = staged(self, binding->plan, binding->rank, XCCL_PLAN_INPUT, bytes, &in.bytes);
    out.from = staged(self, binding->plan, binding->rank, XCCL_PLAN_OUTPUT, bytes, &out.bytes);
    bool has_input = self->collective != XCCL_BROADCAST || binding->rank == self->root;
    xccl_status status = has_input ? copy(self, in, call->stream) : XCCL_OK;
    if (status == XCCL_OK)
        status = xccl_plan_run(binding, bytes, call->dtype, call->op, call->stream);
    return status == XCCL_OK ? copy(self, out, call->stream) : status;
}

static void release(void *state)
{
    row *self = state;
    xccl_kernel_unload(self->stage);
    xccl_free(self->staging[XCCL_PLAN_INPUT]);
    xccl_free(self->staging[XCCL_PLAN_OUTPUT]);
    free(self);
}

static xccl_status choose_calls(row *self, const xccl_plan *plan, size_t min_bytes,
                                size_t max_bytes)
{
    static const xccl_collective collectives[] = {[XCCL_PLAN_ALLREDUCE] = XCCL_ALLREDUCE,
                                                  [XCCL_PLAN_ALLGATHER] = XCCL_ALLGATHER,
                                                  [XCCL_PLAN_ALLTOALL] = XCCL_ALLTOALL,
                                                  [XCCL_PLAN_REDUCE_SCATTER] = XCCL_REDUCE_SCATTER,
                                                  [XCCL_PLAN_BROADCAST] = XCCL_BROADCAST};
    const xccl_plan_info *info = &plan->info;
    if (info->goal == XCCL_PLAN_CUSTOM || info->goal == XCCL_PLAN_SENDRECV)
        return xccl_fail(XCCL_UNSUPPORTED, "plan %s: no call stands for %s; use xccl_plan_bind",
                         info->name, info->collective);
    self->collective = collectives[info->goal];
    self->min_bytes = min_bytes > info->min_bytes ? min_bytes : info->min_bytes;
    self->max_bytes = xccl_plan_fit(plan, max_bytes);
    if (self->max_bytes > max_bytes || self->max_bytes > info->max_bytes ||
        self->max_bytes < self->min_bytes)
        return xccl_fail(XCCL_UNSUPPORTED, "plan %s takes no size from %zu to %zu bytes",
                         info->name, min_bytes, max_bytes);

    int sources[XCCL_MAX_RANKS];
    xccl_status status = xccl_plan_prove(plan, self->max_bytes, sources);
    if (status != XCCL_OK)
        return status;
    self->root = sources[0];
    return XCCL_OK;
}

static xccl_status check_communicator(const xccl_comm *comm, const xccl_plan *plan)
{
    if (!xccl_algorithm_at(comm, 0))
        return XCCL_INVALID_USAGE;
    if (plan->info.ranks != xccl_comm_size(comm))
        return xccl_fail(XCCL_UNSUPPORTED, "plan %s is for %d ranks; the communicator has %d",
                         plan->info.name, plan->info.ranks, xccl_comm_size(comm));
    return XCCL_OK;
}

static xccl_status make_staging(row *self, xccl_comm *comm, const xccl_plan *plan)
{
    xccl_device *device = xccl_comm_device(comm);
    uint64_t chunk = xccl_plan_scale_for(plan, self->max_bytes).chunk;
    self->most_blocks = xccl_plan_block_budget(comm);
    xccl_status status = xccl_kernel_load(device, &xccl_plan_stage, &self->stage);
    for (uint8_t buffer = 0; buffer < 2 && status == XCCL_OK; buffer++) {
        xccl_plan_chunks whole = xccl_plan_whole(plan, 0, buffer);
        if (whole.buffer == buffer)
            status = xccl_alloc(device, whole.count * chunk, (void **)&self->staging[buffer]);
    }
    return status;
}

static xccl_status add_row(row *self, xccl_comm *comm, xccl_plan *plan, const char *name,
                           size_t min_bytes, size_t max_bytes)
{
    xccl_status status = check_communicator(comm, plan);
    if (status == XCCL_OK)
        status = choose_calls(self, plan, min_bytes, max_bytes);
    if (status == XCCL_OK)
        status = make_staging(self, comm, plan);
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), status);
    if (status != XCCL_OK)
        return status;

    int32_t rank = xccl_comm_rank(comm);
    uint64_t unused = 0;
    status = xccl_binding_create(
        comm, plan, staged(self, plan, rank, XCCL_PLAN_INPUT, self->max_bytes, &unused),
        staged(self, plan, rank, XCCL_PLAN_OUTPUT, self->max_bytes, &unused), self->max_bytes, true,
        &self->binding);
    xccl_algorithm algorithm = {sizeof algorithm,        name, self, accepts, launch, release,
                                XCCL_ALGORITHM_OWN_ORDER};
    return status == XCCL_OK ? xccl_algorithm_add(comm, &algorithm) : status;
}

void xccl_plan_pass_over(xccl_comm *comm, const char *name)
{
    char wanted[XCCL_SETTING_CAPACITY];
    if (xccl_setting_text("XCCL_ALGORITHM", wanted, sizeof wanted) != XCCL_OK ||
        strcasecmp(wanted, name) != 0)
        return;
    for (size_t i = 0; xccl_algorithm_at(comm, i); i++)
        if (strcasecmp(xccl_algorithm_at(comm, i), name) == 0)
            return;
    (void)xccl_algorithm_force(comm, NULL);
}

xccl_status xccl_plan_register(xccl_comm *comm, xccl_plan *plan, const char *name, size_t min_bytes,
                               size_t max_bytes)
{
    if (!comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the communicator is NULL", __func__);
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(comm);
    if (!plan)
        return xccl_bootstrap_agree(bootstrap,
                                    xccl_fail(XCCL_INVALID_ARGUMENT, "the plan is NULL"));
    row *self = calloc(1, sizeof *self);
    if (!self)
        return xccl_bootstrap_agree(bootstrap, xccl_fail(XCCL_NO_MEMORY, "no memory for a plan"));
    int64_t deterministic = 0;
    xccl_status status =
        xccl_bootstrap_agree(bootstrap, xccl_setting_integer("XCCL_DETERMINISTIC", &deterministic));

    name = name ? name : plan->info.name;
    uint64_t digest = xccl_digest_mix(xccl_digest_mix(plan->digest, min_bytes), max_bytes);
    for (const char *letter = name; *letter; letter++)
        digest = xccl_digest_mix(digest, (uint8_t)*letter);
    if (status == XCCL_OK)
        status = xccl_plan_compare(comm, xccl_digest_mix(digest, (uint64_t)deterministic),
                                   "plans, names, size ranges or values of XCCL_DETERMINISTIC");
    if (status == XCCL_OK && !deterministic)
        status = add_row(self, comm, plan, name, min_bytes, max_bytes);
    if (status == XCCL_OK && deterministic)
        xccl_plan_pass_over(comm, name);
    if (status != XCCL_OK || deterministic) {
        xccl_plan_unbind(self->binding);
        release(self);
    }
    return status;
}
