/* xccl tune: writes the tuning file for this machine. */
#include <stdlib.h>

#include "output.h"
#include "perf/perf.h"
#include "search.h"

static bool takes_rules(int workload)
{
    return xccl_workload_at(workload)->collective <= XCCL_SCATTER;
}

static xccl_status search_collectives(xccl_bench *bench, const xccl_perf_options *options,
                                      xccl_found_table *table)
{
    const xccl_selection *workloads = &options->workloads;
    xccl_status status = XCCL_OK;
    for (size_t index = 0; index < workloads->count && status == XCCL_OK; index++)
        if (takes_rules(workloads->items[index]))
            status = xccl_search(bench, options, xccl_workload_at(workloads->items[index]), table);
    return status;
}

static xccl_status sweep(xccl_bench *bench, const xccl_perf_options *options)
{
    const xccl_topology *topology = bench->topology;
    xccl_found_table table = {.device = *xccl_device_get_info(bench->device),
                              .ranks = topology->size,
                              .hosts = topology->hosts,
                              .ranks_per_device = topology->ranks_per_device};
    xccl_status status =
        xccl_bench_agree(bench, topology->rank == 0 ? xccl_output_check(options->file) : XCCL_OK);
    if (status == XCCL_OK) /* XCCL_ALGORITHM would overrule every trial */
        status = xccl_algorithm_force(bench->comm, NULL);
    if (status == XCCL_OK && options->plain_buffers)
        status = search_collectives(bench, options, &table);
    if (status == XCCL_OK && options->windows)
        status = xccl_bench_register(bench);
    if (status == XCCL_OK && options->windows)
        status = search_collectives(bench, options, &table);
    if (status == XCCL_OK && table.count == 0)
        status = xccl_bench_agree(
            bench, xccl_fail(XCCL_INVALID_ARGUMENT, "every size rounds down to 0 bytes: raise -e"));
    xccl_findings *findings = (xccl_findings *)options->subject;
    if (status == XCCL_OK && topology->rank == 0)
        findings->tables[findings->count++] = table;
    return status;
}

static xccl_status complete(xccl_perf_options *options)
{
    if (!options->file)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "name a file");
    if (options->dtypes.count > 1)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "-d takes one type here: rules go by bytes");
    if (options->step_factor == 1)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "-f must be at least 2");
    xccl_selection *workloads = &options->workloads;
    if (workloads->count == 0) /* the first two are allreduce and alltoall */
        *workloads = (xccl_selection){.count = 2, .items = {0, 1}};
    for (size_t index = 0; index < workloads->count && !workloads->all; index++)
        if (!takes_rules(workloads->items[index]))
            return xccl_fail(XCCL_INVALID_ARGUMENT, "%s has only one algorithm: leave it out",
                             xccl_workload_name(workloads->items[index]));
    options->warmups = 1;
    options->sweep = sweep;
    return XCCL_OK;
}

static int tune(int argc, char **argv)
{
    xccl_perf_options options;
    xccl_perf_parse(&xccl_tune_command, argc, argv, &options);
    if (complete(&options) != XCCL_OK)
        return xccl_command_refuse(&xccl_tune_command);
    xccl_findings *findings = NULL;
    if (xccl_output_share(sizeof *findings, (void **)&findings) != XCCL_OK)
        return xccl_command_fail(&xccl_tune_command);
    options.subject = findings;
    unsetenv("XCCL_TUNING"); /* it may name the very file that is missing or out of date */
    unsetenv("XCCL_PLANS");  /* a plan would take the calls of every trial */
    int exit_status = xccl_perf_start(&options);
    if (exit_status != 0 || findings->count == 0) /* under a launcher, only rank 0 has any */
        return exit_status;
    if (xccl_output_write(options.file, xccl_findings_print, findings) != XCCL_OK)
        return xccl_command_fail(&xccl_tune_command);
    printf("# wrote %s; name it in XCCL_TUNING to use it\n", options.file);
    return 0;
}

const xccl_command xccl_tune_command = {
    .name = "tune",
    .arguments = "FILE [FLAG...]",
    .summary = "Finds the fastest algorithms and block counts, and writes a tuning file",
    .details = "Starts its own ranks, or joins a launcher's. XCCL_TUNING=FILE loads the result.\n"
               "FILE is replaced at the end, and only if every result was right.",
    .flags = xccl_tune_flags,
    .main = tune,
};
