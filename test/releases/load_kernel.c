/* Loads a kernel, and prints why that failed. With an argument, first opens that shared library. */
#include <xccl/device/all.h>
#include <xccl/xccl.h>

#include <dlfcn.h>
#include <stdio.h>

XCCL_INLINE void idle(const int *arguments, xccl_team team)
{
    (void)arguments, (void)team;
}
XCCL_KERNEL(idle_kernel, int, idle);

int main(int argc, char **argv)
{
    xccl_device *device = NULL;
    xccl_kernel *kernel = NULL;
    xccl_comm *comm = NULL;
    xccl_status status = xccl_device_open(XCCL_BACKEND_HOST, 0, &device);
    if (status == XCCL_OK)
        status = xccl_kernel_load(device, &idle_kernel, &kernel);
    if (status == XCCL_OK)
        status = xccl_comm_create_from_env(NULL, &comm);
    if (status == XCCL_OK && argc > 1 && !dlopen(argv[1], RTLD_NOW))
        status = xccl_fail(XCCL_SYSTEM_ERROR, "%s", dlerror());
    if (status == XCCL_OK)
        status = xccl_comm_synchronize(comm, NULL);
    puts(status == XCCL_OK ? "accepted" : xccl_last_error());
    xccl_comm_destroy(comm);
    xccl_kernel_unload(kernel);
    xccl_device_close(device);
    return status != XCCL_OK;
}
