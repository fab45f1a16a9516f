/* All-reduce, residual add and RMSNorm in two hops of packets.
 *
 *     1. Ranks scatter the row. Each sums its own shard, and adds the residual.
 *     2. Ranks gather the shards. With them comes each warp's sum of squares, so the norm costs no
 *        third hop, and a row can spread over many SMs.
 *
 * A thread holds one word of each shard in registers, and no block ever synchronises. Arrays are
 * indexed by step: step s is rank ^ s, so step 0 is this rank, and both ends agree on a step.
 *
 * A mailbox joins a block only to the same block of each peer, and the sums of squares cross
 * blocks, so this keeps the rules of packets itself. The flag is the count of rounds, and its
 * parity picks the half. A warp that ends a round has heard from all warps of its token on all
 * ranks, so none still reads the other half. Every round writes every slot of its half, so no old
 * flag lasts until the count wraps. */
#include "norm.h"

/* One thread's place in the call. */
typedef struct worker {
    const fused_arguments *call;
    uint32_t ranks;   /* a constant, so that the loops over steps unroll */
    uint32_t columns; /* words in a shard */
    uint32_t column;
    uint32_t token;
    uint32_t flag;
} worker;

/* This thread's word of the shard that the rank at `step` owns. */
XCCL_INLINE uint32_t word_at(const worker *self, uint32_t step)
{
    return (self->call->rank ^ step) * self->columns + self->column;
}

/* An area in this round's half, at the rank at `step`. */
XCCL_INLINE xccl_vector *area_at(const worker *self, uint32_t step, uint32_t area)
{
    uint32_t half = 2 * self->token + self->flag % 2;
    return self->call->scratch[step] + (half * AREAS + area) * self->ranks * self->columns;
}

XCCL_INLINE void send(const worker *self, uint32_t step, uint32_t area, uint64_t word)
{
    xccl_store_pair(area_at(self, step, area) + (step * self->columns + self->column),
                    xccl_packet16(word, self->flag));
}

/* Waits for a word from each peer. The second hop also waits for `squares`, as words[0]. */
XCCL_INLINE bool receive(const worker *self, uint32_t area, const xccl_vector *squares,
                         uint64_t *words)
{
    int32_t peers[MOST_RANKS] = {-1};
    const xccl_vector *slots[MOST_RANKS] = {squares};
    XCCL_UNROLL
    for (uint32_t step = 1; step < self->ranks; step++) {
        peers[step] = (int32_t)(self->call->rank ^ step);
        slots[step] = area_at(self, 0, area) + (step * self->columns + self->column);
    }
    uint32_t first = area == GATHERED ? 0 : 1;
    return xccl_packet16_wait_all(self->call->context, self->ranks - first, peers + first,
                                  slots + first, self->flag, words + first);
}

/* The first hop. Leaves this thread's word of the new residual in `own`. */
XCCL_INLINE bool reduce_shard(const worker *self, const uint64_t *input, const uint64_t *residual,
                              uint64_t *own)
{
    uint64_t words[MOST_RANKS];
    XCCL_UNROLL
    for (uint32_t step = 0; step < self->ranks; step++)
        words[step] = input[word_at(self, step)];
    uint64_t old = residual[word_at(self, 0)];
    if (xccl_failed(self->call->context))
        return false;
    XCCL_UNROLL
    for (uint32_t step = 1; step < self->ranks; step++)
        send(self, step, SCATTERED, words[step]);

    xccl_floats sum = add(xccl_unpack(XCCL_BFLOAT16, old), words[0]);
    if (!receive(self, SCATTERED, NULL, words))
        return false;
    XCCL_UNROLL
    for (uint32_t step = 1; step < self->ranks; step++)
        sum = add(sum, words[step]);
    *own = xccl_pack(XCCL_BFLOAT16, sum);
    return true;
}

