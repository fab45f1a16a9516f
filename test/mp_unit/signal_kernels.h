/* Kernels that signal and wait. */
#ifndef XCCL_TEST_SIGNAL_KERNELS_H
#define XCCL_TEST_SIGNAL_KERNELS_H

#include "outcome.h"

typedef enum signal_action {
    SIGNAL_SEND,
    SIGNAL_SEND_RELAXED,
    SIGNAL_WAIT,
    SIGNAL_WAIT_RELAXED,
    SIGNAL_POLL
} signal_action;

/* Every thread makes the one call, and counts what a wait or a poll returned. */
typedef struct signal_arguments {
    xccl_semaphore_handle semaphore;
    signal_action action;
    uint64_t count; /* for SIGNAL_SEND and SIGNAL_WAIT */
    outcome *counts;
} signal_arguments;
extern const xccl_kernel_code signal_kernel;

/* In each round, every thread of a sender puts the round's number in a word of its own and signals.
 * The receiver's one thread takes the signals one by one. It counts one as right if the words vouch
 * for as many, and the count has not gone back. */
typedef struct signal_crowd_arguments {
    xccl_memory_channel_handle channel;
    uint64_t signallers;
    uint64_t rounds;
    bool sends;
    outcome *counts;
} signal_crowd_arguments;
extern const xccl_kernel_code signal_crowd_kernel;

typedef enum signal_barrier { SIGNAL_GRID, SIGNAL_MESH, SIGNAL_BOTH } signal_barrier;

/* In each round every thread writes a word of the mesh's buffer, passes the barrier, and checks a
 * word from each block or rank that the barrier covers. */
typedef struct signal_barrier_arguments {
    xccl_mesh_handle mesh;
    signal_barrier barrier;
    uint32_t first_round;
    uint32_t rounds;
    outcome *counts;
} signal_barrier_arguments;
extern const xccl_kernel_code signal_barrier_kernel;

/* In each round every block sends `words` words to each rank, and counts those it receives. */
typedef struct signal_mailbox_arguments {
    xccl_mailbox_handle mailbox;
    uint32_t words;
    uint32_t first_round;
    uint32_t rounds;
    outcome *counts;
} signal_mailbox_arguments;
extern const xccl_kernel_code signal_mailbox_kernel;

/* Each thread counts what xccl_window_share returned. */
typedef struct signal_window_arguments {
    xccl_mailbox_handle mailbox;
    const xccl_window_table *table;
    xccl_window_place places[2];
    uint64_t shape;
    xccl_window_peers *peers; /* one for each block */
    outcome *counts;
} signal_window_arguments;
extern const xccl_kernel_code signal_window_kernel;

typedef enum signal_stall {
    SIGNAL_STALL_SEMAPHORE,
    SIGNAL_STALL_PACKET,
    SIGNAL_STALL_MAILBOX,
    SIGNAL_STALL_MESH,
    SIGNAL_STALL_GRID,
    SIGNAL_STALLS
} signal_stall;

/* Waits for `peer`, which never comes, and counts a wait that fails as right. Then tries to send it
 * a signal and a packet. */
typedef struct signal_stall_arguments {
    xccl_mesh_handle mesh;
    xccl_mailbox_handle mailbox;
    signal_stall stall;
    int32_t peer;
    outcome *counts;
} signal_stall_arguments;
extern const xccl_kernel_code signal_stall_kernel;

#endif
