/* What ranks and the registrar say to each other after the handshake. Numbers are little-endian.
 * All functions are pure, and the decoders take any bytes. */
#ifndef XCCL_BOOTSTRAP_WIRE_H
#define XCCL_BOOTSTRAP_WIRE_H

#include "platform/address.h"
#include "platform/secret.h"

enum {
    XCCL_WIRE_HEADER_BYTES = 16, /* kind:4 bytes:4 tag:8 */
    XCCL_WIRE_ADDRESS_BYTES = 24,
    XCCL_WIRE_CHECK_IN_BYTES = 12 + XCCL_WIRE_ADDRESS_BYTES,
    XCCL_WIRE_WELCOME_BYTES = XCCL_SECRET_BYTES + 4 + XCCL_WIRE_ADDRESS_BYTES,
    XCCL_WIRE_NOTICE_FIXED_BYTES = 8,
    XCCL_NOTICE_TEXT_CAPACITY = 1024,
    XCCL_WIRE_NOTICE_CAPACITY = XCCL_WIRE_NOTICE_FIXED_BYTES + XCCL_NOTICE_TEXT_CAPACITY - 1
};

typedef enum xccl_frame_kind {
    XCCL_FRAME_MESSAGE = 1,  /* a user's bytes, under the tag */
    XCCL_FRAME_NOTICE = 2,   /* flooded over all links */
    XCCL_FRAME_CHECK_IN = 3, /* to the registrar; the tag is the rank's source digest */
    XCCL_FRAME_WELCOME = 4,  /* its answer */
    XCCL_FRAME_DETACH = 5,   /* to the registrar: I now hear from my parent */
    XCCL_FRAME_TABLE = 6     /* every rank's address, down the tree */
} xccl_frame_kind;

typedef struct xccl_frame {
    xccl_frame_kind kind;
    uint64_t tag;
    const uint8_t *payload;
    size_t bytes;
} xccl_frame;

typedef struct xccl_check_in {
    int rank;
    int size;
    uint32_t milliseconds; /* that the rank will still wait; UINT32_MAX for no limit */
    xccl_address address;
} xccl_check_in;

typedef struct xccl_welcome {
    xccl_secret nonce; /* sets this bootstrap apart from others with the same token */
    int parent;        /* -1 for the first to arrive */
    xccl_address parent_address;
} xccl_welcome;

/* Each is a bit, so that a rank's history is one word. */
typedef enum xccl_notice_kind {
    XCCL_NOTICE_DIED = 1,
    XCCL_NOTICE_FAILED = 2,
    XCCL_NOTICE_LEFT = 4,
    XCCL_NOTICE_UNREACHABLE = 8, /* nothing listens at its address: it may have left or died */
    XCCL_NOTICE_REFUSAL = 16     /* the registrar calls the meeting off; the rank is 0 */
} xccl_notice_kind;

typedef struct xccl_notice {
    int rank;
    xccl_notice_kind kind;
    xccl_status status;
    char text[XCCL_NOTICE_TEXT_CAPACITY];
} xccl_notice;

void xccl_wire_encode_header(const xccl_frame *frame, uint8_t out[XCCL_WIRE_HEADER_BYTES]);
void xccl_wire_encode_address(const xccl_address *address, uint8_t out[XCCL_WIRE_ADDRESS_BYTES]);
void xccl_wire_encode_check_in(const xccl_check_in *check_in,
                               uint8_t out[XCCL_WIRE_CHECK_IN_BYTES]);
void xccl_wire_encode_welcome(const xccl_welcome *welcome, uint8_t out[XCCL_WIRE_WELCOME_BYTES]);
size_t xccl_wire_encode_notice(const xccl_notice *notice, uint8_t out[XCCL_WIRE_NOTICE_CAPACITY]);

/* False for bytes that no rank would send. `size` is the number of ranks. */

/* Checks the length against the kind, and leaves the payload NULL. */
bool xccl_wire_decode_header(const uint8_t in[XCCL_WIRE_HEADER_BYTES], xccl_frame *out);
bool xccl_wire_decode_address(const uint8_t in[XCCL_WIRE_ADDRESS_BYTES], xccl_address *out);
bool xccl_wire_decode_check_in(const uint8_t *in, size_t bytes, xccl_check_in *out);
bool xccl_wire_decode_welcome(const uint8_t *in, size_t bytes, int size, xccl_welcome *out);
bool xccl_wire_decode_notice(const uint8_t *in, size_t bytes, int size, xccl_notice *out);

/* Whether the bytes are one address for each rank. */
bool xccl_wire_is_table(const uint8_t *in, size_t bytes, int size);

#endif
