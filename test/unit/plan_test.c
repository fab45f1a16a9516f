/* The loader and the checker. */
#include "suite.h"
#include "test/mp_unit/plan_template.h"

#include <xccl/version.h>

#include <stdlib.h>

static bool reads_plans(void)
{
    if (!xccl_built_with("json"))
        unit_skip("needs a build with jansson");
    return xccl_built_with("json");
}

START_TEST(right_plans_are_proved)
{
    xccl_plan *plan = NULL;
    if (!reads_plans()) {
        unit_fails(plan_make(&right_plans[_i], &plan), XCCL_UNSUPPORTED, "jansson");
        return;
    }
    unit_ok(plan_make(&right_plans[_i], &plan));
    unit_ok(xccl_plan_check(plan, 32, NULL));
    unit_ok(xccl_plan_check(plan, 32 * 1001, NULL));
    xccl_plan_destroy(plan);
}
END_TEST

// clang-format off
static const struct {
    plan_template plan;
    const char *words;
    size_t bytes;
} wrong_plans[] = {
    {{SIMPLE, {SIGNAL SUM_DIRECTLY SIGNAL}}, "race: rank 0, block 0, operation 1 (rres)", 4096},
    {{SIMPLE, {MEET SUM_DIRECTLY}}, "race: the caller on rank 0", 4096},
    {{SIMPLE, {WAIT SIGNAL SUM_DIRECTLY MEET}}, "deadlock: rank 0, block 0, operation 0 (wait)", 4096},
    {{SIMPLE, {MEET SUM_DIRECTLY MEET SIGNAL}}, "left-over signal", 4096},
    {{SIMPLE, {MEET MEET}}, "no block's operation writes it", 4096},
    {{SIMPLE, {MEET SUM_DIRECTLY SUM_DIRECTLY MEET}}, "of rank 0+0+1+1, and should", 4096},
    {{SIMPLE, {MEET SUM_DIRECTLY MEET MOVE(copy, OWN(i, "0"), OWN(i, "1"))}},
     "holds input chunk 0 of rank 0+1, and should hold input chunk 1", 4096},
    {{SIMPLE, {MEET SUM_DIRECTLY MEET BARRIER(2), ""}}, "too few blocks reach its barrier", 4096},
    {{SIMPLE, {MEET SUM_DIRECTLY MEET BARRIER(2) BARRIER(2), BARRIER(2), BARRIER(2)}},
     "timing decides which blocks meet", 4096},
    {{"'protocol':'LL'", {MOVE(ppkt, OWN(i, "0"), PEER_SCRATCH("0")) MOVE(ppkt, OWN(i, "1"), PEER_SCRATCH("1"))
                          MOVE(repkt, OWN(i, "0") "," OWN(s, "0"), OWN(i, "0"))
                          MOVE(repkt, OWN(i, "1") "," OWN(s, "1"), OWN(i, "1"))}},
     "(ppkt) of call 2 writes", 4096},
    {{PACKETS, {SUM_BY_PACKETS MOVE(upkt, OWN(s, "2"), OWN(i, "0"))}}, "its packets never come", 4096},
    {{PACKETS, {POST(ppkt, OWN(s, "2"), PEER_SCRATCH("3")), SUM_BY_PACKETS}},
     "sends packets that may not have been written", 4096},
    {{PACKETS, {SUM_BY_PACKETS MOVE(cpkt, OWN(i, "0"), OWN(s, "2")),
                MOVE(upkt, OWN(s, "2"), OWN(s, "3")) MOVE(copy, OWN(i, "1"), OWN(s, "3"))}},
     "a packet does not order plain data", 4096},
    /* The second transfer's packets may come while the first still reads. */
    {{PACKETS, {MOVE(ppkt, OWN(i, "0") "," OWN(i, "1"), PEER_SCRATCH("0") "," PEER_SCRATCH("1")),
                MOVE(rppkt, OWN(s, "1"), PEER_SCRATCH("2")) MOVE(upkt, OWN(s, "2"), OWN(i, "0"))}},
     "(ppkt) reads, and nothing orders", 4096},
    {{PACKETS, {MOVE(ppkt, OWN(i, "0") "," OWN(i, "0"), PEER_SCRATCH("0") "," PEER_SCRATCH("1")),
                MOVE(rppkt, OWN(s, "1"), PEER_SCRATCH("2")) MOVE(upkt, OWN(s, "2"), OWN(i, "0"))}},
     "(ppkt) reads, and nothing orders", 4096},
    /* The first half's packets come back over the second half, which may not have been read. */
    {{PACKETS, {MOVE(ppkt, BOTH("'type':'i'"), BOTH("'buffer_id':2")),
                MOVE(rppkt, OWN(s, "0"), PEER_SCRATCH("2")) MOVE(upkt, OWN(s, "2"), OWN(i, "1"))}},
     "(ppkt) reads, and nothing orders", 4096},
    /* A port reads its source later. */
    {{SIMPLE, {MEET POST(put, OWN(i, "@"), PEER_SCRATCH("0")) SUM_DIRECTLY MEET}}, "(put) reads", 4096},
    /* The signal that block 0 takes may be block 2's, which the checker plays last. */
    {{SIMPLE, {MEET BARRIER(2) SUM_DIRECTLY RELEASE, BARRIER(2) ACQUIRE MEET ACQUIRE,
               PORT_SIGNAL PORT_WAIT RELEASE}}, "race", 4096},
    {{SIMPLE, {RELEASE ACQUIRE RELEASE MEET SUM_DIRECTLY MEET, ACQUIRE}},
     "another block may take its signal first", 4096},
    /* Block 1 claims semaphore 1 without waiting for semaphore 0. */
    {{SIMPLE, {STEP(sem_release, ",'semaphore_ids':[1]") STEP(sem_acquire, ",'semaphore_ids':[1]")
               STEP(sem_release, ",'semaphore_ids':[0,1]") MEET SUM_DIRECTLY MEET,
               STEP(sem_acquire, ",'semaphore_ids':[0,1]")}},
     "another block may take its signal first", 4096},
    {{SIMPLE ",'reuse_resources':true", {MOVE(copy, OWN(i, "0"), OWN(s, "3"))}},
     "rank 0, block 0, operation 0 (copy) runs past", 256 << 20},
    {{SIMPLE, {MEET SUM_DIRECTLY MEET}}, "must be a multiple of 32", 4112},
    {{SIMPLE ",'max_message_size':1024", {MEET SUM_DIRECTLY MEET}}, "max_message_size is 1024", 4096},
};
// clang-format on

