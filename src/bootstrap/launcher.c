#include "bootstrap/launcher.h"

#include "platform/error.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* torchrun's store has MASTER_PORT, and people give their next job the port after it. */
enum { TORCHRUN_PORT_OFFSET = 1009, MOST_KEYS = 4 };

typedef enum launcher_kind { OWN, TORCHRUN, OPEN_MPI, MPICH, SLURM, LAUNCHERS } launcher_kind;

/* The names of a launcher's variables. */
typedef struct launcher {
    const char *name;
    const char *rank, *size, *local_rank, *local_size;
    const char *keys[MOST_KEYS];
} launcher;

/* The first that is present wins. Slurm comes last, since the others often run inside it. */
static const launcher launchers[LAUNCHERS] = {
    [OWN] = {"xccl", "XCCL_RANK", "XCCL_SIZE", "XCCL_LOCAL_RANK", NULL, {NULL}},
    [TORCHRUN] = {"torchrun",
                  "RANK",
                  "WORLD_SIZE",
                  "LOCAL_RANK",
                  "LOCAL_WORLD_SIZE",
                  {"MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}},
    [OPEN_MPI] = {"openmpi",
                  "OMPI_COMM_WORLD_RANK",
                  "OMPI_COMM_WORLD_SIZE",
                  "OMPI_COMM_WORLD_LOCAL_RANK",
                  "OMPI_COMM_WORLD_LOCAL_SIZE",
                  {"OMPI_MCA_orte_precondition_transports", "PMIX_NAMESPACE",
                   "OMPI_MCA_ess_base_jobid"}},
    [MPICH] = {"mpich",
               "PMI_RANK",
               "PMI_SIZE",
               "MPI_LOCALRANKID",
               "MPI_LOCALNRANKS",
               {"PMI_KVSNAME", "PMI_JOBID", "PMI_PORT"}},
    [SLURM] = {"slurm",
               "SLURM_PROCID",
               "SLURM_STEP_NUM_TASKS",
               "SLURM_LOCALID",
               NULL,
               {"SLURM_JOB_ID", "SLURM_STEP_ID"}}};

/* NULL for a variable that is unset or blank. */
static const char *value_of(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && value[strspn(value, " \t\r\n")] != '\0' ? value : NULL;
}

static bool is_own(const char *name)
{
    return name && strncmp(name, "XCCL_", strlen("XCCL_")) == 0;
}

static bool is_set(const char *name)
{
    return is_own(name) ? xccl_setting_is_set(name) : value_of(name) != NULL;
}

/* Leaves `out` alone if the variable is not set. */
static xccl_status read_number(const char *name, int least, int most, int *out)
{
    if (!is_set(name))
        return XCCL_OK;
    const char *text = value_of(name);
    int64_t number = -1;
    if (is_own(name)) {
        xccl_status status = xccl_setting_integer(name, &number);
        if (status != XCCL_OK)
            return status;
    } else if (text) {
        char *end = NULL;
        number = strtoll(text, &end, 10);
        if (end == text || end[strspn(end, " \t\r\n")] != '\0')
            number = -1;
    }
    if (number < least || number > most)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%s is \"%.100s\"; it must be a number from %d to %d", name,
                         text ? text : "", least, most);
    *out = (int)number;
    return XCCL_OK;
}

/* A batch script has SLURM_PROCID without being a rank, and the shell of salloc is a step with an
 * id just below 2^32. */
static bool is_slurm_task(void)
{
    const char *step = value_of("SLURM_STEP_ID");
    return step && strtoull(step, NULL, 10) <= INT_MAX && is_set("SLURM_PROCID") &&
           is_set("SLURM_STEP_NUM_TASKS");
}

static bool is_present(launcher_kind kind)
{
    bool has_rank = is_set(launchers[kind].rank);
    bool has_size = is_set(launchers[kind].size);
    switch (kind) {
    case OWN:
        return has_rank || has_size;
    case MPICH: /* srun --mpi=pmi2 sets the two as well */
        return has_rank && has_size && (is_set("MPI_LOCALNRANKS") || !is_slurm_task());
    case SLURM:
        return is_slurm_task();
    default:
        return has_rank && has_size;
    }
}

static launcher_kind detect(void)
{
    int kind = OWN;
    while (kind < LAUNCHERS && !is_present((launcher_kind)kind))
        kind++;
    return (launcher_kind)kind;
}

static xccl_status read_ranks(const launcher *names, xccl_launcher_info *info)
{
    if (!is_set(names->rank) || !is_set(names->size))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s is not set; %s and %s go together",
                         is_set(names->rank) ? names->size : names->rank, names->rank, names->size);
    info->name = names->name;
    xccl_status status = read_number(names->size, 1, XCCL_MAX_RANKS, &info->size);
    if (status == XCCL_OK)
        status = read_number(names->rank, 0, info->size - 1, &info->rank);
    if (status == XCCL_OK)
        status = read_number(names->local_rank, 0, XCCL_MAX_RANKS - 1, &info->local_rank);
    return status;
}

