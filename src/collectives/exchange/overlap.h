/* Sends and receives of one group whose buffers overlap.
 *
 * They progress together, so a receive could overwrite bytes that a send has yet to read. Such a
 * receive is staged: it lands in memory of the library's, and is copied to its buffer once all
 * messages have moved. */
#ifndef XCCL_EXCHANGE_OVERLAP_H
#define XCCL_EXCHANGE_OVERLAP_H

#include "exchange.h"

/* Takes all transfers of a group, each communicator's from xccl_transfers_prepare. Sets `buffer` in
 * those that need staging, and refuses overlaps that staging cannot mend. */
xccl_status xccl_transfers_find_overlaps(xccl_transfer *transfers, size_t count);

/* Points one communicator's receives that have a `buffer` at staging memory. */
xccl_status xccl_transfers_stage(xccl_exchange *exchange, xccl_transfer *transfers, size_t count);

/* Queues the copies from staging memory to the buffers, in call order. */
xccl_status xccl_transfers_unstage(const xccl_exchange *exchange, const xccl_transfer *transfers,
                                   size_t count, xccl_stream stream);

#endif
