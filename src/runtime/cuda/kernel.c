#include "runtime/cuda/kernel.h"

#include "runtime/cuda/library.h"
#include "runtime/cuda/retire.h"
#include "runtime/headers.h"

#include <xccl/headers_mark.h>
#include <xccl/settings.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_PTX_WITH_GRID_WAIT = 90, FIRST_GPU_WITH_SYNC_DOMAINS = 90 };

/* Forgotten with its last kernel: the caller may then put another image at the same address. */
typedef struct xccl_module {
    struct xccl_module *next;
    const void *image;
    CUmodule handle;
    bool is_kept; /* by a library */
    size_t kernels;
} module;

static xccl_status load_module(xccl_gpu *gpu, const void *image, module **out)
{
    module *loaded = calloc(1, sizeof *loaded);
    if (!loaded)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a module");
    xccl_status status = xccl_library_module(image, &loaded->handle);
    loaded->is_kept = loaded->handle != NULL;
    if (status == XCCL_OK && !loaded->is_kept)
        status = XCCL_CU(ModuleLoadData, &loaded->handle, image);
    if (status != XCCL_OK) {
        free(loaded);
        return status;
    }
    loaded->image = image;
    loaded->next = gpu->modules;
    gpu->modules = loaded;
    *out = loaded;
    return XCCL_OK;
}

static xccl_status retain_module(xccl_gpu *gpu, const void *image, module **out)
{
    pthread_mutex_lock(&gpu->modules_lock);
    module *found = gpu->modules;
    while (found && found->image != image)
        found = found->next;
    xccl_status status = found ? XCCL_OK : load_module(gpu, image, &found);
    if (found)
        found->kernels++;
    pthread_mutex_unlock(&gpu->modules_lock);
    *out = found;
    return status;
}

static void release_module(xccl_gpu *gpu, module *released)
{
    pthread_mutex_lock(&gpu->modules_lock);
    bool last = --released->kernels == 0;
    if (last) {
        module **link = &gpu->modules;
        while (*link != released)
            link = &(*link)->next;
        *link = released->next;
    }
    pthread_mutex_unlock(&gpu->modules_lock);
    if (last && !released->is_kept)
        xccl_retire_module(gpu, released->handle);
    if (last)
        free(released);
}

/* Looks for the empty kernel of xccl/device/target/cuda_mark.h, by its mangled name. */
static CUresult find_mark(const module *loaded, unsigned long long mark)
{
    char name[64];
    (void)snprintf(name, sizeof name, "_Z12xccl_headersILy%lluEEvv", mark);
    CUfunction function;
    return xccl_cu.ModuleGetFunction(&function, loaded->handle, name);
}

static xccl_status check_mark(const module *loaded)
{
    CUresult result = find_mark(loaded, XCCL_HEADERS_MARK);
    if (result == CUDA_ERROR_NOT_FOUND)
        result = find_mark(loaded, XCCL_HEADERS_SIZES);
    if (result == CUDA_ERROR_NOT_FOUND)
        return xccl_headers_refuse("its", "GPU code");
    return xccl_driver_check(result, "cuModuleGetFunction");
}

