/* Draws a scenario from a seed, runs it, and judges what each rank made of it. */
#include "process.h"
#include "scenario.h"
#include "suites.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Room for a loaded machine. What must end without a deadline is given a long one, and must not
 * meet it. */
static const double short_timeout = 2, long_timeout = 30, hang_seconds = 60;

/* Any 48 seeds in a row cover each fault, phase, kind of victim and transport. */
static scenario draw(const options *given, long seed)
{
    static const int moments[PHASES] = {[SET_UP] = 300, [COLLECTIVE] = 1000, [TEARDOWN] = 6};
    uint64_t state = (uint64_t)seed;
    scenario plan = {.seed = next_random(&state),
                     .fault = (fault)(seed % FAULTS),
                     .phase = (phase)(seed / FAULTS % PHASES),
                     .transport = seed / 24 % 2 ? XCCL_TRANSPORT_TCP : XCCL_TRANSPORT_IPC,
                     .size = given->ib_link ? 2 : 2 + (int)(next_random(&state) % (MOST_RANKS - 1)),
                     .gpu = given->gpu};
    if (given->ib_link)
        plan.transport = XCCL_TRANSPORT_IB;
    if (seed / 12 % 2)
        plan.victim = 1 + (int)(next_random(&state) % (uint64_t)(plan.size - 1));
    plan.victim_has_neighbour = plan.size > 2 && next_random(&state) % 2;
    plan.moment = (int)(next_random(&state) % (uint64_t)moments[plan.phase]);
    /* Nobody can tell a stopped rank, or one that never came, from a late one. */
    plan.timeout = plan.fault == STOP || plan.phase == SET_UP ? short_timeout : long_timeout;
    /* The guest is emulated, and a GPU's driver serves one process at a time. */
    if ((given->ib_link || given->gpu) && plan.timeout < long_timeout)
        plan.timeout *= given->gpu ? 2 : 3;
    return plan;
}

static void describe(const scenario *plan, long seed)
{
    static const char *const faults[] = {"kill", "stop", "abort", "cut off"};
    static const char *const phases[] = {"set-up", "a collective", "teardown"};
    set_title("seed %ld, %s rank %d of %d in %s at %d, over %s", seed, faults[plan->fault],
              plan->victim, plan->size, phases[plan->phase], plan->moment,
              xccl_transport_name(plan->transport));
}

static void prepare_network(const options *given, scenario *plan)
{
    setenv("XCCL_SILENCE_TIMEOUT", plan->fault == CUT ? "1" : "30", 1);
    if (plan->fault == CUT && plan->transport == XCCL_TRANSPORT_TCP) {
        if (!network_open_two_sides(&plan->net, is_far(plan, 0)))
            skip("needs ip, network namespaces and veth");
        return;
    }
    network_open(&plan->net, !given->ib_link && (!given->gpu || plan->fault == CUT));
    if (given->ib_link) {
        plan->net.link = given->ib_link;
        setenv("XCCL_IB_TIMEOUT", "14", 1);
    }
    if (plan->fault == CUT && !plan->net.link)
        skip("needs network namespaces");
}

/* A stopped victim goes on once the others have ended, and must then end too. */
static void await_ranks(const scenario *plan, const board *shared, const pid_t *ranks)
{
    double started = seconds_now();
    for (int left = plan->size; left > 0;) {
        int how = 0;
        pid_t ended = waitpid(-1, &how, WNOHANG);
        if (ended <= 0) {
            if (left == 1 && plan->fault == STOP && shared->outcomes[plan->victim].ended == 0)
                kill(ranks[plan->victim], SIGCONT);
            if (seconds_now() > (shared->struck > 0 ? shared->struck : started) + hang_seconds)
                give_up("%d ranks hang", left);
            usleep(20000);
            continue;
        }
        left--;
        bool was_killed = plan->fault == KILL && ended == ranks[plan->victim] && WIFSIGNALED(how) &&
                          WTERMSIG(how) == SIGKILL;
        if (how != 0 && !was_killed)
            give_up("a rank ended with wait status %#x", how);
    }
}

