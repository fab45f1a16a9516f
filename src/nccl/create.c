/* Every way to make a communicator. */
#include "end_work.h"
#include "environment.h"
#include "group.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static_assert(sizeof(ncclUniqueId) == sizeof(xccl_unique_id), "one id holds the other");

ncclResult_t ncclGetVersion(int *version)
{
    if (version)
        *version = NCCL_VERSION_CODE;
    return xccl_nccl_result(xccl_nccl_require(__func__, "the place for the version", version));
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    xccl_status status = xccl_nccl_require(__func__, "the place for the id", id);
    if (status == XCCL_OK)
        status = xccl_nccl_read_environment();
    if (status != XCCL_OK)
        return xccl_nccl_result(status);

    xccl_unique_id made;
    char address[XCCL_NCCL_VALUE_CAPACITY];
    if (!xccl_nccl_variable("NCCL_COMM_ID", address))
        status = xccl_unique_id_create(&made);
    else if ((status = xccl_unique_id_from_address(address, &made)) != XCCL_OK)
        xccl_fail(status, "NCCL_COMM_ID: %s", xccl_last_error());
    if (status == XCCL_OK)
        memcpy(id, &made, sizeof made);
    return xccl_nccl_result(status);
}

/* An abort of `subject` ends the creation. */
static xccl_comm_config config_of(xccl_nccl_config config, ncclComm_t subject)
{
    return (xccl_comm_config){.struct_size = sizeof(xccl_comm_config),
                              .flags = XCCL_COMM_TOLERATE_DEATHS | XCCL_COMM_HOLD_ON_FAILURE,
                              .network = config.network,
                              .max_blocks = config.max_blocks,
                              .cancel = &subject->cancel};
}

typedef struct init_job {
    xccl_nccl_job job;
    xccl_unique_id id;
    xccl_unique_id spare; /* one that this rank closes, or the same as `id` */
    xccl_device *device;  /* open until the job has run */
    ncclComm_t *out;
} init_job;

static void take_back_handle(init_job *init)
{
    init->job.claimed = xccl_nccl_claim(init->job.subject);
    *init->out = NULL;
}

static xccl_status withdraw_init(xccl_nccl_job *job)
{
    init_job *init = (init_job *)job;
    xccl_device_close(init->device);
    take_back_handle(init);
    return XCCL_OK;
}

/* The maker of an id keeps a socket and a thread until a job has met there, so a job of one does.
 */
static void close_id(const xccl_unique_id *id, const int *cancel)
{
    const xccl_bootstrap_config config = {
        .struct_size = sizeof config, .timeout_seconds = 10, .cancel = cancel};
    xccl_bootstrap *alone = NULL;
    if (xccl_bootstrap_create(id, 0, 1, &config, &alone) == XCCL_OK)
        xccl_bootstrap_destroy(alone);
}

static xccl_status run_init(xccl_nccl_job *job)
{
    init_job *init = (init_job *)job;
    ncclComm_t handle = job->subject;
    xccl_comm_config config = config_of(handle->config, handle);
    config.device = init->device;
    if (memcmp(&init->spare, &init->id, sizeof init->id) != 0)
        close_id(&init->spare, config.cancel);
    xccl_comm *comm = NULL;
    xccl_status status =
        xccl_comm_create_from_id(&init->id, handle->rank, handle->size, &config, &comm);
    xccl_device_close(init->device);
    handle->comm = comm;
    if (status == XCCL_OK && handle->rank == 0)
        xccl_log(xccl_log_enabled(XCCL_LOG_INFO) ? XCCL_LOG_INFO : XCCL_LOG_WARN,
                 "xccl %s stands in for NCCL %d.%d.%d", xccl_version(), NCCL_MAJOR, NCCL_MINOR,
                 NCCL_PATCH);
    /* In the background, the caller needs the handle to learn of the failure. */
    if (status != XCCL_OK && !job->in_background)
        take_back_handle(init);
    return status;
}

/* `ordinal` is -1 for the caller's current device. The ranks meet at the first of `ids`, and rank r
 * closes ids[r]. */
