#include "links.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xccl/xccl.h>

enum { TIMEOUT_SECONDS = 60, WIDEST = XCCL_MAX_LOCAL_RANKS, LEGEND_CAPACITY = 160, LETTERS = 26 };

static const char *const link_names[] = {"shared", "nvlink", "pcie", "network"};

static const struct {
    const char *name;
    const char *words;
} tests[] = {
    [XCCL_PAIR_SAME_DEVICE] = {"same_device", "one device"},
    [XCCL_PAIR_PASSED] = {"passed", "passed the test"},
    [XCCL_PAIR_WRONG_READS] = {"wrong_reads", "FAILED the test, as reads gave wrong data"},
    [XCCL_PAIR_LOST_WRITES] = {"lost_writes", "FAILED the test, as writes were lost"},
    [XCCL_PAIR_NO_ACCESS] = {"no_access", "no peer access"},
    [XCCL_PAIR_DISABLED] = {"disabled", "XCCL_PEER_ACCESS=0"},
    [XCCL_PAIR_APART] = {"apart", "different machines"},
};

static void fill_row(const xccl_comm *comm, xccl_link_cell *row)
{
    const xccl_topology *topology = xccl_comm_topology(comm);
    for (int peer = 0; peer < topology->size; peer++) {
        xccl_comm_get_peer(comm, peer, &row[peer].peer);
        row[peer].is_mapped = topology->host_of[peer] == topology->host;
    }
}

static xccl_status make_cells(int size, xccl_link_cell **out)
{
    *out = calloc((size_t)size * (size_t)size, sizeof **out);
    return *out ? XCCL_OK : xccl_fail(XCCL_NO_MEMORY, "no memory for the table of links");
}

static xccl_status conclude(xccl_status status, xccl_link_table table, xccl_link_table *out)
{
    if (status == XCCL_OK)
        *out = table;
    else
        free(table.cells);
    return status;
}

xccl_status xccl_link_table_of_job(xccl_comm *comm, xccl_link_table *out)
{
    xccl_link_table table = {"ranks", xccl_comm_size(comm), NULL};
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(comm);
    xccl_status status = xccl_bootstrap_agree(bootstrap, make_cells(table.size, &table.cells));
    if (status == XCCL_OK && table.cells) {
        xccl_link_cell *row = table.cells + (size_t)xccl_comm_rank(comm) * (size_t)table.size;
        fill_row(comm, row);
        status =
            xccl_bootstrap_allgather(bootstrap, row, table.cells, (size_t)table.size * sizeof *row);
    }
    return conclude(status, table, out);
}

typedef struct gpu_rank {
    const xccl_unique_id *id;
    const xccl_link_table *table;
    int *cancel;
    int ordinal;
    pthread_t thread;
    xccl_status status;
    char message[XCCL_SURVEY_TEXT];
} gpu_rank;

static void *join_as_gpu(void *argument)
{
    gpu_rank *self = argument;
    xccl_comm_config config = {.struct_size = sizeof config,
                               .flags = XCCL_COMM_PRIMITIVES_ONLY,
                               .timeout_seconds = TIMEOUT_SECONDS,
                               .cancel = self->cancel};
    xccl_comm *comm = NULL;
    self->status = xccl_device_open(XCCL_BACKEND_CUDA, self->ordinal, &config.device);
    if (self->status == XCCL_OK)
        self->status =
            xccl_comm_create_from_id(self->id, self->ordinal, self->table->size, &config, &comm);
    if (self->status == XCCL_OK)
        fill_row(comm, self->table->cells + (size_t)self->ordinal * (size_t)self->table->size);
    else if (!__atomic_exchange_n(self->cancel, 1, __ATOMIC_RELAXED))
        snprintf(self->message, sizeof self->message, "%s", xccl_last_error());
    xccl_comm_destroy(comm);
    xccl_device_close(config.device);
    return NULL;
}

xccl_status xccl_link_table_of_machine(int gpus, xccl_link_table *out)
{
    xccl_link_table table = {"GPUs", gpus < WIDEST ? gpus : WIDEST, NULL};
    gpu_rank ranks[WIDEST];
    xccl_unique_id id;
    int cancel = 0;
    xccl_status status = make_cells(table.size, &table.cells);
    if (status == XCCL_OK)
        status = xccl_unique_id_create(&id);
    int started = 0;
    while (status == XCCL_OK && started < table.size) {
        ranks[started] =
            (gpu_rank){.id = &id, .table = &table, .cancel = &cancel, .ordinal = started};
        if (pthread_create(&ranks[started].thread, NULL, join_as_gpu, &ranks[started]) == 0) {
            started++;
        } else {
            status = xccl_fail(XCCL_SYSTEM_ERROR, "cannot start a thread for each GPU");
            __atomic_store_n(&cancel, 1, __ATOMIC_RELAXED);
        }
    }
    for (gpu_rank *rank = ranks; rank < ranks + started; rank++) {
        pthread_join(rank->thread, NULL);
        if (rank->message[0])
            status = xccl_fail(rank->status, "the test of the links failed: %s", rank->message);
    }
    return conclude(status, table, out);
}

