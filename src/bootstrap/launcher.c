#include "bootstrap/launcher.h"

#include "bootstrap/entrance.h"
#include "platform/error.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* torchrun's store has MASTER_PORT, and people give their next job the port after it. */
enum { TORCHRUN_PORT_OFFSET = 1009, MOST_KEYS = 3 };

typedef enum launcher_kind { OWN, TORCHRUN, OPEN_MPI, MPICH, SLURM, LAUNCHERS } launcher_kind;

/* The names of a launcher's variables. */
typedef struct launcher {
    const char *name;
    const char *rank, *size, *local_rank, *local_size;
    const char *keys[MOST_KEYS]; /* tell one job from another, and are equal on all its hosts */
    const char *host_key;        /* the same, but equal only within a host */
} launcher;

/* The first that is present wins. Slurm comes last, since the others often run inside it. */
static const launcher launchers[LAUNCHERS] = {
    [OWN] = {"xccl", "XCCL_RANK", "XCCL_SIZE", "XCCL_LOCAL_RANK", NULL, {NULL}, NULL},
    [TORCHRUN] = {"torchrun",
                  "RANK",
                  "WORLD_SIZE",
                  "LOCAL_RANK",
                  "LOCAL_WORLD_SIZE",
                  {"MASTER_PORT", "TORCHELASTIC_RUN_ID"},
                  "TORCHELASTIC_RESTART_COUNT"},
    [OPEN_MPI] = {"openmpi",
                  "OMPI_COMM_WORLD_RANK",
                  "OMPI_COMM_WORLD_SIZE",
                  "OMPI_COMM_WORLD_LOCAL_RANK",
                  "OMPI_COMM_WORLD_LOCAL_SIZE",
                  {"OMPI_MCA_orte_precondition_transports", "PMIX_NAMESPACE",
                   "OMPI_MCA_ess_base_jobid"},
                  NULL},
    [MPICH] = {"mpich",
               "PMI_RANK",
               "PMI_SIZE",
               "MPI_LOCALRANKID",
               "MPI_LOCALNRANKS",
               {"PMI_KVSNAME", "PMI_JOBID"},
               "PMI_PORT"},
    [SLURM] = {"slurm",
               "SLURM_PROCID",
               "SLURM_STEP_NUM_TASKS",
               "SLURM_LOCALID",
               NULL,
               {"SLURM_JOB_ID", "SLURM_STEP_ID"},
               NULL}};

static const char blanks[] = " \t\r\n";

/* NULL for a variable that is unset or blank. */
static const char *value_of(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && value[strspn(value, blanks)] != '\0' ? value : NULL;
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
        if (end == text || end[strspn(end, blanks)] != '\0')
            number = -1;
    }
    if (number < least || number > most)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "%s is \"%.100s\"; it must be a number from %d to %d", name,
                         text ? text : "", least, most);
    *out = (int)number;
    return XCCL_OK;
}

/* 0 for a variable that is unset or no number. */
static long long number_in(const char *name)
{
    const char *value = value_of(name);
    return value ? strtoll(value, NULL, 10) : 0;
}

/* The shell of salloc is a step with an id just below 2^32. */
static bool is_slurm_shell(void)
{
    return number_in("SLURM_STEP_ID") > INT_MAX;
}

/* A batch script has SLURM_PROCID without being a rank. */
static bool is_slurm_task(void)
{
    return is_set("SLURM_STEP_ID") && !is_slurm_shell() && is_set("SLURM_PROCID") &&
           is_set("SLURM_STEP_NUM_TASKS");
}

/* Hydra's -pmi-port gives a rank its number, but not the job's size. */
static bool is_pmi_port(void)
{
    return is_set("PMI_ID") && is_set("PMI_PORT") && !is_set("PMI_SIZE");
}

static bool is_present(launcher_kind kind)
{
    bool has_rank = is_set(launchers[kind].rank);
    bool has_size = is_set(launchers[kind].size);
    switch (kind) {
    case OWN:
        return has_rank || has_size;
    case MPICH: /* srun --mpi=pmi2 sets the two as well */
        return is_pmi_port() ||
               (has_rank && has_size && (is_set("MPI_LOCALNRANKS") || !is_slurm_task()));
    case SLURM:
        return is_slurm_task();
    default:
        return has_rank && has_size;
    }
}

static launcher_kind first_present(void)
{
    int kind = OWN;
    while (kind < LAUNCHERS && !is_present((launcher_kind)kind))
        kind++;
    return (launcher_kind)kind;
}

static xccl_status read_ranks(launcher_kind kind, xccl_launcher_info *info)
{
    const launcher *names = &launchers[kind];
    if (kind == MPICH && is_pmi_port())
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "PMI_ID and PMI_PORT are set, but no PMI_SIZE tells how many ranks the "
                         "job has; leave out mpiexec's -pmi-port, or set XCCL_RANK and XCCL_SIZE");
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

/* A variable of this launcher which says that the process has siblings, or NULL. */
static const char *sign_of_several(launcher_kind kind)
{
    const launcher *names = &launchers[kind];
    if (kind == SLURM && is_slurm_shell())
        return NULL;
    if (kind == MPICH && is_pmi_port())
        return "PMI_ID";
    if (number_in(names->size) > 1)
        return names->size;
    if (number_in(names->rank) > 0)
        return names->rank;
    if (number_in(names->local_size) > 1)
        return names->local_size;
    /* Beside a size of 1, the local rank only picks a GPU. */
    if (!is_set(names->size) && number_in(names->local_rank) > 0)
        return names->local_rank;
    return kind == OPEN_MPI && number_in("PMIX_RANK") > 0 ? "PMIX_RANK" : NULL;
}

