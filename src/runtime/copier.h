/* A copier moves bytes and updates counters from the CPU, in the order of its calls: what an
 * operation writes is seen only after what the earlier ones wrote. It takes any memory of this
 * process, imported memory too. Operations end without further calls, and wait for no stream of
 * the application's.
 *
 * One thread uses a copier at a time. Every call is allowed during a capture, and not captured. */
#ifndef XCCL_RUNTIME_COPIER_H
#define XCCL_RUNTIME_COPIER_H

#include <xccl/device.h>

typedef struct xccl_copier xccl_copier;

/* A point in a copier's order. Tickets grow; 0 is always done. */
typedef uint64_t xccl_ticket;

/* Does ahead of time what is slow about the first copy to or from `pointer`, such as making a CUDA
 * context. Says whether such copies go on whatever CUDA call the application is in. */
bool xccl_copier_prepare(xccl_device *device, const void *pointer);

/* Keeps the device open. Which CUDA context does the work is the copier's own affair. */
xccl_status xccl_copier_create(xccl_device *device, xccl_copier **out);

/* Lets the queued operations end first. Takes NULL. */
void xccl_copier_destroy(xccl_copier *copier);

xccl_status xccl_copier_copy(xccl_copier *copier, void *to, const void *from, size_t bytes);

/* Writes the low 4 or 8 bytes of `data` to a place aligned to that, sooner than a copy would. */
xccl_status xccl_copier_write_word(xccl_copier *copier, void *to, uint64_t data, size_t bytes);

/* Adds to an aligned word with release order, atomically against the adds of all copiers on the
 * host. On GPU memory that takes a kernel, so on another GPU's it needs native atomics. */
xccl_status xccl_copier_add(xccl_copier *copier, uint64_t *word, uint64_t value);

/* A ticket that is done once all operations so far have ended. */
xccl_status xccl_copier_mark(xccl_copier *copier, xccl_ticket *out);

/* Does not wait. Fails if the GPU has failed, since the ticket would never be done. */
xccl_status xccl_copier_poll(xccl_copier *copier, xccl_ticket ticket, bool *done);

/* An add with release order, done by this thread on host memory. */
void xccl_add_to_word(uint64_t *word, uint64_t value);

/* A copy by this thread in which no aligned word of `to` is ever seen half written. */
void xccl_land_words(void *to, const void *from, size_t bytes);

#endif