xccl_status xccl_launcher_detect(xccl_launcher_info *info)
{
    if (!info || info->struct_size != sizeof *info)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "pass an xccl_launcher_info whose struct_size is set to its size");
    xccl_launcher_info found = {.struct_size = info->struct_size, .size = 1, .local_rank = -1};
    launcher_kind kind = detect();
    xccl_status status = kind == LAUNCHERS ? XCCL_OK : read_ranks(&launchers[kind], &found);
    if (status == XCCL_OK)
        status = read_number("XCCL_LOCAL_RANK", 0, XCCL_MAX_RANKS - 1, &found.local_rank);
    if (status == XCCL_OK)
        *info = found;
    return status;
}

static xccl_status derive_torchrun_root(xccl_venue *venue)
{
    const char *host = value_of("MASTER_ADDR");
    int port = 0;
    xccl_status status = read_number("MASTER_PORT", 1, UINT16_MAX, &port);
    if (status != XCCL_OK || !host || port == 0)
        return status;
    host += strspn(host, " \t[");
    int length = (int)strcspn(host, " \t\r\n]");
    port += port + TORCHRUN_PORT_OFFSET > UINT16_MAX ? -TORCHRUN_PORT_OFFSET : TORCHRUN_PORT_OFFSET;
    snprintf(venue->root, sizeof venue->root, strchr(host, ':') ? "[%.*s]:%d" : "%.*s:%d", length,
             host, port);
    return XCCL_OK;
}

/* Hydra names no job, but its one proxy on the host made every rank's PMI socket. Failing that,
 * the parent will do, unless a script stands between. */
static long find_hydra_proxy(void)
{
    int socket = -1;
    struct ucred maker = {0};
    socklen_t length = sizeof maker;
    if (read_number("PMI_FD", 0, INT_MAX, &socket) == XCCL_OK && socket >= 0 &&
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &maker, &length) == 0 && maker.pid > 0)
        return maker.pid;
    return getppid();
}

/* Leaves the key "" if nothing tells this job from another. */
static void make_key(launcher_kind kind, bool has_token, xccl_venue *venue)
{
    size_t length = 0;
    for (int i = 0; i < MOST_KEYS; i++) {
        const char *value = value_of(launchers[kind].keys[i]);
        if (value)
            length +=
                (size_t)snprintf(venue->key + length, sizeof venue->key - length, "%.200s/", value);
    }
    if (length == 0 && kind == MPICH)
        snprintf(venue->key, sizeof venue->key, "hydra %ld", find_hydra_proxy());
    else if (length == 0 && has_token)
        snprintf(venue->key, sizeof venue->key, "the token alone");
}

static xccl_status find_default_venue(launcher_kind kind, int size, bool has_token,
                                      xccl_venue *venue)
{
    int local_size = 0;
    int hosts = 1;
    xccl_status status = read_number(launchers[kind].local_size, 1, INT_MAX, &local_size);
    if (status == XCCL_OK && kind == SLURM)
        status = read_number("SLURM_STEP_NUM_NODES", 1, INT_MAX, &hosts);
    if (status == XCCL_OK && kind == TORCHRUN && local_size != size)
        status = derive_torchrun_root(venue);
    if (status != XCCL_OK || venue->root[0])
        return status;

    bool one_host = hosts == 1 && (local_size == 0 || local_size == size);
    if (one_host)
        make_key(kind, has_token, venue);
    if (venue->key[0])
        return XCCL_OK;
    return xccl_fail(XCCL_INVALID_ARGUMENT,
                     "the environment (%s) gives no address at which the %d ranks%s can meet; set "
                     "XCCL_ROOT on all of them to host:port, with rank 0's host and a free port",
                     launchers[kind].name, size, one_host ? "" : ", which are on several hosts,");
}

xccl_status xccl_launcher_find_venue(const xccl_launcher_info *info, bool has_token,
                                     xccl_venue *out)
{
    xccl_venue venue = {"", ""};
    launcher_kind kind = detect();
    if (kind == LAUNCHERS)
        return xccl_fail(XCCL_INVALID_USAGE, "no launcher's variables are set");
    xccl_status status = xccl_setting_text("XCCL_ROOT", venue.root, sizeof venue.root);
    if (status == XCCL_OK && !venue.root[0])
        status = find_default_venue(kind, info->size, has_token, &venue);
    if (status == XCCL_OK)
        *out = venue;
    return status;
}
