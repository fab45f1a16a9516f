#include "process.h"
#include "suites.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: xccl_faults SUITE [OPTION...]\n\n"
    "  matrix         kills, stops, aborts or cuts off a rank; a case is a seed\n"
    "  refusals       fails each allocation, system call and driver call of set-up in turn\n"
    "  rounds         creates, uses and destroys communicators, and looks for growth\n"
    "  leaving        destroys a communicator while the GPU is busy; needs --gpu\n"
    "  strangers      calls a job's sockets without its secret, and as another user\n\n"
    "  --first N      the first case\n"
    "  --cases N      how many\n"
    "  --jobs N       cases at a time\n"
    "  --seconds N    start no case or round after this time\n"
    "  --rounds N     for rounds; default 20\n"
    "  --stride N     for refusals: fail only every Nth call\n"
    "  --gpu          use the cuda backend\n"
    "  --ib LINK      for matrix, inside scripts/with-soft-roce: use its devices, and cut LINK\n"
    "  --verbose\n";

typedef struct suite {
    const char *name;
    void (*run)(const options *given, long number);
    long cases;
} suite;

static const suite suites[] = {{"matrix", run_matrix_case, 48},
                               {"refusals", run_refusal_case, 4},
                               {"rounds", run_rounds_case, 2},
                               {"leaving", run_leaving_case, 5},
                               {"strangers", run_stranger_case, 2}};

static bool parse(int count, char **words, options *given)
{
    static const struct option known[] = {{"first", 1, NULL, 0},     {"cases", 1, NULL, 1},
                                          {"jobs", 1, NULL, 2},      {"seconds", 1, NULL, 3},
                                          {"rounds", 1, NULL, 4},    {"stride", 1, NULL, 5},
                                          {"gpu", 0, NULL, 'g'},     {"ib", 1, NULL, 'i'},
                                          {"verbose", 0, NULL, 'v'}, {0}};
    long *numbers[] = {&given->first,   &given->cases,  &given->jobs,
                       &given->seconds, &given->rounds, &given->stride};
    for (int found; (found = getopt_long(count, words, "", known, NULL)) != -1;) {
        char *end = NULL;
        if (found == '?')
            return false;
        if (found == 'g' || found == 'v') {
            *(found == 'g' ? &given->gpu : &given->verbose) = true;
        } else if (found == 'i') {
            given->ib_link = optarg;
        } else {
            *numbers[found] = strtol(optarg, &end, 10);
            if (*end || end == optarg || *numbers[found] < 0)
                return false;
        }
    }
    return optind == count && given->jobs > 0 && given->stride > 0;
}

static int run_suite(const suite *chosen, const options *given)
{
    long passed = 0, failed = 0, skipped = 0, started = 0;
    double ends = seconds_now() + (double)given->seconds;
    for (;;) {
        long running = started - passed - failed - skipped;
        bool more = started < given->cases && (!given->seconds || seconds_now() < ends);
        int how = 0;
        if (more && running < given->jobs) {
            if (fork_child() == 0) {
                chosen->run(given, given->first + started);
                _exit(PASSED);
            }
            started++;
        } else if (wait(&how) < 0) {
            break;
        } else if (WIFEXITED(how) && WEXITSTATUS(how) == SKIPPED) {
            skipped++;
        } else {
            *(how == 0 ? &passed : &failed) += 1;
        }
    }
    if (started < given->cases)
        printf("skip %ld cases: out of time\n", given->cases - started);
    printf("%ld passed, %ld failed, %ld skipped\n", passed, failed,
           skipped + given->cases - started);
    return failed ? FAILED : PASSED;
}

int main(int count, char **words)
{
    for (size_t i = 0; count > 1 && i < sizeof suites / sizeof *suites; i++) {
        options given = {.cases = suites[i].cases, .jobs = 1, .rounds = 20, .stride = 1};
        if (strcmp(words[1], suites[i].name) != 0 || !parse(count - 1, words + 1, &given))
            continue;
        setenv("XCCL_BACKEND", given.gpu ? "cuda" : "host", 1);
        setenv("XCCL_JOB_TOKEN", "faults", 1);
        return run_suite(&suites[i], &given);
    }
    bool asked = count == 2 && strcmp(words[1], "--help") == 0;
    (void)fputs(usage, asked ? stdout : stderr);
    return asked ? 0 : 2;
}
