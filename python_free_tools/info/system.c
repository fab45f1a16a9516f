#include "system.h"

#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static int count_files(const char *pattern)
{
    glob_t found = {0};
    int count = glob(pattern, GLOB_NOSORT, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static int64_t limit_of(struct rlimit limit)
{
    return limit.rlim_cur > INT64_MAX ? XCCL_NO_LIMIT : (int64_t)limit.rlim_cur;
}

xccl_system xccl_system_read(void)
{
    struct rlimit memlock = {RLIM_INFINITY, RLIM_INFINITY};
    struct rlimit files = memlock;
    (void)getrlimit(RLIMIT_MEMLOCK, &memlock);
    (void)getrlimit(RLIMIT_NOFILE, &files);
    cpu_set_t cpus;
    bool knows_cpus = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    xccl_system system = {.cpus =
                              knows_cpus ? CPU_COUNT(&cpus) : (int)sysconf(_SC_NPROCESSORS_ONLN),
                          .numa_nodes = count_files("/sys/devices/system/node/node[0-9]*"),
                          .memlock_bytes = limit_of(memlock),
                          .open_files = limit_of(files),
                          .has_gpu = count_files("/proc/driver/nvidia/gpus/*") > 0,
                          .has_rdma_device = count_files("/sys/class/infiniband/*") > 0};
    gethostname(system.host_name, sizeof system.host_name - 1);
    return system;
}

bool xccl_system_may_run_on(int node)
{
    cpu_set_t cpus;
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpu[0-9]*", node);
    if (count_files(path) == 0 || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return true;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpu%zu", node, cpu);
        if (CPU_ISSET(cpu, &cpus) && access(path, F_OK) == 0)
            return true;
    }
    return false;
}
