#include "search.h"

#include <math.h>
#include <string.h>

enum { BISECTIONS = 2, LARGE_BYTES = 1 << 20 };

static const double worthwhile = 0.95; /* of the built-in choice's time; less gain may be noise */
static const double promising = 1.3;   /* of the best time: fewer blocks might close the gap */
static const double hopeless = 3;      /* of the best time, at a large size */

typedef struct search {
    xccl_bench *bench;
    const xccl_perf_options *options;
    const xccl_workload *workload;
    size_t unit;        /* of sizes */
    uint64_t abandoned; /* a bit for each algorithm */
    xccl_status status; /* after a failure nothing is timed */
} search;

typedef struct trial {
    xccl_setup setup;
    double seconds;
} trial;

static xccl_status try_setup(search *self, const xccl_setup *setup, size_t bytes, double *seconds)
{
    xccl_bench *bench = self->bench;
    xccl_cell cell = {.workload = self->workload,
                      .dtype = (xccl_dtype)self->options->dtypes.items[0],
                      .count = bytes / self->unit,
                      .bytes = bytes};
    xccl_tuning_rule rule = {sizeof rule,
                             self->workload->collective,
                             bench->in_windows,
                             UINT64_MAX,
                             setup->algorithm[0] ? setup->algorithm : NULL,
                             setup->blocks};
    xccl_status status = xccl_tuning_set(bench->comm, &rule, 1);
    if (status == XCCL_OK)
        status = xccl_cell_measure(&cell, bench, self->options, XCCL_OUT_OF_PLACE);
    if (status == XCCL_OK && cell.wrong[XCCL_OUT_OF_PLACE])
        status = xccl_bench_agree(
            bench, xccl_fail(XCCL_MISMATCH, "FAILED: %s of %zu bytes by %s was wrong",
                             xccl_workload_title(self->workload), bytes,
                             rule.algorithm ? rule.algorithm : "the built-in choice"));
    *seconds = cell.seconds[XCCL_OUT_OF_PLACE];
    return status;
}

static double time_of(search *self, const xccl_setup *setup, size_t bytes)
{
    double seconds = INFINITY;
    if (self->status == XCCL_OK)
        self->status = try_setup(self, setup, bytes, &seconds);
    return self->status == XCCL_OK ? seconds : INFINITY;
}

/* Forcing an algorithm changes only the calls that it can carry out. */
static bool is_able(search *self, const char *algorithm)
{
    xccl_comm *comm = self->bench->comm;
    xccl_cell cell = {.workload = self->workload, .count = 1};
    xccl_call call = xccl_cell_call(&cell, self->bench, XCCL_OUT_OF_PLACE);
    const char *chosen = "";
    if (xccl_algorithm_force(comm, algorithm) == XCCL_OK)
        xccl_algorithm_for(comm, &call, &chosen);
    xccl_algorithm_force(comm, NULL);
    return strcmp(chosen, algorithm) == 0;
}

/* Halves the blocks for as long as that is about as fast. */
static void try_fewer_blocks(search *self, trial full, size_t bytes, trial *best)
{
    trial next = full;
    uint32_t most =
        self->bench->topology->hosts > 1 ? 1 : xccl_tuning_most_blocks(self->bench->comm);
    for (next.setup.blocks = most / 2; next.setup.blocks > 0; next.setup.blocks /= 2) {
        next.seconds = time_of(self, &next.setup, bytes);
        if (next.seconds < best->seconds)
            *best = next;
        if (next.seconds * worthwhile > full.seconds)
            break;
    }
}

/* A rule that names the switch asks for sums in its order, so only a user who wants those gets one.
 */
static bool is_wanted(const char *algorithm)
{
    int64_t switch_sums = 0;
    return strcmp(algorithm, "switch") != 0 ||
           (xccl_setting_integer("XCCL_SWITCH_SUMS", &switch_sums) == XCCL_OK && switch_sums);
}

