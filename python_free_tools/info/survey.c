#include "survey.h"

#include <stdio.h>
#include <string.h>

#include <xccl/error.h>
#include <xccl/version.h>

#include "launch/mps.h"

static void keep_error(char text[XCCL_SURVEY_TEXT])
{
    snprintf(text, XCCL_SURVEY_TEXT, "%s", xccl_last_error());
}

bool xccl_survey_note(xccl_survey *survey, xccl_status status)
{
    if (status == XCCL_OK)
        return true;
    /* One bad setting fails many calls, which wrap its message in theirs. */
    for (int index = 0; index < survey->fault_count; index++)
        if (strstr(xccl_last_error(), survey->faults[index]))
            return false;
    if (survey->fault_count < XCCL_SURVEY_MAX_ITEMS)
        keep_error(survey->faults[survey->fault_count++]);
    return false;
}

static void read_settings(xccl_survey *survey)
{
    for (size_t index = 0; index < XCCL_SURVEY_MAX_SETTINGS && xccl_setting_at(index); index++) {
        xccl_surveyed_setting *setting = &survey->settings[survey->setting_count++];
        setting->row = xccl_setting_at(index);
        setting->is_set = xccl_setting_is_set(setting->row->name);
        char value[XCCL_SETTING_CAPACITY];
        const char *shown = value;
        if (!xccl_survey_note(survey, xccl_setting_text(setting->row->name, value, sizeof value)))
            shown = "(invalid)";
        else if (setting->row->secret && setting->is_set)
            shown = "(hidden)";
        snprintf(setting->value, sizeof setting->value, "%s", shown);
    }
}

static void note_unknown(void *state, const char *name, const char *nearest)
{
    xccl_survey *survey = state;
    if (survey->unknown_count == XCCL_SURVEY_MAX_ITEMS)
        return;
    xccl_unknown_variable *unknown = &survey->unknown[survey->unknown_count++];
    snprintf(unknown->name, sizeof unknown->name, "%s", name);
    unknown->nearest = nearest;
}

static void find_backend(xccl_survey *survey)
{
    xccl_survey_note(survey, xccl_backend_probe(XCCL_BACKEND_DEFAULT, &survey->backend,
                                                &survey->visible_devices));
    if (survey->backend == XCCL_BACKEND_HOST && !xccl_setting_is_set("XCCL_BACKEND") &&
        xccl_backend_probe(XCCL_BACKEND_CUDA, NULL, NULL) != XCCL_OK) {
        keep_error(survey->why_no_gpu);
        /* What follows offers the host backend. */
        char *offer = strstr(survey->why_no_gpu, "; XCCL_BACKEND=host");
        if (offer)
            *offer = '\0';
    }
}

void xccl_survey_begin(xccl_survey *survey)
{
    survey->system = xccl_system_read();
    survey->has_numa = xccl_built_with("numa");
    /* This forks, so it goes before CUDA starts. */
    survey->has_mps_daemon = survey->system.has_gpu && xccl_mps_is_running();
    read_settings(survey);
    xccl_settings_list_unknown(note_unknown, survey);
    find_backend(survey);
    xccl_survey_note(survey, xccl_interface_probe(survey->interface, sizeof survey->interface));
}

typedef struct nic_visit {
    xccl_survey *survey;
    xccl_surveyed_device *device;
    int position;
} nic_visit;

static void note_nic(void *state, const xccl_nic_info *nic)
{
    nic_visit *visit = state;
    xccl_survey *survey = visit->survey;
    if (visit->position == XCCL_SURVEY_MAX_ITEMS)
        return;
    if (visit->position == survey->nic_count)
        survey->nics[survey->nic_count++] = *nic;
    if (nic->chosen) {
        survey->nics[visit->position].chosen = true;
        visit->device->nic = visit->position;
    }
    visit->position++;
}

void xccl_survey_add_device(xccl_survey *survey, xccl_device *device)
{
    if (survey->device_count == XCCL_SURVEY_MAX_ITEMS)
        return;
    xccl_surveyed_device *found = &survey->devices[survey->device_count++];
    *found = (xccl_surveyed_device){.info = *xccl_device_get_info(device), .nic = -1};
    found->has_near_cpu = xccl_system_may_run_on(found->info.numa_node);
    for (int other = 0; other < survey->visible_devices && other < XCCL_SURVEY_MAX_ITEMS; other++)
        found->reaches |= (uint64_t)xccl_device_reaches(device, other) << other;

    xccl_survey_note(survey, xccl_network_probe(device, &survey->network, survey->network_reason,
                                                sizeof survey->network_reason));
    /* Where there are none, the network's reason tells why. */
    (void)xccl_nic_list(device, note_nic, &(nic_visit){survey, found, 0});
    if (survey->network == XCCL_TRANSPORT_IB && found->info.backend == XCCL_BACKEND_CUDA) {
        found->gpu_direct = xccl_gpu_direct_probe(device) == XCCL_OK;
        if (!found->gpu_direct)
            keep_error(found->why_staged);
    }
}
