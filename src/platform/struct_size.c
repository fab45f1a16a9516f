#include "platform/error.h"

#include <xccl/struct_size.h>

#include <string.h>

enum { LARGEST_STRUCT = 4096 }; /* more means that struct_size was never set */

static xccl_status check_size(const char *type, const void *given, size_t given_bytes, size_t bytes)
{
    if (given_bytes < sizeof given_bytes || given_bytes > LARGEST_STRUCT)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "struct_size of the %s is %zu; set it to sizeof(%s)", type, given_bytes,
                         type);
    for (size_t i = bytes; i < given_bytes; i++) {
        if (((const unsigned char *)given)[i] != 0)
            return xccl_fail(XCCL_UNSUPPORTED,
                             "the %s sets a field at byte %zu that this version of xccl lacks; "
                             "use a library as new as the headers",
                             type, i);
    }
    return XCCL_OK;
}

xccl_status xccl_struct_read(const char *type, const void *given, void *out, size_t bytes)
{
    if (!type || !out)
        return xccl_fail_null(__func__, "type or out");
    if (bytes < sizeof bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: %zu bytes have no room for struct_size",
                         __func__, bytes);
    size_t copied = 0;
    if (given) {
        memcpy(&copied, given, sizeof copied);
        xccl_status status = check_size(type, given, copied, bytes);
        if (status != XCCL_OK)
            return status;
        copied = copied < bytes ? copied : bytes;
        memmove(out, given, copied);
    }
    if (copied < bytes)
        memset((char *)out + copied, 0, bytes - copied);
    memcpy(out, &bytes, sizeof bytes);
    return XCCL_OK;
}
