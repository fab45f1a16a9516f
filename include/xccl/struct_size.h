/* Structs that a caller fills start with `size_t struct_size`, by which the library notices code
 * that was compiled with other headers. Zero the whole struct, as an initialiser does, and set that
 * field to its sizeof. */
#ifndef XCCL_STRUCT_SIZE_H
#define XCCL_STRUCT_SIZE_H

#include <xccl/types.h>

/* Copies such a struct into `out`, which has `bytes` bytes. NULL stands for one whose other fields
 * are zero. A struct_size other than `bytes` is XCCL_INVALID_ARGUMENT. `type` names the struct in
 * errors. Any thread may call it. */
XCCL_API xccl_status xccl_struct_read(const char *type, const void *given, void *out, size_t bytes);

#endif
