/* The advice of `xccl info`: a sound cluster gets none, and each flaw gets its own line. */
#include "suite.h"

#include "python_free_tools/info/findings.h"

#include <stdio.h>

/* Rank 1 of two hosts with two GPUs each, beside a RoCE port. */
static xccl_survey survey;
static xccl_job_facts job;
static xccl_surveyed_device *const gpu = &survey.devices[0];
static xccl_nic_info *const nic = &survey.nics[0];

static void build_cluster(void)
{
    survey.system = (xccl_system){"node", 8, 2, XCCL_NO_LIMIT, 1024, true, true};
    survey.backend = XCCL_BACKEND_CUDA;
    survey.network = XCCL_TRANSPORT_IB;
    survey.has_numa = true;
    survey.visible_devices = 2;
    survey.device_count = survey.nic_count = 1;
    *gpu = (xccl_surveyed_device){
        .info = {.ordinal = 1, .driver_version = 12040}, .reaches = 3, .has_near_cpu = true};
    *nic =
        (xccl_nic_info){.name = "mlx5_0", .port = 1, .roce = true, .mtu = 4096, .routable = true};
    job = (xccl_job_facts){.remote_peers = 2, .network = XCCL_TRANSPORT_IB};
}

static void give(const char *name, const char *value, bool differs)
{
    job.other_value[survey.setting_count] = differs;
    xccl_surveyed_setting *setting = &survey.settings[survey.setting_count++];
    for (size_t i = 0; !setting->row || strcmp(setting->row->name, name) != 0; i++)
        setting->row = xccl_setting_at(i);
    setting->is_set = true;
    snprintf(setting->value, sizeof setting->value, "%s", value);
}

enum flaw {
    OLD_DRIVER = 1 << 0,
    SHARED_GPU = 1 << 1,
    MPS_CLIENT = 1 << 2,
    MPS_DAEMON = 1 << 3,
    NO_PEER_ACCESS = 1 << 4,
    FAR_CPUS = 1 << 5,
    FAR_PORT = 1 << 6,
    NO_LIBNUMA = 1 << 7,
    MEMLOCK = 1 << 8,
    TCP = 1 << 9,
    LINK_LOCAL = 1 << 10,
    SMALL_MTU = 1 << 11,
    INFINIBAND = 1 << 12,
    STAGED = 1 << 13,
    ONE_CPU = 1 << 14,
    ONE_HOST = 1 << 15,
    MANY_PEERS = 1 << 16,
    SPLIT = 1 << 17,
    LOOPBACK = 1 << 18,
    NO_CUDA = 1 << 19,
    OTHER_VALUE = 1 << 21,
    MISSPELT = 1 << 22
};

static void spoil_machine(int flaws)
{
    gpu->info.driver_version = flaws & OLD_DRIVER ? 12020 : 12040;
    gpu->info.mps = flaws & MPS_CLIENT;
    gpu->reaches = flaws & NO_PEER_ACCESS ? 2 : 3;
    gpu->has_near_cpu = !(flaws & FAR_CPUS);
    gpu->why_staged[0] = flaws & STAGED ? '?' : '\0';
    nic->numa_node = flaws & FAR_PORT ? 1 : 0;
    nic->routable = !(flaws & LINK_LOCAL);
    nic->mtu = flaws & SMALL_MTU ? 1024 : 4096;
    nic->roce = !(flaws & INFINIBAND);
    survey.has_mps_daemon = flaws & MPS_DAEMON;
    survey.has_numa = !(flaws & NO_LIBNUMA);
    survey.why_no_gpu[0] = flaws & NO_CUDA ? '?' : '\0';
    survey.system.memlock_bytes = flaws & MEMLOCK ? 65536 : XCCL_NO_LIMIT;
    survey.system.cpus = flaws & ONE_CPU ? 1 : 8;
    survey.network = job.network = flaws & TCP ? XCCL_TRANSPORT_TCP : XCCL_TRANSPORT_IB;
    snprintf(survey.interface, sizeof survey.interface, "%s",
             flaws & LOOPBACK ? "lo (::1)" : "lox");
}

static void spoil_job(int flaws)
{
    job.shares_gpu = flaws & SHARED_GPU;
    job.machine_is_split = flaws & SPLIT;
    job.remote_peers = flaws & MANY_PEERS ? 100 : 2 * !(flaws & ONE_HOST);
    survey.unknown[0] = (xccl_unknown_variable){"XCCL_TIMOUT", "XCCL_TIMEOUT"};
    survey.unknown_count = flaws & MISSPELT ? 1 : 0;
}

