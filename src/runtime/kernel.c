#include "runtime/backend.h"
#include "runtime/headers.h"

#include <xccl/error.h>
#include <xccl/struct_size.h>

#include <stdlib.h>

enum { MAX_THREADS = 1024, KNOWN_FLAGS = XCCL_LAUNCH_EARLY | XCCL_LAUNCH_NEXT_EARLY };

static xccl_status read_code(const xccl_kernel_code *code, xccl_kernel_code *out)
{
    /* Every release starts the struct with its size and the entry. */
    bool is_stale = code->struct_size == sizeof *code
                        ? code->headers_mark && !xccl_headers_match(code->headers_mark)
                        : code->struct_size != 0;
    if (is_stale)
        return xccl_headers_refuse("the kernel", code->entry ? code->entry : "without a name");
    return xccl_struct_read("xccl_kernel_code", code, out, sizeof *out);
}

xccl_status xccl_kernel_load(xccl_device *device, const xccl_kernel_code *code, xccl_kernel **out)
{
    if (!device || !code || !out)
        return xccl_fail_null(__func__, "device, code or out");
    xccl_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a kernel");
    kernel->device = device;

    xccl_status status = read_code(code, &kernel->code);
    if (status == XCCL_OK)
        status = device->table->load_kernel(kernel);
    if (status != XCCL_OK) {
        free(kernel);
        return status;
    }
    xccl_device_retain(device);
    *out = kernel;
    return XCCL_OK;
}

void xccl_kernel_unload(xccl_kernel *kernel)
{
    if (!kernel)
        return;
    if (kernel->device->table->unload_kernel)
        kernel->device->table->unload_kernel(kernel);
    xccl_device_close(kernel->device);
    free(kernel);
}

static xccl_status check_shape(uint32_t blocks, uint32_t threads)
{
    if (threads < 1 || threads > MAX_THREADS)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "a block has 1 to %d threads, not %u", MAX_THREADS,
                         threads);
    if (blocks < 1 || blocks > INT32_MAX)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "a launch has 1 to %d blocks, not %u", INT32_MAX,
                         blocks);
    return XCCL_OK;
}

xccl_status xccl_kernel_resident_blocks(xccl_kernel *kernel, uint32_t threads,
                                        uint32_t shared_bytes, uint32_t *out)
{
    if (!kernel || !out)
        return xccl_fail_null(__func__, "kernel or out");
    xccl_status status = check_shape(1, threads);
    if (status != XCCL_OK)
        return status;
    return kernel->device->table->resident_blocks(kernel, threads, shared_bytes, out);
}

xccl_status xccl_launch(xccl_kernel *kernel, const xccl_launch_config *config,
                        const void *arguments)
{
    if (!kernel || !config || !arguments)
        return xccl_fail_null(__func__, "kernel, config or arguments");

    xccl_launch_config refused;
    xccl_status status =
        config->struct_size == sizeof *config
            ? check_shape(config->blocks, config->threads)
            : xccl_struct_read("xccl_launch_config", config, &refused, sizeof refused);
    if (status != XCCL_OK)
        return status;
    if (config->flags & ~(uint32_t)KNOWN_FLAGS)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "xccl_launch: unknown flags in %#x", config->flags);
    if (config->order && config->order->device != kernel->device)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "xccl_launch: the order and the kernel belong to different devices");
    if (config->order && !xccl_process_is_self(&config->order->process))
        return xccl_fail_inherited("order");
    return kernel->device->table->launch(kernel, config, arguments);
}
