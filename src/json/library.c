#include "library.h"

#include <xccl/error.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static xccl_jansson functions;
static bool complete;
static char why_not[256]; /* the loader's words */

static bool find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static void open_library(void)
{
    void *library = dlopen("libjansson.so.4", RTLD_NOW | RTLD_LOCAL);
    complete = library != NULL;
#define FIND(name) complete = complete && find(library, "json_" #name, &functions.name);
    XCCL_JANSSON_FUNCTIONS(FIND)
    const char *words = complete ? NULL : dlerror();
    snprintf(why_not, sizeof why_not, "%s", words ? words : "");
}

xccl_status xccl_jansson_open(const xccl_jansson **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    if (!complete)
        return xccl_fail(
            XCCL_UNSUPPORTED,
            "reading JSON needs jansson (Debian: libjansson4), which cannot be loaded: %s",
            why_not);
    *out = &functions;
    return XCCL_OK;
}