static const struct {
    int flaws;
    const char *setting, *value;
    const char *words; /* in the one line of advice; NULL for none */
} rows[] = {
    {0, NULL, NULL, NULL},
    {SHARED_GPU, NULL, NULL, "without MPS"},
    {SHARED_GPU | MPS_CLIENT, NULL, NULL, NULL},
    {SHARED_GPU | MPS_DAEMON, NULL, NULL, "without MPS"},
    {SHARED_GPU | MPS_DAEMON | OLD_DRIVER, NULL, NULL, NULL},
    {SHARED_GPU | OLD_DRIVER, NULL, NULL, "without MPS"},
    {NO_PEER_ACCESS, NULL, NULL, "GPU 1 has no peer access to GPU 0"},
    {FAR_CPUS, NULL, NULL, "no CPU of NUMA node 0"},
    {FAR_PORT, NULL, NULL, "mlx5_0:1 on node 1"},
    {NO_LIBNUMA, NULL, NULL, "libnuma-dev"},
    {NO_CUDA, NULL, NULL, "kernels will run on CPUs"},
    {MEMLOCK, NULL, NULL, "only 64 KiB"},
    {TCP, NULL, NULL, "has an RDMA device"},
    {TCP | MEMLOCK | SMALL_MTU, "XCCL_NET", "tcp", NULL},
    {LINK_LOCAL, NULL, NULL, "passes no router"},
    {SMALL_MTU, NULL, NULL, "packets of 1024 bytes"},
    {INFINIBAND | LINK_LOCAL | SMALL_MTU, NULL, NULL, NULL},
    {STAGED, NULL, NULL, "nvidia-peermem"},
    {STAGED, "XCCL_IB_STAGE", "gpu", NULL},
    {ONE_CPU, NULL, NULL, "--bind-to none"},
    {ONE_CPU | ONE_HOST, NULL, NULL, NULL},
    {MANY_PEERS, NULL, NULL, NULL},
    {MANY_PEERS | TCP, "XCCL_NET", "tcp", "1100 open files"},
    {SPLIT, NULL, NULL, "one network namespace"},
    {SPLIT | OTHER_VALUE, "XCCL_HOST_ID", "b", NULL},
    {LOOPBACK, NULL, NULL, "only loopback"},
    {LOOPBACK, "XCCL_SOCKET_IFNAME", "lo", NULL},
    {0, "XCCL_JITTER", "5", "delays"},
    {0, "XCCL_JITTER", "0", NULL},
    {OTHER_VALUE, "XCCL_ALGORITHM", "window", "XCCL_ALGORITHM is \"window\", unlike on rank 0"},
    {OTHER_VALUE, "XCCL_LOCAL_RANK", "1", NULL},
    {MISSPELT, NULL, NULL, "did you mean XCCL_TIMEOUT?"},
};

START_TEST(each_flaw_gets_its_advice)
{
    static xccl_advice advice;
    build_cluster();
    spoil_machine(rows[_i].flaws);
    spoil_job(rows[_i].flaws);
    if (rows[_i].setting)
        give(rows[_i].setting, rows[_i].value, rows[_i].flaws & OTHER_VALUE);
    xccl_advise(&survey, &job, &advice);
    ck_assert_msg(advice.count == (rows[_i].words != NULL), "%d lines: %s", advice.count,
                  advice.lines[0].text);
    ck_assert_msg(!advice.count || strstr(advice.lines[0].text, rows[_i].words), "%s",
                  advice.lines[0].text);
    ck_assert(!advice.lines[0].is_error);
}
END_TEST

START_TEST(a_rank_learns_its_place_from_the_cards)
{
    static const xccl_rank_card cards[] = {
        {{.host_name = "a"}, 0, 0, {.backend = XCCL_BACKEND_CUDA, .uuid = {1}}, "", {0}},
        {{.host_name = "a"}, 1, 1, {.backend = XCCL_BACKEND_CUDA, .uuid = {1}}, "", {0, 7}},
        {{.host_name = "b"}, 2, 2, {.backend = XCCL_BACKEND_CUDA, .uuid = {2}}, "", {0}},
        {{.host_name = "b"}, 2, 2, {.backend = XCCL_BACKEND_CUDA, .uuid = {3}}, "", {0}}};
    xccl_job_facts facts = xccl_roster_judge(cards, 4, _i, XCCL_TRANSPORT_TCP);
    ck_assert_int_eq(facts.remote_peers, _i < 2 ? 3 : 2);
    ck_assert_int_eq(facts.shares_gpu, _i < 2);
    ck_assert_int_eq(facts.machine_is_split, _i < 2);
    ck_assert_int_eq(facts.other_value[1], _i == 1);
}
END_TEST

static void append(void *text, const xccl_advice_line *line, const char *ranks)
{
    snprintf(strchr(text, '\0'), 32, "%.8s %.16s;", line->text, ranks);
}

START_TEST(ranks_that_say_the_same_share_a_line)
{
    static xccl_advice advice[6];
    static xccl_info_findings found;
    found.ranks = 6;
    found.advice = advice;
    for (int rank = 0; rank < 6; rank++)
        advice[rank] =
            rank == 3 ? (xccl_advice){1, {{true, "broken"}}} : (xccl_advice){1, {{false, "slow"}}};
    char text[128] = "";
    ck_assert_int_eq(xccl_info_merge_advice(&found, append, text), 1);
    ck_assert_str_eq(text, "broken 3;slow 0-2,4-5;");
}
END_TEST

UNIT_SUITE(advice)
{
    tcase_add_loop_test(tests, each_flaw_gets_its_advice, 0, UNIT_COUNT(rows));
    tcase_add_loop_test(tests, a_rank_learns_its_place_from_the_cards, 0, 4);
    tcase_add_test(tests, ranks_that_say_the_same_share_a_line);
}
