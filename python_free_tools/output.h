/* A file that a command writes at its end, from what its jobs have found. */
#ifndef XCCL_TOOL_OUTPUT_H
#define XCCL_TOOL_OUTPUT_H

#include <stdio.h>

#include <xccl/types.h>

/* Zeroed memory that this process shares with the ranks that it will start, until it exits. */
xccl_status xccl_output_share(size_t bytes, void **out);

/* Whether the file could be written, so that a wrong path shows before the measuring. */
xccl_status xccl_output_check(const char *path);

/* A regular file that was there stays whole until the new one is. */
xccl_status xccl_output_write(const char *path, void (*print)(FILE *stream, const void *content),
                              const void *content);

#endif
