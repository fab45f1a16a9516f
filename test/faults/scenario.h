/* One fault in one job. */
#ifndef XCCL_TEST_SCENARIO_H
#define XCCL_TEST_SCENARIO_H

#include "network.h"
#include "work.h"

#include <stdatomic.h>

typedef enum fault { KILL, STOP, ABORT, CUT, FAULTS } fault;
typedef enum phase { SET_UP, COLLECTIVE, TEARDOWN, PHASES } phase;

typedef struct scenario {
    uint64_t seed;
    fault fault;
    phase phase;
    xccl_transport transport;
    int size;
    int victim;
    bool victim_has_neighbour; /* on its host, where there are two hosts */
    /* The fault comes at the victim's allocation or system call of this number in the phase, or at
     * the phase's end; in a collective, this many microseconds after one has begun. */
    int moment;
    double timeout;
    bool gpu;
    network net;
} scenario;

typedef struct outcome {
    xccl_status status;
    phase phase;   /* in which the status came */
    double learnt; /* when a call returned the failure */
    double ended;
    char message[512];
} outcome;

/* Shared by the ranks and their supervisor. */
typedef struct board {
    atomic_int ready;
    _Atomic double struck; /* when; 0 until then */
    bool struck_late;      /* at the phase's end */
    outcome outcomes[MOST_RANKS];
} board;

/* Whether the rank is on the victim's host, where there are two. */
bool is_far(const scenario *plan, int rank);

/* The life of one rank, in a process of its own. */
void play_rank(const scenario *plan, board *shared, int rank);

#endif
