/* Runs the suites named on the command line, or all of them. */
#include "suite.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SECONDS_PER_TEST = 60 };

static unit_suite *suites;

/* Check has no skipped state, so the tests' processes count their skips in shared memory. */
static atomic_int *skipped;

void unit_register(unit_suite *suite)
{
    unit_suite **link = &suites;
    while (*link && strcmp((*link)->name, suite->name) < 0)
        link = &(*link)->next;
    suite->next = *link;
    *link = suite;
}

void unit_skip(const char *reason)
{
    printf("skip %s: %s\n", tcase_name(), reason);
    fflush(stdout);
    atomic_fetch_add(skipped, 1);
}

static const unit_suite *find_suite(const char *name)
{
    const unit_suite *suite = suites;
    while (suite && strcmp(suite->name, name) != 0)
        suite = suite->next;
    return suite;
}

static void add_suite(SRunner *runner, const unit_suite *source)
{
    Suite *suite = suite_create(source->name);
    TCase *tests = tcase_create(source->name);
    tcase_set_timeout(tests, SECONDS_PER_TEST);
    tcase_set_tags(tests, source->name); /* for CK_EXCLUDE_TAGS */
    source->add_tests(tests);
    suite_add_tcase(suite, tests);
    srunner_add_suite(runner, suite);
}

static int refuse(const char *name)
{
    fprintf(stderr, "no suite is named '%s'\nusage: xccl_unit [SUITE...]\nsuites:", name);
    for (const unit_suite *suite = suites; suite; suite = suite->next)
        fprintf(stderr, " %s", suite->name);
    fprintf(stderr, "\n");
    return 2;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!find_suite(argv[i]))
            return refuse(argv[i]);
    skipped =
        mmap(NULL, sizeof *skipped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (skipped == MAP_FAILED) {
        perror("xccl_unit");
        return 2;
    }
    setenv("XCCL_SOCKET_IFNAME", "lo", 1);

    SRunner *runner = srunner_create(NULL);
    for (int i = 1; i < argc; i++)
        add_suite(runner, find_suite(argv[i]));
    for (const unit_suite *suite = suites; suite && argc == 1; suite = suite->next)
        add_suite(runner, suite);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    int skips = atomic_load(skipped);
    printf("%d passed, %d failed, %d skipped\n", srunner_ntests_run(runner) - failed - skips,
           failed, skips);
    srunner_free(runner);
    return failed != 0;
}
