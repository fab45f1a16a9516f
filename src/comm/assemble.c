/* The ranks introduce themselves, so that each can choose its device; start their services, and
 * call each other's to learn who shares a host; then make what kernels need. */
#include "comm/assemble.h"

#include "bootstrap/bootstrap.h"
#include "comm/config.h"
#include "comm/discovery.h"
#include "comm/introduction.h"
#include "comm/network.h"
#include "comm/time_slices.h"
#include "comm/watch.h"
#include "core/exposure.h"
#include "core/slabs.h"
#include "core/topology.h"
#include "core/trace.h"
#include "ib/ib.h"
#include "runtime/hurry.h"
#include "runtime/multicast.h"
#include "runtime/order.h"
#include "runtime/retain.h"
#include "transport/ipc.h"
#include "transport/tcp.h"

#include <xccl/collectives.h>
#include <xccl/plan.h>
#include <xccl/settings.h>

#include <stdlib.h>
#include <string.h>

static void announce_failure(void *user, xccl_status status, const char *message)
{
    xccl_comm *comm = user;
    xccl_quarantine_begin(comm->quarantine);
    /* This thread may be aborting, and must not be held up by a CUDA call. */
    if (comm->config.backend == XCCL_BACKEND_HOST)
        xccl_halt_kernels(comm);
    xccl_watch_wake(comm->watch);
    xccl_bootstrap_announce_failure(comm->bootstrap, status, message);
}

static bool has_sent_all(void *reporter)
{
    return xccl_queues_are_empty(reporter);
}

static void observe_rank(void *observer, int rank, xccl_rank_event event, xccl_status status,
                         const char *message)
{
    (void)status;
    xccl_comm *comm = observer;
    bool is_tolerated = event == XCCL_RANK_DIED && comm->config.flags & XCCL_COMM_TOLERATE_DEATHS;
    if (is_tolerated) {
        xccl_health_note_death(comm->health, rank);
        xccl_ib_take_arrivals(comm->carriers[XCCL_TRANSPORT_IB].transport, rank);
    }
    /* This machine watches its own writers. Of those elsewhere in a rack it can only hear. */
    if (event != XCCL_RANK_FAILED)
        xccl_quarantine_clear_far_writer(comm->quarantine, rank);
    /* Only over tcp can data still be under way when its sender has gone. */
    if (event == XCCL_RANK_LEFT || is_tolerated)
        xccl_tcp_note_departure(comm->carriers[XCCL_TRANSPORT_TCP].transport, rank);
    else
        xccl_health_fail(comm->health, XCCL_PEER_FAILED, message);
}

static xccl_status configure(xccl_comm *comm, const xccl_comm_config *given)
{
    xccl_comm_config *config = &comm->config;
    xccl_status status = xccl_comm_config_resolve(given, config);
    if (status != XCCL_OK)
        return status;
    if (config->device) {
        config->backend = xccl_device_get_info(xccl_device_retain(config->device))->backend;
    } else {
        status = xccl_backend_probe(config->backend, &config->backend, NULL);
    }
    xccl_bootstrap_set_timeout(comm->bootstrap, config->timeout_seconds);
    /* This early, because a quick rank can end its work while a slow one is still in here. */
    if (config->flags & XCCL_COMM_TOLERATE_DEATHS)
        xccl_bootstrap_tolerate_deaths(comm->bootstrap);

    static const char purpose[] = "communicator";
    xccl_secret name =
        xccl_secret_derive(xccl_bootstrap_secret(comm->bootstrap), purpose, sizeof purpose);
    memcpy(&comm->name, name.bytes, sizeof comm->name);
    int64_t first_count = 0;
    if (status == XCCL_OK)
        status = xccl_setting_integer("XCCL_FIRST_COUNT", &first_count);
    comm->first_count = (uint64_t)first_count;
    int64_t seed = 0;
    if (status == XCCL_OK)
        status = xccl_setting_integer("XCCL_JITTER", &seed);
    if (seed)
        comm->jitter_seed = xccl_name_mix((uint64_t)seed, (uint64_t)comm->topology.rank) | 1;
    int64_t wants_report = 0;
    if (status == XCCL_OK)
        status = xccl_setting_integer("XCCL_REPORT", &wants_report);
    comm->prints_report = wants_report || xccl_log_enabled(XCCL_LOG_INFO);
    return status == XCCL_OK ? xccl_watch_start(comm, config->cancel, &comm->watch) : status;
}

