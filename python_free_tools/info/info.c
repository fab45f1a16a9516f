/* xccl info: surveys this machine, or under a launcher the job, and says what is wrong. */
#include <stdio.h>
#include <stdlib.h>

#include <xccl/xccl.h>

#include "command.h"
#include "findings.h"

enum { FLAG_JSON = XCCL_LONG_FLAG, MAX_RANKS = 512, TIMEOUT_SECONDS = 120 };

static const xccl_flag flags[] = {
    {FLAG_JSON, "json", NULL, "print one JSON object"},
    {0},
};

static xccl_status read_flag(void *json, int key, const char *value)
{
    if (key == XCCL_OPERAND)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "unexpected argument '%s'", value);
    *(bool *)json = true;
    return XCCL_OK;
}

/* Making a communicator also loads the kernels, the plans and the tuning file. NULL on failure. */
static xccl_comm *try_communicator(xccl_survey *survey, xccl_device *device)
{
    const xccl_comm_config config = {.struct_size = sizeof config,
                                     .device = device,
                                     .timeout_seconds =
                                         xccl_setting_is_set("XCCL_TIMEOUT") ? 0 : TIMEOUT_SECONDS};
    xccl_comm *comm = NULL;
    xccl_survey_note(survey, xccl_comm_create_from_env(&config, &comm));
    return comm;
}

static void survey_device(xccl_survey *survey, int ordinal, bool is_alone)
{
    xccl_device *device = NULL;
    if (!xccl_survey_note(survey, xccl_device_open(survey->backend, ordinal, &device)))
        return;
    xccl_survey_add_device(survey, device);
    if (is_alone && !survey->fault_count)
        xccl_comm_destroy(try_communicator(survey, device));
    xccl_device_close(device);
}

static xccl_status test_job(xccl_comm *comm, xccl_info_findings *found)
{
    const xccl_topology *topology = xccl_comm_topology(comm);
    xccl_bootstrap *bootstrap = xccl_comm_bootstrap(comm);
    size_t rank = (size_t)topology->rank;
    size_t size = (size_t)topology->size;
    xccl_rank_card *card = &found->cards[rank];
    xccl_pair_result *row = &found->pairs[rank * size];
    xccl_rank_card_fill(&found->survey, topology, card);
    xccl_status status = xccl_bootstrap_allgather(bootstrap, card, found->cards, sizeof *card);
    if (status == XCCL_OK)
        status = xccl_link_table_of_job(comm, &found->links);
    if (rank == 0)
        xccl_link_table_judge(&found->links, &found->survey);
    if (status == XCCL_OK)
        status = xccl_pairs_test(comm, &found->survey, row);
    if (status == XCCL_OK)
        status = xccl_bootstrap_allgather(bootstrap, row, found->pairs, size * sizeof *row);
    if (status != XCCL_OK)
        return status;

    xccl_job_facts facts =
        xccl_roster_judge(found->cards, topology->size, topology->rank, topology->network);
    xccl_advise(&found->survey, &facts, &found->advice[rank]);
    status = xccl_bootstrap_allgather(bootstrap, &found->advice[rank], found->advice,
                                      sizeof *found->advice);
    if (status == XCCL_OK)
        found->ranks = topology->size;
    return status;
}

/* A rank opens only its own device: a context on each GPU from each rank would fill them. */
static xccl_comm *survey_job(xccl_info_findings *found)
{
    xccl_survey *survey = &found->survey;
    xccl_comm *comm = try_communicator(survey, NULL);
    if (comm) {
        xccl_survey_add_device(survey, xccl_comm_device(comm));
        xccl_survey_note(survey, test_job(comm, found));
    } else if (survey->visible_devices) {
        int local_rank = found->launcher.local_rank < 0 ? 0 : found->launcher.local_rank;
        survey_device(survey, local_rank % survey->visible_devices, false);
    }
    return comm;
}

static int report(xccl_info_findings *found, bool json)
{
    if (!found->ranks)
        xccl_advise(&found->survey, &(xccl_job_facts){0}, found->advice);
    if (found->launcher.rank == 0)
        (json ? xccl_info_print_json : xccl_info_print_text)(found);
    /* Where the ranks have not met, rank 0 cannot speak for this one. */
    for (int index = 0; found->launcher.rank && !found->ranks && index < found->advice->count;
         index++)
        fprintf(stderr, "xccl info: rank %d: %s\n", found->launcher.rank,
                found->advice->lines[index].text);
    if (xccl_command_flush() != XCCL_OK)
        return xccl_command_fail(&xccl_info_command);
    return xccl_info_merge_advice(found, NULL, NULL) ? XCCL_EXIT_FAILURE : 0;
}

static int examine(xccl_info_findings *found, bool json)
{
    xccl_survey *survey = &found->survey;
    xccl_survey_begin(survey);
    unsetenv("XCCL_TRACE"); /* the test must not add to a program's traces */
    xccl_comm *comm = found->launcher.size > 1 ? survey_job(found) : NULL;
    for (int ordinal = 0; found->launcher.size == 1 && ordinal < survey->visible_devices; ordinal++)
        survey_device(survey, ordinal, true);
    if (found->launcher.size == 1 && survey->visible_devices > 1 && !survey->fault_count) {
        xccl_survey_note(survey,
                         xccl_link_table_of_machine(survey->visible_devices, &found->links));
        xccl_link_table_judge(&found->links, survey);
    }
    int exit_status = report(found, json);
    /* A launcher ends the job when one rank fails, so none may exit before rank 0 has printed. */
    if (comm)
        xccl_bootstrap_barrier(xccl_comm_bootstrap(comm));
    xccl_comm_destroy(comm);
    return exit_status;
}

static int info(int argc, char **argv)
{
    static xccl_info_findings found; /* too large for a stack */
    found.launcher = (xccl_launcher_info){.struct_size = sizeof found.launcher, .size = 1};
    bool json = false;
    xccl_command_parse(&xccl_info_command, argc, argv, read_flag, &json, NULL);
    xccl_survey_note(&found.survey, xccl_launcher_detect(&found.launcher));
    size_t size = (size_t)found.launcher.size;
    if (size > MAX_RANKS) {
        xccl_fail(XCCL_UNSUPPORTED,
                  "it tests the pairs of at most %d ranks, and the job has %zu; "
                  "start one rank on each host, or take the hosts in parts",
                  MAX_RANKS, size);
        return xccl_command_fail(&xccl_info_command);
    }
    found.cards = calloc(size, sizeof *found.cards);
    found.pairs = calloc(size * size, sizeof *found.pairs);
    found.advice = calloc(size, sizeof *found.advice);
    if (found.cards && found.pairs && found.advice)
        return examine(&found, json);
    xccl_fail(XCCL_NO_MEMORY, "no memory for the findings of %zu ranks", size);
    return xccl_command_fail(&xccl_info_command);
}

const xccl_command xccl_info_command = {
    .name = "info",
    .arguments = "[--json]",
    .summary = "Shows the machine and the settings, and what is wrong with them",
    .details = "Under a launcher it also tests each pair of ranks. Exits with status 1 if it has "
               "found an error.",
    .flags = flags,
    .main = info,
};
