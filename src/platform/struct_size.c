#include "platform/error.h"

#include <xccl/struct_size.h>

#include <string.h>

xccl_status xccl_struct_read(const char *type, const void *given, void *out, size_t bytes)
{
    if (!type || !out)
        return xccl_fail_null(__func__, "type or out");
    if (bytes < sizeof bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: %zu bytes have no room for struct_size",
                         __func__, bytes);
    if (!given) {
        memset(out, 0, bytes);
        memcpy(out, &bytes, sizeof bytes);
        return XCCL_OK;
    }
    size_t given_bytes;
    memcpy(&given_bytes, given, sizeof given_bytes);
    if (given_bytes != bytes)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "struct_size of the %s is %zu, not %zu; set it to sizeof(%s), and compile "
                         "with the headers of this library",
                         type, given_bytes, bytes, type);
    memmove(out, given, bytes);
    return XCCL_OK;
}
