/* The suites of xccl_faults. A case runs in a process of its own, and returns if it has passed. */
#ifndef XCCL_TEST_SUITES_H
#define XCCL_TEST_SUITES_H

#include <xccl/xccl.h>

typedef struct options {
    long first; /* case */
    long cases;
    long jobs;
    long seconds; /* after which no more cases start; 0 for no limit */
    long rounds;
    long stride;
    const char *ib_link; /* of a Soft-RoCE guest; NULL for ipc and tcp */
    bool gpu;
    bool verbose;
} options;

void run_matrix_case(const options *given, long seed);
void run_refusal_case(const options *given, long number);
void run_rounds_case(const options *given, long number);
void run_leaving_case(const options *given, long number);
void run_stranger_case(const options *given, long number);

#endif
