/* A binding's life. The communicator keeps a list of them, and releases those that are left. */
#include "binding.h"

#include <stdlib.h>

static const char slot_key;
static const xccl_tag first_tag = XCCL_TAG_RESERVED + 0x10000000;

typedef struct binding_list {
    xccl_plan_binding *first;
    uint32_t attempts; /* each has its own tags, so that a failed one's posts pair with nothing */
} binding_list;

void *xccl_binding_allocate(xccl_plan_binding *binding, size_t count, size_t size)
{
    void *memory = xccl_pool_take(&binding->pool, count, size);
    if (!memory)
        xccl_fail(XCCL_NO_MEMORY, "no memory to bind plan %s", binding->plan->info.name);
    return memory;
}

xccl_status xccl_plan_compare(xccl_comm *comm, uint64_t digest, const char *what)
{
    uint64_t all[XCCL_MAX_RANKS];
    xccl_status status =
        xccl_bootstrap_allgather(xccl_comm_bootstrap(comm), &digest, all, sizeof digest);
    for (int rank = 1; status == XCCL_OK && rank < xccl_comm_size(comm); rank++)
        if (all[rank] != all[0])
            status = xccl_fail(XCCL_MISMATCH, "ranks 0 and %d have different %s; give all the same",
                               rank, what);
    return status;
}

static void destroy(xccl_plan_binding *binding)
{
    xccl_binding_close_switches(binding);
    xccl_binding_disconnect(binding);
    for (int i = 0; i < XCCL_PLAN_KERNELS; i++)
        xccl_kernel_unload(binding->kernels[i]);
    xccl_free(binding->arguments.programs);
    xccl_free(binding->counters);
    xccl_free(binding->buffers[XCCL_PLAN_SCRATCH]);
    xccl_plan_destroy(binding->plan);
    xccl_binding_forget_proofs(binding);
    xccl_pool_release(&binding->pool);
    free(binding);
}

static void release_list(void *state)
{
    binding_list *list = state;
    for (xccl_plan_binding *binding = list->first, *next; binding; binding = next) {
        next = binding->next;
        destroy(binding);
    }
    free(list);
}

static xccl_status list_of(xccl_comm *comm, binding_list **out)
{
    *out = xccl_comm_get_slot(comm, &slot_key);
    if (*out)
        return XCCL_OK;
    *out = calloc(1, sizeof **out);
    xccl_status status = *out ? xccl_comm_set_slot(comm, &slot_key, *out, release_list)
                              : xccl_fail(XCCL_NO_MEMORY, "no memory to bind a plan");
    if (status != XCCL_OK)
        free(*out);
    return status;
}

static xccl_status check_request(xccl_comm *comm, const xccl_plan *plan, size_t bytes)
{
    xccl_status status = xccl_plan_takes(plan, bytes);
    if (status != XCCL_OK)
        return status;
    if (plan->info.ranks != xccl_comm_size(comm))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "plan %s is for %d ranks; the communicator has %d",
                         plan->info.name, plan->info.ranks, xccl_comm_size(comm));
    return bytes ? xccl_comm_status(comm)
                 : xccl_fail(XCCL_INVALID_ARGUMENT, "a plan cannot be bound to 0 bytes");
}

static xccl_status take_buffers(xccl_plan_binding *binding, uint8_t *send, uint8_t *recv)
{
    const xccl_plan *plan = binding->plan;
    uint64_t chunk = xccl_plan_scale_for(plan, binding->bytes).chunk;
    uint8_t *given[] = {send, recv};
    uintptr_t starts[2];
    for (uint8_t buffer = 0; buffer < 2; buffer++) {
        xccl_pointer_kind kind =
            xccl_pointer_locate(xccl_comm_device(binding->comm), given[buffer]);
        if (!given[buffer] || (kind != XCCL_POINTER_DEVICE && kind != XCCL_POINTER_PINNED))
            return xccl_fail(XCCL_INVALID_ARGUMENT, "plan %s: the %s is not the device's memory",
                             plan->info.name, xccl_plan_buffer_name(buffer));
        xccl_plan_chunks whole = xccl_plan_whole(plan, binding->rank, buffer);
        size_t end = (whole.index + whole.count) * chunk;
        starts[buffer] = (uintptr_t)given[buffer] - whole.index * chunk;
        if (whole.buffer == buffer)
            binding->buffers[buffer] = given[buffer];
        if (end > binding->buffer_bytes[whole.buffer])
            binding->buffer_bytes[whole.buffer] = end;
    }
    if (plan->info.in_place && starts[0] != starts[1])
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "plan %s works in place: send and recv must be one buffer, or the smaller "
                         "this rank's part of the larger",
                         plan->info.name);
    if (!plan->info.in_place && starts[0] < starts[1] + binding->buffer_bytes[1] &&
        starts[1] < starts[0] + binding->buffer_bytes[0])
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "plan %s does not work in place, but send and recv overlap",
                         plan->info.name);
    return XCCL_OK;
}

