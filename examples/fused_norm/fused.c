/* All-reduce, residual add and RMSNorm in two hops of packets.
 *
 *     1. Ranks scatter the row. Each sums its own shard, and adds the residual.
 *     2. Ranks gather the shards. With them comes each block's sum of squares, so the norm adds no
 *        hop, and yet a row can spread over many SMs.
 *
 * A thread holds one word of each shard in registers. Arrays are indexed by step: step s is
 * rank ^ s, so step 0 is this rank, and both ends agree on a step.
 *
 * A mailbox joins a block only to the same block of each peer, so this keeps the rules of packets
 * itself. The flag is the count of rounds, and its parity picks the half. A block that ends a round
 * has heard from all that read its packets, so none still reads the other half. Every round writes
 * every slot of its half, so no old flag lasts until the count wraps. */
#include "norm.h"

/* One thread's place in the call. */
typedef struct worker {
    const fused_arguments *call;
    xccl_team team;
    uint32_t ranks; /* a constant, so that the loops over steps unroll */
    uint32_t token;
    uint32_t slice; /* this block's, of the token's */
    uint32_t flag;
} worker;

/* Which block's part of a row this is, in the shard that the rank at `step` owns. */
XCCL_INLINE uint32_t part_at(const worker *self, uint32_t step)
{
    return ((self->call->rank ^ step) << self->call->shift) + self->slice;
}

XCCL_INLINE uint32_t column_at(const worker *self, uint32_t step)
{
    return part_at(self, step) * THREADS + self->team.thread;
}

XCCL_INLINE uint32_t word_at(const worker *self, uint32_t step)
{
    return self->token * self->call->norm.words + column_at(self, step);
}

/* An area of a block's half for this round, at the rank at `step`. */
XCCL_INLINE xccl_vector *area_at(const worker *self, uint32_t step, uint32_t block, uint32_t area)
{
    uint32_t half = 2 * block + self->flag % 2;
    return self->call->scratch[step] + (half * AREAS + area) * self->ranks * THREADS;
}

/* Where this thread's word from `step` lands, at the rank at step `to`. */
XCCL_INLINE xccl_vector *word_slot(const worker *self, uint32_t to, uint32_t area, uint32_t step)
{
    return area_at(self, to, self->team.block, area) + (step * THREADS + self->team.thread);
}

/* The token's first block has the slots for the squares of all its parts. */
XCCL_INLINE xccl_vector *squares_slot(const worker *self, uint32_t to, uint32_t part)
{
    return area_at(self, to, self->team.block - self->slice, SQUARES) + part;
}

XCCL_INLINE void send(const worker *self, xccl_vector *slot, uint64_t word)
{
    xccl_store_pair(slot, xccl_packet16(word, self->flag));
}

/* Waits, all at once, for a word from each peer. The second hop also waits for `squares`, which
 * takes the place of step 0. */
XCCL_INLINE bool receive(const worker *self, uint32_t area, const xccl_vector *squares,
                         uint64_t *words)
{
    int32_t peers[MOST_RANKS] = {-1};
    const xccl_vector *slots[MOST_RANKS] = {squares};
    XCCL_UNROLL
    for (uint32_t step = 1; step < self->ranks; step++) {
        peers[step] = (int32_t)(self->call->rank ^ step);
        slots[step] = word_slot(self, 0, area, step);
    }
    uint32_t first = area == GATHERED ? 0 : 1;
    return xccl_packet16_wait_all(self->call->context, self->ranks - first, peers + first,
                                  slots + first, self->flag, words + first);
}

/* The first hop. Leaves this thread's word of the new residual in `own`, and sends it on. */
XCCL_INLINE bool reduce_shard(const worker *self, uint64_t *own)
{
    uint64_t words[MOST_RANKS];
    XCCL_UNROLL
    for (uint32_t step = 0; step < self->ranks; step++)
        words[step] = self->call->norm.input[word_at(self, step)];
    uint64_t residual = self->call->norm.residual[word_at(self, 0)];
    if (xccl_failed(self->call->context))
        return false;
    XCCL_UNROLL
    for (uint32_t step = 1; step < self->ranks; step++)
        send(self, word_slot(self, step, SCATTERED, step), words[step]);

    xccl_floats sum = add(xccl_unpack(XCCL_BFLOAT16, residual), words[0]);
    if (!receive(self, SCATTERED, NULL, words))
        return false;
    XCCL_UNROLL
    for (uint32_t step = 1; step < self->ranks; step++)
        sum = add(sum, words[step]);
    *own = xccl_pack(XCCL_BFLOAT16, sum);
    XCCL_UNROLL
    for (uint32_t step = 1; step < self->ranks; step++)
        send(self, word_slot(self, step, GATHERED, step), *own);
    return true;
}

