/* Modules and launches. An image is never read: a kernel is found by its name among those that were
 * compiled into the driver. */
#include "device_calls.h"
#include "grid.h"
#include "stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CUlib_st {
    fake_list modules;
};

struct CUmod_st {
    CUcontext context;
    bool unloaded;
    fake_list functions;
};

struct CUfunc_st {
    CUmodule module;
    const fake_kernel *kernel;
    int allowed_shared_bytes;
};

static fake_kernel *kernels;

void fake_kernel_register(fake_kernel *kernel)
{
    kernel->next = kernels;
    kernels = kernel;
}

static const fake_kernel *find_kernel(const char *name)
{
    static const fake_kernel mark = {.name = "xccl_headers"};
    char mark_name[64];
    snprintf(mark_name, sizeof mark_name, "_Z12xccl_headersILy%lluEEvv",
             (unsigned long long)XCCL_HEADERS_MARK);
    const fake_kernel *found = strcmp(name, mark_name) == 0 ? &mark : NULL;
    for (const fake_kernel *kernel = kernels; kernel; kernel = kernel->next) {
        if (strcmp(kernel->name, name) != 0)
            continue;
        fake_require(!found, "each kernel to have a name of its own");
        found = kernel;
    }
    return found;
}

static CUresult check_image(const void *image)
{
    if (!image)
        return CUDA_ERROR_INVALID_VALUE;
    return strncmp(image, "\x50\xed\x55\xba", 4) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

static CUmodule create_module(CUcontext context)
{
    CUmodule module = fake_new(sizeof *module);
    module->context = context;
    return module;
}

CUresult fake_ModuleLoadData(CUmodule *out, const void *image)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    FAKE_TRY(check_image(image));
    *out = create_module(context);
    return CUDA_SUCCESS;
}

CUresult fake_ModuleUnload(CUmodule module)
{
    FAKE_ENTER();
    if (!module || module->unloaded)
        return CUDA_ERROR_INVALID_HANDLE;
    module->unloaded = true;
    return fake_context_drain(module->context);
}

CUresult fake_LibraryLoadData(CUlibrary *out, const void *image, CUjit_option *jit_options,
                              void **jit_values, unsigned jit_count, CUlibraryOption *options,
                              void **values, unsigned count)
{
    FAKE_ENTER();
    (void)jit_options, (void)jit_values, (void)options, (void)values;
    if (jit_count || count)
        return CUDA_ERROR_NOT_SUPPORTED;
    FAKE_TRY(check_image(image));
    *out = fake_new(sizeof **out);
    return CUDA_SUCCESS;
}

CUresult fake_LibraryGetModule(CUmodule *out, CUlibrary library)
{
    FAKE_ENTER();
    CUcontext context = NULL;
    FAKE_TRY(fake_context_current(&context));
    for (size_t i = 0; i < library->modules.count; i++) {
        *out = library->modules.items[i];
        if ((*out)->context == context)
            return CUDA_SUCCESS;
    }
    *out = create_module(context);
    fake_list_add(&library->modules, *out);
    return CUDA_SUCCESS;
}

/* The first function of a module loads it, which waits for the context's work. */
CUresult fake_ModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    FAKE_ENTER();
    if (!module || module->unloaded)
        return CUDA_ERROR_INVALID_HANDLE;
    FAKE_TRY(fake_context_check(module->context));
    const fake_kernel *kernel = find_kernel(name);
    if (!kernel)
        return CUDA_ERROR_NOT_FOUND;
    if (module->functions.count == 0)
        FAKE_TRY(fake_context_drain(module->context));
    for (size_t i = 0; i < module->functions.count; i++) {
        *out = module->functions.items[i];
        if ((*out)->kernel == kernel)
            return CUDA_SUCCESS;
    }
    *out = fake_new(sizeof **out);
    **out = (struct CUfunc_st){module, kernel, FAKE_DEFAULT_SHARED_BYTES};
    fake_list_add(&module->functions, *out);
    return CUDA_SUCCESS;
}

static CUresult check_function(CUfunction function)
{
    if (!function || function->module->unloaded)
        return CUDA_ERROR_INVALID_HANDLE;
    return fake_context_check(function->module->context);
}

CUresult fake_FuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    FAKE_ENTER();
    FAKE_TRY(check_function(function));
    if (attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION)
        *value = 90;
    else if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
        *value = 0;
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        *value = function->allowed_shared_bytes;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult fake_FuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    FAKE_ENTER();
    FAKE_TRY(check_function(function));
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 ||
        value > FAKE_MOST_SHARED_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    function->allowed_shared_bytes = value;
    return CUDA_SUCCESS;
}

CUresult fake_OccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function,
                                                        int threads, size_t shared_bytes)
{
    FAKE_ENTER();
    FAKE_TRY(check_function(function));
    if (threads < 1)
        return CUDA_ERROR_INVALID_VALUE;
    bool fits =
        threads <= FAKE_BLOCK_THREADS && shared_bytes <= (size_t)function->allowed_shared_bytes;
    *blocks = fits ? fake_blocks_per_sm((uint32_t)threads, (uint32_t)shared_bytes) : 0;
    return CUDA_SUCCESS;
}

/* A launch that may start early starts when any other would, and sync domains change only speed. */
static CUresult check_config(const CUlaunchConfig *config, CUfunction function)
{
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
            config->attrs[i].id != CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN)
            return CUDA_ERROR_NOT_SUPPORTED;
    if (config->gridDimY * config->gridDimZ * config->blockDimY * config->blockDimZ != 1 ||
        !function->kernel->body || function->kernel->argument_bytes > FAKE_MOST_ARGUMENT_BYTES)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (config->gridDimX < 1 || config->gridDimX > INT32_MAX || config->blockDimX < 1 ||
        config->blockDimX > FAKE_BLOCK_THREADS ||
        config->sharedMemBytes > (unsigned)function->allowed_shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult fake_LaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                             void **extra)
{
    FAKE_ENTER();
    CUstream stream = config->hStream;
    FAKE_TRY(fake_stream_find(&stream));
    FAKE_TRY(check_function(function));
    FAKE_TRY(check_config(config, function));
    if (!parameters || extra)
        return CUDA_ERROR_INVALID_VALUE;
    if (function->module->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    return fake_stream_submit(stream, (fake_task){.kind = FAKE_KERNEL,
                                                  .kernel = function->kernel,
                                                  .blocks = config->gridDimX,
                                                  .threads = config->blockDimX,
                                                  .shared_bytes = config->sharedMemBytes,
                                                  .launch = *(xccl_launch_handle *)parameters[1],
                                                  .data = parameters[0],
                                                  .bytes = function->kernel->argument_bytes});
}
