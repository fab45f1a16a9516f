#include "runtime/cuda/library.h"

#include "platform/byte_order.h"
#include "platform/secret.h"

#include <pthread.h>
#include <string.h>

enum { MOST_LIBRARIES = 256 };

/* Known by their contents: the caller may put another image at the same address. */
static struct {
    xccl_secret digest;
    CUlibrary handle;
} libraries[MOST_LIBRARIES];
static size_t library_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* 0 for another kind of image. After the magic number and a version come the sizes of the header
 * and of the rest. */
static size_t fat_binary_bytes(const uint8_t *image)
{
    if (strncmp((const char *)image, "\x50\xed\x55\xba", 4) != 0)
        return 0;
    return xccl_load_little(image + 6, 2) + xccl_load_little(image + 8, 8);
}

xccl_status xccl_library_module(const void *image, CUmodule *out)
{
    size_t bytes = fat_binary_bytes(image);
    if (bytes == 0)
        return XCCL_OK;
    xccl_secret digest = xccl_secret_derive(NULL, image, bytes);

    pthread_mutex_lock(&lock);
    size_t found = 0;
    while (found < library_count && memcmp(&libraries[found].digest, &digest, sizeof digest) != 0)
        found++;
    xccl_status status = XCCL_OK;
    if (found == library_count && found < MOST_LIBRARIES) {
        libraries[found].digest = digest;
        status =
            XCCL_CU(LibraryLoadData, &libraries[found].handle, image, NULL, NULL, 0, NULL, NULL, 0);
        library_count += status == XCCL_OK;
    }
    pthread_mutex_unlock(&lock);
    if (status != XCCL_OK || found == MOST_LIBRARIES)
        return status;
    return XCCL_CU(LibraryGetModule, out, libraries[found].handle);
}
