/* From a file or from bytes to JSON text that is safe to parse. Needs no jansson. */
#ifndef XCCL_JSON_TEXT_H
#define XCCL_JSON_TEXT_H

#include <xccl/types.h>

typedef struct xccl_json_format {
    const char *name; /* for messages: "plan" */
    size_t most_bytes;
    int most_depth;
} xccl_json_format;

/* The caller frees `*text`. */
xccl_status xccl_json_load_text(const xccl_json_format *format, const char *path, char **text,
                                size_t *bytes);

/* Checks size, encoding and depth, and steps over a byte order mark. */
xccl_status xccl_json_check_text(const xccl_json_format *format, const char **text, size_t *bytes);

/* Sets the error of a reading that has run out of memory. */
xccl_status xccl_json_lack_memory(void);

/* Words to follow a parser's complaint about what ends at `position`, where that is a usual slip;
 * else "". */
const char *xccl_json_advice(const char *text, size_t bytes, size_t position);

#endif
