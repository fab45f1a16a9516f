/* Names the source code that this library was built from. Ranks must share it, so what they tell
 * each other needs no version of its own. Compilers and build options do not count. */
#ifndef XCCL_PLATFORM_SOURCE_DIGEST_H
#define XCCL_PLATFORM_SOURCE_DIGEST_H

#include <stdint.h>

/* Defined in a file that cmake/digests.cmake writes. */
extern const uint64_t xccl_source_digest;

#endif
