/* A kernel's failure in words. Pure. */
#ifndef XCCL_PLATFORM_FAILURE_TEXT_H
#define XCCL_PLATFORM_FAILURE_TEXT_H

#include <xccl/handles.h>

/* A failed wait or transfer of `rank`. */
void xccl_failure_describe(const xccl_device_failure *failure, int rank, double timeout_seconds,
                           char *out, size_t capacity);

/* A failure in XCCL_IN_COMPARISON, with the calls of `rank` and its peer. */
void xccl_failure_describe_comparison(const xccl_device_failure *failure, int rank,
                                      const xccl_call_text calls[2], char *out, size_t capacity);

/* A wait of `rank` for a peer that is known to be dead. */
void xccl_failure_describe_death(const xccl_device_failure *wait, int rank, char *out,
                                 size_t capacity);

/* A failure in XCCL_IN_SIGNATURE, with the signatures of `rank` and its peer. */
void xccl_failure_describe_signatures(const xccl_device_failure *failure, int rank,
                                      const xccl_call_signature signatures[2], char *out,
                                      size_t capacity);

/* What was waited for, without the outcome. False if the failure did not end a wait. */
bool xccl_failure_describe_wait(const xccl_device_failure *wait, char *out, size_t capacity);

#endif
