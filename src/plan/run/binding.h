/* A plan on one rank of one communicator. */
#ifndef XCCL_PLAN_RUN_BINDING_H
#define XCCL_PLAN_RUN_BINDING_H

#include "../kernels/program.h"
#include "../model.h"

#include <xccl/xccl.h>

/* A binding's kernels: three for sums, one for other reductions, and one for what is rare. */
enum { XCCL_PLAN_SUMS = 3, XCCL_PLAN_KERNELS = 5 };

enum { XCCL_PLAN_NO_BUFFER = XCCL_PLAN_BUFFERS };

/* What this rank has of another, or of itself. */
typedef struct xccl_plan_peer {
    xccl_memory *memories[XCCL_PLAN_BUFFERS];
    /* All channels of one type share a connection. For ports, that orders a flushed transfer before
     * a signal on another channel, over any transport. */
    xccl_connection *connections[XCCL_PLAN_SWITCH];
    uint32_t channels[XCCL_PLAN_SWITCH]; /* that each copy needs; it confirms on the last */
    /* [copies][channels], and then one with which neighbours meet */
    xccl_semaphore **semaphores[XCCL_PLAN_SWITCH];
    uint32_t semaphore_count[XCCL_PLAN_SWITCH];
    bool neighbour; /* one of the two touches the other's scratch */
    bool confirms;  /* see add_confirmation in assemble.c */
} xccl_plan_peer;

/* A port channel joins two memories, so a plan's channel is one for each pair that it uses. */
typedef struct xccl_plan_port {
    xccl_semaphore *semaphore;
    uint8_t local;
    uint8_t remote;
    xccl_port_channel *channel;
    struct xccl_plan_port *next;
} xccl_plan_port;

/* The same on all ranks, apart from `blocks`. */
typedef struct xccl_plan_grid {
    uint32_t blocks; /* of one copy */
    uint32_t threads;
    uint32_t copies;
    uint32_t early_copies; /* that leave room for the next call's blocks; may be 0 */
    uint64_t unit;         /* where copies take slices of a pipeline's passes; else 0 */
} xccl_plan_grid;

struct xccl_plan_binding {
    xccl_comm *comm;
    xccl_plan *plan;
    int32_t rank;
    size_t bytes;
    size_t taken_bytes; /* the latest size that a call was allowed */
    void *proved_sizes; /* besides `bytes`; a tree for tsearch */
    bool staged;        /* its buffers are the library's, and stay as they are after a failure */
    uint64_t odd_bits;  /* the OR of all that operands are placed by, apart from a call's size */
    xccl_pool pool;

    uint8_t *buffers[XCCL_PLAN_BUFFERS]; /* in place, the smaller is NULL */
    size_t buffer_bytes[XCCL_PLAN_BUFFERS];
    xccl_plan_peer *peers;
    xccl_plan_port *ports;
    xccl_window *windows[XCCL_PLAN_BUFFERS];
    xccl_switch_channel *switches[XCCL_PLAN_BUFFERS];
    xccl_switch_channel_handle *switch_handles; /* by buffer, in device memory; or NULL */

    xccl_kernel *kernels[XCCL_PLAN_KERNELS];
    xccl_plan_grid grid;
    uint64_t *counters; /* in device memory: the rank's semaphores and barriers */
    xccl_plan_arguments arguments;

    struct xccl_plan_binding *next; /* of the communicator */
};

/* Zeroed, and released with the binding. Sets the error if it returns NULL. */
void *xccl_binding_allocate(xccl_plan_binding *binding, size_t count, size_t size);

/* xccl_plan_bind. With `staged` buffers, the caller has proved the plan. */
xccl_status xccl_binding_create(xccl_comm *comm, xccl_plan *plan, void *send, void *recv,
                                size_t bytes, bool staged, xccl_plan_binding **out);

/* XCCL_MISMATCH, saying that `what` differs, unless all ranks pass the same digest. All call it. */
xccl_status xccl_plan_compare(xccl_comm *comm, uint64_t digest, const char *what);

