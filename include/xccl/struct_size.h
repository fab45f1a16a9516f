/* Structs that a caller fills start with `size_t struct_size`, so that they can gain fields. Zero
 * the whole struct, as an initialiser does, and set that field to its sizeof. */
#ifndef XCCL_STRUCT_SIZE_H
#define XCCL_STRUCT_SIZE_H

#include <xccl/types.h>

/* Copies such a struct from a caller who may have been built with older or newer headers into
 * `out`, which has `bytes` bytes. Fields that `given` lacks become zero, and all do for NULL. A
 * field that is set, and that `out` lacks, is XCCL_UNSUPPORTED. `type` names the struct in errors.
 * Any thread may call it. */
XCCL_API xccl_status xccl_struct_read(const char *type, const void *given, void *out, size_t bytes);

#endif
