#include "state.h"

#include "tuning/install.h"

#include <xccl/xccl.h>

#include <stdlib.h>
#include <string.h>

static const char slot_key;

xccl_status xccl_collectives_of(const xccl_comm *comm, const char *function, xccl_collectives **out)
{
    if (!comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the communicator is NULL", function);
    xccl_collectives *state = xccl_comm_get_slot(comm, &slot_key);
    if (!state)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "%s: the communicator was made with XCCL_COMM_PRIMITIVES_ONLY; call "
                         "xccl_collectives_attach first",
                         function);
    *out = state;
    return XCCL_OK;
}

static void release(void *pointer)
{
    xccl_collectives *state = pointer;
    xccl_algorithm_table_release(&state->table);
    xccl_network_release(&state->network);
    xccl_exchange_release(&state->exchange);
    xccl_builtins_release(&state->builtins);
    xccl_free(state->barrier_word);
    free(state);
}

xccl_status xccl_collectives_attach(xccl_comm *comm)
{
    if (!comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "xccl_collectives_attach: the communicator is NULL");
    if (xccl_comm_get_slot(comm, &slot_key))
        return XCCL_OK;

    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(comm);
    xccl_collectives *state = calloc(1, sizeof *state);
    if (!state)
        return xccl_bootstrap_agree(bootstrap,
                                    xccl_fail(XCCL_NO_MEMORY, "no memory for the collectives"));
    state->comm = comm;
    xccl_algorithm_table_init(&state->table);

    xccl_status status = xccl_bootstrap_agree(
        bootstrap, xccl_alloc(xccl_comm_device(comm), sizeof(float), &state->barrier_word));
    if (status == XCCL_OK)
        status = xccl_algorithm_table_configure(&state->table, comm);
    if (status == XCCL_OK)
        status = xccl_tuning_load_setting(state);
    if (status == XCCL_OK)
        status = xccl_builtins_create(comm, &state->builtins);
    if (status == XCCL_OK)
        status = xccl_exchange_create(&state->builtins, &state->exchange);
    if (status == XCCL_OK && xccl_comm_topology(comm)->hosts > 1)
        status = xccl_network_create(&state->builtins, &state->network);
    if (status == XCCL_OK)
        status = xccl_comparison_configure(comm, &state->compares_first);
    if (status == XCCL_OK)
        status = xccl_comm_set_slot(comm, &slot_key, state, release);
    if (status != XCCL_OK)
        release(state);
    return status;
}