static ncclResult_t init_rank(const char *function, ncclComm_t *out, int size,
                              const ncclUniqueId *ids, int id_count, int rank, int ordinal,
                              const ncclConfig_t *given)
{
    init_job init = {.job.run = run_init, .job.withdraw = withdraw_init, .out = out};
    xccl_nccl_config config = {0};
    xccl_status status = xccl_nccl_require(function, "the place for the communicator", out);
    if (status == XCCL_OK && (rank < 0 || rank >= size))
        status = xccl_fail(XCCL_INVALID_ARGUMENT, "%s: rank %d is not one of %d ranks", function,
                           rank, size);
    if (status == XCCL_OK)
        status = xccl_nccl_read_environment();
    if (status == XCCL_OK)
        status = xccl_nccl_config_apply(given, &config);
    if (status == XCCL_OK)
        status = xccl_device_open(XCCL_BACKEND_DEFAULT, ordinal, &init.device);
    if (status == XCCL_OK)
        status = xccl_nccl_handle_create(rank, size, xccl_device_get_info(init.device)->ordinal,
                                         config, &init.job.subject);
    if (status != XCCL_OK) {
        xccl_device_close(init.device);
        return xccl_nccl_group_result(status);
    }
    memcpy(&init.id, ids, sizeof init.id);
    memcpy(&init.spare, &ids[rank < id_count ? rank : 0], sizeof init.spare);
    init.job.in_background = config.nonblocking;
    /* Known this early, it can be aborted from another thread. */
    __atomic_store_n(out, init.job.subject, __ATOMIC_RELEASE);
    return xccl_nccl_schedule(&init.job, sizeof init, XCCL_NCCL_BEFORE_CALLS);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    return init_rank(__func__, comm, size, &id, 1, rank, -1, NULL);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    return init_rank(__func__, comm, size, &id, 1, rank, -1, config);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int id_count,
                                      ncclUniqueId *ids, ncclConfig_t *config)
{
    if (!ids || id_count < 1)
        return xccl_nccl_group_result(
            xccl_fail(XCCL_INVALID_ARGUMENT, "%s: it needs one id or more", __func__));
    return init_rank(__func__, comm, size, ids, id_count, rank, -1, config);
}

static xccl_status check_devices(int size, const int *devices, xccl_backend *backend)
{
    if (size < 1 || size > XCCL_MAX_LOCAL_RANKS)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "ncclCommInitAll: %d ranks, not from 1 to %d", size,
                         XCCL_MAX_LOCAL_RANKS);
    int count = 0;
    xccl_status status = xccl_backend_probe(XCCL_BACKEND_DEFAULT, backend, &count);
    for (int rank = 0; rank < size && status == XCCL_OK; rank++) {
        int ordinal = devices ? devices[rank] : rank;
        if (ordinal < 0 || (ordinal >= count && *backend == XCCL_BACKEND_CUDA))
            status = xccl_fail(XCCL_INVALID_ARGUMENT,
                               "ncclCommInitAll: device %d is not one of the %d", ordinal, count);
    }
    return status;
}

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int size, const int *devices)
{
    xccl_backend backend = XCCL_BACKEND_DEFAULT;
    xccl_status status = xccl_nccl_require(__func__, "the place for the communicators", comms);
    if (status == XCCL_OK)
        status = check_devices(size, devices, &backend);
    ncclUniqueId id;
    ncclResult_t result = status == XCCL_OK ? ncclGetUniqueId(&id) : xccl_nccl_result(status);
    if (result == ncclSuccess)
        result = ncclGroupStart();
    if (result != ncclSuccess)
        return result;

    for (int rank = 0; rank < size && result == ncclSuccess; rank++) {
        int ordinal = devices ? devices[rank] : rank;
        result = init_rank(__func__, &comms[rank], size, &id, 1, rank,
                           backend == XCCL_BACKEND_CUDA ? ordinal : 0, NULL);
    }
    return ncclGroupEnd();
}

typedef struct child_job {
    xccl_nccl_job job;
    xccl_nccl_config config;
    ncclComm_t *out;
    int color;
    int key;
    int excluded_count;
    int excluded[XCCL_MAX_RANKS];
} child_job;

static xccl_status adopt(const child_job *birth, xccl_comm *comm)
{
    ncclComm_t handle = NULL;
    xccl_status status =
        xccl_nccl_handle_create(xccl_comm_rank(comm), xccl_comm_size(comm),
                                birth->job.subject->ordinal, birth->config, &handle);
    if (status != XCCL_OK) {
        xccl_comm_fail(comm, status);
        xccl_comm_destroy(comm);
        return status;
    }
    handle->comm = comm;
    xccl_nccl_let_go(handle);
    __atomic_store_n(birth->out, handle, __ATOMIC_RELEASE); /* the caller may be polling it */
    return XCCL_OK;
}

