#include "roster.h"

#include <stdio.h>
#include <string.h>

static uint64_t digest_of(const char *text)
{
    uint64_t digest = 0;
    while (*text)
        digest = digest * 1000003 + (unsigned char)*text++;
    return digest;
}

void xccl_rank_card_fill(const xccl_survey *survey, const xccl_topology *topology,
                         xccl_rank_card *out)
{
    const xccl_surveyed_device *device = &survey->devices[0];
    *out = (xccl_rank_card){.system = survey->system,
                            .host = topology->host,
                            .machine = topology->machine_of[topology->rank],
                            .device = device->info};
    if (device->nic >= 0)
        snprintf(out->nic, sizeof out->nic, "%s:%d", survey->nics[device->nic].name,
                 survey->nics[device->nic].port);
    for (int index = 0; index < survey->setting_count; index++)
        out->values[index] = digest_of(survey->settings[index].value);
}

xccl_job_facts xccl_roster_judge(const xccl_rank_card *cards, int size, int rank,
                                 xccl_transport network)
{
    const xccl_rank_card *mine = &cards[rank];
    xccl_job_facts facts = {.network = network};
    for (const xccl_rank_card *other = cards; other < cards + size; other++) {
        bool is_remote = other->machine != mine->machine;
        facts.remote_peers += is_remote;
        facts.machine_is_split |=
            is_remote && strcmp(other->system.host_name, mine->system.host_name) == 0;
        facts.shares_gpu |=
            other != mine && mine->device.backend == XCCL_BACKEND_CUDA &&
            memcmp(other->device.uuid, mine->device.uuid, sizeof mine->device.uuid) == 0;
    }
    for (int index = 0; index < XCCL_SURVEY_MAX_SETTINGS; index++)
        facts.other_value[index] = mine->values[index] != cards[0].values[index];
    return facts;
}