/* Asking for the function and its attributes is what makes a lazy driver load it. */
static xccl_status resolve(const xccl_gpu *gpu, const char *entry, xccl_function *function)
{
    int64_t early = 0;
    int ptx = 0;
    int static_shared = 0;
    int allowed_shared = 0;
    char domain[XCCL_SETTING_CAPACITY] = "";
    xccl_status status = xccl_setting_integer("XCCL_EARLY_LAUNCH", &early);
    if (status == XCCL_OK)
        status = xccl_setting_text("XCCL_SYNC_DOMAIN", domain, sizeof domain);
    if (status == XCCL_OK)
        status = XCCL_CU(ModuleGetFunction, &function->handle, function->module->handle, entry);
    if (status == XCCL_OK)
        status = XCCL_CU(FuncGetAttribute, &ptx, CU_FUNC_ATTRIBUTE_PTX_VERSION, function->handle);
    if (status == XCCL_OK)
        status = XCCL_CU(FuncGetAttribute, &static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                         function->handle);
    if (status == XCCL_OK)
        status = XCCL_CU(FuncGetAttribute, &allowed_shared,
                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function->handle);

    /* Not the GPU's version: code compiled at run time from older PTX has no wait in it. */
    if (early && ptx >= FIRST_PTX_WITH_GRID_WAIT)
        function->launch_flags = XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY;
    function->is_remote = gpu->device.info.architecture >= FIRST_GPU_WITH_SYNC_DOMAINS &&
                          strcmp(domain, "remote") == 0;
    function->most_shared_bytes = (uint32_t)(gpu->most_shared_bytes - static_shared);
    atomic_init(&function->allowed_shared_bytes, (unsigned)allowed_shared);
    return status;
}

xccl_status xccl_cuda_load_kernel(xccl_kernel *kernel)
{
    const xccl_kernel_code *code = &kernel->code;
    if (!code->entry)
        return xccl_fail_null("xccl_kernel_load", "the code's entry");
    if (!code->image)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "the kernel %s has no GPU code; build its source with xccl_add_kernels "
                         "where there is nvcc, or set XCCL_BACKEND=host",
                         code->entry);
    xccl_function *function = calloc(1, sizeof *function);
    if (!function)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a kernel");
    kernel->state = function;

    xccl_gpu *gpu = xccl_gpu_of(kernel->device);
    xccl_visit visit = xccl_gpu_enter_relaxed(gpu);
    if (visit.status == XCCL_OK)
        visit.status = retain_module(gpu, code->image, &function->module);
    if (function->module) {
        visit.status = resolve(gpu, code->entry, function);
        if (visit.status == XCCL_OK)
            visit.status = check_mark(function->module);
    }
    xccl_status status = xccl_gpu_leave(&visit);
    if (status == XCCL_OK)
        return XCCL_OK;
    xccl_cuda_unload_kernel(kernel);
    return xccl_fail(status, "cannot load the kernel %s: %s", code->entry, xccl_last_error());
}

void xccl_cuda_unload_kernel(xccl_kernel *kernel)
{
    xccl_function *function = kernel->state;
    if (function->module) {
        xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(kernel->device));
        release_module(xccl_gpu_of(kernel->device), function->module);
        (void)xccl_gpu_leave(&visit);
    }
    free(function);
}

xccl_status xccl_function_allow_shared(xccl_function *function, uint32_t shared_bytes)
{
    if (shared_bytes <= atomic_load(&function->allowed_shared_bytes))
        return XCCL_OK;
    if (shared_bytes > function->most_shared_bytes)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "a block of this kernel has at most %u shared bytes, not %u",
                         function->most_shared_bytes, shared_bytes);
    xccl_status status =
        XCCL_CU(FuncSetAttribute, function->handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                (int)function->most_shared_bytes);
    if (status == XCCL_OK)
        atomic_store(&function->allowed_shared_bytes, function->most_shared_bytes);
    return status;
}

xccl_status xccl_cuda_resident_blocks(xccl_kernel *kernel, uint32_t threads, uint32_t shared_bytes,
                                      uint32_t *out)
{
    xccl_function *function = kernel->state;
    int on_each_processor = 0;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(kernel->device));
    if (visit.status == XCCL_OK)
        visit.status = xccl_function_allow_shared(function, shared_bytes);
    if (visit.status == XCCL_OK)
        visit.status = XCCL_CU(OccupancyMaxActiveBlocksPerMultiprocessor, &on_each_processor,
                               function->handle, (int)threads, shared_bytes);
    if (visit.status == XCCL_OK)
        *out = (uint32_t)(on_each_processor * kernel->device->info.processors);
    return xccl_gpu_leave(&visit);
}