static int find_local_rank(const xccl_comm *comm, const xccl_introduction *all)
{
    int place = xccl_introductions_place_on_machine(all, comm->topology.rank);
    xccl_launcher_info launcher = {.struct_size = sizeof launcher};
    /* Ranks that met by an id need no launcher, so its faults are not theirs. */
    if (xccl_launcher_detect(&launcher) != XCCL_OK)
        return place;
    return xccl_choose_local_rank(&launcher, comm->topology.size, place);
}

static xccl_status open_device(xccl_comm *comm, const xccl_introduction *all)
{
    xccl_comm_config *config = &comm->config;
    if (config->device)
        return XCCL_OK;
    int devices = 1;
    xccl_status status = xccl_backend_probe(config->backend, NULL, &devices);
    if (status != XCCL_OK)
        return status;
    int ordinal = config->backend == XCCL_BACKEND_CUDA ? xccl_device_current() : 0;
    if (ordinal < 0)
        ordinal = find_local_rank(comm, all) % devices;
    return xccl_device_open(config->backend, ordinal, &config->device);
}

static xccl_status start_health(xccl_comm *comm)
{
    xccl_health *health = malloc(sizeof *health);
    if (!health)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a communicator's status");
    void *block = NULL;
    xccl_status status = xccl_alloc_host(comm->config.device, sizeof(xccl_status_block), &block);
    if (status != XCCL_OK) {
        free(health);
        return status;
    }
    xccl_health_init(health, block, comm->topology.rank, comm->config.timeout_seconds,
                     announce_failure, comm);
    comm->health = health;
    xccl_watch_update(comm->watch, health, comm->config.cancel);
    return XCCL_OK;
}

static xccl_status start_services(xccl_comm *comm, const xccl_introduction *all)
{
    xccl_status status =
        xccl_introductions_reconcile(all, comm->topology.size, &comm->config.max_blocks);
    if (status == XCCL_OK)
        status = open_device(comm, all);
    if (status == XCCL_OK)
        status = xccl_quarantine_create(&comm->quarantine);
    if (status == XCCL_OK)
        status = start_health(comm);
    if (status != XCCL_OK)
        return status;
    xccl_device_catch_up(comm->config.device);
    comm->multicast = xccl_multicast_calls_of(comm->config.device);
    xccl_transport_setup setup = {.rank = comm->topology.rank,
                                  .size = comm->topology.size,
                                  .device = comm->config.device,
                                  .health = comm->health,
                                  .secret = *xccl_bootstrap_secret(comm->bootstrap),
                                  .tolerates_deaths =
                                      comm->config.flags & XCCL_COMM_TOLERATE_DEATHS};
    status = xccl_network_open(comm, &setup);
    if (status != XCCL_OK)
        return status;
    xccl_bootstrap_observe(comm->bootstrap, observe_rank, comm);
    return xccl_ipc_open(&setup, &comm->carriers[XCCL_TRANSPORT_IPC]);
}

static xccl_status create_context(xccl_comm *comm)
{
    xccl_status status = xccl_slabs_create(comm, &comm->slabs);
    if (status == XCCL_OK)
        status = xccl_piece_take(comm->slabs, XCCL_SLAB_DEVICE, sizeof(xccl_context),
                                 &comm->context_piece);
    if (status != XCCL_OK)
        return status;
    comm->context = (xccl_context *)comm->context_piece->words;
    /* No deadline in place of one that 64 bits cannot count. */
    double nanoseconds = comm->config.timeout_seconds * 1e9;
    bool has_deadline = nanoseconds > 0 && nanoseconds < 1e18;
    xccl_context context = {.rank = comm->topology.rank,
                            .timeout_ns = has_deadline ? (uint64_t)nanoseconds + 1 : 0,
                            .lacks_peer_atomics = !comm->topology.peer_atomics,
                            .jitter.seed = comm->jitter_seed,
                            .status = comm->health->block};
    status = xccl_memcpy(comm->config.device, comm->context, &context, sizeof context);
    return status == XCCL_OK ? xccl_order_create(comm->config.device, &comm->order) : status;
}

static xccl_status find_hosts(xccl_comm *comm, const xccl_introduction *all)
{
    xccl_status status = xccl_comm_agree(comm, start_services(comm, all));
    if (status != XCCL_OK)
        return status;
    status = xccl_comm_discover(comm, all);
    if (comm->topology.ranks_per_device < comm->parent_ranks_per_device)
        comm->topology.ranks_per_device = comm->parent_ranks_per_device;
    /* Every rank has built the same hosts, or met the same fault. */
    if (status == XCCL_OK)
        status = xccl_network_agree(comm);
    if (status == XCCL_OK)
        xccl_comm_list_writers(comm, xccl_bootstrap_secret(comm->bootstrap));
    return xccl_comm_agree(comm, status == XCCL_OK ? create_context(comm) : status);
}