static xccl_status run_split(xccl_nccl_job *job)
{
    const child_job *split = (child_job *)job;
    xccl_comm_config config = config_of(split->config, job->subject);
    xccl_comm *child = NULL;
    xccl_status status =
        xccl_comm_split(job->subject->comm, split->color, split->key, &config, &child);
    return child ? adopt(split, child) : status;
}

static xccl_status run_shrink(xccl_nccl_job *job)
{
    const child_job *shrink = (child_job *)job;
    xccl_comm_config config = config_of(shrink->config, job->subject);
    xccl_comm *child = NULL;
    ncclComm_t parent = job->subject;
    /* As on NCCL, a shrink answers what went wrong up to its end. A later failure is news. */
    parent->is_settled = true;
    xccl_status status =
        xccl_comm_shrink(parent->comm, shrink->excluded, shrink->excluded_count, &config, &child);
    xccl_nccl_failure outcome = {XCCL_OK, ""};
    xccl_nccl_keep(&outcome, child ? adopt(shrink, child) : status);
    parent->is_settled = xccl_comm_status(parent->comm) != XCCL_OK;
    return xccl_nccl_raise(&outcome);
}

/* Holds the parent if it succeeds. */
static xccl_status prepare_child(const char *function, ncclComm_t parent,
                                 const ncclConfig_t *config, child_job *birth)
{
    xccl_status status =
        xccl_nccl_require(function, "the place for the new communicator", birth->out);
    if (status == XCCL_OK)
        status = xccl_nccl_hold_ready(function, parent);
    if (status != XCCL_OK)
        return status;
    birth->job.subject = parent;
    birth->job.in_background = parent->config.nonblocking;
    birth->config = parent->config;
    status = xccl_nccl_config_apply(config, &birth->config);
    if (status == XCCL_OK)
        *birth->out = NULL;
    else
        xccl_nccl_let_go(parent);
    return status;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *child,
                           ncclConfig_t *config)
{
    static_assert(NCCL_SPLIT_NOCOLOR == XCCL_NO_COLOR, "the colour passes as it is");
    child_job split = {.job.run = run_split, .out = child, .color = color, .key = key};
    xccl_status status = prepare_child(__func__, comm, config, &split);
    return status == XCCL_OK ? xccl_nccl_schedule(&split.job, sizeof split, XCCL_NCCL_BEFORE_CALLS)
                             : xccl_nccl_group_result(status);
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int *excluded, int excluded_count, ncclComm_t *child,
                            ncclConfig_t *config, int flags)
{
    child_job shrink = {.job.run = run_shrink, .out = child, .excluded_count = excluded_count};
    xccl_status status = xccl_nccl_require(__func__, "the list of ranks", excluded);
    if (status == XCCL_OK && (excluded_count < 1 || excluded_count >= XCCL_MAX_RANKS))
        status = xccl_fail(XCCL_INVALID_ARGUMENT, "%s: cannot exclude %d ranks", __func__,
                           excluded_count);
    if (status == XCCL_OK)
        status = prepare_child(__func__, comm, config, &shrink);
    if (status != XCCL_OK)
        return xccl_nccl_group_result(status);
    /* A shrink that is refused must not pass for an answer to a failure. */
    for (int i = 0; i < excluded_count; i++) {
        if (excluded[i] >= 0 && excluded[i] < comm->size && excluded[i] != comm->rank)
            continue;
        status = xccl_fail(XCCL_INVALID_ARGUMENT,
                           "%s: rank %d cannot exclude %d, which is not one of the other %d",
                           __func__, comm->rank, excluded[i], comm->size - 1);
        xccl_nccl_let_go(comm);
        return xccl_nccl_group_result(status);
    }
    memcpy(shrink.excluded, excluded, (size_t)excluded_count * sizeof *excluded);
    if (flags & NCCL_SHRINK_ABORT) {
        comm->is_settled = true;
        xccl_nccl_end_work(comm);
    }
    return xccl_nccl_schedule(&shrink.job, sizeof shrink, XCCL_NCCL_BEFORE_CALLS);
}
