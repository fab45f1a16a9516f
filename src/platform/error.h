/* What the library's own layers add to xccl/error.h. */
#ifndef XCCL_PLATFORM_ERROR_H
#define XCCL_PLATFORM_ERROR_H

#include <xccl/error.h>

enum { XCCL_ERROR_CAPACITY = 1024 }; /* holds any message and its terminator */

/* xccl_fail with ": " and the words for `error`, an errno value, after the message. The status is
 * XCCL_NO_MEMORY for ENOMEM, else XCCL_SYSTEM_ERROR. Keeps errno. */
xccl_status xccl_fail_errno(int error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The error for an argument of `function` that is NULL. */
static inline xccl_status xccl_fail_null(const char *function, const char *argument)
{
    xccl_fail(XCCL_INVALID_ARGUMENT, "%s: %s is NULL", function, argument);
    return XCCL_INVALID_ARGUMENT;
}

/* This thread's message, put aside during clean-up that may fail too. */
typedef struct xccl_saved_error {
    char message[XCCL_ERROR_CAPACITY];
} xccl_saved_error;

void xccl_error_save(xccl_saved_error *out);
void xccl_error_restore(const xccl_saved_error *saved);

/* Refuses a forked child the use of its parent's `object`. */
static inline xccl_status xccl_fail_inherited(const char *object)
{
    xccl_fail(XCCL_INVALID_USAGE,
              "this %s belongs to the process that forked this one; a child must make its own",
              object);
    return XCCL_INVALID_USAGE;
}

#endif
