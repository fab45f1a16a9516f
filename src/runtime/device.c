#include "runtime/backend.h"
#include "runtime/headers.h"
#include "runtime/hurry.h"

#include "platform/settings.h"

#include <xccl/error.h>

#include <pthread.h>
#include <string.h>

/* Guards the lists, and the step of a device's references to and from 0. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static xccl_device *opened[XCCL_BACKEND_HOST + 1];

const char *xccl_backend_name(xccl_backend backend)
{
    if (backend == XCCL_BACKEND_CUDA)
        return "cuda";
    return backend == XCCL_BACKEND_HOST ? "host" : NULL;
}

static const xccl_backend_table *table_of(xccl_backend backend)
{
    return backend == XCCL_BACKEND_CUDA ? &xccl_cuda_backend : &xccl_host_backend;
}

static xccl_status apply_setting(xccl_backend *wanted)
{
    if (xccl_backend_name(*wanted))
        return XCCL_OK;
    if (*wanted != XCCL_BACKEND_DEFAULT)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%d is not an xccl_backend", (int)*wanted);

    char name[XCCL_SETTING_CAPACITY];
    xccl_status status = xccl_setting_text("XCCL_BACKEND", name, sizeof name);
    if (status == XCCL_OK && name[0])
        *wanted = strcmp(name, "cuda") == 0 ? XCCL_BACKEND_CUDA : XCCL_BACKEND_HOST;
    return status;
}

xccl_status xccl_backend_probe(xccl_backend wanted, xccl_backend *backend, int *devices)
{
    xccl_status status = apply_setting(&wanted);
    if (status != XCCL_OK)
        return status;

    xccl_backend found = wanted == XCCL_BACKEND_DEFAULT ? XCCL_BACKEND_CUDA : wanted;
    int count = 0;
    const char *why_none = "";
    status = table_of(found)->count_devices(&count, &why_none);
    if (status == XCCL_OK && count == 0) {
        if (wanted != XCCL_BACKEND_DEFAULT)
            return xccl_fail(
                XCCL_UNSUPPORTED,
                "the cuda backend is not available: %s; XCCL_BACKEND=host runs on CPUs", why_none);
        xccl_log(XCCL_LOG_INFO, "using the host backend: %s", why_none);
        found = XCCL_BACKEND_HOST;
        status = table_of(found)->count_devices(&count, &why_none);
    }
    if (status == XCCL_OK && backend)
        *backend = found;
    if (status == XCCL_OK && devices)
        *devices = count;
    return status;
}

int xccl_device_current(void)
{
    return xccl_cuda_backend.current_device();
}

xccl_status xccl_device_open(xccl_backend backend, int ordinal, xccl_device **out)
{
    if (!out)
        return xccl_fail_null(__func__, "out");
    int count = 0;
    xccl_status status = xccl_headers_check_announced();
    if (status == XCCL_OK)
        status = xccl_backend_probe(backend, &backend, &count);
    if (status != XCCL_OK)
        return status;
    if (ordinal < -1 || ordinal >= count)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "there is no device %d: the %s backend has %d",
                         ordinal, xccl_backend_name(backend), count);

    const xccl_backend_table *table = table_of(backend);
    if (ordinal == -1)
        ordinal = table->current_device();

    xccl_device *device = NULL;
    pthread_mutex_lock(&lock);
    status = table->open_device(ordinal < 0 ? 0 : ordinal, opened[backend], &device);
    if (status == XCCL_OK && atomic_fetch_add(&device->references, 1) == 0) {
        device->next = opened[backend];
        opened[backend] = device;
    }
    pthread_mutex_unlock(&lock);
    if (status == XCCL_OK)
        *out = device;
    return status;
}

xccl_device *xccl_device_retain(xccl_device *device)
{
    /* Relaxed: the caller's own reference keeps the device alive. */
    atomic_fetch_add_explicit(&device->references, 1, memory_order_relaxed);
    return device;
}

void xccl_device_close(xccl_device *device)
{
    if (!device)
        return;
    pthread_mutex_lock(&lock);
    bool last = atomic_fetch_sub(&device->references, 1) == 1;
    if (last) {
        xccl_device **link = &opened[device->info.backend];
        while (*link != device)
            link = &(*link)->next;
        *link = device->next;
    }
    pthread_mutex_unlock(&lock);
    if (last)
        device->table->close_device(device);
}

bool xccl_device_close_unless_last(xccl_device *device)
{
    pthread_mutex_lock(&lock);
    bool is_shared = atomic_load(&device->references) > 1;
    if (is_shared)
        atomic_fetch_sub(&device->references, 1);
    pthread_mutex_unlock(&lock);
    return is_shared;
}

void xccl_device_begin_hurry(xccl_device *device)
{
    atomic_fetch_add(&device->hurried, 1);
}

void xccl_device_end_hurry(xccl_device *device)
{
    atomic_fetch_sub(&device->hurried, 1);
}

void xccl_device_catch_up(xccl_device *device)
{
    if (device->table->catch_up)
        device->table->catch_up(device);
}

const xccl_device_info *xccl_device_get_info(const xccl_device *device)
{
    return device ? &device->info : NULL;
}

xccl_status xccl_device_free_bytes(xccl_device *device, size_t *out)
{
    if (!device || !out)
        return xccl_fail_null(__func__, "device or out");
    return device->table->free_bytes(device, out);
}

bool xccl_device_reaches(xccl_device *device, int ordinal)
{
    return device && (ordinal == device->info.ordinal || device->table->reaches(device, ordinal));
}

xccl_pointer_kind xccl_pointer_locate(xccl_device *device, const void *pointer)
{
    return device ? device->table->locate(device, pointer) : XCCL_POINTER_HOST;
}

xccl_status xccl_memcpy(xccl_device *device, void *to, const void *from, size_t bytes)
{
    if (!device || (bytes && (!to || !from)))
        return xccl_fail_null(__func__, "device, to or from");
    return bytes ? device->table->copy(device, to, from, bytes) : XCCL_OK;
}

xccl_status xccl_memset(xccl_device *device, void *to, uint8_t value, size_t bytes)
{
    if (!device || (bytes && !to))
        return xccl_fail_null(__func__, "device or to");
    return bytes ? device->table->fill(device, to, value, bytes) : XCCL_OK;
}

const xccl_multicast_calls *xccl_multicast_calls_of(const xccl_device *device)
{
    return device->table->multicast ? device->table->multicast() : NULL;
}

bool xccl_device_has_fabric(const xccl_device *device)
{
    return device->has_fabric;
}

bool xccl_device_has_atomics_with(xccl_device *device, const uint8_t gpu_uuid[16])
{
    return device->table->has_atomics_with(device, gpu_uuid);
}
