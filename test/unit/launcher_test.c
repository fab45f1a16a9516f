/* What each launcher's variables mean, and ranks that meet by them. */
#include "rank_processes.h"

#include "bootstrap/launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TORCHRUN "RANK=2 WORLD_SIZE=4 LOCAL_RANK=0 "
#define OPEN_MPI "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1 "
#define SLURM_JOB "SLURM_JOB_ID=77 SLURM_NTASKS=8 "
#define SLURM_SCRIPT SLURM_JOB "SLURM_PROCID=0 SLURM_LOCALID=0 "
#define SLURM_STEP \
    SLURM_JOB "SLURM_PROCID=3 SLURM_LOCALID=2 SLURM_STEP_NUM_TASKS=6 SLURM_STEP_ID=5 "
#define PMI_PORT "PMI_ID=0 PMI_PORT=a:7 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1 "

static const struct {
    const char *variables;
    const char
        *outcome; /* a part of the launcher, rank/size/local rank and venue, or of the error */
} cases[] = {
    {"", "none 0/1/-1"},
    {"XCCL_RANK=1 XCCL_SIZE=2 XCCL_ROOT=a:5", "xccl 1/2/-1 root a:5"},
    {"XCCL_RANK=1 XCCL_SIZE=2 XCCL_ROOT=a:5 " OPEN_MPI, "xccl 1/2/-1 root a:5"},
    {"XCCL_RANK=1 XCCL_SIZE=2", "set XCCL_ROOT"},
    {"XCCL_RANK=1", "XCCL_SIZE is not set"},
    {"XCCL_RANK=2 XCCL_SIZE=2", "XCCL_RANK is \"2\"; it must be a number from 0 to 1"},
    {"RANK=0", "none 0/1/-1"},
    {"RANK=1",
     "RANK=1 shows a job of several ranks, but not its rank and size; set RANK and WORLD"},
    {"WORLD_SIZE=4", "WORLD_SIZE=4 shows a job of several"},
    {"LOCAL_RANK=1", "LOCAL_RANK=1 shows a job of several"},
    {"PMIX_RANK=1", "PMIX_RANK=1 shows a job of several"},
    {"OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_SIZE=2 shows a job of several"},
    {"SLURM_PROCID=1 SLURM_NTASKS=2", "SLURM_PROCID=1 shows a job of several"},
    {"WORLD_SIZE=6 " SLURM_STEP, "slurm 3/6/2"},
    {"RANK=0 WORLD_SIZE=1 LOCAL_RANK=3", "torchrun 0/1/3"},
    {"RANK=0 WORLD_SIZE=1 PMI_RANK=0 PMI_SIZE=1", "torchrun 0/1/-1"},
    {"RANK=0 WORLD_SIZE=1 PMI_RANK=0 PMI_SIZE=2",
     "WORLD_SIZE=1 asks for a job of one rank, but PMI_SIZE=2 shows several"},
    {"RANK=0 WORLD_SIZE=1 " SLURM_STEP, "but SLURM_STEP_NUM_TASKS=6 shows several"},
    {"XCCL_RANK=0 XCCL_SIZE=1 " OPEN_MPI, "but OMPI_COMM_WORLD_SIZE=4 shows several"},
    {"RANK=0 WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=4 " OPEN_MPI,
     "WORLD_SIZE=2 and OMPI_COMM_WORLD_SIZE=4 describe different jobs"},
    {"RANK=1 WORLD_SIZE=4 MASTER_PORT=1 OMPI_COMM_WORLD_LOCAL_SIZE=4 " OPEN_MPI, "torchrun 1/4/-1"},
    {PMI_PORT, "PMI_ID and PMI_PORT are set, but no PMI_SIZE"},
    {PMI_PORT SLURM_STEP, "PMI_ID and PMI_PORT are set, but no PMI_SIZE"},
    {PMI_PORT "RANK=0 WORLD_SIZE=1", "but PMI_ID=0 shows several"},
    {PMI_PORT "XCCL_RANK=0 XCCL_SIZE=2 XCCL_ROOT=a:5", "xccl 0/2/-1"},
    {"RANK=one WORLD_SIZE=2", "RANK is \"one\""},
    {"RANK=0 WORLD_SIZE=99999999999999999999", "from 1 to 4096"},
    {TORCHRUN "MASTER_ADDR=head MASTER_PORT=29500", "torchrun 2/4/0 root head:30509"},
    {TORCHRUN "MASTER_ADDR=fd00::1 MASTER_PORT=65000", "root [fd00::1]:63991"},
    {TORCHRUN "MASTER_ADDR=head MASTER_PORT=29500 LOCAL_WORLD_SIZE=4", "key MASTER_PORT"},
    {TORCHRUN "MASTER_ADDR=head MASTER_PORT=29500 XCCL_ROOT=b:7", "root b:7"},
    {TORCHRUN "MASTER_ADDR=head MASTER_PORT=29500 " SLURM_STEP, "torchrun 2/4/0"},
    {OPEN_MPI "OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_NAMESPACE=job9",
     "openmpi 1/4/1 key PMIX_NAMESPACE"},
    {OPEN_MPI "OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=job9", "hosts, can meet; set XCCL_ROOT"},
    {OPEN_MPI "XCCL_LOCAL_RANK=3 XCCL_ROOT=b:7 " SLURM_STEP, "openmpi 1/4/3 root b:7"},
    {"PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2", "mpich 1/2/1 key"},
    {"PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1", "set XCCL_ROOT"},
    {SLURM_SCRIPT, "none 0/1/-1"},
    {SLURM_SCRIPT "SLURM_STEP_NUM_TASKS=8 SLURM_STEP_ID=4294967290", "none 0/1/-1"},
    {SLURM_STEP "SLURM_STEP_NUM_NODES=1", "slurm 3/6/2 key SLURM_JOB_ID, SLURM_STEP_ID"},
    {SLURM_STEP "PMI_RANK=3 PMI_SIZE=6", "slurm 3/6/2"},
    {SLURM_STEP "SLURM_STEP_NUM_NODES=2", "export XCCL_JOB_TOKEN="}};