START_TEST(wrong_plans_are_refused)
{
    if (!reads_plans())
        return;
    xccl_plan *plan = NULL;
    unit_ok(plan_make(&wrong_plans[_i].plan, &plan));
    unit_fails(xccl_plan_check(plan, wrong_plans[_i].bytes, NULL), XCCL_INVALID_ARGUMENT,
               wrong_plans[_i].words);
    xccl_plan_destroy(plan);
}
END_TEST

static xccl_status parse_edited(const char *old, const char *new, xccl_plan **out)
{
    char text[PLAN_TEXT_CAPACITY];
    char edited[2 * PLAN_TEXT_CAPACITY];
    plan_write(&right_plans[0], text);
    const char *place = strstr(text, old);
    ck_assert_ptr_nonnull(place);
    int bytes = snprintf(edited, sizeof edited, "%.*s%s%s", (int)(place - text), text, new,
                         place + strlen(old));
    return xccl_plan_parse(edited, (size_t)bytes, out);
}

static const char *const mistakes[][3] = {
    {"\"id\":0,", "\"id\":0,,", "line 2, column 9"},
    {"\"inplace\":true", "\"inplace\":true,\"inplace\":false", "duplicate"},
    {"\"protocol\":\"Simple\",", "", "protocol: is missing"},
    {"\"Simple\"", "\"LL128\"", "\"LL128\" is not one of Simple, LL"},
    {"\"id\":0", "\"id\":1", "gpus[0].id: is 1"},
    {"\"output_chunks\":2", "\"output_chunks\":3", "does not suit allreduce"},
    {"\"connected_to\":[1]", "\"connected_to\":[2]",
     "gpus[0].channels[0].connected_to[0]: 2 is out"},
    {"\"index\":0", "\"index\":2", "gpus[0].threadblocks[0].ops[2].src_buff[0]: out of bounds"},
    {"\"index\":0", "\"index\":-1", "src_buff[0].index: is -1"},
    {"\"index\":0", "\"index\":0.5", "whole number"},
    {"\"index\":0", "\"index\":\"0\"", "must be a number, without quotes"},
    {"\"size\":1", "\"size\":2", "must have one size"},
    {"\"buffer_id\":0", "\"buffer_id\":3", "(rank 0, block 0, operation 2)"},
    {"\"rres\"", "\"r\\u001bres\"", "no operation is called \"r?res\""},
    {"{", "// sums\n{", "JSON has no comments"},
    {"{", "```json\n{", "Markdown fence"},
    {"\"Simple\"", "'Simple'", "double quotes"},
    {"[1]", "[1, ]", "remove the comma"},
    {"\"sample\"", "\"a\\u0000\"", "text may not hold"},
    {"{", "\xff\xfe{", "UTF-16"},
};

START_TEST(mistakes_name_their_place)
{
    if (!reads_plans())
        return;
    xccl_plan *plan = NULL;
    unit_fails(parse_edited(mistakes[_i][0], mistakes[_i][1], &plan), XCCL_INVALID_ARGUMENT,
               mistakes[_i][2]);
    ck_assert_ptr_null(plan);
}
END_TEST

