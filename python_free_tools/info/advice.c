#include "advice.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The first driver that says whether a process is a client of MPS. */
enum { MPS_KNOWN_SINCE = 12030 };
enum { SOCKETS_PER_PEER = 10, OTHER_FILES = 100, BEST_MTU = 4096 };

/* Says each thing once. */
__attribute__((format(printf, 2, 3))) static void say(xccl_advice *out, const char *format, ...)
{
    xccl_advice_line line = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    for (int index = 0; index < out->count; index++)
        if (strcmp(out->lines[index].text, line.text) == 0)
            return;
    if (out->count < XCCL_ADVICE_MAX_LINES)
        out->lines[out->count++] = line;
}

static const xccl_surveyed_setting *find_given(const xccl_survey *survey, const char *name)
{
    for (int index = 0; index < survey->setting_count; index++)
        if (survey->settings[index].is_set && strcmp(survey->settings[index].row->name, name) == 0)
            return &survey->settings[index];
    return NULL;
}

static void judge_settings(const xccl_survey *survey, xccl_advice *out)
{
    for (int index = 0; index < survey->unknown_count; index++) {
        const xccl_unknown_variable *unknown = &survey->unknown[index];
        if (unknown->nearest)
            say(out, "%s is not a setting; did you mean %s?", unknown->name, unknown->nearest);
        else
            say(out, "%s is not a setting, and has no effect", unknown->name);
    }
    const xccl_surveyed_setting *jitter = find_given(survey, "XCCL_JITTER");
    if (jitter && strcmp(jitter->value, "0") != 0)
        say(out, "XCCL_JITTER delays every transfer; unset it outside tests");
}

static void judge_device(const xccl_survey *survey, const xccl_surveyed_device *device,
                         xccl_advice *out)
{
    const xccl_device_info *info = &device->info;
    for (int other = 0; other < survey->visible_devices && other < XCCL_SURVEY_MAX_ITEMS; other++) {
        if (device->reaches >> other & 1)
            continue;
        say(out,
            "GPU %d has no peer access to GPU %d, so ranks on the two go through host memory, "
            "which "
            "is slower; `nvidia-smi topo -p2p r` shows the GPUs that have it",
            info->ordinal, other);
        break;
    }
    if (!device->has_near_cpu)
        say(out,
            "this process may use no CPU of NUMA node %d, where its GPU is; bind it there or "
            "nowhere",
            info->numa_node);
    if (info->numa_node >= 0 && survey->system.numa_nodes > 1 && !survey->has_numa)
        say(out, "this build cannot keep memory and threads near a GPU; install the headers of "
                 "libnuma (Debian: libnuma-dev) and build again");
    if (device->why_staged[0] && !find_given(survey, "XCCL_IB_STAGE"))
        say(out,
            "port channels will copy GPU memory through the host, because %s; GPUDirect needs "
            "NVIDIA's open kernel driver or the module nvidia-peermem",
            device->why_staged);
}

static void judge_port(const xccl_surveyed_device *device, const xccl_nic_info *nic,
                       xccl_advice *out)
{
    if (nic->roce && !nic->routable)
        say(out,
            "the GID of %s:%d passes no router; if hosts lie in different subnets, give its "
            "interface an IP address and leave XCCL_IB_GID_INDEX unset",
            nic->name, nic->port);
    if (nic->roce && nic->mtu < BEST_MTU)
        say(out,
            "%s:%d sends packets of %d bytes; an MTU of 4200 or more on its interface and the "
            "switches allows %d",
            nic->name, nic->port, nic->mtu, BEST_MTU);
    int node = device->info.numa_node;
    if (node >= 0 && nic->numa_node >= 0 && node != nic->numa_node)
        say(out,
            "GPU %d is on NUMA node %d and its port %s:%d on node %d, so its traffic crosses "
            "between them; see whether a nearer port is down or left out",
            device->info.ordinal, node, nic->name, nic->port, nic->numa_node);
}

