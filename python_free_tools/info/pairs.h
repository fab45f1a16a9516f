/* Tests each pair of ranks in a communicator of its own, so that one bad link spoils no other. */
#ifndef XCCL_TOOL_INFO_PAIRS_H
#define XCCL_TOOL_INFO_PAIRS_H

#include "survey.h"

typedef struct xccl_pair_result {
    xccl_transport transport;
    float microseconds; /* of a word and its signal, one way; negative if the test failed */
} xccl_pair_result;

/* A round-robin tournament: in `size` rounds every two ranks meet once. A rank that gets itself
 * sits the round out. */
static inline int xccl_pairs_opponent(int rank, int size, int round)
{
    return (round + size - rank) % size;
}

/* Fills row[peer] for each other rank, and notes among the faults why a pair failed. All ranks call
 * it. It fails only if `comm` itself does. */
xccl_status xccl_pairs_test(xccl_comm *comm, xccl_survey *survey, xccl_pair_result *row);

#endif