static bool names_rank(const char *message, int rank)
{
    char name[16];
    int length = snprintf(name, sizeof name, "rank %d", rank);
    const char *found = strstr(message, name);
    while (found && strncmp(found + length, " found", 6) == 0) /* a witness, not the victim */
        found = strstr(found + length, name);
    return found != NULL;
}

/* A rank that never came is only late, and then a deadline passes. */
static void judge_news(const scenario *plan, const board *shared, int rank)
{
    const outcome *result = &shared->outcomes[rank];
    bool is_victim = rank == plan->victim;
    /* All who knew the cause may have left before this rank had a link to any. */
    bool came_too_late = plan->phase == SET_UP && strstr(result->message, "has gone, as rank");
    if (!is_victim && !came_too_late && !names_rank(result->message, plan->victim))
        give_up("rank %d does not name the victim: %s", rank, result->message);
    char what[600];
    (void)snprintf(what, sizeof what, "on rank %d, '%s'", rank, result->message);
    require_prompt(what, result->learnt - shared->struck, is_victim ? 1 : 2);
}

static void judge(const scenario *plan, const board *shared, int rank)
{
    const outcome *result = &shared->outcomes[rank];
    /* A cut between the ranks of one host leaves their memory, and a rank that is stopped or cut
     * off may already have what it needs for the last round. */
    bool may_finish =
        plan->fault == STOP ? rank == plan->victim : plan->fault == CUT && is_far(plan, rank);
    bool must_fail = plan->phase == COLLECTIVE && !may_finish &&
                     !(plan->fault == CUT && plan->transport == XCCL_TRANSPORT_IPC);
    if (result->status == XCCL_OK && must_fail)
        give_up("rank %d finished without the victim", rank);
    if (result->status != XCCL_OK && !result->message[0])
        give_up("rank %d failed without a message", rank);
    if (result->status == XCCL_TIMED_OUT && plan->timeout == long_timeout)
        give_up("rank %d learnt of it only at its deadline: %s", rank, result->message);
    bool timed_out = false;
    for (int peer = 0; peer < plan->size; peer++)
        timed_out |= shared->outcomes[peer].status == XCCL_TIMED_OUT;
    bool is_announced = plan->fault == KILL || plan->fault == ABORT;
    if (is_announced && shared->struck > 0 && result->status != XCCL_OK && !timed_out)
        judge_news(plan, shared, rank);
    if (shared->struck > 0 || result->status == XCCL_OK || timed_out)
        return;
    give_up("rank %d failed before the fault: %s", rank, result->message);
}

void run_matrix_case(const options *given, long seed)
{
    scenario plan = draw(given, seed);
    describe(&plan, seed);
    prepare_network(given, &plan);
    board *shared = shared_memory(sizeof *shared);
    pid_t ranks[MOST_RANKS] = {0};
    for (int rank = 0; rank < plan.size; rank++) {
        ranks[rank] = fork_child();
        if (ranks[rank] == 0) {
            setpgid(0, 0); /* a stopped member of a group that is orphaned would get SIGHUP */
            play_rank(&plan, shared, rank);
            exit(PASSED);
        }
    }
    await_ranks(&plan, shared, ranks);
    if (given->ib_link && plan.fault == CUT && set_link(given->ib_link, true))
        sleep(2); /* for the ports to come back */

    for (int rank = 0; rank < plan.size; rank++) {
        const outcome *result = &shared->outcomes[rank];
        if (result->ended == 0)
            continue;
        if (given->verbose && shared->struck > 0)
            say("rank %d ended %.2f s after the%s fault: %s %s", rank,
                result->ended - shared->struck, shared->struck_late ? " late" : "",
                xccl_status_name(result->status), result->message);
        judge(&plan, shared, rank);
    }
    if (shared->struck == 0)
        skip("a deadline passed before the fault: the machine is too busy");
}
