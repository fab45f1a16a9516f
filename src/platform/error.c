#include "platform/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[XCCL_ERROR_CAPACITY];

const char *xccl_last_error(void)
{
    return message;
}

void xccl_error_save(xccl_saved_error *out)
{
    memcpy(out->message, message, strlen(message) + 1);
}

void xccl_error_restore(const xccl_saved_error *saved)
{
    memcpy(message, saved->message, strlen(saved->message) + 1);
}

const char *xccl_status_name(xccl_status status)
{
    static const char *const names[] = {
        [XCCL_OK] = "success",
        [XCCL_INVALID_ARGUMENT] = "invalid argument",
        [XCCL_INVALID_USAGE] = "invalid usage",
        [XCCL_UNSUPPORTED] = "unsupported",
        [XCCL_NO_MEMORY] = "out of memory",
        [XCCL_SYSTEM_ERROR] = "system error",
        [XCCL_CUDA_ERROR] = "CUDA error",
        [XCCL_NETWORK_ERROR] = "network error",
        [XCCL_TIMED_OUT] = "timed out",
        [XCCL_ABORTED] = "aborted",
        [XCCL_PEER_FAILED] = "peer failed",
        [XCCL_MISMATCH] = "ranks disagree",
        [XCCL_OUT_OF_RANGE] = "out of range",
        [XCCL_OVERFLOW] = "overflow",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

xccl_status xccl_fail(xccl_status status, const char *format, ...)
{
    int saved_errno = errno;
    char text[XCCL_ERROR_CAPACITY]; /* an argument may be the message itself */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format ? format : "no cause was given", arguments);
    va_end(arguments);

    memcpy(message, text, strlen(text) + 1);
    xccl_log(XCCL_LOG_DEBUG, "%s: %s", xccl_status_name(status), text);
    errno = saved_errno;
    return status;
}

static const char *way_out(int error)
{
    return error == EMFILE ? "; raise the limit with ulimit -n" : "";
}

xccl_status xccl_fail_errno(int error, const char *format, ...)
{
    char text[XCCL_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char words[128];
    return xccl_fail(error == ENOMEM ? XCCL_NO_MEMORY : XCCL_SYSTEM_ERROR, "%s: %s%s", text,
                     strerror_r(error, words, sizeof words), way_out(error));
}
