#include "suite.h"

#include "platform/settings.h"
#include "platform/settings_parse.h"

#include <xccl/settings.h>

#include <stdlib.h>

static const struct {
    const char *text;
    bool good;
    int64_t value;
} integers[] = {
    {"0", true, 0},        {"010", true, 10},
    {"-3", true, -3},      {"0x1b", true, 27},
    {"4M", true, 4 << 20}, {"4 kib", true, 4096},
    {"7B", true, 7},       {"9223372036854775807", true, INT64_MAX},
    {"", false, 0},        {"9223372036854775808", false, 0},
    {"M", false, 0},       {"9000000T", false, 0},
    {"1.5", false, 0},     {"4 ranks", false, 0},
};

START_TEST(integers_are_read)
{
    int64_t value = 0;
    ck_assert_int_eq(xccl_parse_integer(integers[_i].text, &value), integers[_i].good);
    ck_assert_int_eq(value, integers[_i].value);
}
END_TEST

static const struct {
    const char *text;
    double seconds; /* -1 where the text is bad */
} durations[] = {{"0", 0},     {"2.5", 2.5}, {".5s", 0.5}, {"500ms", 0.5}, {"10 MIN", 600},
                 {"1h", 3600}, {"-1", -1},   {"nan", -1},  {".", -1},      {"2,5", -1}};

START_TEST(durations_are_read)
{
    double seconds = -1;
    ck_assert_int_eq(xccl_parse_seconds(durations[_i].text, &seconds), durations[_i].seconds >= 0);
    ck_assert_double_eq_tol(seconds, durations[_i].seconds, 1e-12);
}
END_TEST

static const char *const typed[][3] = {
    {"XCCL_BACKEND", " \"Host\"\r", "host"},
    {"XCCL_HOST_ID", "'Node A'", "Node A"},
    {"XCCL_HOST_TEAM", "2 X 3", "2x3"},
    {"XCCL_TIMEOUT", "  ", "600"},
    {"XCCL_NET", "\"\"", ""},
};

START_TEST(typed_values_read_like_clean_ones)
{
    char text[XCCL_SETTING_CAPACITY];
    setenv(typed[_i][0], typed[_i][1], 1);
    unit_ok(xccl_setting_text(typed[_i][0], text, sizeof text));
    ck_assert_str_eq(text, typed[_i][2]);
}
END_TEST

static const char *const bad[][2] = {
    {"XCCL_BACKEND", "gpu"},  {"XCCL_SIZE", "0"},          {"XCCL_SIZE", "4097"},
    {"XCCL_TIMEOUT", "soon"}, {"XCCL_DETERMINISTIC", "2"}, {"XCCL_HOST_TEAM", "2x0"},
    {"XCCL_LOG", "in"},
};

START_TEST(a_bad_value_is_named)
{
    setenv(bad[_i][0], bad[_i][1], 1);
    unit_fails(xccl_settings_check(), XCCL_INVALID_ARGUMENT, bad[_i][0]);
    ck_assert_ptr_nonnull(strstr(xccl_last_error(), bad[_i][1]));
}
END_TEST

START_TEST(every_default_is_good)
{
    for (size_t i = 0; xccl_setting_at(i); i++)
        unsetenv(xccl_setting_at(i)->name);
    unit_ok(xccl_settings_check());
    int64_t value = -7;
    unit_fails(xccl_setting_integer("XCCL_RANK", &value), XCCL_INVALID_ARGUMENT, "not set");
    unit_fails(xccl_setting_integer("XCCL_NOPE", &value), XCCL_INVALID_ARGUMENT, "XCCL_NOPE");
    ck_assert_int_eq(value, -7);
}
END_TEST

START_TEST(the_environment_wins_over_a_suggestion)
{
    double seconds = 0;
    unsetenv("XCCL_TIMEOUT");
    unit_ok(xccl_setting_suggest("XCCL_TIMEOUT", "5"));
    unit_fails(xccl_setting_suggest("XCCL_TIMEOUT", "x"), XCCL_INVALID_ARGUMENT, "XCCL_TIMEOUT");
    unit_ok(xccl_setting_seconds("XCCL_TIMEOUT", &seconds));
    ck_assert_double_eq(seconds, 5);

    setenv("XCCL_TIMEOUT", "7", 1);
    unit_ok(xccl_setting_seconds("XCCL_TIMEOUT", &seconds));
    ck_assert_double_eq(seconds, 7);

    unsetenv("XCCL_TIMEOUT");
    unit_ok(xccl_setting_suggest("XCCL_TIMEOUT", NULL));
    ck_assert(!xccl_setting_is_set("XCCL_TIMEOUT"));
}
END_TEST