/* proved.c */

/* xccl_plan_check, with the plan's name and the size in the message. */
xccl_status xccl_plan_prove(const xccl_plan *plan, size_t bytes, int *sources);

/* Proves the plan at a size up to the bound one, unless an earlier proof covers it. Local. */
xccl_status xccl_binding_prove(xccl_plan_binding *binding, size_t bytes);
void xccl_binding_forget_proofs(xccl_plan_binding *binding);

/* register.c */

/* If XCCL_ALGORITHM waits for a plan of this name, which will not be added, the table chooses. */
void xccl_plan_pass_over(xccl_comm *comm, const char *name);

/* grid.c */

/* Loads the kernels and sizes the grid, or says why the plan cannot run here. All ranks call it. */
xccl_status xccl_binding_fit(xccl_plan_binding *binding);

/* The most blocks that this rank's kernels should take. */
uint32_t xccl_plan_block_budget(const xccl_comm *comm);

/* peers.c */

/* Exchanges the buffers and posts the semaphores. All ranks call it. */
xccl_status xccl_binding_connect(xccl_plan_binding *binding, xccl_tag tag);
void xccl_binding_disconnect(xccl_plan_binding *binding);

/* Where this rank's kernels reach a buffer. */
xccl_status xccl_binding_map(xccl_plan_binding *binding, int32_t rank, uint8_t buffer,
                             uint8_t **out);

/* The handle of a semaphore of `peer`. `local` and `remote` are the buffers of a port's transfer,
 * else XCCL_PLAN_NO_BUFFER. */
xccl_status xccl_binding_link(xccl_plan_binding *binding, xccl_plan_medium medium, int32_t peer,
                              uint32_t semaphore, uint8_t local, uint8_t remote,
                              xccl_plan_link *out);

/* The type of the semaphore with which this rank meets `peer`. */
xccl_plan_medium xccl_binding_meeting_medium(const xccl_plan_binding *binding, int32_t peer);

/* switches.c */

/* False if this rank is sure to do without switch channels. */
bool xccl_binding_may_switch(const xccl_plan_binding *binding);

/* All ranks call the first. */
xccl_status xccl_binding_open_switches(xccl_plan_binding *binding);
void xccl_binding_close_switches(xccl_plan_binding *binding);

/* The channel that stands for `members` operands from `first` on, or NULL. */
const xccl_switch_channel_handle *xccl_binding_switch(const xccl_plan_binding *binding,
                                                      const xccl_plan_operation *operation,
                                                      uint32_t first, uint32_t members);

/* assemble.c */

enum { XCCL_PLAN_COUNTER_WORDS = 8 }; /* for each semaphore or barrier */

/* One block's program, as it grows on the host. */
typedef struct xccl_plan_draft {
    xccl_plan_binding *binding;
    uint32_t copy;
    uint64_t *semaphores; /* of this copy, on the device */
    uint64_t *barriers;
    xccl_status status;
    xccl_plan_step *steps;
    xccl_plan_end *ends;
    xccl_plan_link *links;
    size_t step_count;
    size_t end_count;
    size_t link_count;

    uint32_t first_fences;
    size_t joins_from; /* the first step that a later one may join: none does across a pipeline's
                          edge */

    /* Ends are placed in batches: the first when the block begins, each other one by a step. */
    uint32_t first_places;
    uint32_t batch_end;   /* the open batch's first */
    uint32_t batch_steps; /* up to and with the step that places it; 0 for the first batch */
    bool batch_closed;
} xccl_plan_draft;

/* `number` is one of the grid's `blocks`. */
void xccl_draft_block(xccl_plan_draft *draft, uint32_t number);

/* upload.c */

/* The caller frees `*out`, also after a failure. */
xccl_status xccl_binding_copy_to_device(xccl_plan_binding *binding, const void *image, size_t bytes,
                                        void **out);

/* Puts the programs and the counters on the device, and fills in `arguments`. */
xccl_status xccl_binding_upload(xccl_plan_binding *binding);

#endif
