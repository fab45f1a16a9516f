/* The built-in algorithms of one host: their scratch, their kernels, and launching them. */
#ifndef XCCL_COLLECTIVES_BUILTIN_H
#define XCCL_COLLECTIVES_BUILTIN_H

#include "choice.h"

#include <xccl/mailbox.h>
#include <xccl/mesh.h>

typedef struct xccl_builtins {
    xccl_comm *comm;
    xccl_machine machine;
    xccl_capacity capacity;
    xccl_mailbox *mailbox;
    xccl_mesh *mesh;
    xccl_kernel *kernels[XCCL_BUILTINS][XCCL_VARIANTS];
    xccl_kernel *regular[XCCL_BUILTINS][XCCL_VARIANTS]; /* faster where they apply, or NULL */
    xccl_kernel *full[XCCL_BUILTINS][XCCL_VARIANTS]; /* in their place where no thread is spare */
    xccl_kernel *compare;
    xccl_arguments arguments; /* the handles stay; each launch fills in the rest */
} xccl_builtins;

/* All ranks call it, on a zeroed struct. Release that whether or not it succeeds. */
xccl_status xccl_builtins_create(xccl_comm *comm, xccl_builtins *builtins);
void xccl_builtins_release(xccl_builtins *builtins);

/* Queues a valid call of more than 0 elements, on at most `blocks` unless that is 0. `number` names
 * it if it fails. */
xccl_status xccl_builtins_launch(xccl_builtins *builtins, xccl_builtin builtin, uint32_t blocks,
                                 const xccl_call *call, const xccl_signed_call *compared,
                                 uint64_t number);

/* Queues a kernel that only compares the call. */
xccl_status xccl_builtins_compare(xccl_builtins *builtins, const xccl_call *call,
                                  const xccl_signed_call *compared, uint64_t number);

#endif