static const char *const spellings[][2] = {
    {"{", "\xef\xbb\xbf{"},
    {"\n", "\r\n\t"},
    {"\"id\":0,\"input_chunks\":2", "\"input_chunks\":2,\"id\":0"},
    {"\"name\":\"rres\"", "\"note\":[{\"ops\":\"[[\"}],\"tbg_info\":null,\"name\":\"rres\""},
    {"\"output_chunks\":2", "\"output_chunks\":0"},
    {"\"buffer_type\"", "\"buff\""},
    {"\"inplace\"", "\"max_message_size\":18446744073709551615,\"inplace\""},
};

START_TEST(other_spellings_read_alike)
{
    if (!reads_plans())
        return;
    xccl_plan *plans[2];
    char *texts[2];
    unit_ok(plan_make(&right_plans[0], &plans[0]));
    unit_ok(parse_edited(spellings[_i][0], spellings[_i][1], &plans[1]));
    for (int i = 0; i < 2; i++) {
        unit_ok(xccl_plan_describe(plans[i], &texts[i]));
        xccl_plan_destroy(plans[i]);
    }
    ck_assert_str_eq(texts[0], texts[1]);
    free(texts[0]);
    free(texts[1]);
}
END_TEST

START_TEST(a_long_name_is_cut_between_characters)
{
    if (!reads_plans())
        return;
    static const char letter[] = "\xe5\x92\x8c";
    char name[60 * 3 + 1] = "";
    for (size_t i = 0; i < 60; i++)
        memcpy(name + 3 * i, letter, sizeof letter);
    xccl_plan *plan = NULL;
    unit_ok(parse_edited("sample", name, &plan));
    name[126] = '\0';
    ck_assert_str_eq(xccl_plan_get_info(plan)->name, name);
    xccl_plan_destroy(plan);
}
END_TEST

START_TEST(limits_are_refused_unread)
{
    xccl_plan *plan = NULL;
    char deep[XCCL_PLAN_MAX_DEPTH + 1];
    memset(deep, '[', sizeof deep);
    unit_fails(xccl_plan_parse(deep, sizeof deep, &plan), XCCL_UNSUPPORTED, "column 65: nested");
    unit_fails(xccl_plan_parse(deep, XCCL_PLAN_MAX_TEXT + 1, &plan), XCCL_UNSUPPORTED, "64 MiB");
}
END_TEST

START_TEST(sizes_are_fitted)
{
    if (!reads_plans())
        return;
    static const size_t rows[][2] = {{0, 128}, {127, 128}, {200, 192}, {1 << 20, 992}};
    const plan_template limited = {SIMPLE ",'min_message_size':100,'max_message_size':1000", {""}};
    xccl_plan *plan = NULL;
    unit_ok(plan_make(&limited, &plan));
    for (int i = 0; i < UNIT_COUNT(rows); i++)
        ck_assert_uint_eq(xccl_plan_fit(plan, rows[i][0]), rows[i][1]);
    xccl_plan_destroy(plan);
}
END_TEST

/* Each of the 4 chunks of scratch has 16 MiB, and a message has 2 chunks. */
START_TEST(only_pipelines_are_fitted_past_their_scratch)
{
    if (!reads_plans())
        return;
#define STAGE MOVE(copy, OWN(i, "0"), OWN(s, "3"))
    const plan_template plans[] = {{SIMPLE ",'reuse_resources':true", {STAGE}},
                                   {SIMPLE ",'reuse_resources':true", {PIPELINE(4096, STAGE)}}};
    xccl_plan *plan = NULL;
    unit_ok(plan_make(&plans[_i], &plan));
    ck_assert_uint_eq(xccl_plan_fit(plan, 1 << 30), _i ? 1 << 30 : 32 << 20);
    unit_ok(xccl_plan_takes(plan, xccl_plan_fit(plan, 1 << 30)));
    xccl_plan_destroy(plan);
}
END_TEST

UNIT_SUITE(plan)
{
    tcase_add_loop_test(tests, right_plans_are_proved, 0, RIGHT_PLANS);
    tcase_add_loop_test(tests, wrong_plans_are_refused, 0, UNIT_COUNT(wrong_plans));
    tcase_add_loop_test(tests, mistakes_name_their_place, 0, UNIT_COUNT(mistakes));
    tcase_add_loop_test(tests, other_spellings_read_alike, 0, UNIT_COUNT(spellings));
    tcase_add_test(tests, a_long_name_is_cut_between_characters);
    tcase_add_test(tests, limits_are_refused_unread);
    tcase_add_test(tests, sizes_are_fitted);
    tcase_add_loop_test(tests, only_pipelines_are_fitted_past_their_scratch, 0, 2);
}
