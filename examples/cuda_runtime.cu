/* xccl in an ordinary CUDA C++ program: cudaMalloc, a stream, and a __global__ kernel. Each rank
 * holds a stretch of a ring of cells, and smooths it with the edge cells of its two neighbours.
 *
 *     xccl run -n 4 example_cuda_runtime */
#include <vector>

#include <cuda_runtime.h>
#include <xccl/device/all.h>

#include "check.h"

constexpr int cells = 256;

/* One block, with a thread for each cell. `stretch` has a spare cell at either end, which the
 * neighbour fills. */
__global__ void smooth(xccl_mesh_handle mesh, const float *stretch, float *smoothed)
{
    xccl_team team = xccl_this_team();
    int left = (mesh.rank + mesh.size - 1) % mesh.size, right = (mesh.rank + 1) % mesh.size;

    if (!xccl_mesh_barrier(&mesh, team)) /* the neighbours have finished with their spare cells */
        return;
    if (threadIdx.x == 0) {
        xccl_put_float(&mesh.to[left], (cells + 1) * sizeof(float), stretch[1]);
        xccl_put_float(&mesh.to[right], 0, stretch[cells]);
    }
    if (!xccl_mesh_barrier(&mesh, team)) /* ours are filled */
        return;
    const float *around = stretch + threadIdx.x;
    smoothed[threadIdx.x] = (around[0] + 2 * around[1] + around[2]) / 4;
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess)
        check(xccl_fail(XCCL_CUDA_ERROR, "%s", cudaGetErrorString(error)));
}

static float cell(int index, int ranks)
{
    return (index + ranks * cells) % (ranks * cells) * 37 % 101;
}

int main()
{
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
        puts("skipped: this example needs a GPU");
        return 77;
    }
    xccl_launcher_info launcher = {sizeof launcher};
    check(xccl_launcher_detect(&launcher));
    check(cudaSetDevice((launcher.local_rank < 0 ? launcher.rank : launcher.local_rank) % gpus));
    xccl_comm *comm; /* on the current device */
    check(xccl_comm_create_from_env(nullptr, &comm));

    float *stretch, *smoothed;
    size_t bytes = cells * sizeof(float), padded = bytes + 2 * sizeof(float);
    cudaStream_t stream;
    check(cudaMalloc(&stretch, padded));
    check(cudaMalloc(&smoothed, bytes));
    check(cudaStreamCreate(&stream));

    xccl_mesh *mesh;
    xccl_mesh_handle handle;
    check(xccl_mesh_create(comm, stretch, padded, stretch, padded, &mesh));
    check(xccl_mesh_get_handle(mesh, &handle));
    int first = handle.rank * cells, ranks = handle.size;

    std::vector<float> numbers(cells);
    for (int i = 0; i < cells; i++)
        numbers[i] = cell(first + i, ranks);
    check(cudaMemcpyAsync(stretch + 1, numbers.data(), bytes, cudaMemcpyDefault, stream));
    smooth<<<1, cells, 0, stream>>>(handle, stretch, smoothed);
    check(cudaGetLastError());
    check(xccl_comm_synchronize(comm, stream)); /* cudaStreamSynchronize misses a failed wait */
    check(cudaMemcpy(numbers.data(), smoothed, bytes, cudaMemcpyDefault));

    int wrong = 0;
    for (int i = first; i < first + cells; i++)
        wrong +=
            4 * numbers[i - first] != cell(i - 1, ranks) + 2 * cell(i, ranks) + cell(i + 1, ranks);

    /* Memory from cudaMalloc may be freed only once no peer maps it. */
    check(xccl_mesh_destroy(mesh));
    check(xccl_bootstrap_barrier(xccl_comm_bootstrap(comm)));
    check(xccl_comm_destroy(comm));
    check(cudaStreamDestroy(stream));
    check(cudaFree(smoothed));
    check(cudaFree(stretch));
    return verdict(handle.rank, cells, wrong);
}
