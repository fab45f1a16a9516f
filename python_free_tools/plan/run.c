/* xccl plan run: xccl perf, with a bound plan in place of the library's collectives. */
#include "perf/perf.h"
#include "perf/report.h"
#include "plan.h"

typedef struct subject {
    xccl_plan *plan;
    const xccl_plan_info *info;
    xccl_workload workload;
    int sources[XCCL_MAX_RANKS];
} subject;

static xccl_workload workload_of(const xccl_plan_info *info)
{
    static const xccl_collective collectives[] = {[XCCL_PLAN_ALLREDUCE] = XCCL_ALLREDUCE,
                                                  [XCCL_PLAN_ALLGATHER] = XCCL_ALLGATHER,
                                                  [XCCL_PLAN_ALLTOALL] = XCCL_ALLTOALL,
                                                  [XCCL_PLAN_REDUCE_SCATTER] = XCCL_REDUCE_SCATTER,
                                                  [XCCL_PLAN_BROADCAST] = XCCL_BROADCAST};
    if (info->goal == XCCL_PLAN_CUSTOM || info->goal == XCCL_PLAN_SENDRECV)
        return (xccl_workload){XCCL_BROADCAST, .label = info->collective};
    int index = 0;
    while (xccl_workload_at(index)->collective != collectives[info->goal])
        index++;
    return *xccl_workload_at(index);
}

/* A range is fitted to the plan. A size that was named alone or in a list is taken as it is. */
static bool is_exact(const xccl_perf_options *options)
{
    return options->size_count || options->min_bytes == options->max_bytes;
}

static xccl_status find_largest(const subject *self, const xccl_perf_options *options, size_t *out)
{
    xccl_status status = XCCL_OK;
    size_t bytes = 0;
    *out = 0;
    for (size_t index = 0; status == XCCL_OK && xccl_perf_size_at(options, index, &bytes);
         index++) {
        bytes = is_exact(options) ? bytes : xccl_plan_fit(self->plan, bytes);
        *out = bytes > *out ? bytes : *out;
        status = xccl_plan_takes(self->plan, bytes);
    }
    return status;
}

static xccl_cell cell_for(const subject *self, const xccl_bench *bench, xccl_dtype dtype,
                          xccl_op op, size_t bytes)
{
    size_t parts = xccl_workload_parts(&self->workload, self->info->ranks);
    return (xccl_cell){.workload = &self->workload,
                       .dtype = dtype,
                       .op = self->info->op == XCCL_SUM ? op : self->info->op,
                       .root = self->sources[bench->topology->rank],
                       .count = bytes / parts / xccl_dtype_size(dtype),
                       .bytes = bytes,
                       .algorithm = self->info->name,
                       .measured = {!self->info->in_place, self->info->in_place}};
}

static xccl_status sweep_sizes(xccl_bench *bench, const xccl_perf_options *options,
                               xccl_report *report, xccl_dtype dtype, xccl_op op)
{
    const subject *self = options->subject;
    /* A run of no bytes does nothing, but refuses what any other would. */
    xccl_status status = xccl_bench_agree(bench, xccl_plan_run(bench->plan, 0, dtype, op, NULL));
    if (status == XCCL_UNSUPPORTED && (options->dtypes.all || options->ops.all)) {
        xccl_report_skip(report);
        return XCCL_OK;
    }
    size_t bytes = 0;
    size_t before = SIZE_MAX;
    for (size_t index = 0; status == XCCL_OK && xccl_perf_size_at(options, index, &bytes);
         index++) {
        bench->plan_bytes = is_exact(options) ? bytes : xccl_plan_fit(self->plan, bytes);
        if (bench->plan_bytes == before)
            continue;
        before = bench->plan_bytes;
        xccl_cell cell = cell_for(self, bench, dtype, op, before);
        status = xccl_cell_measure(&cell, bench, options, (xccl_placement)self->info->in_place);
        if (status == XCCL_OK)
            status = xccl_report_row(report, &cell);
    }
    return status;
}