static void set_variables(const char *variables)
{
    static char text[1024];
    char *rest = NULL;
    snprintf(text, sizeof text, "XCCL_SOCKET_IFNAME=lo %s", variables);
    clearenv();
    for (char *pair = strtok_r(text, " ", &rest); pair; pair = strtok_r(NULL, " ", &rest))
        putenv(pair);
}

START_TEST(variables_are_understood)
{
    set_variables(cases[_i].variables);
    xccl_launcher_info info = {.struct_size = sizeof info};
    xccl_venue venue = {0};
    xccl_status status = xccl_launcher_detect(&info);
    if (status == XCCL_OK && info.size > 1)
        status = xccl_launcher_find_venue(&info, false, &venue);
    char outcome[4096];
    snprintf(outcome, sizeof outcome, "%s %d/%d/%d %s %s%s", info.name ? info.name : "none",
             info.rank, info.size, info.local_rank, venue.root[0] ? "root" : "key", venue.root,
             venue.keys);
    const char *seen = status == XCCL_OK ? outcome : xccl_last_error();
    ck_assert_msg(strstr(seen, cases[_i].outcome), "%s gave: %s", cases[_i].variables, seen);
}
END_TEST

static int style;

static void join_from_variables(int rank, int size)
{
    char text[512];
    int job = (int)getppid();
    if (style == 0)
        snprintf(text, sizeof text, "XCCL_RANK=%d XCCL_SIZE=%d XCCL_ROOT=localhost:%d", rank, size,
                 ranks_port());
    else if (style == 1)
        snprintf(text, sizeof text, "XCCL_RANK=%d XCCL_SIZE=%d XCCL_JOB_TOKEN=%d", rank, size, job);
    else if (style == 2)
        snprintf(text, sizeof text, "RANK=%d WORLD_SIZE=%d MASTER_ADDR=127.0.0.1 MASTER_PORT=%d",
                 rank, size, ranks_port() - 1009);
    else if (style == 3)
        snprintf(text, sizeof text, "PMI_RANK=%d PMI_SIZE=%d", rank, size);
    else
        snprintf(text, sizeof text, "SLURM_PROCID=%d SLURM_STEP_NUM_TASKS=%d SLURM_STEP_ID=%d",
                 rank, size, job);
    set_variables(text);

    xccl_bootstrap *first = NULL, *second = NULL;
    rank_ok(xccl_bootstrap_create_from_env(NULL, &first));
    rank_ok(xccl_bootstrap_create_from_env(NULL, &second));
    rank_check(xccl_bootstrap_rank(second) == rank && xccl_bootstrap_size(second) == size);
    rank_exercise(second);
    rank_exercise(first);
}

START_TEST(ranks_meet_by_variables)
{
    style = _i;
    ranks_run(3, join_from_variables);
}
END_TEST

/* Under mpirun, this program is a rank that prints what it found and runs no tests. */
__attribute__((constructor)) static void be_a_rank_if_asked(void)
{
    if (!getenv("XCCL_TEST_BE_A_RANK"))
        return;
    xccl_bootstrap *bootstrap = NULL;
    rank_ok(xccl_bootstrap_create_from_env(NULL, &bootstrap));
    printf("rank %d of %d\n", xccl_bootstrap_rank(bootstrap), xccl_bootstrap_size(bootstrap));
    rank_exercise(bootstrap);
    exit(0);
}

START_TEST(ranks_meet_under_mpirun)
{
    char program[4096] = "";
    ck_assert_int_gt(readlink("/proc/self/exe", program, sizeof program - 1), 0);
    setenv("XCCL_TEST_BE_A_RANK", program, 1);
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 1);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 1);
    setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 1);
    setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 1);
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", 1);
    /* NOLINTNEXTLINE(cert-env33-c): the command is a constant */
    FILE *job = popen("exec mpirun -n 3 \"$XCCL_TEST_BE_A_RANK\" </dev/null", "r");
    ck_assert_ptr_nonnull(job);
    char output[4096] = "";
    size_t length = fread(output, 1, sizeof output - 1, job);
    int status = pclose(job);
    if (length == 0 && WEXITSTATUS(status) == 127) {
        unit_skip("mpirun is not installed");
        return;
    }
    ck_assert_msg(status == 0 && strstr(output, "rank 0 of 3") && strstr(output, "rank 1 of 3") &&
                      strstr(output, "rank 2 of 3"),
                  "wait status %d, output: %s", status, output);
}
END_TEST

UNIT_SUITE(launcher)
{
    tcase_add_loop_test(tests, variables_are_understood, 0, UNIT_COUNT(cases));
    tcase_add_loop_test(tests, ranks_meet_by_variables, 0, 5);
    tcase_add_test(tests, ranks_meet_under_mpirun);
}