static const xccl_link_cell *cell_at(const xccl_link_table *table, int one, int other)
{
    return &table->cells[(size_t)one * (size_t)table->size + (size_t)other];
}

void xccl_link_table_judge(const xccl_link_table *table, xccl_survey *survey)
{
    for (int one = 0; one < table->size; one++) {
        for (int other = one + 1; other < table->size; other++) {
            xccl_pair_test test = cell_at(table, one, other)->peer.test;
            if (test != XCCL_PAIR_LOST_WRITES && test != XCCL_PAIR_WRONG_READS)
                continue;
            xccl_survey_note(
                survey, xccl_fail(XCCL_CUDA_ERROR,
                                  "the driver offers peer access between %s %d and %d, but it %s. "
                                  "xccl goes through host memory there, which is slower; turn off "
                                  "ACS on the PCIe switches, or put the IOMMU in passthrough",
                                  table->ends, one, other, tests[test].words));
            return;
        }
    }
}

/* "mapped", "host_memory", or a transport's name. */
static const char *use_of(const xccl_link_cell *cell)
{
    if (cell->is_mapped)
        return "mapped";
    return cell->peer.transport == XCCL_TRANSPORT_IPC ? "host_memory"
                                                      : xccl_transport_name(cell->peer.transport);
}

static void describe(const xccl_link_cell *cell, char text[LEGEND_CAPACITY])
{
    const char *use = use_of(cell);
    if (cell->is_mapped)
        use = cell->peer.atomics ? "each other's memory, with atomics"
                                 : "each other's memory, without atomics";
    else if (cell->peer.transport == XCCL_TRANSPORT_IPC)
        use = "host memory";
    snprintf(text, LEGEND_CAPACITY, "%s; %s; xccl uses %s", link_names[cell->peer.interconnect],
             tests[cell->peer.test].words, use);
}

typedef struct legend {
    int count;
    char lines[LETTERS][LEGEND_CAPACITY];
} legend;

static char letter_for(legend *known, const xccl_link_cell *cell)
{
    char text[LEGEND_CAPACITY];
    describe(cell, text);
    int index = 0;
    while (index < known->count && strcmp(known->lines[index], text) != 0)
        index++;
    if (index == LETTERS)
        return '?';
    if (index == known->count)
        memcpy(known->lines[known->count++], text, sizeof text);
    return (char)('A' + index);
}

void xccl_link_table_print(const xccl_link_table *table)
{
    int shown = table->size < WIDEST ? table->size : WIDEST;
    if (shown < 2)
        return;
    legend known = {0};
    printf("\nlinks     between %s%s\n%12s", table->ends,
           shown < table->size ? ", the first of them; --json has all" : "", "");
    for (int other = 0; other < shown; other++)
        printf("%3d", other);
    for (int one = 0; one < shown; one++) {
        printf("\n%12d", one);
        for (int other = 0; other < shown; other++)
            printf("%3c", one == other ? '-' : letter_for(&known, cell_at(table, one, other)));
    }
    printf("\n");
    for (int index = 0; index < known.count; index++)
        printf("%12c  %s\n", 'A' + index, known.lines[index]);
}

void xccl_link_table_write(const xccl_link_table *table, xccl_json *json)
{
    xccl_json_open(json, "links", '[');
    for (int one = 0; one < table->size; one++) {
        for (int other = one + 1; other < table->size; other++) {
            const xccl_link_cell *cell = cell_at(table, one, other);
            xccl_json_open(json, NULL, '{');
            xccl_json_integer(json, "from", one);
            xccl_json_integer(json, "to", other);
            xccl_json_text(json, "link", link_names[cell->peer.interconnect]);
            xccl_json_text(json, "test", tests[cell->peer.test].name);
            xccl_json_boolean(json, "atomics", cell->is_mapped && cell->peer.atomics);
            xccl_json_text(json, "uses", use_of(cell));
            xccl_json_close(json, '}');
        }
    }
    xccl_json_close(json, ']');
}
