/* The sizes at which a bound plan has been proved right. It runs at no other. */
#include "binding.h"

#include <search.h>

static int compare_sizes(const void *left, const void *right)
{
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    return (a > b) - (a < b);
}

xccl_status xccl_plan_prove(const xccl_plan *plan, size_t bytes, int *sources)
{
    xccl_status status = xccl_plan_check(plan, bytes, sources);
    return status == XCCL_OK ? status
                             : xccl_fail(status, "plan %s, at %zu bytes: %s", plan->info.name,
                                         bytes, xccl_last_error());
}

/* Where operands are whole chunks that lie side by side, a smaller message only scales them. */
static bool one_proof_serves_all(const xccl_plan_binding *binding)
{
    xccl_plan_scale scale = xccl_plan_scale_for(binding->plan, binding->bytes);
    return !binding->plan->traits.cuts_chunks && (!scale.window || scale.chunk <= scale.window);
}

xccl_status xccl_binding_prove(xccl_plan_binding *binding, size_t bytes)
{
    if (bytes == binding->bytes || one_proof_serves_all(binding) ||
        tfind(&bytes, &binding->proved_sizes, compare_sizes))
        return XCCL_OK;
    xccl_status status = xccl_plan_prove(binding->plan, bytes, NULL);
    /* Any other refusal is the same on all ranks. After this one, peers would run alone. */
    if (status == XCCL_NO_MEMORY)
        return xccl_comm_fail(binding->comm, status);
    size_t *size = status == XCCL_OK ? xccl_pool_take(&binding->pool, 1, sizeof *size) : NULL;
    if (size) { /* a size that cannot be noted is proved again */
        *size = bytes;
        tsearch(size, &binding->proved_sizes, compare_sizes);
    }
    return status;
}

static void leave_to_pool(void *size)
{
    (void)size;
}

void xccl_binding_forget_proofs(xccl_plan_binding *binding)
{
    tdestroy(binding->proved_sizes, leave_to_pool);
}
