#include "bench.h"

#include "kernels.h"

static xccl_status load_kernels(xccl_bench *bench)
{
    bool gpu = xccl_device_get_info(bench->device)->backend == XCCL_BACKEND_CUDA;
    bench->launch = (xccl_launch_config){.struct_size = sizeof bench->launch,
                                         .blocks = gpu ? 256 : 1,
                                         .threads = gpu ? 256 : 1,
                                         .stream = bench->stream};
    size_t threads = (size_t)bench->launch.blocks * bench->launch.threads;
    xccl_status status =
        xccl_alloc_host(bench->device, threads * sizeof *bench->wrong, (void **)&bench->wrong);
    if (status == XCCL_OK)
        status = xccl_kernel_load(bench->device, &xccl_perf_fill, &bench->fill);
    if (status == XCCL_OK)
        status = xccl_kernel_load(bench->device, &xccl_perf_check, &bench->check);
    if (status == XCCL_OK)
        status = xccl_kernel_load(bench->device, &xccl_perf_copy, &bench->copy);
    if (status == XCCL_OK)
        status = xccl_kernel_load(bench->device, &xccl_perf_empty, &bench->empty);
    return status;
}

static xccl_status allocate_buffers(xccl_bench *bench)
{
    xccl_status status = xccl_alloc(bench->device, bench->bytes, (void **)&bench->send);
    if (status == XCCL_OK)
        status = xccl_alloc(bench->device, bench->bytes, (void **)&bench->recv);
    if (status == XCCL_OK)
        status =
            xccl_alloc(bench->device, 2 * (size_t)XCCL_BENCH_ASIDE_BYTES, (void **)&bench->aside);
    if (status == XCCL_OK)
        status = xccl_alloc(bench->device, 3 * (size_t)bench->topology->size * sizeof(uint64_t),
                            (void **)&bench->arrays);
    return status;
}

/* Host memory is granted first and found later, so too much would end in the kernel's OOM kill. */
static xccl_status check_room(const xccl_bench *bench)
{
    size_t needed = 2 * bench->bytes * (size_t)bench->topology->ranks_per_device;
    size_t present = xccl_device_get_info(bench->device)->memory_bytes;
    if (needed > present)
        return xccl_fail(XCCL_NO_MEMORY,
                         "the buffers need %zu MiB, and the device has %zu MiB: lower the sizes",
                         needed >> 20, present >> 20);
    return XCCL_OK;
}

xccl_status xccl_bench_open(xccl_bench *bench, size_t bytes, uint32_t max_blocks)
{
    *bench = (xccl_bench){.bytes = bytes ? bytes : 1, .layout.struct_size = sizeof bench->layout};
    xccl_comm_config config = {.struct_size = sizeof config, .max_blocks = max_blocks};
    xccl_status status = xccl_comm_create_from_env(&config, &bench->comm);
    if (status != XCCL_OK)
        return status;
    bench->device = xccl_comm_device(bench->comm);
    bench->topology = xccl_comm_topology(bench->comm);

    status = check_room(bench);
    if (status == XCCL_OK)
        status = xccl_stream_create(bench->device, &bench->stream);
    if (status == XCCL_OK)
        status = xccl_timer_create(bench->device, &bench->timer);
    if (status == XCCL_OK)
        status = load_kernels(bench);
    if (status == XCCL_OK)
        status = allocate_buffers(bench);
    return xccl_bench_agree(bench, status);
}

void xccl_bench_close(xccl_bench *bench)
{
    if (!bench->comm)
        return;
    xccl_stream_synchronize(bench->device, bench->stream);
    if (bench->stream)
        xccl_stream_destroy(bench->device, bench->stream);
    xccl_comm_destroy(bench->comm); /* and its windows, before their memory */
    xccl_kernel_unload(bench->empty);
    xccl_kernel_unload(bench->copy);
    xccl_kernel_unload(bench->check);
    xccl_kernel_unload(bench->fill);
    xccl_timer_destroy(bench->timer);
    xccl_free(bench->wrong);
    xccl_free(bench->arrays);
    xccl_free(bench->aside);
    xccl_free(bench->recv);
    xccl_free(bench->send);
}

