/* What the host tells the kernels of sends, receives and all-to-all-v, and how both share a message
 * among lanes. */
#ifndef XCCL_EXCHANGE_KERNELS_ARGUMENTS_H
#define XCCL_EXCHANGE_KERNELS_ARGUMENTS_H

#include "../../kernels/arguments.h"

#include <xccl/device/copy.h>

enum {
    XCCL_LAUNCH_MESSAGES = 96, /* the most in a launch's arguments, which stay under 4 KiB */
    XCCL_SMALL_MESSAGES = 16,
    XCCL_SMALL_BLOCKS = 64,
    XCCL_QUICK_RUN = 32, /* words */
    XCCL_NO_MESSAGE = 0, /* none follows the first */
    XCCL_TO_SELF = -1
};

/* A lane takes a multiple of this. All-to-all-v opens every lane anyway, so it cuts finer. */
enum { XCCL_MESSAGE_GRAIN = 2048, XCCL_ALLTOALLV_GRAIN = 256 };

/* Lane l carries bytes [l * share, (l + 1) * share) of a message. */
XCCL_INLINE uint64_t xccl_lane_share(uint64_t bytes, uint32_t lanes, uint32_t grain)
{
    return xccl_min(((bytes + grain - 1) / grain + lanes - 1) / lanes * grain, bytes);
}

/* Whether each lane's share travels as the words of one slot. */
XCCL_INLINE bool xccl_share_is_small(uint64_t share, const xccl_pipe_shape *shape)
{
    return share <= 8 * (uint64_t)shape->words;
}

/* A send has no `to`, and a receive no `from`. */
typedef struct xccl_message {
    const uint8_t *from;
    uint8_t *to;
    uint64_t bytes;
    int32_t pipe;  /* an entry of xccl_pipes_table, or XCCL_TO_SELF */
    uint32_t next; /* on the same pipe, or XCCL_NO_MESSAGE */
} xccl_message;

/* What a kernel needs to say which call failed. */
typedef struct xccl_call_name {
    xccl_context *context;
    uint64_t number;
    char label[16];
} xccl_call_name;

/* A list of messages, which begins with the first of each pipe. */
typedef struct xccl_list_head {
    xccl_call_name name;
    const xccl_pipe_handle *pipes;
    uint32_t count;
    uint32_t strands;       /* how many begin it */
    uint32_t block_strands; /* that many for each lane that a block serves */
    uint32_t crew_shift;    /* 2^this threads move the words of a message */
    bool flushes;           /* see flush_strands */
} xccl_list_head;

typedef struct xccl_short_list_arguments {
    xccl_list_head head;
    xccl_message messages[XCCL_LAUNCH_MESSAGES];
} xccl_short_list_arguments;

typedef struct xccl_long_list_arguments {
    xccl_list_head head;
    const xccl_message *messages;
    uint8_t *strands; /* of all blocks; NULL where they fit in shared memory */
} xccl_long_list_arguments;

/* A piece of a long list, on its way to device memory. */
typedef struct xccl_piece_arguments {
    xccl_message *to;
    uint32_t count;
    xccl_message messages[XCCL_LAUNCH_MESSAGES];
} xccl_piece_arguments;

/* A staged receive, on its way to the caller's buffer. */
typedef struct xccl_unstage_arguments {
    xccl_context *context;
    void *to;
    const void *from;
    uint64_t bytes;
} xccl_unstage_arguments;

typedef struct xccl_small_message {
    xccl_message message;
    uint64_t share;
    xccl_pipe_handle pipe;
} xccl_small_message;

typedef struct xccl_small_arguments {
    xccl_call_name name;
    struct {
        uint8_t message;
        uint8_t lane;
    } blocks[XCCL_SMALL_BLOCKS];
    xccl_small_message messages[XCCL_SMALL_MESSAGES];
} xccl_small_arguments;

typedef struct xccl_alltoallv_arguments {
    xccl_call_name name;
    const xccl_pipe_handle *pipes;
    const uint8_t *send;
    uint8_t *recv;
    const uint64_t *send_counts;
    const uint64_t *send_offsets;
    const uint64_t *recv_offsets;
    uint64_t *received_counts;
    uint64_t *received_offsets;
    uint64_t row_bytes;
    uint64_t send_capacity;
    uint64_t recv_capacity;
    uint32_t rank;
    uint32_t size;
    uint32_t crew_shift;
    uint32_t lanes;
    uint32_t quick_blocks; /* that try the mailbox; 0 where it is not used */
    uint32_t quick_words;  /* of each, that carry data */
    uint64_t quick_rows;   /* that fit in those of all */
    uint64_t *verdicts;    /* [lanes] zero between calls */
    xccl_signed_call compared;
    xccl_mailbox_handle mailbox;
    bool flushes; /* see flush_strands */
} xccl_alltoallv_arguments;

/* A block's work on one lane of one pipe. It lies in shared memory, with a copy of the handle,
 * because every acquiring load empties the cache. */
typedef struct xccl_strand {
    xccl_pipe_handle pipe;
    uint64_t count;
    uint64_t note; /* of each of the message's slots */
    uint64_t left; /* of this lane's share */
    union {
        const uint8_t *from;
        uint8_t *to;
    } at;
    uint64_t row;  /* all-to-all-v: the first row of the message */
    uint64_t rows; /* and how many */
    uint32_t next;
    uint32_t beyond; /* its lane is the block's number plus this */
    bool sends;
    bool small;
    bool active;
    bool ready;
} xccl_strand;

/* The shared memory of each: all strands come first, then a move for each. */
enum { XCCL_STRAND_BYTES = sizeof(xccl_strand) + sizeof(xccl_move) };

#endif
