/* A call is validated, given an algorithm, and launched. */
#include "submit.h"

#include "collective.h"
#include "group.h"
#include "validate.h"

#include <xccl/xccl.h>

#include <inttypes.h>

/* A launch as a trace sees it: a span of the calling thread around a span of the stream. */
typedef struct traced_launch {
    const char *name;
    xccl_stream stream;
    uint64_t entered;
    bool is_outermost; /* an added algorithm may make calls of its own */
} traced_launch;

static xccl_status begin(xccl_collectives *state, const char *name, xccl_stream stream,
                         traced_launch *out)
{
    static _Thread_local char this_thread;
    const void *caller = NULL;
    /* Pairs with the release in conclude, on the thread that launched before. */
    bool is_free = __atomic_compare_exchange_n(&state->caller, &caller, &this_thread, false,
                                               __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
    *out = (traced_launch){name, stream, xccl_trace_enter(state->comm, name), is_free};
    if (!is_free && caller != &this_thread)
        return xccl_fail(XCCL_INVALID_USAGE,
                         "%s: two threads make calls on one communicator at once, so the ranks "
                         "cannot agree on their order; give each thread a communicator",
                         name);
    return xccl_trace_stream_enter(state->comm, stream);
}

static xccl_status conclude(xccl_collectives *state, const traced_launch *traced, uint64_t number,
                            xccl_status launched)
{
    if (launched == XCCL_OK)
        launched = xccl_trace_stream_leave(state->comm, traced->stream, traced->name, number);
    xccl_trace_leave(state->comm, traced->entered, traced->name, number);
    if (traced->is_outermost)
        __atomic_store_n(&state->caller, NULL, __ATOMIC_RELEASE);
    /* Peers may have begun, and would take this rank's next call for this one. */
    if (launched != XCCL_OK)
        return xccl_comm_fail(state->comm, launched);
    return state->builtins.machine.gpu ? XCCL_OK : xccl_comm_status(state->comm);
}

/* A call that is dropped puts this rank out of step, so no graph may send after it. */
static xccl_status admit(const xccl_collectives *state)
{
    xccl_status status = xccl_comm_status(state->comm);
    return status == XCCL_OK ? XCCL_OK : xccl_comm_fail(state->comm, status);
}

static bool spans_hosts(const xccl_collectives *state)
{
    return xccl_comm_topology(state->comm)->hosts > 1;
}

/* Numbers and signs a collective, and notes it for the report. Unless the call's own kernel
 * compares it, a kernel ahead of that does. */
static xccl_status introduce(xccl_collectives *state, const xccl_call *call, const xccl_pick *pick,
                             bool compares_itself, xccl_signed_call *compared)
{
    xccl_call_note note = xccl_note_of(call, ++state->calls);
    note.algorithm = pick ? xccl_pick_name(*pick) : NULL;
    xccl_comm_note_call(state->comm, &note);
    *compared = (xccl_signed_call){xccl_signature_of(call, &note, pick), .is_due = true};
    if ((compares_itself && !state->compares_first) || xccl_comm_size(state->comm) == 1)
        return XCCL_OK;
    xccl_status status =
        spans_hosts(state) ? xccl_network_compare(&state->network, call, compared, state->calls)
                           : xccl_builtins_compare(&state->builtins, call, compared, state->calls);
    compared->is_due = false;
    return status;
}

static void note_transfers(xccl_collectives *state, const xccl_transfer *transfers, size_t count)
{
    state->exchange.batches++;
    for (const xccl_transfer *transfer = transfers; transfer < transfers + count; transfer++)
        xccl_comm_note_call(state->comm,
                            &(xccl_call_note){.struct_size = sizeof(xccl_call_note),
                                              .name = transfer->sends ? "send" : "recv",
                                              .number = state->exchange.batches,
                                              .count = transfer->bytes,
                                              .dtype = XCCL_UINT8,
                                              .op = XCCL_NOT_APPLICABLE,
                                              .root = XCCL_NOT_APPLICABLE,
                                              .peer = transfer->peer});
}

static xccl_status launch(xccl_collectives *state, const xccl_call *call)
{
    xccl_signed_call compared;
    if (call->count == 0) /* the other ranks' may not be empty */
        return introduce(state, call, NULL, false, &compared);
    xccl_pick pick = xccl_algorithm_table_pick(&state->table, &state->builtins, call);
    xccl_status status = introduce(state, call, &pick, !pick.added, &compared);
    if (status != XCCL_OK)
        return status;
    if (xccl_log_enabled(XCCL_LOG_DEBUG))
        xccl_log(XCCL_LOG_DEBUG, "rank %d call %" PRIu64 ": %s of %zu %s by %s",
                 xccl_comm_rank(state->comm), state->calls, xccl_collective_name(call->collective),
                 call->count, xccl_dtype_name(call->dtype), xccl_pick_name(pick));
    if (pick.added)
        return pick.added->launch(pick.added->state, call);
    if (spans_hosts(state))
        return xccl_network_launch(&state->network, pick.builtin, call, &compared, state->calls);
    return xccl_builtins_launch(&state->builtins, pick.builtin, pick.blocks, call, &compared,
                                state->calls);
}

static xccl_status launch_alltoallv(xccl_collectives *state, const xccl_call *call)
{
    xccl_signed_call compared;
    xccl_status status = introduce(state, call, NULL, !spans_hosts(state), &compared);
    if (status == XCCL_OK)
        status = xccl_exchange_reach(&state->exchange, NULL, 0, true, xccl_pipes_connect);
    return status == XCCL_OK
               ? xccl_alltoallv_launch(&state->exchange, call, &compared, state->calls)
               : status;
}

xccl_status xccl_collective_launch(xccl_collectives *state, const xccl_call *call)
{
    xccl_status status = admit(state);
    if (status != XCCL_OK)
        return status;
    traced_launch traced;
    status = begin(state, xccl_collective_name(call->collective), call->stream, &traced);
    if (status == XCCL_OK)
        status = call->collective == XCCL_ALLTOALLV ? launch_alltoallv(state, call)
                                                    : launch(state, call);
    return conclude(state, &traced, state->calls, status);
}

/* A send that fits in the buffers waits for nobody, and so would not notice. */
static xccl_status check_receivers(const xccl_comm *comm, const xccl_transfer *transfers,
                                   size_t count)
{
    if (!(xccl_comm_get_config(comm)->flags & XCCL_COMM_TOLERATE_DEATHS))
        return XCCL_OK;
    for (const xccl_transfer *transfer = transfers; transfer < transfers + count; transfer++)
        if (transfer->sends && xccl_comm_is_dead(comm, transfer->peer))
            return xccl_fail(XCCL_PEER_FAILED, "rank %d cannot send to rank %d, which has died",
                             xccl_comm_rank(comm), transfer->peer);
    return XCCL_OK;
}

xccl_status xccl_collectives_transfer(xccl_collectives *state, const xccl_transfer *transfers,
                                      size_t count)
{
    xccl_status status = admit(state);
    if (status != XCCL_OK)
        return status;
    traced_launch traced;
    status = begin(state, "send and receive", count ? transfers[0].stream : NULL, &traced);
    if (status == XCCL_OK) {
        note_transfers(state, transfers, count);
        status = check_receivers(state->comm, transfers, count);
    }
    if (status == XCCL_OK)
        status = xccl_exchange_reach(&state->exchange, transfers, count, false, xccl_pipes_connect);
    if (status == XCCL_OK)
        status = xccl_transfers_launch(&state->exchange, transfers, count, state->exchange.batches);
    return conclude(state, &traced, state->exchange.batches, status);
}

static xccl_status dispatch(xccl_collectives *state, const xccl_call *call)
{
    if (xccl_group_is_open())
        return xccl_group_keep(state, call);
    if (!xccl_is_transfer(call->collective))
        return xccl_collective_launch(state, call);
    xccl_transfer transfer = xccl_transfer_of(call);
    xccl_status status = xccl_transfers_prepare(state->comm, &transfer, 1);
    return status == XCCL_OK ? xccl_collectives_transfer(state, &transfer, 1) : status;
}

xccl_status xccl_submit(xccl_comm *comm, const xccl_call *given)
{
    const char *name = given ? xccl_collective_name(given->collective) : NULL;
    xccl_collectives *state = NULL;
    xccl_call call;
    xccl_alltoallv_layout layout;
    xccl_status status = xccl_collectives_of(comm, name ? name : __func__, &state);
    /* First, since a forked child could not even ask the device about a buffer. */
    if (status == XCCL_OK)
        status = admit(state);
    if (status == XCCL_OK)
        status = xccl_call_read(comm, given, &call, &layout);
    if (status == XCCL_OK && xccl_is_exchange(call.collective))
        status = xccl_exchange_check(comm, &call);
    else if (status == XCCL_OK && call.count > 0)
        status = xccl_call_check_buffers(comm, &call);
    return status == XCCL_OK ? dispatch(state, &call) : status;
}

xccl_status xccl_algorithm_for(xccl_comm *comm, const xccl_call *given, const char **name)
{
    xccl_collectives *state = NULL;
    xccl_call call;
    xccl_alltoallv_layout layout;
    xccl_status status = xccl_collectives_of(comm, __func__, &state);
    if (status == XCCL_OK)
        status = xccl_call_read(comm, given, &call, &layout);
    if (status != XCCL_OK)
        return status;
    if (!name)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the place for the name is NULL", __func__);
    *name = xccl_is_exchange(call.collective)
                ? "pipes"
                : xccl_pick_name(xccl_algorithm_table_pick(&state->table, &state->builtins, &call));
    return XCCL_OK;
}