static xccl_status sweep(xccl_bench *bench, const xccl_perf_options *options)
{
    const subject *self = options->subject;
    size_t largest = 0;
    find_largest(self, options, &largest);
    largest = largest ? largest : xccl_plan_fit(self->plan, 0);
    xccl_cell cell = cell_for(self, bench, XCCL_UINT8, XCCL_SUM, largest);
    xccl_call call = xccl_cell_call(&cell, bench, (xccl_placement)self->info->in_place);
    xccl_status status =
        xccl_bench_agree(bench, xccl_plan_bind(bench->comm, self->plan, (void *)call.send,
                                               call.recv, largest, &bench->plan));

    xccl_report report = {.bench = bench, .options = options};
    size_t ops = self->workload.reduces && self->info->op == XCCL_SUM ? options->ops.count : 1;
    for (size_t index = 0; index < options->dtypes.count * ops && status == XCCL_OK; index++)
        status = sweep_sizes(
            bench, options, &report, (xccl_dtype)options->dtypes.items[index / ops],
            self->workload.reduces ? (xccl_op)options->ops.items[index % ops] : XCCL_SUM);
    return status == XCCL_OK ? xccl_bench_agree(bench, xccl_report_end(&report)) : status;
}

/* The proof finds who sends to whom. If it fails, binding says why. */
static void find_sources(subject *self)
{
    if (self->info->goal == XCCL_PLAN_SENDRECV || self->info->goal == XCCL_PLAN_BROADCAST)
        xccl_plan_check(self->plan, xccl_plan_fit(self->plan, 0), self->sources);
}

static xccl_status adapt_options(const subject *self, xccl_perf_options *options)
{
    const xccl_plan_info *info = self->info;
    const xccl_selection *ranks = &options->ranks;
    if (ranks->count > 1 || (ranks->count && ranks->items[0] != info->ranks))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "plan %s is for %d ranks: leave out --ranks",
                         info->name, info->ranks);
    if (!options->placements[info->in_place])
        return xccl_fail(XCCL_INVALID_ARGUMENT, "plan %s works %s place: leave out --place",
                         info->name, info->in_place ? "in" : "out of");
    if (options->algorithms.count || options->against)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "only the plan is timed: leave out --algorithm and --against");
    options->ranks = (xccl_selection){.count = 1, .items = {info->ranks}};
    options->placements[!info->in_place] = false;
    if (info->goal == XCCL_PLAN_CUSTOM)
        options->checks = 0;
    xccl_status status = find_largest(self, options, &options->room);
    options->room = options->room ? options->room : xccl_plan_fit(self->plan, 0);
    if (info->goal == XCCL_PLAN_CUSTOM && info->output_chunks > info->input_chunks)
        options->room = options->room / info->input_chunks * info->output_chunks;
    return status;
}

static int run(int argc, char **argv)
{
    xccl_perf_options options;
    xccl_perf_parse(&xccl_plan_run_command, argc, argv, &options);
    subject self = {0};
    if (xccl_plan_load(options.file, &self.plan) != XCCL_OK)
        return xccl_command_fail(&xccl_plan_run_command);
    self.info = xccl_plan_get_info(self.plan);
    self.workload = workload_of(self.info);
    find_sources(&self);
    options.subject = &self;
    options.sweep = sweep;
    int exit_status = adapt_options(&self, &options) == XCCL_OK
                          ? xccl_perf_start(&options)
                          : xccl_command_fail(&xccl_plan_run_command);
    xccl_plan_destroy(self.plan);
    return exit_status;
}

const xccl_command xccl_plan_run_command = {
    .name = "plan run",
    .arguments = "FILE [FLAG...]",
    .summary = "Starts a plan's ranks, times it and checks its results",
    .details = "The plan fixes the ranks, the root and the placement. The sizes of a range are\n"
               "fitted to it. Exits with status 1 if the plan or a result is wrong.",
    .flags = xccl_perf_flags,
    .main = run,
};
