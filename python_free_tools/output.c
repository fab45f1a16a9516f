#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xccl/error.h>

xccl_status xccl_output_share(size_t bytes, void **out)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for the results: %s", strerror(errno));
    *out = memory;
    return XCCL_OK;
}

static xccl_status refuse(const char *path, int error)
{
    return xccl_fail(XCCL_SYSTEM_ERROR, "cannot write '%s': %s", path, strerror(error));
}

xccl_status xccl_output_check(const char *path)
{
    struct stat about;
    if (stat(path, &about) == 0) {
        if (S_ISDIR(about.st_mode))
            return refuse(path, EISDIR);
        return access(path, W_OK) == 0 ? XCCL_OK : refuse(path, errno);
    }
    if (errno != ENOENT || !path[0] || path[strlen(path) - 1] == '/')
        return refuse(path, errno);
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK | X_OK) == 0 ? XCCL_OK : refuse(path, errno);
}

/* Opens a file beside `path` that can take its place. NULL unless that is a regular file with one
 * name, in a folder that can be written. */
static FILE *open_successor(const char *path, char successor[PATH_MAX])
{
    struct stat old;
    if (lstat(path, &old) != 0 || !S_ISREG(old.st_mode) || old.st_nlink != 1 ||
        snprintf(successor, PATH_MAX, "%s.XXXXXX", path) >= PATH_MAX)
        return NULL;
    int descriptor = mkostemp(successor, O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    FILE *stream =
        fchmod(descriptor, old.st_mode & ACCESSPERMS) == 0 ? fdopen(descriptor, "w") : NULL;
    if (!stream) {
        close(descriptor);
        unlink(successor);
    }
    return stream;
}

xccl_status xccl_output_write(const char *path, void (*print)(FILE *stream, const void *content),
                              const void *content)
{
    char successor[PATH_MAX];
    FILE *stream = open_successor(path, successor);
    bool replaces = stream != NULL;
    if (!replaces)
        stream = fopen(path, "we");
    if (!stream)
        return refuse(path, errno);
    print(stream, content);
    bool lost = ferror(stream);
    if (fclose(stream) == 0 && !lost && (!replaces || rename(successor, path) == 0))
        return XCCL_OK;
    xccl_status status = refuse(path, errno);
    if (replaces)
        unlink(successor);
    return status;
}
