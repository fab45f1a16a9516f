/* Refuses kernels that were compiled with other headers than the library. Their inline code would
 * read handles, and talk to peers, in another way. */
#ifndef XCCL_RUNTIME_HEADERS_H
#define XCCL_RUNTIME_HEADERS_H

#include <xccl/types.h>

bool xccl_headers_match(uint64_t mark);

/* Returns XCCL_MISMATCH, with a message such as "the kernel NAME was compiled with ...". */
xccl_status xccl_headers_refuse(const char *what, const char *name);

/* Fails once a CUDA source of this process has announced other headers. */
xccl_status xccl_headers_check_announced(void);

#endif