static void judge_network(const xccl_survey *survey, xccl_advice *out)
{
    const xccl_system *system = &survey->system;
    if (survey->network == XCCL_TRANSPORT_TCP && !find_given(survey, "XCCL_NET") &&
        (system->has_rdma_device || survey->nic_count))
        say(out, "this machine has an RDMA device, but hosts will talk over tcp: %s",
            survey->network_reason);
    if (strncmp(survey->interface, "lo (", strlen("lo (")) == 0 &&
        !find_given(survey, "XCCL_SOCKET_IFNAME"))
        say(out, "only loopback is up, so a job cannot reach other machines");
    if (survey->network != XCCL_TRANSPORT_IB)
        return;
    if (system->memlock_bytes != XCCL_NO_LIMIT)
        say(out,
            "only %" PRId64 " KiB of memory may be locked, and RDMA locks all that it "
            "reaches; use `ulimit -l unlimited`, or in Docker `--ulimit memlock=-1`",
            system->memlock_bytes >> 10);
    for (int index = 0; index < survey->device_count; index++)
        if (survey->devices[index].nic >= 0)
            judge_port(&survey->devices[index], &survey->nics[survey->devices[index].nic], out);
}

static void judge_job(const xccl_survey *survey, const xccl_job_facts *job, xccl_advice *out)
{
    const xccl_device_info *device = &survey->devices[0].info;
    if (job->shares_gpu && !device->mps &&
        (device->driver_version >= MPS_KNOWN_SINCE || !survey->has_mps_daemon))
        say(out, "ranks share a GPU without MPS, so each signal waits for a time slice; give each "
                 "a GPU, or use `xccl run` or `nvidia-cuda-mps-control -d`");
    if (job->machine_is_split && !find_given(survey, "XCCL_HOST_ID"))
        say(out, "ranks with one host name cannot share memory, so they use the network; if they "
                 "are on one machine, run them in one network namespace");
    if (job->remote_peers && survey->system.cpus == 1)
        say(out, "the rank has one CPU, which its proxy and network threads must share; give it "
                 "more, as with `mpirun --bind-to none` or `srun --cpus-per-task 4`");
    int64_t files = (int64_t)job->remote_peers * SOCKETS_PER_PEER + OTHER_FILES;
    if (job->remote_peers && job->network == XCCL_TRANSPORT_TCP &&
        survey->system.open_files < files)
        say(out,
            "tcp may need %" PRId64 " open files in this job, and the limit is %" PRId64
            "; raise `ulimit -n`",
            files, survey->system.open_files);
}

static void judge_differences(const xccl_survey *survey, const xccl_job_facts *job,
                              xccl_advice *out)
{
    for (int index = 0; index < survey->setting_count; index++) {
        const xccl_surveyed_setting *setting = &survey->settings[index];
        const char *name = setting->row->name;
        if (job->other_value[index] && !strstr(name, "_RANK") && strcmp(name, "XCCL_HOST_ID") != 0)
            say(out,
                "%s is \"%.100s\", unlike on rank 0; see that the launcher passes it on, as "
                "`mpirun -x` does",
                name, setting->value);
    }
}

void xccl_advise(const xccl_survey *survey, const xccl_job_facts *job, xccl_advice *out)
{
    memset(out, 0, sizeof *out);
    for (int index = 0; index < survey->fault_count; index++)
        say(out, "%s", survey->faults[index]);
    for (int index = 0; index < out->count; index++)
        out->lines[index].is_error = true;

    if (survey->why_no_gpu[0] && survey->system.has_gpu)
        say(out, "this machine has a GPU, but kernels will run on CPUs: %s", survey->why_no_gpu);
    judge_job(survey, job, out);
    judge_differences(survey, job, out);
    judge_settings(survey, out);
    judge_network(survey, out);
    for (int index = 0; index < survey->device_count; index++)
        judge_device(survey, &survey->devices[index], out);
}
