#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "chart.h"
#include "json.h"

typedef struct figures {
    double time_us;
    double algbw_gbs;
    double busbw_gbs;
} figures;

static figures figures_of(const xccl_cell *cell, int placement, int ranks)
{
    double seconds = cell->seconds[placement];
    double algbw = seconds > 0 ? (double)cell->bytes / seconds / 1e9 : 0;
    return (figures){seconds * 1e6, algbw, algbw * xccl_workload_bus_factor(cell->workload, ranks)};
}

const char *xccl_report_transport(const xccl_topology *topology)
{
    return xccl_transport_name(topology->hosts > 1 && topology->machines > 1 ? topology->network
                                                                             : XCCL_TRANSPORT_IPC);
}

/* Above 1 where xccl is faster. */
static double ratio_of(const xccl_report *report, const xccl_cell *cell)
{
    return cell->rival_seconds / cell->seconds[xccl_perf_first_placement(report->options)];
}

static bool prints_table(const xccl_report *report)
{
    return report->bench->topology->rank == 0 && !report->options->json;
}

static bool draws(const xccl_report *report)
{
    return report->bench->topology->rank == 0 && report->options->chart;
}

static void print_job(const xccl_report *report)
{
    const xccl_topology *topology = report->bench->topology;
    const xccl_device_info *device = xccl_device_get_info(report->bench->device);
    printf("# xccl %s, ranks %d, hosts %d, backend %s, transport %s\n", xccl_version(),
           topology->size, topology->hosts, xccl_backend_name(device->backend),
           xccl_report_transport(topology));
    printf("# device %s", device->name);
    if (device->backend == XCCL_BACKEND_CUDA && topology->ranks_per_device > 1)
        printf(", shared by %d ranks %s MPS", topology->ranks_per_device,
               device->mps ? "under" : "without");
    if (report->options->replays)
        printf("\n# time of a call on the slowest rank: median of %d replays of a graph\n",
               report->options->replays);
    else
        printf("\n# time of a call on the slowest rank: mean of plain launches\n");
    if (report->options->behind)
        printf("# each call follows an unrelated kernel, whose own time is taken off\n");
    if (xccl_comm_get_config(report->bench->comm)->max_blocks)
        printf("# blocks: at most %u\n", xccl_tuning_most_blocks(report->bench->comm));
}

static void print_heading(const xccl_report *report, const xccl_cell *cell)
{
    static const char *const titles[] = {"out-of-place", "in-place"};
    const bool *shown = report->options->placements;
    char title[64];
    snprintf(title, sizeof title, "%s%s", xccl_workload_title(cell->workload),
             report->bench->in_windows ? " in windows" : "");
    printf("#\n# %-49s", title);
    for (int placement = 0; placement < XCCL_PLACEMENTS; placement++)
        if (shown[placement])
            printf(" %33s", titles[placement]);
    if (report->options->against)
        printf(" %24s", "against");
    if (report->options->floor)
        printf(" %10s", "floor");
    if (report->options->host_time)
        printf(" %21s", "host time");
    printf("\n#%10s %11s %11s %10s %4s", "size", "count", "type", "redop", "root");
    for (int placement = 0; placement < XCCL_PLACEMENTS; placement++)
        if (shown[placement])
            printf(" %10s %7s %7s %6s", "time", "algbw", "busbw", "#wrong");
    if (report->options->against)
        printf(" %10s %6s %6s", "time (us)", "ratio", "#wrong");
    if (report->options->floor)
        printf(" %10s", "time (us)");
    if (report->options->host_time)
        printf(" %10s %10s", "call (us)", "empty (us)");
    printf("  algorithm\n#%10s %11s %27s", "(B)", "(elements)", "");
    for (int placement = 0; placement < XCCL_PLACEMENTS; placement++)
        if (shown[placement])
            printf(" %10s %7s %7s %6s", "(us)", "(GB/s)", "(GB/s)", "");
    printf("\n");
}

static void print_row(const xccl_report *report, const xccl_cell *cell)
{
    printf("%11zu %11zu %11s %10s %4d", cell->bytes, cell->count, xccl_dtype_name(cell->dtype),
           cell->workload->reduces ? xccl_op_name(cell->op) : "none",
           cell->workload->rooted ? cell->root : -1);
    for (int placement = 0; placement < XCCL_PLACEMENTS; placement++) {
        if (!report->options->placements[placement])
            continue;
        if (!cell->measured[placement]) {
            printf(" %10s %7s %7s %6s", "N/A", "N/A", "N/A", "N/A");
            continue;
        }
        figures row = figures_of(cell, placement, report->bench->topology->size);
        printf(" %10.2f %7.2f %7.2f", row.time_us, row.algbw_gbs, row.busbw_gbs);
        if (report->options->checks)
            printf(" %6" PRIu64, cell->wrong[placement]);
        else
            printf(" %6s", "N/A");
    }
    if (report->options->against && isnan(cell->rival_seconds))
        printf(" %10s %6s %6s", "N/A", "N/A", "N/A");
    else if (report->options->against)
        printf(" %10.2f %6.2f %6" PRIu64, cell->rival_seconds * 1e6, ratio_of(report, cell),
               cell->rival_wrong);
    if (report->options->floor)
        printf(" %10.2f", cell->floor_seconds * 1e6);
    if (report->options->host_time)
        printf(" %10.2f %10.2f", cell->host_seconds * 1e6, cell->empty_host_seconds * 1e6);
    printf("  %s\n", cell->algorithm);
}

