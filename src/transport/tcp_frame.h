/* What travels on a tcp socket, and how a write is spread over sockets. All of it is pure.
 *
 *   byte 0   magic          bytes  8-15  after      bytes 24-31  offset
 *   byte 1   verb           bytes 16-23  region     bytes 32-39  amount
 *
 * Bytes 2 to 7 are zero, numbers are little-endian, and a write's bytes follow its header. */
#ifndef XCCL_TRANSPORT_TCP_FRAME_H
#define XCCL_TRANSPORT_TCP_FRAME_H

#include "platform/address.h"
#include "transport/transport.h"

enum {
    XCCL_TCP_MAGIC = 1,
    XCCL_TCP_HEADER_BYTES = 40,
    XCCL_TCP_MOST_STRIPES = 8,
    /* Socket 0 carries adds and small writes, and the others, the stripes, carry large writes. */
    XCCL_TCP_MOST_SOCKETS = 1 + XCCL_TCP_MOST_STRIPES,
    XCCL_TCP_LEAST_STRIPE_BYTES = 64 << 10,
    /* Up to here, waking the stripes' threads takes longer than sending from host memory. */
    XCCL_TCP_MOST_UNSTRIPED_BYTES = 256 << 10
};

typedef enum xccl_tcp_verb {
    XCCL_TCP_WRITE = 1,       /* no aligned word is ever seen half written */
    XCCL_TCP_WRITE_PLAIN = 2, /* nobody looks before a later add */
    XCCL_TCP_ADD = 3
} xccl_tcp_verb;

typedef struct xccl_tcp_frame {
    xccl_tcp_verb verb;
    /* How many of the sender's frames, on all sockets, land first. The parts of one write have the
     * same number, so they land side by side. */
    uint64_t after;
    uint64_t region;
    uint64_t offset;
    uint64_t amount; /* the bytes that follow, or the value to add */
} xccl_tcp_frame;

void xccl_tcp_frame_encode(const xccl_tcp_frame *frame, uint8_t out[XCCL_TCP_HEADER_BYTES]);
xccl_status xccl_tcp_frame_decode(const uint8_t header[XCCL_TCP_HEADER_BYTES], xccl_tcp_frame *out);

/* Whether the frame may land in `range`, which is NULL if its region is not registered. */
xccl_status xccl_tcp_frame_check(const xccl_tcp_frame *frame, const xccl_range *range);

/* A peer's range, as its key names it. */
typedef struct xccl_tcp_target {
    uint64_t region;
    uint8_t phase; /* its address modulo 8 */
} xccl_tcp_target;

void xccl_tcp_key_encode(const xccl_tcp_target *target, xccl_blob *out);
xccl_status xccl_tcp_key_decode(const xccl_blob *key, xccl_tcp_target *out);

/* Where a rank listens. */
void xccl_tcp_address_encode(const xccl_address *address, xccl_blob *out);
xccl_status xccl_tcp_address_decode(const xccl_blob *blob, xccl_address *out);

/* Into how many parts a write is cut: from 1 to `stripes`. */
int xccl_tcp_count_parts(uint64_t bytes, int stripes);

/* Where a part starts in a write to `address`; `bytes` for part `parts`. No cut divides a word. */
uint64_t xccl_tcp_part_start(uint64_t address, uint64_t bytes, int parts, int part);

/* What a caller tells the gate of itself. */
static inline uint64_t xccl_tcp_label(int rank, int socket_number)
{
    return (uint64_t)rank * XCCL_TCP_MOST_SOCKETS + (uint64_t)socket_number;
}

/* The secret of one rank's gate, so that a port that has changed hands lets nobody in. */
xccl_secret xccl_tcp_secret(const xccl_secret *job, int rank);

#endif
