/* All-reduce, residual add and RMSNorm in one hop, for so few tokens that hops are all the cost.
 *
 * Every rank sends its whole row to all, and sums it itself. One SM would be slow to move a row, so
 * a cluster of blocks shares it. They trade their sums of squares through shared memory, in a third
 * of the time that a hop through the cache takes. It adds in another order than fused.c, so the
 * two may differ in the last bit. */
#include <cuda_runtime.h>
#include <xccl/error.h>

#include "clustered.h"

#define HAVE_ASYNC_STORES (CUDART_VERSION >= 12010)

#if __CUDA_ARCH__ >= 900 && HAVE_ASYNC_STORES

/* In each block's shared memory. */
struct row_squares {
    float of_warp[64]; /* of the whole row */
    uint64_t landed;   /* a barrier that counts their bytes */
};

static __device__ uint32_t shared_address(const void *pointer)
{
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/* Its arrival pairs with the wait in sum_over_row, so nobody stores to a block that is not ready.
 */
static __device__ void expect_squares(row_squares *squares, uint32_t warps)
{
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], 1;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     "fence.mbarrier_init.release.cluster;" ::"r"(shared_address(&squares->landed)),
                     "r"(4 * warps)
                     : "memory");
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

/* Every thread of the cluster calls it, also after a failure. So its waits end when xccl's do. */
static __device__ float sum_over_row(row_squares *squares, float value, uint32_t warp,
                                     uint32_t warps)
{
    uint32_t lane = threadIdx.x % 32, landed = shared_address(&squares->landed);
    value = xccl_warp_sum(value);
    asm volatile("barrier.cluster.wait;" ::: "memory");
    if (lane < CLUSTER_BLOCKS) /* lane b tells block b */
        asm volatile("{ .reg .b32 slot, barrier;"
                     "mapa.shared::cluster.u32 slot, %0, %2;"
                     "mapa.shared::cluster.u32 barrier, %1, %2;"
                     "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [slot], %3, "
                     "[barrier]; }" ::"r"(shared_address(&squares->of_warp[warp])),
                     "r"(landed), "r"(lane), "f"(value)
                     : "memory");
    for (uint32_t done = 0; !done;) /* acquires what those stores have released */
        asm volatile("{ .reg .pred done;"
                     "mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%1], 0;"
                     "selp.u32 %0, 1, 0, done; }"
                     : "=r"(done)
                     : "r"(landed)
                     : "memory");
    return xccl_warp_sum(squares->of_warp[lane] + (warps > 32 ? squares->of_warp[32 + lane] : 0));
}

#endif

/* A thread for each word. */
template <int ranks>
static __global__ void fuse_in_clusters(const __grid_constant__ norm_arguments norm,
                                        const __grid_constant__ xccl_mailbox_handle mailbox)
{
#if __CUDA_ARCH__ >= 900 && HAVE_ASYNC_STORES
    __shared__ row_squares squares;
    xccl_team team = xccl_this_team();
    uint32_t at = team.block * team.threads + team.thread;
    uint32_t column = team.block % CLUSTER_BLOCKS * team.threads + team.thread;
    expect_squares(&squares, norm.words / 32);
    cudaGridDependencySynchronize(); /* for the kernel before this one */
    cudaTriggerProgrammaticLaunchCompletion();

    uint64_t input = norm.input[at], residual = norm.residual[at], weight = norm.weight[column];
    xccl_round round = xccl_round_open(&mailbox, team);
    uint64_t words[XCCL_BATCH] = {input, input, input, input, input, input, input, input};
    xccl_round_send_batch(&round, 0, ranks, team.thread, words);
    xccl_round_receive_batch(&round, 0, ranks, team.thread, input, words);

    xccl_floats sum = xccl_unpack(XCCL_BFLOAT16, residual);
    for (int rank = 0; rank < ranks; rank++)
        sum = add(sum, words[rank]);
    residual = xccl_pack(XCCL_BFLOAT16, sum);
    float total = sum_over_row(&squares, squares_of(residual), column / 32, norm.words / 32);
    norm.residual[at] = residual;
    norm.output[at] = normalise(residual, scale_for(&norm, total), weight);
    xccl_round_advance(&round, team);
#endif
}

bool prepare_clusters(int ordinal)
{
    cudaFuncAttributes built;
    return HAVE_ASYNC_STORES && cudaSetDevice(ordinal) == cudaSuccess &&
           cudaFuncGetAttributes(&built, fuse_in_clusters<2>) == cudaSuccess &&
           built.ptxVersion >= 90;
}

xccl_status queue_clustered(const norm_arguments *norm, const xccl_mailbox_handle *mailbox,
                            xccl_stream stream)
{
    if (norm->words != 4096 / LANES && norm->words != 8192 / LANES)
        return xccl_fail(XCCL_UNSUPPORTED, "clusters take rows of 4,096 or 8,192");

    cudaLaunchAttribute attributes[2] = {};
    attributes[0].id = cudaLaunchAttributeClusterDimension;
    attributes[0].val.clusterDim = {CLUSTER_BLOCKS, 1, 1};
    attributes[1].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[1].val.programmaticStreamSerializationAllowed = 1;

    cudaLaunchConfig_t grid = {};
    grid.gridDim = norm->tokens * CLUSTER_BLOCKS;
    grid.blockDim = norm->words / CLUSTER_BLOCKS;
    grid.stream = (cudaStream_t)stream;
    grid.attrs = attributes;
    grid.numAttrs = 2;
    auto kernel = mailbox->size == 2   ? fuse_in_clusters<2>
                  : mailbox->size == 4 ? fuse_in_clusters<4>
                                       : fuse_in_clusters<8>;
    cudaError_t error = cudaLaunchKernelEx(&grid, kernel, *norm, *mailbox);
    return error == cudaSuccess ? XCCL_OK
                                : xccl_fail(XCCL_CUDA_ERROR, "%s", cudaGetErrorString(error));
}