static xccl_status allocate_scratch(xccl_plan_binding *binding)
{
    xccl_plan_scale scale = xccl_plan_scale_for(binding->plan, binding->bytes);
    size_t bytes = scale.half + xccl_plan_scratch_bytes(binding->plan, &scale);
    binding->buffer_bytes[XCCL_PLAN_SCRATCH] = bytes;
    return xccl_alloc(xccl_comm_device(binding->comm), bytes,
                      (void **)&binding->buffers[XCCL_PLAN_SCRATCH]);
}

/* Each step fails on all ranks or on none. */
static xccl_status set_up(xccl_plan_binding *binding, xccl_tag tag)
{
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(binding->comm);
    xccl_status status = xccl_plan_compare(binding->comm, binding->plan->digest, "plans");
    if (status == XCCL_OK)
        status = xccl_plan_compare(binding->comm, binding->bytes, "sizes to bind a plan to");
    /* The plans are the same, so one rank's proof will do. */
    if (status == XCCL_OK && !binding->staged)
        status = xccl_bootstrap_agree(
            bootstrap,
            binding->rank == 0 ? xccl_plan_prove(binding->plan, binding->bytes, NULL) : XCCL_OK);
    if (status == XCCL_OK)
        status = xccl_binding_fit(binding);
    if (status == XCCL_OK)
        status = xccl_bootstrap_agree(bootstrap, allocate_scratch(binding));
    if (status == XCCL_OK)
        status = xccl_binding_connect(binding, tag);
    if (status == XCCL_OK)
        status = xccl_binding_open_switches(binding);
    return status == XCCL_OK ? xccl_bootstrap_agree(bootstrap, xccl_binding_upload(binding))
                             : status;
}

xccl_status xccl_binding_create(xccl_comm *comm, xccl_plan *plan, void *send, void *recv,
                                size_t bytes, bool staged, xccl_plan_binding **out)
{
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(comm);
    binding_list *list = NULL;
    xccl_status status = check_request(comm, plan, bytes);
    if (status == XCCL_OK)
        status = list_of(comm, &list);
    xccl_plan_binding *binding = status == XCCL_OK ? malloc(sizeof *binding) : NULL;
    if (!binding)
        return xccl_bootstrap_agree(
            bootstrap, status ? status : xccl_fail(XCCL_NO_MEMORY, "no memory to bind a plan"));
    atomic_fetch_add(&plan->references, 1);
    *binding = (xccl_plan_binding){
        comm, plan, xccl_comm_rank(comm), bytes, .taken_bytes = bytes, .staged = staged};

    status = xccl_bootstrap_agree(bootstrap, take_buffers(binding, send, recv));
    if (status == XCCL_OK)
        status = set_up(binding, first_tag + list->attempts++ % (1 << 24) * XCCL_PLAN_SWITCH);
    if (status != XCCL_OK) {
        destroy(binding);
        return status;
    }
    binding->next = list->first;
    *out = list->first = binding;
    return XCCL_OK;
}

xccl_status xccl_plan_bind(xccl_comm *comm, xccl_plan *plan, void *send, void *recv, size_t bytes,
                           xccl_plan_binding **out)
{
    if (!comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the communicator is NULL", __func__);
    if (!plan || !out)
        return xccl_bootstrap_agree(
            xccl_comm_bootstrap(comm),
            xccl_fail(XCCL_INVALID_ARGUMENT, "%s: an argument is NULL", __func__));
    return xccl_binding_create(comm, plan, send, recv, bytes, false, out);
}

xccl_status xccl_plan_unbind(xccl_plan_binding *binding)
{
    if (!binding)
        return XCCL_OK;
    binding_list *list = xccl_comm_get_slot(binding->comm, &slot_key);
    xccl_plan_binding **place = &list->first;
    while (*place != binding)
        place = &(*place)->next;
    *place = binding->next;
    destroy(binding);
    return XCCL_OK;
}
