#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

xccl_driver xccl_cu;

static PFN_cuGetProcAddress_v12000 find;
static bool library_found;
static char obstacle[256];

static const struct {
    const char *name;
    int version;
    size_t offset;
} calls[] = {
#define CALL_ROW(name, version) {"cu" #name, version, offsetof(xccl_driver, name)},
    XCCL_DRIVER_CALLS(CALL_ROW)
#undef CALL_ROW
};

bool xccl_driver_find(const char *name, int version, void *out)
{
    CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SUCCESS;
    void *symbol = NULL;
    CUresult result = find(name, &symbol, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &outcome);
    if (result == CUDA_ERROR_STUB_LIBRARY)
        library_found = false;
    if (result != CUDA_SUCCESS || !symbol)
        return false;
    memcpy(out, (const void *)&symbol, sizeof symbol);
    return true;
}

/* The name of the first call that the driver lacks, or NULL. */
static const char *find_calls(void *library)
{
    void *symbol = dlsym(library, "cuGetProcAddress_v2");
    if (!symbol)
        return "cuGetProcAddress_v2";
    memcpy((void *)&find, (const void *)&symbol, sizeof symbol);

    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (!xccl_driver_find(calls[i].name, calls[i].version, (char *)&xccl_cu + calls[i].offset))
            return calls[i].name;
    return NULL;
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        (void)snprintf(obstacle, sizeof obstacle, "no CUDA driver was found (%s)", dlerror());
        return;
    }
    library_found = true;
    const char *missing = find_calls(library);
    if (missing)
        (void)snprintf(obstacle, sizeof obstacle,
                       "libcuda.so.1 lacks %s, and xccl needs a driver for CUDA 12 or later",
                       missing);
    else
        (void)xccl_cu.DriverGetVersion(&xccl_cu.version);
}

const char *xccl_driver_load(bool *installed)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *installed = library_found;
    return obstacle[0] ? obstacle : NULL;
}

static const char *way_out(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_NOT_INITIALIZED:
        return "; a process must fork before its first CUDA call";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return "; the kernel was compiled for other GPUs: add this one to XCCL_CUDA_ARCHITECTURES, "
               "or set that to portable, and build again";
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
        return "; give each block fewer threads";
    default:
        return "";
    }
}

xccl_status xccl_driver_fail(CUresult result, const char *call)
{
    const char *name = NULL;
    const char *words = NULL;
    (void)xccl_cu.GetErrorName(result, &name);
    (void)xccl_cu.GetErrorString(result, &words);
    return xccl_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? XCCL_NO_MEMORY : XCCL_CUDA_ERROR,
                     "%s failed: %s (%s, %d)%s", call, words ? words : "unknown error",
                     name ? name : "CUresult", (int)result, way_out(result));
}