START_TEST(the_token_stays_out_of_errors)
{
    char token[2 * XCCL_SETTING_CAPACITY] = {0};
    memset(token, 'q', sizeof token - 1);
    setenv("XCCL_JOB_TOKEN", token, 1);
    unit_fails(xccl_settings_check(), XCCL_INVALID_ARGUMENT, "XCCL_JOB_TOKEN");
    ck_assert_ptr_null(strstr(xccl_last_error(), "qqq"));
}
END_TEST

START_TEST(the_log_follows_its_setting)
{
    unsetenv("XCCL_LOG");
    unit_ok(xccl_setting_suggest("XCCL_LOG", "INFO"));
    ck_assert(xccl_log_enabled(XCCL_LOG_INFO) && !xccl_log_enabled(XCCL_LOG_DEBUG));
    unit_ok(xccl_setting_suggest("XCCL_LOG", NULL));
    ck_assert(!xccl_log_enabled(XCCL_LOG_WARN));
}
END_TEST

static const char *const misspelt[][2] = {
    {"XCCL_TIMOUT", "XCCL_TIMEOUT"},
    {"XCCL_ROTO", "XCCL_ROOT"},
    {"xccl_log", "XCCL_LOG"},
    {"XCCL_HOSTID", "XCCL_HOST_ID"},
    {"XCCL_PLAN", "XCCL_PLANS"},
    {"XCCL_IB_TIMOUT", "XCCL_IB_TIMEOUT"},
    {"XCCL_TIMEOUT_MS", "XCCL_TIMEOUT"},
    {"XCCL_LOG_LEVEL", "XCCL_LOG"},
    {"XCCL_TOKEN", "XCCL_JOB_TOKEN"},
    {"XCCL_DEBUG", "XCCL_LOG"},
    {"XCCL_IB_TC", "XCCL_IB_TRAFFIC_CLASS"},
    {"XCCL_HOME", NULL},
    {"XCCL_DIR", NULL},
    {"XCCL_VERSION", NULL},
    {"XCCL_TEST_PLANS", NULL},
    {"XCCL_", NULL},
    {"XCCL_A_NAME_THAT_IS_FAR_LONGER_THAN_THAT_OF_ANY_SETTING_AND_GOES_ON_AND_ON", NULL}};

START_TEST(the_nearest_name_is_found)
{
    ck_assert_pstr_eq(xccl_setting_nearest(misspelt[_i][0]), misspelt[_i][1]);
}
END_TEST

START_TEST(a_failure_names_a_misspelt_variable_but_not_its_value)
{
    clearenv();
    setenv("XCCL_JOB_TOKNE", "sesame", 1);
    setenv("XCCL_HOME", "/opt", 1);
    for (size_t i = 0; xccl_setting_at(i); i++)
        setenv(xccl_setting_at(i)->name, "", 1);
    xccl_status status = xccl_settings_mention_unknown(xccl_fail(XCCL_TIMED_OUT, "late"));
    ck_assert_int_eq(status, XCCL_TIMED_OUT);
    ck_assert_str_eq(xccl_last_error(),
                     "late (XCCL_JOB_TOKNE is not a setting; did you mean XCCL_JOB_TOKEN?)");
}
END_TEST

UNIT_SUITE(settings)
{
    tcase_add_loop_test(tests, the_nearest_name_is_found, 0, UNIT_COUNT(misspelt));
    tcase_add_test(tests, a_failure_names_a_misspelt_variable_but_not_its_value);
    tcase_add_loop_test(tests, integers_are_read, 0, UNIT_COUNT(integers));
    tcase_add_loop_test(tests, durations_are_read, 0, UNIT_COUNT(durations));
    tcase_add_loop_test(tests, typed_values_read_like_clean_ones, 0, UNIT_COUNT(typed));
    tcase_add_loop_test(tests, a_bad_value_is_named, 0, UNIT_COUNT(bad));
    tcase_add_test(tests, every_default_is_good);
    tcase_add_test(tests, the_environment_wins_over_a_suggestion);
    tcase_add_test(tests, the_token_stays_out_of_errors);
    tcase_add_test(tests, the_log_follows_its_setting);
}
