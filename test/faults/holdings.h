/* What this process holds, and could leak. */
#ifndef XCCL_TEST_HOLDINGS_H
#define XCCL_TEST_HOLDINGS_H

typedef struct holdings {
    long allocations;
    long descriptors;
    long threads;
    long shared_mappings;
    long mapped_bytes;
    long driver_objects;
    long gpu_bytes; /* of all processes */
} holdings;

holdings count_holdings(void);

/* Gives ending threads a moment. NULL if nothing has grown, else what has; the text is static. */
const char *await_holdings(const holdings *before);

#endif
