/* Shows on each GPU that spills.awk can still read the code. */

/* At 1,024 threads a thread has 64 registers, and 32 vectors take 128. */
template <int VECTORS> __device__ void copy(uint4 *to, const uint4 *from, int count)
{
#pragma unroll 1
    for (int at = threadIdx.x; at < count; at += VECTORS * 1024) {
        uint4 held[VECTORS];
#pragma unroll
        for (int i = 0; i < VECTORS; i++)
            held[i] = from[at + i * 1024];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < VECTORS; i++)
            to[at + i * 1024] = held[i];
    }
}

extern "C" __global__ void __launch_bounds__(1024) inside(uint4 *to, const uint4 *from, int count)
{
    copy<32>(to, from, count);
}

/* Uses local memory, but only in the loop around its main one. */
extern "C" __global__ void __launch_bounds__(1024) outside(uint4 *to, const uint4 *from, int count)
{
    volatile int counts[64];
    for (int i = 0; i < 64; i++)
        counts[i] = count - i;
#pragma unroll 1
    for (int turn = 0; turn < count; turn++)
        copy<4>(to + turn, from, counts[turn % 64]);
}
