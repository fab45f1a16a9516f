/* Rules that say which built-in algorithm takes a call, and on how many blocks.
 *
 * A call goes to the forced algorithm, else to an added one that accepts it, else by the first rule
 * that fits it, else by the built-in choice. Graphs keep what was chosen when they were captured.
 */
#ifndef XCCL_TUNING_H
#define XCCL_TUNING_H

#include <xccl/algorithm.h>

enum {
    XCCL_TUNING_VERSION = 1,    /* of the file */
    XCCL_TUNING_MAX_RULES = 512 /* in a table */
};

/* A rule does not fit a call that its algorithm cannot carry out. */
typedef struct xccl_tuning_rule {
    size_t struct_size;         /* sizeof(xccl_tuning_rule), in every rule */
    xccl_collective collective; /* XCCL_ALLREDUCE to XCCL_SCATTER */
    bool windows;               /* for communicators that have had a window, or for the others */
    uint64_t max_bytes;         /* of one rank's larger buffer */
    const char *algorithm;      /* a built-in one; NULL or "auto" for the built-in choice */
    uint32_t blocks;            /* the most to take, on one host; 0 for xccl_tuning_most_blocks */
} xccl_tuning_rule;

/* Replaces the communicator's table with a copy of `rules`; 0 rules clear it. All ranks call it,
 * between the same calls, and it blocks until all have. If their rules differ, all get
 * XCCL_MISMATCH. After a failure all keep the table that they had. */
XCCL_API xccl_status xccl_tuning_set(xccl_comm *comm, const xccl_tuning_rule *rules, size_t count);

/* xccl_tuning_set with the file's first table for this machine, as XCCL_TUNING does. A file without
 * one changes nothing and is logged. `applied` says which it was, and may be NULL. */
XCCL_API xccl_status xccl_tuning_load(xccl_comm *comm, const char *path, bool *applied);

/* The blocks that the communicator has room for, to which every rule is cut down. 0 for NULL, or
 * without collectives. */
XCCL_API uint32_t xccl_tuning_most_blocks(const xccl_comm *comm);

#endif
