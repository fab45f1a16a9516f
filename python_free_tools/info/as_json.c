/* The findings as one JSON object. Keys may be added, and none is renamed or removed. */
#include <math.h>
#include <stdio.h>

#include <xccl/version.h>

#include "findings.h"
#include "json.h"

static void write_limit(xccl_json *json, const char *key, int64_t limit)
{
    if (limit == XCCL_NO_LIMIT)
        xccl_json_text(json, key, NULL);
    else
        xccl_json_integer(json, key, limit);
}

static void write_system(xccl_json *json, const xccl_system *system)
{
    xccl_json_text(json, "host_name", system->host_name);
    xccl_json_integer(json, "cpus", system->cpus);
    xccl_json_integer(json, "numa_nodes", system->numa_nodes);
    write_limit(json, "memlock_bytes", system->memlock_bytes);
    write_limit(json, "open_files", system->open_files);
}

static void write_device(xccl_json *json, const xccl_surveyed_device *device)
{
    const xccl_device_info *info = &device->info;
    xccl_json_open(json, NULL, '{');
    xccl_json_integer(json, "ordinal", info->ordinal);
    xccl_json_text(json, "name", info->name);
    xccl_json_text(json, "pci_id", info->pci_id);
    xccl_json_integer(json, "architecture", info->architecture);
    xccl_json_integer(json, "processors", info->processors);
    xccl_json_integer(json, "memory_bytes", (int64_t)info->memory_bytes);
    xccl_json_integer(json, "numa_node", info->numa_node);
    xccl_json_integer(json, "driver_version", info->driver_version);
    xccl_json_boolean(json, "multicast", info->multicast);
    xccl_json_boolean(json, "mps", info->mps);
    xccl_json_boolean(json, "gpu_direct", device->gpu_direct);
    xccl_json_integer(json, "nic", device->nic);
    xccl_json_open(json, "peer_access", '[');
    for (int other = 0; other < XCCL_SURVEY_MAX_ITEMS; other++)
        if (device->reaches >> other & 1 && other != info->ordinal)
            xccl_json_integer(json, NULL, other);
    xccl_json_close(json, ']');
    xccl_json_close(json, '}');
}

static void write_nic(xccl_json *json, const xccl_nic_info *nic)
{
    xccl_json_open(json, NULL, '{');
    xccl_json_text(json, "name", nic->name);
    xccl_json_integer(json, "port", nic->port);
    xccl_json_boolean(json, "roce", nic->roce);
    xccl_json_integer(json, "mtu", nic->mtu);
    xccl_json_integer(json, "gid_index", nic->gid_index);
    xccl_json_text(json, "gid", nic->gid);
    xccl_json_boolean(json, "routable", nic->routable);
    xccl_json_integer(json, "numa_node", nic->numa_node);
    xccl_json_text(json, "unfit", nic->unfit);
    xccl_json_boolean(json, "chosen", nic->chosen);
    xccl_json_close(json, '}');
}

static void write_survey(xccl_json *json, const xccl_survey *survey)
{
    write_system(json, &survey->system);
    xccl_json_text(json, "backend", xccl_backend_name(survey->backend));
    xccl_json_boolean(json, "mps_daemon", survey->has_mps_daemon);
    xccl_json_open(json, "devices", '[');
    for (int index = 0; index < survey->device_count; index++)
        write_device(json, &survey->devices[index]);
    xccl_json_close(json, ']');
    xccl_json_open(json, "nics", '[');
    for (int index = 0; index < survey->nic_count; index++)
        write_nic(json, &survey->nics[index]);
    xccl_json_close(json, ']');
    xccl_json_text(json, "interface", survey->interface);
    xccl_json_text(json, "network", xccl_transport_name(survey->network));
    xccl_json_text(json, "network_reason", survey->network_reason);
    xccl_json_open(json, "settings", '{');
    for (int index = 0; index < survey->setting_count; index++)
        xccl_json_text(json, survey->settings[index].row->name, survey->settings[index].value);
    xccl_json_close(json, '}');
}

static void write_ranks(xccl_json *json, const xccl_info_findings *found)
{
    xccl_json_open(json, "ranks", '[');
    for (int rank = 0; rank < found->ranks; rank++) {
        const xccl_rank_card *card = &found->cards[rank];
        xccl_json_open(json, NULL, '{');
        xccl_json_integer(json, "host", card->host);
        write_system(json, &card->system);
        xccl_json_integer(json, "device", card->device.ordinal);
        xccl_json_text(json, "pci_id", card->device.pci_id);
        xccl_json_text(json, "nic", card->nic);
        xccl_json_close(json, '}');
    }
    xccl_json_close(json, ']');
}

static void write_pairs(xccl_json *json, const xccl_info_findings *found)
{
    xccl_json_open(json, "pairs", '[');
    for (int rank = 0; rank < found->ranks; rank++) {
        for (int peer = rank + 1; peer < found->ranks; peer++) {
            const xccl_pair_result *pair = &found->pairs[rank * found->ranks + peer];
            xccl_json_open(json, NULL, '{');
            xccl_json_integer(json, "rank", rank);
            xccl_json_integer(json, "peer", peer);
            xccl_json_text(json, "transport", xccl_transport_name(pair->transport));
            xccl_json_number(json, "latency_us", pair->microseconds < 0 ? NAN : pair->microseconds);
            xccl_json_close(json, '}');
        }
    }
    xccl_json_close(json, ']');
}

static void write_advice(void *json, const xccl_advice_line *line, const char *ranks)
{
    xccl_json_open(json, NULL, '{');
    xccl_json_boolean(json, "error", line->is_error);
    xccl_json_text(json, "ranks", ranks);
    xccl_json_text(json, "text", line->text);
    xccl_json_close(json, '}');
}

void xccl_info_print_json(const xccl_info_findings *found)
{
    xccl_json json = {.stream = stdout};
    xccl_json_open(&json, NULL, '{');
    xccl_json_text(&json, "version", xccl_version());
    xccl_json_open(&json, "build", '{');
    for (const char *const *part = xccl_info_parts; *part; part++)
        xccl_json_boolean(&json, *part, xccl_built_with(*part));
    xccl_json_close(&json, '}');
    write_survey(&json, &found->survey);
    xccl_json_text(&json, "launcher", found->launcher.name);
    write_ranks(&json, found);
    write_pairs(&json, found);
    xccl_link_table_write(&found->links, &json);
    xccl_json_open(&json, "advice", '[');
    xccl_info_merge_advice(found, write_advice, &json);
    xccl_json_close(&json, ']');
    xccl_json_close(&json, '}');
    printf("\n");
}
