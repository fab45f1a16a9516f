/* Memory that the peers of a failed communicator may still write.
 *
 * A peer that was stopped in the middle of a call finishes its stores when it runs again, and its
 * mapping cannot be revoked. So a communicator notes what it exposes to the other ranks of its
 * host, its writers. When it fails, those ranges are in quarantine for the whole process, until no
 * writer is left. A writer listens at a Unix address for as long as it maps anything of the
 * communicator, so its death or its destroy shows without its help, and without a descriptor on
 * this side.
 *
 * Any thread may call these. */
#ifndef XCCL_RUNTIME_QUARANTINE_H
#define XCCL_RUNTIME_QUARANTINE_H

#include "platform/address.h"

/* One communicator's writers and exposed ranges. */
typedef struct xccl_quarantine xccl_quarantine;
typedef struct xccl_exposure xccl_exposure;

xccl_status xccl_quarantine_create(xccl_quarantine **out);

/* The communicator has gone. A quarantine that has begun lives on until it ends. Takes NULL. */
void xccl_quarantine_abandon(xccl_quarantine *quarantine);

/* Takes fewer than XCCL_MAX_LOCAL_RANKS, before the first range is exposed. A writer on another
 * machine has no address, and stays until it is cleared. */
void xccl_quarantine_add_writer(xccl_quarantine *quarantine, int rank, const xccl_address *address);

/* `rank` has said that it writes no more. It need not be a writer. */
void xccl_quarantine_clear_writer(xccl_quarantine *quarantine, int rank);

/* The same, if it is a writer without an address. */
void xccl_quarantine_clear_far_writer(xccl_quarantine *quarantine, int rank);

/* The communicator has failed. May be repeated. */
void xccl_quarantine_begin(xccl_quarantine *quarantine);

/* Without either, only the writers reach the range, and only by asking this process. */
enum {
    XCCL_EXPOSED_BY_MAPPING = 1, /* the writers reach it even after the exposure has ended */
    XCCL_EXPOSED_TO_NETWORK = 2  /* ranks of other hosts reach it until then */
};

xccl_status xccl_exposure_create(xccl_quarantine *quarantine, const void *pointer, size_t bytes,
                                 uint32_t ways, xccl_exposure **out);

/* Ends the exposure, but leaves a mapped range in a quarantine that has begun. Takes NULL. */
void xccl_exposure_destroy(xccl_exposure *exposure);

/* Forgets the ranges in an allocation that xccl_free is about to release. Peers keep its pages to
 * themselves, so whatever gets its addresses next is out of their reach. */
void xccl_quarantine_forget(const void *pointer, size_t bytes);

#endif
