/* A proxy's life, and its thread. */
#include "proxy/proxy.h"

#include <xccl/settings.h>
#include <xccl/struct_size.h>

#include "platform/numa.h"
#include "platform/thread.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>

static const char default_key;

static void *serve(void *argument)
{
    xccl_proxy *proxy = argument;
    xccl_numa_bind_thread(xccl_device_get_info(proxy->object.comm->config.device)->numa_node);
    while (!atomic_load(&proxy->must_stop))
        xccl_rest_after_turn(&proxy->rest, xccl_dispatcher_turn(&proxy->dispatcher));
    return NULL;
}

/* Each rank keeps up to three threads busy: its own, its proxy and a transport's receiver. */
static bool is_crowded(const xccl_comm *comm)
{
    const xccl_topology *topology = &comm->topology;
    int ranks = topology->local_size > topology->ranks_per_device ? topology->local_size
                                                                  : topology->ranks_per_device;
    cpu_set_t cpus;
    return xccl_device_get_info(comm->config.device)->backend == XCCL_BACKEND_HOST ||
           sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) < 3 * ranks;
}

static void end_thread(xccl_proxy *proxy)
{
    if (!proxy->is_running)
        return;
    atomic_store(&proxy->must_stop, true);
    xccl_rest_wake(&proxy->rest);
    pthread_join(proxy->thread, NULL);
    proxy->is_running = false;
}

static void destroy_proxy(xccl_object *object)
{
    xccl_proxy *proxy = (xccl_proxy *)object;
    if (proxy->dispatcher.fifo.handle.claimed)
        xccl_proxy_stop(proxy);
    xccl_dispatcher_close(&proxy->dispatcher);
    xccl_rest_finish(&proxy->rest);
}

static bool describe_proxy(const xccl_object *object, char *line, size_t capacity)
{
    const xccl_fifo *fifo = &((const xccl_proxy *)object)->dispatcher.fifo;
    uint64_t position = 0;
    uint64_t waiting = 0;
    xccl_fifo_count(fifo, &position, &waiting);
    snprintf(line, capacity, "FIFO of %" PRIu64 ": %" PRIu64 " requests taken, %" PRIu64 " waiting",
             fifo->handle.size, position - object->comm->first_count, waiting);
    return true;
}

static bool is_empty(xccl_object *object)
{
    return xccl_dispatcher_is_empty(&((xccl_proxy *)object)->dispatcher);
}

static const xccl_queue_calls queue_calls = {describe_proxy, is_empty};

static xccl_status resolve(const xccl_proxy_config *given, xccl_proxy_config *config)
{
    xccl_status status = xccl_struct_read("xccl_proxy_config", given, config, sizeof *config);
    if (status != XCCL_OK)
        return status;
    if (config->fifo_size > XCCL_FIFO_MAX_SIZE)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "the config's fifo_size is %" PRIu32 ", and the limit is %d",
                         config->fifo_size, XCCL_FIFO_MAX_SIZE);
    int64_t size = config->fifo_size;
    if (!size)
        status = xccl_setting_integer("XCCL_FIFO_SIZE", &size);
    config->fifo_size = (uint32_t)size;
    return status;
}

/* The caller holds the result. */
static xccl_status open_proxy(xccl_comm *comm, const xccl_proxy_config *given, xccl_proxy **out)
{
    xccl_proxy_config config;
    xccl_status status = resolve(given, &config);
    if (status == XCCL_OK)
        status = xccl_health_check(comm->health);
    if (status != XCCL_OK)
        return status;
    xccl_proxy *proxy = xccl_object_create(comm, sizeof *proxy, destroy_proxy);
    if (!proxy)
        return XCCL_NO_MEMORY;
    xccl_rest_init(&proxy->rest, is_crowded(comm));
    status = xccl_dispatcher_open(comm, &config, &proxy->dispatcher);
    if (status != XCCL_OK) {
        xccl_object_release(proxy);
        return status;
    }
    xccl_report_enrol(&proxy->object, &queue_calls);
    *out = proxy;
    return XCCL_OK;
}

xccl_status xccl_proxy_create(xccl_comm *comm, const xccl_proxy_config *config, xccl_proxy **out)
{
    if (!comm || !out)
        return xccl_fail_null(__func__, comm ? "out" : "comm");
    xccl_proxy *proxy = NULL;
    xccl_status status = open_proxy(comm, config, &proxy);
    if (xccl_object_publish(proxy, status))
        *out = proxy;
    return status;
}

xccl_status xccl_proxy_start(xccl_proxy *proxy)
{
    if (!proxy)
        return xccl_fail_null(__func__, "proxy");
    if (proxy->is_running)
        return XCCL_OK;
    atomic_store(&proxy->must_stop, false);
    xccl_rest_wake(&proxy->rest);
    xccl_status status = xccl_thread_start("xccl-proxy", serve, proxy, &proxy->thread);
    proxy->is_running = status == XCCL_OK;
    return status;
}

xccl_status xccl_proxy_stop(xccl_proxy *proxy)
{
    if (!proxy)
        return xccl_fail_null(__func__, "proxy");
    end_thread(proxy);
    return xccl_dispatcher_drain(&proxy->dispatcher, NULL);
}

xccl_status xccl_proxy_destroy(xccl_proxy *proxy)
{
    if (proxy && proxy == xccl_comm_get_slot(proxy->object.comm, &default_key))
        return xccl_fail(XCCL_INVALID_USAGE,
                         "the default proxy belongs to its communicator, and goes with that");
    xccl_object_withdraw(proxy);
    return XCCL_OK;
}

xccl_status xccl_comm_proxy(xccl_comm *comm, xccl_proxy **out)
{
    if (!comm || !out)
        return xccl_fail_null(__func__, comm ? "out" : "comm");
    xccl_proxy *proxy = xccl_comm_get_slot(comm, &default_key);
    if (proxy) {
        *out = proxy;
        return XCCL_OK;
    }
    xccl_status status = open_proxy(comm, NULL, &proxy);
    if (status == XCCL_OK)
        status = xccl_proxy_start(proxy);
    if (status == XCCL_OK)
        status = xccl_comm_set_slot(comm, &default_key, proxy, xccl_object_release);
    if (status == XCCL_OK)
        *out = proxy;
    else
        xccl_object_release(proxy);
    return status;
}

void xccl_proxy_wake(xccl_proxy *proxy)
{
    if (proxy)
        xccl_rest_wake(&proxy->rest);
}

xccl_status xccl_proxy_get_fifo(const xccl_proxy *proxy, xccl_fifo_handle *out)
{
    if (!proxy || !out)
        return xccl_fail_null(__func__, proxy ? "out" : "proxy");
    *out = proxy->dispatcher.fifo.handle;
    return XCCL_OK;
}