/* Sends the block's sum of squares to every rank, unless a thread has failed. */
XCCL_INLINE bool send_squares(const worker *self, uint64_t own, bool ok, float *of_warp)
{
    xccl_team team = self->team;
    float squares = xccl_warp_sum(squares_of(own));
    if (team.thread % XCCL_WARP_THREADS == 0)
        of_warp[team.thread / XCCL_WARP_THREADS] = squares;
    if (!xccl_block_all(ok, team))
        return false;
    if (team.thread < self->ranks) {
        squares = 0;
        XCCL_UNROLL
        for (uint32_t warp = 0; warp < THREADS / XCCL_WARP_THREADS; warp++)
            squares += of_warp[warp];
        send(self, squares_slot(self, team.thread, part_at(self, 0)), xccl_float_to_bits(squares));
    }
    return true;
}

/* The second hop: the other shards, and for the first threads the squares of one part each. */
XCCL_INLINE bool gather_row(const worker *self, uint64_t *row, float *of_part)
{
    uint32_t thread = self->team.thread, parts = self->ranks << self->call->shift;
    /* A thread without a part polls one of its words twice, so that all run the same code. */
    const xccl_vector *squares =
        thread < parts ? squares_slot(self, 0, thread) : word_slot(self, 0, GATHERED, 1);
    bool ok = receive(self, GATHERED, squares, row);
    if (thread < MOST_PARTS)
        of_part[thread] = thread < parts ? xccl_float_from_bits((uint32_t)row[0]) : 0;
    return xccl_block_all(ok, self->team);
}

/* In four chains, since each add waits for the one before it. */
XCCL_INLINE float sum_of_parts(const float *of_part)
{
    float sums[4] = {0, 0, 0, 0};
    XCCL_UNROLL
    for (uint32_t part = 0; part < MOST_PARTS; part++)
        sums[part % 4] += of_part[part];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

XCCL_INLINE void fuse(const fused_arguments *call, uint32_t ranks, xccl_team team)
{
    const norm_arguments *norm = &call->norm;
    fused_shared *shared = (fused_shared *)xccl_shared_memory(team);
    worker self = {call,
                   team,
                   ranks,
                   team.block >> call->shift,
                   team.block % (1u << call->shift),
                   call->rounds[team.block] + 1};

    uint64_t own = 0, row[MOST_RANKS], weights[MOST_RANKS];
    bool ok = reduce_shard(&self, &own);
    if (!send_squares(&self, own, ok, shared->of_warp))
        return;
    XCCL_UNROLL
    for (uint32_t step = 0; step < ranks; step++) /* while the packets travel */
        weights[step] = norm->weight[column_at(&self, step)];
    norm->residual[word_at(&self, 0)] = own;
    if (!gather_row(&self, row, shared->of_part))
        return;

    float scale = scale_for(norm, sum_of_parts(shared->of_part));
    row[0] = own;
    XCCL_UNROLL
    for (uint32_t step = 0; step < ranks; step++) {
        if (step > 0)
            norm->residual[word_at(&self, step)] = row[step];
        norm->output[word_at(&self, step)] = normalise(row[step], scale, weights[step]);
    }
    if (team.thread == 0)
        call->rounds[team.block] = self.flag;
}

#define FUSED_KERNEL(ranks)                                                         \
    XCCL_INLINE void fuse_##ranks(const fused_arguments *arguments, xccl_team team) \
    {                                                                               \
        fuse(arguments, ranks, team);                                               \
    }                                                                               \
    XCCL_KERNEL(fused_kernel_##ranks, fused_arguments, fuse_##ranks)

FUSED_KERNEL(2);
FUSED_KERNEL(4);
FUSED_KERNEL(8);