/* Processes that were started together and each ran alone would report sums of their own data. To
 * join them is no safer, since they may be meant as separate jobs. */
static xccl_status check_alone(launcher_kind chosen)
{
    for (int kind = TORCHRUN; kind < LAUNCHERS; kind++) {
        const char *sign = sign_of_several((launcher_kind)kind);
        if (sign && chosen != LAUNCHERS)
            return xccl_fail(XCCL_INVALID_ARGUMENT,
                             "%s=1 asks for a job of one rank, but %s=%lld shows several; unset "
                             "the variables of the launcher that is not meant",
                             launchers[chosen].size, sign, number_in(sign));
        if (sign)
            return xccl_fail(XCCL_INVALID_ARGUMENT,
                             "%s=%lld shows a job of several ranks, but not its rank and size; set "
                             "%s and %s, or unset it to run alone",
                             sign, number_in(sign), launchers[kind == SLURM ? OWN : kind].rank,
                             launchers[kind == SLURM ? OWN : kind].size);
    }
    return XCCL_OK;
}

/* Kubernetes operators give a whole pod one RANK, which all that mpirun starts there inherit. */
static xccl_status check_not_inherited(int size)
{
    for (int kind = OPEN_MPI; kind <= MPICH && !is_set("LOCAL_RANK"); kind++) {
        const launcher *names = &launchers[kind];
        if (number_in(names->local_size) > 1 && number_in(names->size) != size)
            return xccl_fail(XCCL_INVALID_ARGUMENT,
                             "WORLD_SIZE=%d and %s=%lld describe different jobs; unset the "
                             "variables of the launcher that is not meant",
                             size, names->size, number_in(names->size));
    }
    return XCCL_OK;
}

xccl_status xccl_launcher_detect(xccl_launcher_info *info)
{
    if (!info || info->struct_size != sizeof *info)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "pass an xccl_launcher_info whose struct_size is set to its size");
    xccl_launcher_info found = {.struct_size = info->struct_size, .size = 1, .local_rank = -1};
    launcher_kind kind = first_present();
    xccl_status status = kind == LAUNCHERS ? XCCL_OK : read_ranks(kind, &found);
    if (status == XCCL_OK && found.size == 1)
        status = check_alone(kind);
    if (status == XCCL_OK && kind == TORCHRUN)
        status = check_not_inherited(found.size);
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

static void add_key(const char *name, xccl_venue *venue)
{
    const char *value = value_of(name);
    if (!value)
        return;
    value += strspn(value, blanks);
    size_t length = strlen(value);
    while (strchr(blanks, value[length - 1]))
        length--;
    venue->job = xccl_secret_derive(&venue->job, value, length);
    size_t used = strlen(venue->keys);
    snprintf(venue->keys + used, sizeof venue->keys - used, "%s%s", used ? ", " : "", name);
}

/* Ranks without an address meet at a socket that is named after their job. */
static xccl_status check_named(launcher_kind kind, int size, bool has_token, xccl_venue *venue)
{
    if (!venue->spans_hosts && !venue->keys[0] && kind == MPICH) {
        long proxy = find_hydra_proxy();
        venue->job = xccl_secret_derive(&venue->job, &proxy, sizeof proxy);
        return XCCL_OK;
    }
    if (!venue->spans_hosts && (venue->keys[0] || has_token))
        return XCCL_OK;
    return xccl_fail(XCCL_INVALID_ARGUMENT,
                     "the environment (%s) gives no address at which the %d ranks%s can meet; set "
                     "XCCL_ROOT on all of them to host:port, with rank 0's host and a free port%s",
                     launchers[kind].name, size,
                     venue->spans_hosts ? ", which are on several hosts," : "",
                     venue->spans_hosts && !has_token ? ", and " XCCL_TOKEN_ADVICE : "");
}

xccl_status xccl_launcher_find_venue(const xccl_launcher_info *info, bool has_token,
                                     xccl_venue *out)
{
    launcher_kind kind = first_present();
    if (kind == LAUNCHERS)
        return xccl_fail(XCCL_INVALID_USAGE, "no launcher's variables are set");
    xccl_venue venue = {0};
    int local_size = 0;
    int hosts = 1;
    xccl_status status = read_number(launchers[kind].local_size, 1, INT_MAX, &local_size);
    if (status == XCCL_OK && kind == SLURM)
        status = read_number("SLURM_STEP_NUM_NODES", 1, INT_MAX, &hosts);
    if (status == XCCL_OK)
        status = xccl_setting_text("XCCL_ROOT", venue.root, sizeof venue.root);
    if (status == XCCL_OK && !venue.root[0] && kind == TORCHRUN && local_size != info->size)
        status = derive_torchrun_root(&venue);
    if (status != XCCL_OK)
        return status;

    venue.spans_hosts = hosts > 1 || (local_size != 0 && local_size != info->size);
    for (int i = 0; i < MOST_KEYS; i++)
        add_key(launchers[kind].keys[i], &venue);
    if (local_size == info->size || !venue.root[0])
        add_key(launchers[kind].host_key, &venue);
    if (!venue.root[0])
        status = check_named(kind, info->size, has_token, &venue);
    if (status == XCCL_OK)
        *out = venue;
    return status;
}