xccl_status xccl_bench_register(xccl_bench *bench)
{
    xccl_window *window = NULL;
    xccl_status status = xccl_window_register(bench->comm, bench->send, bench->bytes, &window);
    if (status == XCCL_OK)
        status = xccl_window_register(bench->comm, bench->recv, bench->bytes, &window);
    bench->in_windows = status == XCCL_OK;
    return status;
}

xccl_status xccl_bench_lay_out(xccl_bench *bench, size_t count)
{
    size_t size = (size_t)bench->topology->size;
    uint64_t sent[2 * XCCL_MAX_RANKS];
    for (size_t peer = 0; peer < size; peer++) {
        sent[peer] = count;
        sent[size + peer] = peer * count;
    }
    bench->layout = (xccl_alltoallv_layout){.struct_size = sizeof bench->layout,
                                            .send_capacity = size * count,
                                            .recv_capacity = size * count,
                                            .send_counts = bench->arrays,
                                            .send_offsets = bench->arrays + size,
                                            .received_counts = bench->arrays + 2 * size};
    return xccl_memcpy(bench->device, bench->arrays, sent, 2 * size * sizeof *sent);
}

xccl_status xccl_bench_copy(xccl_bench *bench, void *to, const void *from, size_t bytes)
{
    /* On a GPU, a thread for each vector until the ranks' blocks fill every SM a few times over. */
    enum { THREADS = 512, VECTOR = 16, BLOCKS_PER_PROCESSOR = 16 };
    const xccl_topology *topology = bench->topology;
    xccl_launch_config launch = bench->launch;
    if (launch.threads > 1) {
        size_t wanted = bytes ? (bytes - 1) / THREADS / VECTOR + 1 : 1;
        int most = BLOCKS_PER_PROCESSOR * topology->processors / topology->ranks_per_device + 1;
        launch.blocks = wanted < (size_t)most ? (uint32_t)wanted : (uint32_t)most;
        launch.threads = THREADS;
    }
    return xccl_launch(bench->copy, &launch, &(xccl_copy_arguments){to, from, bytes});
}

xccl_status xccl_bench_launch_empty(xccl_bench *bench)
{
    xccl_launch_config launch = bench->launch;
    launch.blocks = launch.threads = 1;
    return xccl_launch(bench->empty, &launch, &(uint32_t){0});
}

xccl_status xccl_bench_agree(xccl_bench *bench, xccl_status mine)
{
    xccl_status status = xccl_bootstrap_agree(xccl_comm_bootstrap(bench->comm), mine);
    bench->failed_everywhere = status != XCCL_OK && xccl_comm_status(bench->comm) == XCCL_OK;
    return status;
}

xccl_status xccl_bench_settle(xccl_bench *bench)
{
    xccl_status status = xccl_comm_synchronize(bench->comm, bench->stream);
    return status == XCCL_OK ? xccl_bootstrap_barrier(xccl_comm_bootstrap(bench->comm)) : status;
}

xccl_status xccl_bench_combine(xccl_bench *bench, double mine, double *largest, double *sum)
{
    double all[XCCL_MAX_RANKS];
    xccl_status status =
        xccl_bootstrap_allgather(xccl_comm_bootstrap(bench->comm), &mine, all, sizeof mine);
    if (status != XCCL_OK)
        return status;
    double most = mine;
    double total = 0;
    for (int rank = 0; rank < bench->topology->size; rank++) {
        most = all[rank] > most ? all[rank] : most;
        total += all[rank];
    }
    if (largest)
        *largest = most;
    if (sum)
        *sum = total;
    return XCCL_OK;
}
