/* How an example ends: at the first call that fails, or with a verdict on its results. */
#ifndef EXAMPLES_CHECK_H
#define EXAMPLES_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include <xccl/xccl.h>

/* The other ranks see this one exit, and fail with its number rather than wait for it. */
static inline void check(xccl_status status)
{
    if (status != XCCL_OK) {
        fprintf(stderr, "%s\n", xccl_last_error());
        exit(1);
    }
}

/* Returns the exit status. */
static inline int verdict(int rank, int checked, int wrong)
{
    printf("rank %d checked %d numbers, %d wrong\n", rank, checked, wrong);
    return wrong != 0;
}

#endif
