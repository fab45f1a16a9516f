#include "runtime/headers.h"

#include <xccl/error.h>
#include <xccl/headers_mark.h>
#include <xccl/kernel.h>
#include <xccl/version.h>

#include <stdatomic.h>
#include <stdio.h>

static atomic_flag claimed = ATOMIC_FLAG_INIT;
static atomic_bool found; /* set once `stale_source` is written */
static char stale_source[256];

xccl_status xccl_headers_refuse(const char *what, const char *name)
{
    return xccl_fail(XCCL_MISMATCH,
                     "%s %s was compiled with other headers than those of this library (xccl %s); "
                     "compile it again",
                     what, name, xccl_version());
}

bool xccl_headers_match(uint64_t mark)
{
    return mark == XCCL_HEADERS_MARK || mark == XCCL_HEADERS_SIZES;
}

void xccl_headers_announce(uint64_t mark, const char *source)
{
    if (xccl_headers_match(mark) || atomic_flag_test_and_set(&claimed))
        return;
    (void)snprintf(stale_source, sizeof stale_source, "%s", source ? source : "of a kernel");
    atomic_store(&found, true);
}

xccl_status xccl_headers_check_announced(void)
{
    return atomic_load(&found) ? xccl_headers_refuse("the CUDA source", stale_source) : XCCL_OK;
}
