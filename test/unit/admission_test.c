/* Who is let into a job: a stranger calls first, is refused, and the true ranks meet. */
#include "rank_processes.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOBODY = 65534 };

#define TOKEN "XCCL_JOB_TOKEN=shared "
#define TWO_NODES "RANK=# WORLD_SIZE=2 LOCAL_WORLD_SIZE=1 "
#define ONE_NODE "RANK=# WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 "
#define SLURM "SLURM_PROCID=# SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2 "
#define OPEN_MPI "OMPI_COMM_WORLD_RANK=# OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=1 "
#define PMI "PMI_RANK=# PMI_SIZE=2 MPI_LOCALNRANKS=1 "

/* In `common`, # stands for the rank. */
static const struct job {
    const char *common;
    const char *rank_0, *rank_1, *stranger;
} jobs[] = {
    {TOKEN TWO_NODES, "TORCHELASTIC_RUN_ID=a TORCHELASTIC_RESTART_COUNT=0",
     "TORCHELASTIC_RUN_ID=a TORCHELASTIC_RESTART_COUNT=2", "TORCHELASTIC_RUN_ID=b"},
    {TWO_NODES, "TORCHELASTIC_RUN_ID=a", "TORCHELASTIC_RUN_ID=a\r", "TORCHELASTIC_RUN_ID=b"},
    {TOKEN ONE_NODE, "TORCHELASTIC_RESTART_COUNT=1", "TORCHELASTIC_RESTART_COUNT=1",
     "TORCHELASTIC_RESTART_COUNT=0"},
    {TOKEN SLURM "SLURM_STEP_ID=0", "SLURM_JOB_ID=7", "SLURM_JOB_ID=7", "SLURM_JOB_ID=8"},
    {TOKEN SLURM "SLURM_JOB_ID=7", "SLURM_STEP_ID=1", "SLURM_STEP_ID=1", "SLURM_STEP_ID=0"},
    {TOKEN OPEN_MPI, "PMIX_NAMESPACE=a", "PMIX_NAMESPACE=a", "PMIX_NAMESPACE=b"},
    {TOKEN PMI, "PMI_JOBID=7 PMI_PORT=a:1", "PMI_JOBID=7 PMI_PORT=b:2", "PMI_JOBID=8"},
    {TWO_NODES, TOKEN, TOKEN, ""},
    {TWO_NODES, "", "", TOKEN}};

static const struct job *job;

static void set_variables(int rank, const char *own)
{
    static char text[1024];
    char *rest = NULL;
    snprintf(text, sizeof text, "XCCL_SOCKET_IFNAME=lo XCCL_TIMEOUT=20 XCCL_ROOT=%s %s %s",
             ranks_address(), job->common, own);
    *strchr(text, '#') = (char)('0' + rank);
    clearenv();
    for (char *pair = strtok_r(text, " ", &rest); pair; pair = strtok_r(NULL, " ", &rest))
        putenv(pair);
}

/* Process 2 is the stranger, and claims rank 1. The true rank 1 waits until it has been refused. */
static void stranger_comes_first(int process, int processes)
{
    xccl_bootstrap *bootstrap = NULL;
    if (process == processes - 1) {
        set_variables(1, job->stranger);
        rank_fails(xccl_bootstrap_create_from_env(NULL, &bootstrap), XCCL_MISMATCH, "another job");
        ranks_step();
        return;
    }
    set_variables(process, process == 0 ? job->rank_0 : job->rank_1);
    ranks_await_steps(process);
    rank_ok(xccl_bootstrap_create_from_env(NULL, &bootstrap));
    rank_exercise(bootstrap);
}

START_TEST(a_rank_of_another_job_is_refused)
{
    job = &jobs[_i];
    ranks_run(3, stranger_comes_first);
}
END_TEST

static bool by_id;

static xccl_status meet(int rank, xccl_bootstrap **out)
{
    xccl_unique_id id;
    rank_ok(xccl_unique_id_from_address(ranks_address(), &id));
    return by_id ? xccl_bootstrap_create(&id, rank, 2, NULL, out) : rank_meet(rank, 2, 20, out);
}

static void meet_from_two_jobs(int rank, int size)
{
    (void)size;
    xccl_bootstrap *bootstrap = NULL;
    set_variables(rank, rank == 0 ? job->rank_0 : job->stranger);
    rank_ok(meet(rank, &bootstrap));
    rank_exercise(bootstrap);
}

/* A program that passes an id or an address around may join ranks of several launches. */
START_TEST(an_id_or_an_address_holds_no_launchers_job)
{
    job = &jobs[0];
    by_id = _i;
    ranks_run(2, meet_from_two_jobs);
}
END_TEST

static void other_user_comes_first(int process, int processes)
{
    xccl_bootstrap *bootstrap = NULL;
    if (process == processes - 1) {
        rank_check(setuid(NOBODY) == 0);
        rank_fails(meet(1, &bootstrap), XCCL_MISMATCH, "export XCCL_JOB_TOKEN=");
        ranks_step();
        _exit(0); /* a leak checker cannot inspect a process that has changed its user */
    }
    ranks_await_steps(process);
    rank_ok(meet(process, &bootstrap));
    rank_exercise(bootstrap);
}

START_TEST(without_a_token_another_user_is_refused)
{
    if (seteuid(NOBODY) != 0 || seteuid(0) != 0) {
        unit_skip("only root can act as another user");
        return;
    }
    by_id = _i;
    unsetenv("XCCL_JOB_TOKEN");
    ranks_run(3, other_user_comes_first);
}
END_TEST

UNIT_SUITE(admission)
{
    tcase_add_loop_test(tests, a_rank_of_another_job_is_refused, 0, UNIT_COUNT(jobs));
    tcase_add_loop_test(tests, an_id_or_an_address_holds_no_launchers_job, 0, 2);
    tcase_add_loop_test(tests, without_a_token_another_user_is_refused, 0, 2);
}
