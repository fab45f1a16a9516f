#include "core/halt.h"

#include "core/comm.h"

void xccl_halt_arm(xccl_halt *halt, uint32_t *flag)
{
    pthread_mutex_lock(&halt->lock);
    halt->flag = flag;
    pthread_mutex_unlock(&halt->lock);
}

/* Keeps the thread's message, which is that of the failure. */
static bool raise_on_gpu(xccl_device *device, uint32_t *flag)
{
    static const uint32_t raised = 1;
    xccl_saved_error error;
    xccl_error_save(&error);
    if (xccl_memcpy(device, flag, &raised, sizeof raised) == XCCL_OK)
        return true;
    xccl_error_restore(&error);
    return false;
}

/* Relaxed: it only says that the kernel raises the flag itself. */
static bool has_kernel_failed(const xccl_comm *comm)
{
    return __atomic_load_n(&comm->health->block->device.status, __ATOMIC_RELAXED) != XCCL_OK;
}

void xccl_halt_kernels(xccl_comm *comm)
{
    xccl_halt *halt = &comm->halt;
    bool on_host = comm->config.backend == XCCL_BACKEND_HOST;
    /* A copy can stall behind a kernel that holds its stream, and that kernel has failed. */
    for (uint32_t turns = 0;; turns++) {
        if (!on_host && has_kernel_failed(comm))
            return;
        if (pthread_mutex_trylock(&halt->lock) == 0)
            break;
        xccl_host_pause(turns);
    }
    if (halt->flag && on_host)
        __atomic_store_n(halt->flag, 1, __ATOMIC_RELEASE); /* pairs with xccl_spin_check */
    if (halt->flag && (on_host || raise_on_gpu(comm->config.device, halt->flag)))
        halt->flag = NULL;
    pthread_mutex_unlock(&halt->lock);
}
