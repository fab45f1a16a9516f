/* xccl perf: times and checks collectives, on ranks of its own or on a launcher's. */
#include "perf.h"

#include <stdio.h>

#include "chart.h"
#include "launch/job.h"
#include "output.h"
#include "primitive_sweep.h"
#include "sweep.h"

static size_t largest_size(const xccl_perf_options *options)
{
    if (options->room)
        return options->room;
    if (options->primitives.count)
        return xccl_primitive_sweep_room(options);
    if (!options->size_count)
        return options->max_bytes;
    size_t largest = 0;
    for (size_t index = 0; index < options->size_count; index++)
        largest = options->sizes[index] > largest ? options->sizes[index] : largest;
    return largest;
}

static void announce_failure(const xccl_bench *bench, const xccl_perf_options *options)
{
    int rank = xccl_comm_rank(bench->comm);
    if (!bench->comm) {
        xccl_command_fail(options->command);
    } else if (bench->failed_everywhere) {
        if (rank == 0)
            xccl_command_fail(options->command);
        /* A launcher may end the job as soon as one rank exits. */
        xccl_bootstrap_barrier(xccl_comm_bootstrap(bench->comm));
    } else {
        fprintf(stderr, "xccl %s: rank %d: %s\n", options->command->name, rank, xccl_last_error());
        xccl_comm_abort(bench->comm);
    }
}

static xccl_status run_communicator(const xccl_perf_options *options, int max_blocks)
{
    xccl_bench bench;
    xccl_status status = xccl_bench_open(&bench, largest_size(options), (uint32_t)max_blocks);
    if (status == XCCL_OK && options->svg)
        status = xccl_bench_agree(
            &bench, bench.topology->rank == 0 ? xccl_output_check(options->svg) : XCCL_OK);
    if (status == XCCL_OK && options->sweep)
        status = options->sweep(&bench, options);
    else if (status == XCCL_OK)
        status = options->primitives.count ? xccl_primitive_sweep(&bench, options)
                                           : xccl_sweep(&bench, options);
    if (status != XCCL_OK)
        announce_failure(&bench, options);
    xccl_bench_close(&bench);
    return status;
}

static int rank_main(void *state)
{
    const xccl_perf_options *options = state;
    const xccl_selection *blocks = &options->blocks;
    xccl_status status = blocks->count ? XCCL_OK : run_communicator(options, 0);
    for (size_t index = 0; index < blocks->count && status == XCCL_OK; index++)
        status = run_communicator(options, blocks->items[index]);
    return status == XCCL_OK ? 0 : XCCL_EXIT_FAILURE;
}

static xccl_status check_root(const xccl_perf_options *options, int ranks)
{
    if (options->root >= ranks)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "-r %d is not one of the %d ranks", options->root,
                         ranks);
    return XCCL_OK;
}

static int join_ranks(xccl_perf_options *options, const xccl_launcher_info *launcher)
{
    xccl_status status = check_root(options, launcher->size);
    const xccl_selection *ranks = &options->ranks;
    if (options->hosts || ranks->count > 1 || (ranks->count && ranks->items[0] != launcher->size))
        status = xccl_fail(XCCL_INVALID_ARGUMENT,
                           "%s has started %d ranks already: leave out --ranks and --hosts",
                           launcher->name, launcher->size);
    return status == XCCL_OK ? rank_main(options) : xccl_command_refuse(options->command);
}

static int start_ranks(xccl_perf_options *options)
{
    xccl_layout layouts[XCCL_LIST_MAX_ITEMS];
    xccl_job job = {.command = options->command,
                    .layouts = layouts,
                    .layout_count = options->ranks.count ? options->ranks.count : 1,
                    .mps = options->mps,
                    .grace_seconds = XCCL_JOB_GRACE_SECONDS,
                    .rank_main = rank_main,
                    .state = options};
    for (size_t index = 0; index < job.layout_count; index++) {
        int ranks = options->ranks.count ? options->ranks.items[index] : 0;
        if (xccl_layout_make(ranks, options->hosts, 2, &layouts[index]) != XCCL_OK ||
            check_root(options, layouts[index].ranks) != XCCL_OK)
            return xccl_command_refuse(options->command);
    }
    return xccl_job_run(&job);
}

static int start_or_join(xccl_perf_options *options)
{
    xccl_launcher_info launcher = {.struct_size = sizeof launcher};
    if (xccl_settings_check() != XCCL_OK || xccl_launcher_detect(&launcher) != XCCL_OK)
        return xccl_command_fail(options->command);
    /* A job of one, such as a shell under srun, may start ranks of its own. */
    bool asks_for_ranks = options->ranks.count || options->hosts;
    if (launcher.name && (launcher.size > 1 || !asks_for_ranks))
        return join_ranks(options, &launcher);
    return start_ranks(options);
}

int xccl_perf_start(xccl_perf_options *options)
{
    if (options->svg && xccl_output_share(sizeof(xccl_chart), (void **)&options->chart) != XCCL_OK)
        return xccl_command_fail(options->command);
    int exit_status = start_or_join(options);
    /* Under a launcher, only rank 0 has points. */
    if (exit_status == 0 && options->svg && options->chart->count &&
        xccl_output_write(options->svg, xccl_chart_print, options->chart) != XCCL_OK)
        return xccl_command_fail(options->command);
    return exit_status;
}

static int perf(int argc, char **argv)
{
    xccl_perf_options options;
    xccl_perf_parse(&xccl_perf_command, argc, argv, &options);
    return xccl_perf_start(&options);
}

const xccl_command xccl_perf_command = {
    .name = "perf",
    .arguments = "COLLECTIVE[,COLLECTIVE...] [FLAG...]",
    .summary = "Times collectives and checks their results",
    .details =
        "COLLECTIVE is a name such as allreduce or alltoall, or all. Starts its own ranks,\n"
        "or joins a launcher's. Exits with status 1 if a result is wrong.\n"
        "In place of collectives it takes primitives, for all of them, or some of semaphore,\n"
        "semaphore_relaxed, packet8, packet16, copy, put, get, bulk_put, port_signal,\n"
        "port_packet, port_round_trip, port_put and comm_create.",
    .flags = xccl_perf_flags,
    .main = perf,
};