/* The second hop begins. A sum of squares is one 8-byte packet, which this rank gets too. */
XCCL_INLINE void spread_shard(const worker *self, uint64_t own)
{
    XCCL_UNROLL
    for (uint32_t step = 1; step < self->ranks; step++)
        send(self, step, GATHERED, own);
    uint64_t packet = xccl_packet8(xccl_float_to_bits(xccl_warp_sum(squares_of(own))), self->flag);
    if (self->column % XCCL_WARP_THREADS != 0)
        return;
    XCCL_UNROLL
    for (uint32_t step = 0; step < self->ranks; step++) {
        uint64_t *slots = &area_at(self, step, SQUARES)->low;
        xccl_store_relaxed(slots + word_at(self, 0) / XCCL_WARP_THREADS, packet);
    }
}

XCCL_INLINE float sum_of_pair(uint64_t pair)
{
    xccl_floats two = xccl_unpack(XCCL_FLOAT32, pair);
    return two.lane[0] + two.lane[1];
}

/* The second hop ends. A thread takes the sums of squares two at a time, and on a GPU one such pair
 * each covers rows of 8,192. All warps add them in one order, so all ranks get the same bits. */
XCCL_INLINE bool gather_row(const worker *self, uint64_t *row, uint64_t *weights, float *squares)
{
    const xccl_vector *pairs = area_at(self, 0, SQUARES);
    uint32_t count = self->ranks * self->columns / XCCL_WARP_THREADS / 2;
    uint32_t first = self->column % XCCL_WARP_THREADS;
    bool ok = true;
    float sum = 0;
    XCCL_NO_UNROLL
    for (uint32_t i = first + XCCL_WARP_THREADS; i < count && ok; i += XCCL_WARP_THREADS) {
        uint64_t pair = 0;
        ok = xccl_packet16_wait(self->call->context, -1, &pairs[i], self->flag, false, &pair);
        sum += sum_of_pair(pair);
    }
    XCCL_UNROLL
    for (uint32_t step = 0; step < self->ranks; step++) /* while the packets travel */
        weights[step] = self->call->norm.weight[word_at(self, step)];
    ok = receive(self, GATHERED, &pairs[first < count ? first : 0], row) && ok;
    *squares = xccl_warp_sum(first < count ? sum + sum_of_pair(row[0]) : 0);
    return ok;
}

XCCL_INLINE void fuse(const fused_arguments *call, uint32_t ranks, uint32_t words, xccl_team team)
{
    const norm_arguments *norm = &call->norm;
    uint32_t thread = (uint32_t)xccl_team_index(team), columns = words / ranks;
    if (thread >= norm->tokens * columns)
        return;
    uint32_t *rounds = &call->rounds[thread / XCCL_WARP_THREADS];
    worker self = {call, ranks, columns, thread % columns, thread / columns, *rounds + 1};
    uint32_t start = self.token * words;

    /* A warp goes on only as a whole, or it would send a sum of garbage. */
    uint64_t own = 0, row[MOST_RANKS], weights[MOST_RANKS];
    float squares;
    if (!xccl_warp_all(reduce_shard(&self, norm->input + start, norm->residual + start, &own)))
        return;
    spread_shard(&self, own);
    if (!xccl_warp_all(gather_row(&self, row, weights, &squares)))
        return;

    float scale = scale_for(norm, squares);
    row[0] = own;
    XCCL_UNROLL
    for (uint32_t step = 0; step < ranks; step++) {
        norm->residual[start + word_at(&self, step)] = row[step];
        norm->output[start + word_at(&self, step)] = normalise(row[step], scale, weights[step]);
    }
    if (thread % XCCL_WARP_THREADS == 0)
        *rounds = self.flag;
}

#define FUSED_KERNEL(ranks)                                                         \
    XCCL_INLINE void fuse_##ranks(const fused_arguments *arguments, xccl_team team) \
    {                                                                               \
        fuse(arguments, ranks, arguments->norm.words, team);                        \
    }                                                                               \
    XCCL_KERNEL(fused_kernel_##ranks, fused_arguments, fuse_##ranks)

FUSED_KERNEL(2);
FUSED_KERNEL(4);
FUSED_KERNEL(8);