static void print_comparisons(xccl_json *json, const xccl_report *report, const xccl_cell *cell)
{
    if (report->options->against) {
        xccl_json_number(json, "against_time_us", cell->rival_seconds * 1e6);
        xccl_json_integer(json, "against_wrong", (int64_t)cell->rival_wrong);
        xccl_json_number(json, "ratio", ratio_of(report, cell));
    }
    if (report->options->floor)
        xccl_json_number(json, "floor_time_us", cell->floor_seconds * 1e6);
    if (report->options->host_time) {
        xccl_json_number(json, "host_time_us", cell->host_seconds * 1e6);
        xccl_json_number(json, "empty_host_time_us", cell->empty_host_seconds * 1e6);
    }
}

static void print_json(const xccl_report *report, const xccl_cell *cell, uint64_t wrong)
{
    const xccl_bench *bench = report->bench;
    const bool *measured = cell->measured;
    int first = (int)xccl_perf_first_placement(report->options);
    figures row = figures_of(cell, first, bench->topology->size);

    xccl_json json = {.stream = stdout};
    xccl_json_open(&json, NULL, '{');
    xccl_json_text(&json, "collective", xccl_workload_title(cell->workload));
    xccl_json_integer(&json, "ranks", bench->topology->size);
    xccl_json_text(&json, "backend",
                   xccl_backend_name(xccl_device_get_info(bench->device)->backend));
    xccl_json_text(&json, "transport", xccl_report_transport(bench->topology));
    xccl_json_integer(&json, "bytes", (int64_t)cell->bytes);
    xccl_json_text(&json, "dtype", xccl_dtype_name(cell->dtype));
    xccl_json_number(&json, "time_us", row.time_us);
    xccl_json_number(&json, "algbw_gbs", row.algbw_gbs);
    xccl_json_number(&json, "busbw_gbs", row.busbw_gbs);
    if (report->options->checks)
        xccl_json_integer(&json, "wrong", (int64_t)wrong);
    else
        xccl_json_text(&json, "wrong", NULL);
    xccl_json_number(&json, "in_place_time_us",
                     measured[XCCL_IN_PLACE] ? cell->seconds[XCCL_IN_PLACE] * 1e6 : NAN);
    xccl_json_integer(&json, "hosts", bench->topology->hosts);
    xccl_json_text(&json, "op", cell->workload->reduces ? xccl_op_name(cell->op) : NULL);
    xccl_json_text(&json, "algorithm", cell->algorithm);
    xccl_json_boolean(&json, "windows", bench->in_windows);
    xccl_json_boolean(&json, "graph", report->options->replays > 0);
    xccl_json_boolean(&json, "behind", report->options->behind);
    xccl_json_integer(&json, "blocks", xccl_tuning_most_blocks(bench->comm));
    print_comparisons(&json, report, cell);
    xccl_json_close(&json, '}');
    printf("\n");
}

xccl_status xccl_report_row(xccl_report *report, const xccl_cell *cell)
{
    uint64_t wrong = cell->wrong[XCCL_OUT_OF_PLACE] + cell->wrong[XCCL_IN_PLACE];
    if (prints_table(report)) {
        if (report->rows == 0)
            print_job(report);
        if (!report->under_heading)
            print_heading(report, cell);
        print_row(report, cell);
    } else if (report->bench->topology->rank == 0) {
        print_json(report, cell, wrong);
    }
    report->under_heading = true;
    report->rows++;
    report->wrong += wrong;
    xccl_status status = xccl_command_flush();
    if (status == XCCL_OK && draws(report))
        status = xccl_chart_add(report->options->chart, report->bench, report->options, cell);
    return status;
}

void xccl_report_skip(const xccl_report *report)
{
    if (report->bench->topology->rank == 0)
        fprintf(stderr, "# skipped: %s\n", xccl_last_error());
}

xccl_status xccl_report_end(const xccl_report *report)
{
    if (report->rows == 0)
        return xccl_fail(XCCL_UNSUPPORTED, "every call was skipped, so nothing was measured");
    if (report->wrong)
        return xccl_fail(XCCL_MISMATCH, "FAILED: %" PRIu64 " elements were wrong", report->wrong);
    if (draws(report) && report->options->chart->count == 0)
        return xccl_fail(XCCL_UNSUPPORTED, "--svg needs a row of more than 0 bytes");
    if (prints_table(report))
        printf("#\n# %s\n", report->options->checks ? "OK: every result was checked and is right"
                                                    : "results were not checked");
    return xccl_command_flush();
}
