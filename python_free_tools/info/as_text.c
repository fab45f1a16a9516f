/* The findings for a terminal. What needs doing comes last, where it stays on the screen. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <xccl/version.h>

#include "findings.h"

static const char *yes_or_no(bool answer)
{
    return answer ? "yes" : "no";
}

/* Text from the environment must not steer the terminal. */
static void print_plainly(const char *text, int width)
{
    for (; *text; text++, width--)
        putchar((unsigned char)*text < ' ' || *text == '\x7f' ? '?' : *text);
    printf("%*s", width > 0 ? width : 0, "");
}

static void print_settings(const xccl_survey *survey)
{
    printf("settings (* set in the environment)\n");
    for (int index = 0; index < survey->setting_count; index++) {
        const xccl_surveyed_setting *setting = &survey->settings[index];
        printf("%c %-22s ", setting->is_set ? '*' : ' ', setting->row->name);
        print_plainly(setting->value[0] ? setting->value : "-", 10);
        printf(" %s\n", setting->row->meaning);
    }
}

static void print_system(const xccl_system *system)
{
    printf("machine   %s: %d CPUs allowed, NUMA nodes %d\n", system->host_name, system->cpus,
           system->numa_nodes);
    if (system->memlock_bytes == XCCL_NO_LIMIT)
        printf("limits    memlock unlimited");
    else
        printf("limits    memlock %" PRId64 " KiB", system->memlock_bytes >> 10);
    printf(", open files %" PRId64 "\n", system->open_files);
}

static void print_gpu(const xccl_survey *survey, const xccl_surveyed_device *device)
{
    const xccl_device_info *info = &device->info;
    printf(", sm_%d, PCI %s, NUMA node ", info->architecture, info->pci_id);
    if (info->numa_node >= 0)
        printf("%d", info->numa_node);
    else
        printf("unknown");
    printf("\n          multicast %s, MPS %s, peer access to", yes_or_no(info->multicast),
           yes_or_no(info->mps));
    uint64_t others = device->reaches & ~((uint64_t)1 << (info->ordinal & 63));
    for (int other = 0; other < XCCL_SURVEY_MAX_ITEMS; other++)
        if (others >> other & 1)
            printf(" %d", other);
    printf("%s", others ? "" : " no other GPU");
    if (device->nic >= 0 && survey->network == XCCL_TRANSPORT_IB)
        printf(", nic %s:%d, GPUDirect %s", survey->nics[device->nic].name,
               survey->nics[device->nic].port, yes_or_no(device->gpu_direct));
}

static void print_devices(const xccl_survey *survey)
{
    const char *backend = xccl_backend_name(survey->backend);
    int driver = survey->devices[0].info.driver_version;
    printf("backend   %s", backend ? backend : "none");
    if (driver)
        printf(": driver for CUDA %d.%d, MPS daemon %s", driver / 1000, driver % 1000 / 10,
               yes_or_no(survey->has_mps_daemon));
    printf("%s%s\n", survey->why_no_gpu[0] ? ": " : "", survey->why_no_gpu);
    for (int index = 0; index < survey->device_count; index++) {
        const xccl_device_info *info = &survey->devices[index].info;
        bool is_gpu = info->backend == XCCL_BACKEND_CUDA;
        printf("device %-2d %s: %d %s, %.1f GiB", info->ordinal, info->name, info->processors,
               is_gpu ? "SMs" : "CPUs", (double)info->memory_bytes / 0x1p30);
        if (is_gpu)
            print_gpu(survey, &survey->devices[index]);
        printf("\n");
    }
}

static void print_network(const xccl_survey *survey)
{
    for (const xccl_nic_info *nic = survey->nics; nic < survey->nics + survey->nic_count; nic++) {
        printf("nic       %s:%d: %s, MTU %d", nic->name, nic->port,
               nic->roce ? "RoCE" : "InfiniBand", nic->mtu);
        if (nic->gid_index >= 0)
            printf(", GID %d (%s)", nic->gid_index, nic->gid);
        if (nic->numa_node >= 0)
            printf(", NUMA node %d", nic->numa_node);
        if (nic->unfit)
            printf("; not used: %s", nic->unfit);
        printf("%s\n", nic->chosen ? "; chosen" : "");
    }
    if (survey->interface[0])
        printf("sockets   %s\n", survey->interface);
    if (survey->network)
        printf("network   %s: %s\n", xccl_transport_name(survey->network), survey->network_reason);
}

static void print_ranks(const xccl_info_findings *found)
{
    printf("\nlauncher  %s, with %d ranks\n", found->launcher.name, found->ranks);
    for (int rank = 0; rank < found->ranks; rank++) {
        const xccl_rank_card *card = &found->cards[rank];
        printf("rank %-4d host %d (%s), CPUs %d, device %d (%s)%s%s\n", rank, card->host,
               card->system.host_name, card->system.cpus, card->device.ordinal,
               card->device.pci_id[0] ? card->device.pci_id : card->device.name,
               card->nic[0] ? ", nic " : "", card->nic);
    }
}

/* The pairs of one transport, and their range. */
static void print_pairs(const xccl_info_findings *found, xccl_transport transport)
{
    int ranks = found->ranks;
    const xccl_pair_result *fastest = NULL;
    const xccl_pair_result *slowest = NULL;
    for (int index = 0; index < ranks * ranks; index++) {
        const xccl_pair_result *pair = &found->pairs[index];
        if (index / ranks >= index % ranks || pair->transport != transport)
            continue;
        printf("pair %4d %-4d %-3s ", index / ranks, index % ranks, xccl_transport_name(transport));
        if (pair->microseconds < 0) {
            printf("%12s\n", "FAILED");
            continue;
        }
        printf("%9.2f us\n", (double)pair->microseconds);
        fastest = !fastest || pair->microseconds < fastest->microseconds ? pair : fastest;
        slowest = !slowest || pair->microseconds > slowest->microseconds ? pair : slowest;
    }
    if (fastest && slowest)
        printf("latency   %s: %.2f to %.2f us one way; slowest between ranks %td and %td\n",
               xccl_transport_name(transport), (double)fastest->microseconds,
               (double)slowest->microseconds, (slowest - found->pairs) / ranks,
               (slowest - found->pairs) % ranks);
}

static void print_advice(void *state, const xccl_advice_line *line, const char *ranks)
{
    *(bool *)state = true;
    printf("%-10s", line->is_error ? "error" : "advice");
    if (*ranks)
        printf("%s %s: ", strpbrk(ranks, ",-") ? "ranks" : "rank", ranks);
    print_plainly(line->text, 0);
    printf("\n");
}

void xccl_info_print_text(const xccl_info_findings *found)
{
    print_settings(&found->survey);
    printf("\nversion   %s\nbuild    ", xccl_version());
    for (const char *const *part = xccl_info_parts; *part; part++)
        printf(" %s %s%s", *part, yes_or_no(xccl_built_with(*part)), part[1] ? "," : "\n");
    print_system(&found->survey.system);
    print_devices(&found->survey);
    print_network(&found->survey);
    if (found->ranks)
        print_ranks(found);
    xccl_link_table_print(&found->links);
    for (xccl_transport each = XCCL_TRANSPORT_IPC; xccl_transport_name(each); each++)
        print_pairs(found, each);
    printf("\n");
    bool has_advised = false;
    xccl_info_merge_advice(found, print_advice, &has_advised);
    if (!has_advised)
        printf("nothing to advise\n");
}