xccl_status xccl_comm_assemble(xccl_comm *comm, xccl_comm *parent, const xccl_comm_config *config)
{
    xccl_status status = configure(comm, config);
    xccl_introduction mine = {0};
    if (status == XCCL_OK)
        mine = xccl_introduce(&comm->config, comm->first_count);
    mine.stopped_writer =
        parent && xccl_comm_has_stopped_writing(parent) ? parent->topology.rank : -1;
    void *all = NULL;
    status = xccl_comm_gather(comm, status, &mine, sizeof mine, &all);
    for (int rank = 0; status == XCCL_OK && parent && rank < comm->topology.size; rank++)
        xccl_quarantine_clear_writer(parent->quarantine,
                                     (int)((const xccl_introduction *)all)[rank].stopped_writer);
    if (status == XCCL_OK)
        status = find_hosts(comm, all);
    free(all);
    if (status == XCCL_OK && !parent)
        status = xccl_comm_warn_of_time_slices(comm);
    if (status == XCCL_OK)
        status = xccl_trace_start(comm);
    if (status == XCCL_OK && !(comm->config.flags & XCCL_COMM_PRIMITIVES_ONLY))
        status = xccl_collectives_attach(comm);
    if (status == XCCL_OK && !(comm->config.flags & XCCL_COMM_PRIMITIVES_ONLY))
        status = xccl_plan_register_folder(comm, NULL);
    if (status != XCCL_OK)
        return status;

    comm->config.cancel = NULL;
    xccl_halt_arm(&comm->halt, &comm->context->failed);
    xccl_bootstrap_hold_exit(comm->bootstrap, has_sent_all, &comm->reporter);
    bool holds = comm->config.flags & XCCL_COMM_HOLD_ON_FAILURE;
    if (holds)
        xccl_order_hold_on_failure(comm->order, comm->context);
    /* Release: the thread that prints reads the topology. */
    __atomic_store_n(&comm->reporter.owes_cause, holds, __ATOMIC_RELEASE);
    __atomic_store_n(&comm->reporter.is_wanted, comm->prints_report, __ATOMIC_RELEASE);
    xccl_watch_update(comm->watch, comm->health, NULL);
    const xccl_topology *topology = &comm->topology;
    xccl_log(XCCL_LOG_INFO, "rank %d of %d is local rank %d of %d on host %d of %d, and uses %s",
             topology->rank, topology->size, topology->local_rank, topology->local_size,
             topology->host, topology->hosts, xccl_device_get_info(comm->config.device)->name);
    return XCCL_OK;
}

void xccl_comm_dismantle(xccl_comm *comm)
{
    /* A report or a halt would now meet parts that are gone. The update lets the watch's end. */
    __atomic_store_n(&comm->reporter.is_wanted, false, __ATOMIC_RELAXED);
    __atomic_store_n(&comm->reporter.owes_cause, false, __ATOMIC_RELAXED);
    xccl_halt_arm(&comm->halt, NULL);
    if (comm->watch)
        xccl_watch_update(comm->watch, comm->health, NULL);
    if (comm->carriers[XCCL_TRANSPORT_TCP].table)
        xccl_tcp_start_leaving(comm->carriers[XCCL_TRANSPORT_TCP].transport);
    xccl_comm_release_slots(comm);
    xccl_objects_withdraw_all(comm);
    xccl_trace_finish(comm);
    xccl_order_destroy(comm->order);
    xccl_piece_give_back(comm->slabs, comm->context_piece);
    xccl_slabs_destroy(comm->slabs);
    if (comm->health)
        xccl_bootstrap_observe(comm->bootstrap, NULL, NULL);
    for (int kind = 0; kind < XCCL_TRANSPORT_SLOTS; kind++)
        if (comm->carriers[kind].table)
            comm->carriers[kind].table->close(comm->carriers[kind].transport);
    xccl_bootstrap_hold_exit(comm->bootstrap, NULL, NULL);
    xccl_watch_stop(comm->watch);
    if (comm->health) {
        xccl_free(comm->health->block);
        xccl_health_finish(comm->health);
        free(comm->health);
    }
    xccl_quarantine_abandon(comm->quarantine);
    for (xccl_tag_count *count = comm->tag_counts, *next; count; count = next) {
        next = count->next;
        free(count);
    }
    xccl_topology_free(&comm->topology);
    free(comm->pairs);
    free((void *)comm->config.host_id);
}