static trial fastest(search *self, size_t bytes, double builtin_seconds)
{
    trial best = {.seconds = builtin_seconds};
    const char *name = NULL;
    for (size_t row = 0; (name = xccl_algorithm_at(self->bench->comm, row)); row++) {
        if (self->abandoned >> row & 1 || !is_wanted(name) || !is_able(self, name))
            continue;
        trial full = {0};
        snprintf(full.setup.algorithm, sizeof full.setup.algorithm, "%s", name);
        full.seconds = time_of(self, &full.setup, bytes);
        if (full.seconds < best.seconds)
            best = full;
        if (full.seconds < promising * best.seconds)
            try_fewer_blocks(self, full, bytes, &best);
        if (bytes >= LARGE_BYTES && full.seconds > hopeless * best.seconds)
            self->abandoned |= UINT64_C(1) << row;
    }
    return best;
}

/* The best of many trials is partly luck, so it must win a second time. */
static xccl_setup choose(search *self, size_t bytes)
{
    const xccl_setup builtin = {0};
    double usual = time_of(self, &builtin, bytes);
    trial best = fastest(self, bytes, usual);
    if (best.seconds < worthwhile * usual) {
        usual = fmin(usual, time_of(self, &builtin, bytes));
        best.seconds = time_of(self, &best.setup, bytes);
    }
    if (!(best.seconds < worthwhile * usual))
        best = (trial){builtin, usual};
    if (self->status == XCCL_OK && self->bench->topology->rank == 0) {
        printf("%11zu %13.2f %10.2f %7u  %s\n", bytes, usual * 1e6, best.seconds * 1e6,
               best.setup.blocks, best.setup.algorithm[0] ? best.setup.algorithm : "auto");
        self->status = xccl_command_flush();
    }
    return best.setup;
}

/* The largest size at which the winner at `below` still beats the winner at `above`. */
static size_t threshold(search *self, const xccl_found_rule *below, const xccl_found_rule *above)
{
    size_t low = below->max_bytes;
    size_t high = above->max_bytes;
    for (int step = 0; step < BISECTIONS; step++) {
        size_t middle = (low + high) / 2 / self->unit * self->unit;
        if (middle <= low)
            break;
        double smaller = time_of(self, &below->setup, middle);
        if (smaller <= time_of(self, &above->setup, middle))
            low = middle;
        else
            high = middle;
    }
    return low;
}

xccl_status xccl_search(xccl_bench *bench, const xccl_perf_options *options,
                        const xccl_workload *workload, xccl_found_table *table)
{
    search self = {.bench = bench,
                   .options = options,
                   .workload = workload,
                   .unit = xccl_dtype_size((xccl_dtype)options->dtypes.items[0]) *
                           xccl_workload_parts(workload, bench->topology->size)};
    if (bench->topology->rank == 0)
        printf("# %s%s, ranks %d\n#%10s %13s %10s %7s  %s\n", xccl_workload_title(workload),
               bench->in_windows ? " in windows" : "", bench->topology->size, "size",
               "built-in (us)", "tuned (us)", "blocks", "algorithm");

    /* Sizes that were not timed keep the built-in choice. */
    xccl_found_rule last = {.collective = workload->collective, .windows = bench->in_windows};
    size_t bytes = 0;
    for (size_t index = 0; self.status == XCCL_OK && xccl_perf_size_at(options, index, &bytes);
         index++) {
        xccl_found_rule next = last;
        next.max_bytes = bytes / self.unit * self.unit;
        if (next.max_bytes <= last.max_bytes)
            continue;
        next.setup = choose(&self, next.max_bytes);
        if (!xccl_same_setup(&last.setup, &next.setup)) {
            last.max_bytes = last.max_bytes ? threshold(&self, &last, &next) : next.max_bytes / 2;
            if (self.status == XCCL_OK)
                self.status = xccl_found_table_add(table, &last);
        }
        last = next;
    }
    if (self.status == XCCL_OK && last.max_bytes)
        self.status = xccl_found_table_add(table, &last);
    return self.status;
}
